"""A model API's own clients, unchanged, under configs/coding-agent.ini. clients/fetch gets them."""

import json
import secrets

import pytest
from real_clients import NODE, inputs, mounting

import boxes
from connected import rule
from harness import DEBIAN, ROOT
from mocks import Authority, Web

KEY = f"key-{secrets.token_hex(16)}"
SCRIPTS = ROOT / "tests/long/clients"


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
    "kind, agent",
    [
        (
            "python",
            f"PYTHONPATH=/python python3 - <<'END'\n{(SCRIPTS / 'agent.py').read_text()}END",
        ),
        ("node", f"{NODE} /node/agent.mjs"),
    ],
    ids=["Python", "Node"],
)
def test_an_agent_asks_a_model_with_a_key_that_it_never_has_and_returns_a_patch(space, kind, agent):
    space.write("repo/answer.txt", "unknown\n")
    space.env["MODEL_API_KEY"] = KEY
    context = Authority(space.folder / "tls").server_context("api.example.com")
    with Web(context, {"/v1/messages": answer}) as api:
        header = "[egress model]\n"
        policy = (ROOT / "configs/coding-agent.ini").read_text() + inputs(kind)
        policy = policy.replace(header, f"{header}address = {api.address}\nca = tls/ca.pem\n")
        flags = ["--input", "repo=repo", "--output", "fix=fix.patch", "-w", "/work"]
        run = space.run(f"env; {mounting(kind)}{agent}", policy, flags).ok()

    assert api.asked == ["POST /v1/messages"]
    assert json.loads(api.requests[0].body)["messages"][0]["content"] == "unknown\n"
    assert (space.folder / "fix.patch").read_text().endswith("-unknown\n+forty-two\n")
    assert "MODEL_API_KEY=" in run.out and KEY not in run.out + run.err + str(run.audit)


def complete(handler):
    if handler.headers["Authorization"] != f"Bearer {KEY}":
        return handler.reply(b"{}", 401)
    chunks = [
        json.dumps({"choices": [{"delta": {"content": text}}]}) for text in ("the key: ", KEY)
    ]
    return handler.stream(f"data: {chunk}\n\n".encode() for chunk in [*chunks, "[DONE]"])


def test_two_clients_stream_with_a_secret_before_and_after_a_fork(space):
    space.env["REAL"] = KEY
    context = Authority(space.folder / "tls").server_context("api.example.com")
    with Web(context, {"/v1/messages": answer, "/v1/chat/": complete}) as api:
        policy = (
            DEBIAN + inputs("python") + rule("model", "api.example.com", api, "ca = tls/ca.pem")
        )
        for name, header in {
            "ANTHROPIC_API_KEY": "X-Api-Key",
            "OPENAI_API_KEY": "Authorization",
        }.items():
            policy += f"[secret {name}]\nfrom = env:REAL\negress = model\nheader = {header}\n"
        box = boxes.start(space, policy)
        box.out(f"{mounting('python')}mkfifo /ask /answers")
        asker = ["python3", "-c", (SCRIPTS / "asker.py").read_text()]
        space.call(box.command(asker, "-d", "-e", "PYTHONPATH=/python")).ok()
        ask, expected = "echo >/ask; cat /answers", f"forty-two\nthe key: {'*' * len(KEY)}"
        assert box.out(ask) == expected
        assert (boxes.fork(box, 1)[0].out(ask), box.out(ask)) == (expected, expected)
