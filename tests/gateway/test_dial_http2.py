"""HTTP/2 through the dialling half, judged by what the mock upstream received."""

import gzip
import random
import shutil
import struct
import subprocess
import time
from contextlib import suppress
from xml.etree import ElementTree

import pytest
from dial_network import PATIENCE
from dial_rig import (  # noqa: F401
    API,
    Secret,
    bridged,
    network_fixture,
    placeholder,
    read_all,
    rig_fixture,
    rule,
)
from http2_peers import Client, Site, frame

from harness import MIB

VALUE = "sk-real/0123456789abcdef"
KEY = Secret("KEY", "api", "Authorization", VALUE)
INTERNAL_ERROR, REFUSED_STREAM, CANCEL, ENHANCE_YOUR_CALM = 2, 7, 8, 11
DATA, HEADERS, RST_STREAM, SETTINGS, PING, CONTINUATION = 0, 1, 3, 4, 6, 9
# GET https://api.example.com/, as HPACK has it.
GET = b"\x82\x87\x84\x01" + bytes([len(API)]) + API.encode()
GRPC = [("content-type", "application/grpc")]


def serving(rig, site, protocols=("h2", "http/1.1")):
    identity = rig.network.identity("public")
    identity.set_alpn_protocols(protocols)
    return rig.server(site, identity)


def connect(rig, site, secrets=(), **limits):
    site.server = serving(rig, site)
    dialler = rig.start(rule("api", API, to=site.server, **limits), secrets=secrets)
    return dialler, Client(dialler.secure(protocols=["h2", "http/1.1"]), API)


def message(content):
    return struct.pack(">BI", 0, len(content)) + content


def echo(peer, number):
    request = peer.messages[number]
    Site.reply(peer, number, b"", GRPC, is_last=False)
    while request.body or not request.is_over:
        peer.until(lambda: request.body or request.is_over)
        piece, request.body = bytes(request.body), bytearray()
        peer.send(number, piece, is_last=False)
    peer.h2.send_headers(number, [("grpc-status", "0"), ("seen", VALUE)], end_stream=True)
    peer.flush()


class TestEachStreamIsJudged:
    @pytest.mark.parametrize(
        ("wrong", "denial"),
        [
            ({"authority": "other.test"}, "name"),
            ({"authority": f"{API}:444"}, "name"),
            ({"authority": f"{API}@other.test"}, "name"),
            ({"fields": [("host", "other.test")]}, "name"),
        ],
    )
    def test_a_false_authority_reaches_nothing_by_the_plainest_rule(self, rig, wrong, denial):
        dialler, client = connect(rig, site := Site())
        refused = client.ask("/false", **wrong)
        assert (refused.head[":status"], dialler.event("denied").denial) == ("403", denial)
        assert refused.body.decode() == f"cordon: {dialler.event('denied').text}\n"
        true = client.ask("/true?q", fields=[("host", API), ("x-forwarded-host", "other.test")])
        assert true.body == b"ok" and site.asked == [("GET", API, "/true?q")]
        assert len(site.requests[0].heads[0]) == 4
        assert [(one.method, one.path) for one in dialler.all("request")] == [("GET", "/true")]

    @pytest.mark.parametrize(
        ("wrong", "status", "denial"),
        [
            ({"method": "PUT"}, "403", "method"),
            ({"method": "get"}, "400", "protocol"),
            ({"path": "/pub/%2e%2e/admin"}, "403", "path"),
            ({"fields": [("x-http-method-override", "PUT")]}, "403", "method"),
            ({"fields": [("content_length", "0")]}, "400", "protocol"),
            ({"fields": [("a", "b")] * 300}, "400", "protocol"),
            ({"fields": [("a", "b" * 4000)] * 17}, "400", "protocol"),
            ({"fields": [("a", "b\r\nHost: other.test")]}, None, "protocol"),
            ({"fields": [("transfer-encoding", "chunked")]}, None, "protocol"),
            ({"path": "/pub/ HTTP/1.1"}, None, "protocol"),
        ],
    )
    def test_a_bad_stream_is_refused_and_the_next_goes_on(self, rig, wrong, status, denial):
        dialler, client = connect(rig, site := Site(), methods=["GET"], prefixes=["/pub/"])
        refused = client.ask(**{"path": "/pub/a", **wrong})
        assert refused.head[":status"] == status if status else refused.reset
        assert dialler.event("denied").denial == denial
        assert client.ask("/pub/./b").body == b"ok" and site.asked == [("GET", API, "/pub/b")]

    def test_connect_is_refused(self, rig):
        _, client = connect(rig, site := Site())
        client.h2.send_headers(1, [(":method", "CONNECT"), (":authority", f"{API}:443")])
        client.flush()
        assert client.whole(1).head[":status"] == "403" and site.asked == []

    def test_a_requests_trailers_are_dropped(self, rig):
        _, client = connect(rig, site := Site())
        client.send(number := client.begin(method="POST", is_last=False), b"body", is_last=False)
        client.h2.send_headers(number, [("x-host", "other.test")], end_stream=True)
        client.flush()
        assert client.whole(number).body == b"ok"
        assert (len(site.requests[0].heads), site.requests[0].body) == (1, b"body")

    def test_a_stream_waits_until_it_is_logged(self, rig):
        dialler, client = connect(rig, site := Site())
        dialler.logs_at_once = False
        number = client.begin()
        ticket = dialler.event("request").ticket
        time.sleep(0.2)
        assert site.asked == []
        dialler.order("logged", ticket=ticket)
        assert client.whole(number).body == b"ok"

    def test_an_upload_stops_at_the_budget(self, rig):
        dialler, client = connect(rig, site := Site(), send=MIB)
        client.send(number := client.begin(method="POST", is_last=False), bytes(3 * MIB))
        assert b"may send only 1M" in client.whole(number).body
        dialler.finish()
        site.server.settle()
        assert len(site.requests[0].body) <= dialler.event("close").sent <= MIB
        assert not site.requests[0].has_ended

    def test_closing_the_rule_cuts_its_streams(self, rig):
        dialler, client = connect(rig, Site(echo))
        number = client.begin(method="POST", is_last=False)
        client.until(lambda: client.messages[number].heads)
        dialler.ask("close")
        assert dialler.told(2) == ["accepted", "reset"]


class TestCarrying:
    def test_a_stream_goes_both_ways_with_its_secret_and_its_trailers(self, rig):
        _, client = connect(rig, site := Site(echo), [KEY])
        fields = [*GRPC, ("te", "trailers"), ("grpc-accept-encoding", "gzip")]
        fields.append(("authorization", f"Bearer {placeholder('KEY')}"))
        number = client.begin("/a.B/C", "POST", fields, is_last=False)
        reply, expected = client.messages[number], b""
        # The first ends as the secret begins, and must not be held back for that.
        for content in (VALUE[:4], f"<{VALUE}>", ""):
            client.send(number, message(content.encode()), is_last=False)
            expected += message(content.replace(VALUE, "*" * len(VALUE)).encode())
            client.until(lambda expected=expected: len(reply.body) == len(expected))
        client.send(number, b"")
        assert client.whole(number).body == expected
        assert reply.heads[1] == [("grpc-status", "0"), ("seen", "*" * len(VALUE))]
        sent = site.requests[0].head
        assert (sent["authorization"], sent["te"]) == (f"Bearer {VALUE}", "trailers")
        assert "grpc-accept-encoding" not in sent

    def test_a_compressed_message_does_not_pass_by_a_secrets_rule(self, rig):
        body = b"\1" + message(gzip.compress(VALUE.encode()))[1:]
        _, client = connect(rig, Site(lambda peer, n: Site.reply(peer, n, body, GRPC)), [KEY])
        assert (client.ask().reset, client.messages[1].body) == (INTERNAL_ERROR, b"")

    def test_a_compressed_response_is_decoded_and_masked(self, rig):
        body = gzip.compress(f"{'a' * MIB}{VALUE}b".encode())
        fields = [("content-encoding", "gzip"), ("content-length", str(len(body)))]
        _, client = connect(rig, Site(lambda peer, n: Site.reply(peer, n, body, fields)), [KEY])
        reply = client.ask()
        assert reply.head == {":status": "200"}
        assert reply.body.decode() == f"{'a' * MIB}{'*' * len(VALUE)}b"

    def test_a_placeholder_for_another_rule_is_misuse(self, rig):
        server = serving(rig, site := Site())
        rules = rule("api", "other.test"), rule("wrong", API, to=server)
        dialler = rig.start(*rules, secrets=[KEY])
        client = Client(dialler.secure(protocols=["h2"]), API)
        assert client.ask(fields=[("a", placeholder("KEY"))]).head[":status"] == "403"
        assert (dialler.event("misuse").text, site.asked) == ("a", [])

    def test_large_bodies_flow_both_ways(self, rig):
        data = random.Random(1).randbytes(4 * MIB)
        _, client = connect(rig, Site(echo))
        client.send(number := client.begin(method="POST", is_last=False), data)
        assert client.whole(number).body == data

    def test_streams_that_nobody_reads_hold_little_and_hold_up_no_other(self, rig):
        taken = []

        def fill(peer, number):
            if peer.messages[number].head[":path"] == "/last":
                return Site.reply(peer, number, bytes(MIB))
            peer.h2.send_headers(number, [(":status", "200")])
            taken.append(peer)
            while peer.room(number):
                peer.send(number, bytes(peer.room(number)), is_last=False)

        _, client = connect(rig, Site(fill))
        client.stalled = {client.begin() for _ in range(50)}
        assert len(client.ask("/last").body) == MIB
        assert max(map(taken[0].h2.local_flow_control_window, client.stalled)) <= MIB // 4

    def test_heads_without_bodies_and_early_hints_pass(self, rig):
        def hint(peer, number):
            peer.h2.send_headers(number, [(":status", "103")])
            peer.h2.send_headers(number, [(":status", "200"), ("content-length", "5")], True)
            peer.flush()

        reply = connect(rig, Site(hint))[1].ask(method="HEAD")
        assert reply.heads == [[(":status", "103")], [(":status", "200"), ("content-length", "5")]]

    def test_a_reset_is_passed_on_each_way(self, rig):
        def refuse(peer, number):
            if number == 1:
                peer.h2.reset_stream(number, REFUSED_STREAM)
                return peer.flush()
            return echo(peer, number)

        _, client = connect(rig, site := Site(refuse))
        assert client.ask().reset == REFUSED_STREAM
        number = client.begin(method="POST", is_last=False)
        client.until(lambda: client.messages[number].heads)
        client.h2.reset_stream(number, CANCEL)
        assert client.ask().has_ended and site.requests[1].reset == CANCEL

    @pytest.mark.parametrize(("has_begun", "ending"), [(False, None), (True, INTERNAL_ERROR)])
    def test_a_server_that_leaves_gives_a_502_or_a_reset(self, rig, has_begun, ending):
        def leave(peer, number):
            if has_begun:
                Site.reply(peer, number, b"half", is_last=False)
            peer.has_ended = True

        dialler, client = connect(rig, Site(leave))
        reply = client.ask()
        assert reply.reset == ending and (has_begun or reply.head[":status"] == "502")
        client.until(lambda: client.has_ended)
        assert client.goodbye == 0 and "cannot speak HTTP/2" in dialler.event("close").text

    def test_a_whole_response_outlasts_its_server(self, rig):
        def leave(peer, number):
            Site.reply(peer, number, bytes(100000))
            peer.stream.unwrap()

        dialler, client = connect(rig, Site(leave))
        number = client.begin()
        assert dialler.event("close").text == ""
        assert client.whole(number).body == bytes(100000)


class TestChoosingTheVersion:
    def test_a_server_without_it_is_spoken_to_in_http1(self, rig):
        server = rig.recorder(identity="public")
        dialler = rig.start(rule("api", API, to=server))
        assert dialler.secure(protocols=["h2", "http/1.1"]).selected_alpn_protocol() == "http/1.1"
        reply = Client(dialler.secure(protocols=["h2"]), API).ask()
        assert b"speaks only HTTP/2, and the server does not" in reply.body

    @pytest.mark.parametrize(
        ("options", "words"),
        [({"closed": 1}, b"is closed"), ({"ca": "stranger"}, b"cannot verify the certificate")],
    )
    def test_a_client_without_an_upstream_is_told_why(self, rig, options, words):
        if "ca" in options:
            options = {"ca": rig.network.certificate("stranger")}
        dialler = rig.start(rule("api", API, to=serving(rig, site := Site()), **options))
        assert words in Client(dialler.secure(protocols=["h2"]), API).ask().body
        both = dialler.secure(protocols=["h2", "http/1.1"])
        both.sendall(f"GET / HTTP/1.1\r\nHost: {API}\r\n\r\n".encode())
        assert words in read_all(both) and site.asked == []

    def test_it_is_carried_and_checked_without_tls(self, rig):
        dialler = rig.start(rule("api", API, to=rig.server(site := Site())))
        client = Client(dialler.dial(API, 80), API)
        assert client.ask(authority="other.test").head[":status"] == "403"
        assert client.ask().body == b"ok" and site.asked == [("GET", API, "/")]

    def test_a_server_of_http1_gets_no_frame_that_it_could_take_for_a_request(self, rig):
        server = rig.recorder()
        dialler = rig.start(rule("api", API, to=server))
        client = Client(dialler.dial(API, 80), API)
        client.send(client.begin(method="POST", is_last=False), b"\r\n\r\nGET /smuggled")
        dialler.event("request")
        time.sleep(0.2)
        assert server.got.startswith(b"PRI ") and b"smuggled" not in server.got


class TestFloods:
    def flood(self, rig, pieces):
        dialler, client = connect(rig, site := Site(lambda peer, number: None))
        client.until(lambda: client.h2.remote_settings.max_concurrent_streams == 100)
        before = dialler.peak_memory()
        client.stream.settimeout(5)
        with suppress(OSError):
            for piece in pieces:
                client.stream.sendall(piece)
        denial = dialler.event("denied")
        assert dialler.peak_memory() - before < 16 * MIB
        assert Client(dialler.secure(protocols=["h2"]), API).ask(authority="a.test").has_ended
        return denial, site

    def test_of_resets(self, rig):
        pairs = (
            frame(HEADERS, 5, number, GET) + frame(RST_STREAM, 0, number, bytes([0, 0, 0, CANCEL]))
            for number in range(1, 40000, 2)
        )
        denial, site = self.flood(rig, pairs)
        assert denial.denial == "too_many" and "cancel fewer" in denial.text
        assert len(site.requests) < 1000

    def test_of_continuations(self, rig):
        pieces = [frame(HEADERS, 1, 1, GET), *[frame(CONTINUATION, 0, 1) * 100] * 1000]
        denial, site = self.flood(rig, pieces)
        assert "cut off" in denial.text and site.asked == []

    def test_of_headers_that_decode_to_much(self, rig):
        large = b"\x40\1a\x7f\xa1\x1e" + b"b" * 4000
        pieces = [frame(HEADERS, 5, 1, GET + large)]
        pieces += [frame(HEADERS, 5, number, GET + b"\xbe" * 16000) for number in range(3, 400, 2)]
        denial, site = self.flood(rig, pieces)
        assert "longer than 64K" in denial.text and len(site.requests) <= 1

    @pytest.mark.parametrize("one", [frame(PING, 0, 0, bytes(8)), frame(SETTINGS, 0, 0)])
    def test_of_frames_whose_answers_are_never_read(self, rig, one):
        dialler, client = connect(rig, Site())
        before = dialler.peak_memory()
        client.stream.settimeout(2)
        with suppress(OSError):
            for _ in range(2000):
                client.stream.sendall(one * 1000)
        assert dialler.peak_memory() - before < 16 * MIB

    def test_all_connections_together_hold_no_more_than_the_cap(self, rig):
        dialler = rig.start(rule("api", API, to=serving(rig, Site())))
        clients = [Client(dialler.secure(protocols=["h2"]), API) for _ in range(16)]
        dialler.logs_at_once = False
        before = dialler.peak_memory()
        for client in clients:
            client.until(lambda peer=client: peer.h2.remote_settings.max_concurrent_streams == 100)
            client.stream.sendall(frame(HEADERS, 4, 1, GET))
            client.until(lambda peer=client: peer.h2.outbound_flow_control_window > MIB)
            for number in range(3, 200, 2):
                client.stream.sendall(frame(HEADERS, 4, number, GET))
                client.stream.sendall(frame(DATA, 0, number, bytes(16384)) * 7)
        assert "hold the gateway's 128M" in dialler.event("denied").text
        assert dialler.peak_memory() - before < 320 * MIB


def test_nghttp2s_own_tools_pass_through(rig, tmp_path):
    (tmp_path / "file").write_bytes(content := random.Random(1).randbytes(300000))
    with rig.nghttpd(tmp_path) as server:
        dialler = rig.start(rule("api", "127.0.0.2", to=server))
        url = f"https://127.0.0.2:{bridged(rig, dialler, '127.0.0.2')}/file"

        def run(*words):
            command = [*rig.network.enter, *words, "-H", ":authority: 127.0.0.2", url]
            return subprocess.run(command, capture_output=True, timeout=PATIENCE, check=True).stdout

        assert run("nghttp", "--continuation", "--padding=9", "--window-bits=10") == content
        assert b"600 succeeded, 0 failed" in run("h2load", "-n600", "-c3", "-m50")
        assert b"status codes: 50 2xx" in run("h2load", "-n50", "-m10", "-d", tmp_path / "file")


@pytest.mark.skipif(not shutil.which("h2spec"), reason="h2spec is not installed")
def test_h2spec_finds_no_fault_that_nghttp2s_own_server_lacks(rig, tmp_path):
    def failures(host, port):
        report = tmp_path / "report.xml"
        command = ["h2spec", "--tls", "--insecure", "-h", host, "-p", str(port), "-j", report]
        subprocess.run([*rig.network.enter, *command], timeout=10 * PATIENCE)
        cases = ElementTree.parse(report).findall(".//testcase")
        assert len(cases) > 140
        return {(case.get("package"), case.get("classname")) for case in cases if len(case)}

    (tmp_path / "index.html").write_text("a page of some length")
    with rig.nghttpd(tmp_path) as server:
        dialler = rig.start(rule("api", "127.0.0.2", to=server))
        port = bridged(rig, dialler, "127.0.0.2", 443)
        assert failures("127.0.0.2", port) <= failures(server.host, server.port)
