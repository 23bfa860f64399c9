"""`cordon audit verify` names what was done to a log."""

import json
import os
import random

import pytest

from report.logs import (
    CONTROLS,
    Log,
    assert_harmless,
    audit,
    being_written,
    hash_of,
    ordinary,
    seal,
)

LINES = ordinary().lines
OTHERS = ordinary(1).lines


def verify(space, lines, *flags):
    run = audit(space, "verify", "--json", space.write("log", b"".join(lines)), *flags)
    verdict = json.loads(run.out)
    assert run.status == (verdict["state"] not in ("complete", "running"))
    return verdict


def faults(verdict):
    return [(each["kind"], each["line"], each["seq"], each["count"]) for each in verdict["faults"]]


def picked(*places):
    return [LINES[place] if isinstance(place, int) else place for place in places]


def replaced(place, line):
    return [*LINES[:place], line, *LINES[place + 1 :]]


def resealed(place, **fields):
    return replaced(place, seal({**json.loads(LINES[place]), **fields}))


def test_a_sound_log_is_complete_and_gives_its_head(space):
    verdict = verify(space, LINES)
    assert (verdict["state"], verdict["records"], verdict["faults"]) == ("complete", 10, [])
    assert verdict["head"] == hash_of(LINES[-1])
    assert "log: complete: one chain of 10 records" in audit(space, "verify", "log").ok().out


CHANGES = {
    "edited": (replaced(4, LINES[4].replace(b"echo", b"true")), [("edited", 5, 4, 1)]),
    "its number edited": (replaced(4, LINES[4].replace(b'q":4', b'q":7')), [("edited", 5, 4, 1)]),
    "last edited": (replaced(9, LINES[9].replace(b"exited", b"failed")), [("edited", 10, 9, 1)]),
    "a field after the hash": (replaced(4, LINES[4][:-2] + b',"a":1}\n'), [("edited", 5, 4, 1)]),
    "edited and hashed again": (resealed(4, argv=["true"]), [("edited", 5, 4, 1)]),
    "dropped": (LINES[:4] + LINES[5:], [("dropped", 5, 4, 1)]),
    "first dropped": (LINES[3:], [("dropped", 1, 0, 3)]),
    "swapped": (picked(0, 1, 2, 4, 3, 5, 6, 7, 8, 9), [("reordered", 5, 3, 1)]),
    "moved up": (picked(0, 6, 1, 2, 3, 4, 5, 7, 8, 9), [("reordered", 3, 1, 5)]),
    "moved down": (picked(0, 2, 3, 4, 5, 6, 1, 7, 8, 9), [("reordered", 7, 1, 1)]),
    "moved, among dropped": (
        picked(0, 6, 3, 7, 8, 9),
        [("dropped", 2, 1, 2), ("dropped", 2, 4, 2), ("reordered", 3, 3, 1)],
    ),
    "duplicated": (LINES[:5] + LINES[3:], [("duplicated", 6, 3, 2)]),
    "spliced over": (LINES[:4] + OTHERS[4:6] + LINES[6:], [("spliced", 5, None, 2)]),
    "spliced in": (LINES[:4] + OTHERS[4:6] + LINES[4:], [("spliced", 5, None, 2)]),
    "two logs in one": (LINES + OTHERS, [("spliced", 11, None, 10)]),
    "added after the end": (ordinary().stop().lines, [("appended", 11, 10, 1)]),
    "a member after the end": (ordinary().end(sandbox="b").lines, [("appended", 11, 10, 1)]),
    "part of a later record": ([*LINES[:6], LINES[7][:50]], [("cut", 7, 6, 1)]),
    "part of one after the end": ([*LINES, ordinary().stop().lines[-1][:50]], [("cut", 11, 10, 1)]),
    "junk after the end": ([*LINES, b"x"], [("cut", 11, 10, 1)]),
    "overwritten": (replaced(4, b"\0\xff\n"), [("unreadable", 5, None, 1)]),
    "a key twice": (replaced(4, b'{"job":9,' + LINES[4][1:]), [("unreadable", 5, None, 1)]),
    "a later format": (resealed(9, format=2), [("format", 10, None, 1)]),
    "two changes": (
        picked(0, 2, 3, 4, LINES[5].replace(b"exited", b"failed"), 6, 7, 8, 9),
        [("dropped", 2, 1, 1), ("edited", 5, 5, 1)],
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_is_found_and_named_once(space, change):
    lines, expected = CHANGES[change]
    verdict = verify(space, lines)
    assert (verdict["state"], faults(verdict)) == ("broken", expected)
    printed = audit(space, "verify", "log")
    assert printed.status == 1
    assert printed.out.splitlines()[1:] == [f"  {fault['text']}" for fault in verdict["faults"]]


def test_a_fault_is_told_in_words(space):
    assert [fault["text"] for fault in verify(space, picked(0, 3, 5, 4, 6, 7, 8, 9))["faults"]] == [
        "records 1 to 2 (before line 2) were dropped",
        "record 4 (line 4) is out of order: a later one comes before it",
    ]


def test_no_change_of_a_byte_and_no_other_choice_of_lines_passes(space):
    chance, whole = random.Random(5), b"".join(LINES)
    for number in range(300):
        place = chance.randrange(len(whole))
        byte = bytes([whole[place] ^ chance.randrange(1, 256)])
        space.write(f"all/byte{number}.jsonl", whole[:place] + byte + whole[place + 1 :])
        space.write(f"all/cut{number}.jsonl", whole[:place])
        space.write(f"all/lines{number}.jsonl", b"".join(chance.choices(LINES + OTHERS, k=12)))
    run = audit(space, "verify", "--json", "all")
    states = [json.loads(line)["state"] for line in run.out.splitlines()]
    assert (run.status, len(states)) == (1, 900)
    assert set(states) <= {"broken", "unfinished"}
    assert audit(space, "report", "all").ok().out.count('class="card run ') == 900


def test_line_ends_that_a_copy_changed_do_no_harm(space):
    assert verify(space, [line[:-1] + b"\r\n" for line in LINES])["state"] == "complete"


@pytest.mark.parametrize("kept", [0, 1, 9])
def test_a_log_cut_at_a_records_edge_is_unfinished(space, kept):
    assert verify(space, LINES[:kept])["state"] == "unfinished"
    assert ("cut short" if kept else "empty") in audit(space, "verify", "log").out


@pytest.mark.parametrize("size", [1, 12, 50, -1])
def test_so_is_one_whose_last_record_a_kill_has_torn(space, size):
    verdict = verify(space, [*LINES[:9], LINES[9][:size]])
    assert (verdict["state"], verdict["records"], verdict["faults"]) == ("unfinished", 9, [])


@pytest.mark.parametrize("locked", [True, False])
def test_one_that_is_still_written_is_running_even_halfway_through_a_record(space, locked):
    with being_written(space.write("log", ""), locked):
        assert verify(space, LINES[:5])["state"] == "running"
        assert verify(space, [*LINES[:5], LINES[5][:20]])["state"] == "running"
        assert verify(space, LINES[:2] + LINES[3:5])["state"] == "broken"
        assert verify(space, [*LINES, b"x"])["state"] == "broken"


def group():
    return Log().start(sandbox="g.a").start(sandbox="g.b").end(sandbox="g.a").end(sandbox="g.b")


def test_a_group_is_complete_only_when_every_member_has_ended(space):
    assert verify(space, group().lines)["state"] == "complete"
    verdict = verify(space, group().lines[:3])
    assert (verdict["state"], verdict["unended"]) == ("unfinished", ["g.b"])


def test_a_member_that_failed_before_its_start_has_only_an_end(space):
    assert verify(space, group().end(sandbox="g.c").lines)["state"] == "complete"


def test_a_head_may_be_anywhere_in_the_chain_and_vouches_only_up_to_there(space):
    heads = ["--head", hash_of(LINES[3]), "--head", hash_of(LINES[9])]
    found = verify(space, LINES, *heads)["heads"]
    assert [(head["seq"], head["event"]) for head in found] == [(3, "exit"), (9, "end")]
    printed = audit(space, "verify", "log", *heads).ok().out
    assert "record 3 (exit); it says nothing of the 6 after it" in printed
    assert "record 9 (end), the last" in printed


@pytest.mark.parametrize(
    "lines",
    [Log().start().end().lines, group().lines, LINES[:9], replaced(9, b" " + LINES[9])],
    ids=["written anew", "another's", "cut", "the hash only copied"],
)
def test_a_head_finds_what_the_chain_alone_cannot(space, lines):
    with being_written(space.write("log", "")):
        verdict = verify(space, lines, "--head", hash_of(LINES[9]))
    assert (verdict["state"], verdict["faults"][-1]["kind"]) == ("broken", "head")


def test_faults_past_the_hundredth_are_counted(space):
    log = Log().start()
    for _ in range(300):
        log.pause()
    verdict = verify(space, log.lines[::2])
    assert (len(verdict["faults"]), verdict["more_faults"]) == (100, 50)


@pytest.mark.parametrize(
    "line",
    [
        lambda: seal({**json.loads(LINES[4]), "argv": "x" * (65 << 20)}),
        lambda: seal({**json.loads(LINES[4]), "argv": [[]] * 600_000}),
        lambda: b"[" * 100_000 + b"\n",
        lambda: seal({**json.loads(LINES[4]), "seq": 2**63 - 1}),
        lambda: seal({**json.loads(LINES[4]), "seq": "4"}),
        lambda: seal({**json.loads(LINES[4]), "run": "r" * 300}),
    ],
    ids=["long", "many values", "deep", "huge seq", "text for seq", "long run"],
)
def test_a_line_past_a_limit_is_no_record_and_the_rest_is_still_checked(space, line):
    assert faults(verify(space, replaced(4, line()))) == [("unreadable", 5, None, 1)]
    os.unlink(space.folder / "log")


def test_a_long_command_is_a_record(space):
    lines = Log().start().exec(argv=['a,[{\\"' * 400_000, *["x"] * 200_000]).end().lines
    assert verify(space, lines)["state"] == "complete"


def test_names_in_a_verdict_are_escaped(space):
    space.write(f"log{CONTROLS}", b"".join(Log().start(sandbox=CONTROLS).lines))
    run = audit(space, "verify", f"log{CONTROLS}")
    assert run.out.count("\\x1b[2J") == 2
    assert_harmless(run.stdout)


def test_a_file_that_cannot_be_read_does_not_hold_up_the_rest(space):
    os.mkfifo(space.folder / "pipe")
    run = audit(space, "verify", "pipe", ordinary().save(space, "log"))
    assert (run.status, "complete" in run.out) == (125, True)
    assert "pipe is not a plain file" in run.err


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["log", "--head", "abc"], "64 hex digits"),
        (["log", "log", "--head", "0" * 64], "name only that log"),
        (["empty"], "no *.jsonl"),
        ([], "too few arguments"),
    ],
)
def test_a_check_that_would_mean_nothing_is_refused(space, words, said):
    ordinary().save(space, "log")
    (space.folder / "empty").mkdir()
    run = audit(space, "verify", *words)
    assert (run.status, run.out, said in run.err) == (125, "", True)
