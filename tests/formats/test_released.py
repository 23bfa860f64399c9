"""This build reads whole what each release stored. Never change a sample to make a test pass.

tests/unit/released_test.c does the same for the snapshots' headers.
"""

import hashlib
import json
import shutil
from pathlib import Path

import pytest

from formats.recording import HERE, explain
from harness import read_audit
from images.making import file, tar
from images.store import Store

RELEASES = sorted(path.parent for path in HERE.glob("*/policy.ini"))


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def samples(request):
    return request.param


def stored(samples, name):
    return json.loads((samples / name).read_text())


def known_then(now, then):
    """`now`, less the fields that have been added since. More rules have their TLS ended now."""
    if isinstance(now, dict) and isinstance(then, dict):
        if then.get("reads_requests") is False:
            now = {**now, "reads_requests": False}
        return {key: known_then(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return [known_then(*pair) for pair in zip(now, then, strict=True)]
    return now


def printed(space, *words):
    return json.loads(space.cordon(*words, "--json").ok().out)


def test_a_policy_and_a_ceiling_with_every_key_mean_what_they_did(space, samples):
    then = stored(samples, "explained.json")["sandboxes"]
    assert known_then(json.loads(explain(space, samples))["sandboxes"], then) == then


def test_an_image_is_listed_whole_and_outlasts_changes_to_its_store(space, samples):
    store = Store(space)
    shutil.copytree(samples / "images", store.path)
    store.add(tar(file("other", "image")), "other")
    store.call("rm", "other").ok()
    space.cordon("prune").ok()

    [then] = stored(samples, "image-ls.json")
    assert known_then(store.images()["sample:1"], then) == then
    assert hashlib.sha256(store.blob(then).read_bytes()).hexdigest() == then["sha256"]
    assert store.files(then) == {"etc": None, "etc/motd": "A stored image.\n"}


def test_an_audit_log_verifies_against_its_results(space, samples):
    heads = [stored(samples, name)["audit_hash"] for name in ("exec-result.json", "result.json")]
    log = samples / "audit.jsonl"
    verdict = printed(space, "audit", "verify", log, *(f"--head={head}" for head in heads))
    assert (verdict["state"], verdict["records"]) == ("complete", len(read_audit(log)))
    assert [head["event"] for head in verdict["heads"]] == ["exit", "end"]


def test_an_audit_log_is_shown_whole(space, samples):
    log = samples / "audit.jsonl"
    shown = space.cordon("audit", "show", "--json", log).ok().out
    assert [json.loads(line) for line in shown.splitlines()] == read_audit(log)
    words = space.cordon("audit", "show", log).ok().out
    for part in ("notes.test", "paste.test", "main.py", "/srv/answers.json", "status 3"):
        assert part in words


def test_an_audit_log_is_listed_and_reported_on(space, samples):
    log, result = samples / "audit.jsonl", stored(samples, "result.json")
    [row] = printed(space, "audit", "ls", log)
    for key in ("id", "name", "labels", "outcome", "exit_code", "reported_by"):
        assert row[key] == result[key]
    [run] = printed(space, "audit", "report", log)["runs"]
    assert (run["concern"], run["chain"]["records"]) == ("alarm", len(read_audit(log)))
    assert run["denials"] == sum(denial["count"] for denial in result["denials"])


def test_the_result_of_a_sandbox_that_ended_before_an_upgrade_is_collected(space, samples):
    entry = Path(space.env["CORDON_HOME"]) / "sandboxes/sample"
    assert printed(space, "ls") == []
    entry.mkdir()
    shutil.copy(samples / "sandbox.json", entry)
    then = {**stored(samples, "sandbox.json"), "state": "ended", "pid": None}
    assert known_then(printed(space, "ls"), [then]) == [then]
    result = space.cordon("stop", "--result", "result.json", "sample").result
    assert known_then(result, then["result"]) == stored(samples, "result.json")


def test_a_benchmarks_results_are_shown_again(space, samples):
    space.cordon("bench", "--from", samples / "bench.json", "-o", "again.json").ok()
    then = stored(samples, "bench.json")
    assert known_then(stored(space.folder, "again.json"), then) == then
