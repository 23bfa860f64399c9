"""A client and a server of HTTP/2, by python-h2, that do as a test says."""

import struct
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.exceptions import H2Error


def frame(kind, flags, number, payload=b""):
    return struct.pack(">I", len(payload))[1:] + struct.pack(">BBI", kind, flags, number) + payload


@dataclass
class Message:
    heads: list = field(default_factory=list)
    body: bytearray = field(default_factory=bytearray)
    has_ended: bool = False
    reset: int | None = None

    @property
    def head(self):
        return dict(self.heads[0])

    @property
    def is_over(self):
        return self.has_ended or self.reset is not None


class Peer:
    """It gives back each stream's window as it reads, but for those in `stalled`."""

    def __init__(self, stream, is_client):
        lax = dict.fromkeys(["validate_outbound_headers", "normalize_outbound_headers"], False)
        self.h2 = H2Connection(H2Configuration(is_client, "utf-8", **lax))
        self.stream, self.messages = stream, defaultdict(Message)
        self.stalled, self.goodbye, self.has_ended = set(), None, False
        self.h2.initiate_connection()
        self.h2.increment_flow_control_window(1 << 30)
        self.flush()

    def flush(self):
        self.stream.sendall(self.h2.data_to_send())

    def hear(self):
        data = self.stream.recv(1 << 20)
        self.has_ended = not data
        for event in self.h2.receive_data(data):
            self.take(event)
        with suppress(ConnectionError):
            self.flush()

    def take(self, event):
        if isinstance(event, events.ConnectionTerminated):
            self.goodbye = event.error_code
        elif hasattr(event, "headers"):
            self.messages[event.stream_id].heads.append(event.headers)
        elif isinstance(event, events.DataReceived):
            self.messages[event.stream_id].body += event.data
            if event.stream_id not in self.stalled and event.flow_controlled_length:
                with suppress(H2Error, KeyError):
                    self.h2.increment_flow_control_window(
                        event.flow_controlled_length, event.stream_id
                    )
        elif isinstance(event, events.StreamEnded):
            self.messages[event.stream_id].has_ended = True
        elif isinstance(event, events.StreamReset):
            self.messages[event.stream_id].reset = event.error_code

    def until(self, condition):
        while not condition():
            assert not self.has_ended, "the connection has ended"
            self.hear()

    def whole(self, number):
        self.until(lambda: self.messages[number].is_over)
        return self.messages[number]

    def room(self, number):
        return min(self.h2.local_flow_control_window(number), 16384)

    def send(self, number, body, is_last=True):
        while body:
            self.until(lambda: self.room(number) > 0)
            size = self.room(number)
            self.h2.send_data(number, body[:size])
            body = body[size:]
            self.flush()
        if is_last:
            self.h2.end_stream(number)
        self.flush()


class Client(Peer):
    def __init__(self, stream, authority):
        super().__init__(stream, is_client=True)
        self.authority = authority

    def begin(self, path="/", method="GET", fields=(), authority=None, is_last=True):
        number = self.h2.get_next_available_stream_id()
        start = {":method": method, ":scheme": "https", ":path": path}
        head = [*start.items(), (":authority", authority or self.authority), *fields]
        self.h2.send_headers(number, head, is_last)
        self.flush()
        return number

    def ask(self, *arguments, **options):
        return self.whole(self.begin(*arguments, **options))


class Site:
    """For a mock server. `answer(peer, number)` is called for each request, once its head is in."""

    def __init__(self, answer=None):
        self.answer = answer or self.greet
        self.requests = []

    def greet(self, peer, number):
        if peer.whole(number).has_ended:
            self.reply(peer, number, b"ok")

    @staticmethod
    def reply(peer, number, body, fields=(), is_last=True):
        peer.h2.send_headers(number, [(":status", "200"), *fields])
        peer.send(number, body, is_last)

    def __call__(self, stream):
        peer, answered = Peer(stream, is_client=False), set()
        while not peer.has_ended:
            if not (waiting := peer.messages.keys() - answered):
                peer.hear()
            for number in sorted(waiting):
                answered.add(number)
                self.requests.append(peer.messages[number])
                with suppress(H2Error, AssertionError):
                    self.answer(peer, number)

    @property
    def asked(self):
        return [
            tuple(one.head[key] for key in (":method", ":authority", ":path"))
            for one in self.requests
        ]
