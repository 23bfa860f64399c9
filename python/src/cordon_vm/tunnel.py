"""Reaches control sockets that are inside the emulated host.

A `cordon` command from outside waits 0.2 s and then starts on a software CPU. So one command,
which runs this file, stays, and carries every connection over its stdin and stdout. A connection
is up to five lanes, each a one-way stream with a window of its own, so that a slow reader holds up
no other. Both ends run the same loop.

This file imports nothing of the package: at the inner end it is a script, and every import is slow.
"""

import os
import select
import socket
import struct
import threading
from collections.abc import Sequence
from contextlib import suppress

HEADER = struct.Struct("<BQI")  # kind, lane, and the length of the data or a credit
OPEN, DATA, END, CREDIT, REFUSE = range(5)
REQUEST, ANSWER, STDIN, STDOUT, STDERR, LANES = range(6)
WINDOW = 1 << 20
READ_SIZE = 1 << 18


def dial(path: str, streams: Sequence[int]) -> socket.socket:
    """Connects to a control socket, and hands over a command's streams ahead of the request."""
    connection = socket.socket(socket.AF_UNIX)
    try:
        # By way of its folder, the path may be longer than a socket's can be.
        folder = os.open(os.path.dirname(path), os.O_PATH)
        try:
            connection.connect(f"/proc/self/fd/{folder}/{os.path.basename(path)}")
        finally:
            os.close(folder)
        socket.send_fds(connection, [b" "], streams)
    except BaseException:
        connection.close()
        raise
    return connection


class Lane:
    def __init__(self, fd: int) -> None:
        os.set_blocking(fd, False)
        self.fd = fd
        self.credit = WINDOW
        self.pending = bytearray()
        self.ended = False


class End:
    """One end of the tunnel. It owns the descriptors that it is given."""

    def __init__(self, incoming: int, outgoing: int) -> None:
        self.incoming, self.outgoing = Lane(incoming), Lane(outgoing)
        self.sources: dict[int, Lane] = {}
        self.sinks: dict[int, Lane] = {}
        self.next_lane = 0
        self.closed = False
        self.lock = threading.Lock()
        self.alarm, self.bell = socket.socketpair()
        self.bell.setblocking(False)

    def dial(self, path: str, streams: Sequence[int]) -> socket.socket:
        """As `dial`, for a socket at the other end. One that is not there hangs up."""
        ours, theirs = socket.socketpair()
        with self.lock, theirs:
            if not self.closed:
                first, self.next_lane = self.next_lane, self.next_lane + LANES
                self.send(OPEN, first, bytes([len(streams)]) + os.fsencode(path))
                fds = map(os.dup, [theirs.fileno(), theirs.fileno(), *streams])
                self.adopt(first, list(fds), sources=(REQUEST, STDIN))
                with suppress(BlockingIOError):
                    self.bell.send(b".")
        return ours

    def adopt(self, first: int, fds: Sequence[int], sources: Sequence[int]) -> None:
        for role, fd in enumerate(fds):
            (self.sources if role in sources else self.sinks)[first + role] = Lane(fd)

    def accept(self, first: int, count: int, path: str) -> None:
        pipes = [os.pipe()[:: 1 if role == STDIN else -1] for role in range(STDIN, STDIN + count)]
        theirs = [pair[0] for pair in pipes]
        try:
            connection = dial(path, theirs)
        except OSError:
            connection, absent = socket.socketpair()
            absent.close()
        for fd in theirs:
            os.close(fd)
        fds = [os.dup(connection.fileno()), connection.detach(), *(pair[1] for pair in pipes)]
        self.adopt(first, fds, sources=(ANSWER, STDOUT, STDERR))

    def send(self, kind: int, lane: int, data: bytes = b"", credit: int = 0) -> None:
        self.outgoing.pending += HEADER.pack(kind, lane, credit or len(data)) + data

    def hear(self) -> None:
        pending = self.incoming.pending
        while len(pending) >= HEADER.size:
            kind, lane, number = HEADER.unpack_from(pending)
            end = HEADER.size + (0 if kind == CREDIT else number)
            if len(pending) < end:
                return
            data = bytes(pending[HEADER.size : end])
            del pending[:end]
            if kind == OPEN:
                self.accept(lane, data[0], os.fsdecode(data[1:]))
            elif kind == CREDIT and lane in self.sources:
                self.sources[lane].credit += number
            elif kind == REFUSE and lane in self.sources:
                os.close(self.sources.pop(lane).fd)
            elif kind in (DATA, END) and lane in self.sinks:
                self.sinks[lane].pending += data
                self.sinks[lane].ended = kind == END

    def draw(self, lane: int, source: Lane) -> None:
        try:
            data = os.read(source.fd, min(source.credit, READ_SIZE))
        except BlockingIOError:
            return
        except OSError:
            data = b""
        source.credit -= len(data)
        self.send(DATA if data else END, lane, data)
        if not data:
            os.close(self.sources.pop(lane).fd)

    def deliver(self, lane: int, sink: Lane) -> None:
        try:
            done = os.write(sink.fd, sink.pending) if sink.pending else 0
        except BlockingIOError:
            return
        except OSError:
            self.send(REFUSE, lane)
            done, sink.pending, sink.ended = 0, bytearray(), True
        del sink.pending[:done]
        sink.credit -= done
        if sink.credit <= WINDOW // 2:
            self.send(CREDIT, lane, credit=WINDOW - sink.credit)
            sink.credit = WINDOW
        if sink.ended and not sink.pending:
            self.close_sink(lane)

    def close_sink(self, lane: int) -> None:
        fd = self.sinks.pop(lane).fd
        if lane % LANES in (REQUEST, ANSWER):
            with socket.socket(fileno=fd) as connection, suppress(OSError):
                connection.shutdown(socket.SHUT_WR)
        else:
            os.close(fd)

    def wait(self) -> set[int]:
        poll = select.poll()
        with self.lock:
            poll.register(self.alarm, select.POLLIN)
            for source in (self.incoming, *self.sources.values()):
                if source.credit:
                    poll.register(source.fd, select.POLLIN)
            for sink in (self.outgoing, *self.sinks.values()):
                if sink.pending:
                    poll.register(sink.fd, select.POLLOUT)
        return {fd for fd, _ in poll.poll()}

    def advance(self, ready: set[int]) -> None:
        if self.alarm.fileno() in ready:
            self.alarm.recv(READ_SIZE)
        for lane, source in list(self.sources.items()):
            if source.fd in ready:
                self.draw(lane, source)
        if self.incoming.fd in ready:
            data = os.read(self.incoming.fd, READ_SIZE)
            self.closed = not data
            self.incoming.pending += data
            self.hear()
        for lane, sink in list(self.sinks.items()):
            if sink.pending or sink.ended:
                self.deliver(lane, sink)
        if pending := self.outgoing.pending:
            with suppress(BlockingIOError):
                del pending[: os.write(self.outgoing.fd, pending)]

    def serve(self) -> None:
        """Until the other end has gone. Every connection then hangs up."""
        try:
            with suppress(ConnectionError):
                while not self.closed:
                    ready = self.wait()
                    with self.lock:
                        self.advance(ready)
        finally:
            with self.lock:
                self.close()

    def close(self) -> None:
        self.closed = True
        for lane in (self.incoming, self.outgoing, *self.sources.values(), *self.sinks.values()):
            os.close(lane.fd)
        self.alarm.close()
        self.bell.close()


if __name__ == "__main__":
    import resource

    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    End(0, 1).serve()
