"""Checkpoints in the store, rollbacks to them, and forks from them."""

import time

import boxes
from boxes import ASK, COUNTER, SERVE, SMALL, start_group
from connected import rule
from harness import MIB, read_audit, tripwire
from mocks import Echo, Web
from scaling import space_taken
from searching import search


def test_each_checkpoint_has_its_files_and_memory_and_takes_what_was_written(space):
    assert search(space, steps=8, depth=3) < 8 * MIB


def test_a_checkpoint_is_forked_restored_and_compared_and_outlives_its_sandbox(space):
    box = boxes.start(space, SMALL, "--name", "box")
    box.out(COUNTER + " echo early >/file")
    space.cordon("checkpoint", "box", "early").ok()
    box.out(f"echo late >/file; touch /more; {ASK}")
    invented = space.cordon("checkpoint", "box").ok().out.strip()
    assert space.cordon("checkpoint", "--list", "box").ok().out.split() == [invented, "early"]
    assert space.cordon("diff", "--against", "early", "box").ok().out == "M /file\nA /more\n"
    space.cordon("snapshot", "box", "whole").ok()
    twins = boxes.fork(boxes.Box(space, "box:early"), 2)
    box.stop().ok()
    twins.append(boxes.restore(space, "box:early"))
    space.cordon("prune", "--checkpoints").ok()
    assert space_taken(space, "checkpoints") == 0
    assert [(twin.out("cat /file"), twin.out(ASK)) for twin in twins] == [("early\n", "42\n")] * 3
    boxes.assert_separate(twins, boxes.DRAW)
    whole = boxes.restore(space, "whole")
    assert (whole.out("cat /file"), whole.out(ASK)) == ("late\n", "43\n")


def test_a_rollback_is_in_the_same_log_ends_commands_and_repeats_no_random_bytes(space):
    box = boxes.start(space, SMALL)
    space.cordon("checkpoint", box.name, "a").ok()
    drawn = set()
    for _ in range(2):
        with box.spawn("echo; sleep 999") as waiting:
            waiting.stdout.readline()
            space.cordon("rollback", box.name, "a").ok()
            assert waiting.wait() == 125
        drawn.add(box.out(boxes.DRAW))
    assert len(drawn) == 2
    assert [record["tag"] for record in box.records("rollback")] == ["a", "a"]
    log = box.entry["audit_log"]
    box.stop().ok()
    space.cordon("audit", "verify", log).ok()
    assert read_audit(log)[-1]["event"] == "end"


def test_a_rollback_opens_no_rule_and_gives_back_no_budget(space):
    space.write("private/ledger", "secret\n")
    with Web() as mock, Echo() as echo:
        policy = SMALL + "[input private]\nfrom = private\npath = /private\n"
        policy += rule("web", "web.test", mock, "port = 80")
        policy += rule("log", "log.test", echo, "port = 7", "send = 9B")
        box = boxes.start(space, policy + tripwire("read:private", "do = close:web"))
        space.cordon("checkpoint", box.name, "a").ok()
        space.cordon("rollback", box.name, "a").ok()
        box.out("wget -qO- web.test; echo 12345 | nc log.test 7; cat /private/ledger")
        space.cordon("rollback", box.name, "a").ok()
        assert box.exec("wget -qO- web.test").status == 1
        box.exec("echo 12345 | nc log.test 7")
        assert (len(mock.requests), 6 <= len(echo.received) <= 9) == (1, True)


def test_a_share_is_not_rolled_back_and_goes_on_working(space):
    space.write("live/file", "old\n")
    box = boxes.start(space, SMALL + "[share live]\nfrom = live\npath = /live\nwrite = yes\n")
    box.out("cat /live/file")
    space.cordon("checkpoint", box.name, "a").ok()
    box.out("rm /live/file; echo new >/live/file")
    space.cordon("rollback", box.name, "a").ok()
    assert box.out("cat /live/file; echo more >/live/other") == "new\n"
    assert (space.folder / "live/other").read_text() == "more\n"


def test_a_group_is_rolled_back_and_forked_whole(space):
    group = start_group(space, "g", web="[link l]\n", client="[link l]\n")
    group["web"].out(SERVE, "-e", "PAGE=first")
    space.cordon("checkpoint", "g", "a").ok()
    group["web"].out("echo second >/www/index.html")
    names = space.cordon("fork", "g").ok().out.split()
    [client] = [boxes.Box(space, name) for name in names if name.endswith(".client")]
    space.cordon("rollback", "g", "a").ok()
    assert group["client"].out("wget -qO- web") == "first\n"
    assert (len(names), client.out("wget -qO- web")) == (2, "second\n")


def test_what_is_no_checkpoint_of_this_sandbox_is_refused_and_costs_nothing(space):
    earlier = boxes.start(space, SMALL, "--name", "box")
    space.cordon("checkpoint", "box", "a").ok()
    space.cordon("checkpoint", "box", "_passing").ok()
    earlier.stop().ok()
    space.cordon("prune").ok()
    assert space.cordon("checkpoint", "--list", "box").ok().out == "a\n"
    box = boxes.start(space, SMALL, "--name", "box")
    box.out("touch /mine")
    for *words, message in [
        ("rollback", "box", "a", "an earlier sandbox"),
        ("checkpoint", "box", "a", "an earlier sandbox"),
        ("rollback", "box", "b", "has no checkpoint b"),
        ("checkpoint", "box", "../a", "cannot be a tag"),
        ("fork", "box:b", "has no checkpoint b"),
    ]:
        refused = space.cordon(*words)
        assert (refused.status, message in refused.err) == (125, True), refused.err
    box.out("ls /mine")


def test_a_kill_at_any_moment_damages_no_checkpoint(space):
    box = boxes.start(space, SMALL, "--name", "killed")
    box.out("echo 0 >/file")
    began = time.monotonic()
    space.cordon("checkpoint", "killed", "a").ok()
    whole = time.monotonic() - began
    for step in range(1, 7):
        box.out(f"echo {step} >/file")
        with space.spawn([space.program, "checkpoint", "killed", "a"]) as taking:
            time.sleep(whole * step / 20)
            taking.kill()
        space.cordon("prune").ok()
        space.cordon("rollback", "killed", "a").ok()
        assert int(box.out("cat /file")) <= step
