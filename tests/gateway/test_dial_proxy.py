"""An upstream proxy, judged by what the mock proxy was asked. It dials nothing."""

import base64
import subprocess

import pytest
from dial_rig import API, network_fixture, read_all, read_until, rig_fixture, rule  # noqa: F401

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
GET = f"GET / HTTP/1.1\r\nHost: {API}\r\nConnection: close\r\n\r\n".encode()
CREDENTIALS = "me:the password"
BASIC = base64.b64encode(CREDENTIALS.encode()).decode()


def proxy(rig, answer=b"HTTP/1.0 200 Connection established\r\n\r\n", identity=None):
    def serve(stream):
        server.asked.append(read_until(stream, b"\r\n\r\n").decode())
        stream.sendall(answer)
        inner = rig.network.identity(identity).wrap_socket(stream, True) if identity else stream
        server.got = read_until(inner, b"\r\n\r\n")
        inner.sendall(OK)

    server = rig.server(serve, host="127.0.0.2")
    server.asked = []
    return server


def get(stream):
    stream.sendall(GET)
    return read_all(stream)


@pytest.mark.parametrize(("identity", "status"), [("public", b" 200 "), ("stranger", b" 502 ")])
def test_it_gets_the_name_and_the_credentials_and_the_server_is_still_verified(
    rig, identity, status
):
    server = proxy(rig, identity=identity)
    dialler = rig.start(rule("api", API), proxy=("filed.test", server.port, CREDENTIALS))
    assert status in get(dialler.secure())
    fields = f"Host: {API}:443\r\nProxy-Authorization: Basic {BASIC}"
    assert server.asked == [f"CONNECT {API}:443 HTTP/1.1\r\n{fields}\r\n\r\n"]
    assert rig.names.asked == [] and dialler.event("close").address == "127.0.0.2"


def test_what_follows_its_answer_is_the_servers(rig):
    server = proxy(rig, b"HTTP/1.1 200 OK\r\n\r\nSSH-2.0\n")
    stream = rig.start(rule("api", API), proxy=(server.host, server.port, "")).dial(API, 22)
    assert read_until(stream, b"\n") == b"SSH-2.0\n" and "Authorization" not in server.asked[0]


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (f"HTTP/1.1 407 {BASIC}\r\nSeen: {BASIC}\r\n\r\n{BASIC}", b"check the `credentials`"),
        ("HTTP/1.1 403 No\r\n\r\n", b"it answers 403"),
        (f"{BASIC}\r\n", b"is not HTTP"),
    ],
)
def test_a_refusal_is_a_502_with_none_of_its_words(rig, answer, words):
    server = proxy(rig, answer.encode())
    dialler = rig.start(rule("api", API), proxy=(server.host, server.port, CREDENTIALS))
    reply = get(dialler.dial(API, 80))
    dialler.finish()
    assert b" 502 " in reply and words in reply and BASIC not in f"{reply}{dialler.events}"


@pytest.mark.parametrize("wide", [rule("api"), rule("api", "*.example.com", anyone=True)])
def test_a_name_that_the_task_chose_is_resolved_and_checked_first(rig, wide):
    server = proxy(rig)
    dialler = rig.start(wide, proxy=(server.host, server.port, ""))
    rig.names.answers[API] = ["127.0.0.3"]
    assert b" 403 " in get(dialler.dial(API, 80)) and server.asked == []
    rig.names.answers[API] = ["11.0.0.2"]
    assert get(dialler.dial(API, 80)).endswith(b"ok")
    assert server.asked[0].startswith("CONNECT 11.0.0.2:80 ")


def test_a_rules_own_address_is_dialled_directly(rig):
    server, direct = proxy(rig), rig.recorder(OK)
    dialler = rig.start(rule("api", API, to=direct), proxy=(server.host, server.port, ""))
    assert get(dialler.dial(API, 80)).endswith(b"ok") and server.settle() == 0


def test_nothing_goes_around_a_proxy_that_is_down(rig):
    with rig.network.bound("127.0.0.2") as closed:
        dialler = rig.start(rule("api", API), proxy=(*closed.getsockname(), ""))
        assert b"cannot reach the proxy" in get(dialler.dial(API, 80)) and rig.names.asked == []


def test_an_upstream_connection_is_kept_alive(rig):
    server = rig.recorder(OK)
    stream = rig.start(rule("api", API, to=server)).dial(API, 22)
    stream.sendall(b"\r\n\r\n")
    read_until(stream, b"ok")
    listing = [*rig.network.enter, "ss", "-Htno", "dport", str(server.port)]
    assert "timer:(keepalive," in subprocess.check_output(listing, text=True)
