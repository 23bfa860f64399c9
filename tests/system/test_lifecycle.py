"""However a run ends, it ends whole, and says how."""

import os
import re
import signal

import pytest

from harness import (
    EXERCISES,
    PATIENCE,
    children_of,
    helper_of,
    is_running,
    read_audit,
    read_until,
    status_of,
    wait_for,
)

OUTPUT = "[output results]\npath = /out\nto = results\n"


def logged(space, event):
    log = space.folder / "log"
    return log.exists() and f'"event":"{event}"' in log.read_text()


def test_a_background_child_does_not_hold_the_run(space):
    assert space.run("sleep 9999 & setsid sleep 9999 & echo ok").ok().out == "ok\n"


def test_the_last_output_is_never_lost(space):
    for _ in range(4):
        run = space.run("seq 30000; printf last; printf words >&2").ok()
        assert (run.out.endswith("29999\n30000\nlast"), len(run.out), run.err) == (
            True,
            168898,
            "words",
        )


def test_a_time_limit_ends_the_whole_tree_despite_open_stdin_and_keeps_the_outputs(space):
    escaped = "cd /sys/fs/cgroup; mkdir other; echo 0 >other/cgroup.procs"
    escaped += "; while :; do echo x >>/out/growing; done"
    script = f"trap '' TERM; setsid sh -c '{escaped}' & echo begun; cat"
    policy = f"{OUTPUT}[output again]\npath = /out\nto = again"
    with space.start(script, policy, ["-i", "--timeout", "5"]) as process:
        process.wait(PATIENCE)
        run = space.finish(process)
    assert (run.ending, run.out) == ((124, "timeout", "host"), "begun\n")
    first, second = ((space.folder / name / "growing").read_text() for name in ("results", "again"))
    assert len(first) == len(second) > 0


def test_a_stdout_that_nobody_reads_does_not_defeat_the_time_limit(space):
    with space.start("touch /out/kept; yes", OUTPUT, ["--timeout", "3s"]) as process:
        assert process.wait(PATIENCE) == 124
    assert os.listdir(space.folder / "results") == ["kept"]


def test_the_host_keeps_the_deadline_of_a_guest_that_has_hung(space):
    run = space.run(["hang"], f"{EXERCISES}[limits]\ntime = 3s")
    assert run.ending == (124, "timeout", "host")
    assert "raise `time` under [limits]" in run.err


def test_the_time_limit_covers_the_boot(space):
    run = space.run(["echo", "ran"], "[limits]\ntime = 1ms")
    assert (run.ending, run.out) == ((124, "timeout", "host"), "")


def test_the_third_signal_stops_a_task_that_sits_them_out(space):
    script = "trap 'echo no' TERM; touch /out/kept; echo no; while :; do sleep 1; done"
    with space.start(script, OUTPUT) as process:
        for _ in range(3):
            read_until(process.stdout, b"no\n")
            process.terminate()
        assert space.finish(process).ending == (143, "stopped", "host")
    assert os.listdir(space.folder / "results") == ["kept"]


def test_a_signal_before_the_task_starts_stops_the_run(space):
    space.write("task/huge", "")
    os.truncate(space.folder / "task/huge", 1 << 40)
    policy = "[input task]\nfrom = task\npath = /work"
    with space.start(["true"], policy, ["--audit", "log"]) as process:
        wait_for(lambda: logged(space, "start"))
        process.terminate()
        run = space.finish(process)
    assert run.ending == (143, "stopped", "host")
    assert [record["event"] for record in run.audit] == ["start", "end"]


def test_a_dead_monitor_is_not_the_tasks_failure(space):
    with space.start("echo up; sleep 9999", OUTPUT) as process:
        read_until(process.stdout, b"up\n")
        os.kill(helper_of(process), signal.SIGKILL)
        run = space.finish(process)
    assert run.ending == (125, "error", "host")
    assert "cordon-monitor was ended by signal 9" in run.err
    assert not run.result["outputs"][0]["complete"]


def test_suspending_the_run_suspends_its_guest(space):
    with space.start("echo up; read x; echo $x", flags=["-i"]) as process:
        read_until(process.stdout, b"up\n")
        pids = (process.pid, helper_of(process))
        process.send_signal(signal.SIGTSTP)
        wait_for(lambda: all(status_of(pid)["State"].startswith("T") for pid in pids))
        process.send_signal(signal.SIGCONT)
        assert space.finish(process, b"alive\n").ok().out == "alive\n"


@pytest.mark.parametrize("phase", ["packing", "booting", "running", "copying"])
def test_nothing_outlives_a_killed_run(space, phase):
    space.write("task/file", "")
    os.truncate(space.folder / "task/file", 1 << 40 if phase == "packing" else 1)
    policy = f"[input task]\nfrom = task\npath = /work\n{OUTPUT}size = 1T"
    script = "truncate -s 500G /out/big" if phase == "copying" else "echo up; sleep 9999"
    with space.start(script, policy, ["--audit", "log"]) as process:
        {
            "packing": lambda: helper_of(process, "cordon-scan"),
            "booting": lambda: helper_of(process),
            "running": lambda: read_until(process.stdout, b"up\n"),
            "copying": lambda: helper_of(process, "cordon-copyout"),
        }[phase]()
        helpers = children_of(process.pid)
        process.kill()
    assert len(helpers) == {"copying": 3}.get(phase, 1)
    wait_for(lambda: not any(map(is_running, helpers)))
    assert read_audit(space.folder / "log")[-1]["event"] != "end"
    assert list(space.folder.glob("results/*")) == []
    assert [
        path
        for path in space.folder.glob("home/cache/*")
        if not re.match("blank|templates", path.name)
    ] == []
