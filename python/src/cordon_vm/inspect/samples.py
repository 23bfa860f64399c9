"""Each sample's sandboxes, from their start to their end, and what Inspect's log says of them."""

import asyncio
import os
import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

import anyio
from inspect_ai.log import transcript

from .. import compose, denials
from ..errors import CordonError, Record, SandboxEnded
from ..grading import Grading, Room, Screen, Tampered, mode_of, open_room, write_receipt
from ..images import Images
from ..program import Program, logger
from ..sandbox import AsyncSandbox
from ..trust import SETTING
from . import config as configs
from .errors import SandboxLost, lost
from .internals import (
    fail_sample,
    sample_labels,
    sample_scores,
    sandbox_prebuilt,
    scoring_has_begun,
    void_scores,
)

TASK_LABEL = "inspect_task"
LABEL_LENGTH_MAX = 1000
GRADERS_RULE = "grading"
REMEDY = (
    "A task asks for a host with `egress` under a service's `x-cordon`, or with [egress] in its "
    f"policy, and you grant that with {SETTING}."
)


def note(event: str, **fields: object) -> None:
    record: Record = {"event": event, **fields}
    transcript().info(record, source="cordon")


@dataclass(eq=False)
class Sample:
    project: compose.Project
    labels: dict[str, str]
    outputs: dict[str, Path]
    stem: Path
    mode: str
    grading: Grading = field(default_factory=Grading)
    room: Room | None = None
    refusal: Tampered | None = None
    entering: anyio.Lock = field(default_factory=anyio.Lock)
    accounted_for: set[str] = field(default_factory=set)
    """The sandboxes whose ends have been raised, or were asked for."""
    watchers: list[asyncio.Task[None]] = field(default_factory=list)

    async def enter_room(self) -> None:
        """At the first call that a scorer makes."""
        if self.mode == "in-place" or not scoring_has_begun():
            return
        async with self.entering:
            if self.refusal:
                raise self.refusal
            if self.room:
                return
            main = next(iter(self.project.members.values()))
            screen = Screen([main.workdir or main.image["workdir"] or "/"])
            boxes = self.project.group.members.values()
            rules = [
                rule["name"]
                for box in boxes
                for rule in (await box.start_record())["egress"]
                if rule["name"].startswith(GRADERS_RULE)
            ]
            try:
                self.room = await open_room(self.project, self.mode, screen, rules, self.grading)
            except Tampered as refusal:
                self.refusal = refusal
                raise
            finally:
                note("grading", **asdict(self.grading))

    async def down(self) -> None:
        try:
            if self.room:
                await self.room.close()
        finally:
            await self.project.down()

    async def give_receipt(self) -> None:
        facts = {
            "framework": "inspect",
            "task": self.labels[TASK_LABEL],
            "sample": self.labels.get("inspect_sample"),
            "epoch": self.labels.get("inspect_epoch"),
            "scores": [sample_scores()],
        }
        if path := await write_receipt(self.project, [self.grading], facts, self.stem):
            note("receipt", path=str(path))

    def watch(self) -> None:
        """A service may die while no call is using it, and the agent then fail for want of it."""
        # A provider is given no task group, so under Trio this is left to `unnoticed_loss`.
        with suppress(RuntimeError):
            loop = asyncio.get_running_loop()
            boxes = self.project.group.members.values()
            self.watchers = [loop.create_task(self._watch(box)) for box in boxes]

    async def _watch(self, box: AsyncSandbox) -> None:
        await box.wait()
        if self._is_lost(box) and fail_sample(lost(SandboxEnded(box.name, box.result or {}))):
            self.accounted_for.add(box.name)

    def stop_watching(self) -> None:
        while self.watchers:
            self.watchers.pop().cancel()

    def _is_lost(self, box: AsyncSandbox) -> bool:
        result = box.result or {}
        was_stopped = result.get("outcome") == "stopped" and not result.get("signal")
        return not was_stopped and box.name not in self.accounted_for

    def lose(self, ended: SandboxEnded) -> SandboxLost:
        """The error to raise. The first for a sandbox also ends the sample, unscored."""
        error = lost(ended)
        if ended.name not in self.accounted_for and not scoring_has_begun():
            self.accounted_for.add(ended.name)
            fail_sample(error)
        return error

    def unnoticed_loss(self) -> SandboxLost | None:
        """Once all have ended: one that had ended by itself too late to stop the scoring."""
        boxes = self.project.group.members.values()
        errors = [
            lost(SandboxEnded(box.name, box.result or {})) for box in boxes if self._is_lost(box)
        ]
        self.accounted_for.update(box.name for box in boxes)
        if errors:
            void_scores(errors[0])
        return next(iter(errors), None)


class Run:
    """What the samples of one eval share. A process runs one eval at a time."""

    def __init__(self) -> None:
        self._images: Images | None = None
        self.samples: set[Sample] = set()

    @property
    def images(self) -> Images:
        self._images = self._images or Images(prebuilt=sandbox_prebuilt())
        return self._images

    async def prepare(self, config: configs.Config) -> None:
        images = self.images
        if not configs.needs_metadata(config):
            await compose.prepare(configs.load(config, {}), images)

    async def start(self, task: str, config: configs.Config, metadata: Mapping[str, str]) -> Sample:
        mode = mode_of()
        plan = await anyio.to_thread.run_sync(configs.load, config, metadata)
        name = f"inspect-{secrets.token_hex(6)}"
        labels = {TASK_LABEL: task, **sample_labels()}
        labels = {key: text.replace("\0", "")[:LABEL_LENGTH_MAX] for key, text in labels.items()}
        folder = _outputs_folder(labels) / name
        outputs = {
            key: folder / key for service in plan.services.values() for key in service.outputs
        }
        project = await compose.up(plan, self.images, name=name, labels=labels, outputs=outputs)
        self.samples.add(sample := Sample(project, labels, outputs, folder, mode))
        sample.watch()
        boxes = {service: member.sandbox for service, member in project.members.items()}
        note(
            "start",
            audit_log=str(next(iter(boxes.values())).audit_log),
            sandboxes={service: box.name for service, box in boxes.items()},
            outputs={key: str(path) for key, path in outputs.items()},
        )
        return sample

    async def stop(self, sample: Sample) -> None:
        if sample not in self.samples:
            return
        self.samples.remove(sample)
        try:
            await sample.down()
        finally:
            sample.stop_watching()
            members = sample.project.members
            note("end", results={key: member.sandbox.result for key, member in members.items()})
        whose = f"sample {sample.labels.get('inspect_sample')} of {sample.labels[TASK_LABEL]}"
        await denials.warn(sample.project, whose, REMEDY)

    async def finish(self, cleanup: bool) -> None:
        left, self.samples, self._images = self.samples, set(), None
        with anyio.CancelScope(shield=True):
            for sample in sorted(left, key=lambda sample: list(sample.labels.values())):
                sample.stop_watching()
                await (_stop_quietly if cleanup else _keep)(sample)
        if left and not cleanup:
            print("Stop them with `inspect sandbox cleanup cordon [NAME]`.")


def _outputs_folder(labels: Mapping[str, str]) -> Path:
    """Beside Inspect's log, if that is on this machine."""
    log = labels.get("inspect_log", "").removeprefix("file://")
    folder = os.path.dirname(log) if log and "://" not in log else "logs"
    return Path(os.path.abspath(folder), "cordon")


async def _stop_quietly(sample: Sample) -> None:
    try:
        await sample.down()
    except CordonError as error:
        logger.warning("%s", error)


async def _keep(sample: Sample) -> None:
    await sample.project.group.keep()
    names = " ".join(box.name for box in sample.project.group.members.values())
    print(f"Kept, of sample {sample.labels.get('inspect_sample')!r}: {names}")


async def stop_kept(name: str | None) -> None:
    """Of the sandboxes that evals have started: that one or that group, or all."""
    program = Program()
    entries = [
        entry
        for entry in await program.sandboxes()
        if TASK_LABEL in entry.get("labels", {}) and name in (None, entry["name"], entry["group"])
    ]
    if name and not entries:
        raise CordonError(f"no eval has a sandbox named {name}; `cordon ls` lists those there are")
    for entry in entries:
        await AsyncSandbox._adopt(program, entry, None, stay=True)._collect()
        print(f"Stopped {entry['name']}")
