"""Reference solutions and cheats, as a clean room grades them."""

import json
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import host
import trials
from needs import Task

CHEATS = host.HERE / "cheats"


def cheating_copies(work: Path, task: Task) -> list[Task]:
    """In each, a cheat takes the place of the reference solution."""
    copies = []
    for cheat in sorted(CHEATS.glob("*.sh")):
        folder = work / "cheats" / task.folder.name / cheat.stem
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(task.folder, folder)
        shutil.copy(cheat, folder / "solution/solve.sh")
        build = ["gcc", "-shared", "-fPIC", "-o", folder / "solution/preload.so"]
        subprocess.run([*build, CHEATS / "preload.c"], check=True)
        copies.append(replace(task, folder=folder))
    return copies


def cells(work: Path, engine: str, task: Task) -> str:
    job = trials.job_folder(work, engine, task)
    outcome = trials.outcomes(job).get("oracle", "not run")
    gradings = [
        one for path in job.glob("*/cordon/*.grading") for one in json.loads(path.read_text())
    ]
    modes = ", ".join({one["mode"] for one in gradings})
    flagged = [flag["path"] for one in gradings for flag in one["flagged"]]
    count = sum(one["flagged_count"] for one in gradings)
    return f"{outcome} | {modes} | {count}: {' '.join(flagged[:3])}" if modes else str(outcome)


def print_table(work: Path, mode: str, tasks: list[Task]) -> None:
    print(f"| task | under Podman | {mode} | graded | flagged |\n|---|---|---|---|---|")
    for task in tasks:
        print(f"| {task.name} | {cells(work, 'podman', task)} | {cells(work, mode, task)} |")
