"""A user's own kernel. tests/long/test_stock_kernels.py boots those of a distribution."""

import hashlib
import json

import made_kernels as made
from harness import BUILD, OWN_KERNEL, events

KERNEL = "[machine]\nmemory = 128M\nkernel = vmlinux\n"


def test_one_that_has_its_drivers_built_in_needs_no_modules_and_gets_a_template(space):
    content = OWN_KERNEL.read_bytes()
    space.write("vmlinux", content)
    release = json.loads((BUILD / "kernel/manifest.json").read_text())["release"]
    run = space.run("uname -r; ls /sys/class/net; cat /proc/cmdline", KERNEL).ok()
    kernel = events(run.audit, "start")[0]["kernel"]
    assert run.out.splitlines() == [release, "lo", kernel["command_line"]]
    assert (kernel["release"], kernel["modules"]) == (release, None)
    assert (kernel["sha256"], run.result["boot"]) == (
        hashlib.sha256(content).hexdigest(),
        "template",
    )


def test_one_that_crashes_as_its_template_is_made_is_not_tried_again(space):
    space.write(
        "vmlinux", (made.vmlinux if made.ON_X86 else made.image)(made.RESET + made.strings())
    )
    run = space.run(["true"], KERNEL)
    assert run.ending == (125, "guest_crash", "host")
    assert "panicked or reset" in run.err
    assert not events(run.audit, "boot")
