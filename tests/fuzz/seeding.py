"""Writes the fields of an input as fuzz.h and lib/base/cursor.h read them."""

import json
import struct


def u16(number: int) -> bytes:
    return struct.pack("<H", number)


def u32(*numbers: int) -> bytes:
    return b"".join(struct.pack("<I", number % 2**32) for number in numbers)


def u64(*numbers: int) -> bytes:
    return b"".join(struct.pack("<Q", number) for number in numbers)


def piece(content: bytes) -> bytes:
    return u16(len(content)) + content


def string(text: str) -> bytes:
    return u32(len(text.encode())) + text.encode() + b"\0"


def strings(*texts: str) -> bytes:
    return u32(len(texts)) + b"".join(map(string, texts))


def script(*fields: int | bytes) -> bytes:
    """A number is one byte."""
    return b"".join(bytes([field]) if isinstance(field, int) else field for field in fields)


def line(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode() + b"\n"
