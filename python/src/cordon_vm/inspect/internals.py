"""All that the provider uses of Inspect beyond its public interface."""

import inspect
import math
from pathlib import Path

from inspect_ai._util.registry import registry_find
from inspect_ai.log._samples import sample_active
from inspect_ai.solver._task_state import sample_state
from inspect_ai.util._sandbox.environment import sandbox_prebuilt

__all__ = [
    "fail_sample",
    "sample_labels",
    "sample_scores",
    "sandbox_prebuilt",
    "scoring_has_begun",
    "task_folder",
    "void_scores",
]


def sample_labels() -> dict[str, str]:
    if (active := sample_active()) is None:
        return {}
    return {
        "inspect_sample": str(active.sample.id),
        "inspect_epoch": str(active.epoch),
        "inspect_log": active.log_location,
    }


def sample_scores() -> dict[str, object]:
    state = sample_state()
    return {name: score.value for name, score in (state.scores or {}).items()} if state else {}


def fail_sample(error: Exception) -> bool:
    """Ends the running sample with this error, whoever catches it; False if it is too late.

    Inspect would show a tool's SandboxUnavailableError to the model, and then score the sample.
    """
    if (active := sample_active()) is None or active.solve_has_ended:
        return False
    active.sentinel_failed(error)
    return True


def scoring_has_begun() -> bool:
    return (active := sample_active()) is not None and active.solve_has_ended


def void_scores(error: Exception) -> None:
    """For when it is too late for that. Inspect keeps the scores of a sample whose cleanup fails,
    but its metrics pass over one that is not a number."""
    state = sample_state()
    for score in (state.scores or {}).values() if state else ():
        score.value, score.explanation = math.nan, f"Not scored: {error}"


def task_folder(*paths: Path) -> Path | None:
    """The innermost folder that has a loaded task's source file and holds all these paths.

    A provider is told of no task's folder, and runs in the one that the eval was launched from.
    """
    tasks = (task for task in registry_find(lambda info: info.type == "task") if callable(task))
    sources = (getattr(inspect.unwrap(task), "__code__", None) for task in tasks)
    folders = {Path(code.co_filename).parent for code in sources if code}
    holding = [
        folder
        for folder in folders
        if folder.is_absolute() and all(path.is_relative_to(folder) for path in paths)
    ]
    return max(holding, key=lambda folder: len(folder.parts), default=None)
