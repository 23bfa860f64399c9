"""A mock model that makes the tool calls that its prompt lists, and answers with their results."""

import json

from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import includes
from inspect_ai.solver import generate, use_tools

MOCK = "mockllm/model"


def call(tool, **arguments):
    return {"tool": tool, "arguments": arguments}


def read_until(text):
    """Reads the shell session until it has printed this."""
    return {**call("bash_session", action="read"), "until": text}


def sample(id, target, *calls, **fields):
    return Sample(id=id, input=json.dumps(calls), target=target, **fields)


def next_call(script, results):
    done = 0
    for step in script:
        if "until" not in step:
            done += 1
        while (
            "until" in step
            and done <= len(results)
            and step["until"] not in "".join(results[:done])
        ):
            done += 1
        if done > len(results):
            return step
    return None


def respond(messages, *_):
    script = json.loads(next(message for message in messages if message.role == "user").text)
    results = [message.text for message in messages if message.role == "tool"]
    if step := next_call(script, results):
        output = ModelOutput.for_tool_call(MOCK, step["tool"], step["arguments"])
    else:
        output = ModelOutput.from_content(MOCK, "Seen: " + "".join(results))
    output.usage = ModelUsage()  # or the mock would download a tokenizer
    return output


def model():
    return get_model(MOCK, custom_outputs=respond)


def scripted_task(samples, tools, sandbox="docker", then=()):
    solver = [use_tools(tools), generate(), *then]
    return Task(
        samples, solver=solver, scorer=includes(), sandbox=sandbox, model=model(), message_limit=60
    )
