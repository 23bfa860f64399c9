"""Work that outlives its request."""

from collections.abc import Awaitable, Callable
from typing import TypeVarTuple

import anyio

from cordon_vm.program import logger

Arguments = TypeVarTuple("Arguments")


class Chores:
    """One that fails does not take the server's other sandboxes' commands with it."""

    def __init__(self) -> None:
        self.group = anyio.create_task_group()

    def start_soon(self, work: Callable[[*Arguments], Awaitable[None]], *given: *Arguments) -> None:
        async def run() -> None:
            try:
                await work(*given)
            except Exception:
                logger.exception("a task of the server has failed")

        self.group.start_soon(run)
