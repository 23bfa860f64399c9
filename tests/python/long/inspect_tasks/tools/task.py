"""Inspect's own tools, in a task that was written for Docker and has no config."""

import json

import anyio
from inspect_ai import task
from inspect_ai.agent import sandbox_agent_bridge
from inspect_ai.solver import solver
from inspect_ai.tool import bash, bash_session, python, text_editor
from inspect_ai.util import sandbox, sandbox_service

from scripted import call, read_until, sample, scripted_task

SETUP = "tr a-z A-Z </data/given.txt >/data/made.txt"
CALLER = """
import sys
sys.path.append("/var/tmp/sandbox-services/adder")
import adder
print("sum", adder.call_adder("add", x=40, y=2))
"""


@task
def plain():
    files = {"/data/given.txt": "from the sample\n", "relative.bin": "data:;base64,AP8="}
    samples = [
        sample("bash", "42", call("bash", command="echo $((6 * 7))")),
        sample("python", "1024", call("python", code="print(2 ** 10)")),
        sample("wrong", "42", call("bash", command="echo $((6 + 7))")),
        sample(
            "files",
            "FROM THE SAMPLE\n 00 ff",
            call("bash", command="cat /data/made.txt; od -An -tx1 relative.bin"),
            files=files,
            setup=SETUP,
        ),
    ]
    return scripted_task(samples, [bash(), python()])


@solver
def use_service():
    async def solve(state, generate):
        async def add(x, y):
            return x + y

        started, answers = anyio.Event(), []
        async with anyio.create_task_group() as tasks:
            serve = ("adder", [add], lambda: bool(answers), sandbox())
            tasks.start_soon(lambda: sandbox_service(*serve, started=started))
            await started.wait()
            answers.append(await sandbox().exec(["python3", "-c", CALLER]))
        state.output.completion = answers[0].stdout + answers[0].stderr
        return state

    return solve


@task
def service():
    return scripted_task([sample("service", "sum 42")], [], then=[use_service()])


@solver
def use_bridge():
    async def solve(state, generate):
        request = {"model": "inspect", "messages": [{"role": "user", "content": "[]"}]}
        async with sandbox_agent_bridge() as bridge:
            url = f"http://127.0.0.1:{bridge.port}/v1/chat/completions"
            patience = ["--retry", "600", "--retry-delay", "1", "--retry-connrefused"]
            answer = await sandbox().exec(
                ["curl", "-s", *patience, "--json", json.dumps(request), url]
            )
        state.metadata["bridged"] = answer.stdout
        return state

    return solve


@task
def injected():
    calls = [
        call("text_editor", command="create", path="/tmp/note", file_text="old words\n"),
        call("text_editor", command="str_replace", path="/tmp/note", old_str="old", new_str="new"),
        call("bash_session", action="type_submit", input="cd /tmp; kept=$(cat note)"),
        call("bash_session", action="type_submit", input='echo "$PWD:$kept:$((6 * 7))"'),
        read_until(":42"),
    ]
    tools = [text_editor(timeout=600), bash_session(timeout=600)]
    return scripted_task(
        [sample("injected", "/tmp:new words:42", *calls)], tools, then=[use_bridge()]
    )
