"""What programs see, with a real Linux TCP on the packet half's wire."""

import errno
import os
import random
import socket
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest
from packets_frames import GATEWAY, OUTSIDE, PEER, query, read_answer
from packets_linux import TUN, linux_on
from packets_rig import ACCEPTED, CONNECTIONS_MAX, RESET, started

from harness import MIB

pytestmark = pytest.mark.skipif(not os.access(TUN, os.W_OK), reason=f"needs {TUN}")


@pytest.fixture
def gateway():
    with started() as gateway, linux_on(gateway) as gateway.socket:
        yield gateway


def begin(gateway, client=None):
    client = client or gateway.socket()
    client.setblocking(False)
    assert client.connect_ex((OUTSIDE, 80)) == errno.EINPROGRESS
    return gateway.own(client), gateway.request()


def connect(gateway, client=None):
    client, request = begin(gateway, client)
    gateway.notify(request, ACCEPTED)
    return client, request.stream


def send_last(end, data):
    end.sendall(data)
    end.shutdown(socket.SHUT_WR)


def read_all(end):
    return b"".join(iter(lambda: end.recv(MIB), b""))


@pytest.mark.parametrize(
    "option",
    [
        (socket.SOL_TCP, socket.TCP_NODELAY, 0),
        (socket.SOL_TCP, socket.TCP_MAXSEG, 1000),
        (socket.SOL_SOCKET, socket.SO_RCVBUF, 8192),
    ],
    ids=["plain", "small segments", "small window"],
)
def test_bytes_arrive_whole_in_both_directions_at_once(gateway, option):
    client = gateway.socket()
    client.setsockopt(*option)
    client, server = connect(gateway, client)
    up, down = (random.Random(seed).randbytes(12 * MIB + seed) for seed in (1, 2))
    with ThreadPoolExecutor(3) as pool:
        pool.submit(send_last, client, up)
        pool.submit(send_last, server, down)
        arrived = pool.submit(read_all, server)
        assert (read_all(client) == down, arrived.result() == up) == (True, True)
    assert gateway.events() == []


def test_the_guest_is_offered_large_segments_and_a_wide_window(gateway):
    client, server = connect(gateway)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(client.sendall, bytes(2 * MIB))
        assert len(server.makefile("rb").read(2 * MIB)) == 2 * MIB
    info = client.getsockopt(socket.SOL_TCP, socket.TCP_INFO, 232)
    segment, window = (struct.unpack_from("I", info, at)[0] for at in (16, 228))
    assert segment > 30000 and window > 65535


@pytest.mark.parametrize("order", [1, -1], ids=["guest first", "server first"])
def test_one_direction_stays_open_after_the_other_has_ended(gateway, order):
    first, second = connect(gateway)[::order]
    send_last(first, b"question")
    assert read_all(second) == b"question"
    send_last(second, b"answer")
    assert read_all(first) == b"answer"


def test_a_refusal_looks_like_a_closed_port(gateway):
    client, request = begin(gateway)
    gateway.notify(request, RESET)
    with pytest.raises(ConnectionRefusedError):
        client.recv(1)


def test_a_cut_is_a_reset_and_never_an_end(gateway):
    for _ in range(200):
        client, request = begin(gateway)
        gateway.notify(request, ACCEPTED)
        client.sendall(b"?")
        request.stream.recv(1)
        request.stream.sendall(b"why")
        gateway.notify(request, RESET)
        request.stream.close()
        assert client.recv(9) == b"why"
        with pytest.raises(ConnectionResetError):
            client.recv(1)


def test_a_refusal_in_words_reaches_a_client_that_is_still_sending(gateway):
    client, server = connect(gateway)
    client.sendall(bytes(1000))
    server.recv(1)
    server.sendall(b"403" * 20000)
    server.close()
    client.sendall(bytes(16 * MIB))
    assert read_all(client) == b"403" * 20000


def test_thousands_of_short_connections_leave_nothing_behind(gateway):
    """Those of each kind of ending are more than the gateway holds at once."""
    before = gateway.peak_memory()
    for round in range(2 * CONNECTIONS_MAX + 100):
        first, second = connect(gateway)[:: 1 if round % 2 else -1]
        with first, second:
            send_last(first, b"ping")
            assert read_all(second) == b"ping"
            second.close()
            assert first.recv(1) == b""
    assert gateway.peak_memory() < before + MIB // 4


def test_a_thousand_connections_at_once_all_work_in_bounded_memory(gateway):
    pairs = [connect(gateway) for _ in range(1000)]
    for direction in (1, -1):
        for index, pair in enumerate(pairs):
            send_last(pair[::direction][0], b"%4d" % index * 10000)
        for index, pair in enumerate(pairs):
            assert read_all(pair[::direction][1]) == b"%4d" % index * 10000
    assert gateway.peak_memory() < 32 * MIB


def test_udp_to_the_outside_fails_at_once(gateway):
    client = gateway.socket(socket.SOCK_DGRAM)
    client.connect((OUTSIDE, 443))
    client.send(b"quic")
    with pytest.raises(OSError, match="No route to host"):
        client.recv(1)
    assert [event[:3] for event in gateway.events()] == [("denied:packet", OUTSIDE, 443)]


def test_connecting_to_a_peer_that_has_gone_fails_at_once(gateway):
    gateway.peers[0].close()
    with pytest.raises(OSError, match="No route to host"):
        gateway.socket().connect((PEER, 80))


def test_dns_is_answered_over_tcp_too(gateway):
    client = gateway.socket()
    client.connect((GATEWAY, 53))
    asked = struct.pack("!H", len(query("db"))) + query("db")
    client.sendall(asked + asked[:5])
    first = client.recv(512)
    send_last(client, asked[5:])
    assert read_answer(query("db"), first[2:]) == (0, PEER)
    assert read_all(client) == first
