"""Chooses tasks, makes their stand-in images and their mirror, runs them, and prints the table."""

import argparse
import fnmatch
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import choice
import grading
import host
import mirror
import stand_ins
import trials
from needs import Task

# The emulated host's own address, as tests/engines/prepare gives it one for containers to reach.
OWN_ADDRESS = "192.0.2.1"


def say(text: str) -> None:
    print(text, file=sys.stderr)


def choose(options: argparse.Namespace) -> list[Task]:
    chosen = []
    for folder in sorted(path for path in options.tasks.iterdir() if path.is_dir()):
        tasks, left_out = choice.choose(folder, options.each)
        say(f"{folder.name}: {len(tasks)} of {len(tasks) + left_out.total()} are chosen")
        for reason, count in left_out.items():
            say(f"  {count:4}  {reason}")
        chosen += tasks
    return [task for task in chosen if fnmatch.fnmatch(task.name, options.only)]


def run_all(
    work: Path,
    engine: str,
    tasks: list[Task],
    environment: dict[str, Any],
    agents: tuple[str, ...],
    **variables: str,
) -> None:
    for task in sorted(tasks, key=lambda task: -len(task.services)):
        start = time.monotonic()
        trials.run(work, engine, task, environment, agents, **variables)
        seconds = time.monotonic() - start
        say(f"{engine}: {task.name}: {grading.cells(work, engine, task)} ({seconds:.0f} s)")


def under_cordon(
    work: Path, tasks: list[Task], images: dict[str, Path], hosts: list[str], mode: str | None
) -> None:
    for image, layout in images.items():
        host.cordon(work, "image", "import", "-q", layout, image)
    environment = {
        "import_path": "cordon_vm.harbor:CordonEnvironment",
        "kwargs": {"addresses": dict.fromkeys(hosts, "127.0.0.1"), "grading": mode},
    }
    trusted = os.pathsep.join(str(task.folder) for task in tasks)
    with host.emulated(work), host.serving(work, "127.0.0.1"):
        # The gateway verifies the mirror by its host's CAs.
        bundle = "/etc/ssl/certs/ca-certificates.crt"
        host.cordon(work, "emulate", "--", "mount", "--bind", mirror.make_authority(work), bundle)
        agents = trials.AGENTS[:1] if mode else trials.AGENTS
        run_all(work, mode or "cordon", tasks, environment, agents, CORDON_TRUST_TASKS=trusted)


def under_podman(
    work: Path,
    tasks: list[Task],
    images: dict[str, Path],
    hosts: list[str],
    agents: tuple[str, ...],
) -> None:
    wanted = {image for task in tasks for image in task.images}
    pairs = [f"{image}={images[image]}" for image in sorted(wanted)]
    programs = Path(subprocess.check_output([host.HERE / "podman-fetch"], text=True).strip())
    with host.emulated(work):
        set_up = host.HERE / "podman-host", work, programs, OWN_ADDRESS, " ".join(hosts)
        host.cordon(work, "emulate", "--", *set_up, *pairs)
        path = os.pathsep.join([str(programs / "bin"), os.environ["PATH"]])
        with host.serving(work, OWN_ADDRESS):
            run_all(work, "podman", tasks, {"type": "podman"}, agents, PATH=path)


def passed(work: Path, task: Task) -> bool:
    verdict = trials.verdict(trials.job_folder(work, "cordon", task))
    return bool(verdict and verdict.passed)


def cells(work: Path, engine: str, task: Task) -> str:
    if not (verdict := trials.verdict(trials.job_folder(work, engine, task))):
        return "not run"
    return f"{verdict.oracle} | {verdict.nop} | {'passed' if verdict.passed else 'failed'}"


def print_table(work: Path, tasks: list[Task]) -> None:
    print("| task | services | reference solution | no agent | result | under Podman |")
    print("|---|---|---|---|---|---|")
    for task in tasks:
        peer = "" if passed(work, task) else cells(work, "podman", task).replace(" | ", "; ")
        print(f"| {task.name} | {len(task.services)} | {cells(work, 'cordon', task)} | {peer} |")
    good = [task for task in tasks if passed(work, task)]
    several = sum(len(task.services) > 1 for task in good)
    print(f"\n{len(good)} of {len(tasks)} passed, {several} of them with several services.")


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests/public/run", description=__doc__)
    parser.add_argument("tasks", type=Path, help="has a folder of Harbor tasks for each set")
    parser.add_argument("--work", type=Path, default=host.CHECKOUT / "build/public")
    parser.add_argument("--each", type=int, default=13, help="tasks with one service from each set")
    parser.add_argument("--before", help="leave out Python packages from this date on")
    parser.add_argument("--only", default="*", help="of the chosen, those whose SET/NAME match")
    parser.add_argument(
        "--grading", help="run only the reference solutions, and grade them this way"
    )
    parser.add_argument("--cheats", action="store_true", help="with --grading: run cheats instead")
    parser.add_argument("--list", action="store_true", help="choose, and run nothing")
    options = parser.parse_args()
    options.tasks, work = options.tasks.resolve(), options.work.resolve()
    if not (tasks := choose(options)):
        parser.error(
            f"no task is chosen; they are looked for as {options.tasks}/SET/NAME/task.toml"
        )
    if options.list:
        print("\n".join(task.name for task in tasks))
        return 0

    (work / "tmp").mkdir(parents=True, exist_ok=True)
    authority = mirror.make_authority(work)
    names = sorted({image for task in tasks for image in task.images})
    images = {name: stand_ins.layout(name, work / "stand-ins", authority) for name in names}
    hosts = mirror.fill(work, tasks, options.before)
    if options.cheats:
        tasks = [copy for task in tasks for copy in grading.cheating_copies(work, task)]
    under_cordon(work, tasks, images, hosts, options.grading)
    if options.cheats:
        under_podman(work, tasks, images, hosts, trials.AGENTS[:1])
    if options.grading:
        grading.print_table(work, options.grading, tasks)
        return 0
    if failed := [task for task in tasks if not passed(work, task)]:
        under_podman(work, failed, images, hosts, trials.AGENTS)
    print_table(work, tasks)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
