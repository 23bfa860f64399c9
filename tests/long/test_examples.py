"""The manual's shell examples, run as they are printed: today's, and those of the last release.

Other suites have those that need an engine, a registry, a framework or a server.
"""

import json
import os
import re

import pytest

from harness import BUILD, ROOT, TOOLS, read_audit

RELEASED = TOOLS / "releases/d80da54"
PATCH = "--- a/file\n+++ b/file\n@@ -1 +1 @@\n-old\n+new\n"
LINK = "[link lan]\nname = {}\n"


def blocks_of(*pages):
    return re.findall(
        r"^```\w*\n(.*?)^```", "".join(page.read_text() for page in pages), re.M | re.S
    )


@pytest.fixture(params=[ROOT, RELEASED], ids=["today", "released"])
def block(request):
    if not request.param.exists():
        pytest.skip("the release is not built")

    def find(page, words):
        [found] = [text for text in blocks_of(request.param / page) if words in text]
        return found

    return find


@pytest.fixture
def shell(space, block):
    """Beside the README's policy, as task.ini, and what that names."""
    space.write("task.ini", block("README.md", "[canary answers]"))
    space.write("task/file", "old\n")
    space.env |= {"PATH": f"{BUILD}:{os.environ['PATH']}", "API_KEY": "a-made-up-value"}
    return lambda script: space.call(["bash", "-eo", "pipefail", "-c", script]).ok()


def test_the_readmes_first_commands(space, shell, block):
    space.write("README.md", "one\ntwo\n")
    printed = shell(block("README.md", "cordon fork")).out.splitlines()
    assert printed[:3] == ["42", "box", "2 /tmp/README.md"]
    assert len(printed) == 5
    assert shell("cordon ls -q").out == ""


def test_the_readmes_policy_is_explained_verified_and_reported(space, shell, block):
    printed = shell(block("README.md", "cordon explain").partition("\n\n")[0]).out
    assert "api.example.com" in printed
    page = (space.folder / "runs.html").read_text()
    logs = space.folder.glob("home/**/*.jsonl")
    assert [read_audit(log)[0]["run"] in page for log in logs] == [True, True]


def test_a_patch_goes_in_and_its_changes_come_out(space, shell, block):
    space.write("change.patch", PATCH)
    shell(block("docs/sandboxes.md", "cordon cp").replace("-- sh", "-- sh <<<exit"))
    assert "-old\n+new\n" in (space.folder / "fix.patch").read_text()
    assert json.loads((space.folder / "result.json").read_text())["outcome"] == "stopped"


def test_a_snapshot_is_restored(shell, block):
    shell("cordon start --name box -p task.ini; cordon exec box -- touch /work/step-12")
    shell(block("docs/snapshots.md", "cordon restore"))
    assert shell("cordon exec retry -- ls /work").out == "file\nstep-12\n"


def test_a_log_is_listed_shown_verified_and_reported(space, shell, block):
    shell("cordon start --name box --label suite=nightly; cordon stop --result result.json box")
    assert "stopped" in shell(block("docs/audit-commands.md", "cordon audit ls")).out
    assert "nightly" in (space.folder / "report.html").read_text()


def test_policies_are_explained(space, shell, block):
    for name in ("solver", "grader"):
        space.write(f"{name}.ini", LINK.format(name))
    shell(block("docs/explain.md", "--strict"))
    assert "grader" in (space.folder / "paths.svg").read_text()


def test_policies_are_verified(shell, block):
    assert (
        shell(block("docs/verify.md", "cordon verify")).out.count("The sandbox is as declared") == 2
    )


def test_a_group_starts(space, shell, block):
    for name in ("web", "client"):
        space.write(f"{name}.ini", LINK.format(name))
    assert shell(block("docs/network.md", "--name eval")).out == "eval.web\neval.client\n"


def test_a_rule_is_switched(space, shell, block):
    space.write("mirror.ini", block("docs/network.md", "[egress mirror]"))
    shell("cordon start --name box -p mirror.ini --audit log")
    shell(block("docs/network.md", "cordon egress") + "cordon stop box")
    records = read_audit(space.folder / "log")
    assert [record["open"] for record in records if record["event"] == "egress"] == [False, True]


@pytest.mark.skipif(not RELEASED.exists(), reason="the release is not built")
def test_the_releases_other_examples_are_todays_or_have_their_step_in_the_changelog():
    """The suites that run today's then run those too."""
    then, now = (
        set(blocks_of(top / "README.md", *top.glob("docs/**/*.md"))) for top in (RELEASED, ROOT)
    )
    steps = {"cordon image build": "`cordon image build` now runs", "mount /dev/vdb": "`/dev/vdb`"}
    changelog = (ROOT / "CHANGELOG.md").read_text()
    for gone in then - now:
        assert any(words in gone and step in changelog for words, step in steps.items()), gone
