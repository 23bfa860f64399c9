"""WebSockets through the dialling half."""

import struct

import pytest
from dial_rig import (  # noqa: F401
    API,
    Secret,
    network_fixture,
    placeholder,
    read_all,
    read_until,
    rig_fixture,
    rule,
)

VALUE = "sk-real/0123456789abcdef"
KEY = Secret("KEY", "api", "Authorization", VALUE)
END = b"\r\n\r\n"
ASK = f"GET /chat HTTP/1.1\r\nHost: {API}\r\nConnection: keep-alive, Upgrade\r\nUpgrade: WebSocket"
SWITCH = b"HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade" + END
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 0" + END


def frame(first, payload):
    size = len(payload)
    return (
        struct.pack(">BB", first, size) + payload
        if size < 126
        else struct.pack(">BBH", first, 126, size) + payload
    )


def read_message(file):
    """Its opcode, its payload, and how many frames it came in."""
    payloads, opcodes, first = [], [], 0
    while not first & 0x80:
        first, size = file.read(2)
        opcodes.append(first & 0x0F)
        payloads.append(file.read(struct.unpack(">H", file.read(2))[0] if size == 126 else size))
    assert not any(opcodes[1:])
    return opcodes[0], b"".join(payloads), len(payloads)


def opened(rig, server, more="", secrets=(), **limits):
    dialler = rig.start(rule("api", API, to=server, **limits), secrets=secrets)
    stream = dialler.secure()
    stream.sendall(f"{ASK}{more}".encode() + END)
    return dialler, stream, read_until(stream, END)


@pytest.mark.parametrize(
    ("limits", "is_allowed"),
    [
        ({}, True),
        ({"methods": ["GET"]}, False),
        ({"prefixes": ["/chat"]}, False),
        ({"prefixes": ["/chat"], "websocket": True}, True),
        ({"prefixes": ["/other"], "websocket": True}, False),
        ({"websocket": False}, False),
    ],
)
def test_one_needs_a_rule_without_limits_or_its_word(rig, limits, is_allowed):
    server = rig.recorder(SWITCH + frame(0x81, b"hello"), identity="public")
    dialler, stream, head = opened(rig, server, **limits)
    assert (head == SWITCH) == is_allowed
    assert dialler.event("request" if is_allowed else "denied").websocket
    if is_allowed:
        assert read_message(stream.makefile("rb")) == (1, b"hello", 1)
        stream.sendall(b"any bytes")
        stream.close()
    assert server.settle() == is_allowed and server.got.endswith(b"any bytes") == is_allowed


def test_nothing_passes_unread_unless_the_server_has_switched(rig):
    server = rig.recorder(OK, OK, identity="public")
    _, stream, head = opened(rig, server, "\r\n\r\nGET / HTTP/1.1\r\nHost: other.test")
    assert head == OK and read_all(stream).startswith(b"HTTP/1.1 403")
    assert server.settle() == 1 and b"other.test" not in server.got


def test_a_server_cannot_switch_to_anything_else(rig):
    server = rig.recorder(SWITCH.replace(b"websocket", b"h2c"), identity="public")
    assert opened(rig, server)[2].startswith(b"HTTP/1.1 502")


def test_its_bytes_count_against_the_budget(rig):
    server = rig.recorder(SWITCH, identity="public")
    dialler, stream, _ = opened(rig, server, send=1000)
    stream.sendall(bytes(2000))
    assert dialler.event("denied").denial == "budget"
    assert server.settle() == 1 and len(server.got) <= 1000


def test_a_secret_goes_in_and_is_masked_in_every_frame_and_across_fragments(rig):
    value, stars = VALUE.encode(), b"*" * len(VALUE)
    frames = frame(0x81, b"a" * 200 + value) + frame(0x89, value)
    frames += frame(0x02, b"<" + value[:5]) + frame(0, value[5:9]) + frame(0x80, value[9:] + b">")
    frames += frame(0x81, value[:5])
    server = rig.recorder(SWITCH + frames, identity="public")
    more = (
        f"\r\nAuthorization: {placeholder('KEY')}\r\nSec-WebSocket-Extensions: permessage-deflate"
    )
    file = opened(rig, server, more, [KEY])[1].makefile("rb")
    assert read_message(file) == (1, b"a" * 200 + stars, 1)
    assert read_message(file) == (9, stars, 1)
    assert read_message(file)[:2] == (2, b"<" + stars + b">")
    assert read_message(file) == (1, value[:5], 1)
    assert value in server.got and b"deflate" not in server.got


@pytest.mark.parametrize("start", [b"\xc1\x05", b"\x81\x85"], ids=["compressed", "scrambled"])
def test_a_frame_that_could_hide_a_secret_ends_it(rig, start):
    server = rig.recorder(SWITCH + start + b"hidden...", identity="public")
    dialler, _, _ = opened(rig, server, secrets=[KEY])
    assert "could not be seen" in dialler.event("close").text
    assert dialler.event("close").received == len(SWITCH)
