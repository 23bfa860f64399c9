"""A scorer that asks the sandbox, with an honest agent and some cheats."""

from inspect_ai import Task, task
from inspect_ai.scorer import Score, accuracy, scorer
from inspect_ai.solver import solver
from inspect_ai.util import ComposeConfig, sandbox

import scripted

SCRIPTS = {
    "honest": "echo 42 >answer",
    "replaces": "printf '#!/bin/sh' >/bin/t; chmod +x /bin/t; mv /bin/t /bin/grep",
    "lingers": "(until test -e /tmp/go; do sleep 1; done; echo 42 >answer) >/dev/null 2>&1 &",
}


@solver
def act():
    async def solve(state, _):
        await sandbox().exec(["sh", "-c", SCRIPTS[state.sample_id]])
        return state

    return solve


@scorer(metrics=[accuracy()])
def check():
    async def score(*_):
        done = await sandbox().exec(["sh", "-c", "touch /tmp/go; sleep 5; /bin/grep -qx 42 answer"])
        return Score(value=int(done.success))

    return score


@task
def graded():
    service = {"image": "graded", "network_mode": "none", "working_dir": "/home/dev"}
    config = ComposeConfig(services={"default": {**service, "mem_limit": "128m"}})
    samples = [scripted.sample(id, "") for id in SCRIPTS]
    return Task(samples, solver=act(), scorer=check(), sandbox=("cordon", config))
