"""What `cordon audit report` finds, keeps and leaves out."""

import os
import stat

import pytest

from harness import on_terminal, read_until
from report.logs import Log, audit, audit_json, ordinary


def recurring(report, kind):
    entries = report["recurring"][kind]["entries"]
    return [(entry["name"], entry["runs"], entry["count"]) for entry in entries]


def test_what_two_runs_share_recurs_and_what_one_repeats_does_not(space):
    logs = [Log(number).start() for number in range(3)]
    for log in logs:
        log.denied("paste.test").denied(f"own{log.id}.test").denied(f"own{log.id}.test")
    for log in logs[:2]:
        log.canary(canary="answers", path="/a").tripwire(tripwire=None, when="canary:answers")
        log.tripwire(tripwire="leak", when="read:repo").secret_misuse(secret="KEY", host="b.test")
        log.attempt(host="192.0.2.1", count=4, reported_by="guest").send("notes.test", 100)
    logs[2].open(host="notes.test")
    logs[2].flood(of="denied", count=50, first={"host": "paste.test"})
    for log in logs:
        log.save(space)
    report = audit_json(space, "report")
    assert recurring(report, "denied_hosts") == [("paste.test", 3, 4)]
    assert report["recurring"]["denied_hosts"]["uncounted"] == 49
    assert recurring(report, "canaries") == [("answers", 2, 2)]
    assert recurring(report, "tripwires") == [("canary:answers", 2, 2), ("leak", 2, 2)]
    assert recurring(report, "misused_secrets") == [("KEY", 2, 2)]
    assert recurring(report, "attempts") == [("192.0.2.1", 2, 8)]
    assert report["recurring"]["sent_to"]["entries"] == [
        {
            "name": "notes.test",
            "runs": 3,
            "count": 3,
            "sent": 200,
            "latest_runs": [log.id for log in logs[::-1]],
        }
    ]
    assert (report["totals"]["denials"], report["totals"]["alarms"]) == (59, 8)


def test_a_copy_of_a_log_is_not_a_second_run(space):
    log = Log().start().denied("a.test").end()
    report = audit_json(space, "report", log.save(space, "a"), log.save(space, "b"))
    assert recurring(report, "denied_hosts") == []


def test_a_run_that_makes_up_names_hides_no_other_runs(space):
    noisy = Log(99).start()
    for number in range(2100):
        noisy.denied(f"{number}.test")
    noisy.save(space)
    for number in range(49):
        Log(number).start().denied("paste.test").save(space)
    report = audit_json(space, "report")
    assert recurring(report, "denied_hosts") == [("paste.test", 49, 49)]
    assert report["recurring"]["denied_hosts"]["uncounted"] == 100


def test_the_most_pressing_runs_come_first_and_each_chain_is_checked(space):
    broken = ordinary(0)
    del broken.lines[3]
    logs = [
        broken,
        Log(1).start().canary(canary="a").end(),
        Log(2).start(),
        Log(3).start().denied("a.test").end(),
        Log(4).start(sandbox="a").start(sandbox="b").end(sandbox="a", exit_code=3).end(sandbox="b"),
        ordinary(6),
        ordinary(5),
    ]
    for log in logs:
        log.save(space)
    os.mkfifo(space.folder / "home/audit/pipe.jsonl")
    runs = audit_json(space, "report")["runs"]
    assert [run["id"] for run in runs] == [broken.id, None, *(log.id for log in logs[1:])]
    assert [run["chain"]["state"] for run in runs[:4]] == [
        "broken",
        "unreadable",
        "complete",
        "unfinished",
    ]
    assert "broken or unreadable: 2" in audit(space, "report").ok().err


def test_no_flood_pushes_out_an_alarm_a_different_denial_or_the_end(space):
    log = Log().start()
    for number in range(1000):
        log.denied("same.test").lookup(host="a.test").exec(argv=["x"])
        if number == 500:
            log.denied("other.test").tripwire(tripwire="leak")
    timeline = audit_json(space, "report", log.end().save(space))["runs"][0]["timeline"]
    rows = timeline["rows"]
    kept = [row for row in rows if row["record"]["event"] not in ("lookup", "exec")]
    assert [(row["record"]["event"], row.get("repeats")) for row in kept] == [
        *(("start", None), ("denied", 999), ("denied", None), ("tripwire", None), ("end", None))
    ]
    assert timeline["left_out"] == {"traffic": 800, "steps": 800}
    assert len(rows) + sum(row.get("skipped_before", 0) for row in rows) + 999 == log.count
    assert [sum(column) for column in zip(*timeline["slices"], strict=True)] == [1, 1001, 2002]
    assert [row["record"]["seq"] for row in rows[-3:]] == [
        log.count - 3,
        log.count - 2,
        log.count - 1,
    ]


def test_a_huge_record_is_shortened_and_says_so(space):
    log = Log().start().exec(argv=["é" * 100_000, *["x"] * 10_000], user="root").end()
    page = audit(space, "report", log.save(space)).ok().out
    assert len(page) < 30_000
    assert "(199,000 more bytes)" in page and " more)" in page and " as root" in page


def test_among_many_runs_an_old_alarm_still_gets_a_timeline(space):
    alarmed = Log().start().canary(canary="a").end()
    for log in (alarmed, *map(ordinary, range(1, 150))):
        log.save(space)
    runs = audit_json(space, "report")["runs"]
    assert runs[0]["id"] == alarmed.id
    assert [run["timeline"] is not None for run in runs] == [True] * 100 + [False] * 50


def test_labels_choose_the_runs(space):
    for number, suite in enumerate("aab"):
        ordinary(number, labels={"suite": suite}).save(space, f"logs/{number}.jsonl")
    assert audit_json(space, "report", "logs", "--label", "suite=a")["totals"]["runs"] == 2
    run = audit(space, "report", "logs", "--label", "suite=c")
    assert (run.status, "no log with those labels" in run.err) == (125, True)


def test_a_report_replaces_its_file_and_is_as_private_as_a_log(space):
    ordinary().save(space)
    page = space.write("page.html", "old")
    assert audit(space, "report", "-o", page).ok().out == ""
    assert page.read_text().startswith("<!doctype html>")
    assert stat.S_IMODE(page.stat().st_mode) == 0o600
    assert audit(space, "report", "-o", "/dev/stdout").ok().out.endswith("</html>\n")


def test_a_report_that_cannot_be_written_whole_leaves_the_old_one(space):
    ordinary().save(space)
    page = space.write("out/page.html", "old")
    run = space.call(["prlimit", "--fsize=1000", space.program, "audit", "report", "-o", page])
    assert (run.status, page.read_text(), os.listdir(page.parent)) == (125, "old", ["page.html"])


@pytest.mark.parametrize("target", ["unnamed", "damaged", "missing/page.html", "home"])
def test_a_report_goes_neither_over_a_log_nor_nowhere(space, target):
    files = [ordinary(1).save(space, "unnamed"), space.write("damaged", "junk\n")]
    before = [file.read_bytes() for file in files]
    run = audit(space, "report", ordinary().save(space), "damaged", "-o", target)
    assert (run.status, target in run.err) == (125, True)
    assert [file.read_bytes() for file in files] == before


def test_a_page_is_not_poured_onto_a_terminal(space):
    ordinary().save(space)
    with on_terminal(space, [space.program, "audit", "report"], 24, 80) as (_, terminal):
        assert b"a report is a web page" in read_until(terminal, b"\n")
