"""The folders on the host that a project's services share: volumes, and copies of a task's "
"files."""

import os
import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

OWN = Path("/own-folder")
"""In a plan, this stands for the folder that each project gets when it is brought up."""


def _neither_files_nor_folders(folder: str, names: list[str]) -> list[str]:
    paths = (Path(folder, name) for name in names)
    return [one.name for one in paths if not (one.is_symlink() or one.is_file() or one.is_dir())]


@dataclass
class Folders:
    """Each key is a name in the project's own folder. Its value is what to copy there, if any."""

    own: dict[str, Path | None] = field(default_factory=dict)
    created: set[Path] = field(default_factory=set)
    """Sources of binds, which are made if they are missing, as Docker makes them."""

    def volume(self, name: str) -> Path:
        key = f"volume-{name.encode().hex()}"
        self.own[key] = None
        return OWN / key

    def copy_of(self, top: Path, source: Path) -> Path:
        """Where `source`, which is `top` or lies in it, is in the one copy of `top`."""
        known = (key for key, copied in self.own.items() if copied == top)
        key = next(known, f"copy-{len(self.own)}")
        self.own[key] = top
        return OWN / key / source.relative_to(top)

    def make(self) -> Path | None:
        """Returns the project's own folder, if it needs one."""
        own = Path(tempfile.mkdtemp(prefix="cordon-shared-")) if self.own else None
        try:
            for key, source in self.own.items():
                assert own
                if source and source.is_dir():
                    shutil.copytree(source, own / key, True, _neither_files_nor_folders)
                elif source and source.exists():
                    shutil.copy2(source, own / key)
                else:
                    (own / key).mkdir()
            for path in (settled(path, own) for path in self.created):
                if not os.path.lexists(path):
                    path.mkdir(parents=True)
        except BaseException:
            remove(own)
            raise
        return own


def settled(path: Path, own: Path | None) -> Path:
    return own / path.relative_to(OWN) if own and path.is_relative_to(OWN) else path


def remove(own: Path | None) -> None:
    """A task may have left folders that their owner cannot enter."""
    if not own or not own.exists():
        return
    for folder, names, _ in os.walk(own):
        for path in (Path(folder, name) for name in names):
            if not path.is_symlink():
                path.chmod(0o700)
    shutil.rmtree(own)
