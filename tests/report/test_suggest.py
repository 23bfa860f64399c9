"""`cordon suggest`, on logs that are written by hand. What it prints is read back as a policy."""

import json
import random

from report.logs import CONTROLS, Log

WEB = {"name": "web", "reads_requests": True, "open": True}


def asked(log, method, path, host="a.test", denial=None, **more):
    fields = {"rule": "web", "port": 443, "method": method, "path": path, **more}
    return log.denied(host, denial=denial, **fields) if denial else log.request(host=host, **fields)


def suggest(space, *logs):
    """The text, and its rules by host and port."""
    text = space.cordon("suggest", *(log.save(space) for log in logs)).ok().out
    (listing,) = json.loads(space.cordon("explain", "--json", space.write("p.ini", text)).ok().out)[
        "sandboxes"
    ]
    assert not (listing["inputs"] or listing["secrets"] or listing["proxy"])
    return text, {(*rule["hosts"], *rule["ports"]): rule for rule in listing["egress"]}


def test_a_run_that_asked_for_nothing_needs_nothing(space):
    assert suggest(space, Log().start().end()) == ("# These runs need no [egress].\n", {})


def test_a_lookup_gives_a_rule_for_reading_until_a_port_is_seen(space):
    first = Log(1).start().attempt(host="a.test", count=1)
    first.denied("b.test", denial="lookup", port=None).denied(
        "_http._tcp.b.test", denial="lookup", port=None
    )
    text, rules = suggest(
        space, first, Log(2).start().denied("b.test", port=80).denied("c.test", port=22)
    )
    methods = {place: rule["methods"] for place, rule in rules.items()}
    assert methods == {
        ("a.test", 443): ["GET", "HEAD"],
        ("b.test", 80): ["GET", "HEAD"],
        ("c.test", 22): [],
    }
    assert "by the guest's own word" in text and "443 is a guess" in text


def test_requests_give_methods_and_folders_and_a_rule_keeps_its_own_keys(space):
    own = {**WEB, "dial_host": "::1", "dial_port": 8443, "send": 1024, "ca": "/ca.pem"}
    log = Log().start(egress=[own])
    for path in ("/simple/a/", "/files/1/a.whl", "/files/1/b.whl", "/robots.txt"):
        asked(log, "GET", path)
    asked(log, "POST", "/v1/chat/completions", "b.test", "method")
    asked(log, "GET", "/live/1", "c.test", "protocol", websocket=True)
    text, rules = suggest(space, log)
    first, second, third = rules.values()
    assert own.items() <= first.items()
    assert (first["prefixes"], first["websocket"]) == (
        ["/files/1/", "/robots.txt", "/simple/a/"],
        False,
    )
    assert (second["methods"], second["prefixes"], third["websocket"]) == (["POST"], ["/v1/"], True)
    assert "#   Denied: POST /v1/chat/completions\n" in text


def test_many_paths_become_few_prefixes_and_many_hosts_fit_in_a_policy(space):
    log = Log().start(egress=[WEB])
    for number in range(200):
        asked(log, "GET", f"/simple/p{number}/").denied(f"h{number}.test")
    text, rules = suggest(space, log)
    assert (len(rules), rules["a.test", 443]["prefixes"]) == (64, ["/simple/"])
    assert "a policy has at most 64 rules (137)" in text


def test_what_no_rule_should_mend_is_only_a_comment(space):
    log = Log().start(egress=[WEB]).denied("169.254.169.254", port=80).denied("10.0.0.1")
    log.denied("a.test", denial="name", reason="a false Host").denied("b.test", denial="address")
    text, rules = suggest(space, log.secret_misuse(secret="KEY", host="c.test").flood(of="request"))
    assert rules == {}
    assert all(
        words in text for words in ("169.254.169.254", "a false Host", "KEY", "only counted")
    )


def test_a_guests_words_stay_text(space):
    pieces = [*"/*,;%# =[]\"'\\a.", "/..", "%2F", "%0A", "\n[egress all]\npublic = yes\n", CONTROLS]
    draw = random.Random(1)
    for number in range(30):
        log = Log(number).start(egress=[WEB])
        for _ in range(6):
            word = "".join(draw.choices(pieces, k=draw.randrange(1, 6)))
            asked(log, draw.choice(["GET", word]), f"/{word}", denial=draw.choice([None, "path"]))
            log.denied(f"{word}\n.test", denial="lookup").denied(
                "a.test", denial="name", reason=word
            )
        text, rules = suggest(space, log)
        assert rules.keys() <= {("a.test", 443)} and all(
            line.isprintable() for line in text.split("\n")
        )


def test_a_damaged_log_is_refused(space):
    log = Log().start().denied("a.test")
    log.lines[1] = log.lines[1].replace(b"a.test", b"b.test")
    run = space.cordon("suggest", log.save(space))
    assert (run.status, run.out) == (125, "") and "line 2 of" in run.err
