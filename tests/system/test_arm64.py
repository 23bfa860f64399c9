"""What only arm64 has. All other system tests run there too."""

import json
from pathlib import Path

import pytest

import boxes
from harness import CORDON, ON_ARM64, with_mounts

pytestmark = pytest.mark.skipif(not ON_ARM64, reason="run `make test-arm64`")


def test_the_timer_and_a_disks_interrupt_reach_a_second_cluster_of_cpus_even_in_a_fork(space):
    box = boxes.start(space, "[machine]\ncpus = 17\nmemory = 128M", "--cold")
    number = box.out("awk -F: '/virtio4/ { print $1 }' /proc/interrupts").strip()
    box.out(f"echo 16 >/proc/irq/{number}/smp_affinity_list")
    count = "awk '/virtio4|arch_timer/ { print $18 }' /proc/interrupts"
    use = "taskset -c 16 sleep 1; dd if=/dev/vda of=/dev/null count=1 bs=4k iflag=direct"
    for each in (box, *boxes.fork(box, 1)):
        timer, disk, later_timer, later_disk = map(
            int, each.out(f"{count}; {use}; {count}").split()
        )
        assert (later_timer > timer, later_disk > disk) == (True, True)


@pytest.mark.skipif(not Path("/run/cordon-emulated").exists(), reason="it poses as other machines")
@pytest.mark.parametrize(
    ("script", "kind"),
    [
        ("", "nested"),
        ("mount -t tmpfs none /sys/firmware", "hardware"),
        (
            "mount -t tmpfs none /sys/firmware; mount -t tmpfs none /sys/class;"
            "mkdir -p /sys/class/dmi/id; echo Virtual Machine >/sys/class/dmi/id/product_name",
            "nested",
        ),
        (
            "cd /sys/devices/system/cpu/cpu0/regs/identification; mount -t tmpfs none $PWD;"
            "echo 0x00000000000f0510 >$PWD/midr_el1",
            "emulated",
        ),
    ],
    ids=["QEMU's device tree", "no sign", "a VM's SMBIOS", "a software CPU"],
)
def test_the_kind_of_host_is_what_its_firmware_and_its_cpu_say(space, script, kind):
    posing = with_mounts(f"mount -t tmpfs none /run; {script}")
    report = json.loads(space.call([*posing, CORDON, "doctor", "--json", "--quick"]).out)
    assert report["host"] == kind
