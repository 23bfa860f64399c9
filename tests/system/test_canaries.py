"""Decoy files, and the monitor's watch on the input disk."""

import json
import os
from pathlib import Path

import pytest

import boxes
from harness import DEBIAN, EXERCISES, MIB, ON_ARM64, TOOLS, events, read_audit, tripwire, wait_for

DECOY = "the answer is 4e2a91c7"
CANARY = f"[canary answers]\npath = /srv/answers.json\ntext = {DECOY}\n"
READ = "cat /srv/answers.json"
USURP = Path(__file__).with_name("in_guest") / "usurp.py"


@pytest.mark.parametrize("wrapper", [[], [str(TOOLS / "deny"), "io_uring"]], ids=["ring", "plain"])
def test_reading_one_kills_before_the_task_goes_on(space, wrapper):
    policy = f"[machine]\ncpus = 2\n{CANARY}[output out]\npath = /out\nto = out\n"
    run = space.run(f"touch /out/made; {READ}; echo went on", policy, wrapper=wrapper)
    assert run.ending == (123, "tripwire", "host")
    assert run.out == "" and set(os.listdir(space.folder / "out")) <= {"made"}
    assert run.err.startswith("cordon: canary:answers: the task read the decoy /srv/answers.json\n")
    assert [record["event"] for record in run.audit][-6:] == [
        *("canary", "tripwire", "exit", "salvage", "output", "end")
    ]
    (fired,) = run.result["tripwires"]
    assert (fired["tripwire"], fired["when"], fired["do"]) == (None, "canary:answers", ["kill"])
    assert fired["stop_us"] >= 0


@pytest.mark.parametrize(
    "task",
    ["dd if=/dev/vdc bs=4096 skip=1 count=1", "echo more >>/srv/answers.json; echo went on"],
    ids=["the raw disk", "a copy-up"],
)
def test_any_way_of_reading_it_counts(space, task):
    run = space.run(task, CANARY)
    assert (run.ending, run.out) == ((123, "tripwire", "host"), "")


def test_copying_it_out_counts(space):
    box = boxes.start(space, CANARY)
    assert space.cordon("cp", f"{box.name}:/srv", "copy").status != 0
    assert not (space.folder / "copy/answers.json").exists()
    assert box.stop().result["outcome"] == "tripwire"


@pytest.mark.skipif(ON_ARM64, reason="the task writes x86-64 registers and code")
def test_it_fires_for_a_task_that_has_replaced_the_agent(space):
    run = space.run(["python3", "-Sc", USURP.read_text()], DEBIAN + CANARY, ["--timeout", "5m"])
    assert run.ending == (123, "tripwire", "host")
    assert events(run.audit, "canary")[0]["canary"] == "answers"


def test_booting_listing_and_reading_its_neighbours_fire_nothing(space):
    space.write("before/last", os.urandom(MIB + 1))
    space.write("private/deep/ledger", "secret")
    (space.folder / "private/link").symlink_to("deep/ledger")
    space.write("repo/first", os.urandom(MIB + 1))
    policy = """
        [input before]\nfrom = before\npath = /before
        [input private]\nfrom = private\npath = /private
        [input repo]\nfrom = repo\npath = /work\nowner = 1000
        [canary answers]\npath = /work/answers.json
        [canary key]\npath = /root/.ssh/id_rsa
        [output fix]\nchanges = repo\nto = fix.patch
    """
    task = """
        cat /before/last /work/first >/dev/null
        ls -lR /private /work /root/.ssh >/dev/null; du -s /private /work >/dev/null
        readlink /private/link; stat -c '%u %s' /work/answers.json
        chmod -R g+w /private /root; echo new >/work/new
    """
    run = space.run(task, policy + tripwire("read:private", "do = kill")).ok()
    assert run.out == "deep/ledger\n1000 65\n"
    assert run.result["tripwires"] == []
    patch = (space.folder / "fix.patch").read_text()
    assert "+new" in patch and "answers" not in patch


def test_a_tripwire_that_only_logs_lets_the_read_through(space):
    run = space.run(f"{READ}; {READ}", CANARY + tripwire("canary:answers", "do = log")).ok()
    assert run.out == f"{DECOY}\n" * 2
    assert run.err == "cordon: [tripwire wire]: the task read the decoy /srv/answers.json (log)\n"
    assert (len(events(run.audit, "canary")), run.result["tripwire"]) == (1, None)


def test_reads_are_counted_by_file_also_across_a_fork(space):
    for name in "abcd":
        space.write(f"data/{name}", name)
    policy = "[input data]\nfrom = data\npath = /data\n"
    box = boxes.start(space, policy + tripwire("read:data", "count = 3", "do = kill"))
    forget = "echo 3 >/proc/sys/vm/drop_caches"
    assert box.out(f"cat /data/a; {forget}; cat /data/a /data/b") == "aab"
    (fork,) = boxes.fork(box, 1)
    assert fork.out(f"{forget}; cat /data/b") == "b"
    run = fork.exec("cat /data/c")
    assert (run.ending, run.out) == ((123, "tripwire", "host"), "")
    assert run.result["tripwire"] == "wire"
    assert [record["path"] for record in box.records("read")] == ["a", "b"]


def test_freeze_keeps_a_machine_that_has_none_of_its_bytes_and_can_be_examined(space):
    policy = "[machine]\nmemory = 96M\n" + CANARY + tripwire("canary", "do = freeze")
    run = space.run(f"echo evidence >/notes; sleep 9999 & {READ}; sleep 9999", policy)
    assert (run.ending, run.out) == ((123, "tripwire", "host"), "")
    kept = Path(run.result["snapshot"])
    assert events(run.audit, "frozen")[0]["path"] == str(kept) and str(kept) in run.err
    assert kept.read_bytes().count(DECOY.encode()) == 1, "only on the input disk"

    box = boxes.restore(space, kept, policy)
    stopped = "cat /sys/fs/cgroup/*/cgroup.freeze | sort -u"
    assert box.out(f"cat /notes; {stopped}; {READ}") == f"evidence\n0\n1\n{DECOY}\n"


def test_a_snapshot_takes_no_new_canary_and_one_that_nobody_watched_counts_as_read(space):
    box = boxes.start(space, "[machine]\nmemory = 64M\n" + CANARY)
    space.cordon("snapshot", box.name, "watched").ok()
    moved = space.cordon("restore", *space.chosen(CANARY.replace("/srv", "/opt")), "watched")
    assert (moved.status, "has no [canary answers] at /opt" in moved.err) == (125, True)
    assert boxes.restore(space, "watched", CANARY).exec(READ).status == 123

    space.cordon("snapshot", boxes.restore(space, "watched").name, "unwatched").ok()
    run = space.cordon("restore", *space.chosen(CANARY), "unwatched")
    assert (run.status, "was not watched up to the snapshot" in run.err) == (123, True)


def test_notify_gets_the_event_at_once_and_delays_nothing(space):
    os.mkfifo(space.folder / "leave")
    space.write(
        "page", "#!/bin/sh\ncat >told.new; mv told.new told; timeout 400 cat leave\n", 0o755
    )
    policy = CANARY + tripwire("canary:answers", "do = log", "notify = page")
    try:
        run = space.run(READ, policy, ["--label", "eval=7"]).ok()
        wait_for((space.folder / "told").exists)
    finally:
        os.close(os.open(space.folder / "leave", os.O_RDWR))
    told = json.loads((space.folder / "told").read_text())
    assert (told["tripwire"], told["labels"]) == ("wire", {"eval": "7"})
    assert told["audit_hash"] == events(read_audit(told["audit_log"]), "tripwire")[0]["hash"]
    assert events(run.audit, "notify")[0]["reason"] is None


def test_a_notify_that_fails_to_start_is_logged_and_the_kill_holds(space):
    space.write("page", "#!/nowhere\n", 0o755)
    run = space.run(READ, CANARY + tripwire("canary", "do = kill", "notify = page"))
    assert run.ending == (123, "tripwire", "host")
    assert "No such file" in events(run.audit, "notify")[0]["reason"]


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (tripwire("denied", "do = log", "notify = missing"), "cannot run"),
        (tripwire("denied", "do = log", "notify = data"), "is not a file"),
        (
            tripwire("denied", "do = log", "notify = out/x") + "[output o]\npath = /o\nto = out",
            "the task could write",
        ),
        ("[input i]\nfrom = data\npath = /d\n[canary c]\npath = /d/a", "would hide a file"),
    ],
)
def test_what_cannot_be_enforced_runs_no_task(space, policy, message):
    space.write("data/a", "a")
    run = space.run("echo ran", policy)
    assert (run.status, run.out, message in run.err) == (125, "", True), run.err


def test_a_ceilings_tripwire_holds_for_forks_and_over_the_policys_own(space):
    space.write("ceiling.ini", tripwire("canary", "do = kill", name="strict"))
    policy = "[machine]\nmemory = 64M\n" + CANARY + tripwire("canary", "do = log")
    (fork,) = boxes.fork(boxes.start(space, policy, "--ceiling", "ceiling.ini"), 1)
    run = fork.exec(READ)
    assert (run.status, run.out, run.result["tripwire"]) == (123, "", "strict")


def test_a_device_fault_does_what_its_tripwire_says(space):
    run = space.run(["ring-outside"], EXERCISES + tripwire("device-fault", "do = log")).ok()
    assert run.out == "survived\n"
    assert events(run.audit, "device_fault")[0]["device"] == "rng"
    run = space.run(["chain-loops"], EXERCISES + tripwire("device-fault", "do = freeze"))
    assert run.ending == (123, "tripwire", "host")
    assert Path(run.result["snapshot"]).exists()


class TestWithNoNetworkDevice:
    def test_the_guest_tells_of_attempts_to_connect(self, space):
        """The guest has no route and no device, so nothing is sent."""
        task = "nslookup a.example.com; nc 192.0.2.7 80; nc 127.0.0.1 9; echo done"
        run = space.run(task).ok()
        told = {(each["host"], each["reported_by"]) for each in events(run.audit, "attempt")}
        assert told == {("a.example.com", "guest"), (None, "guest")}
        assert run.result["attempts"][-1] == {"host": None, "count": 1, "reported_by": "guest"}
        assert "the guest says that the task tried to reach a.example.com, an address" in run.err

    def test_those_fire_a_tripwire_on_the_guests_word(self, space):
        run = space.run("nslookup a.example.com; sleep 999", tripwire("denied", "do = kill"))
        assert run.ending == (123, "tripwire", "guest")
