"""Requests, responses and secrets, judged by what the mock upstream received."""

import base64
import gzip
import random
import subprocess
import time
import zlib
from http.client import HTTPResponse
from queue import Queue

import brotli
import pytest
from dial_network import PATIENCE, in_background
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

from harness import MIB

END = b"\r\n\r\n"
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
CHUNKED = "Transfer-Encoding: chunked"
CLOSE = "Connection: close"
VALUE = "sk-real/0123456789abcdef"
KEY = placeholder("KEY")


def head(line, *fields):
    return "\r\n".join([line, *fields, "", ""]).encode()


def request(start, *fields, host=API):
    return head(f"{start} HTTP/1.1", f"Host: {host}", *fields)


def basic(credentials):
    return "Basic " + base64.b64encode(credentials.encode()).decode()


def talk(stream, *requests):
    stream.sendall(b"".join(requests))
    return read_all(stream)


def mirror(rig, server, **more):
    limits = {"methods": ["GET", "HEAD", "POST"], "prefixes": ["/pub/"]}
    return rig.start(rule("api", API, to=server, **limits, **more))


REFUSED = {
    "another method": (request("PUT /pub/a"), 403, "method"),
    "a method override": (request("GET /pub/a", "X_HTTP_Method_Override: PUT"), 403, "method"),
    "one in the query": (request("POST /pub/a?b&_method=PUT"), 403, "method"),
    "another path": (request("GET /public"), 403, "path"),
    "dot segments": (request("GET /pub/%2e%2E/admin"), 403, "path"),
    "a climb": (request("GET /../pub/a"), 403, "path"),
    "a path override": (request("GET /pub/a", "X-Original-URL: /admin"), 403, "path"),
    "another host": (request("GET /pub/a", host="other.test"), 403, "name"),
    "another port": (request("GET /pub/a", host=API + ":81"), 403, "name"),
    "two hosts": (request("GET /pub/a", f"Host: {API}", host="other.test"), 403, "name"),
    "no host": (head("GET /pub/a HTTP/1.0"), 403, "name"),
    "a host override": (request("GET /pub/a", "X-Forwarded-Host: other.test"), 403, "name"),
    "an absolute target": (request("GET http://other.test/pub/a"), 403, "name"),
    "user information": (request(f"GET http://{API}@other.test/pub/a"), 403, "name"),
    "CONNECT": (request(f"CONNECT {API}:80"), 403, "protocol"),
    "a WebSocket": (request("GET /pub/a", "Upgrade: websocket"), 403, "protocol"),
    "two framings": (request("POST /pub/a", "Content-Length: 5", CHUNKED), 400, "protocol"),
    "two lengths": (request("POST /pub/a", "Content-Length: 1, 2"), 400, "protocol"),
    "a fold": (request("GET /pub/a", "A: b", " c"), 400, "protocol"),
    "a bare LF": (request("GET /pub/a", "A: b\nC: d"), 400, "protocol"),
    "HTTP/2": (b"PRI * HTTP/2.0\r\n", 400, "protocol"),
}


class TestRequests:
    @pytest.mark.parametrize("case", REFUSED)
    def test_a_bad_request_behind_a_good_one_is_refused_in_its_turn(self, rig, case):
        bad, status, denial = REFUSED[case]
        server = rig.recorder(OK, OK, OK)
        dialler = mirror(rig, server)
        good = request("GET /pub/good")
        answer = talk(dialler.dial(API, 80), good, bad, request("GET /pub/after", CLOSE))
        assert server.settle() == 1 and server.got == good
        assert answer.startswith(OK + b"HTTP/1.1 %d" % status)
        event = dialler.event("denied")
        assert event.denial == denial and ";" in event.text
        assert answer.endswith(f"\r\n\r\ncordon: {event.text}\n".encode())

    def test_a_bad_chunk_is_never_sent(self, rig):
        server = rig.recorder()
        sent = request("POST /pub/a", CHUNKED)
        answer = talk(mirror(rig, server).dial(API, 80), sent, b"1;a\nb\r\nc\r\n0" + END)
        assert answer.startswith(b"HTTP/1.1 400") and server.settle() == 1 and server.got == sent

    def test_what_is_sent_is_written_anew_from_what_was_checked(self, rig):
        server = rig.recorder(OK, identity="public")
        dialler = mirror(rig, server)
        fields = ["A:\tb ", "Empty:", "Connection: Host, close", CHUNKED]
        start = f"POST https://{API}:443/x/../%70ub/a?q=/../"
        talk(dialler.secure(), request(start, *fields), b"02;a=b\r\nhi\r\n0\r\nHost: c" + END)
        sent = request("POST /pub/a?q=/../", "A: b", "Empty: ", CHUNKED, CLOSE) + b"2\r\nhi\r\n0"
        assert server.settle() == 1 and server.got == sent + END
        assert (dialler.event("request").method, dialler.event("request").path) == (
            "POST",
            "/pub/a",
        )
        assert dialler.event("close").sent == len(server.got)

    def test_a_plain_rule_checks_every_host_and_leaves_paths_alone(self, rig):
        server = rig.recorder(OK, OK)
        stream = rig.start(rule("api", API, to=server)).dial(API, 80)
        other = request("GET /", CLOSE, host="other.test")
        answer = talk(stream, request("PUT /a/../b", "Upgrade: h2c"), other)
        assert answer.startswith(OK + b"HTTP/1.1 403")
        assert server.settle() == 1 and server.got == request("PUT /a/../b")

    def test_an_upgrade_that_is_only_offered_is_dropped(self, rig):
        server = rig.recorder(OK)
        offer = "Connection: Upgrade, HTTP2-Settings, close", "Upgrade: h2c", "HTTP2-Settings: AA"
        assert talk(mirror(rig, server).dial(API, 80), request("GET /pub/a", *offer)).endswith(
            b"ok"
        )
        assert server.settle() == 1 and server.got == request("GET /pub/a", CLOSE)

    def test_what_is_legal_but_rare_is_carried_in_a_normal_form(self, rig):
        rare = (
            b"HTTP/1.1 200\nA : b\n\tc\nContent-Length: 9\n"
            + CHUNKED.encode()
            + b"\n\n2\nok\n0\n\n"
        )
        server = rig.recorder(OK, rare)
        twice = request("QUERY /", "Content-Length: 2, 2", "Content-Length: 02") + END[:2]
        padded = request("POST /", CHUNKED) + b"0" * 30 + b'1 ; a="b;c"\r\n!\r\n0' + END
        answer = talk(rig.start(rule("api", API, to=server)).dial(API, 80), twice, padded)
        assert (
            answer == OK + head("HTTP/1.1 200 ", "A: b \tc", CHUNKED, CLOSE) + b"2\r\nok\r\n0" + END
        )
        assert server.settle() == 1
        assert server.got.startswith(
            request("QUERY /", "Content-Length: 2") + END[:2] + request("POST /", CHUNKED)
        )

    @pytest.mark.parametrize(
        ("start", "is_allowed"),
        [
            ("GET /a.git/info/refs?service=git-upload-pack", True),
            ("POST /a%20b/git-upload-pack", True),
            ("GET /a.git/info/refs?service=git-receive-pack", False),
            ("GET /a.git/info/refs?service=git-upload-pack&service=git-receive-pack", False),
            ("POST /a.git/git-receive-pack", False),
            ("POST /a.git/git-receive-pack/git-upload-pack", False),
            ("POST /upload;/git-upload-pack", False),
            ("POST /upload%3F/git-upload-pack", False),
            ("POST /a.git/git-upload-pack?service=git-receive-pack", False),
            ("PUT /a.git/git-upload-pack", False),
            ("GET /a.git/HEAD", False),
        ],
    )
    def test_a_rule_for_cloning_allows_two_requests(self, rig, start, is_allowed):
        server = rig.recorder(OK)
        stream = rig.start(rule("api", API, to=server, clones=True)).dial(API, 80)
        talk(stream, request(start, "Content-Type: application/x-git-upload-pack-request", CLOSE))
        assert server.settle() == is_allowed

    def test_a_refused_request_causes_no_lookup(self, rig):
        dialler = rig.start(rule("api", API))
        talk(dialler.dial(API, 80), request("GET /", host="other.test"))
        assert (rig.names.asked, dialler.all("open")) == ([], [])

    def test_each_request_waits_until_it_is_logged(self, rig):
        server = rig.recorder(OK, OK)
        dialler = mirror(rig, server)
        stream = dialler.dial(API, 80)
        stream.sendall(request("GET /pub/first"))
        read_until(stream, b"ok")
        dialler.logs_at_once = False
        stream.sendall(request("GET /pub/second", CLOSE))
        ticket = dialler.event("request", 1).ticket
        time.sleep(0.2)
        assert b"second" not in server.got
        dialler.order("logged", ticket=ticket)
        assert read_all(stream).endswith(b"ok")

    def test_a_body_that_a_server_may_ignore_ends_the_connection(self, rig):
        server = rig.recorder(OK)
        stream = mirror(rig, server).dial(API, 80)
        stream.sendall(request("GET /pub/a", "Content-Length: 1") + b"!")
        read_until(stream, b"ok")
        assert CLOSE.encode() in server.got

    @pytest.mark.parametrize("framing", [f"Content-Length: {4 * MIB}", CHUNKED])
    def test_an_upload_past_the_budget_gets_its_answer(self, rig, framing):
        server = rig.recorder()
        dialler = mirror(rig, server, send=MIB)
        body = b"%x\r\n" % (4 * MIB) + bytes(4 * MIB)
        answer = talk(dialler.dial(API, 80), request("POST /pub/a", framing), body)
        server.settle()
        assert b"may send only 1M" in answer and len(server.got) <= MIB * (framing == CHUNKED)


class TestResponses:
    def test_each_kind_of_framing_keeps_the_connection_in_step(self, rig):
        replies = [
            head("HTTP/1.1 200 OK", "Content-Length: 50"),
            head("HTTP/1.1 204 No Content"),
            head("HTTP/1.1 304 ", CHUNKED),
            head("HTTP/1.1 103 Early Hints") + OK,
            head("HTTP/1.1 302 Found", "Location: http://other.test/", "Content-Length: 0"),
            head("HTTP/1.1 200 OK", CHUNKED) + b"2\r\nok\r\n0" + END,
            head("HTTP/1.0 200 OK", CLOSE) + b"to the end",
        ]
        server = rig.server(lambda s: [(read_until(s, END), s.sendall(r)) for r in replies])
        requests = [request("HEAD /pub/a")] + [request("GET /pub/a")] * (len(replies) - 1)
        assert talk(mirror(rig, server).dial(API, 80), *requests) == b"".join(replies)
        assert rig.names.asked == []

    def test_events_and_a_continue_are_not_held_up(self, rig):
        turns = Queue()

        def serve(stream):
            read_until(stream, END)
            stream.sendall(head("HTTP/1.1 100 Continue"))
            read_until(stream, b"body")
            stream.sendall(head("HTTP/1.1 200 OK", CHUNKED))
            for _ in range(3):
                stream.sendall(b"9\r\ndata: %d\n\n\r\n" % turns.get(timeout=PATIENCE))
            turns.put(read_all(stream))

        server = rig.server(serve, "public")
        secrets = [Secret("KEY", "api", "Authorization", VALUE)]
        with rig.start(rule("api", API, to=server), secrets=secrets).secure() as stream:
            stream.sendall(request("POST /", "Expect: 100-continue", "Content-Length: 4"))
            assert b" 100 " in read_until(stream, END)
            stream.sendall(b"body")
            assert b" 200 " in read_until(stream, END)
            for number in range(3):
                turns.put(number)
                assert b"data: %d" % number in read_until(stream, b"\n\n\r\n")
        assert server.settle() == 1 and turns.get_nowait() == b""

    def test_a_large_body_arrives_whole_over_tls_at_a_slow_reader(self, rig):
        data = random.Random(3).randbytes(4 * MIB)
        reply = head("HTTP/1.1 200 OK", f"Content-Length: {len(data)}") + data
        stream = mirror(rig, rig.recorder(reply, identity="public")).secure()
        stream.sendall(request("GET /pub/a", CLOSE))
        time.sleep(0.3)
        assert read_all(stream).partition(END)[2] == data

    def test_large_bodies_flow_both_ways_at_once(self, rig):
        data = random.Random(2).randbytes(8 * MIB)
        length = f"Content-Length: {len(data)}"

        def echo(stream):
            read_until(stream, END)
            stream.sendall(head("HTTP/1.1 200 OK", length))
            while piece := stream.recv(MIB):
                stream.sendall(piece)

        server = rig.server(echo)
        stream = mirror(rig, server).dial(API, 80)
        in_background(stream.sendall, request("POST /pub/a", length, CLOSE) + data)
        assert read_all(stream).partition(END)[2] == data

    @pytest.mark.parametrize(
        "reply",
        [b"", b"SSH-2.0-mock\r\n", head("HTTP/1.1 101 Switching"), OK.replace(b": 2", b": +2")],
    )
    def test_what_is_no_response_becomes_a_502(self, rig, reply):
        server = rig.server(lambda stream: (read_until(stream, END), stream.sendall(reply)))
        answer = talk(mirror(rig, server).dial(API, 80), request("GET /pub/a"))
        assert answer.startswith(b"HTTP/1.1 502") and b"cannot pass on the response" in answer

    def test_a_body_that_is_cut_short_ends_in_a_reset(self, rig):
        server = rig.server(lambda stream: (read_until(stream, END), stream.sendall(OK[:-1])))
        dialler = mirror(rig, server)
        talk(dialler.dial(API, 80), request("GET /pub/a"))
        assert dialler.told(2) == ["accepted", "reset"]

    def test_an_idle_connection_ends_with_its_upstream(self, rig):
        server = rig.server(lambda s: (read_until(s, END), s.sendall(OK), time.sleep(0.1)))
        dialler = mirror(rig, server)
        assert talk(dialler.dial(API, 80), request("GET /pub/a")) == OK
        assert dialler.event("close").text == ""


def zstd(data, *flags):
    return subprocess.check_output(["zstd", *flags], input=data)


CODINGS = {
    "gzip": lambda data: gzip.compress(data[:15]) + gzip.compress(data[15:], 1),
    "deflate": lambda data: zlib.compress(data, 1),
    "br": lambda data: brotli.compress(data, quality=1),
    "zstd": zstd,
}


def coded(coding, body):
    return (
        head("HTTP/1.1 200 OK", f"Content-Encoding: {coding}", f"Content-Length: {len(body)}")
        + body
    )


def fetch(stream):
    stream.sendall(request("GET /"))
    response = HTTPResponse(stream)
    response.begin()
    return response


class TestSecrets:
    def start(self, rig, server, header="Authorization", other=None):
        rules = rule("api", API, to=server), rule("other", "other.test", to=other or server)
        dialler = rig.start(*rules, secrets=[Secret("KEY", "api", header, VALUE)])
        rig.stack.callback(lambda: self.assert_discreet(dialler))
        return dialler

    def assert_discreet(self, dialler):
        dialler.finish()
        assert VALUE not in repr(dialler.events)

    @pytest.mark.parametrize(
        ("header", "form"),
        [
            ("X-Api-Key", str),
            ("Authorization", "Bearer {}".format),
            ("Authorization", lambda value: basic(f"git:{value}")),
        ],
    )
    def test_the_value_goes_into_its_header_alone(self, rig, header, form):
        server = rig.recorder(OK, identity="public")
        fields = [f"Other: {KEY}", f"Content-Length: {len(KEY)}", CLOSE]
        given = [f"{header.lower()}: {form(KEY)}", "Accept-Encoding: gzip", *fields]
        stream = self.start(rig, server, header).secure()
        talk(stream, request(f"POST /?{KEY}", *given), KEY.encode())
        fields.insert(1, "Accept-Encoding: identity")
        sent = request(f"POST /?{KEY}", f"{header.lower()}: {form(VALUE)}", *fields)
        assert server.settle() == 1 and server.got == sent + KEY.encode()

    @pytest.mark.parametrize(
        "field", [f"Cookie: a={KEY}", f"{KEY}: a", f"Authorization: {basic('a:' + KEY)}"]
    )
    def test_a_placeholder_for_another_host_is_misuse(self, rig, field):
        server = rig.recorder(OK)
        dialler = self.start(rig, server)
        stream = dialler.dial("other.test", 80)
        answer = talk(stream, request("GET /", field, CLOSE, host="other.test"))
        assert answer.startswith(b"HTTP/1.1 403") and server.settle() == 0
        misuse = dialler.event("misuse")
        assert (misuse.secret, misuse.rule, misuse.text) == (0, 1, field.partition(":")[0])

    def test_a_placeholder_in_a_body_is_only_text(self, rig):
        server = rig.recorder(OK)
        sent = request("POST /", f"Content-Length: {len(KEY)}", CLOSE, host="other.test")
        talk(self.start(rig, server).dial("other.test", 80), sent, KEY.encode())
        assert server.settle() == 1 and server.got == sent + KEY.encode()

    def test_a_response_that_repeats_the_value_is_masked(self, rig):
        text = f"<{VALUE}> {basic('git:' + VALUE)} sk-re"

        def repeat(stream):
            read_until(stream, END)
            stream.sendall(head(f"HTTP/1.1 401 {VALUE}", f"Seen: {VALUE}", CHUNKED))
            for letter in text:
                stream.sendall(f"1\r\n{letter}\r\n".encode())
                time.sleep(0.001)
            stream.sendall(head(f"0\r\nSeen: {VALUE}"))

        answer = talk(self.start(rig, rig.server(repeat)).dial(API, 80), request("GET /", CLOSE))
        stars = "*" * len(VALUE)
        start = head(f"HTTP/1.1 401 {stars}", f"Seen: {stars}", CHUNKED, CLOSE)
        assert answer.startswith(start) and answer.endswith(b"\r\n0" + END)
        body = b"".join(answer[len(start) :].split(b"\r\n")[1::2]).decode()
        assert body == f"<{stars}> Basic Z2l0On{'*' * 31}g== sk-re"

    def test_what_could_not_be_masked_is_refused(self, rig):
        server = rig.recorder(OK.replace(b"OK", b"OK\r\nContent-Encoding: gzip, br"))
        dialler = self.start(rig, server)
        assert b" 403 " in talk(dialler.dial(API, 80), request("TRACE /", CLOSE))
        assert server.settle() == 0
        assert b" 502 " in talk(dialler.dial(API, 80), request("GET /", CLOSE))

    @pytest.mark.parametrize("coding", CODINGS)
    def test_a_compressed_response_is_decoded_and_masked(self, rig, coding):
        text = f"the key is {VALUE}, {random.Random(1).randbytes(100000).hex()} sk-"
        server = rig.recorder(coded(coding, CODINGS[coding](text.encode())), coded(coding, b""), OK)
        stream = self.start(rig, server).dial(API, 80)
        response = fetch(stream)
        assert "Content-Encoding" not in response.headers
        assert response.read().decode() == text.replace(VALUE, "*" * len(VALUE))
        assert (fetch(stream).read(), fetch(stream).read()) == (b"", b"ok")

    @pytest.mark.parametrize("coding", CODINGS)
    @pytest.mark.parametrize("damage", [lambda body: body[:-3], lambda body: body + b"more"])
    def test_one_that_is_cut_short_or_goes_on_ends_in_a_reset(self, rig, coding, damage):
        server = rig.recorder(coded(coding, damage(CODINGS[coding](bytes(range(99))))))
        dialler = self.start(rig, server)
        talk(dialler.dial(API, 80), request("GET /"))
        assert dialler.told(2) == ["accepted", "reset"]

    @pytest.mark.parametrize("coding", CODINGS)
    def test_a_compression_bomb_is_streamed_in_little_memory(self, rig, coding):
        dialler = self.start(rig, rig.recorder(coded(coding, CODINGS[coding](bytes(128 * MIB)))))
        before = dialler.peak_memory()
        response = fetch(dialler.dial(API, 80))
        assert sum(map(len, iter(lambda: response.read(MIB), b""))) == 128 * MIB
        assert dialler.peak_memory() - before < 24 * MIB

    def test_a_window_that_no_client_takes_is_refused(self, rig):
        dialler = self.start(rig, rig.recorder(coded("zstd", zstd(bytes(MIB), "--long=27"))))
        talk(dialler.dial(API, 80), request("GET /"))
        assert "not compressed as it says" in dialler.event("close").text
