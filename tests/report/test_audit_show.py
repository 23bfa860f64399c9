"""`cordon audit show`."""

import json
import random

import pytest

from harness import PATIENCE, read_until
from report.logs import CONTROLS, Log, assert_harmless, audit, being_written, ordinary

PLACE = {"host": "a.test", "port": 443, "rule": "web", "connection": 7}
TRIPWIRE = {"when": "canary:key", "count": 1, "do": ["close:web", "kill"], "reason": "it was read"}

EVENTS = "start exec exit denied flood open close attempt tripwire canary frozen end"
KEYS = """argv count first of host sent name labels egress explain kernel_log timings machine
    outcome exit_code reported_by tripwire when do canary path bytes sha256 timeout_ms"""

WORDS = [
    (
        "exec",
        {
            "job": 1,
            "argv": ["sh", "-c", "echo 'a'", ""],
            "workdir": "/",
            "tty": True,
            "stdin": False,
        },
        "job 1: sh -c 'echo '\\''a'\\''' ''  in /, terminal",
    ),
    (
        "exit",
        {"job": 1, "outcome": "exited", "exit_code": 0, "reported_by": "guest", "oom_kills": 0},
        "[guest's word] job 1: exited, status 0",
    ),
    ("exit", {"outcome": "timeout", "reported_by": "host"}, "timeout"),
    (
        "close",
        {**PLACE, "sent": 1234567, "received": 1, "reason": None},
        "a.test:443 by rule web, connection 7, sent 1,234,567 bytes, received 1 byte",
    ),
    ("egress", {"rule": "web", "open": False}, "rule web closed"),
    ("read", {"input": "repo", "path": "/w/a b"}, "input repo was read, first at '/w/a b'"),
    (
        "tripwire",
        {"tripwire": "hunt", **TRIPWIRE, "stop_us": 1500},
        "hunt: on canary:key (count 1), did close:web, kill, stopped in 1,500 µs: it was read",
    ),
    (
        "attempt",
        {"host": None, "count": 2, "reported_by": "guest"},
        "[guest's word] an address, 2 times, with no network device",
    ),
    ("lookup", {"host": "a.test", "rule": "web", "ttl": 5}, "a.test by rule web  ttl=5"),
    ("novelty", {"a": None, "b": {"c": [1]}, "d": "e f"}, "a=null  b={\"c\":[1]}  d='e f'"),
]


@pytest.mark.parametrize(("event", "fields", "words"), WORDS, ids=[each[0] for each in WORDS])
def test_a_record_is_one_line_of_words(space, event, fields, words):
    log = Log().add(event, **fields).end().save(space)
    line = audit(space, "show", log).ok().out.splitlines()[0]
    assert line.split(None, 3) == ["2030-01-02T03:04:05.010Z", "0", event, words]


def test_a_start_says_what_the_sandbox_could_reach(space):
    rule = {"name": "web", "hosts": [], "public": True, "ports": "any", "open": False}
    warnings = [{"id": "public", "message": "it may reach anything", "accepted": False}]
    explain = {"warnings": warnings, "sandboxes": [{"canaries": [{"name": "key", "path": "/k"}]}]}
    log = Log().start(egress=[rule], labels={"a": "b"}, explain=explain)
    log.container(id="c", binds=[{"source": "/a", "destination": "/b", "as": "input"}])
    log.input(keys={"files": [{"path": ".env", "what": "a token", "allowed": True}]})
    lines = audit(space, "show", log.end(kernel_log=["panic"]).save(space)).ok().out.splitlines()
    assert [line.strip() for line in lines if line[0] == " "] == [
        "labels: a=b",
        "egress: web: every public address, port any, closed",
        "canary: key: /k",
        "warning: public: it may reach anything",
        "bind: /a at /b, as input",
        "credential: .env: a token, allowed",
        "guest's kernel: panic",
    ]


def test_json_gives_each_record(space):
    log = ordinary()
    assert audit(space, "show", "--json", log.save(space)).ok().stdout == b"".join(log.lines)


def test_no_field_reaches_the_terminal_as_a_control(space):
    log = Log().start(sandbox=CONTROLS, labels={CONTROLS: CONTROLS})
    log.exec(argv=[CONTROLS]).add(CONTROLS, **{CONTROLS: {CONTROLS: [CONTROLS]}})
    path = log.denied(CONTROLS, time=CONTROLS).end(kernel_log=[CONTROLS]).save(space)
    run = audit(space, "show", path)
    assert len(run.out.splitlines()) == 7
    assert_harmless(run.stdout + run.stderr)
    as_json = audit(space, "show", "--json", path).stdout
    assert as_json.isascii() and min(as_json.replace(b"\n", b"")) >= ord(" ")


def test_any_field_may_hold_any_value(space):
    chance = random.Random(5)
    values = [None, True, -(2**63), 2**63 - 1, 0, 1.5, "", "é" * 2000, [], [[{}], None], {"a": {}}]
    keys = KEYS.split()
    events = EVENTS.split()
    times = ["x", "0000-01-01T00:00:00.0Z", "9999-12-31T23:59:59.999999Z", "2030-01-02T03:04:05.6Z"]
    for number in range(40):
        log = Log(number)
        for event in chance.choices(events, k=30):
            fields = {key: chance.choice(values + events) for key in chance.sample(keys, 12)}
            log.add(event, time=chance.choice(times), **fields)
        assert audit(space, "show", log.save(space)).status in (0, 1)
    assert len(audit(space, "ls").ok().out.splitlines()) == 41
    assert json.loads(audit(space, "report", "--json").ok().out)["totals"]["records"] == 1200
    assert audit(space, "report").ok().stdout.decode().endswith("</html>\n")


def test_a_broken_log_is_shown_with_its_faults(space):
    log = ordinary()
    log.lines[2] = log.lines[2].replace(b"echo", b"true")
    log.lines[5] = b"junk\n"
    run = audit(space, "show", log.save(space))
    assert run.status == 1
    assert "[edited] exec" in run.out and "[line 6 is not a record]" in run.out
    assert "record 2 (line 3) was edited" in run.err


class TestFollowing:
    def follow(self, space):
        return space.spawn([space.program, "audit", "show", "--follow", "log"])

    def test_it_prints_whole_records_as_they_come_until_the_end(self, space):
        log = Log()
        with being_written(space.folder / "log") as file:
            log.start().flush(file)
            with self.follow(space) as process:
                read_until(process.stdout, b"network none\n")
                log.exec(argv=["first"]).exec(argv=["second"])
                whole = log.lines.pop()
                log.lines.append(whole[:30])
                log.flush(file)
                read_until(process.stdout, b"first\n")
                log.lines.append(whole[30:])
                log.end().flush(file)
                run = space.finish(process).ok()
        assert [line.split()[2] for line in run.out.splitlines()] == ["exec", "end"]

    def test_it_waits_for_every_member_of_a_group(self, space):
        log = Log()
        with being_written(space.folder / "log") as file:
            log.start(sandbox="g.a").end(sandbox="g.a").flush(file)
            with self.follow(space) as process:
                read_until(process.stdout, b"status 0\n")
                log.start(sandbox="g.b").end(sandbox="g.b").flush(file)
                file.close()
                assert "g.b  end" in space.finish(process).ok().out

    @pytest.mark.parametrize("locked", [True, False])
    def test_it_ends_when_the_writer_is_gone(self, space, locked):
        with being_written(space.folder / "log", locked) as file:
            Log().start().flush(file)
            with self.follow(space) as process:
                read_until(process.stdout, b"\n")
                file.close()
                assert "the run was killed" in space.finish(process).ok().err

    def test_it_ends_when_the_log_is_cut_beneath_it(self, space):
        with being_written(space.folder / "log") as file:
            Log().start().flush(file)
            with self.follow(space) as process:
                read_until(process.stdout, b"\n")
                file.truncate(10)
                run = space.finish(process)
        assert (run.status, "was cut short while" in run.err) == (125, True)

    def test_it_ends_when_nobody_reads_any_more(self, space):
        with being_written(space.folder / "log") as file:
            Log().start().flush(file)
            with self.follow(space) as process:
                read_until(process.stdout, b"\n")
                process.stdout.close()
                assert process.wait(PATIENCE) == 0
