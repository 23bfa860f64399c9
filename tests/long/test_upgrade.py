"""This build takes over from the release that tests/formats/build-release has built."""

import sys

import pytest

import boxes
from harness import CORDON, ROOT, TOOLS

RELEASE = TOOLS / "release/build/cordon"
POLICY = """
[machine]
cpus = 2
memory = 96M

[input repo]
from = task
path = /work

[output fix]
changes = repo
to = fix.patch

[egress notes]
host = notes.test
port = 80
address = 127.0.0.1:{port}

[canary answers]
path = /srv/answers
"""

pytestmark = pytest.mark.skipif(not RELEASE.exists(), reason="the release is not built")


@pytest.fixture
def policy(space):
    space.write("task/file", "before\n")
    with space.spawn([sys.executable, ROOT / "configs/cases/notes.py", "0"]) as service:
        yield POLICY.format(port=int(service.stdout.readline()))


@pytest.fixture
def older(space, policy):
    """A sandbox of the release, with a file in memory, one on disk and a process."""
    space.program = str(RELEASE)
    box = boxes.start(space, policy)
    box.out("echo kept >/dev/shm/note; echo after >/work/file; sleep 9999 &")
    return box


def assert_goes_on(box):
    assert box.out("cat /dev/shm/note /work/file; pidof sleep | wc -w") == "kept\nafter\n1\n"
    assert box.out("wget -qO- notes.test --post-data hello").endswith("hello\n")


def test_a_snapshot_of_the_release_is_restored_with_all_that_it_held(space, policy, older):
    space.cordon("snapshot", older.name, "old.snapshot").ok()
    older.stop().ok()
    (space.folder / "fix.patch").unlink()

    space.program = CORDON
    renamed = space.chosen(policy.replace("cpus", "hostname = new\ncpus"))
    assert "cannot be renamed" in space.cordon("restore", *renamed, "old.snapshot").err
    box = boxes.restore(space, "old.snapshot", policy)
    assert_goes_on(box)
    [twin] = boxes.fork(box, 1)
    assert twin.exec("cat /srv/answers").ending == (123, "tripwire", "host")
    box.stop().ok()
    assert "-before\n+after\n" in (space.folder / "fix.patch").read_text()


def test_a_sandbox_that_the_release_started_is_used_forked_and_stopped(space, older):
    space.program = CORDON
    assert_goes_on(older)
    assert_goes_on(*boxes.fork(older, 1))
    assert older.stop().ending == (0, "stopped", "host")
    assert space.run(["true"]).ok().result["boot"] == "template"
