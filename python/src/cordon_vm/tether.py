"""Starts sandboxes that cannot outlive this process.

`cordon start --attach` ends its sandboxes when its stdin ends. This process alone holds the other
end of that pipe, so the kernel closes it however this process dies.
"""

import json
import os
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress

import anyio

from .errors import Record
from .program import Program, StrPath, failure, logger, own_words

_tethers: set["Tether"] = set()


class Tether:
    """One run of `start`, `restore` or `fork`, for as long as it holds a sandbox."""

    def __init__(self, program: Program, words: Sequence[StrPath], stderr: int) -> None:
        self.held: set[str] = set()
        self.process = subprocess.Popen(
            [program.path, words[0], "--attach", "--json", *words[1:]],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            bufsize=0,
            env=program.env,
            start_new_session=True,
        )
        assert self.process.stdin and self.process.stdout
        self.orders, self.news = self.process.stdin, self.process.stdout
        _tethers.add(self)

    async def read_entries(self, count: int) -> list[Record] | None:
        text = b""
        while text.count(b"\n") < count:
            await anyio.wait_readable(self.news)
            if not (more := os.read(self.news.fileno(), 65536)):
                return None
            text += more
        return [json.loads(line) for line in text.splitlines()]

    async def keep(self, name: str) -> None:
        """Lets a sandbox outlive this process."""
        if name in self.held:
            with suppress(BrokenPipeError):
                self.orders.write(f"keep {name}\n".encode())
            await self.forget(name)

    async def forget(self, name: str) -> None:
        self.held.discard(name)
        if not self.held:
            await self.close()

    async def close(self) -> None:
        """Ends the sandboxes that it still holds, and waits for that."""
        self.orders.close()
        with anyio.CancelScope(shield=True):
            pause = 0.001
            while self.process.poll() is None:
                await anyio.sleep(pause := min(2 * pause, 0.1))
        self.news.close()
        _tethers.discard(self)


async def launch(
    program: Program, words: Sequence[StrPath], count: int, stay: bool, variables: bytes = b""
) -> tuple[Tether, list[Record]]:
    """Returns once `count` sandboxes are ready. If it fails or is cancelled, none is left."""
    with tempfile.TemporaryFile() as stderr, ExitStack() as stack:
        if variables:
            file = stack.enter_context(tempfile.NamedTemporaryFile())
            file.write(variables)
            file.flush()
            words = [words[0], f"--env-file={file.name}", *words[1:]]
        tether = Tether(program, words, stderr.fileno())
        try:
            entries = await tether.read_entries(count)
        except BaseException:
            tether.process.terminate()
            await tether.close()
            raise
        if entries is None:
            await tether.close()
        said = os.pread(stderr.fileno(), 1 << 20, 0)
    if entries is None:
        raise failure(tether.process.returncode, said)
    if said:
        logger.warning("%s", own_words(said))
    tether.held = {entry["name"] for entry in entries}
    for entry in entries if stay else ():
        await tether.keep(entry["name"])
    return tether, entries


def _let_go_in_child() -> None:
    """A child of os.fork, such as a worker of multiprocessing, must not hold its parent's."""
    for tether in _tethers:
        tether.orders.close()
        tether.held.clear()


os.register_at_fork(after_in_child=_let_go_in_child)
