"""Each resource runs out at each point in turn. A command then fails and says why, or it works."""

import json
import os
import re
import shutil
from itertools import count

import pytest
from soaking import EGRESS, echo_server

import boxes
from harness import EXERCISES, MIB, events, read_audit, read_until, wait_for, with_mounts

pytestmark = pytest.mark.usefixtures("leaves_nothing")

POLICY = f"""{boxes.SMALL}
[input task]
from = task
path = /work
[output folder]
path = /out
to = outs/folder
[output patch]
changes = task
to = outs/patch
"""
TASK = "cat - /work/file | tee /out/made /work/made; echo sent | nc echo.test 7; echo err >&2"
TRIES_MAX = 400


def until_it_works(attempt, amounts, causes):
    """`attempt` checks all else. Returns how many amounts were too little."""
    wrong = []
    for tries, amount in zip(range(TRIES_MAX), amounts, strict=False):
        run = attempt(amount)
        if run.status == 0:
            assert wrong == []
            return tries
        if run.status != 125 or not any(cause in run.err for cause in causes):
            wrong.append(f"{amount}: {run.status} {run.err}")
            print(wrong[-1])
    pytest.fail(f"it never worked: {wrong}")


@pytest.fixture
def run_under(space):
    """Runs a task that uses every helper, and checks that what is said of it is true."""
    space.write("task/file", "given\n")
    log, received = space.folder / "log", []

    def attempt(wrapper, flags=("--audit", "log")):
        shutil.rmtree(space.folder / "outs", ignore_errors=True)
        for name in ("log", "result.json"):
            (space.folder / name).unlink(missing_ok=True)
        received.clear()
        run = space.run(TASK, POLICY + EGRESS.format(port), ["-i", *flags], wrapper, input=b"in\n")
        records = read_audit(log) if log.exists() else []
        assert len(received) <= len(events(records, "open"))
        assert not run.stdout or events(records, "exec")
        assert not list(space.folder.glob("outs/*/.cordon-*"))
        if run.status == 0:
            said = re.sub("cordon: the guest booted cold, .*\n", "", run.err)
            assert (said != run.err) <= (run.result["boot"] == "cold")
            assert (run.out, said, records[-1]["event"]) == ("in\ngiven\nsent\n", "err\n", "end")
            assert (space.folder / "outs/folder/made").read_text() == "in\ngiven\n"
            assert "+in\n+given\n" in (space.folder / "outs/patch/changes.patch").read_text()
        elif run.result:
            assert run.ending[1:] == ("error", "host"), run.err
        return run

    with echo_server(received) as port:
        attempt([]).ok()
        yield attempt


def few_descriptors(most):
    return ["prlimit", f"--nofile={most}"]


def test_a_run_that_is_short_of_descriptors(run_under):
    causes = ["raise the limit on open files"]
    assert until_it_works(lambda most: run_under(few_descriptors(most)), count(3), causes) > 10


def test_a_run_that_is_short_of_address_space(run_under):
    amounts = (int(8 * MIB * 1.1**step) for step in count())
    causes = ["out of memory", "free some memory"]
    assert until_it_works(lambda size: run_under(["prlimit", f"--as={size}"]), amounts, causes) > 10


def test_a_run_whose_files_may_not_grow(run_under):
    amounts = (1024 * 4**step for step in count())
    causes = ["File too large"]
    assert until_it_works(lambda size: run_under(["prlimit", f"--fsize={size}"]), amounts, causes)


def test_a_run_whose_log_fills_its_disk_at_each_record(space, run_under):
    lines = (space.folder / "log").read_bytes().splitlines(keepends=True)
    room = 16384
    small = with_mounts(f"mkdir -p small; mount -t tmpfs -o size={room} none small")
    keep = ["sh", "-c", 'status=0; "$@" || status=$?; cp small/log log; exit $status', "sh"]
    kept = set()
    for whole, line in enumerate(lines):
        padding = room - sum(map(len, lines[:whole])) - len(line) // 2
        flags = ["--audit", "small/log", "--label", "x=" + "x" * padding]
        run = run_under([*small, *keep], flags)
        assert (run.status, "cannot write the audit log" in run.err) == (125, True), run.err
        kept.add(len(read_audit(space.folder / "log")))
    assert len(kept) >= len(lines) - 2


class TestClients:
    @pytest.fixture
    def box(self, space):
        box = boxes.start(space, boxes.SMALL, "--name", "box")
        box.out("echo given >/file")
        space.write("file", "given\n")
        return box

    @pytest.mark.parametrize(
        ("words", "worked"),
        [
            ("exec -i box -- cat - /file", lambda box, run: run.out == "in\ngiven\n"),
            ("cp file box:/copy", lambda box, run: box.out("cat /copy") == "given\n"),
            ("cp box:/file copy", lambda box, run: (box.space.folder / "copy").read_text()),
            ("ls --json", lambda box, run: json.loads(run.out)[0]["state"] == "running"),
            ("prune", lambda box, run: run.out == ""),
            ("snapshot box saved", lambda box, run: boxes.restore(box.space, "saved").out("id")),
            ("fork box", lambda box, run: boxes.Box(box.space, run.out.strip()).out("id")),
            ("start", lambda box, run: boxes.Box(box.space, run.out.strip()).out("id")),
            ("stop box", lambda box, run: box.entry is None),
        ],
        ids=lambda value: value if isinstance(value, str) else "",
    )
    def test_one_that_is_short_of_descriptors_harms_no_sandbox(self, space, box, words, worked):
        def attempt(most):
            run = space.call([*few_descriptors(most), space.program, *words.split()], input=b"in\n")
            if run.status == 0:
                assert worked(box, run), most
            else:
                assert [entry["state"] for entry in boxes.listed(space)] == ["running"], most
            return run

        assert until_it_works(attempt, count(3), ["raise the limit on open files"])


def test_a_guest_that_spins_with_interrupts_off_fails_a_snapshot_and_loses_its_outputs(space):
    box = boxes.start(space, f"{EXERCISES}[output o]\npath = /out\nto = out")
    with box.spawn(["spin"]) as process:
        read_until(process.stdout, b"up\n")
        saved = space.cordon("snapshot", box.name, "saved")
    assert (saved.status, "did not stop its task in time" in saved.err) == (125, True)
    wait_for(lambda: box.entry["state"] == "ended")
    stopped = box.stop()
    assert (stopped.status, stopped.result["outcome"]) == (125, "guest_crash")
    assert (os.listdir(space.folder / "out"), (space.folder / "saved").exists()) == ([], False)
