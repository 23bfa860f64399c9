"""The manual's shell examples, run as they are printed.

Other suites have those that need an engine, a registry, a framework or a server.
"""

import json
import os
import re

import pytest

from harness import BUILD, ROOT, read_audit

PATCH = "--- a/file\n+++ b/file\n@@ -1 +1 @@\n-old\n+new\n"
LINK = "[link lan]\nname = {}\n"


def block(page, words):
    blocks = re.findall(r"^```\w*\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
    [found] = [text for text in blocks if words in text]
    return found


@pytest.fixture
def shell(space):
    """Beside the README's policy, as task.ini, and what that names."""
    space.write("task.ini", block("README.md", "[canary answers]"))
    space.write("task/file", "old\n")
    space.env |= {"PATH": f"{BUILD}:{os.environ['PATH']}", "API_KEY": "a-made-up-value"}
    return lambda script: space.call(["bash", "-eo", "pipefail", "-c", script]).ok()


def test_the_readmes_first_commands(space, shell):
    space.write("README.md", "one\ntwo\n")
    printed = shell(block("README.md", "cordon fork")).out.splitlines()
    assert printed[:3] == ["42", "box", "2 /tmp/README.md"]
    assert len(printed) == 5
    assert shell("cordon ls -q").out == ""


def test_the_readmes_policy_is_explained_verified_and_reported(space, shell):
    printed = shell(block("README.md", "cordon explain").partition("\n\n")[0]).out
    assert "api.example.com" in printed
    page = (space.folder / "runs.html").read_text()
    logs = space.folder.glob("home/**/*.jsonl")
    assert [read_audit(log)[0]["run"] in page for log in logs] == [True, True]


def test_a_patch_goes_in_and_its_changes_come_out(space, shell):
    space.write("change.patch", PATCH)
    shell(block("docs/sandboxes.md", "cordon cp").replace("-- sh", "-- sh <<<exit"))
    assert "-old\n+new\n" in (space.folder / "fix.patch").read_text()
    assert json.loads((space.folder / "result.json").read_text())["outcome"] == "stopped"


def test_a_snapshot_is_restored(shell):
    shell("cordon start --name box -p task.ini; cordon exec box -- touch /work/step-12")
    shell(block("docs/snapshots.md", "cordon restore"))
    assert shell("cordon exec retry -- ls /work").out == "file\nstep-12\n"


def test_a_log_is_listed_shown_verified_and_reported(space, shell):
    shell("cordon start --name box --label suite=nightly; cordon stop --result result.json box")
    assert "stopped" in shell(block("docs/audit-commands.md", "cordon audit ls")).out
    assert "nightly" in (space.folder / "report.html").read_text()


def test_policies_are_explained(space, shell):
    for name in ("solver", "grader"):
        space.write(f"{name}.ini", LINK.format(name))
    shell(block("docs/explain.md", "--strict"))
    assert "grader" in (space.folder / "paths.svg").read_text()


def test_policies_are_verified(shell):
    assert (
        shell(block("docs/verify.md", "cordon verify")).out.count("The sandbox is as declared") == 2
    )


def test_a_group_starts(space, shell):
    for name in ("web", "client"):
        space.write(f"{name}.ini", LINK.format(name))
    assert shell(block("docs/network.md", "--name eval")).out == "eval.web\neval.client\n"


def test_a_rule_is_switched(space, shell):
    space.write("mirror.ini", block("docs/network.md", "[egress mirror]"))
    shell("cordon start --name box -p mirror.ini --audit log")
    shell(block("docs/network.md", "cordon egress") + "cordon stop box")
    records = read_audit(space.folder / "log")
    assert [record["open"] for record in records if record["event"] == "egress"] == [False, True]
