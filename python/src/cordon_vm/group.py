"""Sandboxes that start together, for asynchronous programs."""

import copy
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Self, Unpack

import anyio

from .errors import Record
from .launching import StartOptions, flags_of, fork_words, variables_file
from .program import Program, StrPath
from .sandbox import AsyncSandbox
from .tether import launch


class AsyncGroup:
    """A sandbox for each policy file, with one audit log. Those that share a [link] can talk.

    `members` has them in the policies' order, by their files' stems. One policy makes a group too.
    """

    def __init__(self, policies: Sequence[StrPath], **options: Unpack[StartOptions]) -> None:
        if not policies:
            raise ValueError("a group needs a policy")
        self._words = ["start", *flags_of(policies, options)]
        self._stems = [Path(policy).stem for policy in policies]
        self._variables = variables_file(options)
        self._stay = options.get("stay", False)
        self.program = options.get("program") or Program()
        self.members: dict[str, AsyncSandbox] = {}

    def __getitem__(self, stem: str) -> AsyncSandbox:
        return self.members[stem]

    async def start(self) -> Self:
        """Either all of them start, or none is left."""
        if not self.members:
            tether, entries = await launch(
                self.program, self._words, len(self._stems), self._stay, self._variables
            )
            for stem, entry in zip(self._stems, entries, strict=True):
                self.members[stem] = AsyncSandbox._adopt(self.program, entry, tether, self._stay)
        return self

    @property
    def name(self) -> str:
        first = next(iter(self.members.values()))
        return str(first.entry["group"] or first.name)

    async def checkpoint(self, tag: str | None = None) -> str:
        """As `AsyncSandbox.checkpoint`, of all members at one moment."""
        words = ["checkpoint", "--json", "--", self.name, *([] if tag is None else [tag])]
        return str(json.loads(await self.program.run(*words))["tag"])

    async def rollback(self, tag: str) -> None:
        await self.program.run("rollback", "--", self.name, tag)

    async def fork(
        self,
        count: int = 1,
        *,
        tag: str | None = None,
        same_shares: bool = False,
        stay: bool = False,
    ) -> list[Self]:
        """Copies of the members that still run. Each copy is a group, with links of its own."""
        stems = [stem for stem, box in self.members.items() if await box.is_running()]
        words = fork_words(self.name, count, tag, same_shares)
        tether, entries = await launch(self.program, words, max(count, 1) * len(stems), stay)
        forks = [copy.copy(self) for _ in range(count)]
        for number, fork in enumerate(forks):
            own = entries[number * len(stems) :]
            boxes = (AsyncSandbox._adopt(self.program, entry, tether, stay) for entry in own)
            fork.members, fork._stay = dict(zip(stems, boxes, strict=False)), stay
        return forks

    async def keep(self) -> None:
        self._stay = True
        for member in self.members.values():
            await member.keep()

    async def stop(self) -> dict[str, Record]:
        """As `AsyncSandbox.stop`, side by side."""
        await self._collect()
        return {stem: await member.stop() for stem, member in self.members.items()}

    async def _collect(self) -> None:
        with anyio.CancelScope(shield=True):
            async with anyio.create_task_group() as tasks:
                for member in self.members.values():
                    tasks.start_soon(member._collect)

    async def __aenter__(self) -> Self:
        return await self.start()

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if not self._stay:
            await (self._collect() if kind else self.stop())
