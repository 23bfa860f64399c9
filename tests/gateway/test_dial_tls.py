"""TLS that is passed through, and TLS that the dialling half ends."""

import socket
import ssl
import struct
import subprocess
import time
from functools import partial

import pytest
from dial_rig import API, network_fixture, read_all, read_until, rig_fixture, rule  # noqa: F401

from harness import ROOT

ACCESS_DENIED = bytes([21, 3, 3, 0, 2, 2, 49])
RETRY = bytes.fromhex("cf21ad74e59a6111be1d8c021e65b891c2a211167abb8c5e079e09e2c8a8339c")
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"


def vector(width, data):
    return len(data).to_bytes(width, "big") + data


def record(data, kind=22):
    return struct.pack(">BH", kind, 0x303) + vector(2, data)


def hello(*names):
    extensions = (b"\0\0" + vector(2, vector(2, b"\0" + vector(2, n.encode()))) for n in names)
    start = b"\3\3" + bytes(33) + vector(2, b"\x13\x01") + vector(1, b"\0")
    return b"\1" + vector(3, start + vector(2, b"".join(extensions)))


def get(stream, host=API):
    stream.sendall(f"GET / HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n".encode())
    return read_all(stream)


passing = partial(rule, protocol="sni")


class TestPassedThrough:
    @pytest.mark.parametrize("kind", ["1.2", "1.3", "with a retry"])
    def test_the_guest_sees_the_server_itself(self, rig, kind):
        identity = rig.network.identity("private")
        if kind == "1.2":
            identity.maximum_version = ssl.TLSVersion.TLSv1_2
        if kind == "with a retry":
            identity.set_ecdh_curve("secp384r1")
        dialler = rig.start(passing("api", API, to=rig.recorder(OK, identity=identity)))
        with dialler.secure(trusted=rig.network.certificate("private")) as stream:
            stream.sendall(b"anything\r\n\r\n")
            assert stream.recv(100) == OK
        assert dialler.event("close").sent > 200 and not dialler.all("request")

    @pytest.mark.parametrize(
        ("first", "denial"),
        [
            (record(hello("other.example.com")), "name"),
            (record(hello(API + "\0.other.test")), "name"),
            (record(hello()), "name"),
            (record(hello("other.test", API)), "protocol"),
            (record(hello(API) + hello("other.test")), "protocol"),
            (b"GET / HTTP/1.1\r\n", "protocol"),
        ],
        ids=["another name", "a NUL", "no name", "two names", "two hellos", "not TLS"],
    )
    def test_a_bad_hello_gets_an_alert_before_any_lookup(self, rig, first, denial):
        dialler = rig.start(passing("api", API))
        stream = dialler.dial(API, 443)
        stream.sendall(first)
        assert read_all(stream) == ACCESS_DENIED and dialler.event("denied").denial == denial
        assert (rig.names.asked, dialler.all("open")) == ([], [])

    def test_a_hello_in_pieces_is_read_whole(self, rig):
        server = rig.recorder()
        stream = rig.start(passing("api", API, to=server)).dial(API, 443)
        records = b"".join(record(bytes([byte])) for byte in hello("API.example.com."))
        for at in range(0, len(records), 7):
            stream.sendall(records[at : at + 7])
            time.sleep(0.001)
        stream.shutdown(socket.SHUT_WR)
        assert read_all(stream) == b"" and server.settle() == 1 and server.got == records

    @pytest.mark.parametrize(("names", "passes"), [([], 1), (["127.0.0.2"], 1), ([API], 0)])
    def test_an_address_goes_by_no_other_name(self, rig, names, passes):
        server = rig.recorder()
        stream = rig.start(passing("api", "127.0.0.2", to=server)).dial("127.0.0.2", 443)
        stream.sendall(record(hello(*names)))
        stream.shutdown(socket.SHUT_WR)
        read_all(stream)
        assert server.settle() == passes

    def test_a_second_hello_cannot_name_another_host(self, rig):
        got = []

        def ask_again(stream):
            stream.sendall(record(b"\2" + vector(3, b"\3\3" + RETRY + bytes(6))))
            got.append(read_all(stream))

        server = rig.server(ask_again)
        dialler = rig.start(passing("api", API, to=server))
        stream = dialler.dial(API, 443)
        allowed = record(hello(API)) + record(b"\1", 20) + record(b"early", 23)
        stream.sendall(allowed + record(hello("other.test")))
        stream.shutdown(socket.SHUT_WR)
        answer = read_all(stream)
        assert server.settle() == 1 and got == [allowed] and answer.endswith(ACCESS_DENIED)

    def test_a_closed_rule_answers_with_an_alert(self, rig):
        server = rig.recorder()
        dialler = rig.start(passing("api", API, to=server, closed=1))
        with pytest.raises(ssl.SSLError, match="ACCESS_DENIED"):
            dialler.secure(trusted=rig.network.certificate("private"))
        assert server.settle() == 0 and dialler.event("denied").denial == "closed"

    def test_a_hello_counts_against_the_budget(self, rig):
        server = rig.recorder()
        stream = rig.start(passing("api", API, to=server, send=20)).dial(API, 443)
        stream.sendall(record(hello(API)))
        assert read_all(stream) == ACCESS_DENIED
        server.settle()
        assert server.got == b""


class TestEnded:
    @pytest.mark.parametrize(
        ("host", "identity", "ca", "status"),
        [
            (API, "public", None, 200),
            (API, "private", "private", 200),
            ("127.0.0.2", "private", "private", 200),
            (API, "private", None, 502),
            (API, "public", "private", 502),
            (API, "stranger", "stranger", 502),
            ("127.0.0.3", "private", "private", 502),
        ],
    )
    def test_only_a_verified_upstream_gets_the_request(self, rig, host, identity, ca, status):
        server = rig.recorder(OK, identity=identity)
        ca = rig.network.certificate(ca) if ca else ""
        stream = rig.start(rule("api", host, to=server, ca=ca)).secure(host)
        assert stream.selected_alpn_protocol() == "http/1.1"
        answer = get(stream, host)
        assert answer.startswith(b"HTTP/1.1 %d" % status) and server.settle() == 1
        assert (b"cannot verify the certificate" in answer) == (status == 502) == (not server.got)

    def test_a_name_other_than_the_dialled_one_gets_no_certificate(self, rig):
        dialler = rig.start(rule("api", "*.example.com"))
        with pytest.raises(ssl.SSLError, match="ACCESS_DENIED"):
            dialler.secure(name="other.example.com")

    @pytest.mark.parametrize("fault", ["distrust", "another protocol"])
    def test_a_failed_handshake_is_explained(self, rig, fault):
        dialler = rig.start(rule("api", API))
        wrong = {"trusted": rig.network.certificate("public")}
        with pytest.raises(ssl.SSLError):
            dialler.secure(**wrong if fault == "distrust" else {"protocols": ["imap"]})
        assert "`protocol = sni` in [egress api]" in dialler.event("denied").text

    def test_a_closed_rule_says_so_inside_tls(self, rig):
        dialler = rig.start(rule("api", API, closed=1))
        assert b"[egress api] is closed" in get(dialler.secure())
        assert len(dialler.all("denied")) == 1 and rig.names.asked == []

    @pytest.mark.parametrize("says_goodbye", [True, False])
    def test_the_guest_can_tell_whether_an_unframed_body_was_cut(self, rig, says_goodbye):
        def serve(stream):
            read_until(stream, b"\r\n\r\n")
            stream.sendall(b"HTTP/1.1 200 OK\r\n\r\nall")
            if says_goodbye:
                stream.unwrap()

        stream = rig.start(rule("api", API, to=rig.server(serve, "public"))).secure()
        if says_goodbye:
            assert get(stream).endswith(b"\r\n\r\nall")
        else:
            with pytest.raises(ssl.SSLError, match="EOF"):
                get(stream)

    def test_a_false_host_reaches_nothing_by_the_plainest_rule(self, rig):
        server = rig.recorder(OK, identity="public")
        dialler = rig.start(rule("api", API, to=server))
        assert b" 403 " in get(dialler.secure(), "other.test") and server.settle() == 0

    def test_a_public_rule_passes_tls_on_unless_it_has_something_to_check(self, rig):
        assert rig.start(rule("all")).greeting.text == ""
        assert rig.start(rule("all", methods=["GET"])).secure()

    def test_one_key_is_one_authority_under_any_rules(self, rig):
        first = rig.start(rule("api", "other.test")).greeting.text
        assert rig.start(rule("api", API)).secure(trusted=first)
        with pytest.raises(ssl.SSLCertVerificationError):
            rig.start(rule("api", API), key=b"\xff" * 32).secure(trusted=first)

    def test_openssl_finds_the_authority_by_the_name_that_a_guest_links_it_as(self, rig):
        authority = rig.start(rule("api", API)).greeting.text
        command = ["openssl", "x509", "-noout", "-subject_hash"]
        hashed = subprocess.check_output(command, input=authority, text=True).strip()
        assert f'"{hashed}.0"' in (ROOT / "vmm/lib/base/certificates.h").read_text()

    @pytest.mark.parametrize("newest", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
    @pytest.mark.parametrize("offer", [["http/1.1"], ["h2", "http/1.1"]])
    def test_a_server_that_wants_a_clients_certificate_is_explained(self, rig, newest, offer):
        identity = rig.network.identity("public")
        identity.verify_mode, identity.maximum_version = ssl.CERT_REQUIRED, newest
        dialler = rig.start(rule("api", API, to=rig.recorder(OK, identity=identity)))
        stream = dialler.secure(protocols=offer)
        time.sleep(0.1)
        assert b"client's certificate, which needs `protocol = sni`" in get(stream)

    def test_what_is_not_http_inside_is_explained(self, rig):
        dialler = rig.start(rule("api", API))
        dialler.secure(protocols=[]).sendall(b"\x10\x0c\0\4MQTT")
        assert "`protocol = sni` in [egress api]" in dialler.event("denied").text

    def test_a_ca_that_is_none_is_refused(self, rig):
        greeting = rig.start(rule("api", API, ca="nonsense")).greeting
        assert greeting.kind == "failed" and "[egress api] holds no certificate" in greeting.text
