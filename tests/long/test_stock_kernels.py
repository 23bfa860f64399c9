"""Debian's own kernels, as its packages hold them. tests/kernels/fetch gets them."""

import json
import lzma
import shutil
import struct

import pytest

import boxes
import harness
import made_kernels as made
from harness import TOOLS, events

FETCHED = TOOLS / "kernels"
SERIES = ["6.1", "6.12"]
BOOT_MODULES = ["drivers/virtio", "drivers/block", "net/vmw_vsock", "fs", "lib", "crypto"]
only_on_x86 = pytest.mark.skipif(not made.ON_X86, reason="a bzImage is for x86")

CONTAINER = """
    mkdir -p /root/tiny/bin
    cp /bin/busybox /root/tiny/bin
    tar -C /root/tiny -c . | podman import -q - tiny >/dev/null
    podman run --memory 32M tiny /bin/busybox sh -c \
        'echo $$; uname -r; ls /sys/class/net; cat /sys/fs/cgroup/memory.max'
"""


class Stock:
    def __init__(self, series):
        folder = (FETCHED / series).resolve()
        (self.kernel,) = folder.glob("boot/vmlinuz-*")
        self.release = self.kernel.name.removeprefix("vmlinuz-")
        self.modules = folder / "lib/modules"
        self.policy = f"[machine]\nkernel = {self.kernel}\nmodules = {self.modules}\n"
        assert self.release.startswith(f"{series}.")

    def copy_few_modules(self, space):
        """Those that it starts with, which are quick to prepare. Returns their policy."""
        top = self.modules / self.release / "kernel"
        wanted = "virtio*|vmw_vsock_virtio*|vsock|squashfs|ext4|jbd2|mbcache|crc16|overlay|erofs"
        for name in f"{wanted}|libcrc32c|crc32c_generic".split("|"):
            for folder in BOOT_MODULES:
                for path in (top / folder).rglob(f"{name}.ko*"):
                    space.write(f"modules/{path.name}", path.read_bytes())
        return f"[machine]\nkernel = {self.kernel}\nmodules = modules\n"


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    """An emulated host takes minutes to unpack a whole tree of modules."""
    monkeypatch.setattr(harness, "PATIENCE", 3 * harness.PATIENCE)


@pytest.fixture(scope="class", params=SERIES)
def stock(request):
    return Stock(request.param)


class TestEachSeries:
    """They share a workspace, so each kernel is prepared once."""

    def test_it_boots_from_a_template_with_its_own_name_and_only_loopback(
        self, shared_space, stock
    ):
        run = shared_space.run("uname -r; ls /sys/class/net; cat /proc/cmdline", stock.policy).ok()
        (start,) = events(run.audit, "start")
        assert run.out.splitlines() == [stock.release, "lo", start["kernel"]["command_line"]]
        assert (run.result["boot"], start["kernel"]["release"]) == ("template", stock.release)
        assert start["kernel"]["modules"]["path"] == str(stock.modules)
        (usual,) = json.loads(shared_space.cordon("explain", "--json", "/dev/null").ok().out)[
            "sandboxes"
        ]
        assert start["devices"] == usual["devices"]

    @pytest.mark.parametrize(
        "more",
        ["", "cpus = 2\n[egress web]\nhost = web.test\n[input a]\npath = /a\nfrom = task\n"],
        ids=["alone", "networked"],
    )
    def test_verify_passes(self, shared_space, stock, more):
        shared_space.write("task/file", "text")
        shared_space.write("policy.ini", stock.policy + more)
        run = shared_space.cordon("verify", "policy.ini").ok()
        table = [" ".join(line.split()) for line in run.out.splitlines()]
        assert ("ok interfaces eth0, lo" if more else "ok interfaces lo") in table
        assert table[-1].startswith("The sandbox is as declared")

    def test_podman_runs_a_container_inside(self, shared_space, stock):
        shutil.copytree(
            FETCHED / "engines", shared_space.folder / "home/images", dirs_exist_ok=True
        )
        run = shared_space.run(["sh", "-ec", CONTAINER], stock.policy + "image = engines\n").ok()
        assert run.out.split() == ["1", stock.release, "eth0", "lo", str(32 << 20)]

    def test_running_out_of_memory_is_the_tasks_end(self, shared_space, stock):
        run = shared_space.run("dd if=/dev/zero of=/dev/null bs=1G count=1", stock.policy)
        assert run.ending == (137, "out_of_memory", "guest")

    def test_without_its_modules_it_is_refused_with_what_it_lacks(self, space, stock):
        run = space.run(["true"], f"[machine]\nkernel = {stock.kernel}")
        assert run.ending == (125, "error", "host")
        assert "CONFIG_VIRTIO_BLK" in run.err and "name the folder of its `modules`" in run.err


def test_a_snapshot_and_its_forks_carry_the_modules(space):
    policy = Stock("6.12").copy_few_modules(space)
    (module,) = Stock("6.12").modules.glob("*/kernel/fs/binfmt_misc.ko*")
    space.write(f"modules/{module.name}", module.read_bytes())
    box = boxes.start(space, policy)
    space.cordon("snapshot", box.name, "saved").ok()
    box.stop().ok()
    shutil.rmtree(space.folder / "modules")
    space.cordon("prune", "--templates").ok()

    restored = boxes.restore(space, "saved")
    twins = [restored, *boxes.fork(restored, 1)]
    boxes.assert_separate(twins, boxes.DRAW)
    load = "mount -t binfmt_misc none /proc/sys/fs/binfmt_misc; grep -c binfmt_misc /proc/modules"
    for twin in twins:
        assert twin.out(f"grep -c binfmt_misc /proc/modules; {load}").split() == ["0", "1"]


@only_on_x86
def test_its_vmlinux_boots_and_its_search_for_partitions_reads_no_canary(space):
    stock = Stock("6.1")
    packed = stock.kernel.read_bytes()
    start = (packed[0x1F1] + 1) * 512 + struct.unpack_from("<I", packed, 0x248)[0]
    space.write("vmlinux", lzma.LZMADecompressor().decompress(packed[start:]))
    policy = stock.copy_few_modules(space).replace(str(stock.kernel), "vmlinux")
    policy += "".join(f"[canary c{number}]\npath = /c{number}\n" for number in range(4))
    run = space.run("uname -r; sleep 1; cat /c3", policy, ["--cold"])
    assert (run.ending, run.out) == ((123, "tripwire", "host"), f"{stock.release}\n")
    assert [fired["when"] for fired in run.result["tripwires"]] == ["canary:c3"]


def test_a_module_that_it_refuses_is_named_before_it_has_a_console(space):
    stock = Stock("6.1")
    policy = stock.copy_few_modules(space)
    space.write("modules/virtio_mmio.ko", made.module(release=stock.release))
    run = space.run(["true"], policy)
    assert run.ending == (125, "guest_crash", "host")
    assert "the kernel refuses its module virtio_mmio" in run.err


def test_too_little_memory_is_named(space):
    run = space.run(["true"], Stock("6.1").copy_few_modules(space) + "memory = 64M")
    assert run.status == 125
    assert "`memory` under [machine]" in run.err


def test_one_that_halts_without_a_word_is_not_waited_for(space):
    space.write("vmlinux", made.vmlinux(made.HALT))
    run = space.run(["true"], "[machine]\nkernel = vmlinux")
    assert run.ending == (125, "guest_crash", "host")
    assert "the kernel halted before" in run.err


@only_on_x86
@pytest.mark.parametrize(
    ("offset", "value", "words"),
    [
        (0x258, 0x1000, "malformed header"),
        (0x260, 16, "malformed header"),
        (0x260, 1 << 31, "does not fit"),
    ],
    ids=["over the boot data", "no room for itself", "huge"],
)
def test_a_bzimage_is_not_believed_about_where_it_goes(space, offset, value, words):
    content = bytearray(made.kernel())
    struct.pack_into("<I", content, offset, value)
    space.write("vmlinuz", bytes(content))
    run = space.run(["true"], "[machine]\nkernel = vmlinuz")
    assert run.ending == (125, "error", "host")
    assert words in run.err
