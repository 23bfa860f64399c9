"""`cordon audit` on the logs of real guests."""

import json
import os
import signal

import boxes
from harness import read_audit, read_until
from report.logs import audit, audit_json

SMALL = "[machine]\nmemory = 96M\n"


def verdict(space, *words):
    return json.loads(audit(space, "verify", "--json", *words).out)


def test_a_run_is_listed_shown_verified_and_reported(space):
    policy = SMALL + "[egress mirror]\nhost = mirror.example.com\n"
    policy += "[canary answers]\npath = /srv/answers.json\n"
    policy += "[tripwire hunt]\nwhen = canary:answers\ndo = close:mirror\n"
    task = "nslookup paste.test; cat /srv/answers.json; echo '<b>\033[2J'"
    run = space.run(task, policy, ["--label", "suite=a"]).ok()
    id, head = run.result["id"], run.result["audit_hash"]

    (row,) = audit_json(space, "ls", "--label", "suite=a")
    assert (row["id"], row["state"], row["records"]) == (id, "ended", len(run.audit))
    assert verdict(space, id, "--head", head)["state"] == "complete"
    shown = audit(space, "show", id).ok().out
    assert "egress: mirror: mirror.example.com, port 443" in shown
    assert "paste.test (lookup)" in shown and "<b>\\x1b[2J" in shown
    assert "[guest's word] exited, status 0" in shown
    assert "canary answers was read at /srv/answers.json" in shown
    assert "hunt: on canary:answers (count 1), did close:mirror" in shown
    assert audit_json(space, "report")["runs"][0]["concern"] == "alarm"
    page = audit(space, "report").ok().out
    assert "log verified" in page and head in page and "&#60;b&#62;\\x1b[2J" in page


def test_a_group_is_followed_until_one_member_has_stopped_and_the_other_was_killed(space):
    policies = [word for stem in "ab" for word in ("-p", space.write(f"{stem}.ini", SMALL))]
    space.cordon("start", "--name", "g", "--audit", "elsewhere.log", *map(str, policies)).ok()
    stopped, killed = boxes.Box(space, "g.a"), boxes.Box(space, "g.b")
    with space.spawn([space.program, "audit", "show", "--follow", "g.b"]) as follower:
        heads = [
            stopped.exec(["true"]).ok().result["audit_hash"],
            stopped.stop().result["audit_hash"],
        ]
        read_until(follower.stdout, b"g.a  end")
        killed.exec(["echo", "later"]).ok()
        read_until(follower.stdout, b"echo later")
        found = verdict(space, "g.b", "--head", heads[0], "--head", heads[1])
        assert (found["state"], [head["event"] for head in found["heads"]]) == (
            "running",
            ["exit", "end"],
        )

        os.kill(killed.entry["pid"], signal.SIGKILL)
        assert "no end for g.b" in space.finish(follower).ok().err
    found = verdict(space, "elsewhere.log")
    assert (found["state"], found["unended"]) == ("unfinished", ["g.b"])
    assert found["head"] == read_audit(space.folder / "elsewhere.log")[-1]["hash"]
