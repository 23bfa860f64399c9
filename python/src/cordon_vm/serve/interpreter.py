"""E2B's code interpreter. Each context is a Jupyter kernel in the guest."""

import json
import signal
import uuid
from contextlib import suppress
from importlib import resources

import anyio
from anyio.streams.memory import MemoryObjectSendStream
from fastapi import APIRouter, Response
from pydantic import Field

from cordon_vm.errors import CordonError, Record

from .fleet import Box
from .gate import Sandbox
from .guest_lines import lines_of
from .wire import Asked, Refusal, Streamed, Write

routes = APIRouter()

_RESULT_MAX = 64 << 20
_SOURCE = resources.files(__package__).joinpath("in_guest.py").read_text()
_LAUNCH = 'cd; cd -- "${1:-.}" && exec python3 -c "$2" "$3"'


class NewContext(Asked):
    language: str = "python"
    cwd: str = ""


class Cell(Asked):
    code: str
    language: str = "python"
    context_id: str = Field("", alias="context_id")
    env_vars: dict[str, str] = Field({}, alias="env_vars")


class Context:
    """Its kernel starts when it is first needed, and again if it has died."""

    def __init__(self, box: Box, name: str, asked: NewContext) -> None:
        self._box, self.name, self.asked = box, name, asked
        self._turn, self._scope = anyio.Lock(), anyio.CancelScope()
        self._is_running = self._is_busy = False

    def describe(self) -> Record:
        cwd = self.asked.cwd or self._box.record.workdir or "/home/user"
        return {"id": self.name, "language": self.asked.language, "cwd": cwd}

    async def _relay(self, lines: MemoryObjectSendStream[bytes | Exception]) -> None:
        complaint, process = bytearray(), self._process
        with lines, self._scope, suppress(anyio.BrokenResourceError):
            try:
                async with process:
                    async for line in lines_of(process, _RESULT_MAX, complaint):
                        await lines.send(line)
                said = complaint.decode(errors="replace").strip().rpartition("\n")[2]
                raise Refusal(500, f"run_code needs a Jupyter kernel that runs, but: {said}")
            except (CordonError, Refusal, OSError) as error:
                await lines.send(error)

    def stop(self) -> None:
        self._scope.cancel()
        self._is_running = self._is_busy = False

    async def _answer(self, write: Write | None) -> None:
        while True:
            line = await anext(self._lines, Refusal(404, "the context was removed or restarted"))
            if isinstance(line, Exception):
                self.stop()
                raise line
            if not line:
                self._is_busy = False
                return
            if write:
                await write(line + b"\n")

    async def _make_ready(self) -> None:
        if not self._is_running:
            record, asked = self._box.record, self.asked
            words = ["/bin/sh", "-c", _LAUNCH, "sh", asked.cwd or record.workdir, _SOURCE]
            sandbox = self._box.sandbox
            self._process = sandbox.stream([*words, asked.language], stdin=True, user=record.user)
            sender, self._lines = anyio.create_memory_object_stream[bytes | Exception](8)
            self._scope, self._is_running, self._is_busy = anyio.CancelScope(), True, True
            self._box.tasks.start_soon(self._relay, sender)
        if self._is_busy:
            await self._answer(None)

    async def start(self) -> None:
        async with self._turn:
            await self._make_ready()

    async def run(self, cell: Cell, write: Write) -> None:
        """A cell whose caller leaves is interrupted."""
        async with self._turn:
            await self._make_ready()
            self._is_busy = True
            try:
                line = json.dumps({"code": cell.code, "env": cell.env_vars}) + "\n"
                with anyio.CancelScope(shield=True), suppress(OSError, ValueError):
                    await self._process.write(line)
                await self._answer(write)
            except Refusal as error:
                failure = {"name": "KernelError", "value": error.detail, "traceback": ""}
                await write(json.dumps({"type": "error", **failure}).encode() + b"\n")
            finally:
                if self._is_busy:
                    with anyio.CancelScope(shield=True), suppress(OSError):
                        await self._process.signal(signal.SIGINT)


def _find(box: Box, name: str) -> Context:
    context: Context | None = box.contexts.get(name)
    if not context:
        raise Refusal(404, f"context {name} not found")
    return context


@routes.post("/execute")
async def execute(box: Sandbox, cell: Cell) -> Response:
    name = cell.context_id or f"default-{cell.language}"
    if not cell.context_id and name not in box.contexts:
        box.contexts[name] = Context(box, name, NewContext(language=cell.language))
    context = _find(box, name)
    if cell.env_vars and context.asked.language != "python":
        raise Refusal(400, "Cordon supports a cell's `env_vars` only in Python")
    return Streamed(lambda write: context.run(cell, write), "application/x-ndjson")


@routes.post("/contexts")
async def create(box: Sandbox, asked: NewContext) -> Record:
    context = Context(box, str(uuid.uuid4()), asked)
    await context.start()
    box.contexts[context.name] = context
    return context.describe()


@routes.get("/contexts")
async def list_contexts(box: Sandbox) -> list[Record]:
    return [context.describe() for context in box.contexts.values()]


@routes.post("/contexts/{name}/restart")
async def restart(box: Sandbox, name: str) -> Record:
    (context := _find(box, name)).stop()
    await context.start()
    return {}


@routes.delete("/contexts/{name}")
async def remove(box: Sandbox, name: str) -> Record:
    _find(box, name).stop()
    del box.contexts[name]
    return {}
