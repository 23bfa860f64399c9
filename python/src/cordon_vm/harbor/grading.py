"""What a trial's verifier is given, and what is kept of its verdict."""

import json
import tomllib
from contextlib import suppress
from pathlib import Path

from harbor.models.trial.paths import EnvironmentPaths, TrialPaths

from cordon_vm.errors import Record
from cordon_vm.grading import Tampered
from cordon_vm.sandbox import AsyncSandbox

_PATHS = EnvironmentPaths()
REWARDS = [str(_PATHS.reward_text_path), str(_PATHS.reward_json_path)]
GRADERS = [str(_PATHS.tests_dir), str(_PATHS.verifier_dir)]
_FILES = ["/dev/cordon-init", "files"]
_REWARD_SIZE_MAX = 1 << 16


def begins_verifier(command: str) -> bool:
    """An environment is told of no phase. This is the first command of Harbor's verifier."""
    return command.startswith("rm ") and all(path in command for path in REWARDS)


def needs_live_services(task: Path) -> bool:
    with suppress(OSError), (task / "task.toml").open("rb") as file:
        return bool(tomllib.load(file).get("metadata", {}).get("cordon_grading") == "fork")
    return False


async def remove_rewards(box: AsyncSandbox, trial: TrialPaths) -> None:
    """Harbor's own `rm` is the image's, which the agent may have replaced."""
    for path in REWARDS:
        if not (await box.exec([*_FILES, "remove", "0", path], user="0:0", cwd="/", limit=0)).ok:
            raise Tampered(f"{path} is there before the verifier, and cannot be removed")
    for left in (trial.reward_text_path, trial.reward_json_path):
        left.unlink(missing_ok=True)


def read_reward(trial: TrialPaths) -> Record | None:
    """As Harbor reads it."""
    with suppress(OSError, ValueError, TypeError):
        is_json = trial.reward_json_path.exists()
        with (trial.reward_json_path if is_json else trial.reward_text_path).open() as file:
            text = file.read(_REWARD_SIZE_MAX)
        return dict(json.loads(text)) if is_json else {"reward": float(text)}
    return None
