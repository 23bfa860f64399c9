"""Runs `inspect eval` as a user would."""

import os
import subprocess
from pathlib import Path

from inspect_ai.log import read_eval_log

from harness import PATIENCE

HERE = Path(__file__).resolve().parent
TASKS = HERE / "long/inspect_tasks"


def environment(folder):
    search = f"{HERE}:{os.environ['PYTHONPATH']}"
    return {**os.environ, "PYTHONPATH": search, "XDG_DATA_HOME": str(folder / "data")}


def command(folder, task, *flags):
    task = os.path.relpath(TASKS / task, folder)
    return ["inspect", "eval", task, "--display=plain", "--model=mockllm/model", *flags]


def run(folder, task, *flags):
    """From a folder that is not the task's. Returns the log, and what was printed."""
    done = subprocess.run(
        command(folder, task, *flags),
        cwd=folder,
        env=environment(folder),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=4 * PATIENCE,
    )
    logs = list(folder.glob("logs/*.eval"))
    assert len(logs) == 1, done.stdout
    return read_eval_log(logs[0], resolve_attachments=True), done.stdout


def scores(log):
    """Each sample's score, or its error."""
    assert log.status == "success", log.error and log.error.traceback
    return {
        sample.id: sample.error.message
        if sample.error
        else next(iter(sample.scores.values())).value
        for sample in log.samples
    }


def notes(sample, event):
    infos = (one for one in sample.events if one.event == "info" and one.source == "cordon")
    return [info.data for info in infos if info.data["event"] == event]
