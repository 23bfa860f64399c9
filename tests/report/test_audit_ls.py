"""`cordon audit ls`, and the words that stand for a log."""

import json
import os
import re

import pytest

from report.logs import CONTROLS, Log, assert_harmless, audit, audit_json, being_written, ordinary


def test_there_is_nothing_to_list_at_first(space):
    assert audit_json(space, "ls") == []
    assert audit(space, "ls").ok().out.split()[0] == "ID"


def test_each_run_has_a_row_with_its_state_and_the_oldest_is_first(space):
    ended = ordinary(3, name="box", labels={"suite": "a b"})
    killed, running = Log(2).start(), Log(1).start()
    group = Log(4).start(sandbox="g.1.web").start(sandbox="g.1.db.x")
    group.end(sandbox="g.1.web").end(sandbox="g.1.db.x")
    killed.lines.append(b'{"format":1,')
    for log in (ended, killed, group):
        log.save(space)
    space.write("home/audit/junk.jsonl", "junk\n")
    with being_written(running.save(space)):
        rows = audit_json(space, "ls")
        table = audit(space, "ls").ok().out.splitlines()
    assert [(row["id"], row["name"], row["state"], row["records"]) for row in rows] == [
        (None, None, "unreadable", None),
        (running.id, None, "running", 1),
        (killed.id, None, "unfinished", 1),
        (ended.id, "box", "ended", 10),
        (group.id, "g.1", "ended", 4),
    ]
    assert re.split("  +", table[4]) == [
        *(ended.id, "box", "2030-01-02T03:07:05Z", "ended (exited 0)", "10", "suite='a b'")
    ]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["suite"], [0, 1, 2]),
        (["suite=a"], [0]),
        (["suite="], [2]),
        (["suite=a=b"], [1]),
        (["suite", "model=m"], [1]),
        (["suit"], []),
    ],
)
def test_labels_choose_runs(space, labels, expected):
    sets = [{"suite": "a"}, {"suite": "a=b", "model": "m"}, {"suite": ""}, {"model": "m"}]
    paths = [ordinary(number, labels=each).save(space) for number, each in enumerate(sets)]
    flags = [word for label in labels for word in ("--label", label)]
    assert audit(space, "ls", "-q", *flags).ok().out.split() == [str(paths[i]) for i in expected]


def test_huge_labels_are_matched_whole_and_listed_shortened(space):
    Log().start(labels={"a": "x" * 50_000}).save(space)
    (row,) = audit_json(space, "ls", "--label", "a=" + "x" * 50_000)
    assert row["labels"]["a"].endswith("(49,000 more bytes)")


def test_a_log_whose_labels_were_destroyed_does_not_vanish_in_silence(space):
    space.write("home/audit/a.jsonl", "junk\n")
    assert "a.jsonl, whose labels cannot be read" in audit(space, "ls", "--label", "x").ok().err


def test_only_the_two_ends_of_a_log_are_read(space):
    lines = ordinary().lines
    with open(space.write("home/audit/big.jsonl", lines[0]), "r+b") as file:
        file.seek(1 << 30)
        file.write(b"\n" + lines[-1])
    with space.spawn([space.program, "audit", "ls", "--json"]) as process:
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        with open(f"/proc/{process.pid}/io") as counts:
            assert int(counts.readline().removeprefix("rchar:")) < 100_000
        assert json.load(process.stdout)[0]["state"] == "ended"


def test_what_a_log_says_is_escaped(space):
    Log().start(name=CONTROLS, labels={CONTROLS: CONTROLS}).end(outcome=CONTROLS).save(space)
    run = audit(space, "ls").ok()
    assert (len(run.out.splitlines()), run.out.count("\\x1b[2J")) == (2, 4)
    assert_harmless(run.stdout)


def test_a_folder_gives_its_own_logs_once_and_none_from_beneath_it(space):
    ordinary(0).save(space, "logs/a.jsonl")
    ordinary(1).save(space, "logs/out/planted.jsonl")
    space.write("logs/notes.txt", "")
    assert audit(space, "ls", "-q", "logs", "./logs/a.jsonl").ok().out == "logs/a.jsonl\n"


class TestWordsForALog:
    @pytest.fixture
    def logs(self, space):
        group = Log(60).start(sandbox="g.web").start(sandbox="g.db")
        logs = [ordinary(0, name="box"), ordinary(1, name="box"), group]
        for log in logs:
            log.save(space)
        return logs

    def found(self, space, word):
        return json.loads(audit(space, "verify", "--json", word).out)["id"]

    def test_an_id_or_a_start_of_one(self, space, logs):
        assert self.found(space, logs[0].id) == logs[0].id
        assert self.found(space, "20300102-04") == logs[2].id

    def test_a_name_is_its_latest_run(self, space, logs):
        assert self.found(space, "box") == logs[1].id
        assert "2 runs were named box" in audit(space, "show", "box").ok().err
        assert self.found(space, "g") == self.found(space, "g.db") == logs[2].id

    def test_a_file_comes_first(self, space, logs):
        ordinary(9).save(space, "box")
        assert self.found(space, "box") == ordinary(9).id

    @pytest.mark.parametrize(
        ("word", "said"),
        [
            ("20300102-03", "the ids of 2 runs start with"),
            ("nobody", "no file, run or sandbox nobody"),
            ("a/b", "cannot read a/b"),
            ("", "empty"),
        ],
    )
    def test_one_that_names_no_single_log_is_refused(self, space, logs, word, said):
        run = audit(space, "show", word)
        assert (run.status, said in run.err) == (125, True)


@pytest.mark.parametrize("command", ["ls", "show", "verify", "report"])
def test_no_command_starts_an_emulated_host(space, command):
    log = ordinary().save(space, "log")
    audit(space, command, log, env={**space.env, "CORDON_EMULATE": "1"}).ok()
    assert not (space.folder / "home").exists()
    assert f"Usage: cordon audit {command} " in audit(space, command, "--help").ok().out
    with open("/dev/full", "wb") as full:
        run = audit(space, command, log, stdout=full)
    assert (run.status, "No space left" in run.err) == (125, True)


def test_a_slip_gets_a_suggestion(space):
    assert "did you mean verify?" in audit(space, "verfy").err
    assert "  report  " in audit(space, "--help").ok().out
