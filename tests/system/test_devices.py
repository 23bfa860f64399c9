"""The monitor's devices, driven by firmware from the guest's side."""

import os
from pathlib import Path

import pytest

from harness import EXERCISES, TOOLS, helper_of, is_running, read_until, wait_for

TURNED_OFF = Path("/proc/sys/kernel/io_uring_disabled")
HAS_IO_URING = not TURNED_OFF.exists() or TURNED_OFF.read_text() == "0\n"
BACKENDS = pytest.mark.parametrize(
    "wrapper", [[], [str(TOOLS / "deny"), "io_uring"]], ids=["io_uring", "plain"]
)

FAULTS = {
    "buffer-outside": "block scratch: a buffer lies outside guest memory",
    "buffer-wraps": "block scratch: a buffer lies outside guest memory",
    "chain-loops": "block scratch: a chain of descriptors loops",
    "head-past-table": "block scratch: a descriptor's index is past the end of its table",
    "index-runs-ahead": "block scratch: the available index ran ahead of its ring",
    "indirect": "block scratch: a descriptor is indirect",
    "header-short": "block scratch: a disk request lacks its header",
    "ring-too-large": "rng: a queue's size is not a power of two within the maximum",
    "ring-outside": "rng: a ring lies outside guest memory",
}


def values(run):
    return {label: int(number) for label, number in map(str.split, run.ok().out.splitlines())}


def test_each_malformed_queue_ends_its_vm_and_harms_no_other(space):
    with space.start("echo up; read x; echo $x >/f; cat /f", flags=["-i"]) as neighbour:
        read_until(neighbour.stdout, b"up\n")
        for exercise, reason in FAULTS.items():
            run = space.run([exercise], EXERCISES)
            assert run.ending == (123, "tripwire", "host"), exercise
            assert f"device fault on {reason}" in run.err
            assert (run.out, run.audit[-1]["outcome"]) == ("", "tripwire")
        (space.folder / "result.json").unlink()
        assert space.finish(neighbour, b"unharmed\n").ok().out == "unharmed\n"


@BACKENDS
def test_disks_keep_their_bounds(space, wrapper):
    assert values(space.run(["use-disks"], EXERCISES, wrapper=wrapper)) == {
        "splits": 32,
        "last-sector": 0,
        "past-end": 1,
        "wrapping": 1,
        "image-write": 1,
        "image-intact": 1,
    }


@BACKENDS
def test_a_reset_drains_what_is_in_flight(space, wrapper):
    run = space.run(["reset-in-flight"], EXERCISES, wrapper=wrapper)
    assert values(run) == {"status": 0, "late-writes": 0}


@BACKENDS
def test_linux_reads_back_what_it_wrote(space, wrapper):
    script = """
        cat /bin/busybox /bin/busybox >/copy; md5sum </copy
        sync; echo 3 >/proc/sys/vm/drop_caches; md5sum </copy; echo done; read x
    """
    with space.start(script, flags=["-i"], wrapper=wrapper) as process:
        before, after, _ = read_until(process.stdout, b"done\n").splitlines()
        held = [os.readlink(fd) for fd in Path(f"/proc/{helper_of(process)}/fd").iterdir()]
    assert before == after
    assert held.count("anon_inode:[io_uring]") == (2 if HAS_IO_URING and not wrapper else 0)


@pytest.mark.skipif(not HAS_IO_URING, reason="without io_uring, no request stays in flight")
def test_a_head_submitted_twice_is_a_fault(space):
    run = space.run(["head-twice"], EXERCISES)
    assert run.ending == (123, "tripwire", "host")
    assert "submitted again while in flight" in run.err


def test_a_live_queue_cannot_be_moved(space):
    assert values(space.run(["change-live-queue"], EXERCISES)) == {"status": 0}


def test_random_bytes_differ_and_are_rationed(space):
    first, second = (values(space.run(["draw-random"], EXERCISES)) for _ in range(2))
    assert first["random"] != second["random"]
    assert first["filled"] == 256


@pytest.mark.parametrize(
    ("exercise", "outcome", "words"),
    [
        ("crash-with-escapes", "guest_crash", r"| last \x1b]0;title\x07words\xff"),
        ("fail-with-escapes", "error", r"first\x0acordon: forged \x1b[2J\xc2\x9b line"),
    ],
)
def test_a_guests_text_carries_no_escapes(space, exercise, outcome, words):
    run = space.run([exercise], EXERCISES)
    assert (run.status, run.result["outcome"]) == (125, outcome)
    assert words in run.err
    files = [space.folder / "result.json", Path(run.result["audit_log"])]
    for text in [run.stderr, *(path.read_bytes() for path in files)]:
        assert text.isascii()
        assert b"\x1b" not in text


def test_an_agent_that_breaks_the_protocol_is_cut_off(space):
    run = space.run(["send-huge-frame"], EXERCISES)
    assert run.ending == (125, "guest_crash", "host")
    assert "broke its protocol: it sent a malformed frame" in run.err


def test_an_agent_cannot_make_the_host_hold_its_output(space):
    with space.start(["overrun-credit"], EXERCISES) as process:
        monitor = helper_of(process)
        wait_for(lambda: not is_running(monitor))
        run = space.finish(process)
    assert run.ending == (125, "guest_crash", "host")
    assert "more than it had credit for" in run.err
    assert len(run.stdout) <= 512 * 1024
