"""The real, jailed packet half, with the test in every part around it."""

import fcntl
import os
import resource
import signal
import socket
import struct
import subprocess
from collections import namedtuple
from contextlib import ExitStack, contextmanager, suppress

from encoding import several, string, u32
from packets_frames import (
    ACK,
    FIXED_GUEST,
    FIXED_PEER,
    GATEWAY,
    GUEST,
    ICMP,
    LARGE_SEGMENTS,
    OTHER_PEER,
    OUTSIDE,
    PEER,
    SYN,
    A,
    Packet,
    frame,
    ping,
    query,
    read_answer,
    tcp,
    udp,
)

from harness import BUILD, children_of, status_of, wait_for

PATIENCE = 60
CONNECTIONS_MAX, PEERS_MAX, FIXED_ADDRESSES_MAX = 2048, 63, 8
POOL = [f"198.18.0.{last}" for last in range(100, 160)]
NAMES = [
    *zip(("app", "db", "cache.test", "fixed"), (GUEST, PEER, OTHER_PEER, FIXED_PEER), strict=True),
    ("localhost", "127.0.0.1"),
    *(("pool", address) for address in POOL),
]
NAMESPACES = ["unshare", "--map-root-user", "--mount", "--net", "--pid", "--kill-child"]

# As in vmm/lib/protocol/gateway.h.
KINDS = "ready failed lookup open request close denied misuse flow total"
DENIALS = "lookup undeclared closed budget address name method path protocol packet too_many"
EVENT = struct.Struct("IIi20xQQH254s48x16s2049x")
REQUEST = struct.Struct("QIH254s4x")
ACCEPTED, RESET = 0, 1
ORDER_FINISH = 4

Event = namedtuple("Event", "kind host port rule method text sent received")
Request = namedtuple("Request", "id address port name stream")


def number(address):
    return int.from_bytes(socket.inet_aton(address), "big")


def text_of(field):
    return field.partition(b"\0")[0].decode()


def rule(host):
    pattern = u32(host.startswith("*.")) + string(host.removeprefix("*.")) + u32(0, 0)
    no_ports, any_port = several([]), u32(1)
    head = string("rule") + several([pattern]) + u32(0) + no_ports + any_port
    return head + u32(0) + string("") + u32(*[0] * 9)


def plan(hosts, names):
    policy = several([rule(host) for host in hosts]) + several([]) + several([])
    known = [string(name) + u32(number(address)) for name, address in names]
    return policy + string("corp.test") + several(known)


def job():
    """The guest shares a link with fixed addresses with its first peer alone."""

    def peers(*addresses):
        return u32(*map(number, addresses)).ljust(4 * PEERS_MAX, b"\0")

    fixed = u32(number(FIXED_GUEST), 0xFFFFFF00) + peers(FIXED_PEER)
    head = bytes(2) + u32(number(GUEST), 2) + peers(PEER, OTHER_PEER) + u32(1)
    return head + fixed.ljust(len(fixed) * FIXED_ADDRESSES_MAX, b"\0")


class Gateway:
    def __init__(self, stack, hosts, files, damage, log_size):
        self.stack = stack
        self.next_port = 1024
        pairs = [socket.socketpair(type=socket.SOCK_SEQPACKET) for _ in range(5)]
        self.control, self.dialler, self.frames, *self.peers = (self.own(pair[0]) for pair in pairs)
        self.control.send(job())
        pairs[0][1].setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, log_size)
        with ExitStack() as theirs:
            fds = [theirs.enter_context(pair[1]).fileno() for pair in pairs]
            fds.insert(1, os.memfd_create("plan"))
            theirs.callback(os.close, fds[1])
            os.write(fds[1], plan(hosts, NAMES) + damage)

            def arrange():
                for target, fd in enumerate(
                    [fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, 20) for fd in fds], 3
                ):
                    os.dup2(fd, target)
                if not hosts:
                    os.close(5)
                resource.setrlimit(resource.RLIMIT_NOFILE, (min(files, 1024), files))

            command = [*NAMESPACES, BUILD / "cordon-gateway-packets"]
            self.process = subprocess.Popen(command, preexec_fn=arrange, close_fds=False)
        stack.callback(self.process.wait)
        stack.callback(self.process.kill)
        self.greeting = self.event()

    def own(self, end):
        end.settimeout(PATIENCE)
        return self.stack.enter_context(end)

    @property
    def pid(self):
        return children_of(self.process.pid)[0]

    def peak_memory(self):
        return int(status_of(self.pid)["VmHWM"].split()[0]) * 1024

    def wake_ups(self):
        return int(status_of(self.pid)["voluntary_ctxt_switches"])

    def event(self):
        data = self.control.recv(4096)
        kind, denial, rule, sent, received, port, host, method = EVENT.unpack_from(data)
        kind = KINDS.split()[kind]
        kind += f":{DENIALS.split()[denial]}" if kind == "denied" else ""
        text = text_of(data[EVENT.size :])
        return Event(kind, text_of(host), port, rule, text_of(method), text, sent, received)

    def events(self):
        """Those that have come so far."""
        return [self.event() for _ in iter(lambda: has_more(self.control), False)]

    @contextmanager
    def stopped(self):
        """It finds all that is done meanwhile at once."""
        os.kill(self.pid, signal.SIGSTOP)
        wait_for(lambda: status_of(self.pid)["State"].startswith("T"))
        yield
        os.kill(self.pid, signal.SIGCONT)

    def order_finish(self):
        self.control.send(struct.pack("IiQ", ORDER_FINISH, 0, 0))

    def finish(self):
        self.order_finish()
        assert self.process.wait(PATIENCE) == 0
        return self.events()

    def send(self, packet):
        self.frames.send(frame(packet))

    def receive(self):
        return Packet.of(self.frames.recv(65536))

    def settled(self):
        """All that the guest is sent until what it has sent so far has been dealt with.

        That takes up to two turns, and a ping is answered at the start of one.
        """
        packets = []
        for _ in range(3):
            self.send(ping(GATEWAY, b"mark"))
            while (packet := self.receive()).protocol != ICMP or packet.payload[8:] != b"mark":
                packets.append(packet)
        return packets

    def look_up(self, name, kind=A):
        self.send(udp(GATEWAY, 53, query(name, kind)))
        return read_answer(query(name, kind), self.receive().payload[8:])

    def request(self):
        data, (fd,), _, _ = socket.recv_fds(self.dialler, 4096, 1)
        id, address, port, name = REQUEST.unpack(data)
        address = socket.inet_ntoa(address.to_bytes(4, "big"))
        return Request(id, address, port, text_of(name), self.own(socket.socket(fileno=fd)))

    def notify(self, request, verdict):
        self.dialler.send(struct.pack("QI4x", request.id, verdict))

    def syn(self, address=OUTSIDE):
        self.next_port += 1
        self.send(tcp(address, (self.next_port, 80), SYN, extra=LARGE_SEGMENTS))
        return self.next_port

    def connect(self, window=65535):
        port = self.syn()
        request = self.request()
        self.notify(request, ACCEPTED)
        while (answer := self.receive()).port != port:
            pass
        assert answer.flags == SYN | ACK
        connection = Connection(self, port, request, answer.seq + 1)
        connection.send(window=window)
        return connection


class Connection:
    """One that is driven a segment at a time."""

    def __init__(self, gateway, port, request, ack):
        self.gateway, self.port, self.request, self.stream = gateway, port, request, request.stream
        self.seq, self.ack = 1, ack

    def send(self, data=b"", flags=ACK, ahead=0, **rest):
        numbers = (self.seq + ahead) % 2**32, self.ack
        self.gateway.send(tcp(OUTSIDE, (self.port, 80), flags, *numbers, data, **rest))
        self.seq += 0 if ahead else len(data) + (flags & 1)


def has_more(end):
    with suppress(BlockingIOError), end.dup() as copy:
        copy.setblocking(False)
        return bool(copy.recv(1, socket.MSG_PEEK))
    return False


@contextmanager
def started(hosts=("api.example.com", "*.example.com"), files=4096, damage=b"", log_size=200000):
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))
    with ExitStack() as stack:
        gateway = Gateway(stack, hosts, files, damage, log_size)
        assert damage or gateway.greeting.kind == "ready", gateway.greeting
        yield gateway
