"""Finds the `cordon` program, and runs it."""

import json
import logging
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

import anyio

from .errors import CordonError, CordonNotFound, Record

logger = logging.getLogger("cordon_vm")

StrPath = str | os.PathLike[str]

# Only the wheel that `make dist` makes has it.
CARRIED = os.path.join(os.path.dirname(__file__), "programs", "cordon")

REMEDY = (
    "run `make install` in a checkout of Cordon, or install its package; if it is not on PATH, "
    "set CORDON_PROGRAM to it"
)


def own_words(stderr: bytes) -> str:
    lines = stderr.decode(errors="replace").strip().splitlines()
    return "\n".join(line.removeprefix("cordon: ") for line in lines)


def failure(status: int | None, stderr: bytes) -> CordonError:
    return CordonError(own_words(stderr) or f"cordon ended with status {status}, and no word")


class Program:
    """The `cordon` program, and the environment to run it in.

    By default they are `$CORDON_PROGRAM`, the one that this package carries, or else `cordon` on
    PATH; and this process's variables as they are now.
    """

    def __init__(self, path: StrPath | None = None, env: Mapping[str, str] | None = None) -> None:
        self.env = dict(os.environ if env is None else env)
        usual = CARRIED if os.path.exists(CARRIED) else "cordon"
        wanted = os.fspath(path or self.env.get("CORDON_PROGRAM") or usual)
        found = shutil.which(wanted, path=self.env.get("PATH"))
        if not found:
            raise CordonNotFound(f"cannot find the program {wanted}; {REMEDY}")
        self.path = os.path.abspath(found)
        if self.env.get("CORDON_HOME"):
            self.env["CORDON_HOME"] = os.path.abspath(self.env["CORDON_HOME"])

    @property
    def emulates(self) -> bool:
        return self.env.get("CORDON_EMULATE", "").lower() in ("1", "true", "yes")

    @property
    def state(self) -> Path:
        """Cordon's state directory, which is made if it is missing."""
        usual = Path(self.env.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "cordon"
        path = Path(self.env.get("CORDON_HOME") or usual)
        path.mkdir(0o700, parents=True, exist_ok=True)
        return path

    async def call(self, *words: StrPath) -> subprocess.CompletedProcess[bytes]:
        """Runs a command, whatever its status. Ctrl-C does not reach it; cancelling kills it."""
        return await anyio.run_process(
            [self.path, *words],
            stdin=subprocess.DEVNULL,
            env=self.env,
            check=False,
            start_new_session=True,
        )

    async def run(self, *words: StrPath) -> str:
        """Runs a command, and returns what it printed. Its failure is a CordonError."""
        done = await self.call(*words)
        if done.returncode != 0:
            raise failure(done.returncode, done.stderr)
        if done.stderr:
            logger.warning("%s", own_words(done.stderr))
        return done.stdout.decode()

    async def sandboxes(self) -> list[Record]:
        """What `cordon ls --json` prints."""
        entries: list[Record] = json.loads(await self.run("ls", "--json"))
        return entries


def main() -> None:
    """The `cordon` command of the wheel that carries the programs."""
    # Python ignores these, and a program that it becomes would too.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    # `cordon serve` and `cordon mcp` are programs beside this one.
    if {"serve", "mcp"} & set(sys.argv[1:3]):
        os.environ["PATH"] = os.path.dirname(sys.argv[0]) + os.pathsep + os.environ.get("PATH", "")
    os.execv(CARRIED, [CARRIED, *sys.argv[1:]])
