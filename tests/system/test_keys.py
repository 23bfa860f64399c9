"""Credentials in an input stop the run, and the audit log explains the sandbox."""

import json
import re
import zipfile

import made_kernels
from boxes import fork, start
from credentials import noise, pem
from harness import DEBIAN, read_audit
from repositories import commit, shell

POLICY = "[input repo]\nfrom = task\npath = /work\n"


def test_a_key_left_in_a_repository_stops_the_run_until_the_policy_names_it(space):
    password = noise(20)
    space.write("task/.env", f"DB_PASSWORD={password}\n")
    space.write("task/tests/key.pem", pem())
    stopped = space.run("echo ran", POLICY)
    assert (stopped.ending, stopped.out) == ((125, "error", "host"), "")
    assert [record["event"] for record in stopped.audit] == ["start", "end"]
    assert password not in stopped.err + json.dumps([stopped.result, stopped.audit])

    exclude, _, _, allow = re.findall(r"`((?:exclude|allow) = .*?)`", stopped.err)
    run = space.run("cd /work; find . -type f", f"{POLICY}{exclude}\n{allow}\n").ok()
    assert run.out == "./tests/key.pem\n"
    first, given = run.audit[:2]
    assert [(file["path"], file["allowed"]) for file in given["keys"]["files"]] == [
        ("tests/key.pem", True)
    ]
    explained = space.cordon("explain", "--json", "--no-scan", "policy.ini").ok()
    assert first["explain"] == json.loads(explained.out)


def test_no_allow_lets_in_the_value_of_a_secret(space):
    space.env["KEY"] = value = noise(12)
    space.write("task/notes", f"it is {value}.")
    secret = "[egress api]\nhost = api.test\n[secret KEY]\nfrom = env:KEY\negress = api\n"
    run = space.run("echo ran", f"{secret}{POLICY}allow = *\n")
    assert (run.status, run.out) == (125, "")
    assert "notes has the value of a [secret]" in run.err and value not in run.err
    warnings = run.audit[0]["explain"]["warnings"]
    assert ("input-can-leave", "repo,api") in [(one["id"], one["subject"]) for one in warnings]


def test_a_forks_log_explains_it_as_it_then_is(space):
    space.write("task/notes", "")
    box = start(space, f"{POLICY}[egress api]\nhost = api.test\n[canary c]\npath = /c\n")
    space.cordon("egress", box.name, "close", "api").ok()
    [listing] = fork(box, 1)[0].records("start")[0]["explain"]["sandboxes"]
    assert [(one["name"], one["from"]) for one in listing["inputs"]] == [("repo", None)]
    assert listing["canaries"] == [{"name": "c", "path": "/c"}]
    assert (listing["egress"][0]["open"], listing["shared_pages"]) == (False, "forks")


def test_a_groups_log_has_what_lies_between_its_members(space):
    """Their kernel resets at once, so they are logged and never boot."""
    for name in "ab":
        space.write(f"{name}.ini", "[egress board]\nhost = board.test\n[machine]\nkernel = none\n")
    space.write("none", made_kernels.vmlinux(made_kernels.RESET))
    space.cordon("start", "--audit", "log", "-p", "a.ini", "-p", "b.ini")
    explained = json.loads(
        space.cordon("explain", "--json", "--no-scan", "a.ini", "b.ini").ok().out
    )
    records = read_audit(space.folder / "log")
    assert [one["explain"] for one in records if one["event"] == "start"] == [explained] * 2
    assert "shared-host" in [warning["id"] for warning in explained["warnings"]]


def test_a_key_in_history_or_an_archive_stops_the_run_and_a_build(space):
    space.env["KEY"] = value = noise(12)
    added = commit(space.folder / "task", {".env": f"GITHUB_TOKEN=ghp_{noise(36)}\n", "a": ""})
    commit(space.folder / "task", {".env": None})
    run = space.run("echo ran", POLICY)
    assert (run.status, run.out) == (125, "")
    assert f".env in commit {added[:12]} has a GitHub token: add `history = none`" in run.err
    space.write("task/Dockerfile", "FROM scratch\nCOPY . /\n")
    assert f".env in commit {added[:12]}" in space.cordon("image", "build", "task", "app").err

    with zipfile.ZipFile(space.folder / "task/notes.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("today", f"it is {value}.")
    secret = "[egress api]\nhost = api.test\n[secret KEY]\nfrom = env:KEY\negress = api\n"
    run = space.run("echo ran", f"{secret}{POLICY}allow = *\n")
    assert (run.status, run.out) == (125, "")
    assert "notes.zip/today has the value of a [secret]" in run.err


FUTURE = """
    git tag -a -m first v1 HEAD~; git checkout -qb fix; echo answer >a; git commit -qam answer
    git tag v2; git checkout -q main; echo answer >a; git stash -q; git gc -q
    echo answer | git hash-object -w --stdin; git fetch -q . fix; echo mine >uncommitted
"""
LOOK = """
    git fsck --strict; git status --porcelain; git log --all --reflog --format=%s
    git for-each-ref --format='%(refname)'; git cat-file --batch-all-objects --batch-check | wc -l
    grep -rlE 'answer|heads/fix' .git || echo none
"""


def test_the_past_alone_or_one_commit_goes_in(space):
    commit(space.folder / "task", {"a": "1"}, "first")
    commit(space.folder / "task", {"a": "2"}, "second")
    shell(space.folder / "task", FUTURE)
    inputs = (f"[input {k}]\nfrom = task\npath = /{k}\nhistory = {k}\n" for k in ("past", "none"))
    run = space.run(f"set -e; cd /past; {LOOK} cd /none; {LOOK}", DEBIAN + "".join(inputs)).ok()
    assert run.out.splitlines() == [
        *("?? uncommitted", "second", "first", "refs/heads/main", "refs/tags/v1", "6", "none"),
        *("?? uncommitted", "second", "refs/heads/main", "3", "none"),
    ]


def test_an_exclude_with_a_backslash_stops_the_run_and_an_idle_one_is_told_of(space):
    space.write("task/private/answers.txt", "42")
    for pattern in (r"private\answers.txt", r"private\*.txt"):
        run = space.run("cat /work/private/*", f"{POLICY}exclude = {pattern}\n")
        assert (run.status, run.out, "backslash" in run.err) == (125, "", True)
    run = space.run("true", f"{POLICY}exclude = answer.txt\n").ok()
    assert "`exclude = answer.txt` matches nothing" in run.err
