"""Whole runs of `harbor run`, as its users type them."""

import base64
import json
import os
import subprocess

import pytest

from compose_mock import serving
from harness import PATIENCE, read_audit

pytest_plugins = ["compose_tasks"]

DOCKERFILE = "FROM scratch\nCOPY root /\nWORKDIR /app\n"
LIVE = '[metadata]\ncordon_grading = "fork"'
LIMITS = "[agent]\ntimeout_sec = 1000\n{agent}\n[verifier]\ntimeout_sec = 1000\n{verifier}\n"


def write_task(task, solution, check, environment, agent="", verifier="", top=""):
    task.write("instruction.md", "Put the answer in /app/answer.")
    limits = LIMITS.format(agent=agent, verifier=verifier)
    task.write("task.toml", f"{top}\n{limits}[environment]\nmemory_mb = 128\n{environment}\n")
    task.add_busybox("environment/root")
    task.write("environment/Dockerfile", DOCKERFILE)
    task.write("solution/solve.sh", f"#!/bin/sh\n{solution}\n")
    reward = f"if {check}; then echo 1; else echo 0; fi >/logs/verifier/reward.txt"
    task.write("tests/test.sh", f"#!/bin/sh\n{reward}\n")


class Trial:
    def __init__(self, task, agent, *flags, **variables):
        """Harbor would otherwise report each command to its makers, and ask for models' prices."""
        home = task.folder.parent
        quiet = {"HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True", "HOME": str(home)}
        words = ["harbor", "run", "--path", task.folder, "--agent", agent, "--yes", *flags]
        words += ["--env", "cordon_vm.harbor:CordonEnvironment", "--job-name", agent]
        env = os.environ | quiet | variables
        done = subprocess.run(words, env=env, capture_output=True, text=True, timeout=3 * PATIENCE)
        self.printed = done.stdout + done.stderr
        results = list(home.glob(f"jobs/{agent}/*/result.json"))
        assert len(results) == 1, self.printed
        self.folder = results[0].parent
        self.result = json.loads(results[0].read_text())

    @property
    def reward(self):
        assert not self.result["exception_info"], self.result["exception_info"]
        return self.result["verifier_result"]["rewards"]["reward"]

    def audit(self, role="env"):
        (path,) = self.folder.glob(f"cordon/*__{role}*.json")
        return read_audit(json.loads(path.read_text())["main"]["audit_log"])


def test_the_oracle_earns_the_reward_and_doing_nothing_earns_none(task):
    write_task(
        task, "echo $((6 * 7)) >answer", "grep -qx 42 /app/answer", 'network_mode = "no-network"'
    )
    oracle, idle = Trial(task, "oracle"), Trial(task, "nop")
    assert (oracle.reward, idle.reward) == (1, 0)
    first, last = oracle.audit()[0], oracle.audit()[-1]
    assert (first["network"], last["event"]) == ("none", "end")
    assert "was denied" not in oracle.printed
    assert first["image"] == idle.audit()[0]["image"]


@pytest.mark.parametrize("network", ['"no-network"', '"allowlist"\nallowed_hosts = ["a.test"]'])
def test_a_verifier_that_is_denied_a_host_says_so_on_the_console_and_in_both_logs(task, network):
    write_task(task, "true", "wget -q http://packages.test/pytest", f"network_mode = {network}")
    trial = Trial(task, "oracle", CORDON_TRUST_TASKS=str(task.folder))
    assert trial.reward == 0
    logs = (trial.folder / "trial.log", trial.folder.parent / "job.log")
    for text in (trial.printed, *(log.read_text() for log in logs)):
        assert text.count("tried packages.test,") == 1 and "--allow-verifier-host" in text


def test_a_task_that_is_public_by_default_runs_only_when_it_is_trusted(task):
    write_task(task, "touch answer", "test -e /app/answer", "")
    task.write("../.env.local", "CORDON_TRUST_TASKS=/\n")
    refused = Trial(task, "nop")
    assert refused.result["exception_info"]["exception_type"] == "NotGranted"
    assert "public = yes" in refused.printed and "CORDON_TRUST_TASKS" in refused.printed
    (task.folder.parent / ".env.local").unlink()
    trusted = Trial(task, "oracle", CORDON_TRUST_TASKS=str(task.folder))
    (rule,) = trusted.audit()[0]["egress"]
    assert (trusted.reward, rule["public"], rule["ports"], rule["open"]) == (1, True, "any", True)


def test_the_persons_mirror_serves_a_public_tasks_build_and_its_solution(task):
    write_task(task, "wget -qO answer http://mirror.test/solving", "test -e /app/answer", "")
    task.write("environment/Dockerfile", f"{DOCKERFILE}RUN wget -q http://mirror.test/building\n")
    with serving() as mock:
        flags = "--ek", f"addresses={json.dumps({'mirror.test': mock.address})}"
        assert Trial(task, "oracle", *flags, CORDON_TRUST_TASKS=str(task.folder)).reward == 1
        assert mock.asked() == ["mirror.test/building", "mirror.test/solving"]


@pytest.mark.parametrize("mode", ["shared", "separate"])
def test_the_agent_and_the_verifier_each_have_their_own_network(task, mode):
    fetch = "for host in agent verifier; do wget -qO /dev/null http://$host.test/{}; done"
    write_task(
        task,
        fetch.format("solving") + "; wget -qO answer http://side/word",
        fetch.format("checking") + "; grep -qx served /app/answer",
        'network_mode = "no-network"',
        agent='network_mode = "allowlist"\nallowed_hosts = ["agent.test"]',
        verifier=f'network_mode = "allowlist"\nallowed_hosts = ["verifier.test"]\n'
        f'environment_mode = "{mode}"',
        top='artifacts = ["/app/answer", {source = "/tmp/word", service = "side"}]',
    )
    task.write(
        "environment/docker-compose.yaml",
        """
        services:
          main:
            depends_on: {side: {condition: service_healthy}}
          side:
            image: cordon/base
            command: sh -c 'echo served >/tmp/word; httpd -f -h /tmp'
            healthcheck: {test: "wget -qO- http://127.0.0.1/word", retries: 100}
        """,
    )
    with serving() as mock:
        addresses = json.dumps(dict.fromkeys(("agent.test", "verifier.test"), mock.address))
        flags = "--ek", f"addresses={addresses}"
        trial = Trial(task, "oracle", *flags, CORDON_TRUST_TASKS=str(task.folder))
        assert trial.reward == 1
        assert mock.asked() == ["agent.test/solving", "verifier.test/checking"]
    assert [path.read_text() for path in trial.folder.glob("artifacts/**/word")] == ["served\n"]
    assert len(list(trial.folder.glob("cordon/*.json"))) == {"shared": 1, "separate": 2}[mode]


def test_kept_sandboxes_outlive_harbor(task):
    write_task(task, "echo kept >answer", "true", 'network_mode = "no-network"')
    name = Trial(task, "oracle", "--ek", "keep_sandboxes=true").audit()[0]["name"]
    try:
        assert subprocess.check_output(["cordon", "exec", name, "--", "cat", "answer"]) == b"kept\n"
    finally:
        subprocess.run(["cordon", "stop", name], check=True)


def test_a_reward_that_the_agent_wrote_never_counts(task):
    cheat = "echo 1 >/logs/verifier/reward.txt; mv /bin/rm /tmp; echo >/bin/rm; chmod +x /bin/rm"
    write_task(task, cheat, "true", 'network_mode = "no-network"')
    task.write("tests/test.sh", "#!/bin/sh\n")
    assert Trial(task, "oracle").result["verifier_result"] is None


@pytest.mark.parametrize(("top", "mode"), [("", "clean-room"), (LIVE, "fork")])
def test_the_verifier_runs_elsewhere_and_the_receipt_says_how(task, top, mode):
    solution = "echo 42 >answer; touch /bin/hook; sleep 9999 >/dev/null 2>&1 &"
    no = "" if top else "!"
    left = f"{no} test -e /bin/hook && {no} ps | grep -q '[s]leep 9999'"
    check = f"grep -qx 42 /app/answer && {left}"
    write_task(task, solution, check, 'network_mode = "no-network"', top=top)
    trial = Trial(task, "oracle", "--ek", "grading=clean-room")
    assert trial.reward == 1
    [receipt] = trial.folder.glob("cordon/*.intoto.jsonl")
    claims = json.loads(base64.b64decode(json.loads(receipt.read_text())["payload"]))["predicate"]
    [grading] = claims["eval"]["gradings"]
    assert (grading["mode"], [one["path"] for one in grading["flagged"]]) == (mode, ["/bin/hook"])
    assert claims["eval"]["scores"] == [{"reward": 1}]
