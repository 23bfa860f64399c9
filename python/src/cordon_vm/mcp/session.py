"""A model's sandbox, and its checkpoints.

A rollback restores a snapshot in place of the sandbox. The model remembers what it has seen, so a
rollback must not undo what the policy did about that, or give back what a budget has spent.
"""

import fcntl
import json
import os
import shutil
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self, Unpack

from cordon_vm.errors import CordonError, Record
from cordon_vm.launching import StartOptions
from cordon_vm.program import logger
from cordon_vm.sandbox import AsyncSandbox

CHECKPOINTS_MAX = 16

# What a tripwire's `when` counts.
_COUNTED = {
    "read": {"read"},
    "canary": {"canary"},
    "denied": {"denied", "attempt", "flood"},
    "secret-misuse": {"secret_misuse"},
    "device-fault": {"device_fault"},
}


class Refused(Exception):
    """In words for the model."""


@dataclass(frozen=True)
class _Checkpoint:
    file: Path
    spent: int


def _lock(path: Path, how: int) -> int:
    fd = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(fd, how)
    except OSError:
        os.close(fd)
        raise
    return fd


def _claim_folder(parent: Path) -> Path:
    """A session holds its folder's lock for life, so one with no lock was left by a kill."""
    parent.mkdir(0o700, exist_ok=True)
    turn = _lock(parent, fcntl.LOCK_EX)
    for other in parent.iterdir():
        with suppress(OSError):
            os.close(_lock(other, fcntl.LOCK_EX | fcntl.LOCK_NB))
            shutil.rmtree(other)
    _lock(folder := Path(tempfile.mkdtemp(dir=parent)), fcntl.LOCK_EX)
    os.close(turn)
    return folder


class Session:
    def __init__(self, policy: str | None, **options: Unpack[StartOptions]) -> None:
        self._policy, self._options = policy, options
        self.sandbox = AsyncSandbox(policy, **options)
        self.closed: set[str] = set()
        self._checkpoints: dict[str, _Checkpoint] = {}
        self._unheard: list[Record] = []
        self._spent = self._rollbacks = self._position = 0
        self._was_switched = False
        """The operator has opened or closed a rule, which a restore would forget."""
        self._began = time.monotonic()

    async def __aenter__(self) -> Self:
        await self.sandbox.start()
        with self.sandbox.audit_log.open("rb") as log:
            self.start: Record = json.loads(log.readline())
        self.closed = {rule["name"] for rule in self.start["egress"] if not rule["open"]}
        self._irreversible = {"tripwire"}
        for wire in self.start["explain"]["sandboxes"][0]["tripwires"]:
            self._irreversible |= _COUNTED.get(wire["when"].partition(":")[0], set())
        if any(rule["send"] for rule in self.start["egress"]):
            self._irreversible |= {"open", "request", "close", "flood"}
        self._folder = _claim_folder(self.sandbox.program.state / "checkpoints")
        return self

    async def __aexit__(self, *_: object) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
        await self.sandbox.stop()

    def read_log(self) -> None:
        with self.sandbox.audit_log.open("rb") as log:
            log.seek(self._position)
            while (line := log.readline()).endswith(b"\n"):
                self._position += len(line)
                self._unheard.append(record := json.loads(line))
                self._spent += record["event"] in self._irreversible
                if record["event"] == "egress":
                    self._was_switched = True
                    (self.closed.discard if record["open"] else self.closed.add)(record["rule"])
                if record["event"] == "tripwire":
                    self.closed |= {act[6:] for act in record["do"] if act.startswith("close:")}

    def news(self) -> list[Record]:
        self.read_log()
        records, self._unheard = self._unheard, []
        return records

    async def checkpoint(self, name: str) -> None:
        if name not in self._checkpoints and len(self._checkpoints) >= CHECKPOINTS_MAX:
            names = ", ".join(self._checkpoints)
            raise Refused(f"There are {CHECKPOINTS_MAX} checkpoints. Replace one of {names}.")
        self.read_log()
        file = Path(self._folder, os.fsencode(name).hex())
        await self.sandbox.snapshot(file)
        self._checkpoints[name] = _Checkpoint(file, self._spent)

    def _check_reversible(self, checkpoint: _Checkpoint) -> None:
        self.read_log()
        if self._spent != checkpoint.spent or self._was_switched:
            raise Refused(
                "Since that checkpoint, the sandbox has done something that the policy counts, or "
                "a rule was switched. A rollback cannot undo that. Undo your changes by hand."
            )

    def _set_outputs_aside(self) -> None:
        """Each sandbox writes them as it ends, and the last one's are the user's."""
        for output in self.start["outputs"]:
            if (path := Path(output["to"])).exists():
                name = f"{path.stem}.before-rollback-{self._rollbacks}-{os.getpid()}{path.suffix}"
                path.rename(path.with_name(name))

    async def roll_back(self, name: str) -> None:
        if not (checkpoint := self._checkpoints.get(name)):
            names = ", ".join(self._checkpoints) or "none"
            raise Refused(f"There is no checkpoint named {name}. The checkpoints are: {names}.")
        await self.sandbox.pause()
        try:
            self._check_reversible(checkpoint)
        finally:
            await self.sandbox.resume()
        try:
            await self.sandbox.stop()
        except CordonError as error:
            logger.warning("%s", error)
        # Its processes could run until it had stopped.
        self._check_reversible(checkpoint)
        self._rollbacks += 1
        self._set_outputs_aside()
        options = self._options.copy()
        options["image"], options["labels"] = None, {"rollback_of": self.sandbox.entry["id"]}
        self.sandbox = await AsyncSandbox(self._policy, snapshot=checkpoint.file, **options).start()
        self._position = 0
        if limit := self.start["limits"]["time_ms"]:
            await self.sandbox.expire(self._began + limit / 1000 - time.monotonic())
