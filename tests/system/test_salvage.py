"""What a guest that crashed, or that a tripwire stopped, had written to its disk."""

import os
import signal

import pytest

from harness import events, helper_of, read_until

POLICY = """
[input repo]
from = repo
path = /work
[canary answers]
path = /work/answers
[egress api]
host = api.test
[output fix]
changes = repo
to = fix.patch
[output results]
path = /out
to = results
"""
WORK = "cd /work; echo after >edited; rm removed; mv folder moved; echo noted >/out/log"


@pytest.fixture(autouse=True)
def repo(space):
    for name in ("edited", "removed", "kept", "folder/file"):
        space.write(f"repo/{name}", "before\n")


def changed(space):
    lines = (space.folder / "fix.patch").read_text().splitlines()
    return [line.rpartition(" b/")[2] for line in lines if line.startswith("diff")]


@pytest.mark.parametrize(
    ("end", "ending"),
    [
        ("sync; reboot -f", (125, "guest_crash", "host")),
        ("sync; cat answers", (123, "tripwire", "host")),
    ],
)
def test_outputs_come_back_marked_and_the_status_stays(space, leaves_nothing, end, ending):
    run = space.run(f"{WORK}; {end}", POLICY)
    assert run.ending == ending
    assert (space.folder / "results/log").read_text() == "noted\n"
    assert changed(space) == ["edited", "folder/file", "moved/file", "removed"]
    for output in (*run.result["outputs"], *events(run.audit, "output")):
        assert (output["salvaged"], output["complete"]) == (True, False)
    assert "what had reached its disk is salvaged" in run.err
    for record in events(run.audit, "salvage"):
        assert "net" not in [device["kind"] for device in record["devices"]]
        assert all(device.get("read_only", True) for device in record["devices"])
    assert len(events(run.audit, "salvage")) == 2


def test_a_write_reaches_the_disk_by_itself_or_by_fsync(space):
    script = """
        echo slow >/out/slow; sleep 5; until grep -q '^Dirty: *0 ' /proc/meminfo; do sleep 1; done
        cat /proc/sys/vm/dirty_expire_centisecs
        echo flushed | dd of=/out/flushed conv=fsync; echo up; sleep 999
    """
    with space.start(script, POLICY) as process:
        assert read_until(process.stdout, b"up\n") == b"100\nup\n"
        os.kill(helper_of(process), signal.SIGKILL)
        run = space.finish(process)
    assert run.ending == (125, "error", "host")
    found = {path.name: path.read_text() for path in (space.folder / "results").iterdir()}
    assert (found, changed(space)) == ({"slow": "slow\n", "flushed": "flushed\n"}, [])


def test_a_canary_that_was_moved_into_an_output_stays_unread(space):
    run = space.run(f"{WORK}; mv answers /out/stolen; sync; reboot -f", POLICY)
    assert run.ending == (125, "guest_crash", "host")
    assert "a file that a tripwire watches" in run.result["outputs"][1]["reason"]
    assert not (space.folder / "results/stolen").exists() and "edited" in changed(space)


def test_a_file_that_may_be_torn_is_named_and_not_emptied(space):
    run = space.run(": >/work/edited; echo new >/work/new; sync; reboot -f", POLICY)
    assert changed(space) == ["new"]
    assert run.result["outputs"][0]["left_out"] == [{"path": "edited", "why": "unreadable"}]


def test_a_disk_that_the_task_has_wrecked_gives_nothing_and_says_so(space):
    run = space.run(
        "sync; dd if=/dev/zero of=/dev/vdb bs=4k count=1 conv=fsync; reboot -nf", POLICY
    )
    assert run.ending == (125, "guest_crash", "host")
    assert [output["salvaged"] for output in run.result["outputs"]] == [False, False]
    assert "nothing could be salvaged" in run.err and not (space.folder / "fix.patch").exists()
