"""The encoding of vmm/lib/base/buffer.h, in which each half gets its plan."""

import struct


def u32(*values):
    return struct.pack(f"<{len(values)}I", *values)


def string(text):
    return u32(len(text)) + text.encode() + b"\0"


def several(items):
    return u32(len(items)) + b"".join(items)
