"""The real, jailed dialling half, with the test as its supervisor, packet half and guest."""

import ipaddress
import os
import socket
import ssl
import struct
import subprocess
import threading
from collections import namedtuple
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import pytest
from dial_network import PATIENCE, NameServer, Server, in_background, own_network
from encoding import several, string, u32

from harness import TOOLS, wait_for

API = "api.example.com"
MADE_UP = "198.19.0.1"

# As in vmm/lib/protocol/gateway.h and vmm/lib/policy/network.h.
KINDS = "ready failed lookup open request close denied misuse flow total state"
DENIALS = "lookup undeclared closed budget address name method path protocol packet too_many"
ORDERS = ["logged", "open", "close", "tell", "finish"]
PROTOCOLS = [None, "tcp", "http", "tls", "sni"]
EVENT = struct.Struct("IIiIQQQQH254s48s16s2048s?")
Event = namedtuple(
    "Event",
    "kind denial rule secret ticket connection sent received port host address method path "
    "websocket text",
)
Secret = namedtuple("Secret", "name rule header value")


def pattern(host):
    if host[0].isdigit():
        network = ipaddress.ip_network(host)
        return u32(2) + string("") + u32(int(network[0]), network.prefixlen)
    return u32(host.startswith("*.")) + string(host.removeprefix("*.")) + u32(0, 0)


def rule(
    name,
    *hosts,
    to=None,
    protocol=None,
    methods=(),
    prefixes=(),
    send=0,
    sent=0,
    closed=0,
    ca="",
    clones=False,
    websocket=None,
    anyone=False,
):
    """A rule for any port: its part of the policy, and its state. With no host it is public."""
    declared = string(name) + several([pattern(host) for host in hosts]) + u32(not hosts, 0, 1)
    declared += u32(PROTOCOLS.index(protocol)) + string(to.host if to else "")
    declared += u32(to.port if to else 0)
    declared += b"".join(several([string(item) for item in items]) for items in (methods, prefixes))
    declared += u32(clones, [None, True, False].index(websocket), anyone)
    return declared + struct.pack("<QI", send, 0), struct.pack("<IQ", closed, sent) + string(ca)


KEY = bytes(range(32))


def plan(rules, secrets, proxy=("", 0, ""), key=KEY):
    named = [string(each.name) + string(each.rule) + string(each.header) for each in secrets]
    policy = several([declared for declared, _ in rules]) + several([]) + several(named)
    states = b"".join([state for _, state in rules] + [string(s.value) for s in secrets])
    return policy + states + string(proxy[0]) + u32(proxy[1]) + string(proxy[2]) + key


def placeholder(name):
    return f"cordon-secret-{name}-placeholder"


def read_all(stream):
    pieces = []
    with suppress(ConnectionResetError):
        while piece := stream.recv(1 << 20):
            pieces.append(piece)
    return b"".join(pieces)


def read_until(stream, end):
    """Or until the stream ends."""
    text = b""
    while not text.endswith(end) and (byte := stream.recv(1)):
        text += byte
    return text


class Dialler:
    def __init__(self, stack, network, plan_bytes):
        self.stack = stack
        self.events, self.notices = [], {}
        self.logs_at_once = True
        self.last_id = 0
        self.changed = threading.Condition()
        self.requests, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        back, stdin = socket.socketpair()
        with theirs, back, open(os.memfd_create("plan"), "wb", 0) as file:
            file.write(plan_bytes)
            fds = [file.fileno(), theirs.fileno()]
            limit = ["prlimit", "--nofile=1024:"]
            command = [*network.enter, *limit, TOOLS / "start-dial", *map(str, fds)]
            with stdin:
                self.process = subprocess.Popen(command, stdin=stdin, pass_fds=fds)
            pid, (control,), _, _ = socket.recv_fds(back, 4, 1)
        (self.pid,) = struct.unpack("i", pid)
        self.control = stack.enter_context(socket.socket(fileno=control))
        stack.enter_context(self.requests)
        self.readers = [in_background(self.read_events), in_background(self.read_notices)]
        stack.callback(self.check_ending)
        self.greeting = self.until(lambda: self.events)[0]

    def read_events(self):
        while data := self.control.recv(8192):
            kind, denial, *fields = *EVENT.unpack_from(data), data[EVENT.size :]
            fields = [
                one.partition(b"\0")[0].decode("latin-1") if isinstance(one, bytes) else one
                for one in fields
            ]
            event = Event(KINDS.split()[kind], DENIALS.split()[denial], *fields)
            with self.changed:
                self.events.append(event)
                self.changed.notify_all()
            if event.ticket and self.logs_at_once:
                self.order("logged", ticket=event.ticket)

    def read_notices(self):
        while data := self.requests.recv(16):
            connection, is_reset = struct.unpack("QI4x", data)
            with self.changed:
                self.notices.setdefault(connection, []).append("reset" if is_reset else "accepted")
                self.changed.notify_all()

    def until(self, condition):
        with self.changed:
            result = self.changed.wait_for(condition, PATIENCE)
        assert result, (self.process.poll(), self.events[-5:])
        return result

    def all(self, kind):
        return [event for event in self.events if event.kind == kind]

    def event(self, kind, index=0):
        return self.until(lambda: self.all(kind)[index:])[0]

    def order(self, kind, rule=0, ticket=0):
        with suppress(OSError):
            self.control.send(struct.pack("IiQ", ORDERS.index(kind), rule, ticket))

    def ask(self, kind, rule=0):
        before = len(self.all("state"))
        self.order(kind, rule)
        return self.event("state", before)

    def finish(self):
        self.order("finish")
        status = self.process.wait(PATIENCE)
        for reader in self.readers:
            reader.join(PATIENCE)
        return status

    def check_ending(self):
        try:
            assert self.finish() == (0 if self.greeting.kind == "ready" else 125)
        finally:
            self.process.kill()
        opened, closed = ([e.connection for e in self.all(kind)] for kind in ("open", "close"))
        assert sorted(opened) == sorted(closed)

    def peak_memory(self):
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024

    def dial(self, host, port):
        """The guest's end of a new connection, whose id is then `last_id`."""
        name, address = ("", host) if host[0].isdigit() else (host, MADE_UP)
        self.last_id += 1
        number = int(ipaddress.ip_address(address))
        ours, theirs = socket.socketpair()
        with theirs:
            request = struct.pack("QIH254s4x", self.last_id, number, port, name.encode())
            socket.send_fds(self.requests, [request], [theirs.fileno()])
        ours.settimeout(PATIENCE)
        return self.stack.enter_context(ours)

    def told(self, count=1, connection=None):
        """The notices about a connection, once there are that many."""
        connection = connection or self.last_id
        self.until(lambda: len(self.notices.get(connection, [])) >= count)
        return self.notices[connection]

    def secure(self, host=API, trusted=None, name=None, protocols=("http/1.1",)):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(cadata=trusted or self.greeting.text)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        context.options &= ~getattr(ssl, "OP_IGNORE_UNEXPECTED_EOF", 0)
        context.set_alpn_protocols(protocols)
        stream = context.wrap_socket(
            self.dial(host, 443), server_hostname=name or host, suppress_ragged_eofs=False
        )
        return self.stack.enter_context(stream)


class Rig:
    def __init__(self, stack, network):
        self.stack, self.network = stack, network
        self.names = NameServer(network)
        stack.callback(self.names.close)

    def start(self, *rules, secrets=(), damage=b"", **more):
        return Dialler(self.stack, self.network, plan(rules, secrets, **more) + damage)

    def server(self, serve, identity=None, host="127.0.0.1", port=0):
        context = self.network.identity(identity) if isinstance(identity, str) else identity
        server = Server(self.network.bound(host, port), serve, context)
        self.stack.callback(server.close)
        return server

    @contextmanager
    def nghttpd(self, folder):
        files = [self.network.folder / name for name in ("public.key", "public.pem")]
        command = ["nghttpd", "--address=127.0.0.1", "-d", folder, "8443", *files]
        listing = [*self.network.enter, "ss", "-Htln", "sport", "8443"]
        with subprocess.Popen([*self.network.enter, *command]) as server:
            try:
                wait_for(lambda: subprocess.check_output(listing))
                yield SimpleNamespace(host="127.0.0.1", port=8443)
            finally:
                server.kill()

    def recorder(self, *replies, **options):
        """A server that keeps all that it gets in `got`, and answers each head with a reply."""

        def serve(stream):
            for reply in replies:
                server.got += (head := read_until(stream, b"\r\n\r\n"))
                if head:
                    stream.sendall(reply)
            while piece := stream.recv(1 << 20):
                server.got += piece

        server = self.server(serve, **options)
        server.got = bytearray()
        return server


def bridged(rig, dialler, host, port=0):
    """A port on 127.0.0.2 that real clients can use in a guest's place."""

    def copy(source, target):
        while piece := source.recv(65536):
            target.sendall(piece)
        target.shutdown(socket.SHUT_WR)

    def bridge(outer):
        with dialling:
            inner = dialler.dial(host, 443)
        back = in_background(copy, inner, outer)
        copy(outer, inner)
        back.join(PATIENCE)

    dialling = threading.Lock()
    return rig.server(bridge, host="127.0.0.2", port=port).port


@pytest.fixture(scope="module", name="network")
def network_fixture(tmp_path_factory):
    with own_network(tmp_path_factory.mktemp("network")) as network:
        yield network


@pytest.fixture(name="rig")
def rig_fixture(network):
    with ExitStack() as stack:
        yield Rig(stack, network)
