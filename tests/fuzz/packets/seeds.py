"""Lookups, pings and whole connections. The numbers are those of main.c."""

import struct

from seeding import piece, script, u16, u32

GATEWAY, PEER, GUEST, LOOKED_UP, OUTSIDE = range(5)
ICMP, IGMP, TCP, UDP = 1, 2, 6, 17
FIN, RESET = 0x11, 0x04
OPTIONS = bytes([2, 4, 0x7C, 0xD8, 1, 3, 3, 7])
ACCEPT, WAIT, DEAF = script(8, 0, 0), script(12, 25), script(13)


def query(name, kind=1):
    labels = b"".join(bytes([len(label)]) + label for label in name.split(b"."))
    return struct.pack(">6H", 7, 0x100, 1, 0, 0, 0) + labels + struct.pack(">BHH", 0, kind, 1)


def look_up(name, kind=1):
    return script(3, piece(query(name, kind)))


def frame(kind, payload):
    return script(0, piece(bytes(12) + struct.pack(">H", kind) + payload))


def packet(to, protocol, payload, step=1):
    return script(step, to, protocol, 0xFF, 0, piece(payload))


def connect(to, port=443):
    return script(4, 0, to, u16(port), piece(OPTIONS))


def send(size):
    return script(5, 0, u16(size))


def segment(flags, window=65535, early=0, unacknowledged=0):
    return script(7, 0, flags, u16(window), u32(early, unacknowledged), u16(0), piece(b""))


def seeds():
    arp = struct.pack(">HHBBH6xI6xI", 1, 0x800, 6, 4, 1, 0xC6120002, 0xC6120001)
    yield frame(0x806, arp) + frame(0x86DD, bytes(40) + bytes([58, 0, *bytes(6), 143]))
    for name in (b"a.test", b"x.B.test", b"peer", b"other.test", b"a b\\.test"):
        yield look_up(name) + look_up(name, 28)
    yield look_up(b".".join([b"\xff" * 63] * 15))
    for address in (b"3.0.18.198", b"1.1.19.198", b"1.2.0.192"):
        yield look_up(address + b".in-addr.arpa", 12)
    syn = struct.pack(">HHIIHHI", 1, 2, 3, 0, 0x5002, 999, 0)
    for to in (GATEWAY, PEER, OUTSIDE):
        yield packet(to, ICMP, bytes([8, *bytes(11)])) + packet(to, UDP, b"\0\1\0\x35\0\x08\0\0")
        yield packet(to, TCP, syn) + packet(GUEST, TCP, syn, step=2) + packet(to, IGMP, bytes(8))
    yield script(1, 5, u32(0xE0000016), IGMP, 0xFF, 0, piece(bytes(8)))
    for at, value in ((0, 0x46), (6, 0x20), (15, 9)):
        yield script(1, OUTSIDE, TCP, at, value, piece(syn + syn))
    lookup = query(b"a.test")
    by_tcp = script(6, 0, piece(struct.pack(">H", len(lookup)) + lookup))
    yield connect(GATEWAY, 53) + send(0) + by_tcp * 2 + segment(FIN) + send(0)
    opened = look_up(b"a.test") + connect(LOOKED_UP) + ACCEPT + send(0)
    read, write = script(10, 0), script(9, 0, u16(30000))
    yield opened + send(100) + read + write + send(0) + script(11, 0, 1) + segment(FIN) + read
    yield opened + send(31000) * 16 + read + send(31000) + segment(RESET)
    yield opened + segment(0x10, window=0) + write + WAIT + send(0) + script(11, 0, 3) + WAIT
    yield opened + DEAF + write * 20 + DEAF + WAIT + script(8, 0, 1)
    # A guest shuts its window on the last byte, and later acknowledges that byte all the same.
    shut = segment(0x10, window=0, early=1, unacknowledged=1)
    yield opened + script(9, 0, u16(1)) + shut + WAIT + segment(0x10, window=0) + WAIT
    yield connect(OUTSIDE) + script(8, 0, 1)
