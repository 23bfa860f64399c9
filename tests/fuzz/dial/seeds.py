"""Conversations in HTTP, TLS and plain TCP. The numbers are those of main.c."""

import base64
import gzip
import hashlib
import subprocess
import zlib

import brotli
from seeding import piece, script

STRICT, PLAIN, SMALL, ENDED, OTHER, UNNAMED = range(6)
HTTP, TLS, TCP, PUBLIC = range(4)
PLACEHOLDER, SECRET = b"cordon-secret-KEY-placeholder", b'^s3/cr"et+Value'
GUEST_ENDS, SERVER_ENDS = script(3, 1), script(4, 1)
# Only ever handed to a stand-in for connect().
ADDRESS = bytes([1, 2, 3, 4])


def begin(name, port, addresses=ADDRESS, options=0):
    return script(name, port, options, piece(addresses))


def guest(content, copies=0):
    return script(0, copies, piece(content))


def server(content):
    return script(1, 0, piece(content), 2)


def head(*lines):
    return b"".join(line + b"\r\n" for line in (*lines, b""))


def vector(width, content):
    return len(content).to_bytes(width, "big") + content


def record(content, kind=22):
    return bytes([kind, 3, 3]) + vector(2, content)


def hello(name):
    extensions = (
        b"\0\0"
        + vector(2, vector(2, b"\0" + vector(2, name)))
        + b"\0\x10"
        + vector(2, vector(2, b"\2h2"))
    )
    fields = b"\3\3" + bytes(32) + vector(1, b"") + vector(2, b"\x13\1") + vector(1, b"\0")
    return b"\1" + vector(3, fields + vector(2, extensions))


def frame(kind, flags, number, content=b""):
    return len(content).to_bytes(3, "big") + bytes([kind, flags, 0, 0, 0, number]) + content


def fields(number, flags, *pairs):
    return frame(
        1,
        flags | 4,
        number,
        b"".join(b"\0" + vector(1, name) + vector(1, value) for name, value in pairs),
    )


def codings():
    yield b"gzip", gzip.compress(SECRET * 9000, mtime=0)
    yield b"deflate", zlib.compress(SECRET)
    yield b"br", brotli.compress(SECRET)
    yield b"zstd", subprocess.check_output(["zstd"], input=SECRET)


def streams():
    preface, settings = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", frame(4, 0, 0)
    ok, message = (b":status", b"200"), b"\0" + vector(4, SECRET)
    for name, host in ((STRICT, b"strict.test"), (PLAIN, b"plain.test"), (SMALL, b"a.small.test")):
        start = begin(name, HTTP) + guest(preface + settings) + server(settings)
        post = [
            (b":method", b"POST"),
            (b":scheme", b"http"),
            (b":path", b"/pub/a"),
            (b":authority", host),
        ]
        asked = start + guest(fields(1, 0, *post, (b"te", b"trailers")) + frame(0, 0, 1, b"body"))
        whole = asked + guest(frame(0, 1, 1))
        grpc = fields(1, 0, ok, (b"content-type", b"application/grpc")) + frame(0, 0, 1, message)
        yield (
            asked
            + server(grpc)
            + guest(fields(1, 1, (b"a", b"b")))
            + server(fields(1, 1, (b"a", SECRET)))
        )
        yield asked + guest(frame(0, 0, 1, bytes(900)), 0xFB) + server(frame(8, 0, 1, b"\0\1\0\0"))
        yield (
            asked
            + guest(frame(3, 0, 1, bytes(4)))
            + server(frame(7, 0, 0, bytes(8)))
            + guest(fields(3, 1, *post))
        )
        yield (
            whole
            + server(fields(1, 0, (b":status", b"103")) + frame(3, 0, 1, bytes(4)))
            + GUEST_ENDS
        )
        yield (
            whole
            + server(fields(1, 0, ok) + frame(0, 0, 1, SECRET[:5]))
            + server(frame(0, 1, 1, SECRET[5:]))
            + SERVER_ENDS
        )
        yield whole + SERVER_ENDS
        yield start + guest(frame(1, 0, 1)) + guest(frame(9, 0, 1), 0xFD)
        yield (
            begin(name, HTTP)
            + guest(preface + settings + fields(1, 1, *post))
            + server(b"HTTP/1.1 400 No\r\n\r\n")
        )
        for coding, body in codings():
            yield whole + server(
                fields(1, 0, ok, (b"content-encoding", coding)) + frame(0, 1, 1, body)
            )
        for extra in (
            (b"host", b"other.test"),
            (b"host", host),
            (b"authorization", PLACEHOLDER),
            (b"A", b"\n"),
        ):
            yield start + guest(fields(1, 1, *post, extra)) + server(fields(1, 1, ok))


def websockets_codings_and_proxies():
    start, get = begin(STRICT, HTTP), (b"GET /pub/ HTTP/1.1", b"Host: strict.test")
    frames = b"\1" + vector(1, SECRET[:5]) + b"\x89\1a\x80\x7e" + vector(2, SECRET[5:])
    switched = guest(head(*get, b"Upgrade: websocket")) + server(
        head(b"HTTP/1.1 101", b"Upgrade: websocket")
    )
    yield (
        start
        + switched
        + server(frames)
        + server(b"\x82\x7f" + vector(8, SECRET))
        + guest(b"a")
        + server(b"\xc1\0")
    )
    for coding, body in codings():
        yield (
            start
            + guest(head(*get))
            + server(head(b"HTTP/1.1 200", b"Content-Encoding: " + coding) + body)
            + SERVER_ENDS
        )
    yield start + guest(head(*get)) + server(b"HTTP/1.1 200\nA : b\n c\nContent-Length: 1, 1\n\n!")
    for answer in (b"HTTP/1.1 200", b"HTTP/1.1 407", b"SSH"):
        yield (
            begin(PLAIN, HTTP, options=9)
            + guest(head(b"GET / HTTP/1.1", b"Host: plain.test"))
            + server(head(answer))
        )


def seeds():
    yield from streams()
    yield from websockets_codings_and_proxies()
    chunks = b"3;a=b\r\nabc\r\n0\r\nTrailer: x\r\n\r\n"
    ok = head(b"HTTP/1.1 200 OK", b"Content-Length: 15", b"Echo: " + SECRET) + SECRET
    basic = b"Authorization: Basic " + base64.b64encode(b"me:" + PLACEHOLDER)
    for name, host in ((STRICT, b"strict.test"), (PLAIN, b"plain.test"), (SMALL, b"a.small.test")):
        start, field = begin(name, HTTP), b"Host: " + host
        get = guest(head(b"GET /pub/a/../%62%2f?q HTTP/1.1", field, b"Accept-Encoding: gzip"))
        post = head(b"POST /pub/ HTTP/1.1", field + b":80", b"Transfer-Encoding: chunked")
        chunked = head(b"HTTP/1.1 200 OK", b"Transfer-Encoding: chunked") + chunks
        yield start + get + server(ok[:-5]) + server(ok[-5:]) + get + SERVER_ENDS
        yield (
            start + guest(post) + server(head(b"HTTP/1.1 100 Go")) + guest(chunks) + server(chunked)
        )
        yield start + get + server(head(b"HTTP/1.0 200", b"Content-Encoding: br")) + SERVER_ENDS
        yield start + guest(b"GET / HTTP/1.1\r\n") + guest(b"a: b\r\n", 0xFF) + guest(b"\r\n")
        yield start + guest(b"GET /") + guest(b"a" * 200, 0xFF)
        for line in (b"GET http://" + host + b"/pub/", b"OPTIONS *", b"TRACE /", b"HEAD /pub/"):
            yield start + guest(head(line + b" HTTP/1.1", field)) + server(ok) + GUEST_ENDS
        for path in (b"/other", b"/pub/../other", b"/pub/%2e%2e/other", b"/pub/a%2f..%2f..%2fb"):
            yield start + guest(head(b"GET " + path + b" HTTP/1.1", field))
        yield start + guest(head(b"GET /pub/ HTTP/1.1", b"Host: other.test", field))
        for extra in (
            *(basic, b"Authorization: " + PLACEHOLDER, b"Upgrade: h2c", b"Content-Length: 1"),
            *(b"Content_Length: 1", b"Content-Length: 1 ", b"Content-Length: " + b"1" * 19),
            *(b"Host: other.test", b"X-Host: a", b"X-HTTP-Method: PUT", b"X-Original-URL: /"),
        ):
            yield start + guest(head(b"GET /pub/ HTTP/1.1", field, extra)) + server(ok)
    retry = record(b"\2" + vector(3, b"\3\3" + hashlib.sha256(b"HelloRetryRequest").digest()))
    for name, host in ((PLAIN, b"plain.test"), (SMALL, b"a.small.test"), (ENDED, b"ended.test")):
        first = begin(name, TLS) + guest(record(hello(host)[:9])) + guest(record(hello(host)[9:]))
        yield first + server(record(b"\2" + bytes(40))) + guest(record(b"data", 23)) + GUEST_ENDS
        yield first + server(retry) + guest(record(b"\1", 20) + record(hello(host))) + SERVER_ENDS
        yield first + server(retry) + guest(record(hello(b"other.test")))
        yield begin(name, TCP) + guest(b"words", 0xFF) + server(b"words") + SERVER_ENDS + GUEST_ENDS
    for name, host in ((OTHER, b"other.test"), (UNNAMED, b"1.2.3.4")):
        for addresses in (ADDRESS, ADDRESS[::-1], bytes([127, 0, 0, 1, 0x20, *bytes(15)])):
            yield begin(name, PUBLIC, addresses) + guest(head(b"GET / HTTP/1.1", b"Host: " + host))
