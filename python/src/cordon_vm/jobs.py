"""A command that was spawned."""

import signal
from collections.abc import Awaitable, Callable
from typing import Self

import anyio

from .errors import Record
from .process import Result, result_of

Ask = Callable[[str, Record], Awaitable[Record]]


class AsyncJob(int):
    """It is also its `job` number in the audit log.

    The sandbox keeps the last 256 KiB that it has printed, with both streams together.
    """

    _ask: Ask
    _position: int

    def __new__(cls, number: int, ask: Ask) -> Self:
        job = super().__new__(cls, number)
        job._ask, job._position = ask, 0
        return job

    def __reduce__(self) -> tuple[type[int], tuple[int]]:
        return int, (int(self),)

    async def read(self) -> bytes:
        """What it has printed since the last call. This does not wait."""
        answer = await self._ask("job", {"job": self, "from": self._position})
        self._position = answer["total"]
        return bytes.fromhex(answer["output"])

    async def poll(self) -> Result | None:
        """None while it runs. A result has all that was kept of the output as its `stdout`."""
        if "result" not in await self._ask("job", {"job": self}):
            return None
        answer = await self._ask("job", {"job": self, "from": 0})
        record, output = answer["result"], bytes.fromhex(answer["output"])
        if record["outcome"] == "stopped":
            record["outcome"] = "signaled"
        return result_of(record, output, b"", len(output) < answer["total"])

    async def wait(self, timeout: float | None = None) -> Result:
        """A TimeoutError leaves it running."""
        pause = 0.005
        with anyio.fail_after(timeout):
            while not (result := await self.poll()):
                await anyio.sleep(pause := min(2 * pause, 0.25))
        return result

    async def kill(self, number: int = signal.SIGKILL) -> None:
        """Sends it a signal, unless it has ended. SIGKILL ends its children too."""
        await self._ask("job", {"job": self, "signal": int(number)})
