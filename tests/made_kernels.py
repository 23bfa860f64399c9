"""Files that are laid out as kernels and modules are, and hold next to no code."""

import gzip
import lzma
import platform
import struct
import subprocess

RELEASE = "6.6.6-made"
MACHINE = {"x86_64": 62, "aarch64": 183}[platform.machine()]
ON_X86 = MACHINE == 62
LOAD_AT = 1 << 24 if ON_X86 else 0x41000000

# Machine code: the first resets the machine, and the second sleeps for ever.
RESET, HALT = {
    62: (bytes.fromhex("0f0b"), bytes.fromhex("f4ebfd")),
    183: (
        struct.pack("<3I", 0x52800120, 0x72B08000, 0xD4000002),
        struct.pack("<2I", 0xD503207F, 0x17FFFFFF),
    ),
}[MACHINE]

CORE = ["retain_initrd", "devtmpfs.mount=", "cgroup.subtree_control", "cgroup.memory="]
CORE += ["ptmxmode", "mqueue_inode_cache", "ping_group_range"]
PLATFORM = ["no-kvmclock", "acpi_force_table_verification"]
DRIVERS = {
    "virtio_mmio": "virtio,mmio",
    "vmw_vsock_virtio_transport": "vmw_vsock_virtio_transport",
    "virtio_blk": "virtio_blk",
    "virtio_net": "virtio_net",
    "squashfs": "squashfs_inode_cache",
    "ext4": "ext4_inode_cache",
    "overlay": "ovl_inode",
    "erofs": "erofs_inode",
}

PACKINGS = {
    "gz": lambda content: gzip.compress(content, mtime=0),
    "xz": lzma.compress,
    "lzma": lambda content: lzma.compress(content, lzma.FORMAT_ALONE),
    "zst": lambda content: subprocess.check_output(["zstd", "-c"], input=content),
    "lz4": lambda content: subprocess.check_output(["lz4", "-lc"], input=content),
}


def strings(release=RELEASE, without=()):
    signs = [sign for sign in [*CORE, *PLATFORM, *DRIVERS.values()] if sign not in without]
    return "\0".join(["Linux version %s", f"Linux version {release} (a@b)", *signs, ""]).encode()


def elf_header(kind, machine, segments, sections_at=0, sections=0):
    fields = (kind, machine, 1, LOAD_AT, 64, sections_at, 0, 64, 56, segments, 64, sections, 0)
    return b"\x7fELF\2\1\1".ljust(16, b"\0") + struct.pack("<HHIQQQIHHHHHH", *fields)


def vmlinux(content, machine=MACHINE):
    segment = struct.pack("<IIQQQQQQ", 1, 5, 120, 0, LOAD_AT, len(content), len(content), 0)
    return elf_header(2, machine, 1) + segment + content


def image(content):
    branch_past_header = 0x14000010
    header = struct.pack("<I12xQ32x", branch_past_header, 64 + len(content))
    return header + b"ARM\x64" + bytes(4) + content


def zboot(content):
    payload = gzip.compress(content)
    return struct.pack("<4s4sII", b"MZ", b"zimg", 64, len(payload) - 4).ljust(64, b"\0") + payload


def bzimage(content, packing="gz", is_64_bit=True):
    payload = PACKINGS[packing](vmlinux(content, 62)) + struct.pack("<I", len(content))
    body = bytes(0x400) + payload
    setup = bytearray(0x400)
    struct.pack_into("<BxxI", setup, 0x1F1, 1, (len(body) + 15) // 16)
    struct.pack_into("<4sH", setup, 0x202, b"HdrS", 0x20F)
    struct.pack_into("<H", setup, 0x236, is_64_bit)
    struct.pack_into("<II8xQI", setup, 0x248, 0x400, len(payload), 1 << 24, 1 << 20)
    return bytes(setup) + body


def kernel(**options):
    """In the form that this machine's distributions ship."""
    return (bzimage if ON_X86 else image)(strings(**options))


def module(*fields, release=RELEASE):
    names = b"\0.modinfo\0"
    info = "\0".join([*fields, f"vermagic={release} SMP", ""]).encode()
    sections = [(0, 192, len(names)), (1, 192 + len(names), len(info))]
    table = b"".join(struct.pack("<I20xQQ24x", *section) for section in sections)
    return elf_header(1, MACHINE, 0, 64, 2) + table + names + info
