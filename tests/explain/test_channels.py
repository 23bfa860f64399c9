"""The ways for two sandboxes to talk."""

import pytest
from explaining import explained, section, subjects


def rule(lines):
    return section("egress r", *lines.split("; "))


def output(to):
    return section("output out", "path = /out", f"to = {to}")


def reader(source, *lines):
    return section("input in", "path = /in", f"from = {source}", *lines)


@pytest.mark.parametrize(
    ("one", "other", "shared"),
    [
        ("host = a.test", "host = A.test.", True),
        ("host = a.test", "host = b.test", False),
        ("host = a.test; port = 22", "host = a.test; method = GET", True),
        ("host = x.y.a.test", "host = *.a.test", True),
        ("host = a.test", "host = *.a.test", False),
        ("host = xa.test", "host = *.a.test", False),
        ("host = *.x.a.test", "host = *.a.test", True),
        ("host = *.a.test", "host = *.a.test", True),
        ("host = *.a.test", "host = *.b.test", False),
        ("host = a.test", "public = yes", True),
        ("public = yes", "public = yes", True),
        ("host = 10.1.2.3", "host = 10.1.0.0/16", True),
        ("host = 10.2.0.0/16", "host = 10.1.0.0/16", False),
        ("host = 10.1.2.3", "public = yes", False),
        ("host = 172.16.0.1", "host = 172.0.0.0/8", False),
        ("host = 192.0.0.0/22", "public = yes", True),
        ("host = a.test; address = 10.1.2.3", "host = 10.1.0.0/16", True),
        ("host = a.test; address = 10.1.2.3", "host = b.test; address = 10.1.2.3:80", True),
        ("host = a.test; address = 10.1.2.3", "host = a.test; address = 10.1.2.4", False),
        ("host = a.test; address = 10.1.2.3", "host = a.test", True),
        ("host = a.test; address = 10.1.2.3", "public = yes", False),
        ("host = a.test; address = [fd00::1]:1", "host = b.test; address = [fd00:0::1]:1", True),
        ("host = a.test; address = 127.0.0.1:81", "host = b.test; address = [::1]:81", True),
        ("host = a.test; address = 127.0.0.1:81", "host = a.test; address = 127.0.0.1:82", False),
        ("host = a.test; address = 127.0.0.1:81", "host = 127.0.0.1; port = 81", True),
        ("host = 127.0.0.1; port = any", "host = 127.0.0.1; port = 81", True),
        ("host = 127.0.0.1; port = 82", "host = 127.0.0.1; port = 81", False),
    ],
)
def test_a_host_is_shared_however_the_two_rules_spell_it(space, one, other, shared):
    for a, b in ((one, other), (other, one)):
        assert subjects(space, "shared-host", a=rule(a), b=rule(b)) == ["a/r,b/r"] * shared


def test_two_readers_get_a_warning_of_their_own(space):
    policies = dict.fromkeys("ab", rule("host = a.test; method = GET; method = HEAD"))
    assert subjects(space, "shared-host", **policies) == []
    assert subjects(space, "shared-reads", **policies) == ["a/r,b/r"]


@pytest.mark.parametrize(
    ("to", "source", "line", "passed"),
    [
        ("results", "results", "", True),
        ("results", "results/logs", "", True),
        ("all/results", "all", "", True),
        ("results", "dangling/logs", "", True),
        ("dangling", "missing/../results", "", True),
        ("results", "results2", "", False),
        ("all/build/results", "all", "exclude = build/", False),
        ("all/results", "all", "exclude = *.log", True),
    ],
)
def test_an_output_reaches_an_input(space, to, source, line, passed):
    (space.folder / "dangling").symlink_to("results")
    found = subjects(space, "output-is-input", a=output(to), b=reader(source, line))
    assert found == ["a/out,b/in"] * passed


def test_a_chain_is_followed_through_links_hosts_and_files_in_their_direction(space):
    policies = {
        "a": "[link one]\n",
        "b": "[link one]\n[link two]\n",
        "c": "[link two]\n" + rule("host = board.test"),
        "d": rule("host = board.test") + output("results"),
        "e": reader("results") + section("egress far", "host = far.test"),
        "apart": "[link three]\n",
    }
    assert subjects(space, "shared-link", **policies) == ["a/one,b/one", "b/two,c/two"]
    indirect = subjects(space, "indirect-channel", **policies)
    assert indirect == ["a,c", "a,d", "a,e", "b,d", "b,e", "c,a", "c,e", "d,a", "d,b"]
    relays = subjects(space, "peer-relay", **policies)
    assert relays == ["a,c", "a,d", "a,e", "apart/link:three", "b,c", "b,d", "b,e", "c,e", "d,e"]
    messages = [warning["message"] for warning in explained(space, **policies)["warnings"]]
    assert any("a > b > c > d > e" in text and "[egress far]" in text for text in messages)


@pytest.mark.parametrize(
    ("other", "shared"),
    [
        ("[machine]\nimage = cordon/debian\ndisk = 1G", True),
        ("[machine]\nsharing = none", False),
        ("[machine]\nmemory = 1G", False),
        ("[machine]\ncpus = 2", False),
        ("[machine]\nkernel = vmlinux", False),
        ("[link db]", False),
    ],
)
def test_machines_of_one_shape_share_a_template(space, other, shared):
    assert subjects(space, "shared-template", a="", b=other) == ["a,b"] * shared
