"""An ordinary day for each device. The numbers are those of main.c."""

import struct

from seeding import piece, script, u16, u32, u64

CONSOLE, RNG, VSOCK, BLOCK, BALLOON, NET, FS = range(7)
UP, FEED, DRAIN, BREAK = script(3, 0), script(9, u16(300)), script(10), script(11, u16(0))
SERVE = script(2)
DISARM, WAIT, RESTORE, CUT_OFF = script(12), script(13, u16(999)), script(14, 0), script(14, 1)


def readable(content, at=0):
    return script(0, u16(at), u16(len(content)), piece(content))


def writable(size, at=0x2000):
    return script(1, u16(at), u16(size))


def zeros(size):
    return script(2, u16(size))


def offer(queue, *buffers, copies=1, step=0):
    return script(step, queue, copies, len(buffers), *buffers)


def packet(operation, size=0, port=1):
    header = struct.pack("<QQIIIHHIII", 3, 2, 9, port, size, 1, operation, 0, 9000, 0)
    return offer(1, readable(header), zeros(size))


def request(kind, sector, data, copies=1):
    return offer(0, readable(u32(kind, 0) + u64(sector)), data, writable(1, 0x100), copies=copies)


def seeds():
    room = offer(0, writable(2000), copies=8)
    registers = b"".join(script(5, register) for register in range(0x42))
    days = {
        CONSOLE: [offer(1, readable(b"hello")), offer(1, zeros(60000), copies=3)],
        RNG: [offer(0, writable(64), copies=4)],
        VSOCK: [room + packet(1) + FEED + packet(5, 65000) * 2 + packet(7), packet(1, port=2)],
        BLOCK: [
            request(0, 0, writable(1024), copies=20) + request(1, 1, zeros(512)),
            request(0, 16, writable(512)) + request(8, 0, writable(20)) + request(4, 0, zeros(0)),
        ],
        BALLOON: [offer(2, writable(4096)) + offer(0, readable(u32(1)))],
        FS: [offer(1, zeros(64), writable(99)) + FEED + offer(0, zeros(48), copies=9)],
        NET: [room + FEED + offer(1, zeros(30000), copies=4), offer(1, zeros(20), copies=200)],
    }
    for kind, works in days.items():
        yield script(kind, 0, registers, UP, script(4, 0x0E, u32(4)), script(7, 0, 0, bytes(16)))
        for work in works:
            for options in {BLOCK: (0, 2, 5, 0x98), NET: (0, 0x98)}.get(kind, (0,)):
                for event in (DRAIN + DISARM + WAIT, BREAK, RESTORE, CUT_OFF, UP):
                    yield script(kind, options, UP, work, event, work)
    yield script(CONSOLE, 0, UP, offer(1, *[script(6)] * 4))
    for following in (0, 300):
        relink = script(15, 0, 0, 3, u16(following))
        yield script(RNG, 0, UP, offer(0, writable(8), step=1), relink, SERVE)
    across = request(0, 31, writable(1024)) + request(0, 33, writable(512))
    yield from (script(BLOCK, options, UP, across) for options in (0x11, 0x13))
    yield script(BLOCK, 0, UP, request(1, 31, zeros(1024)), request(1, 32, zeros(512)))
    yield script(BLOCK, 1, UP, request(1, 1, zeros(512)))
    one_head_twice = script(8, 0, 3, u16(0)) + script(8, 0, 1, u16(2))
    read = offer(0, readable(bytes(16)), writable(513), step=1)
    yield script(BLOCK, 2, UP, read, one_head_twice, SERVE)
    yield script(CONSOLE, 0, UP, offer(1, readable(bytes(8), 0x9FFC)))
    yield script(BLOCK, 0, UP, offer(0, readable(bytes(16)), writable(0xFFFF)))
