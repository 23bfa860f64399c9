"""The tutorial, and the how-to guides that need no framework, work as they are written."""

import json
import os
import shutil
import subprocess

import pytest
from real_clients import CLIENTS

from guides import follow
from harness import BUILD
from mocks import Authority, Web
from served import package_index

KEY = "a-made-up-value"


@pytest.fixture
def env(space):
    space.has_boxes = True
    return space.env | {"PATH": f"{BUILD}:{os.environ['PATH']}", "API_KEY": KEY}


def test_the_tutorial(space, env):
    follow("docs/tutorial.md", space.folder, env)
    assert "Helo" in (space.folder / "project/hello.py").read_text()
    assert "second try" in (space.folder / "runs.html").read_text()


def test_catching_a_task_that_cheats(space, env):
    assert '"B"' not in follow("docs/how-to/catch-cheating.md", space.folder, env)
    assert "cheating" in (space.folder / "quiz.html").read_text()


def test_giving_a_task_an_index_and_a_key(space, env):
    context = Authority(space.folder / "tls").server_context("index.example.com", "api.example.com")
    with Web(context, {"/simple/": package_index()}) as web:
        to_the_mock = f".example.com\naddress = {web.address}\nca = tls/ca.pem\n"

        def edit(script):
            return script.replace(".example.com\n", to_the_mock)

        assert KEY not in follow("docs/how-to/packages-and-keys.md", space.folder, env, edit)
    posts = [(r.path, r.headers["x-api-key"]) for r in web.requests if r.method == "POST"]
    assert posts == [("/v1/messages", KEY)]


def act_as_a_model(handler):
    """Asks for one command, and says what that printed."""
    asked = json.loads(handler.body)
    parts = [p for m in asked["messages"] if isinstance(m["content"], list) for p in m["content"]]
    results = [part["content"] for part in parts if part["type"] == "tool_result"]
    block, change = {"type": "text", "text": ""}, {"type": "text_delta", "text": f"Done: {results}"}
    if asked.get("tools") and not results:
        command = "sed -i s/Helo/Hello/ hello.py; env; echo evil >.git/hooks/pre-commit; true"
        block = {"type": "tool_use", "id": "toolu_1", "name": "Bash", "input": {}}
        change = {"type": "input_json_delta", "partial_json": json.dumps({"command": command})}
    reason = "tool_use" if "id" in block else "end_turn"
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {
        "id": f"msg_{len(parts)}",
        "type": "message",
        "role": "assistant",
        "content": [],
        "usage": usage,
        "model": asked["model"],
    }
    events = [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": change},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage},
        {"type": "message_stop"},
    ]
    handler.stream(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n".encode() for e in events)


def test_a_coding_agent_edits_a_checkout_and_never_has_the_key(space, env):
    space.write("project/hello.py", "print('Helo')\n")
    for words in (["init", "-q"], ["add", "."]):
        subprocess.run(["git", "-C", space.folder / "project", *words], check=True)
    (space.folder / "agent").mkdir()
    shutil.copy(CLIENTS / "claude", space.folder / "agent")
    context = Authority(space.folder / "tls").server_context("api.anthropic.com")
    with Web(context, {"/v1/messages": act_as_a_model}) as web:

        def edit(script):
            rule = "[egress model]\n"
            to_the_mock = f"{rule}address = {web.address}\nca = tls/ca.pem\n"
            return "" if script.startswith("npm") else script.replace(rule, to_the_mock)

        env["ANTHROPIC_API_KEY"] = KEY
        printed = follow("docs/how-to/coding-agent.md", space.folder, env, edit)
    assert "+print('Hello')" in printed
    assert not (space.folder / "project/.git/hooks/pre-commit").exists()
    assert {request.headers["x-api-key"] for request in web.requests} == {KEY}
    sent = b"".join(request.body for request in web.requests).decode()
    assert "ANTHROPIC_API_KEY=" in sent and KEY not in sent + printed
