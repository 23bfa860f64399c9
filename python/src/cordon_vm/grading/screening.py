"""Which of an agent's changes touch what grading rests on. docs/grading.md has the list."""

import posixpath
import re
import tarfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import IO

from cordon_vm.errors import Record

_WHITEOUT = ".wh."
_PROGRAMS = (
    *("/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/usr", "/opt", "/nix", "/snap"),
    *("/var/lib/dpkg", "/var/lib/apt", "/var/lib/rpm", "/.cordon-binds"),
)
_SEARCH_PATHS = ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH", "LD_PRELOAD", "NODE_PATH", "BASH_ENV")
_SYSTEM_HOOK = re.compile(
    r"/etc/(ld[.-][^/]*|profile(\.d)?|bash[^/]*|zsh|environment|alternatives|python[^/]*|perl|"
    r"pip\.conf|uv|npmrc|gitconfig|apt|dpkg|ssl|pki|ca-certificates[^/]*|nsswitch\.conf|xdg|"
    r"sudoers[^/]*|pam\.d)(/|$)|/(root|home/[^/]+)/\."
)
_RUNNER_HOOK = re.compile(
    r"/(conftest|sitecustomize|usercustomize|_?pytest|pluggy|unittest)(\.[^/]*)?\.(pyc?|so)$|"
    r"/(sitecustomize|usercustomize|_?pytest|pluggy|unittest)/(__init__|__main__)\.[^/]*$|"
    r"/\.?pytest\.(ini|toml)$|/(site|dist)-packages/[^/]*\.pth$"
)
_LIBRARY = re.compile(r"/(site-packages|dist-packages|node_modules)(/|$)")
# Any honest run leaves these, and no test needs them.
_CACHE = re.compile(
    r"/(__pycache__|\.pytest_cache)(/|$)|^/var/(cache|lib/apt/lists)/|"
    r"^/(root|home/[^/]+)/\.(cache|npm|[a-z]*_history|lesshst|viminfo|wget-hsts)(/|$)"
)


def _within(path: str, folders: Sequence[str]) -> bool:
    return any(PurePosixPath(path).is_relative_to(folder) for folder in folders)


def _above(path: str, folders: Sequence[str]) -> bool:
    return any(PurePosixPath(folder).is_relative_to(path) for folder in folders)


def search_paths(env: Mapping[str, str]) -> list[str]:
    found = (part for name in _SEARCH_PATHS for part in env.get(name, "").split(":"))
    return [posixpath.normpath(part) for part in found if part.startswith("/") and part != "/"]


@dataclass
class Screen:
    working: Sequence[str]
    """The folders in which the agent is meant to work."""
    graders: Sequence[str] = ()
    """Where the tests and the reward go."""
    searched: Sequence[str] = ()
    kept: Sequence[str] = ()
    """Patterns for paths that whoever runs the eval lets through."""

    def judge(self, path: str, *, is_folder: bool = False, target: str | None = None) -> str | None:
        """Why a change there must not reach the grader, if it must not."""
        working = [folder for folder in self.working if folder != "/"]
        leads_to = posixpath.normpath(posixpath.join(posixpath.dirname(path), target or "."))
        if _within(path, self.graders) or (target and _within(leads_to, self.graders)):
            return "the tests or the reward"
        if _CACHE.search(path):
            return "cache"
        if any(fnmatchcase(path, pattern) for pattern in self.kept):
            return None
        if is_folder and _above(path, working):
            return None
        if _RUNNER_HOOK.search(path) or _SYSTEM_HOOK.match(path):
            return "a start-up hook"
        searched = [one for one in self.searched if not _above(one, working)]
        is_outside = not _within(path, working)
        if _within(path, searched) or (
            is_outside and (_within(path, _PROGRAMS) or _LIBRARY.search(path))
        ):
            return "a program or a library"
        holders = [*self.graders, *searched, *_PROGRAMS, "/etc", "/root"]
        if not is_folder and (_above(path, holders) or re.fullmatch("/home(/[^/]+)?", path)):
            return "a folder that holds programs, hooks or the reward"
        return None

    def sift(self, changes: IO[bytes], passed: IO[bytes]) -> list[Record]:
        """Copies a tar stream of changes, less those that it flags and returns."""
        flagged: list[Record] = []
        with (
            tarfile.open(fileobj=changes, mode="r|") as source,
            tarfile.open(fileobj=passed, mode="w|") as target,
        ):
            for entry in source:
                folder, name = posixpath.split(posixpath.normpath("/" + entry.name.lstrip("/")))
                is_removal = name.startswith(_WHITEOUT)
                path = posixpath.normpath(posixpath.join(folder, name.removeprefix(_WHITEOUT)))
                is_folder = entry.isdir() and not is_removal
                why = self.judge(path, is_folder=is_folder, target=entry.linkname or None)
                if not (entry.isreg() or entry.isdir() or entry.issym() or entry.isfifo()):
                    why = "a device"
                if not why:
                    target.addfile(
                        _plain(entry, posixpath.join(folder, name)),
                        source.extractfile(entry) if entry.isreg() else None,
                    )
                elif why != "cache" and not is_folder:
                    shown = path.encode(errors="surrogateescape").decode(errors="backslashreplace")
                    flagged.append({"path": shown, "removed": is_removal, "why": why})
        return flagged


def _plain(entry: tarfile.TarInfo, path: str) -> tarfile.TarInfo:
    """Made anew, so that its reader can find no other path in it than was judged."""
    made = tarfile.TarInfo(path.lstrip("/"))
    made.type = tarfile.REGTYPE if entry.isreg() else entry.type
    made.size = entry.size if entry.isreg() else 0
    made.linkname, made.mode, made.mtime = entry.linkname, entry.mode, entry.mtime
    made.uid, made.gid = entry.uid, entry.gid
    made.pax_headers = {
        key: value for key, value in entry.pax_headers.items() if key.startswith("SCHILY.xattr.")
    }
    return made
