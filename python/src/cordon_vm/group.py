"""Sandboxes that start together, for asynchronous programs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self, Unpack

import anyio

from .errors import Record
from .launching import StartOptions, flags_of, variables_file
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
