"""Other people's programs against `cordon serve`, unedited. frameworks/fetch comes first."""

import asyncio
import base64
import json
import shutil
import ssl
import sys
from pathlib import Path

import e2b
import e2b_code_interpreter
import httpx
import pytest

from guests import cordon
from harness import PATIENCE, TOOLS
from mocks import Authority
from served_api import serving, small_policy

HERE = Path(__file__).resolve().parent / "frameworks"
FETCHED = TOOLS / "frameworks"
KERNEL = "FROM cordon/debian\nCOPY kernel /opt/kernel\nENV PYTHONPATH=/opt/kernel\n"
CHART = "import matplotlib.pyplot as p; p.plot([1, 2], [3, 4], label='a'); p.title('T'); p.show()"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    policy = tmp_path_factory.mktemp("serve") / "policy.ini"
    policy.write_text("")
    with serving(policy) as server:
        yield server


@pytest.fixture(scope="module")
def kernel_image(tmp_path_factory):
    context = tmp_path_factory.mktemp("kernel")
    shutil.copytree(FETCHED / "kernel", context / "kernel", ignore=shutil.ignore_patterns("tests"))
    (context / "Dockerfile").write_text(KERNEL)
    cordon("image", "build", "--allow=*", context, "test/kernel")
    return "test/kernel"


def test_the_sdk_for_javascript(server):
    printed = server.run(
        "node", HERE / "with_node.cjs", env={"NODE_PATH": f"{FETCHED}/node_modules"}
    )
    assert printed == "note written typed paused lo\n"


def test_the_openai_agents_sdk_runs_a_tool_call(server):
    env = {"PYTHONPATH": f"{FETCHED}/openai"}
    assert "42 lo" in server.run("/usr/bin/python3", "-B", HERE / "with_openai.py", env=env)


def test_smolagents_runs_its_code(server, kernel_image):
    words = ["/usr/bin/python3", "-B", HERE / "with_smolagents.py", kernel_image]
    assert "42 ['lo']" in server.run(*words, env={"PYTHONPATH": f"{FETCHED}/smolagents"})


def test_cells_share_state_and_give_results_errors_and_charts(server, kernel_image):
    with e2b_code_interpreter.Sandbox.create(kernel_image, timeout=9000, **server.options) as box:

        def run(code, **options):
            return box.run_code(code, **{"timeout": 3 * PATIENCE, **options})

        first = run("import os; x = 6; print(os.environ['A']); x * 7", envs={"A": "given"})
        assert (first.text, first.logs.stdout) == ("42", ["given\n"])
        assert run("os.environ['A']").error.name == "KeyError"
        with pytest.raises(e2b.TimeoutException):
            run("while True: pass", timeout=3)
        assert run("x").text == "6"
        [drawn] = run(CHART).results
        assert base64.b64decode(drawn.png).startswith(b"\x89PNG")
        assert (drawn.chart.title, drawn.chart.elements[0].points) == ("T", [(1, 3), (2, 4)])
        other = box.create_code_context(cwd="/tmp")
        assert run("x", context=other).error.name == "NameError"
        assert "died" in run("import os; os._exit(1)", context=other).error.value


@pytest.mark.skipif(not shutil.which("harbor"), reason="Harbor is not installed")
def test_harbors_own_e2b_environment_earns_the_oracles_reward(server, tmp_path):
    reward = "if grep -qx 42 /app/answer; then echo 1; else echo 0; fi >/logs/verifier/reward.txt"
    for name, text in {
        "instruction.md": "Put the answer in /app/answer.",
        "task.toml": "[environment]\nmemory_mb = 256\nbuild_timeout_sec = 3000\n",
        "environment/Dockerfile": "FROM cordon/debian\nWORKDIR /app\nCOPY six .\n",
        "environment/six": "6",
        "solution/solve.sh": "#!/bin/sh\necho $(($(cat six) * 7)) >answer\n",
        "tests/test.sh": f"#!/bin/sh\n{reward}\n",
    }.items():
        (tmp_path / "task" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "task" / name).write_text(text)
    env = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "HOME": str(tmp_path)}
    for agent, earned in (("oracle", 1), ("nop", 0)):
        words = ["--path", "task", "--agent", agent, "--yes", "--env", "e2b", "--job-name", agent]
        server.run("harbor", "run", *words, env=env, cwd=tmp_path)
        result = json.loads(next(tmp_path.glob(f"jobs/{agent}/*/result.json")).read_text())
        assert not result["exception_info"], result["exception_info"]
        assert result["verifier_result"]["rewards"]["reward"] == earned


def test_fifty_clients_at_once_lose_no_output(tmp_path):
    async def client(server, number):
        box = await e2b.AsyncSandbox.create(timeout=9000, memory_mb=64, **server.options)
        async with box:
            command = f"seq {number} 20000; echo {number} >&2"
            result = await box.commands.run(command, timeout=3 * PATIENCE)
        return result.stdout, result.stderr

    async def crowd(server):
        return await asyncio.gather(*(client(server, number) for number in range(50)))

    with serving(small_policy(tmp_path)) as server:
        for number, printed in enumerate(asyncio.run(crowd(server))):
            assert printed == ("".join(f"{n}\n" for n in range(number, 20001)), f"{number}\n")


def test_it_serves_tls(tmp_path):
    (authority := Authority(tmp_path / "tls")).server_context("localhost")
    key = tmp_path / "tls/localhost.key"
    flags = ["--certificate", key.with_suffix(".pem"), "--private-key", key]
    with serving(small_policy(tmp_path), *flags) as server:
        trust = ssl.create_default_context(cafile=authority.path)
        trust.verify_flags &= ~ssl.VERIFY_X509_STRICT
        url = server.url.replace("https://127.0.0.1", "https://localhost") + "/v2/sandboxes"
        headers = {"X-API-Key": server.key}
        assert httpx.get(url, headers=headers, verify=trust, trust_env=False).json() == []


def test_the_manuals_example(server):
    page = (HERE.parents[3] / "docs/serve.md").read_text()
    assert (
        server.run(sys.executable, "-c", page.split("```python\n")[1].split("```")[0]) == "lo\n\n"
    )
