"""A model API's own clients, unchanged, under configs/coding-agent.ini. clients/fetch gets them."""

import json
import secrets

import pytest

from harness import BUILD, ROOT
from mocks import Authority, Web

CLIENTS = BUILD / "tests/clients"
KEY = f"key-{secrets.token_hex(16)}"

PYTHON = "[input client]\nfrom = {}/python\npath = /client\n"
NODE = "[input client]\nfrom = {0}/node\npath = /client\n"
NODE += "[input modules]\nfrom = {0}/node/share\npath = /usr/share/nodejs\n"


def answer(handler):
    if handler.headers["X-Api-Key"] != KEY:
        return handler.reply(b"{}", 401)
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": "1", "type": "message", "role": "assistant", "content": [], "usage": usage}
    events = [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        *(
            {
                "type": "content_block_delta",
                "index": 0,
                "delta": {"type": "text_delta", "text": text},
            }
            for text in ("forty", "-two\n")
        ),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]
    texts = (f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    return handler.stream(text.encode() for text in texts)


@pytest.mark.parametrize(
    "inputs, agent",
    [
        (PYTHON, "python3 /client/agent.py"),
        (NODE, "LD_LIBRARY_PATH=/client/lib /client/node /client/agent.mjs"),
    ],
    ids=["Python", "Node"],
)
def test_an_agent_asks_a_model_with_a_key_that_it_never_has_and_returns_a_patch(
    space, inputs, agent
):
    space.write("repo/answer.txt", "unknown\n")
    space.env["MODEL_API_KEY"] = KEY
    context = Authority(space.folder / "tls").server_context("api.example.com")
    with Web(context, {"/v1/messages": answer}) as api:
        header = "[egress model]\n"
        policy = (ROOT / "configs/coding-agent.ini").read_text() + inputs.format(CLIENTS)
        policy = policy.replace(header, f"{header}address = {api.address}\nca = tls/ca.pem\n")
        flags = ["--input", "repo=repo", "--output", "fix=fix.patch", "-w", "/work"]
        run = space.run(f"env; {agent}", policy, flags).ok()

    assert api.asked == ["POST /v1/messages"]
    assert json.loads(api.requests[0].body)["messages"][0]["content"] == "unknown\n"
    assert (space.folder / "fix.patch").read_text().endswith("-unknown\n+forty-two\n")
    assert "MODEL_API_KEY=" in run.out and KEY not in run.out + run.err + str(run.audit)
