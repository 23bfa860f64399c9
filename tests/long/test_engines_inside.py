"""Docker and Podman inside a guest, with Cordon's own kernel and the empty policy."""

import shutil

import pytest

import boxes
import harness
from harness import TOOLS

CONTEXT = """
    mkdir -p /root/context; cd /root/context; cp /bin/busybox .
    cat >Dockerfile <<END
FROM scratch
COPY busybox /bin/
RUN ["/bin/busybox", "--install", "-s", "/bin"]
RUN mkdir /www && echo built >/www/index.html
END
"""
PAIR = """
    $0 build -q -t site . >/dev/null
    $0 network create pair >/dev/null
    $0 run -d --name server --network pair -p 8080:80 --memory 32M site httpd -f -h /www >/dev/null
    fetch="until busybox wget -qO- \\$0; do sleep 1; done"
    $0 run --rm --network pair site sh -c "$fetch" "http://$($0 inspect -f "$1" server)"
    sh -c "$fetch" http://127.0.0.1:8080
    $0 exec server cat /sys/fs/cgroup/memory.max
"""


@pytest.fixture
def box(space, monkeypatch):
    monkeypatch.setattr(harness, "PATIENCE", 3 * harness.PATIENCE)
    shutil.copytree(TOOLS / "kernels/engines", space.folder / "home/images")
    box = boxes.start(space, None, "--image", "engines")
    box.out(CONTEXT)
    return box


def run_pair(box, engine, address):
    said = box.out(["sh", "-ec", PAIR, engine, address], "-w", "/root/context")
    assert said.split() == ["built", "built", str(32 << 20)]


def test_docker_builds_an_image_and_runs_two_containers_that_talk(box):
    box.space.call(box.command(["dockerd"], "-d")).ok()
    box.out("until docker info >/dev/null 2>&1; do sleep 2; done")
    assert box.out(["docker", "info", "-f", "{{.Driver}}"]) == "overlay2\n"
    run_pair(box, "docker", "{{slice .Name 1}}")
    assert "virtio" not in box.out("ls -l /sys/class/net")


def test_podman_does_too(box):
    assert box.out(["podman", "info", "-f", "{{.Store.GraphDriverName}}"]) == "overlay\n"
    run_pair(box, "podman", "{{.NetworkSettings.Networks.pair.IPAddress}}")
