"""Tasks for the smallest image, which has no bash."""

import asyncio
from contextlib import suppress

from inspect_ai import task, task_with
from inspect_ai.scorer import Score, accuracy, scorer
from inspect_ai.solver import solver
from inspect_ai.tool import tool
from inspect_ai.util import sandbox

from cordon_vm import SandboxEnded
from cordon_vm.inspect import CordonSandboxEnvironment
from scripted import call, sample, scripted_task

BUILT = ("cordon", "built/Dockerfile")


@tool
def sh(barrier=None):
    async def execute(script: str):
        """Runs a script.

        Args:
            script: The script.
        """
        result = await sandbox().exec(["sh", "-c", script])
        if barrier:
            await barrier.wait()
        return result.stdout + result.stderr

    return execute


@task
def crowd():
    """No sample gets past a call until all twenty have made it."""
    samples = [
        sample(
            n,
            f"[{n}]",
            call("sh", script=f"echo {n} >>/mine"),
            call("sh", script="echo [$(cat /mine)]"),
        )
        for n in range(1, 21)
    ]
    return scripted_task(samples, [sh(asyncio.Barrier(len(samples)))])


@task
def sleepers():
    samples = [sample(n, "never", call("sh", script="sleep 9999")) for n in range(1, 4)]
    return scripted_task(samples, [sh()])


@task
def kept():
    return scripted_task([sample(1, "Seen", call("sh", script="echo evidence >/left"))], [sh()])


@task
def cut_off():
    fetch = call("sh", script="wget -qO- http://packages.test/pytest")
    return scripted_task([sample("asks", "pytest", fetch), sample("quiet", "Seen")], [sh()])


@task
def built():
    return scripted_task([sample(1, "made", call("sh", script="cat /word"))], [sh()], BUILT)


@solver
def crash_unnoticed():
    async def solve(state, generate):
        if state.sample_id == "unnoticed":
            # Past the provider, so that none of its calls sees the crash.
            with suppress(SandboxEnded):
                await sandbox().as_type(CordonSandboxEnvironment).sandbox.exec("reboot -f")
            await asyncio.sleep(400)
        return state

    return solve


@task
def mishaps():
    hog = call("sh", script="dd if=/dev/zero of=/dev/null bs=300M count=1")
    samples = [
        sample("crash", "Seen", call("sh", script="reboot -f")),
        sample("tripwire", "Seen", call("sh", script="cat /srv/answers.json")),
        sample("unnoticed", "Seen"),
        sample("memory", "went on", hog, call("sh", script="echo went on")),
    ]
    return scripted_task(samples, [sh()], ("cordon", "canary.ini"), then=[crash_unnoticed()])


@scorer(metrics=[accuracy()])
def crashing():
    async def score(state, target):
        guest = sandbox().as_type(CordonSandboxEnvironment)
        if state.sample_id != "sound":
            with suppress(Exception):
                await (guest if state.sample_id == "caught" else guest.sandbox).exec(
                    ["reboot", "-f"]
                )
        return Score(value="C" if state.sample_id == "sound" else "I")

    return score


@task
def dying_late():
    samples = [sample(id, "Seen") for id in ("caught", "unnoticed", "sound")]
    return task_with(scripted_task(samples, [sh()]), scorer=crashing())
