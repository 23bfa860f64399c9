"""Snapshots, changes to a saved state, and kernels and modules of a few bytes."""

import gzip
import hashlib
import lzma
import struct

from seeding import line, piece, script, string, strings, u16, u32, u64

SNAPSHOT, STATE, LOAD, EXAMINE, MODULES, MODULE = range(6)
MIB = 2**20
DIGEST = string(hashlib.sha256(b"image").hexdigest())


def packed_input(name, *offsets):
    extents = b"".join(string(f"f{at}") + u32(0o100644) + u64(at, 9) for at in offsets)
    return string(name) + string("/a") + DIGEST + u64(9, len(extents)) + extents


def snapshot(history, *inputs, has_modules=False):
    machine = string("run") + DIGEST + u32(1) + u64(64 * MIB, 16 * MIB) + u32(1) + string("6.12")
    image = DIGEST + string("a") + strings("A=b") + strings() + strings("sh") + string("") * 2
    fields = machine + DIGEST + string("a") + image + u32(len(inputs)) + b"".join(inputs) + u32(0)
    sizes = u64(65 * MIB, 16 * MIB, 99999 if inputs else 0, 5)
    parts = (u64(9, 4) + b"data" + u64(0, 0)) * (3 if inputs else 2) + b"image"
    if has_modules:
        rest = script(2, line(history), piece(sizes + u64(5)), piece(fields), piece(DIGEST))
        return script(SNAPSHOT, bytes(3), rest, parts, b"image")
    return script(SNAPSHOT, bytes(3), 1, line(history), piece(sizes), piece(fields), u16(0), parts)


LINUX = (
    b"Linux version 6.1 retain_initrd devtmpfs.mount= cgroup.subtree_control cgroup.memory= "
    b"no-kvmclock intel,ce4100-lapic virtio,mmio vmw_vsock_virtio_transport virtio_blk "
    b"squashfs_inode_cache ext4_inode_cache ovl_inode"
)
IMAGE = u64(0, 0, MIB, 0, 0, 0, 0) + b"ARM\x64" + u32(0) + LINUX


def elf(machine, code):
    header = struct.pack("<HHIQQQIHHH6x", 2, machine, 1, 16 * MIB, 64, 0, 0, 64, 56, 1)
    segment = u32(1, 7) + u64(120, 0, 16 * MIB, len(code), 4096, 4096)
    return b"\x7fELF\2\1\1" + bytes(9) + header + segment + code


def bzimage(payload):
    setup = bytearray(1024)
    struct.pack_into("<B2xI", setup, 0x1F1, 1, 33)
    struct.pack_into("<4sH", setup, 0x202, b"HdrS", 0x20F)
    struct.pack_into("<H16xII8xQI", setup, 0x236, 1, 0, len(payload), 16 * MIB, MIB)
    return bytes(setup) + payload.ljust(33 * 16)


def packings(content):
    """The last two are a zstd frame and an LZ4 block that hold it as it is."""
    yield gzip.compress(content, mtime=0)
    yield lzma.compress(content, preset=0)
    yield lzma.compress(content, lzma.FORMAT_ALONE, preset=0)
    yield b"(\xb5/\xfd\0\0" + u32(len(content) << 3 | 1)[:3] + content
    more, last = divmod(len(content) - 15, 255)
    block = script(0xF0, b"\xff" * more, last, content)
    yield b"\2!L\x18" + u32(len(block)) + block + u32(len(content))


def kernels():
    packed = gzip.compress(IMAGE, mtime=0)
    yield from ((0, elf(62, LINUX)), (0, bzimage(packed)), (1, bzimage(packed)))
    yield from ((1, IMAGE), (1, elf(183, IMAGE)), (1, gzip.compress(bytes(400000), mtime=0)))
    yield 1, b"MZ\0\0zimg" + u32(16, len(packed) - 4) + packed
    yield from ((1, each) for each in packings(IMAGE))


def module(info):
    sections = u32(1, 0) + u64(0, 0, 192, 9, 0, 0, 0) + u64(0, 0, 0, 201, len(info), 0, 0, 0)
    return (
        b"\x7fELF"
        + bytes(36)
        + u64(64)
        + bytes(12)
        + u16(2)
        + u16(0)
        + sections
        + b".modinfo\0"
        + info
    )


def trees():
    def file(path, content, is_info=1):
        return script(path, b"\n", is_info, piece(b"vermagic=6.1 SMP\n" * is_info + content))

    overlay = file(b"6.1/fs/overlay.ko", b"depends=a-b,c\nsoftdep=pre: x[a-b]* post: c\n")
    others = file(b"6.1/a-b.ko", b"alias=x[a-b]*\nalias=xy\nalias=\x1b\ndepends=c") + file(
        b"6.1/c.ko", b""
    )
    yield overlay + others + file(b"6.1/updates/c.ko", b"depends=a_b")
    yield overlay + file(b"6.1/modules.builtin", b"kernel/d.ko\ne.ko\n", 0)
    yield from (file(b"a.ko.xz", each, 0) for each in packings(module(b"vermagic=6.1")))


def seeds():
    inputs = packed_input("repo", 0, 4096), packed_input("canary:c", 8192)
    tally = {"counts": {"read": {"repo": 2}, "denied": {"": 2}}, "fired": {"t read:repo": True}}
    rules = {"a": {"sealed": True, "sent": 9}}
    yield snapshot({"rules": rules, "closed_all": False})
    yield snapshot({"tally": tally, "read": {"repo": [0, 1], "canary:c": []}}, *inputs)
    yield snapshot({"closed_all": True}, *inputs)
    yield snapshot({}, has_modules=True)
    # With a bit changed in its description.
    yield script(SNAPSHOT, u16(60), snapshot({})[3:])
    yield script(STATE, u16(0))
    yield from (script(STATE, u16(0), u16(at), u32(1)) for at in (0, 8, 48, 52, 56))
    yield from (script(way, *kernel) for kernel in kernels() for way in (LOAD, EXAMINE))
    yield script(LOAD, 0, elf(183, IMAGE).replace(u64(16 * MIB), u64(MIB)))
    yield from (script(MODULES, tree) for tree in trees())
    yield script(MODULE, module(b"vermagic=6.1\0alias=a"))
