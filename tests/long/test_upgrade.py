"""This build takes over from each release that tests/formats/build-release has built."""

import json
import re
import shutil
import sys

import pytest

import boxes
from formats.test_released import known_then
from harness import CORDON, OWN_KERNEL, ROOT, TOOLS
from images.making import file, tar

RELEASES = TOOLS / "releases"
FORMAT_2 = b"cordon snapshot\n\2\0\0\0"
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

pytestmark = pytest.mark.skipif(not RELEASES.exists(), reason="the releases are not built")


@pytest.fixture(params=["c03ff57", "d80da54"])
def release(request):
    return RELEASES / request.param


@pytest.fixture
def policy(space):
    space.write("task/file", "before\n")
    with space.spawn([sys.executable, ROOT / "configs/cases/notes.py", "0"]) as service:
        yield POLICY.format(port=int(service.stdout.readline()))


@pytest.fixture
def older(space, policy, release):
    """A sandbox of the release, with a file in memory, one on disk and a process."""
    space.program = str(release / "build/cordon")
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


def test_a_snapshot_with_a_users_kernel_is_restored(space, policy):
    shutil.copy(OWN_KERNEL, space.folder / "mine")
    space.program = str(RELEASES / "d80da54/build/cordon")
    older = boxes.start(space, policy.replace("cpus", "kernel = mine\ncpus"))
    older.out("echo kept >/dev/shm/note; echo after >/work/file; sleep 9999 &")
    space.cordon("snapshot", older.name, "old.snapshot").ok()
    older.stop().ok()
    (space.folder / "fix.patch").unlink()
    with (space.folder / "old.snapshot").open("rb") as snapshot:
        assert FORMAT_2 in snapshot.read(32)

    space.program = CORDON
    assert_goes_on(box := boxes.restore(space, "old.snapshot", policy))
    box.stop().ok()
    assert "-before\n+after\n" in (space.folder / "fix.patch").read_text()


def test_its_store_and_its_logs_open_whole(space, release, older):
    space.write("root.tar", tar(file("note", "stored")))
    stored = json.loads(
        space.cordon("image", "import", "--json", "root.tar", "team/app:1").ok().out
    )
    ended = older.stop().ok().result

    space.program = CORDON
    [listed] = json.loads(space.cordon("image", "ls", "--json", "team/app:1").ok().out)
    assert stored.items() <= listed.items()
    space.write("app/Dockerfile", "FROM cordon/base\nCOPY --from=team/app:1 /note /\n")
    space.cordon("image", "build", "app", "app").ok()
    assert space.run("cat /note", flags=["--image", "app"]).ok().out == "stored"
    head = ["--head", ended["audit_hash"], ended["audit_log"]]
    assert (
        json.loads(space.cordon("audit", "verify", "--json", *head).ok().out)["state"] == "complete"
    )
    assert "sleep 9999" in space.cordon("audit", "show", ended["audit_log"]).ok().out


def test_its_policies_mean_what_they_did(space, release):
    """Those that it came with, and those of its manual that it took by themselves."""
    pages = "".join(
        page.read_text() for page in [release / "README.md", *release.glob("docs/*.md")]
    )
    blocks = re.findall(r"^```ini\n(.*?)^```", pages, re.M | re.S)
    paths = [space.write(f"{number}.ini", text) for number, text in enumerate(blocks)]
    compared = 0
    for path in [*paths, *release.glob("configs/**/*.ini")]:
        words = ["explain", "--json", "--no-scan", path]
        if (then := space.call([release / "build/cordon", *words])).status == 0:
            listing, now = (
                json.loads(run.out)["sandboxes"] for run in (then, space.cordon(*words).ok())
            )
            assert known_then(now, listing) == listing
            compared += 1
    assert compared >= 10
