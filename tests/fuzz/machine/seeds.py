"""Snapshots, changes to a saved state, and kernels of a few bytes."""

import hashlib
import struct

from seeding import line, piece, script, string, strings, u16, u32, u64

SNAPSHOT, STATE, KERNEL = range(3)
MIB = 2**20
DIGEST = string(hashlib.sha256(b"image").hexdigest())


def packed_input(name, *offsets):
    extents = b"".join(string(f"f{at}") + u32(0o100644) + u64(at, 9) for at in offsets)
    return string(name) + string("/a") + DIGEST + u64(9, len(extents)) + extents


def snapshot(history, *inputs):
    machine = string("run") + DIGEST + u32(1) + u64(64 * MIB, 16 * MIB) + u32(1) + string("6.12")
    image = DIGEST + string("a") + strings("A=b") + strings() + strings("sh") + string("") * 2
    fields = machine + DIGEST + string("a") + image + u32(len(inputs)) + b"".join(inputs) + u32(0)
    sizes = u64(65 * MIB, 16 * MIB, 99999 if inputs else 0, 5)
    parts = (u64(9, 4) + b"data" + u64(0, 0)) * (3 if inputs else 2) + b"image"
    return script(SNAPSHOT, bytes(3), line(history), sizes, piece(fields), parts)


def elf():
    header = struct.pack("<HHIQQQIHHH6x", 2, 62, 1, 16 * MIB, 64, 0, 0, 64, 56, 1)
    segment = u32(1, 7) + u64(0, 0, 16 * MIB, 120, 4096, 4096)
    return b"\x7fELF\2\1\1" + bytes(9) + header + segment


def seeds():
    inputs = packed_input("repo", 0, 4096), packed_input("canary:c", 8192)
    tally = {"counts": {"read": {"repo": 2}, "denied": {"": 2}}, "fired": {"t read:repo": True}}
    rules = {"a": {"sealed": True, "sent": 9}}
    yield snapshot({"rules": rules, "closed_all": False})
    yield snapshot({"tally": tally, "read": {"repo": [0, 1], "canary:c": []}}, *inputs)
    yield snapshot({"closed_all": True}, *inputs)
    yield script(STATE, u16(0))
    yield from (script(STATE, u16(0), u16(at), u32(1)) for at in (0, 8, 48, 52, 56))
    yield script(KERNEL, elf())
