"""Soaks of the devices as plain C. They need real cores, and no KVM."""

import subprocess

from harness import TOOLS


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=3000).stdout


def test_no_interrupt_is_lost_in_a_race_with_the_driver():
    assert output_of(TOOLS / "soak-queue", "5000000") == "0\n"


def test_of_all_vsock_ports_only_the_control_port_accepts():
    assert output_of(TOOLS / "sweep-vsock") == "1\n"
