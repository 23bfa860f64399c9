"""The packet half's TCP, under a guest that is driven a segment at a time and keeps no rules."""

import random
import socket
import struct
import time
from contextlib import suppress

import pytest
from packets_frames import ACK, FIN, GATEWAY, LARGE_SEGMENTS, MTU, OUTSIDE, RST, SYN, tcp
from packets_rig import ACCEPTED, CONNECTIONS_MAX, RESET, has_more, started

from harness import MIB

SEGMENT = MTU - 40


@pytest.fixture
def gateway():
    with started() as gateway:
        yield gateway


def flags_of(packets):
    return [packet.flags for packet in packets]


def fill(stream):
    stream.setblocking(False)
    with suppress(BlockingIOError):
        stream.send(bytes(MIB))


def test_a_syn_is_put_to_the_dialling_half_once_and_answered_only_after_the_verdict(gateway):
    for _ in range(3):
        gateway.send(tcp(OUTSIDE, (40000, 443), SYN, seq=9, data=b"early"))
    request = gateway.request()
    assert request[:4] == (1, OUTSIDE, 443, "")
    assert gateway.settled() == [] and not has_more(gateway.dialler)
    gateway.notify(request, ACCEPTED)
    answer = gateway.receive()
    assert (answer.source, answer.flags, answer.ack) == (OUTSIDE, SYN | ACK, 10)
    assert not has_more(request.stream)


@pytest.mark.parametrize("how", ["refused", "closed unanswered"])
def test_a_syn_that_is_not_accepted_is_reset(gateway, how):
    gateway.syn()
    request = gateway.request()
    gateway.notify(request, RESET) if how == "refused" else request.stream.close()
    answer = gateway.receive()
    assert (answer.flags, answer.ack) == (RST | ACK, 1)


@pytest.mark.parametrize(
    ("hosts", "address"),
    [
        ([], OUTSIDE),
        *[(["a.test"], each) for each in (GATEWAY, "198.18.0.9", "198.19.1.1", "29.19.1.1")],
    ],
)
def test_what_no_rule_could_grant_is_refused_without_asking(hosts, address):
    with started(hosts) as gateway:
        gateway.syn(address)
        assert flags_of(gateway.settled()) == [RST | ACK]
        assert [event[:3] for event in gateway.events()] == [("denied:undeclared", address, 80)]
        assert not has_more(gateway.dialler)


def test_a_segment_of_an_unknown_connection_is_reset_unless_it_is_a_reset(gateway):
    for flags in (ACK, RST, SYN | ACK, SYN | RST):
        gateway.send(tcp(OUTSIDE, (40000, 80), flags, seq=5, ack=77))
    assert [(packet.flags, packet.seq) for packet in gateway.settled()] == [(RST, 77)] * 2
    assert gateway.events() == [] and not has_more(gateway.dialler)


def test_a_guest_that_gives_up_closes_the_stream(gateway):
    port = gateway.syn()
    request = gateway.request()
    gateway.send(tcp(OUTSIDE, (port, 80), RST, seq=1))
    assert request.stream.recv(1) == b""
    gateway.notify(request, ACCEPTED)
    assert gateway.settled() == []


def test_a_cut_that_comes_in_mid_turn_is_not_taken_for_an_end():
    """A full log holds the gateway after it has looked for notices, and before it reads."""
    with started(log_size=1) as gateway:
        cut = gateway.connect(window=1)
        cut.stream.send(bytes(1 << 7))  # all that this window holds, once it is scaled
        cut.ack += len(gateway.receive().data)
        with gateway.stopped():
            for _ in range(15):
                gateway.frames.send(b"denied")
            cut.send()
        gateway.event()
        gateway.notify(cut.request, RESET)
        cut.stream.close()
        for _ in range(14):
            gateway.event()
        assert gateway.receive().flags == RST | ACK


def test_a_guest_cannot_go_on_sending_to_nobody(gateway):
    connection = gateway.connect()
    connection.stream.close()
    assert gateway.receive().flags == FIN | ACK
    connection.ack += 1
    answers = []
    while RST not in answers and len(answers) < 300:
        connection.send(b"more")
        answers.append(gateway.receive().flags)
        time.sleep(0.1)
    assert (answers[0], answers[-1]) == (ACK, RST)


def test_a_flood_of_syns_meets_the_cap_while_the_dialling_half_is_busy(gateway):
    for _ in range(CONNECTIONS_MAX):
        gateway.syn()
    assert gateway.settled() == []
    over = gateway.syn()
    assert [(packet.port, packet.flags) for packet in gateway.settled()] == [(over, RST | ACK)]
    assert [event[:3] for event in gateway.events()] == [("denied:too_many", OUTSIDE, 80)]

    requests = [gateway.request() for _ in range(CONNECTIONS_MAX)]
    assert [request.id for request in requests] == list(range(1, CONNECTIONS_MAX + 1))
    gateway.notify(requests[0], RESET)
    gateway.receive()
    gateway.connect()
    assert gateway.peak_memory() < 8 * MIB


def test_a_host_that_is_short_of_descriptors_refuses_with_the_remedy():
    with started(files=32) as gateway:
        for _ in range(32):
            gateway.syn()
        assert set(flags_of(gateway.settled())) == {RST | ACK}
        assert gateway.event().text.endswith("raise `ulimit -Hn`")


def test_data_out_of_order_is_not_kept(gateway):
    connection = gateway.connect()
    with gateway.stopped():  # late in a batch, where no later frame overwrites it
        for _ in range(8):
            connection.send()
        connection.send(b"late", ahead=5)
    gateway.settled()
    connection.send(b"first")
    assert connection.stream.recv(99) == b"first"
    assert gateway.settled()[-1].ack == connection.seq


def test_only_a_few_connections_at_once_get_a_wide_window(gateway):
    windows = []
    for _ in range(40):
        connection = gateway.connect()
        for _ in range(14):
            connection.send(bytes(SEGMENT))
            assert len(connection.stream.recv(SEGMENT)) == SEGMENT
        windows.append(gateway.settled()[-1].window * 8)
    assert sum(window > 65535 for window in windows) == 32


def test_a_guest_that_ignores_the_window_is_held_to_it(gateway):
    connection = gateway.connect()
    read = 0
    for _ in range(30):
        for _ in range(20):
            connection.send(bytes(SEGMENT))
        connection.seq = gateway.settled()[-1].ack
        read += len(connection.stream.recv(MIB))
    assert connection.seq - read < 2 * MIB


def test_a_guest_whose_window_is_shut_is_sent_nothing_until_it_opens(gateway):
    connection = gateway.connect(window=0)
    fill(connection.stream)
    assert [packet for packet in gateway.settled() if packet.data] == []
    probe = gateway.receive()
    assert (probe.seq, probe.data) == (connection.ack - 1, b"")
    connection.send()
    assert len(gateway.receive().data) == SEGMENT


def test_a_guest_that_acknowledges_nothing_takes_bounded_memory(gateway):
    connections = [gateway.connect() for _ in range(200)]
    for connection in connections:
        fill(connection.stream)
    waiting = {connection.port for connection in connections}
    while waiting:
        waiting.discard(struct.unpack_from("!H", gateway.frames.recv(MIB), 36)[0])
    assert gateway.peak_memory() < 24 * MIB


def test_what_the_guest_does_not_acknowledge_is_sent_again(gateway):
    gateway.connect().stream.send(b"again")
    assert [gateway.receive().data for _ in range(2)] == [b"again"] * 2


def test_a_late_change_of_segment_size_does_no_harm(gateway):
    connection = gateway.connect()
    connection.stream.send(bytes(3 * SEGMENT))
    gateway.settled()
    connection.send(extra=struct.pack("!BBH", 2, 4, 100))
    connection.stream.send(b"more")
    gateway.settled()
    assert gateway.finish()


@pytest.mark.parametrize("seed", range(4))
def test_it_outlives_segments_of_every_kind(gateway, seed):
    pick = random.Random(seed).choice
    options = [b"", b"", LARGE_SEGMENTS, b"\2\4\0\1", b"\3\3\xff\0", b"\2\0\0\0", b"\xfe\xff\0\0"]
    for _ in range(25):
        connection = gateway.connect(window=pick([0, 1, 300, 65535]))
        connection.stream.setblocking(False)
        for _ in range(60):
            with suppress(OSError):
                connection.stream.send(bytes(pick([0, 0, 1, 700, 70000])))
                if pick(range(60)) == 0:
                    connection.stream.shutdown(socket.SHUT_WR)
            connection.send(
                bytes(pick([0, 0, 1, 999, SEGMENT - 8])),
                pick([ACK] * 60 + [ACK | FIN, ACK | 32, SYN | ACK, FIN, 0, 0xFB]),
                ahead=pick([0, 0, 0, 0, 1, -1, 70000, 1 << 31]),
                window=pick([0, 1, 2, 300, 65535]),
                extra=pick(options),
            )
            for packet in gateway.settled():
                if packet.port == connection.port and not packet.flags & RST:
                    connection.seq = packet.ack
                    connection.ack = packet.seq + pick([0, 1, *[len(packet.data)] * 4])
    assert gateway.finish()
