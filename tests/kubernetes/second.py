"""The second node, which has containerd but no Cordon. Its stdio is the wire to the first."""

import subprocess
import sys
import threading
from contextlib import ExitStack
from pathlib import Path
from xmlrpc.server import SimpleXMLRPCServer

import wire
from cluster import CRI, FOLDER, SECOND, SECOND_ADDRESS, install_programs, kubelet, load_images

from engines.node import ADDRESS, PROGRAMS, containerd, image_archive, install, task_layers

SYSTEMCTL = """#!/bin/sh
[ "$*" = "restart containerd" ] || exit 1
echo >/run/restart; read -r _ </run/restarted
"""


def restart_containerd_when_asked(first):
    """What systemd does on a real node."""
    Path("/run/restart").read_text()
    first.close()
    subprocess.Popen(["containerd"], stdin=subprocess.DEVNULL, stdout=sys.stderr)
    Path("/run/restarted").write_text("\n")


def join(files):
    for name, text in files.items():
        install(FOLDER / name, text)
    running.enter_context(kubelet(SECOND, SECOND_ADDRESS))


def lose_power():
    threading.Timer(1, Path("/proc/sysrq-trigger").write_text, ["b"]).start()


subprocess.run(["ip", "link", "delete", "own"], check=True)
threading.Thread(target=wire.carry, args=[SECOND_ADDRESS, ADDRESS], daemon=True).start()
for name in ("cordon", "cordon-oci"):
    (PROGRAMS / name).unlink()
install_programs()
install(PROGRAMS / "systemctl", SYSTEMCTL).chmod(0o755)
subprocess.run(["mkfifo", "/run/restart", "/run/restarted"], check=True)

with ExitStack() as running:
    first = running.enter_context(ExitStack())
    first.enter_context(containerd(CRI, with_cordon=False))
    threading.Thread(target=restart_containerd_when_asked, args=[first], daemon=True).start()
    layers = [task_layers()[0], Path(sys.argv[1]).read_bytes()]
    load_images(
        image_archive(
            "example.com/cordon-installer:1", layers, Entrypoint=["/install"], Env=["PATH=/bin"]
        )
    )
    server = SimpleXMLRPCServer((SECOND_ADDRESS, 7000), allow_none=True, logRequests=False)
    server.register_function(join)
    server.register_function(lose_power)
    server.serve_forever()
