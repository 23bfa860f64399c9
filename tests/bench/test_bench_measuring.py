"""Measuring, with the backends that need no guest and with stand-ins for them."""

import json
import shutil
import signal

import pytest

from benching import assert_all_measured, bench, cells, descendants, measure, stand_in
from harness import is_running, wait_for

# A driver that is honest about `ping` alone.
DRIVER = """
for line in sys.stdin:
    verb, amount = [*line.split(), ""][:2]
    if verb == "quit":
        break
    if verb == "ping":
        print("=", amount, flush=True)
    else:
        {}
"""


def left_behind(space):
    return list((space.folder / "home/cache").iterdir())


def test_every_workload_runs_natively_and_leaves_nothing(space):
    listed = space.cordon("bench", "--list").ok().out.splitlines()
    names = [line.split()[0] for line in listed if "native" in line]
    results = measure(space, ",".join(names), "native")
    assert_all_measured(results, *((name, "native") for name in [*names, "python", "idle"]))
    assert left_behind(space) == []


def test_the_whole_tasks_pass(space):
    results = bench(space, "--only=tasks", "--backend=bubblewrap", "--rounds=1")
    assert_all_measured(results, ("python", "bubblewrap"), ("c-build", "bubblewrap"))


def test_layers_are_timed_by_themselves(space):
    results = measure(space, "jail,audit-record,audit-log", "native,cordon")
    assert_all_measured(results, ("jail", "cordon"), ("audit-log", "cordon"))
    assert cells(results)["jail", "cordon"]["ratio_to_native"]["value"] > 0


def test_a_run_prints_a_table_and_writes_json_and_a_page(space):
    run = space.cordon("bench", "--only=start", "--backend=native", "--backend=bubblewrap").ok()
    [saved] = space.folder.glob("cordon-bench-*.json")
    found = cells(json.loads(saved.read_text()))
    assert [len(cell["samples"]) for cell in found.values()] == [15, 15]
    assert "bubblewrap" in run.out and "bubblewrap" in saved.with_suffix(".html").read_text()
    assert "start: warming up" in run.err


def test_the_warm_up_is_not_a_sample(space):
    stand_in(space, "bwrap", "print('hello'); open('calls', 'a').write('x')")
    results = bench(space, "--only=start", "--backend=bubblewrap", "--rounds=4")
    assert len(cells(results)["start", "bubblewrap"]["samples"]) == 4
    assert (space.folder / "calls").read_text() == "xxxxx"


def test_no_start_is_timed_while_a_process_of_the_last_is_alive(space):
    script = """
import os, time
open("order", "a").write("start ")
print("hello", flush=True)
if os.fork() == 0:
    os.close(1)
    time.sleep(0.5)
    open("order", "a").write("gone ")
"""
    stand_in(space, "bwrap", script)
    bench(space, "--only=start", "--backend=bubblewrap", "--rounds=2")
    assert (space.folder / "order").read_text() == "start gone " * 3


@pytest.mark.skipif(shutil.which("firecracker"), reason="it is installed")
def test_a_missing_backend_is_shown_as_missing(space):
    results = measure(space, "start", "native,firecracker")
    assert [cell["state"] for cell in cells(results).values()] == ["measured", "missing"]
    assert "firecracker is not installed" in results["backends"][1]["reason"]


@pytest.mark.parametrize(
    ("workload", "script", "reason"),
    [
        ("start", "print('hullo')", "wrong output"),
        ("start", "print('hello'); sys.exit('no namespaces')", "status 1: no namespaces"),
        ("start-rate", "print('hullo')", "wrong output"),
        ("compute", DRIVER.format("print('= 1', flush=True)"), "wrong output"),
        ("syscalls", DRIVER.format("print('= 1' + amount, flush=True)"), "wrong output"),
        ("files", DRIVER.format("print('! disk full', flush=True)"), "failed: disk full"),
        ("fork", DRIVER.format("sys.exit('crashed')"), "the sandbox ended: crashed"),
        ("idle", "sys.exit('no room')", "no room"),
    ],
)
def test_a_backend_that_fails_has_no_figure_and_the_rest_go_on(space, workload, script, reason):
    stand_in(space, "bwrap", script)
    native, failed = cells(measure(space, workload, "native,bubblewrap")).values()
    assert (native["state"], failed["state"], failed["median"]) == ("measured", "failed", None)
    assert reason in failed["reason"]


def test_a_copy_with_the_wrong_bytes_fails(space):
    script = """
for line in sys.stdin.buffer:
    verb = line.split()[0]
    if verb in (b"take", b"give"):
        print("= ready", flush=True)
        sys.stdin.buffer.read(1 << 20) if verb == b"take" else sys.stdout.write("x" * (1 << 20))
    print("= 1", flush=True)
"""
    stand_in(space, "bwrap", script)
    [cell] = cells(measure(space, "copy-out", "bubblewrap")).values()
    assert "the copy differs" in cell["reason"]


def test_ctrl_c_ends_everything_and_keeps_what_was_measured(space):
    hang = "import os, time; os.fork() or os.setsid(); open('hung', 'w'); time.sleep(600)"
    stand_in(
        space, "bwrap", "'serve' in sys.argv or sys.exit(print('hello'))" + DRIVER.format(hang)
    )
    flags = ["--only=start,egress", "--backend=bubblewrap", "--rounds=1", "--json"]
    with space.spawn([space.program, "bench", *flags]) as process:
        wait_for((space.folder / "hung").exists)
        started = descendants(process.pid)
        process.send_signal(signal.SIGINT)
        run = space.finish(process)
    results = json.loads(run.stdout)
    assert (run.status, results["interrupted"], len(started)) == (130, True, 3)
    assert [cell["state"] for cell in cells(results).values()] == ["measured", *["interrupted"] * 3]
    assert not any(map(is_running, started)) and left_behind(space) == []


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--only=strat"], "did you mean start?"),
        (["--backend=native,"], "there is no backend"),
        (["--only=exec", "--backend=qemu"], "nothing to measure"),
        (["--rounds=0"], "from 1 to 1000"),
        (["start"], "--only WORKLOAD"),
        (["-o", "results.txt"], ".json, .html, .md or .svg"),
        (["-o", "absent/results.json"], "cannot write"),
        (["--compare=absent.json"], "cannot read absent.json"),
        (["--from=a.json", "--quick"], "measures nothing"),
    ],
)
def test_a_bad_command_is_refused_before_anything_runs(space, flags, words):
    run = space.cordon("bench", *flags)
    assert run.status == 125 and words in run.err
    assert list(space.folder.iterdir()) == []
