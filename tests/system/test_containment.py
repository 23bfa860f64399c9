"""The machine has what its policy declares, and nothing else."""

import json
from pathlib import Path

import pytest

from harness import DEBIAN, EXERCISES, INVENTORY, MIB, ROOT

DECLARED = [
    {"kind": "console"},
    {"kind": "rng"},
    {"kind": "vsock", "host_ports": [1]},
    {"kind": "balloon"},
    {"kind": "block", "name": "image", "read_only": True},
    {"kind": "block", "name": "scratch", "read_only": False},
]
INPUT_DISK = {"kind": "block", "name": "inputs", "read_only": True}
CONSOLE, RNG, VSOCK, BALLOON, BLOCK = "0x0003", "0x0004", "0x0013", "0x0005", "0x0002"


@pytest.mark.parametrize("policy", [None, "", "# [egress web]\n; public = yes\n"])
def test_with_nothing_declared_linux_finds_only_loopback(space, policy):
    space.write("cordon.ini", "[egress web]\npublic = yes\n")
    run = space.run("ls /sys/class/net; cat /sys/bus/virtio/devices/*/device", policy).ok()
    assert run.out.split() == ["lo", CONSOLE, RNG, VSOCK, BALLOON, BLOCK, BLOCK]
    assert (run.audit[0]["devices"], run.audit[0]["network"]) == (DECLARED, "none")


@pytest.mark.parametrize(
    ("more", "cpus", "mebibytes", "devices"),
    [
        ("", 1, 512, DECLARED),
        ("# [egress web]\n", 1, 512, DECLARED),
        ("cpus = 3\nmemory = 5G\n[input a]\nfrom = .\npath = /a", 3, 5120, [*DECLARED, INPUT_DISK]),
    ],
)
def test_the_inventory_finds_exactly_the_declared_devices(space, more, cpus, mebibytes, devices):
    run = space.run(["inventory"], INVENTORY + more).ok()
    found = json.loads(run.out)
    assert found["devices"] == devices == run.audit[0]["devices"]
    assert (found["undeclared"], found["cpus"]) == ([], cpus)
    assert round(found["memory"] / MIB) == mebibytes


def test_no_vsock_port_answers_a_driver(space):
    assert space.run(["scan-ports"], EXERCISES).ok().out == "scanned\n"


def test_no_vsock_port_answers_a_task_not_even_the_agents(space):
    script = Path(__file__).with_name("in_guest") / "vsock.py"
    run = space.run(["python3"], DEBIAN, ["-i"], input=script.read_bytes()).ok()
    assert run.out == "{'ECONNRESET': 261}\n"


def test_the_demo_runs_its_tests_and_brings_back_the_report(space):
    flags = [
        "-p",
        str(ROOT / "configs/demo/policy.ini"),
        "--output",
        "report=report",
        "-w",
        "/work",
    ]
    run = space.run(["sh", "check.sh"], flags=flags).ok()
    assert "Network interfaces in the guest: lo\n" in run.out
    assert (space.folder / "report/tests.txt").read_text().endswith("\nOK\n")
