"""A task that takes all it can stays within its policy, and the host's memory stays flat."""

import os
import time
from contextlib import suppress
from pathlib import Path

from harness import EXERCISES, MIB, PATIENCE, helper_of, read_until, resident

SMALL = "[machine]\nmemory = 128M\n"
OUTPUT = "[output results]\npath = /out\nto = results\n"


def finish_watched(space, process, memory):
    """Waits for the end, checking all the while what Cordon's processes hold."""
    monitor, samples = helper_of(process), []
    deadline = time.monotonic() + PATIENCE
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError):
            samples.append((*resident(monitor), sum(resident(process.pid))))
        time.sleep(0.5)
    guest, monitors_own, supervisor = map(max, zip(*samples, strict=True))
    assert 0 < guest <= memory
    assert monitors_own <= 2 * MIB
    assert supervisor <= 4 * MIB
    return space.finish(process)


def test_a_fork_bomb_ends_at_its_time_limit_and_its_outputs_come_back(space):
    script = "touch /out/kept; bomb() { while :; do bomb & done; }; (bomb) 2>/dev/null & read x"
    with space.start(script, SMALL + OUTPUT, ["-i", "--timeout", "15s"]) as process:
        run = finish_watched(space, process, 128 * MIB)
    assert run.ending == (124, "timeout", "host")
    assert os.listdir(space.folder / "results") == ["kept"]


def test_a_task_cannot_have_more_processes_than_its_memory_allows(space):
    script = "touch /out/kept; for i in $(seq 1000); do sleep 999 & echo; done"
    run = space.run(script, f"[machine]\nmemory = 64M\n{OUTPUT}")
    assert os.listdir(space.folder / "results") == ["kept"]
    assert "can't fork" in run.err
    assert 50 < len(run.out) < 128


def test_a_memory_hog_is_out_of_memory_and_its_task_keeps_its_status(space):
    hog = "touch /out/kept; dd if=/dev/zero of=/dev/null bs=300M count=1 || exit 2"
    with space.start(hog, SMALL + OUTPUT) as process:
        run = finish_watched(space, process, 128 * MIB)
    assert run.ending == (2, "out_of_memory", "guest")
    assert "raise `memory` under [machine]" in run.err
    assert os.listdir(space.folder / "results") == ["kept"]


def test_a_full_disk_is_the_tasks_to_see_and_takes_no_more_of_the_hosts(space):
    script = "touch /out/kept; cat /dev/zero >/fill; sync; stat -c %s /fill; read x"
    with space.start(script, f"{SMALL}disk = 32M\n{OUTPUT}", ["-i"]) as process:
        filled = int(read_until(process.stdout, b"\n"))
        held = Path(f"/proc/{helper_of(process)}/fd").iterdir()
        (disk,) = (fd.stat() for fd in held if os.readlink(fd).endswith("(deleted)"))
        guest, own = resident(helper_of(process))
        run = space.finish(process, b"\n").ok()
    assert "No space left on device" in run.err
    assert 28 * MIB < filled < 32 * MIB == disk.st_size
    assert (guest <= 128 * MIB, own <= 2 * MIB) == (True, True)
    assert os.listdir(space.folder / "results") == ["kept"]


def test_endless_output_is_cut_at_its_limit_and_said_so(space):
    policy = f"{SMALL}[limits]\noutput = 10K"
    with space.start(["cat", "/dev/zero"], policy, ["--timeout", "10s"]) as process:
        run = finish_watched(space, process, 128 * MIB)
    assert (run.ending, run.stdout) == ((124, "timeout", "host"), bytes(10240))
    assert run.err.count("passed its limit of 10K") == 1
    assert run.result["output_cut"]
    assert run.audit[-2]["stdout_bytes"] > 4 * MIB


def test_a_task_whose_output_is_cut_keeps_its_own_status(space):
    run = space.run("seq 100000; exit 5", "[limits]\noutput = 4B")
    assert (run.ending, run.out, run.result["output_cut"]) == (
        (5, "exited", "guest"),
        "1\n2\n",
        True,
    )


def test_endless_streams_that_nobody_reads_cost_the_host_nothing(space):
    flags = ["-i", "--timeout", "6s"]
    with open("/dev/zero") as zeros, space.start(["yes"], SMALL, flags, stdin=zeros) as process:
        run = finish_watched(space, process, 128 * MIB)
    assert run.status == 124
    assert run.audit[-2]["stdin_bytes"] < MIB


def test_a_flooded_kernel_log_costs_the_host_nothing(space):
    with space.start(["flood-console"], EXERCISES, ["--timeout", "5s"]) as process:
        run = finish_watched(space, process, 16 * MIB)
    assert (run.status, len(run.stderr) < 1000) == (124, True)


def test_an_idle_sandbox_wakes_none_of_cordons_own_threads(space):
    def switches(pid):
        lines = (thread / "status" for thread in sorted(Path(f"/proc/{pid}/task").iterdir()))
        return [path.read_text().split("voluntary_ctxt_switches:", 1)[1] for path in lines]

    def asleep_but_for_the_vcpu():
        before = switches(process.pid) + switches(monitor)
        time.sleep(2)
        after = switches(process.pid) + switches(monitor)
        return sum(old != new for old, new in zip(before, after, strict=False)) <= 1

    with space.start("echo up; read x", flags=["-i"]) as process:
        read_until(process.stdout, b"up\n")
        monitor = helper_of(process)
        assert any(asleep_but_for_the_vcpu() for _ in range(10))
