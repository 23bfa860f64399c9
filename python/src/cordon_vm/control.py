"""One request on a sandbox's control socket. docs/control.md has the protocol."""

import json
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress

import anyio

from . import tunnel
from .errors import Record
from .program import Program, logger, own_words

VERSION = 1

_tunnels: dict[tuple[str | None, ...], tunnel.End] = {}
_tunnels_lock = threading.Lock()


def _open_tunnel(program: Program) -> tunnel.End:
    ours, theirs = socket.socketpair()
    with theirs:
        process = subprocess.Popen(
            [program.path, "emulate", "--", sys.executable, "-I", "-S", tunnel.__file__],
            stdin=theirs.fileno(),
            stdout=theirs.fileno(),
            stderr=subprocess.PIPE,
            cwd="/",
            env=program.env,
            start_new_session=True,
        )
    end = tunnel.End(os.dup(ours.fileno()), ours.detach())

    def serve() -> None:
        end.serve()
        if said := process.communicate()[1]:
            logger.warning("the way into the emulated host has closed: %s", own_words(said))

    threading.Thread(target=serve, name="cordon tunnel", daemon=True).start()
    return end


def _tunnel_of(program: Program) -> tunnel.End:
    """There is an emulated host for each state folder."""
    key = tuple(program.env.get(name) for name in ("CORDON_HOME", "XDG_STATE_HOME", "HOME"))
    with _tunnels_lock:
        if key not in _tunnels or _tunnels[key].closed:
            _tunnels[key] = _open_tunnel(program)
        return _tunnels[key]


def _forget_tunnels_in_child() -> None:
    global _tunnels_lock
    _tunnels_lock = threading.Lock()
    while _tunnels:
        _, end = _tunnels.popitem()
        if not end.closed:
            end.close()


os.register_at_fork(after_in_child=_forget_tunnels_in_child)


def exact(text: str) -> str | Record:
    """A word of a request. As in os.fsencode, surrogates stand for bytes that are not UTF-8."""
    if "\0" in text:
        raise ValueError("embedded null byte")
    try:
        text.encode()
    except UnicodeEncodeError:
        return {"hex": text.encode(errors="surrogateescape").hex()}
    return text


class Connection:
    """A sandbox that is not there looks like one that hangs up."""

    def __init__(self, program: Program, path: str, streams: Sequence[int] = ()) -> None:
        registry = os.path.dirname(os.path.dirname(path))
        is_remote = program.emulates and not os.path.isdir(registry)
        try:
            self.socket = (_tunnel_of(program).dial if is_remote else tunnel.dial)(path, streams)
        except (FileNotFoundError, ConnectionError):
            self.socket, absent = socket.socketpair()
            absent.close()
        self.socket.setblocking(False)
        self.heard = b""
        self.hung_up = False

    def close(self) -> None:
        self.socket.close()

    async def send(self, message: Record) -> None:
        line = memoryview(json.dumps(message, ensure_ascii=False).encode() + b"\n")
        with suppress(ConnectionError):
            while line:
                try:
                    line = line[self.socket.send(line, socket.MSG_NOSIGNAL) :]
                except BlockingIOError:
                    await anyio.wait_writable(self.socket)

    async def request(self, request: str, fields: Record) -> None:
        await self.send({"version": VERSION, "request": request, **fields})

    def listen(self) -> None:
        """Takes what has come."""
        try:
            more = self.socket.recv(65536)
        except BlockingIOError:
            return
        except ConnectionError:
            more = b""
        self.heard += more
        self.hung_up = not more

    @property
    def answer(self) -> Record | None:
        return json.loads(self.heard) if self.heard.endswith(b"\n") else None

    async def await_answer(self, until_hang_up: bool = False) -> Record | None:
        while not self.hung_up and (until_hang_up or self.answer is None):
            await anyio.wait_readable(self.socket)
            self.listen()
        return self.answer
