"""The rule that chooses tasks from their files alone. docs/public-tasks.md states it."""

import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import needs
import stand_ins
from needs import Task

DEBIAN_PACKAGES_MAX = 5


def _has_solution(task: Task) -> bool:
    steps = list(task.folder.glob("steps/*")) or [task.folder]
    return all((step / "solution/solve.sh").is_file() for step in steps)


def _has_writable_volume(task: Task) -> bool:
    volumes = (volume for one in task.services.values() for volume in one.get("volumes", ()))
    return any(not str(volume).endswith(":ro") for volume in volumes)


def _debian_packages(task: Task) -> set[str]:
    return task.debian - set(stand_ins.PACKAGES)


_LEFT_OUT: dict[str, Callable[[Task], bool]] = {
    "has no reference solution": lambda task: not _has_solution(task),
    "is in the category security": lambda task: (
        task.config.get("metadata", {}).get("category") == "security"
    ),
    "has an image with no stand-in": lambda task: not all(map(stand_ins.kind_of, task.images)),
    "needs what the mirror cannot serve": lambda task: task.unservable,
    "names too many Debian packages": lambda task: (
        len(_debian_packages(task)) > DEBIAN_PACKAGES_MAX
    ),
}


def weight(task: Task) -> tuple[int, int, str]:
    python = {re.split(r"[^\w.-]", one)[0].lower() for group in task.python for one in group}
    size = sum(path.stat().st_size for path in task.folder.rglob("*") if path.is_file())
    return len(_debian_packages(task)) + len(python), size, task.name


def choose(folder: Path, count: int) -> tuple[list[Task], Counter[str]]:
    """Of one set: the tasks that are chosen, and how many each clause leaves out."""
    left_out: Counter[str] = Counter()
    taken = []
    for task in (needs.read(path.parent) for path in folder.glob("*/task.toml")):
        if reason := next((reason for reason, test in _LEFT_OUT.items() if test(task)), None):
            left_out[reason] += 1
        else:
            taken.append(task)
    taken.sort(key=weight)
    alone = [task for task in taken if len(task.services) == 1 and not _has_writable_volume(task)]
    left_out["is not among the lightest"] = len(alone[count:])
    return alone[:count] + [task for task in taken if task not in alone], +left_out
