"""What Cordon makes of a kernel and its modules before any machine starts."""

import bz2
import fcntl
import os
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

import made_kernels as made
from harness import CORDON, helper_of, is_running, status_of, wait_for
from made_kernels import ON_X86

KERNEL = "[machine]\nkernel = vmlinuz\n"
WITH_MODULES = KERNEL + "modules = lib/modules\n"
TREE = f"lib/modules/{made.RELEASE}"
MODULAR = made.kernel(without=made.DRIVERS.values())
# A run gets no further than its audit log, which cannot be made: so no host boots it.
NEVER_BOOT = ["--audit", "policy.ini/log"]
only_on_x86 = pytest.mark.skipif(not ON_X86, reason="a bzImage is for x86")


def attempt(space, policy):
    return space.run(["true"], policy, NEVER_BOOT)


def refusal(space, policy):
    run = attempt(space, policy)
    assert run.ending == (125, "error", "host")
    assert not list(space.folder.glob("home/cache/templates/*"))
    return run.err


def prepare(space, policy):
    """The entry's files, by their endings."""
    assert "the kernel" not in attempt(space, policy).err
    return {path.suffix[1:]: path for path in space.folder.glob("home/cache/kernels/*")}


def write_tree(space, **more):
    space.write("vmlinuz", MODULAR)
    for name in made.DRIVERS:
        space.write(f"{TREE}/kernel/{name}.ko", made.module(*more.pop(name, ())))
    for name, fields in more.items():
        space.write(f"{TREE}/kernel/lib/{name}.ko", made.module(*fields))


def boot_modules(entry):
    """cpio stops at the end of Cordon's own archive."""
    archive = entry["cpio"].read_bytes()
    second = archive[archive.index(b"070701", archive.rindex(b"TRAILER!!!", 0, -200)) :]
    names = subprocess.check_output(["cpio", "-t", "--quiet"], input=second).decode().split()
    return [name.partition("-")[2] for name in names if "-" in name]


def unpacked_tree(space, entry):
    folder = space.folder / "root" / TREE
    folder.parent.mkdir(parents=True)
    subprocess.run(["fsck.erofs", f"--extract={folder}", entry["erofs"]], check=True)
    return folder


BAD_FILES = {
    "empty": (b"", "not an ELF file, a bzImage or an arm64 Image"),
    "initramfs": (made.PACKINGS["gz"](b"070701"), "not an ELF file, a bzImage or an arm64 Image"),
    "package": (b"!<arch>\ndebian-binary", "it is a package"),
    "unified": (b"MZ" + bytes(999), "an EFI program"),
    "module": (made.module(), "a program or a library"),
    "other image": (
        made.image(made.strings()) if ON_X86 else made.bzimage(made.strings()),
        "it is for arm64, and this host is x86-64" if ON_X86 else "it is for x86-64",
    ),
    "riscv": (made.vmlinux(made.strings(), 243), "it is for RISC-V"),
    "32-bit": (made.bzimage(made.strings(), is_64_bit=False), "it is for 32-bit x86"),
    "short vmlinux": (made.vmlinux(made.strings())[:-1], "cut short"),
    "no table": (made.elf_header(2, made.MACHINE, 1), "damaged or cut short"),
    "33 segments": (made.elf_header(2, made.MACHINE, 33) + bytes(4096), "damaged or cut short"),
    "short zboot": (made.zboot(made.image(made.strings()))[:-9], "cut short"),
    "bzip2": (bz2.compress(made.kernel()), "compressed with bzip2"),
    "old": (made.kernel(release="5.10.0-9"), "it is Linux 5.10.0-9; give 5.14 or later"),
    "no initramfs": (made.kernel(without=["retain_initrd"]), "without CONFIG_BLK_DEV_INITRD;"),
    "modular": (MODULAR, "CONFIG_OVERLAY_FS built in; name the folder of its `modules`"),
} | {
    f"short {name}": (pack(made.kernel())[:-9], "damaged or cut short")
    for name, pack in made.PACKINGS.items()
}
if ON_X86:
    BAD_FILES |= {
        "zboot": (made.zboot(made.image(made.strings())), "it is for arm64"),
        "short bzImage": (made.kernel()[:-20], "cut short"),
        "no platform": (made.kernel(without=made.PLATFORM), "CONFIG_KVM_GUEST, CONFIG_ACPI;"),
    }


@pytest.mark.parametrize("case", BAD_FILES)
def test_a_file_that_cannot_boot_is_refused_with_the_cause(space, case):
    content, words = BAD_FILES[case]
    path = space.write("vmlinuz", content)
    said = refusal(space, KERNEL)
    assert f"the kernel {path}: " in said
    assert words in said
    assert not list(space.folder.glob("home/cache/kernels/*"))


def test_a_kernel_that_cannot_be_written_whole_is_not_kept(space):
    space.write("vmlinuz", made.PACKINGS["gz"](made.kernel() + bytes(8 << 20)))
    run = space.run(["true"], KERNEL, NEVER_BOOT, wrapper=["prlimit", f"--fsize={4 << 20}"])
    assert (run.status, "cannot write it in the cache: File too large" in run.err) == (125, True)
    assert not list(space.folder.glob("home/cache/kernels/*"))


def test_a_pipe_or_a_huge_file_is_refused_unread(space):
    os.mkfifo(space.folder / "vmlinuz")
    assert "is not a file" in refusal(space, KERNEL)
    os.truncate(space.write("huge", ""), 1 << 40)
    assert "is larger than 2G" in refusal(space, "[machine]\nkernel = huge")


@pytest.mark.parametrize(
    ("sign", "section", "words"),
    [
        ("virtio_net", "[egress a]\nhost = a.test", "need CONFIG_VIRTIO_NET"),
        ("erofs_inode", "[canary a]\npath = /a", "need CONFIG_EROFS_FS"),
    ],
)
def test_a_driver_is_demanded_only_by_a_policy_that_needs_it(space, sign, section, words):
    space.write("vmlinuz", made.kernel(without=[sign]))
    assert prepare(space, KERNEL)
    assert words in refusal(space, KERNEL + section)


@only_on_x86
@pytest.mark.parametrize("packing", made.PACKINGS)
def test_a_bzimage_is_looked_into_and_kept_as_it_is(space, packing):
    source = space.write("vmlinuz", made.bzimage(made.strings(), packing))
    entry = prepare(space, KERNEL)
    assert entry["kernel"].read_bytes() == source.read_bytes()
    assert entry["record"].read_bytes().startswith(made.RELEASE.encode() + b"\0")


@pytest.mark.parametrize("packing", made.PACKINGS)
def test_a_compressed_kernel_is_unpacked(space, packing):
    space.write("vmlinuz", made.PACKINGS[packing](made.kernel()))
    assert prepare(space, KERNEL)["kernel"].read_bytes() == made.kernel()


@pytest.mark.parametrize(
    ("path", "content", "words"),
    [
        ("kernel/ext4.ko", None, "neither it nor its modules have CONFIG_EXT4_FS;"),
        ("kernel/erofs.ko", None, "neither it nor its modules have CONFIG_EROFS_FS;"),
        ("kernel/ext4.ko", made.module("depends=jbd2"), "ext4 needs jbd2, which is missing"),
        ("kernel/a.ko", made.module(release="6.7"), "the module kernel/a.ko is for 6.7"),
        ("kernel/a.ko", made.module()[:-30], "module kernel/a.ko: it is not a kernel module"),
        ("kernel/a.ko.xz", made.PACKINGS["xz"](made.module())[:-9], "xz data is damaged"),
        ("my folder/a.ko", made.module(), "cannot take the path my folder/a.ko"),
        ("a/" * 40 + "a.ko", made.module(), "or 32 levels"),
        ("modules.order", bytes((16 << 20) + 1), "modules.order is too long"),
        (f"{'a' * 60}.ko", made.module(*["alias=a"] * 500_000), "index is too large"),
    ],
    ids=[
        "driver",
        "erofs",
        "dependency",
        "release",
        "short",
        "xz",
        "space",
        "deep",
        "list",
        "index",
    ],
)
def test_modules_that_cannot_serve_are_refused_with_the_cause(space, path, content, words):
    write_tree(space)
    if content is None:
        (space.folder / TREE / path).unlink()
    else:
        space.write(f"{TREE}/{path}", content)
    assert words in refusal(space, WITH_MODULES)


def test_modules_need_a_folder_that_has_some_and_a_linux_kernel(space):
    space.write("vmlinuz", MODULAR)
    assert "lib/modules: cannot read it: No such file" in refusal(space, WITH_MODULES)
    space.write("lib/modules/README", "")
    assert "holds no module" in refusal(space, WITH_MODULES)
    assert "add the `kernel`" in space.run(["true"], "[machine]\nmodules = lib").err
    space.write("vmlinuz", made.vmlinux(b"bare"))
    assert "it is not Linux" in refusal(space, WITH_MODULES)


def test_a_task_cannot_be_given_an_output_among_the_modules(space):
    write_tree(space)
    output = f"[output a]\npath = /out\nto = {TREE}/updates"
    assert "which the policy trusts" in space.run(["true"], WITH_MODULES + output).err


def test_a_guest_starts_with_what_its_drivers_need_in_order(space):
    write_tree(
        space,
        ext4=["depends=jbd2,crc16", "softdep=pre: crc-32c post: late"],
        jbd2=["depends=crc16,ext4"],
        crc16=[],
        crc_generic=["alias=crc-32c"],
        late=[],
    )
    loaded = boot_modules(prepare(space, WITH_MODULES))
    assert loaded[0] == "virtio_mmio"
    assert loaded[-6:] == ["crc_generic", "crc16", "jbd2", "ext4", "overlay", "erofs"]
    assert "late" not in loaded


def test_the_tree_holds_only_modules_unpacked_and_kmod_can_use_it(space):
    write_tree(space, base=[], old=["license=old"])
    top = made.module("depends=mid-dle", "alias=net-pf-[1-3]*", "alias=fs-top")
    for name, packing, content in [
        ("top", "xz", top),
        ("mid-dle", "zst", made.module("depends=base", "alias=fs-to")),
        ("topper", "gz", made.module("softdep=pre: old")),
    ]:
        space.write(f"{TREE}/extra/{name}.ko.{packing}", made.PACKINGS[packing](content))
    space.write(f"{TREE}/updates/old.ko", made.module("license=new"))
    space.write(f"{TREE}/modules.builtin", "kernel/net/in-side.ko\n")
    space.write("lib/modules/6.7/kernel/other.ko", made.module(release="6.7"))
    space.write(f"{TREE}/notes.txt", "private")
    secret = space.write("outside/secret.ko", made.module("author=private"))
    (space.folder / TREE / "build").symlink_to(secret.parent)
    (space.folder / TREE / "secret.ko").symlink_to(secret)

    entry = prepare(space, WITH_MODULES)
    assert b"private" not in entry["erofs"].read_bytes()
    tree = unpacked_tree(space, entry)
    assert (tree / "extra/top.ko").read_bytes() == top

    def loads(name):
        words = ["-C", os.devnull, "-d", space.folder / "root", "-S", made.RELEASE, "-D", name]
        lines = subprocess.check_output(["/sbin/modprobe", *words], text=True).splitlines()
        return [line.split()[1].removeprefix(f"{tree}/") for line in lines]

    chain = ["kernel/lib/base.ko", "extra/mid-dle.ko", "extra/top.ko"]
    assert loads("top") == loads("fs-top") == loads("net-pf-25") == chain
    assert loads("fs-to") == loads("mid_dle") == chain[:2]
    assert loads("topper") == ["updates/old.ko", "extra/topper.ko"]
    assert loads("in-side") == ["in_side"]


def test_it_is_prepared_once_and_again_after_any_change(space):
    write_tree(space)

    def version():
        entry = prepare(space, WITH_MODULES)
        assert len(entry) == 4
        return entry["record"].read_bytes(), entry["record"].stat().st_ctime_ns

    def damage_the_copy():
        copy = prepare(space, WITH_MODULES)["kernel"]
        copy.chmod(0o600)
        copy.write_bytes(bytes(len(MODULAR)))

    seen = [version()]
    assert version() == seen[0]
    for change in (
        lambda: space.write(f"{TREE}/kernel/ext4.ko", made.module("a=b")),
        lambda: space.write(f"{TREE}/kernel/new.ko", made.module()),
        lambda: space.write("vmlinuz", MODULAR + b"\0"),
        damage_the_copy,
    ):
        change()
        seen.append(version())
    assert len({record for record, _ in seen}) == len(seen)
    assert prepare(space, WITH_MODULES)["kernel"].read_bytes().startswith(MODULAR)


def test_a_program_of_this_host_is_no_kernel(space):
    assert "a program or a library" in refusal(space, f"[machine]\nkernel = {CORDON}")


def test_prune_drops_what_was_prepared(space):
    write_tree(space)
    entry = prepare(space, WITH_MODULES)
    space.cordon("prune").ok()
    assert [path.exists() for path in entry.values()] == [True] * 4
    space.cordon("prune", "--templates").ok()
    assert [path.exists() for path in entry.values()] == [False] * 4


@contextmanager
def held_at_a_module(space):
    """A lease keeps the supervisor from opening it. Yields that, its helper and the lease."""
    write_tree(space)
    with open(space.folder / TREE / "kernel/ext4.ko", "r+b") as module:
        fcntl.fcntl(module, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(module, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        with space.start(["true"], WITH_MODULES, NEVER_BOOT) as process:
            wait_for(lambda: fcntl.fcntl(module, fcntl.F_GETLEASE) != fcntl.F_WRLCK)
            yield process, helper_of(process, "cordon-kernel"), module


def test_the_helper_is_jailed_and_dies_with_its_supervisor(space):
    with held_at_a_module(space) as (process, helper, _):
        status = status_of(helper)
        assert (status["Seccomp"], status["NoNewPrivs"], int(status["CapEff"], 16)) == ("2", "1", 0)
        assert os.listdir(f"/proc/{helper}/root") == []
        assert Path(f"/proc/{helper}/ns/net").readlink() != Path("/proc/self/ns/net").readlink()
        process.kill()
        wait_for(lambda: not is_running(helper))


def test_a_helper_that_dies_leaves_an_error_and_nothing_in_the_cache(space):
    with held_at_a_module(space) as (process, helper, lease):
        os.kill(helper, signal.SIGKILL)
        lease.close()
        run = space.finish(process)
    assert run.ending == (125, "error", "host")
    assert "cordon-kernel" in run.err
    assert not list(space.folder.glob("home/cache/kernels/*"))
