"""What the Python tests share: images, and a look at the host that the sandboxes run on."""

import functools
import json
import os
import subprocess

from harness import BUILD, CORDON, PATIENCE
from images import making

EMULATES = os.environ.get("CORDON_EMULATE") == "1"


def cordon(*words, **options):
    done = subprocess.run([CORDON, *words], capture_output=True, timeout=PATIENCE, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


def on_host(*words):
    """Runs a command where the VMs are."""
    return (
        cordon("emulate", "--", *words) if EMULATES else subprocess.check_output(words, text=True)
    )


def listed():
    return {entry["name"]: entry for entry in json.loads(cordon("ls", "--json"))}


def processes_of(entries):
    """These sandboxes' supervisors and monitors, and gateways if they have any."""
    pids = [str(entry["pid"]) for entry in entries]
    children = on_host("cat", *(f"/proc/{pid}/task/{pid}/children" for pid in pids)).split()
    assert len(children) >= len(pids)
    return pids + children


def living(pids):
    script = 'for pid; do grep -qs "^State:.[^Z]" /proc/$pid/status && echo $pid; done; true'
    return on_host("sh", "-c", script, "sh", *pids).split()


@functools.cache
def busybox():
    image = BUILD / "images/base/root.squashfs"
    return subprocess.check_output(["unsquashfs", "-cat", image, "bin/busybox"])


def import_busybox(name, *entries, **settings):
    """An image with BusyBox, the user dev, these entries and these settings."""
    listing = cordon_base_applets()
    layer = making.tar(
        *map(making.folder, ("bin", "etc", "home", "root", "usr", "var")),
        making.folder("home/dev", uid=1000, gid=1000),
        *(making.folder(path, 0o1777) for path in ("tmp", "var/tmp")),
        making.symlink("usr/bin", "../bin"),
        making.file("bin/busybox", busybox(), mode=0o755),
        *(making.symlink(f"bin/{applet}", "busybox") for applet in listing),
        making.file(
            "etc/passwd", "root:x:0:0::/root:/bin/sh\ndev:x:1000:1000::/home/dev:/bin/sh\n"
        ),
        making.file("etc/group", "root:x:0:\ndev:x:1000:\n"),
        *entries,
    )
    cordon("image", "import", "-", name, input=making.layout(layer, settings=settings).archive())
    return name


def cordon_base_applets():
    paths = subprocess.check_output(
        ["unsquashfs", "-l", BUILD / "images/base/root.squashfs", "bin"]
    )
    names = {path.rpartition("/bin/")[2] for path in paths.decode().split() if "/bin/" in path}
    return sorted(names - {"busybox"})


@functools.cache
def non_root_image():
    return import_busybox("test/non-root", User="dev", WorkingDir="/home/dev")
