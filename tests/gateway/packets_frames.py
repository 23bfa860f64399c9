"""Frames as a guest would send them, right or wrong, and the gateway's taken apart."""

import struct
from dataclasses import dataclass
from socket import inet_aton, inet_ntoa

GATEWAY, GUEST, PEER, OTHER_PEER = (f"198.18.0.{last}" for last in (1, 2, 3, 4))
FIXED_GUEST, FIXED_PEER = "203.0.113.5", "203.0.113.6"
OUTSIDE = "192.0.2.7"
GUEST_HARDWARE, GATEWAY_HARDWARE = (b"\x02CRDN" + last for last in (b"\2", b"\1"))
MTU = 32000
ICMP, IGMP, TCP, UDP = 1, 2, 6, 17
FIN, SYN, RST, ACK = 1, 2, 4, 16
A, PTR, TXT, AAAA = 1, 12, 16, 28
LARGE_SEGMENTS = struct.pack("!BBH", 2, 4, MTU - 40) + b"\1\3\3\7"


def checksum(data):
    return 0xFFFF - (int.from_bytes(data + b"\0" * (len(data) % 2), "big") % 0xFFFF or 0xFFFF)


def with_checksum(data, at, before=b""):
    return data[:at] + struct.pack("!H", checksum(before + data)) + data[at + 2 :]


def pseudo_header(source, destination, protocol, payload):
    return inet_aton(source) + inet_aton(destination) + struct.pack("!HH", protocol, len(payload))


def frame(payload, kind=0x0800):
    return GATEWAY_HARDWARE + GUEST_HARDWARE + struct.pack("!H", kind) + payload


def ipv4(destination, protocol, payload, source=GUEST, fragment=0, options=b""):
    size = 20 + len(options)
    header = struct.pack("!BxHxxHBBxx", 64 + size // 4, size + len(payload), fragment, 64, protocol)
    return (
        with_checksum(header + inet_aton(source) + inet_aton(destination) + options, 10) + payload
    )


def udp(destination, port, data=b"", source_port=40000, **rest):
    return ipv4(
        destination, UDP, struct.pack("!HHHxx", source_port, port, 8 + len(data)) + data, **rest
    )


def ping(destination, data=b"", **rest):
    return ipv4(destination, ICMP, with_checksum(b"\x08\0\0\0\0\1\0\2" + data, 2), **rest)


def tcp(destination, ports, flags, seq=0, ack=0, data=b"", window=65535, extra=b"", **rest):
    size = (20 + len(extra)) // 4 << 4
    segment = struct.pack("!HHIIBBH4x", *ports, seq, ack, size, flags, window) + extra + data
    before = pseudo_header(rest.get("source", GUEST), destination, TCP, segment)
    return ipv4(destination, TCP, with_checksum(segment, 16, before), **rest)


def arp(sought, asker=GUEST):
    fields = struct.pack("!HHBBH", 1, 0x0800, 6, 4, 1)
    return frame(fields + GUEST_HARDWARE + inet_aton(asker) + bytes(6) + inet_aton(sought), 0x0806)


def labels(name):
    parts = name.encode().split(b".") if isinstance(name, str) else name
    return b"".join(bytes([len(part)]) + part for part in parts) + b"\0"


def query(name, kind=A):
    return struct.pack("!HHH6x", 7, 0x0100, 1) + labels(name) + struct.pack("!HH", kind, 1)


def read_answer(question, answer):
    """The code, and the data of its record if it has one."""
    assert answer[:2] == question[:2] and answer[12 : len(question)] == question[12:]
    data = answer[len(question) + 12 :]
    assert answer[7] == bool(data)
    return answer[3] & 15, inet_ntoa(data) if len(data) == 4 else data or None


@dataclass
class Packet:
    source: str
    destination: str
    protocol: int
    payload: bytes

    @classmethod
    def of(cls, frame):
        assert frame[:14] == GUEST_HARDWARE + GATEWAY_HARDWARE + b"\x08\0"
        assert checksum(frame[14:34]) == 0
        packet = cls(inet_ntoa(frame[26:30]), inet_ntoa(frame[30:34]), frame[23], frame[34:])
        before = b"" if packet.protocol == ICMP else pseudo_header(*vars(packet).values())
        assert checksum(before + packet.payload) == 0
        if packet.protocol == TCP:
            fields = struct.unpack_from("!HHIIBBH", packet.payload)
            _, packet.port, packet.seq, packet.ack, size, packet.flags, packet.window = fields
            packet.data = packet.payload[size // 4 :]
        return packet
