"""The sandboxes in which a task is graded."""

import os
import subprocess
import tempfile
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

import anyio

from cordon_vm.compose import Member, Project
from cordon_vm.errors import CordonError, Record
from cordon_vm.program import failure, logger
from cordon_vm.sandbox import AsyncSandbox
from cordon_vm.trust import visible

from .screening import Screen, search_paths

SETTING = "CORDON_GRADING"
MODES = ("in-place", "clean-room", "clean-room-strict", "fork")
_APPLIER = "/dev/cordon-step"
_FLAGS_KEPT, _FLAGS_SHOWN = 200, 5


class Tampered(CordonError):
    """The agent changed what grading rests on, so its sample gets no score."""


def mode_of(given: str | None = None) -> str:
    mode = given or os.environ.get(SETTING) or MODES[0]
    if mode not in MODES:
        raise CordonError(f"{mode!r} is no way of grading; use one of {', '.join(MODES)}")
    return mode


@dataclass
class Grading:
    """How a score came about, as results and receipts tell it."""

    mode: str = "in-place"
    flagged: list[Record] = field(default_factory=list)
    flagged_count: int = 0
    unscreened: list[str] = field(default_factory=list)
    """The writable shares, which the grader gets as the agent left them."""
    audit_log: str | None = None

    def words(self) -> str:
        shown = (f"{visible(one['path'])} ({one['why']})" for one in self.flagged[:_FLAGS_SHOWN])
        more = self.flagged_count - _FLAGS_SHOWN
        return "the agent changed what grading rests on: " + ", ".join(
            [*shown, *[f"and {more} more"] * (more > 0)]
        )


@dataclass
class Room:
    """While it is open, the agent's own sandboxes are paused."""

    project: Project
    paused: list[AsyncSandbox]

    async def close(self) -> None:
        with anyio.CancelScope(shield=True):
            try:
                await self.project.down()
            finally:
                await _resume(self.paused)


async def _resume(boxes: list[AsyncSandbox]) -> None:
    for box in boxes:
        if await box.is_running():
            await box.resume()


async def _screen(member: Member, screen: Screen, passed: IO[bytes], grading: Grading) -> None:
    box = member.sandbox
    image_env = dict(entry.partition("=")[::2] for entry in member.image["env"])
    screen = replace(screen, searched=search_paths(image_env | member.env))
    with tempfile.TemporaryFile() as changes:
        done = await anyio.run_process(
            [box.program.path, "diff", "--tar", box.name],
            stdin=subprocess.DEVNULL,
            stdout=changes,
            env=box.program.env,
            check=False,
        )
        if done.returncode != 0:
            await box.check_alive()
            raise failure(done.returncode, done.stderr)
        changes.seek(0)
        flagged = await anyio.to_thread.run_sync(screen.sift, changes, passed)
    counts: Record = {}
    async for record in box.audit_events():
        if record["event"] == "start":
            grading.unscreened = [one["from"] for one in record["shares"] if one["write"]]
        counts = record["counts"] if record["event"] == "diff" else counts
    for kind in {"unreadable", "outside"} & counts.keys():
        flagged.append({"path": "/", "removed": False, "why": f"{counts[kind]} entries are {kind}"})
    grading.flagged, grading.flagged_count = flagged[:_FLAGS_KEPT], len(flagged)


async def _apply(box: AsyncSandbox, passed: IO[bytes]) -> None:
    applier = Path(box.program.path).resolve().parent / "guest/cordon-step"
    await box.copy_in(applier, _APPLIER, owner="0:0")
    passed.seek(0)
    async with box.stream([_APPLIER, "apply"], stdin=True, user="0:0", cwd="/") as process:
        while block := passed.read(1 << 20):
            await process.write(block)
        await process.close_stdin()
        (await process.wait(4096)).check()


async def _switch_rules(box: AsyncSandbox, is_open: Collection[str]) -> None:
    for rule in (await box.start_record())["egress"]:
        if rule["open"] != (rule["name"] in is_open):
            await (box.close_egress if rule["open"] else box.open_egress)(rule["name"])


async def open_room(
    project: Project,
    mode: str,
    screen: Screen,
    rules: Collection[str],
    grading: Grading,
    *,
    needs_fork: bool = False,
) -> Room:
    """Of the project's egress rules, only `rules` are open there. It fills in `grading`."""
    members = [member for member in project.members.values() if not member.stopped]
    boxes = [member.sandbox for member in members]
    grading.mode = "fork" if needs_fork or mode == "fork" or len(members) > 1 else "clean-room"
    with tempfile.TemporaryFile() as passed:
        await _screen(members[0], screen, passed, grading)
        if grading.flagged and mode == "clean-room-strict":
            raise Tampered(grading.words())
        if grading.flagged:
            left = "the fork has them" if grading.mode == "fork" else "they are left out"
            logger.warning("%s; %s", grading.words(), left)

        async def furnish(box: AsyncSandbox) -> None:
            await _switch_rules(box, rules)
            if grading.mode == "clean-room":
                await _apply(box, passed)

        copy = await project.fork() if grading.mode == "fork" else None
        try:
            for box in boxes:
                await box.pause()
            for box in copy.group.members.values() if copy else ():
                await furnish(box)
            copy = copy or await project.start_afresh({"purpose": "grading"}, furnish)
        except BaseException:
            with anyio.CancelScope(shield=True):
                if copy:
                    await copy.down()
                await _resume(boxes)
            raise
    grading.audit_log = str(next(iter(copy.members.values())).sandbox.audit_log)
    return Room(copy, boxes)
