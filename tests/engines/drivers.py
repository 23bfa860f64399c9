"""Podman, Docker and ctr, behind the same few verbs."""

import json
import re
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

from engines.node import (
    CONFIGS,
    IMAGE,
    PROGRAMS,
    call,
    containerd,
    daemon,
    install,
    task_image,
    wait_idly,
)
from harness import read_until

BINDS = Path("/run/binds")


class Engine:
    """`FLAGS` has the engine's words for each option of `run`; `{}` is the option's value."""

    def __init__(self):
        self.name = type(self).__name__.lower()

    def __call__(self, *words, **options):
        return call(self.name, *words, **options)

    def flags(self, options):
        given = [(self.FLAGS[key], value) for key, value in options.items() if value]
        return [word.format(value) for words, value in given for word in words.split()]

    def run(self, runtime, task, input=b"", **options):
        return call(*self.command(runtime, task, **{"remove": True, **options}), input=input)

    @contextmanager
    def detached(self, runtime, script, **options):
        """Yields the container's name once the script has printed `up`."""
        name = f"detached-{runtime}"
        try:
            self.run(runtime, script, name=name, remove=False, detach=True, **options).ok()
            self.wait_until_up(name)
            yield name
        finally:
            self.remove(name)


def words_of(task):
    return ["sh", "-c", task] if isinstance(task, str) else task


class Docker(Engine):
    PICKS_POLICY_BY = ("argument",)
    FLAGS = {  # noqa: RUF012
        "name": "--name={}",
        "remove": "--rm",
        "detach": "--detach",
        "stdin": "-i",
        "terminal": "-it",
        "init": "--init",
        "memory": "--memory={}",
        "variable": "--env={}",
        "folder": "--workdir={}",
        "user": "--user={}",
        "hostname": "--hostname={}",
        "capability": "--cap-add={}",
        "descriptors": "--ulimit=nofile={}",
        "privileged": "--privileged",
        "read_only": "--read-only",
        "bind": "--volume={}:/bound",
        "ports": "--publish={0}:{0}",
        "annotation": "--annotation=dev.cordon.policy={}",
    }

    @contextmanager
    def started(self):
        settings = json.loads((CONFIGS / "engines/daemon.json").read_text())
        settings["runtimes"]["crun"] = {"path": str(PROGRAMS / "crun")}
        install("/etc/docker/daemon.json", settings)
        socket = Path("/run/docker.sock")
        dockerd = ["dockerd", "--containerd=/run/containerd/containerd.sock"]
        with containerd(), daemon(*dockerd, ready=socket.exists):
            self.load(task_image())
            yield self

    def load(self, archive):
        self("load", "--input", archive).ok()

    def choosing(self, runtime, argument):
        return ["run", f"--runtime={runtime}-{argument}" if argument else f"--runtime={runtime}"]

    def command(self, runtime, task, image=IMAGE, network="none", argument=None, **options):
        flags = self.flags(options) + [f"--network={network}"] * (network != "default")
        return [self.name, *self.choosing(runtime, argument), *flags, image, *words_of(task)]

    def exec(self, name, task, input=b""):
        return self("exec", *["-i"] * bool(input), name, *words_of(task), input=input)

    def logs(self, name):
        logs = self("logs", name).ok()
        return logs.out + logs.err

    def wait_until_up(self, name):
        with subprocess.Popen([self.name, "logs", "-f", name], stdout=subprocess.PIPE) as logs:
            try:
                read_until(logs.stdout, b"up\n")
            finally:
                logs.kill()

    def stop(self, name, seconds):
        self("stop", f"--time={seconds}", name).ok()

    def kill(self, name, signal):
        self("kill", f"--signal={signal}", name).ok()

    def wait(self, name):
        return int(self("wait", name).ok().out)

    def remove(self, name):
        self("rm", "--force", name)

    def id_of(self, name):
        return self("inspect", "--format={{.Id}}", name).ok().out.strip()


class Podman(Docker):
    PICKS_POLICY_BY = ("annotation", "argument")
    # What Debian's packages would have found in their own places, and systemd would have done.
    UNPACKED = f"""
        [containers]
        init_path = "{PROGRAMS}/catatonit"
        [network]
        network_backend = "netavark"
        [engine]
        helper_binaries_dir = ["{PROGRAMS}"]
        cgroup_manager = "cgroupfs"
        events_logger = "file"
    """

    @contextmanager
    def started(self):
        snippet = (CONFIGS / "engines/containers.conf").read_text()
        install("/etc/containers/containers.conf.d/cordon.conf", snippet)
        install("/etc/containers/containers.conf", self.UNPACKED)
        install("/etc/containers/policy.json", {"default": [{"type": "insecureAcceptAnything"}]})
        self.load(task_image())
        yield self

    def choosing(self, runtime, argument):
        return [
            f"--runtime={runtime}",
            *[f"--runtime-flag=policy={argument}"] * bool(argument),
            "run",
        ]

    def remove(self, name):
        self("rm", "--force", "--time=0", name)


class Ctr(Engine):
    """It has no `logs`, `stop`, `wait` or `--init`: these do what its users do in their place."""

    PICKS_POLICY_BY = ("annotation",)
    FLAGS = {  # noqa: RUF012
        "remove": "--rm",
        "detach": "--detach --log-uri=file:///var/log/ctr.log",
        "stdin": "",
        "terminal": "--tty",
        "init": f"--mount=type=bind,src={BINDS}/catatonit,dst=/init,options=rbind:ro",
        "memory": "--memory-limit={}",
        "variable": "--env={}",
        "folder": "--cwd={}",
        "user": "",
        "hostname": "",
        "capability": "--cap-add=CAP_{}",
        "descriptors": "",
        "privileged": "--privileged",
        "read_only": "--read-only",
        "bind": "--mount=type=bind,src={},dst=/bound,options=rbind:rw",
        "annotation": "--annotation=dev.cordon.policy={}",
    }
    LOG = Path("/var/log/ctr.log")
    count = 0

    @contextmanager
    def started(self):
        shutil.copy(PROGRAMS / "catatonit", BINDS)
        with containerd():
            self.load(task_image())
            yield self

    def load(self, archive):
        self("images", "import", archive).ok()

    def command(self, runtime, task, image=IMAGE, network="none", name=None, **options):
        self.count += 1
        program = PROGRAMS / {"cordon": "cordon-oci"}.get(runtime, runtime)
        flags = self.flags(options) + {"default": ["--cni"], "host": ["--net-host"]}.get(
            network, []
        )
        words = ["/init", "--"] * bool(options.get("init")) + words_of(task)
        return [
            "ctr",
            "run",
            f"--runc-binary={program}",
            *flags,
            image,
            name or f"c{self.count}",
            *words,
        ]

    def exec(self, name, task, input=b""):
        self.count += 1
        return self("tasks", "exec", f"--exec-id=e{self.count}", name, *words_of(task), input=input)

    def logs(self, name):
        return self.LOG.read_text()

    def wait_until_up(self, name):
        wait_idly(lambda: "up\n" in self.logs(name))

    def stop(self, name, seconds):
        self.kill(name, "TERM")
        if not seconds:
            self.kill(name, "KILL")

    def kill(self, name, signal):
        self("tasks", "kill", f"--signal=SIG{signal}", name).ok()

    def wait(self, name):
        def has_stopped():
            tasks = map(str.split, self("tasks", "ls").ok().out.splitlines())
            return [name, "STOPPED"] in (task[::2] for task in tasks)

        wait_idly(has_stopped)
        said = re.search(r"non-zero exit code (\d+)", self("tasks", "delete", name).ok().err)
        return int(said[1]) if said else 0

    def remove(self, name):
        self("tasks", "delete", "--force", name)
        self("containers", "delete", name)
        self.LOG.unlink(missing_ok=True)

    def id_of(self, name):
        return name
