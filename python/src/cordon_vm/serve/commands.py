"""E2B's service for commands and terminals. A command outlives the request that began it."""

import base64
import signal
from contextlib import suppress
from typing import Literal

import anyio
from anyio.streams.memory import MemoryObjectSendStream
from fastapi import APIRouter, Request, Response
from pydantic import Base64Bytes, Field

from cordon_vm.errors import CordonError, NoSuchUser, Record
from cordon_vm.process import AsyncProcess, Result

from . import wire
from .fleet import Box
from .gate import Sandbox, user_of
from .wire import Asked, Emit, Refusal

routes = APIRouter(prefix="/process.Process")

# The SDK names a command by its process id. Its directory starts from its user's home.
_LAUNCH = """
cd 2>/dev/null || cd /
case $1 in '~' | '~/'*) cd "./${1#?}" ;; ?*) cd -- "$1" ;; esac || exit
unset OLDPWD; echo $$; shift; exec "$@"
"""
_KILL_PATIENCE = 5


class Size(Asked):
    rows: int = Field(default=24, ge=1, le=65535)
    cols: int = Field(default=80, ge=1, le=65535)


class Terminal(Asked):
    size: Size = Size()


class Config(Asked):
    cmd: str
    args: list[str] = []
    envs: dict[str, str] = {}
    cwd: str | None = None


class Start(Asked):
    process: Config
    pty: Terminal | None = None
    tag: str | None = None
    stdin: bool = True


class Selector(Asked):
    pid: int | None = None
    tag: str | None = None


class About(Asked):
    process: Selector


class Resize(About):
    pty: Terminal


class Signal(About):
    signal: Literal["SIGNAL_SIGTERM", "SIGNAL_SIGKILL"]


class Input(Asked):
    stdin: Base64Bytes = b""
    pty: Base64Bytes = b""


class Data(Asked):
    input: Input


class Typed(About, Data):
    pass


class Piece(Asked):
    start: About | None = None
    data: Data | None = None


def _ending(result: Result) -> Record | Exception:
    code, number = result.exit_code, result.record["signal"]
    if result.outcome == "timeout":
        return Refusal(504, "the command reached its time limit")
    if result.truncated:
        return Refusal(507, "the command printed more than the policy's `output` allows")
    status = f"signal: {number}" if number else f"exit status {code}"
    end = {"exitCode": -1 if number else code, "exited": not number, "status": status}
    return {"end": end | ({"error": result.reason or status} if code else {})}


class Command:
    def __init__(self, box: Box, asked: Start, process: AsyncProcess) -> None:
        self.box, self.asked, self.process, self.pid = box, asked, process, 0
        self.ended, self._typing = anyio.Event(), anyio.Lock()
        self.listeners: list[MemoryObjectSendStream[Record | Exception]] = []

    async def _tell(self, event: Record | Exception) -> None:
        """A slow listener holds the command up. With none, its output is dropped, as in E2B."""
        for listener in list(self.listeners):
            try:
                await listener.send(event)
            except (anyio.BrokenResourceError, anyio.ClosedResourceError):
                self.listeners.remove(listener)

    async def _print(self, stream: str, data: bytes) -> None:
        if data:
            name = "pty" if self.asked.pty else stream
            await self._tell({"data": {name: base64.b64encode(data).decode()}})

    async def _learn_pid(self) -> None:
        said = {"stdout": b"", "stderr": b""}
        async for stream, data in self.process:
            said[stream] += data
            if b"\n" in said["stdout"] or len(said[stream]) > 65536:
                break
        first, _, rest = said["stdout"].partition(b"\n")
        if not (first.strip().isdigit() and len(first) < 10 and int(first)):
            why = b"".join(said.values())[:2000].decode(errors="replace").strip()
            raise Refusal(400, f"the command could not start: {why or 'the image has no /bin/sh'}")
        self.pid = int(first)
        self.box.commands[self.pid] = self
        await self._tell({"start": {"pid": self.pid}})
        await self._print("stderr", said["stderr"])
        await self._print("stdout", rest)

    async def run(self) -> None:
        last: Record | Exception
        try:
            async with self.process:
                await self._learn_pid()
                async for stream, data in self.process:
                    await self._print(stream, data)
                last = _ending(await self.process.wait())
        except NoSuchUser as error:
            last = Refusal(401, str(error))
        except (CordonError, Refusal) as error:
            last = error
        except OSError as error:
            last = Refusal(500, f"the server cannot run the command: {error}")
        if self.box.commands.get(self.pid) is self:
            del self.box.commands[self.pid]
        self.ended.set()
        await self._tell(last)

    async def listen(self, emit: Emit) -> None:
        """Starts the command, if this is its first listener."""
        sender, events = anyio.create_memory_object_stream[Record | Exception](8)
        with sender, events:
            self.listeners.append(sender)
            if self.pid:
                await emit({"event": {"start": {"pid": self.pid}}})
            else:
                self.box.tasks.start_soon(self.run)
            while True:
                event: Record | Exception = {"keepalive": {}}
                with anyio.move_on_after(wire.KEEPALIVE):
                    event = await events.receive()
                if isinstance(event, Exception):
                    raise event
                await emit({"event": event})
                if "end" in event:
                    return

    async def type(self, given: Input) -> None:
        try:
            async with self._typing:
                await self.process.write(given.stdin + given.pty)
        except (OSError, ValueError, anyio.ClosedResourceError):
            raise Refusal(400, "the command's stdin is closed") from None

    async def close_stdin(self) -> None:
        async with self._typing:
            await self.process.close_stdin()


def _find(box: Box, about: About) -> Command:
    wanted = about.process
    commands: list[Command] = list(box.commands.values())
    for command in commands:
        if command.pid == wanted.pid or (wanted.tag and command.asked.tag == wanted.tag):
            return command
    raise Refusal(404, f"process {wanted.pid or wanted.tag} not found")


@routes.post("/Start")
async def start(box: Sandbox, request: Request) -> Response:
    asked = Start.model_validate_json(await wire.only_message(request))
    config, terminal, user = asked.process, asked.pty, user_of(request, box)
    words = ["/bin/sh", "-c", _LAUNCH, "sh", config.cwd or box.record.workdir, config.cmd]
    try:
        process = box.sandbox.stream(
            words + config.args,
            stdin=asked.stdin or bool(terminal),
            user=user,
            cwd="/",
            env={"USER": user, "LOGNAME": user} | config.envs,
            timeout=wire.time_limit(request),
            tty=bool(terminal),
            size=(terminal.size.rows, terminal.size.cols) if terminal else None,
        )
    except ValueError as error:
        raise Refusal(400, str(error)) from None
    return wire.stream_call(request, Command(box, asked, process).listen)


@routes.post("/Connect")
async def connect(box: Sandbox, request: Request) -> Response:
    about = About.model_validate_json(await wire.only_message(request))
    return wire.stream_call(request, lambda emit: _find(box, about).listen(emit))


@routes.post("/List")
async def list_commands(box: Sandbox) -> Record:
    listed = [
        {"pid": pid, "config": each.asked.process.model_dump(), "tag": each.asked.tag}
        for pid, each in box.commands.items()
    ]
    return {"processes": listed}


@routes.post("/Update")
async def resize(box: Sandbox, asked: Resize) -> Record:
    await _find(box, asked).process.resize(asked.pty.size.rows, asked.pty.size.cols)
    return {}


@routes.post("/SendInput")
async def send_input(box: Sandbox, asked: Typed) -> Record:
    await _find(box, asked).type(asked.input)
    return {}


@routes.post("/StreamInput")
async def stream_input(box: Sandbox, request: Request) -> Response:
    about = About(process=Selector())
    async for message in wire.messages(request):
        piece = Piece.model_validate_json(message)
        command = _find(box, about := piece.start or about)
        if piece.data:
            await command.type(piece.data.input)
    return Response(wire.envelope({}) + wire.ending(), media_type="application/connect+json")


@routes.post("/CloseStdin")
async def close_stdin(box: Sandbox, asked: About) -> Record:
    await _find(box, asked).close_stdin()
    return {}


@routes.post("/SendSignal")
async def send_signal(box: Sandbox, asked: Signal) -> Record:
    command, number = _find(box, asked), signal.Signals[asked.signal.removeprefix("SIGNAL_")]
    with suppress(OSError):
        await command.process.signal(number)
    with anyio.move_on_after(_KILL_PATIENCE if number == signal.SIGKILL else 0):
        await command.ended.wait()
    return {}
