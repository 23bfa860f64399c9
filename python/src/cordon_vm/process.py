"""A command in a sandbox, while it runs and when it has ended."""

import math
import os
import select
import socket
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from io import FileIO
from typing import Literal, NamedTuple, Self, TypedDict

import anyio

from .control import Connection, exact
from .errors import CommandFailed, CordonError, Record

Command = str | Sequence[str]
"""A script for /bin/sh, or a program and its arguments."""

OUTPUT_LIMIT = 64 << 20
READ_SIZE = 1 << 18
KILL_PATIENCE = 30


class CommandOptions(TypedDict, total=False):
    cwd: str | None
    env: Mapping[str, str] | None
    user: str | int | None
    timeout: float | None
    tty: bool
    size: tuple[int, int] | None
    """The terminal's rows and columns."""


class ServiceOptions(TypedDict, total=False):
    """The field `service` of docs/control.md."""

    init: bool
    restart: Literal["always", "on-failure"]
    restarts: int
    ulimits: Mapping[str, Sequence[int]]
    cap_drop: Sequence[str]
    cap_add: Sequence[str]
    groups: Sequence[str]
    no_new_privileges: bool
    pids: int


class Chunk(NamedTuple):
    stream: Literal["stdout", "stderr"]
    data: bytes


@dataclass(frozen=True)
class Result:
    """How a command ended. `record` is the whole result, as docs/commands.md has it."""

    outcome: Literal["exited", "signaled", "timeout", "out_of_memory"]
    exit_code: int
    reason: str | None
    stdout: bytes
    stderr: bytes
    truncated: bool
    record: Record = field(repr=False)

    @property
    def ok(self) -> bool:
        return self.exit_code == 0

    @property
    def text(self) -> str:
        return self.stdout.decode(errors="replace")

    def check(self) -> Self:
        if not self.ok:
            raise CommandFailed(self)
        return self


def result_of(record: Record, stdout: bytes, stderr: bytes, truncated: bool) -> Result:
    ending = record["outcome"], record["exit_code"], record["reason"]
    return Result(*ending, stdout, stderr, truncated or record["output_cut"], record)


def describe(command: Command, options: CommandOptions) -> Record:
    """The fields of the request `exec`."""
    if unknown := options.keys() - CommandOptions.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    words = ["/bin/sh", "-c", command] if isinstance(command, str) else command
    variables = options.get("env") or {}
    if not words:
        raise ValueError("the command is empty")
    if any(not name or "=" in name for name in variables):
        raise ValueError("a variable's name is empty, or has = in it")
    fields: Record = {
        "argv": [exact(word) for word in words],
        "env": [exact(f"{name}={value}") for name, value in variables.items()],
    }
    if options.get("tty"):
        fields["tty"] = True
    if size := options.get("size"):
        fields["size"] = size
    if (cwd := options.get("cwd")) is not None:
        if not cwd.startswith("/"):
            raise ValueError(f"cwd is {cwd!r}; give an absolute path in the guest")
        fields["workdir"] = exact(cwd)
    if (user := options.get("user")) is not None:
        if user == "":
            raise ValueError("user is empty; give a name, a number, or None for the image's")
        fields["user"] = exact(str(user))
    if (timeout := options.get("timeout")) is not None:
        if not 0 < timeout < math.inf:
            raise ValueError(f"timeout is {timeout}; give seconds above 0, or None")
        fields["timeout_ms"] = math.ceil(timeout * 1000)
    return fields


def _pipe(stack: ExitStack) -> tuple[FileIO, FileIO]:
    reader, writer = os.pipe()
    return stack.enter_context(FileIO(reader, "r")), stack.enter_context(FileIO(writer, "w"))


class AsyncProcess:
    """A running command. Iterating yields its output as it comes.

    Leaving its `with` block before it has ended kills its whole tree.
    """

    def __init__(
        self,
        connect: Callable[[Sequence[int]], Connection],
        judge: Callable[[Record | None, Record], Awaitable[Record]],
        fields: Record,
        input: str | bytes | None,
        interactive: bool,
    ) -> None:
        self._connect, self._judge = connect, judge
        self._fields = {**fields, "stdin": interactive or input is not None}
        self._unsent = memoryview(input.encode() if isinstance(input, str) else input or b"")
        self._interactive = interactive
        self._stack = ExitStack()
        self._outputs: dict[int, Literal["stdout", "stderr"]] = {}
        self._record: Record | None = None
        if interactive and input is not None:
            raise ValueError("give `input`, or `stdin=True` and write to it; not both")

    async def __aenter__(self) -> Self:
        with ExitStack() as stack:
            stdin, self._stdin = _pipe(stack)
            (out, stdout), (err, stderr) = _pipe(stack), _pipe(stack)
            with stdin, stdout, stderr:
                self._connection = self._connect([stdin.fileno(), stdout.fileno(), stderr.fileno()])
            stack.callback(self._connection.close)
            self._outputs = {out.fileno(): "stdout", err.fileno(): "stderr"}
            self._events = stack.enter_context(select.epoll())
            for fd in (*self._outputs, self._connection.socket.fileno()):
                self._events.register(fd, select.EPOLLIN)
            os.set_blocking(self._stdin.fileno(), False)
            if self._unsent:
                self._events.register(self._stdin, select.EPOLLOUT)
            elif not self._interactive:
                self._stdin.close()
            await self._connection.request("exec", self._fields)
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        with self._stack, anyio.move_on_after(KILL_PATIENCE, shield=True):
            # Closing its output first could end it by SIGPIPE, and so spare its children.
            self._connection.socket.shutdown(socket.SHUT_WR)
            while await self._next_chunk():
                pass

    def _feed(self) -> None:
        try:
            self._unsent = self._unsent[self._stdin.write(self._unsent) or 0 :]
        except BrokenPipeError:
            self._unsent = memoryview(b"")
        if not self._unsent:
            self._events.unregister(self._stdin)
            self._stdin.close()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Chunk:
        if chunk := await self._next_chunk():
            return chunk
        if self._record is None:
            self._record = await self._judge(self._connection.answer, self._fields)
        raise StopAsyncIteration

    async def _next_chunk(self) -> Chunk | None:
        while self._outputs or not self._connection.hung_up:
            await anyio.wait_readable(self._events.fileno())
            # One at a time: epoll takes them in turn.
            for fd, _ in self._events.poll(0, 1):
                if fd in self._outputs:
                    if data := os.read(fd, READ_SIZE):
                        return Chunk(self._outputs[fd], data)
                    self._events.unregister(fd)
                    del self._outputs[fd]
                elif fd == self._connection.socket.fileno():
                    self._connection.listen()
                    if self._connection.hung_up:
                        self._events.unregister(fd)
                else:
                    self._feed()
        return None

    async def write(self, data: str | bytes) -> None:
        """Waits while the command does not read. BrokenPipeError if it has closed its stdin."""
        if not self._interactive:
            raise CordonError("the command has no stdin to write to; start it with `stdin=True`")
        rest = memoryview(data.encode() if isinstance(data, str) else data)
        while rest:
            await anyio.wait_writable(self._stdin)
            rest = rest[self._stdin.write(rest) or 0 :]

    async def close_stdin(self) -> None:
        if self._interactive:
            self._stdin.close()

    async def signal(self, number: int) -> None:
        await self._connection.send({"signal": int(number)})

    async def resize(self, rows: int, columns: int) -> None:
        await self._connection.send({"size": [rows, columns]})

    async def wait(self, limit: int = OUTPUT_LIMIT) -> Result:
        """The result, with the last `limit` bytes of what has not been read of each stream."""
        kept = {"stdout": bytearray(), "stderr": bytearray()}
        truncated = False
        async for stream, data in self:
            kept[stream] += data
            if (excess := len(kept[stream]) - limit) > 0:
                del kept[stream][:excess]
                truncated = True
        assert self._record is not None
        return result_of(self._record, bytes(kept["stdout"]), bytes(kept["stderr"]), truncated)
