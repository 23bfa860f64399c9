"""What the operator chose, and the directory in which a server keeps what a restart needs."""

import fcntl
import hashlib
import hmac
import json
import os
import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from cordon_vm.errors import CordonError, Record
from cordon_vm.program import Program

FORMAT = 1


class Stored(BaseModel):
    id: str
    format: int = FORMAT


S = TypeVar("S", bound=Stored)


def _write(path: Path, text: str) -> None:
    draft = path.with_suffix(".draft")
    draft.write_text(text)
    draft.replace(path)


class Home:
    """There is one for each policy file, and one server at a time holds it."""

    def __init__(self, program: Program, policy: str | None) -> None:
        identity = os.fsencode(os.path.realpath(policy) if policy else "")
        self.name = hashlib.sha256(identity).hexdigest()[:12]
        self.path = program.state / "serve" / self.name
        self.path.mkdir(0o700, parents=True, exist_ok=True)
        try:
            fcntl.flock(os.open(self.path, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise CordonError("another server has this policy; stop that one first") from None
        if not (self.path / "key").exists():
            _write(self.path / "key", "e2b_" + secrets.token_hex(20))
        self.key = (self.path / "key").read_text().strip()
        if len(self.key) < 32:
            raise CordonError(f"the key in {self.path} is too short; remove the file for a new one")

    def sign(self, subject: str) -> str:
        return hmac.new(self.key.encode(), subject.encode(), "sha256").hexdigest()

    def folder(self, name: str) -> Path:
        (self.path / name).mkdir(exist_ok=True)
        return self.path / name

    def _file(self, record: Stored) -> Path:
        return self.folder(type(record).__name__.lower()) / f"{record.id}.json"

    def save(self, record: Stored) -> None:
        _write(self._file(record), record.model_dump_json())

    def remove(self, record: Stored) -> None:
        self._file(record).unlink(missing_ok=True)

    def load(self, kind: type[S]) -> dict[str, S]:
        records = {}
        for file in self.folder(kind.__name__.lower()).glob("*.json"):
            try:
                record = kind.model_validate_json(file.read_bytes())
            except ValidationError:
                raise CordonError(f"{file} is damaged; remove it") from None
            if record.format > FORMAT:
                raise CordonError(f"{file} is from a later version of Cordon; use that version")
            records[record.id] = record
        return records


@dataclass(frozen=True)
class Settings:
    program: Program
    home: Home
    policy: str | None
    build_policy: str | None
    ceilings: list[str]
    explained: Record
    """What `cordon explain --json` says of the policy's sandbox."""
    max_sandboxes: int
    max_memory: int
    max_request: int

    @property
    def image(self) -> str:
        """E2B's SDK runs every command with bash, which cordon/base does not have."""
        image: str = self.explained["image"]
        return "cordon/debian" if image == "cordon/base" else image

    async def find_image(self, name: str) -> Record | None:
        """Only the store is asked. A caller cannot make the host pull an image."""
        done = await self.program.call("image", "ls", "--json", "--", name)
        found: list[Record] = json.loads(done.stdout) if done.returncode == 0 else []
        return found[0] if found else None
