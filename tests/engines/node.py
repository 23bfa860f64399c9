"""The engines' host, as `prepare` leaves it: its files, daemons, images and mocks."""

import json
import subprocess
import tarfile
import tempfile
import time
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from harness import BUILD, PATIENCE, ROOT, Run, read_audit, wait_for
from images import making
from mocks import Web

CONFIGS = ROOT / "configs"
PROGRAMS = Path("/usr/local/bin")
IMAGE = "example.com/tasks:1"

# The host's own, on a device that leads nowhere. Containers reach it through their bridge.
ADDRESS = "192.0.2.1"


def call(*command, input=b""):
    done = subprocess.run(command, input=input, capture_output=True, timeout=PATIENCE)
    return Run(done.returncode, done.stdout, done.stderr, {})


def wait_idly(condition):
    """The host has one slow CPU, and what is waited for needs it."""
    return wait_for(lambda: condition() or time.sleep(1))


def install(path, content):
    """As an operator does. What is not text is written as JSON."""
    assert Path("/run/cordon-emulated/engines").exists(), "start these tests with their `run`"
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(content if isinstance(content, str) else json.dumps(content))
    return path


@contextmanager
def daemon(*command, ready=lambda: True):
    log = Path(f"/var/log/{command[0]}.log")
    with log.open("w") as output:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        with suppress(AssertionError):
            wait_idly(lambda: process.poll() is not None or ready())
        assert process.poll() is None and ready(), log.read_text()[-4000:]
        yield
    finally:
        process.kill()
        process.wait()


def image_archive(name, layers, **settings):
    """In the format of `docker save`, which every engine loads."""
    files = {f"{number}.tar": layer for number, layer in enumerate(layers)}
    manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": list(files)}]
    files["config.json"] = making.config(layers, settings, created="2020-01-01T00:00:00Z")
    files["manifest.json"] = json.dumps(manifest)
    path = Path(tempfile.mkdtemp()) / "image.tar"
    path.write_bytes(making.tar(*(making.file(*item) for item in files.items())))
    return path


@cache
def task_layers():
    """cordon/base's BusyBox, and a second layer with one file."""
    folder = Path(tempfile.mkdtemp())
    call("unsquashfs", "-d", folder / "root", BUILD / "images/base/root.squashfs").ok()
    with tarfile.open(folder / "layer.tar", "w") as layer:
        layer.add(folder / "root", ".")
    return [(folder / "layer.tar").read_bytes(), making.tar(making.file("motto", "layered\n"))]


def task_image():
    return image_archive(IMAGE, task_layers(), Env=["PATH=/bin", "FROM_IMAGE=yes"], Cmd=["sh"])


def containerd(settings="", with_cordon=True):
    """With a CNI bridge."""
    ranges = {"type": "host-local", "subnet": "198.51.100.0/24", "routes": [{"dst": "0.0.0.0/0"}]}
    bridge = {"type": "bridge", "bridge": "cni0", "isGateway": True, "ipam": ranges}
    network = {"cniVersion": "1.0.0", "name": "bridge", "plugins": [bridge]}
    install("/etc/cni/net.d/bridge.conflist", network)
    snippet = (CONFIGS / "engines/containerd.toml").read_text()
    install("/etc/containerd/config.toml", (snippet if with_cordon else "version = 2\n") + settings)
    socket = Path("/run/containerd/containerd.sock")
    socket.unlink(missing_ok=True)
    return daemon("containerd", ready=socket.exists)


class Site(Web):
    """A web server on the host's address, which remembers who called."""

    def server_bind(self):
        self.server_address = (ADDRESS, 0)
        super().server_bind()

    def forget(self):
        super().forget()
        self.address = f"{ADDRESS}:{self.port}"
        self.callers = []

    def verify_request(self, request, client_address):
        self.callers.append(client_address[0])
        return super().verify_request(request, client_address)


def processes(name):
    """The ids of the host's processes that run a program of this name."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if Path((process / "cmdline").read_text().partition("\0")[0]).name == name:
                found.append(int(process.name))
    return found


def mirror_rule(site):
    return f"[egress mirror]\nhost = mirror.example.com\nport = 80\naddress = {site.address}\n"


def audit_logs(**labels):
    """The records of each log that has these labels, found as docs/engines.md says to."""
    wanted = [f"--label={key}={value}" for key, value in labels.items()]
    listing = call("env", "CORDON_HOME=/var/lib/cordon", "cordon", "audit", "ls", "--json", *wanted)
    return [read_audit(log["path"]) for log in json.loads(listing.ok().out)]
