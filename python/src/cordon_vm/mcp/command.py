"""The tools, and the server's start."""

import argparse
import functools
import posixpath
from collections.abc import Awaitable, Callable
from typing import Annotated, ParamSpec

import anyio
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from cordon_vm.errors import CordonError, SandboxEnded
from cordon_vm.program import logger

from . import words
from .session import Refused, Session

P = ParamSpec("P")
Path = Annotated[str, Field(description="A path in the sandbox, from the working directory")]
Name = Annotated[str, Field(pattern=r"^[a-zA-Z0-9_.-]{1,40}$", description="The checkpoint's name")]

_FILE_MAX = 16 << 20
_INSTRUCTIONS = (
    "These tools work in a Linux virtual machine that is yours for this session. It is not the "
    "user's computer. Call `describe_sandbox` first, to learn what it has and can reach."
)
_SHELL = 'if [ -x /bin/bash ]; then exec /bin/bash -c "$1"; fi; exec /bin/sh -c "$1"'


class Tools:
    def __init__(self, session: Session) -> None:
        self._session, self._turn = session, anyio.Lock()
        inputs = session.start["inputs"]
        self._directory: str | None = inputs[0]["path"] if len(inputs) == 1 else None

    async def settle(self) -> None:
        """An input may be a single file."""
        if self._directory:
            found = await self._session.sandbox.exec(["test", "-d", self._directory])
            self._directory = self._directory if found.ok else None

    def told(self, tool: Callable[P, Awaitable[str]]) -> Callable[P, Awaitable[str]]:
        """Adds what the policy did meanwhile. Tools take turns, so that edits do not cross."""

        @functools.wraps(tool)
        async def call(*arguments: P.args, **keywords: P.kwargs) -> str:
            failure = text = ""
            async with self._turn:
                try:
                    text = await tool(*arguments, **keywords)
                except SandboxEnded as error:
                    failure = words.ending(error.result)
                except (Refused, ValueError) as error:
                    failure = str(error)
                except OSError as error:
                    failure = error.strerror or "The file cannot be used."
                except CordonError as error:
                    logger.warning("%s", error)
                    failure = "Cordon refused or failed. The user can see why in the server's log."
                told = "\n\n".join(filter(None, [text, words.news(self._session.news()), failure]))
            if failure:
                raise ToolError(told)
            return told

        return call

    def _in_guest(self, path: str) -> str:
        return posixpath.join(self._directory or "", path)

    async def run(
        self,
        command: Annotated[str, Field(description="A shell command, for bash if there is one")],
        timeout: Annotated[float, Field(gt=0, le=3600, description="In seconds")] = 120,
    ) -> str:
        """Run a shell command in the sandbox, and get its exit status and output. Each call has a
        new shell, so `cd` and variables do not last; files do. To leave a server running, end the
        command with `>log 2>&1 &`. Long output is cut in the middle."""
        output, sandbox = words.Clipped(), self._session.sandbox
        shell = ["/bin/sh", "-c", _SHELL, "sh", command]
        async with sandbox.stream(shell, cwd=self._directory, timeout=timeout) as process:
            async for _, data in process:
                output.add(data)
            result = await process.wait()
        status = {
            "timeout": f"It was killed after {timeout:g} seconds. Raise `timeout` if it needs "
            "more.",
            "out_of_memory": "It ran out of memory.",
        }.get(result.outcome, f"Exit status: {result.exit_code}")
        cut = "\nThe policy limits output, and the rest was dropped." * result.truncated
        return f"{status}{cut}\n{output}"

    async def _read(self, path: str) -> bytes:
        return await self._session.sandbox.read_file(self._in_guest(path), limit=_FILE_MAX)

    async def read_file(
        self,
        path: Path,
        first_line: Annotated[int, Field(ge=1, description="Lines count from 1")] = 1,
        lines: Annotated[int, Field(ge=1, description="The most lines to read")] = 2000,
    ) -> str:
        """Read a text file in the sandbox. A long file is cut, with a note of where to go on."""
        content = await self._read(path)
        if b"\0" in content[:8192]:
            raise Refused("That is not a text file. Examine it with `run`.")
        all_lines, text, next_line = content.splitlines(keepends=True), b"", first_line
        for line in all_lines[first_line - 1 :][:lines]:
            if text and len(text) + len(line) > words.OUTPUT_MAX:
                break
            is_long = len(line) > words.OUTPUT_MAX
            text += line[: words.OUTPUT_MAX] + b" [The line is cut here.]\n" * is_long
            next_line += 1
        note = f"\n[The file has {len(all_lines)} lines. Go on with first_line={next_line}.]"
        shown = text.decode(errors="replace") + note * (next_line <= len(all_lines))
        return shown or f"[The file has {len(all_lines)} lines.]"

    async def write_file(self, path: Path, content: str) -> str:
        """Create or replace a text file in the sandbox, and any directories above it."""
        await self._session.sandbox.write_file(self._in_guest(path), content)
        return f"Wrote {len(content.encode())} bytes."

    async def edit_file(
        self,
        path: Path,
        old: Annotated[str, Field(min_length=1, description="The exact text to replace")],
        new: str,
        replace_all: bool = False,
    ) -> str:
        """Replace a piece of text in a file in the sandbox. The old text must occur exactly once,
        unless `replace_all` is true."""
        content, before, after = await self._read(path), old.encode(), new.encode()
        if before not in content and b"\r\n" in content:
            before, after = before.replace(b"\n", b"\r\n"), after.replace(b"\n", b"\r\n")
        if not (count := content.count(before)):
            raise Refused("The file does not have that text. Read it, and copy the text exactly.")
        if count > 1 and not replace_all:
            raise Refused(f"That text occurs {count} times. Give more of it, or set `replace_all`.")
        await self._session.sandbox.write_file(self._in_guest(path), content.replace(before, after))
        return f"Replaced {count}."

    async def checkpoint(self, name: Name) -> str:
        """Save the whole sandbox, with its files and running processes, to roll back to later."""
        await self._session.checkpoint(name)
        return f"Saved the checkpoint {name}."

    async def rollback(self, name: Name) -> str:
        """Put the sandbox back as it was at a checkpoint. Shared folders are not put back."""
        await self._session.roll_back(name)
        return f"The sandbox is back at the checkpoint {name}."

    async def describe_sandbox(self) -> str:
        """Say which hosts the sandbox may reach, which of the user's files it has, and what the
        user gets back."""
        await self._session.sandbox.check_alive()
        self._session.read_log()
        place = f"\nCommands start in {self._directory}." if self._directory else ""
        return words.reach(self._session.start, self._session.closed) + place


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--image")


async def run(flags: argparse.Namespace) -> None:
    server = MCPServer("cordon", instructions=_INSTRUCTIONS, log_level="WARNING")
    async with Session(flags.policy, image=flags.image, ceilings=flags.ceiling) as session:
        tools = Tools(session)
        await tools.settle()
        reading = ToolAnnotations(read_only_hint=True)
        offered: list[Callable[..., Awaitable[str]]] = [tools.describe_sandbox, tools.read_file]
        offered += [tools.run, tools.write_file, tools.edit_file, tools.checkpoint, tools.rollback]
        for number, tool in enumerate(offered):
            hints = reading if number < 2 else None
            server.tool(annotations=hints, structured_output=False)(tools.told(tool))
        await server.run_stdio_async()
