"""Whatever breaks, the outcome is true, the log is valid, and nothing is left."""

import json
import os
import signal
from pathlib import Path

import pytest

import boxes
from harness import (
    EXERCISES,
    MIB,
    events,
    helper_of,
    read_audit,
    read_until,
    resident,
    wait_for,
    with_mounts,
)
from leftovers import cache_of

pytestmark = pytest.mark.usefixtures("leaves_nothing")

OUTPUT = "[output results]\npath = /out\nto = results\n"
HOST_FAILED = (125, "error", "host")


@pytest.mark.parametrize(
    ("lie", "words"),
    [
        ("greet-again", "a message that makes no sense there"),
        ("give-an-order", "a message that makes no sense there"),
        ("exit-out-of-range", "a message that makes no sense there"),
        ("finish-another-job", "a job that was not running"),
        ("give-false-credit", "credit for bytes that it was never sent"),
    ],
)
def test_a_lie_that_can_be_seen_through_ends_the_guest(space, lie, words):
    run = space.run([lie], EXERCISES)
    assert (run.ending, words in run.err) == ((125, "guest_crash", "host"), True)
    assert run.audit[-1]["outcome"] == "guest_crash"


def test_a_lie_that_cannot_be_seen_through_is_marked_as_the_guests_word(space):
    run = space.run(["exit-as-the-host-would"], EXERCISES)
    assert (run.ending, run.result["tripwire"]) == ((123, "exited", "guest"), None)


def test_a_flood_of_attempts_fills_neither_the_log_nor_the_host(space):
    log = space.folder / "log"
    with space.start(["flood-attempts"], EXERCISES, ["--audit", log]) as process:
        wait_for(lambda: log.exists() and log.read_text().count('"attempt"') >= 1000)
        assert sum(resident(process.pid)) <= 4 * MIB
        os.kill(helper_of(process), signal.SIGKILL)
        run = space.finish(process)
    assert (run.ending, len(events(run.audit, "attempt"))) == (HOST_FAILED, 1000)
    assert (len(events(run.audit, "flood")), len(run.result["attempts"])) == (1, 20)


@pytest.mark.parametrize("exercise", ["flood-attempts", "flood-empty-frames"])
def test_a_flood_does_not_defeat_the_time_limit(space, exercise):
    run = space.run([exercise], EXERCISES, ["--timeout", "100ms"])
    assert (run.ending, run.audit[-1]["event"]) == ((124, "timeout", "host"), "end")


def test_a_guest_that_spins_with_interrupts_off_can_be_paused_and_stopped(space):
    box = boxes.start(space, EXERCISES)
    with box.spawn(["spin"]) as process:
        read_until(process.stdout, b"up\n")
        for verb in ("pause", "resume"):
            space.cordon(verb, box.name).ok()
        assert box.stop().ending == (0, "stopped", "host")
        assert space.finish(process).status == 137


@pytest.mark.parametrize(
    ("victim", "task", "machine", "kept"),
    [
        ("copyout", "echo a >/out/a-whole; truncate -s 900M /out/b-cut", "", []),
        ("monitor", ["stall"], EXERCISES, ["a-whole"]),
    ],
    ids=["copyout", "monitor"],
)
def test_a_kill_during_the_copy_out_leaves_no_part_of_a_file(space, victim, task, machine, kept):
    with space.start(task, machine + OUTPUT) as process:
        wait_for(lambda: list(space.folder.glob("results/.cordon-partial-*/b-cut")))
        os.kill(helper_of(process, f"cordon-{victim}"), signal.SIGKILL)
        run = space.finish(process)
    assert (run.ending, os.listdir(space.folder / "results")) == (HOST_FAILED, kept)
    assert f"cordon-{victim} was ended by signal 9" in run.err
    assert [record["complete"] for record in events(run.audit, "output")] == [False]


def test_an_output_that_was_never_begun_names_the_kill_too(space):
    later = "[output later]\npath = /later\nto = later\n"
    with space.start(["stall"], EXERCISES + OUTPUT + later) as process:
        wait_for(lambda: list(space.folder.glob("results/.cordon-partial-*/b-cut")))
        os.kill(helper_of(process, "cordon-monitor"), signal.SIGKILL)
        run = space.finish(process)
    assert "cordon-monitor was ended by signal 9" in run.result["outputs"][1]["reason"]


def test_a_full_disk_under_the_scratch_disk_is_the_hosts_failure(space):
    cache = cache_of(space)
    small = with_mounts(f"mkdir -p {cache}; mount -t tmpfs -o size=4m,mode=700 none {cache}")
    script = "echo up; head -c 16000000 /dev/zero >/fill; sync; echo unharmed"
    run = space.run(script, f"{boxes.SMALL}disk = 64M\n", wrapper=small)
    assert (run.ending, run.out) == (HOST_FAILED, "up\n")
    assert "No space left on device; free" in run.err
    assert [record["from"] for record in events(run.audit, "boot")] == ["cold"]


def test_a_full_disk_under_an_output_keeps_the_files_that_are_whole(space):
    small = with_mounts("mkdir results; mount -t tmpfs -o size=64k none results")
    look = ["sh", "-c", 'status=0; "$@" || status=$?; ls -A results; exit $status', "sh"]
    run = space.run("echo a >/out/a; seq 99999 >/out/b", OUTPUT, wrapper=[*small, *look])
    assert (run.ending, run.out, "No space left" in run.err) == (HOST_FAILED, "a\n", True)


def test_a_full_state_folder_costs_a_sandbox_neither_its_result_nor_its_log(space):
    registry = boxes.start(space, EXERCISES).folder.parent
    script = f"""
        "$0" start -p policy.ini --name box --audit {registry}/.log >/dev/null
        cat /dev/zero >{registry}/.filler 2>/dev/null
        "$0" exec box -- "$(printf %05000d 0)"
        until "$0" ls --json | grep -q '"ended"\\|"gone"'; do sleep 0.1; done
        "$0" stop --json box; cp {registry}/.log log
    """
    small = with_mounts(f"mount -t tmpfs -o size=1m,mode=700 none {registry}")
    result = json.loads(space.call([*small, "sh", "-c", script, space.program]).out)
    assert "cannot write the audit log" in result["reason"]
    assert read_audit(Path(space.folder, "log"))[-1]["hash"] == result["audit_hash"]
