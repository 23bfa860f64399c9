"""A model's sandbox, and its checkpoints."""

import json
from contextlib import suppress
from typing import Self, Unpack

from cordon_vm.errors import CordonError, Record
from cordon_vm.launching import StartOptions
from cordon_vm.sandbox import AsyncSandbox

CHECKPOINTS_MAX = 16


class Refused(Exception):
    """In words for the model."""


class Session:
    def __init__(self, policy: str | None, **options: Unpack[StartOptions]) -> None:
        self.sandbox = AsyncSandbox(policy, **options)
        self.closed: set[str] = set()
        self._checkpoints: set[str] = set()
        self._unheard: list[Record] = []
        self._position = 0

    async def __aenter__(self) -> Self:
        await self.sandbox.start()
        self.start = await self.sandbox.start_record()
        self.closed = {rule["name"] for rule in self.start["egress"] if not rule["open"]}
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._checkpoints:
            with suppress(CordonError):
                await self.sandbox.program.run("checkpoint", "--remove", self.sandbox.name)
        await self.sandbox.stop()

    def read_log(self) -> None:
        with self.sandbox.audit_log.open("rb") as log:
            log.seek(self._position)
            while (line := log.readline()).endswith(b"\n"):
                self._position += len(line)
                self._unheard.append(record := json.loads(line))
                if record["event"] == "egress":
                    (self.closed.discard if record["open"] else self.closed.add)(record["rule"])
                if record["event"] == "tripwire":
                    self.closed |= {act[6:] for act in record["do"] if act.startswith("close:")}

    def news(self) -> list[Record]:
        self.read_log()
        records, self._unheard = self._unheard, []
        return records

    async def checkpoint(self, name: str) -> None:
        if name not in self._checkpoints and len(self._checkpoints) >= CHECKPOINTS_MAX:
            names = ", ".join(sorted(self._checkpoints))
            raise Refused(f"There are {CHECKPOINTS_MAX} checkpoints. Replace one of {names}.")
        # With that mark, Cordon removes it by itself if this server is killed.
        await self.sandbox.checkpoint(f"_{name}")
        self._checkpoints.add(name)

    async def roll_back(self, name: str) -> None:
        await self.sandbox.check_alive()
        if name not in self._checkpoints:
            names = ", ".join(sorted(self._checkpoints)) or "none"
            raise Refused(f"There is no checkpoint named {name}. The checkpoints are: {names}.")
        await self.sandbox.rollback(f"_{name}")
