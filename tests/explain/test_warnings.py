"""What one policy's sections add up to."""

import pytest
from explaining import explain, explained, section, subjects

INPUT = section("input repo", "path = /work")
WEB = section("egress web", "host = a.test")
WAYS_OUT = INPUT + section("input data", "path = /data") + WEB + "[link db]\n"
ALL_WAYS = ["data,link:db", "data,web", "repo,link:db", "repo,web"]


@pytest.mark.parametrize(
    ("lines", "ids"),
    [
        (["host = a.test", "prefix = /"], "service-relay"),
        (["host = a.test"], "service-relay"),
        (["host = a.test", "protocol = sni"], "opaque-tls service-relay"),
        (["host = a.test", "port = 80"], "service-relay"),
        (["host = a.test", "port = 22"], "opaque-tcp service-relay"),
        (["host = a.test", "protocol = tcp"], "opaque-tcp service-relay"),
        (["host = *.a.test", "method = GET"], "wildcard dns-labels service-relay"),
        (
            ["host = *.a.test", "port = 80", "address = 127.0.0.1:81"],
            "wildcard private-address service-relay",
        ),
        (["host = 10.1.0.0/16", "port = 80"], "wildcard private-address service-relay"),
        (["host = 172.0.0.0/8", "port = 80"], "wildcard service-relay"),
        (["host = 192.0.2.1", "port = 80"], "private-address service-relay"),
        (["host = *.a.test", "anyone = yes", "port = 80"], "wildcard dns-labels service-relay"),
        (
            ["host = *.github.io", "anyone = yes", "port = 80"],
            "public wildcard dns-labels service-relay",
        ),
        (["public = yes", "port = any"], "public dns-labels opaque-tls opaque-tcp"),
    ],
)
def test_a_rule_has_just_its_own_warnings(space, lines, ids):
    warnings = explained(space, task=section("egress web", *lines))["warnings"]
    assert [warning["id"] for warning in warnings] == ids.split()


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("method = GET", "path, query or headers"),
        ("start = closed", "once `cordon egress` opens"),
        ("send = 1K", "up to 1K"),
    ],
)
def test_even_a_narrow_rule_can_send_an_input(space, line, words):
    warning = explained(space, task=INPUT + WEB + line)["warnings"][0]
    assert (warning["id"], warning["subject"]) == ("input-can-leave", "repo,web")
    assert words in warning["message"]


@pytest.mark.parametrize(
    ("lines", "guarded"),
    [
        (["when = read:repo", "do = close:web"], ["repo,web"]),
        (["when = read:repo", "do = close:all"], ["repo,web", "repo,link:db"]),
        (["when = read:repo", "do = kill"], ["repo,web", "repo,link:db"]),
        (["when = read", "do = freeze"], ALL_WAYS),
        (["when = read:repo", "do = close:all", "count = 2"], []),
        (["when = read:repo", "do = log"], []),
        (["when = denied", "do = close:all"], []),
    ],
)
def test_a_tripwire_removes_the_warning_only_for_what_it_closes_in_time(space, lines, guarded):
    tripwire = section("tripwire leak", *lines)
    left = [way for way in ALL_WAYS if way not in guarded]
    assert subjects(space, "input-can-leave", task=WAYS_OUT + tripwire) == left
    ceiling = space.write("ceiling", WEB + tripwire)
    assert subjects(space, "input-can-leave", "--ceiling", ceiling, task=WAYS_OUT) == left


def test_a_public_rule_leads_around_a_narrow_one_on_its_ports(space):
    policy = WEB + section("egress ssh", "host = a.test", "port = 22")
    policy += section("egress all", "public = yes")
    assert subjects(space, "rule-bypass", task=policy) == ["web,all"]


@pytest.mark.parametrize(
    ("line", "warned"), [("", ["KEY"]), ("prefix = /", ["KEY"]), ("prefix = /v1", [])]
)
def test_a_secret_should_be_kept_to_some_requests(space, line, warned):
    secret = section("secret KEY", "from = env:KEY", "egress = web")
    assert subjects(space, "secret-unconfined", task=secret + WEB + line) == warned


def test_an_input_should_not_hold_a_secret_nor_an_output_a_program_of_the_hosts(space):
    policy = WEB + section("input repo", "path = /work", "from = task")
    policy += section("secret KEY", "from = file:task/key", "egress = web")
    policy += section("output out", "path = /out", "to = out")
    policy += section("tripwire page", "when = denied", "do = log", "notify = out/page")
    assert subjects(space, "secret-in-input", task=policy) == ["KEY,repo"]
    assert subjects(space, "output-is-trusted", task=policy) == ["out,tripwire:page"]


def test_strict_fails_on_each_warning_that_is_not_accepted(space):
    policy = WEB + section("egress other", "host = b.test")

    def status(*accepted):
        flags = [f"--accept={name}" for name in accepted]
        return explain(space, "--strict", *flags, task=policy).status

    assert explain(space, task=policy).status == 0
    assert status() == status("opaque-tls") == status("opaque-tls", "service-relay:web") == 1
    assert status("opaque-tls", "service-relay:we", "service-relay:other") == 1
    assert status("opaque-tls", "service-relay") == 0
    assert status("opaque-tls", "service-relay:web", "service-relay:other") == 0
    assert "names no warning" in explain(space, "--accept", "public", task=policy).ok().err


def test_a_wildcard_that_anyone_can_be_beneath_counts_as_public(space):
    wide = section("egress pages", "host = *.github.io", "anyone = yes")
    other = section("egress apps", "host = *.herokuapp.com", "anyone = yes")
    assert subjects(space, "shared-host", one=wide, other=other) == ["one/pages,other/apps"]
    secret = section("secret KEY", "from = env:KEY", "egress = pages")
    assert "would send it to anybody's host" in explain(space, task=wide + secret).err
    narrow = section("egress pages", "host = *.mine.github.io")
    for ceiling, status in ((narrow, 125), (section("egress all", "public = yes"), 0)):
        flags = ["--ceiling", space.write("ceiling", ceiling)]
        assert explain(space, *flags, task=wide).status == status
