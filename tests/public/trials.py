"""One task through the real `harbor`, with its reference solution and with no agent."""

import json
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import host
from needs import Task

AGENTS = ("oracle", "nop")
# For a software CPU. Harbor multiplies a task's time limits, but not those of its health checks.
TIMEOUT_MULTIPLIER = 4
PATIENT_HEALTH = {"start_period": "10m", "timeout": "2m"}


@dataclass(frozen=True)
class Outcome:
    """A trial's rewards, or the error that Harbor gives in their place."""

    rewards: tuple[float, ...]
    error: str | None

    def __str__(self) -> str:
        if self.error:
            return "none written" if self.is_unwritten else self.error
        return ", ".join(f"{reward:g}" for reward in self.rewards)

    @property
    def is_unwritten(self) -> bool:
        """The verifier ran, and left no reward, as one with `set -e` does when its tests fail."""
        return self.error == "RewardFileNotFoundError"

    def is_all(self, reward: float) -> bool:
        return not self.error and set(self.rewards) == {reward}


@dataclass(frozen=True)
class Verdict:
    oracle: Outcome
    nop: Outcome

    @property
    def passed(self) -> bool:
        return self.oracle.is_all(1) and (self.nop.is_all(0) or self.nop.is_unwritten)


def _outcome(result: dict[str, Any]) -> Outcome:
    parts = [result, *(result.get("step_results") or ())]
    errors = (part["exception_info"]["exception_type"] for part in parts if part["exception_info"])
    rewards = (result["verifier_result"] or {}).get("rewards") or {}
    return Outcome(tuple(rewards.values()), next(errors, None))


def job_folder(work: Path, engine: str, task: Task) -> Path:
    return work / "jobs" / engine / task.name


def outcomes(job: Path) -> dict[str, Outcome]:
    """By agent, of the trials that have ended by themselves."""
    results = (json.loads(path.read_text()) for path in job.glob("*/result.json"))
    found = {result["config"]["agent"]["name"]: _outcome(result) for result in results}
    return {agent: one for agent, one in found.items() if one.error != "CancelledError"}


def verdict(job: Path) -> Verdict | None:
    found = outcomes(job)
    return Verdict(**found) if found.keys() == set(AGENTS) else None


def run(
    work: Path,
    engine: str,
    task: Task,
    environment: dict[str, Any],
    agents: tuple[str, ...],
    **variables: str,
) -> None:
    """Does nothing if an earlier run has finished it."""
    job = job_folder(work, engine, task)
    if outcomes(job).keys() >= set(agents):
        return
    shutil.rmtree(job, ignore_errors=True)
    job.parent.mkdir(parents=True, exist_ok=True)
    checked = [name for name, service in task.services.items() if "healthcheck" in service]
    if checked:
        overlay = job.with_name(f"{job.name}.yaml")
        services = {name: {"healthcheck": PATIENT_HEALTH} for name in checked}
        overlay.write_text(json.dumps({"services": services}))
        environment = environment | {"extra_docker_compose": [str(overlay)]}
    config = {
        "jobs_dir": str(job.parent),
        "job_name": job.name,
        "n_concurrent_trials": 1,
        "timeout_multiplier": TIMEOUT_MULTIPLIER,
        "agents": [{"name": agent} for agent in agents],
        "tasks": [{"path": str(task.folder)}],
        "environment": environment,
    }
    (file := job.with_name(f"{job.name}.json")).write_text(json.dumps(config))
    with job.with_name(f"{job.name}.log").open("w") as log:
        subprocess.run(
            [*host.OFFLINE, "harbor", "run", "--yes", "--config", file],
            cwd=work,
            env=host.variables(work) | variables,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
