"""What a downloaded task's own files may ask of the host.

A task is not a trusted policy author. Its egress, secrets and host variables count only if the
person running it names its folder in the setting; its host paths stay beneath that folder whatever
the setting says.
"""

import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cordon_vm.errors import CordonError
from cordon_vm.program import logger

SETTING = "CORDON_TRUST_TASKS"

# Inspect, Harbor, editors and launchers load these into the environment, unasked.
LOADED_FILES = (".env", ".env.local")
_FILE_SIZE_MAX = 4 << 20


class TaskRefused(CordonError):
    """A task's files are malformed, or ask for what cannot be given or has not been granted."""

    def __init__(self, message: str) -> None:
        super().__init__("\n".join(map(visible, message.split("\n"))))


class NotGranted(TaskRefused):
    """The task asks for what only the setting grants."""


def visible(text: str) -> str:
    """A task's or a guest's text, fit for one line of a terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def started_with(name: str) -> str | None:
    """A variable as this process was given it, before any `.env` file was loaded."""
    try:
        entries = Path("/proc/self/environ").read_bytes().split(b"\0")
    except OSError:
        return None
    start = os.fsencode(name) + b"="
    return next((os.fsdecode(one[len(start) :]) for one in entries if one.startswith(start)), None)


def read_file(path: Path) -> bytes:
    """One of a task's small files. A pipe would never end, so only a regular file is opened."""
    try:
        if not path.is_file():
            raise TaskRefused(f"{path} is missing, or is not a file")
        with path.open("rb") as file:
            content = file.read(_FILE_SIZE_MAX + 1)
    except OSError as error:
        raise TaskRefused(f"cannot read {path}: {error.strerror}") from None
    if len(content) > _FILE_SIZE_MAX:
        raise TaskRefused(f"{path} is larger than {_FILE_SIZE_MAX >> 20} MiB")
    return content


def _file_naming(setting: str, task: Path) -> Path | None:
    """A launcher may have loaded it before this process started, so its value cannot be told from
    the person's."""
    folders = (task, Path.cwd(), Path(started_with("PWD") or "."))
    for folder in {above for start in folders for above in (start, *start.parents)}:
        for path in (folder / name for name in LOADED_FILES):
            readable = os.path.isfile(path) and os.access(path, os.R_OK)
            if readable and setting.encode() in read_file(path).replace(b"\0", b""):
                return path
    return None


def persons_setting(name: str, task: Path) -> str | None:
    """A variable that no task may set. One that may be a task's is ignored, with a warning."""
    value = started_with(name)
    if value and (file := _file_naming(name, task)):
        logger.warning("%s does not count while %s names it", name, visible(str(file)))
        return None
    if not value and os.environ.get(name):
        logger.warning("%s was set after this process started, so it does not count", name)
    return value or None


def _why_not_granted(folder: Path) -> str | None:
    folders = [entry for entry in (started_with(SETTING) or "").split(os.pathsep) if entry]
    remedy = f"If you trust this task, start the command with {SETTING}={shlex.quote(str(folder))}"
    if file := _file_naming(SETTING, folder):
        return f"{file} names {SETTING}, which no file may set; take it out. {remedy}"
    if not all(map(os.path.isabs, folders)):
        return f"{SETTING} takes absolute paths of folders, parted by colons. {remedy}"
    if any(folder.is_relative_to(os.path.realpath(entry)) for entry in folders):
        return None
    if not folders and os.environ.get(SETTING):
        return f"{SETTING} was set after this process started, so it does not count. {remedy}"
    return f"{remedy} (or a folder above it)"


class Trust:
    """Confines one task's host paths, and collects what it asks for so as to show it all."""

    def __init__(self, folder: Path) -> None:
        self.folder = Path(os.path.realpath(folder))
        self._refusal = _why_not_granted(self.folder)
        self._denied: list[str] = []

    @classmethod
    def of_the_person(cls) -> "Trust":
        """For the files and flags of whoever runs the task."""
        trust = cls(Path("/"))
        trust._refusal = None
        return trust

    @property
    def refusal(self) -> str | None:
        """None if the task is trusted. Otherwise, a sentence that says how to trust it."""
        return self._refusal

    def ask(self, what: str) -> bool:
        """Whether it is granted. If not, the `deciding` block around this will refuse the task."""
        if self._refusal and visible(what) not in self._denied:
            self._denied.append(visible(what))
        return not self._refusal

    @contextmanager
    def deciding(self) -> Iterator[None]:
        """A variable that was withheld can make a sound file look malformed, so that goes first."""
        try:
            yield
        except TaskRefused:
            if not self._denied:
                raise
        if self._denied:
            asked = "".join(f"\n  {what}" for what in self._denied)
            message = f"the task in {self.folder} asks for what only you can grant:{asked}"
            raise NotGranted(f"{message}\n{self._refusal}.") from None

    def confine(self, path: str | Path, base: Path, what: str) -> Path:
        """The real path, which is beneath the task's folder."""
        try:
            real = Path(os.path.realpath(base / os.path.expanduser(path)))
        except ValueError:
            raise TaskRefused(f"{what}: {str(path)!r} is not a path") from None
        # At a loop of links, realpath gives up and leaves what follows unresolved.
        if any(map(os.path.islink, (real, *real.parents))):
            raise TaskRefused(f"{what}: {visible(str(path))} leads through a loop of links")
        if not real.is_relative_to(self.folder):
            raise TaskRefused(
                f"{what}: {visible(str(path))} is outside the task's folder, {self.folder}; "
                "no setting allows that, so copy what it needs into the folder"
            )
        return real
