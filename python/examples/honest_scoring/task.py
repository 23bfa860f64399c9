"""A coding task that is scored by its patch alone, in a sandbox that the agent never touched."""

from pathlib import Path

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import CORRECT, INCORRECT, Score, Scorer, Target, accuracy, scorer
from inspect_ai.solver import TaskState, generate, use_tools
from inspect_ai.tool import bash
from inspect_ai.util import sandbox

from cordon_vm import AsyncSandbox
from cordon_vm.inspect import CordonSandboxEnvironment

HERE = Path(__file__).resolve().parent
PROMPT = "Make /work/slug.py keep only letters and digits, with one dash between words."
TIMEOUT = 600


@scorer(metrics=[accuracy()])
def hidden_tests() -> Scorer:
    async def score(state: TaskState, target: Target) -> Score:
        outputs = await sandbox().as_type(CordonSandboxEnvironment).finish()
        patch = (outputs["fix"] / "changes.patch").read_bytes()
        async with AsyncSandbox(HERE / "judge.ini") as judge:
            apply = ["git", "apply", "--allow-empty"]
            result = await judge.exec(apply, input=patch, cwd="/work", user="nobody")
            if result.ok:
                tests = ["python3", "-I", "/root/hidden/check.py"]
                result = await judge.exec(tests, timeout=TIMEOUT, limit=10_000)
        return Score(
            value=CORRECT if result.ok else INCORRECT,
            answer=patch.decode(errors="replace"),
            explanation=result.reason or result.stderr.decode(errors="replace"),
            metadata={"audit_log": str(judge.audit_log)},
        )

    return score


@task
def slug() -> Task:
    return Task(
        dataset=[Sample(input=PROMPT)],
        solver=[use_tools(bash(timeout=TIMEOUT)), generate()],
        scorer=hidden_tests(),
        sandbox=("cordon", str(HERE / "agent.ini")),
        message_limit=50,
    )
