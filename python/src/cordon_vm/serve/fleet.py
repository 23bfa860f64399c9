"""A server's sandboxes. Each one's own supervisor keeps its timeout, so none needs the server."""

import secrets
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import anyio

from cordon_vm.errors import CordonError, Record, SandboxEnded
from cordon_vm.sandbox import AsyncSandbox

from .chores import Chores
from .narrowing import Network, rules_kept
from .settings import Settings, Stored
from .wire import Refusal

_ENDINGS_KEPT = 1000


class Lease(Stored):
    """What the server knows of a sandbox that Cordon does not."""

    template: str
    user: str
    workdir: str
    metadata: dict[str, str] = {}
    rules: list[Record] = []
    """The policy's rules that were open at its start, which are all that a caller can switch."""
    started: float = 0
    timeout: float = 0
    ends: float = 0
    paused: bool = False
    auto_pause: bool = False
    auto_resume: bool = False


@dataclass
class Box:
    record: Lease
    sandbox: AsyncSandbox
    tasks: Chores
    lock: anyio.Lock = field(default_factory=anyio.Lock)
    """For changes of its state."""
    commands: dict[int, Any] = field(default_factory=dict)
    watchers: dict[str, Any] = field(default_factory=dict)
    contexts: dict[str, Any] = field(default_factory=dict)

    @property
    def is_paused(self) -> bool:
        record = self.record
        return record.paused or (record.auto_pause and time.time() >= record.ends)

    async def narrow(self, wish: Network) -> None:
        kept = rules_kept(self.record.rules, wish)
        for rule in sorted(self.record.rules, key=lambda rule: rule["name"] in kept):
            switch = self.sandbox.open_egress if rule["name"] in kept else self.sandbox.close_egress
            await switch(rule["name"])


async def open_rules(sandbox: AsyncSandbox) -> list[Record]:
    """By its own log, since the policy's file may have changed while the server ran."""
    rules = (await sandbox.start_record())["egress"]
    kept = ("name", "hosts", "public")
    return [{key: rule[key] for key in kept} for rule in rules if rule["open"]]


class Fleet:
    def __init__(self, settings: Settings, tasks: Chores) -> None:
        self.settings, self.tasks = settings, tasks
        self.boxes: dict[str, Box] = {}
        self._coming: list[int] = []
        self._endings: dict[str, str] = {}

    async def find_left(self) -> list[Box]:
        """The sandboxes of an earlier server."""
        home, program, left = self.settings.home, self.settings.program, []
        entries = {entry["name"]: entry for entry in await program.sandboxes()}
        for record in home.load(Lease).values():
            if "socket" in (entry := entries.get(record.id, {})):
                sandbox = AsyncSandbox._adopt(program, entry, None, stay=True)
                left.append(Box(record, sandbox, self.tasks))
            else:
                home.remove(record)
        return left

    def recover(self, boxes: list[Box]) -> None:
        for box in boxes:
            self._follow(box)

    def token(self, name: str) -> str:
        return self.settings.home.sign(f"sandbox {name}")

    def find(self, name: str, status: int = 404) -> Box:
        if name not in self.boxes:
            why = self._endings.get(name)
            raise Refusal(status, "The sandbox was not found" + (f": {why}" if why else ""))
        return self.boxes[name]

    async def awake(self, name: str) -> Box:
        box = self.find(name, 502)
        if box.is_paused and not box.record.auto_resume:
            raise Refusal(502, "The sandbox was not found among those that run: it is paused")
        if box.is_paused:
            await self.resume(box, box.record.timeout)
        return box

    @contextmanager
    def room_for(self, count: int, memory: int) -> Iterator[None]:
        """A paused sandbox keeps its memory, so it counts."""
        most, most_memory = self.settings.max_sandboxes, self.settings.max_memory
        held = self._coming + [box.sandbox.entry["memory"] for box in self.boxes.values()]
        reached = "the server has its maximum number of concurrent sandboxes"
        if count > most or count * memory > most_memory:
            raise Refusal(400, "that is above the server's --max-sandboxes or --max-memory")
        if len(held) + count > most:
            raise Refusal(429, f"{reached}, {most}; kill one, or raise --max-sandboxes")
        if sum(held) + count * memory > most_memory:
            raise Refusal(429, f"{reached} for its memory; kill one, or raise --max-memory")
        self._coming += [memory] * count
        try:
            yield
        finally:
            for _ in range(count):
                self._coming.remove(memory)

    @staticmethod
    def invent_name() -> str:
        return "e2b" + secrets.token_hex(9)

    @asynccontextmanager
    async def admit(self, record: Lease, sandbox: AsyncSandbox) -> AsyncIterator[Box]:
        """Until the block has prepared it and it has a timeout, it ends with this process."""
        box = Box(record, sandbox, self.tasks)
        async with sandbox:
            yield box
            record.started = time.time()
            await self._set_timeout(box, record.timeout)
            await sandbox.keep()
        self._follow(box)

    def _follow(self, box: Box) -> None:
        async def until_it_ends() -> None:
            with suppress(CordonError, OSError):
                await box.sandbox.wait()
            self._forget(box)

        self.boxes[box.record.id] = box
        self.tasks.start_soon(until_it_ends)

    def _forget(self, box: Box) -> None:
        name, result = box.record.id, box.sandbox.result
        self.boxes.pop(name, None)
        self.settings.home.remove(box.record)
        if result and result["outcome"] != "stopped":
            self._endings[name] = str(SandboxEnded(name, result))
        if len(self._endings) > _ENDINGS_KEPT:
            del self._endings[next(iter(self._endings))]

    async def _set_timeout(self, box: Box, seconds: float) -> None:
        await box.sandbox.expire(seconds, pause=box.record.auto_pause)
        box.record.ends, box.record.paused = time.time() + seconds, False
        self.settings.home.save(box.record)

    async def set_timeout(self, box: Box, seconds: float) -> None:
        async with box.lock:
            if box.is_paused:
                raise Refusal(404, "the sandbox is paused; connect to it first")
            await self._set_timeout(box, seconds)

    async def pause(self, box: Box) -> None:
        async with box.lock:
            if box.is_paused:
                raise Refusal(409, "the sandbox is paused already")
            await box.sandbox.pause()
            box.record.paused = True
            self.settings.home.save(box.record)
            await box.sandbox.expire(None)

    async def resume(self, box: Box, seconds: float) -> bool:
        """Returns whether it was paused. The timeout of one that was not is never shortened."""
        async with box.lock:
            was_paused = box.is_paused
            if was_paused or time.time() + seconds > box.record.ends:
                await self._set_timeout(box, seconds)
                await box.sandbox.resume()
            return was_paused

    async def kill(self, box: Box) -> None:
        await box.sandbox.stop()
        self._forget(box)
