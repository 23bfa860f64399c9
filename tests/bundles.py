"""Hand-made OCI bundles, and cordon-oci driven as an engine drives it."""

import ctypes
import json
import os
import shutil
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from harness import (
    BUILD,
    Workspace,
    children_of,
    is_running,
    read_audit,
    status_of,
    wait_for,
    with_mounts,
)

RUNTIME = str(BUILD / "cordon-oci")
ID = "0123456789abcdef" * 4
PROGRAMS = "sh cat echo env grep head hostname id ls mkdir mv rm ln sleep stat stty touch tr wget"
PR_SET_CHILD_SUBREAPER = 36

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can do what an engine does")


def make_root(folder):
    """A small root, with the built-in image's busybox."""
    image = BUILD / "images/base/root.squashfs"
    subprocess.run(["unsquashfs", "-q", "-n", "-d", folder, image, "bin/busybox"], check=True)
    for name in PROGRAMS.split():
        (folder / "bin" / name).symlink_to("busybox")
    (folder / "etc").mkdir()
    (folder / "etc/motd").write_text("welcome\n")
    (folder / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\ndev:x:7:8::/home/dev:/bin/sh\n")
    return folder


def process(task, **fields):
    """A task is a shell script, or a list of words."""
    words = ["sh", "-c", task] if isinstance(task, str) else task
    return {"args": words, "cwd": "/", "env": ["PATH=/bin"], **fields}


def namespaces(*more):
    return [*({"type": kind} for kind in ("pid", "ipc", "uts", "mount")), *more]


def bind(source, destination, *options):
    return {"type": "bind", "source": str(source), "destination": destination, "options": options}


def mount(kind, destination, *options):
    return {"type": kind, "source": kind, "destination": destination, "options": options}


USUAL_MOUNTS = [
    mount("proc", "/proc", "nosuid"),
    mount("tmpfs", "/dev", "mode=755", "size=65536k"),
    mount("devpts", "/dev/pts", "newinstance", "ptmxmode=0666"),
    mount("mqueue", "/dev/mqueue"),
    mount("sysfs", "/sys", "ro"),
    mount("cgroup", "/sys/fs/cgroup", "ro"),
]


class Process:
    """The host process that stands for a container or an exec."""

    def __init__(self, pid, caller):
        self.pid = pid
        self.stdin, self.stdout, self.stderr = caller.stdin, caller.stdout, caller.stderr

    def wait(self):
        wait_for(lambda: not is_running(self.pid))
        return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])


class Engine(Workspace):
    """Like conmon and containerd's shim, it adopts what the runtime leaves running."""

    def __init__(self, folder, root, home=None):
        super().__init__(folder)
        self.root = root
        self.state_root = folder / "run"
        self.home = home or folder / "home"
        self.env = {"CORDON_HOME": str(self.home), "PATH": os.environ["PATH"]}
        self.wrapper = []
        self.flags = []
        self.callers = []

    def install(self, binds=(), ceiling="", **policies):
        """The operator's files, which only this engine's runtime sees."""
        lines = "".join(f"bind = {folder}\n" for folder in binds)
        self.write("etc/cordon/ceiling.ini", f"[host]\n{lines}{ceiling}")
        for name, text in policies.items():
            self.write(f"etc/cordon/policies/{name}.ini", text)
        self.wrapper = with_mounts(f"mount --bind {self.folder}/etc /etc")

    def config(self, task, mounts=(), linux=None, **fields):
        return {
            "ociVersion": "1.0.2",
            "root": {"path": str(self.root)},
            "process": task if isinstance(task, dict) else process(task),
            "mounts": [*USUAL_MOUNTS, *mounts],
            "linux": {"namespaces": namespaces(), **(linux or {})},
            **fields,
        }

    def bundle(self, config, name="bundle"):
        text = config if isinstance(config, str | bytes) else json.dumps(config)
        return self.write(f"{name}/config.json", text).parent

    def words(self, *words):
        wrapper = self.wrapper if words[0] in ("create", "run") else []
        return [*wrapper, RUNTIME, "--root", self.state_root, *self.flags, *words]

    def oci(self, *words, **options):
        return self.call(self.words(*words), **options)

    def run(self, task, input=None, **fields):
        bundle = self.bundle(self.config(task, **fields))
        return self.oci("run", "-b", bundle, "once", input=input)

    def begin(self, *words):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.callers.append(subprocess.Popen(self.words(*words), env=self.env, bufsize=0, **pipes))
        return self.callers[-1]

    def detach(self, verb, *words):
        caller = self.begin(verb, "--pid-file", self.folder / "pid", *words)
        wait_for(lambda: caller.poll() is not None)
        assert caller.returncode == 0, caller.stderr.read()
        return Process(int((self.folder / "pid").read_text()), caller)

    def create(self, name, task, *flags, **fields):
        bundle = self.bundle(self.config(task, **fields), name)
        return self.detach("create", "--bundle", bundle, *flags, name)

    def launch(self, name, task, *flags, **fields):
        container = self.create(name, task, *flags, **fields)
        self.oci("start", name).ok()
        return container

    def exec(self, name, task, *flags, **fields):
        file = self.write("process.json", json.dumps(process(task, **fields)))
        return self.detach("exec", "--process", file, "--detach", *flags, name)

    def state(self, name):
        return json.loads(self.oci("state", name).ok().out)

    def status(self, name):
        return self.state(name)["status"]

    def log_of(self, name):
        """The newest of that container's audit logs."""
        logs = [read_audit(path) for path in sorted(self.home.rglob("*.jsonl"))]
        mine = [log for log in logs if log and log[0]["labels"].get("container") == name]
        return max(mine, key=lambda log: log[0]["time"])

    def processes(self):
        """Those of the runtime's for this engine, and their helpers."""
        found = []
        for path in Path("/proc").glob("[0-9]*/cmdline"):
            with suppress(OSError):
                if f"--root\0{self.state_root}\0" in path.read_text():
                    pid = path.parent.name
                    found += [pid, *(path.parent / f"task/{pid}/children").read_text().split()]
        return [int(pid) for pid in found]

    def assert_nothing_left(self):
        assert not list(self.state_root.glob("*"))
        assert not list(self.home.glob("images/work/*"))
        wait_for(lambda: not self.processes())


@contextmanager
def engine_in(folder, root, home=None):
    prctl = ctypes.CDLL(None).prctl
    prctl(PR_SET_CHILD_SUBREAPER, 1)
    engine = Engine(folder, root, home)
    try:
        yield engine
    finally:
        for name in list(engine.state_root.glob("*")):
            engine.oci("delete", "--force", name.name)
        for caller in engine.callers:
            with caller:
                caller.kill()
        prctl(PR_SET_CHILD_SUBREAPER, 0)
        for child in children_of(os.getpid()):
            if status_of(child)["Name"].startswith("cordon-"):
                os.waitpid(child, os.WNOHANG)
        shutil.rmtree(folder, ignore_errors=True)
