"""The packet half's frame filter, DNS, links and life, judged by what its neighbours receive."""

import ipaddress
import os
import socket
import struct
import subprocess
import time

import pytest
from packets_frames import (
    AAAA,
    ACK,
    FIXED_GUEST,
    FIXED_PEER,
    GATEWAY,
    GATEWAY_HARDWARE,
    GUEST,
    ICMP,
    IGMP,
    MTU,
    OTHER_PEER,
    OUTSIDE,
    PEER,
    PTR,
    RST,
    SYN,
    TXT,
    UDP,
    arp,
    frame,
    ipv4,
    labels,
    ping,
    query,
    tcp,
    udp,
)
from packets_rig import PATIENCE, POOL, has_more, started

from harness import MIB, TOOLS, status_of

NO_SUCH_NAME = (3, None)
PORTS = (40000, 80)
MORE_FRAGMENTS = 0x2000
STRANGER = "198.51.100.9"


@pytest.fixture
def gateway():
    with started() as gateway:
        yield gateway


def ipv6(next_header, payload):
    return frame(struct.pack("!IHBB32x", 6 << 28, len(payload), next_header, 1) + payload, 0x86DD)


def nothing_left(gateway):
    return not any(map(has_more, (gateway.dialler, *gateway.peers)))


class TestFilter:
    @pytest.mark.parametrize(
        ("packet", "logged"),
        [
            (udp(OUTSIDE, 443), (OUTSIDE, 443, "udp")),
            (udp(OUTSIDE, 53, query("api.example.com")), (OUTSIDE, 53, "udp")),
            (udp(GATEWAY, 69), (GATEWAY, 69, "udp")),
            (ping(OUTSIDE), (OUTSIDE, 0, "icmp")),
            (ipv4(OUTSIDE, 47, bytes(2000)), (OUTSIDE, 0, "47")),
            (tcp(OUTSIDE, PORTS, SYN, fragment=MORE_FRAGMENTS), (OUTSIDE, 80, "tcp")),
            (tcp(OUTSIDE, PORTS, SYN, options=b"\1\1\1\0"), (OUTSIDE, 80, "tcp")),
            (tcp(OUTSIDE, PORTS, SYN, source=STRANGER), (OUTSIDE, 80, "tcp")),
            (tcp(PEER, PORTS, SYN, source=OTHER_PEER), (PEER, 80, "tcp")),
            (udp(GATEWAY, 53, query("db"), source=PEER), (GATEWAY, 53, "udp")),
        ],
        ids=lambda value: "-".join(map(str, value)) if isinstance(value, tuple) else "",
    )
    def test_what_may_not_pass_is_logged_and_refused_at_once(self, gateway, packet, logged):
        gateway.send(packet)
        (answer,) = gateway.settled()
        assert (answer.protocol, answer.payload[:2]) == (ICMP, bytes([3, 13]))
        assert answer.payload[8:] == packet[:548]
        (event,) = gateway.events()
        assert (event.kind, event.host, event.port, event.method) == ("denied:packet", *logged)
        assert nothing_left(gateway)

    def test_what_may_draw_no_error_is_only_logged(self, gateway):
        frames = [
            frame(tcp(OUTSIDE, PORTS, SYN, fragment=1)),
            frame(tcp("224.0.0.251", PORTS, SYN)),
            frame(udp("198.18.0.255", 9)),
            frame(udp("255.255.255.255", 67, source="0.0.0.0")),
            frame(ipv4(OUTSIDE, ICMP, b"\3\3" + bytes(40))),
            frame(tcp(OUTSIDE, PORTS, SYN)[:-1]),
            frame(udp(PEER, 9, bytes(MTU - 27))),
            frame(tcp(OUTSIDE, PORTS, SYN), kind=0x8100),
            ipv6(UDP, bytes(8)),
            b"short",
        ]
        for each in frames:
            gateway.frames.send(each)
        assert gateway.settled() == []
        assert [event.kind for event in gateway.events()] == ["denied:packet"] * len(frames)
        assert nothing_left(gateway)

    def test_an_ordinary_guests_chatter_is_dropped_without_a_word(self, gateway):
        for each in (
            ipv6(58, b"\x85" + bytes(7)),
            ipv6(0, b"\x3a\0" + bytes(6) + b"\x8f" + bytes(7)),
            frame(ipv4("224.0.0.22", IGMP, bytes(8), options=b"\x94\4\0\0")),
            frame(ipv4(GATEWAY, ICMP, b"\3\3" + bytes(40))),
            arp(GUEST),
            arp(GUEST, asker=STRANGER),
            arp(STRANGER, asker="0.0.0.0"),
            b"",
        ):
            gateway.frames.send(each)
        assert (gateway.settled(), gateway.events()) == ([], [])

    @pytest.mark.parametrize("sought", [GATEWAY, PEER, OUTSIDE])
    def test_arp_is_answered_for_every_other_address(self, gateway, sought):
        gateway.frames.send(arp(sought))
        assert gateway.frames.recv(99)[20:32] == b"\0\2" + GATEWAY_HARDWARE + socket.inet_aton(
            sought
        )

    def test_a_guest_that_takes_no_frames_is_made_to_wait_and_loses_none(self, gateway):
        gateway.frames.settimeout(0.5)
        sent = 0
        with pytest.raises(TimeoutError):
            while sent < 1000:
                gateway.send(ping(GATEWAY, bytes([sent % 256]) * 30000))
                sent += 1
        gateway.frames.settimeout(PATIENCE)
        assert [gateway.receive().payload[8] for _ in range(sent)] == list(range(sent))


class TestDns:
    def test_a_links_name_gives_that_members_address(self, gateway):
        found = [gateway.look_up(name) for name in ("app", "DB", "cache.test")]
        assert found == [(0, GUEST), (0, PEER), (0, OTHER_PEER)]
        assert [(event.kind, event.rule) for event in gateway.events()] == [("lookup", -1)] * 3

    def test_a_rules_name_gives_an_address_that_leads_to_it(self, gateway):
        for name, rule in (("api.example.com", 0), ("files.example.com", 1)):
            _, address = gateway.look_up(name.title())
            assert address.startswith("29.19.") and nothing_left(gateway)
            assert [event[:4] for event in gateway.events()] == [("lookup", name, 0, rule)]
            gateway.syn(address)
            assert gateway.request()[1:4] == (address, 80, name)

    @pytest.mark.parametrize(
        ("name", "logged"),
        [
            ("Other.test", "other.test"),
            ("example.com", "example.com"),
            ([b"api.example", b"com"], r"api\x2eexample.com"),
            ([b"a\0\x1b", b"example", b"com"], r"a\x00\x1b.example.com"),
            ([b"\xff" * 63] * 3, (r"\xff" * 63 + ".")),
        ],
        ids=["unknown", "the suffix itself", "dot in a label", "controls", "long"],
    )
    def test_any_other_name_is_denied(self, gateway, name, logged):
        assert gateway.look_up(name) == NO_SUCH_NAME
        assert [event[:2] for event in gateway.events()] == [("denied:lookup", logged)]

    def test_other_types_get_an_empty_answer_and_a_pair_is_one_lookup(self, gateway):
        for name in ("api.example.com", "other.test"):
            gateway.look_up(name)
            assert gateway.look_up(name, AAAA) == ((0, None) if "api" in name else NO_SUCH_NAME)
            assert len(gateway.events()) == 1
        for kind in (AAAA, TXT):
            assert gateway.look_up("data.example.com", kind) == (0, None)
            assert [event.host for event in gateway.events()] == ["data.example.com"]

    def test_only_the_questions_that_clients_ask_unbidden_are_no_denial(self):
        with started(hosts=["api.example.com"]) as gateway:
            service = 33
            routine = {"_http._tcp": service, "_grpclb._tcp": service, "_grpc_config": TXT}
            for start, kind in routine.items():
                for name in ("api.example.com", "db"):
                    assert gateway.look_up(f"{start}.{name}", kind) == NO_SUCH_NAME
            assert gateway.events() == []
            others = {"_http._tcp.other.test": service, "_http._tcp.x.api.example.com": service}
            others |= {"_hidden._tcp.api.example.com": service, "_http._tcp.api.example.com": TXT}
            for name, kind in others.items():
                gateway.look_up(name, kind)
            assert [event[:2] for event in gateway.events()] == [
                ("denied:lookup", one) for one in others
            ]

    def test_the_networks_own_addresses_have_names(self, gateway):
        assert gateway.look_up("4.0.18.198.in-addr.arpa", PTR) == (0, labels("cache.test"))
        assert gateway.look_up("9.0.18.198.in-addr.arpa", PTR) == NO_SUCH_NAME
        assert gateway.look_up("7.2.0.192.in-addr.arpa", PTR) == NO_SUCH_NAME
        assert [event.kind for event in gateway.events()] == ["lookup", "lookup", "denied:lookup"]

    def test_no_reverse_lookup_of_loopback_or_a_links_subnet_is_denied(self, gateway):
        names = {"127.0.0.1": "localhost", "::1": "localhost", FIXED_PEER: "fixed"}
        for address in (*names, "127.0.1.1", "203.0.113.99"):
            found = gateway.look_up(ipaddress.ip_address(address).reverse_pointer, PTR)
            assert found == ((0, labels(names[address])) if address in names else NO_SUCH_NAME)
        assert {event.kind for event in gateway.events()} == {"lookup"}

    def test_only_a_known_name_is_searched_for_beneath_the_guests_domain_unnoticed(self, gateway):
        for name in ("db", "api.example.com", "other"):
            assert gateway.look_up(f"{name}.corp.test") == NO_SUCH_NAME
        assert gateway.look_up("db-corp.test") == gateway.look_up("corp.test") == NO_SUCH_NAME
        denied = [event.host for event in gateway.events()]
        assert denied == ["other.corp.test", "db-corp.test", "corp.test"]

    def test_a_pool_gives_as_many_members_as_fit_and_each_comes_first_in_turn(self, gateway):
        firsts = set()
        for number in range(len(POOL)):
            gateway.send(udp(GATEWAY, 53, struct.pack("!H", number) + query("pool")[2:]))
            answer = gateway.receive().payload[8:]
            records = answer[len(query("pool")) :]
            found = [socket.inet_ntoa(one) for (one,) in struct.iter_unpack("12x4s", records)]
            assert len(answer) <= 512 and answer[7] == len(set(found) & set(POOL)) == 30
            firsts.add(found[0])
        assert firsts == set(POOL)

    def test_an_exact_names_address_holds_in_another_gateway(self, gateway):
        _, address = gateway.look_up("api.example.com")
        with started(hosts=["www.example.com", "api.example.com"]) as restored:
            restored.syn(address)
            assert restored.request().name == "api.example.com"


class TestLinks:
    def test_any_protocol_and_fragments_pass_unchanged_in_both_directions(self, gateway):
        for protocol, fragment in ((UDP, 0), (47, 0), (UDP, MORE_FRAGMENTS), (UDP, 100)):
            payload = os.urandom(MTU - 20)
            gateway.send(ipv4(PEER, protocol, payload, fragment=fragment))
            assert gateway.peers[0].recv(MIB) == ipv4(PEER, protocol, payload, fragment=fragment)
            back = ipv4(GUEST, protocol, payload, source=PEER, fragment=fragment)
            gateway.peers[0].send(back)
            assert gateway.frames.recv(MIB)[14:] == back
        assert nothing_left(gateway)
        totals = [(event.host, *event[-2:]) for event in gateway.finish() if event.kind == "total"]
        assert totals == [(PEER, 4 * MTU, 4 * MTU), (OTHER_PEER, 0, 0)]

    def test_a_fixed_address_leads_only_to_the_peers_on_its_link(self, gateway):
        for destination in (PEER, OTHER_PEER, OUTSIDE, GATEWAY, "203.0.113.7", "0.0.0.0"):
            gateway.send(tcp(destination, PORTS, SYN, source=FIXED_GUEST))
        gateway.send(tcp(PEER, PORTS, SYN, source=FIXED_PEER))
        gateway.settled()
        assert [event.kind for event in gateway.events()] == ["denied:packet"] * 7
        assert nothing_left(gateway)
        honest = udp(FIXED_PEER, 9, source=FIXED_GUEST)
        gateway.send(honest)
        assert gateway.peers[0].recv(MIB) == honest
        assert gateway.event()[:2] == ("flow", FIXED_PEER)

    def test_only_its_owner_speaks_from_a_fixed_address(self, gateway):
        for source in (FIXED_PEER, OTHER_PEER, "0.0.0.0"):
            gateway.peers[1].send(udp(FIXED_GUEST, 9, source=source))
        gateway.peers[0].send(udp(FIXED_GUEST, 9, source="203.0.113.7"))
        assert gateway.settled() == []
        honest = udp(FIXED_GUEST, 9, b"honest", source=FIXED_PEER)
        gateway.peers[0].send(honest)
        assert gateway.frames.recv(MIB)[14:] == honest

    def test_a_peer_can_speak_only_as_itself_and_only_to_the_guest(self, gateway):
        honest = udp(GUEST, 9, b"honest", source=PEER)
        for packet in (
            udp(GUEST, 9, source=OTHER_PEER),
            udp(GUEST, 9, source=GATEWAY),
            udp(OTHER_PEER, 9, source=PEER),
            tcp(OUTSIDE, PORTS, SYN, source=PEER),
            udp(GUEST, 9, bytes(MTU - 27), source=PEER),
            honest[:-1],
            b"",
            honest,
        ):
            gateway.peers[0].send(packet)
        assert gateway.frames.recv(MIB)[14:] == honest
        assert nothing_left(gateway) and gateway.events() == []

    def test_a_flow_is_logged_once_and_only_by_the_side_that_began_it(self, gateway):
        gateway.peers[0].send(tcp(GUEST, (50000, 8000), SYN, source=PEER))
        gateway.receive()
        for packet in (
            tcp(PEER, (8000, 50000), SYN | ACK),
            *[tcp(PEER, PORTS, flags, seq=5) for flags in (SYN, SYN, ACK, RST)],
            tcp(PEER, PORTS, SYN, seq=6),
            *[udp(OTHER_PEER, 9)] * 2,
        ):
            gateway.send(packet)
        gateway.settled()
        flows = [(event.kind, event.host, event.port, event.method) for event in gateway.events()]
        assert flows == [("flow", PEER, 80, "tcp")] * 2 + [("flow", OTHER_PEER, 9, "udp")]

    def test_a_paused_peer_holds_up_nothing_and_takes_bounded_memory(self, gateway):
        for _ in range(1000):
            gateway.frames.send(frame(udp(PEER, 9, bytes(30000))))
        gateway.send(udp(OTHER_PEER, 9))
        assert gateway.peers[1].recv(99) == udp(OTHER_PEER, 9)
        assert gateway.peak_memory() < 10 * MIB

    def test_a_peer_waits_for_a_slow_guest_and_its_last_packets_arrive(self, gateway):
        gateway.peers[0].settimeout(0.5)
        sent = 0
        with pytest.raises(TimeoutError), gateway.peers[0]:
            while sent < 1000:
                gateway.peers[0].send(udp(GUEST, 9, bytes([sent % 256]) * 30000, source=PEER))
                sent += 1
        assert [gateway.frames.recv(MIB)[-1] for _ in range(sent)] == list(range(sent))
        gateway.settled()
        gateway.send(udp(PEER, 9))
        assert gateway.receive().payload[:2] == bytes([3, 1])


class TestLife:
    def test_it_is_jailed_before_it_is_ready(self, gateway):
        status = status_of(gateway.pid)
        assert (status["Seccomp"], status["NoNewPrivs"], int(status["CapEff"], 16)) == ("2", "1", 0)
        assert status["Threads"] == "1"
        with open(f"/proc/{gateway.pid}/mounts") as mounts:
            assert [line.split()[:2] for line in mounts] == [["empty", "/"]]

    def test_its_filter_lets_through_exactly_these_calls(self):
        calls = """brk clock_gettime close epoll_ctl epoll_pwait exit_group mmap mremap munmap ppoll
            read recvfrom recvmmsg restart_syscall sendmmsg sendmsg shutdown socketpair:unix-stream
            write writev"""
        found = subprocess.check_output([TOOLS / "read-packets-filter"], text=True)
        assert sorted(found.split()) == calls.split()

    def test_a_plan_from_another_build_is_refused(self):
        with started(damage=b"?") as gateway:
            assert gateway.greeting.kind == "failed" and "run `make`" in gateway.greeting.text
            assert gateway.process.wait(PATIENCE) == 125

    @pytest.mark.parametrize("neighbour", ["control", "dialler", "frames"])
    def test_it_ends_when_a_neighbour_has_gone(self, gateway, neighbour):
        connection = gateway.connect()
        getattr(gateway, neighbour).close()
        gateway.process.wait(PATIENCE)
        assert connection.stream.recv(1) == b""
        assert neighbour == "frames" or gateway.receive().flags & RST

    def test_an_empty_packet_is_not_taken_for_the_end(self, gateway):
        gateway.frames.send(b"")
        time.sleep(0.1)
        assert gateway.settled() == []

    def test_nothing_passes_that_cannot_be_logged(self, gateway):
        gateway.control.shutdown(socket.SHUT_RD)
        gateway.send(udp(PEER, 9))
        assert gateway.peers[0].recv(99) == b""

    def test_the_last_frames_are_logged_before_it_ends(self, gateway):
        with gateway.stopped():
            for port in range(40):
                gateway.send(udp(OUTSIDE, port))
            gateway.order_finish()
        assert [gateway.event().kind for _ in range(41)] == ["denied:packet"] * 40 + ["total"]

    def test_it_sleeps_while_there_are_no_connections(self, gateway):
        gateway.connect().send(flags=RST)
        gateway.peers[0].close()
        gateway.settled()
        time.sleep(0.2)
        before = gateway.wake_ups()
        time.sleep(1.2)
        assert (gateway.wake_ups(), status_of(gateway.pid)["State"][0]) == (before, "S")
