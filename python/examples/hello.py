"""A first eval, which needs no model: it asks its sandbox what network interfaces it has."""

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import exact
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.util import sandbox


@solver
def list_interfaces() -> Solver:
    async def solve(state: TaskState, generate: Generate) -> TaskState:
        result = await sandbox().exec(["ls", "/sys/class/net"])
        state.output.completion = result.stdout
        return state

    return solve


@task
def hello() -> Task:
    return Task(
        dataset=[Sample(input="Which network interfaces are there?", target="lo")],
        solver=list_interfaces(),
        scorer=exact(),
    )
