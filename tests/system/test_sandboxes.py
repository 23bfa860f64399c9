"""A sandbox that lasts, from its start to whatever ends it."""

import fcntl
import json
import os
import signal
import time
from pathlib import Path

import pytest

import boxes
from harness import (
    EXERCISES,
    MIB,
    PATIENCE,
    children_of,
    is_running,
    read_audit,
    read_until,
    resident,
    status_of,
    wait_for,
    with_mounts,
)

OUTPUT = "[output results]\npath = /out\nto = results\n"


def processes_of(box):
    supervisor = box.entry["pid"]
    return [supervisor, *children_of(supervisor)]


def test_stop_ends_what_runs_brings_the_outputs_back_and_leaves_nothing(space):
    box = boxes.start(space, OUTPUT, "--name", "box", "--label", "eval=ctf")
    entry, folder, processes = box.entry, box.folder, processes_of(box)
    assert (entry["state"], entry["image"], entry["labels"]) == (
        "running",
        "cordon/base",
        {"eval": "ctf"},
    )
    assert space.cordon("ls").out.split()[4:7] == ["box", "running", "cordon/base"]
    with box.spawn("echo made >/out/file; echo up; sleep 9999", "--result", "exec.json") as process:
        read_until(process.stdout, b"up\n")
        stopped = box.stop()
        assert process.wait(PATIENCE) == 137
    assert stopped.ending == (0, "stopped", "host")
    assert json.loads((space.folder / "exec.json").read_text())["outcome"] == "stopped"
    assert (space.folder / "results/file").read_text() == "made\n"
    events = [record["event"] for record in stopped.audit]
    assert events == ["start", "boot", "exec", "stop", "exit", "output", "end"]
    assert (boxes.listed(space), folder.exists(), is_running(processes[1])) == ([], False, False)
    wait_for(lambda: not is_running(processes[0]))


def test_stop_fails_if_an_output_is_lost_and_goes_on_past_a_name_that_is_wrong(space):
    box = boxes.start(space, f"{OUTPUT}size = 1K")
    box.out("seq 9999 >/out/file")
    assert box.stop().ending == (125, "error", "host")
    other = boxes.start(space)
    run = space.cordon("stop", "nobox", "../..", other.name)
    assert (run.status, boxes.listed(space)) == (125, [])
    assert "there is no sandbox named nobox" in run.err
    assert "../.. cannot be a sandbox's name" in run.err


def test_a_name_is_one_sandboxs_and_a_start_that_fails_leaves_none(space):
    box = boxes.start(space, None, "--name", "box")
    box.out("touch /first")
    taken = space.cordon("start", "--name", "box")
    assert (taken.status, taken.out, "a sandbox named box is running" in taken.err) == (
        125,
        "",
        True,
    )
    box.out("test -e /first")
    failed = space.cordon("start", "--image", "example.com/absent")
    assert (failed.status, failed.out, "there is no image named" in failed.err) == (125, "", True)
    assert space.cordon("ls", "-q").out == "box\n"


def test_a_supervisor_holds_nothing_of_its_caller(space):
    script = 'exec 77>held; name=$("$0" start 2>&1 </dev/zero); echo "$name"'
    box = boxes.Box(space, space.call(["bash", "-c", script, space.program]).ok().out.strip())
    pid = box.entry["pid"]
    held = [os.readlink(f"/proc/{pid}/fd/{fd}") for fd in os.listdir(f"/proc/{pid}/fd")]
    assert [name for name in held if name.endswith(("held", "zero"))] == []
    assert (os.readlink(f"/proc/{pid}/cwd"), os.getsid(pid)) == ("/", pid)


def test_a_start_that_is_killed_before_it_names_its_sandbox_leaves_none(space):
    space.write("task/huge", "")
    os.truncate(space.folder / "task/huge", 1 << 40)
    policy = space.chosen("[input task]\nfrom = task\npath = /work")
    with space.spawn([space.program, "start", *policy]):
        wait_for(lambda: boxes.listed(space))
        assert [entry["state"] for entry in boxes.listed(space)] == ["starting"]
    wait_for(lambda: not boxes.listed(space))


def test_stop_removes_a_sandbox_whose_supervisor_is_killed_after_its_answer(space):
    box = boxes.start(space)
    supervisor, registry = box.entry["pid"], os.open(box.folder.parent, os.O_RDONLY)
    # The supervisor waits for this lock once it has answered.
    fcntl.flock(registry, fcntl.LOCK_SH)
    with space.spawn([space.program, "stop", box.name]) as process:
        wait_for(
            lambda: f"WRITE {supervisor} " in Path("/proc/locks").read_text().partition("->")[2]
        )
        os.kill(supervisor, signal.SIGKILL)
        os.close(registry)
        space.finish(process).ok()
    assert boxes.listed(space) == []


def test_after_its_supervisor_is_killed_every_command_tells_the_truth(space):
    box, kept = boxes.start(space), boxes.start(space)
    entry, folder, processes = box.entry, box.folder, processes_of(box)
    with box.spawn("echo up; sleep 9999") as process:
        read_until(process.stdout, b"up\n")
        os.kill(entry["pid"], signal.SIGKILL)
        cut_off = space.finish(process)
    wait_for(lambda: not any(map(is_running, processes)))
    assert (box.entry["state"], box.entry["pid"]) == ("gone", None)
    refused = box.exec("true")
    assert refused.ending == (125, "error", "host")
    for run in (cut_off, refused):
        assert (run.status, f"the sandbox {box.name} is gone" in run.err) == (125, True)

    assert space.cordon("prune").ok().out == f"{box.name}\n"
    assert os.listdir(folder.parent) == [kept.name]
    assert read_audit(entry["audit_log"])[-1]["event"] == "exec"
    assert kept.out("echo alive") == "alive\n"


def test_at_its_time_limit_a_sandbox_ends_by_itself_and_keeps_its_result(space):
    box = boxes.start(space, f"{OUTPUT}[limits]\ntime = 12s")
    assert box.exec("touch /out/kept; sleep 9999").ending == (124, "timeout", "host")
    wait_for(lambda: box.entry["state"] == "ended")
    assert "ended (timeout)" in space.cordon("ls").out
    assert "is gone: the sandbox reached its time limit" in box.exec("true").err
    stopped = box.stop().ok()
    assert (stopped.result["outcome"], os.listdir(space.folder / "results")) == (
        "timeout",
        ["kept"],
    )
    assert boxes.listed(space) == []


def test_a_panic_is_a_crash_to_the_command_and_stays_in_the_log(space):
    box = boxes.start(space)
    run = box.exec("echo c >/proc/sysrq-trigger; sleep 9999")
    assert run.ending == (125, "guest_crash", "host")
    assert "Kernel panic" in run.err
    wait_for(lambda: box.entry["state"] == "ended")
    assert "Kernel panic" in space.cordon("logs", box.name).ok().out


def test_a_guest_that_does_not_end_a_timed_out_command_is_ended_itself(space):
    box = boxes.start(space, EXERCISES)
    assert box.exec(["hang"], "--timeout", "1").ending == (124, "timeout", "host")
    wait_for(lambda: box.entry["state"] == "ended")
    assert "did not end a job that it was told to kill" in box.entry["result"]["reason"]


def test_a_command_that_cannot_be_logged_does_not_run_and_ends_the_sandbox(space):
    script = """
        "$0" start --name box --audit small/log >/dev/null
        ! cat /dev/zero >small/filler 2>/dev/null
        "$0" exec box -- echo "$(printf %05000d 0)" || echo "refused $?"
    """
    small = with_mounts("mkdir small; mount -t tmpfs -o size=64k none small")
    run = space.call([*small, "sh", "-c", script, space.program])
    assert (run.out, "cannot write the audit log" in run.err) == ("refused 125\n", True)
    wait_for(lambda: boxes.Box(space, "box").entry["state"] == "ended")


def test_a_paused_sandbox_does_nothing_until_it_is_resumed_and_then_has_the_right_time(space):
    box = boxes.start(space, OUTPUT)
    monitor = processes_of(box)[1]
    with box.spawn("echo up; read x; date +%s | tee /out/file", "-i") as process:
        read_until(process.stdout, b"up\n")
        space.cordon("pause", box.name).ok()
        assert (box.entry["state"], status_of(monitor)["State"][0]) == ("paused", "T")
        assert f"run `cordon resume {box.name}` first" in box.exec("true").err
        process.stdin.write(b"\n")
        time.sleep(4)
        resumed = time.time()
        space.cordon("resume", box.name).ok()
        assert resumed - 2 <= int(space.finish(process).ok().out) <= time.time() + 1
    space.cordon("pause", box.name).ok()
    stopped = box.stop().ok()
    assert os.listdir(space.folder / "results") == ["file"]
    assert [r["event"] for r in stopped.audit if r["event"] in ("pause", "resume")] == [
        "pause",
        "resume",
        "pause",
    ]


@pytest.mark.parametrize("flags", [[], ["--cold"]], ids=str)
def test_500_mebibytes_that_the_guest_frees_go_back_to_the_host(space, flags):
    box = boxes.start(space, "[machine]\nmemory = 1200M", *flags)
    monitor = processes_of(box)[1]
    box.out("dd if=/dev/zero of=/dev/shm/big bs=1M count=540")
    taken = resident(monitor)[0]
    box.out("rm /dev/shm/big")
    wait_for(lambda: resident(monitor)[0] <= taken - 500 * MIB)
    assert box.out("head -c 50m /dev/zero | tr '\\0' x >/dev/shm/x; tr -d x </dev/shm/x") == ""


@pytest.mark.parametrize(
    ("number", "status"), [(None, 0), (signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)]
)
def test_an_attached_sandbox_ends_in_order_with_its_command_or_its_stdin(space, number, status):
    start = [space.program, "start", "--attach", *space.chosen(OUTPUT)]
    with space.spawn(start) as process:
        box = boxes.Box(space, read_until(process.stdout, b"\n").decode().strip())
        processes = processes_of(box)
        box.out("echo made >/out/file")
        process.send_signal(number) if number else process.stdin.close()
        assert process.wait(PATIENCE) == status
        wait_for(lambda: not any(map(is_running, processes)))
    assert (space.folder / "results/file").read_text() == "made\n"
    assert [entry["state"] for entry in boxes.listed(space)] == ["ended"] * (status < 0)


def test_an_attached_command_lets_go_of_what_it_is_told_to_keep_and_ends_with_the_rest(space):
    policies = [word for name in "ab" for word in ("-p", space.write(f"{name}.ini", ""))]
    with space.spawn([space.program, "start", "--attach", "--name", "g", *policies]) as process:
        read_until(process.stdout, b"g.b\n")
        process.stdin.write(b"keep g.a\nkeep " + b"x" * 9999 + b"\n")
        read_until(process.stderr, b"not understood")
        space.cordon("stop", "g.b").ok()
        assert process.wait(PATIENCE) == 0
    assert boxes.Box(space, "g.a").out("echo alive") == "alive\n"
