"""The slowest eval, apart from the others so that it can run beside them."""

import json

import pytest

import evals
from evals import scores


def test_the_injected_tools_and_the_agent_bridge_work(tmp_path):
    pytest.importorskip("openai")
    log, _ = evals.run(tmp_path, "tools/task.py@injected", "--sandbox=cordon")
    assert scores(log) == {"injected": "C"}
    answer = json.loads(log.samples[0].metadata["bridged"])
    assert answer["choices"][0]["message"]["content"].startswith("Seen:")
