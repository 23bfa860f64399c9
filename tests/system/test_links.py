"""Groups of sandboxes, and the private networks between them."""

import os
from contextlib import ExitStack

import pytest

import boxes
from boxes import SERVE, group_flags, start_group
from harness import read_audit, wait_for


class TestOneGroup:
    @pytest.fixture(scope="class")
    def group(self, shared_space):
        group = start_group(
            shared_space,
            "g",
            web="[link front]\nname = site\n[link back]\n",
            client="[link front]\n",
            db="[link back]\n",
            alone="",
        )
        for stem in ("web", "db"):
            group[stem].out(SERVE, "-e", f"PAGE={stem}")
        return group

    def test_a_client_reads_a_web_service_by_its_name(self, group):
        assert group["client"].out("wget -qO- http://site/") == "web\n"
        assert group["web"].out("wget -qO- http://db/") == "db\n"

    def test_any_ip_protocol_passes_fragments_too(self, group):
        assert "1 packets received" in group["web"].out("ping -c 1 -W 100 -s 50000 client")

    def test_a_member_that_declares_no_link_has_no_network_device(self, group):
        assert group["alone"].out("ls /sys/class/net") == "lo\n"

    def test_members_that_share_no_link_cannot_meet_even_through_one_that_has_both(self, group):
        group["web"].out("echo 1 >/proc/sys/net/ipv4/ip_forward")
        segments = "awk '/^Tcp: [0-9]/ { print $11 }' /proc/net/snmp"
        before = group["db"].out(segments)
        script = """
            ! wget -qO- http://db/
            ! wget -qO- http://198.18.0.4/
            ip route add 198.18.0.4 via 198.18.0.2
            ! wget -qO- http://198.18.0.4/
        """
        assert group["client"].exec(script).out == ""
        assert group["db"].out(segments) == before

    def test_a_member_cannot_use_anothers_address(self, group):
        echoes = "awk '/^Icmp: [0-9]/ { print $2 }' /proc/net/snmp"
        before = group["web"].out(echoes)
        group["client"].out(
            "ip addr add 198.18.0.4/32 dev eth0; ! ping -c 1 -W 2 -I 198.18.0.4 site"
        )
        assert group["web"].out(echoes) == before
        denied = [r for r in group["client"].records("denied") if r["denial"] == "packet"]
        assert denied[-1]["sandbox"] == "g.client"

    def test_one_log_says_who_could_reach_whom_and_the_groups_name_stops_them_all(self, group):
        [log] = {box.entry["audit_log"] for box in group.values()}
        group["db"].stop().ok()
        assert group["client"].out("wget -qO- http://site/") == "web\n"
        group["web"].space.cordon("stop", "g").ok()
        records = read_audit(log)
        links = {r["sandbox"]: r["links"] for r in records if r["event"] == "start"}
        peers = {
            name: {p["sandbox"]: p["names"] for p in (link or {}).get("peers", [])}
            for name, link in links.items()
        }
        assert peers == {
            "g.web": {"g.client": ["client"], "g.db": ["db"]},
            "g.client": {"g.web": ["site"]},
            "g.db": {"g.web": ["web"]},
            "g.alone": {},
        }
        [total] = [r for r in records if (r["event"], r["sandbox"]) == ("link_total", "g.client")]
        assert min(total["sent"], total["received"]) > 50000
        assert sum(record["event"] == "end" for record in records) == 4
        assert boxes.listed(group["web"].space) == []


def test_twenty_groups_run_at_once_without_colliding(space):
    start = [space.program, "start", *group_flags(space, {"web": "[link l]", "client": "[link l]"})]
    groups = []
    for _ in range(5):
        with ExitStack() as stack:
            starts = [stack.enter_context(space.spawn(start)) for _ in range(4)]
            groups += [space.finish(each).ok().out.split() for each in starts]
    for web, _ in groups:
        boxes.Box(space, web).out(SERVE, "-e", f"PAGE={web}")
    for web, client in groups:
        assert boxes.Box(space, client).out("wget -qO- http://web/") == f"{web}\n"


@pytest.mark.parametrize(
    ("policies", "message"),
    [
        ({"a": "[link l]\nname = x", "b": "[link l]\nname = X."}, "are both called x"),
        (
            {
                "a": "[link l]\nname = api.example.com",
                "b": "[link l]\n[egress e]\nhost = *.example.com",
            },
            "also a host of [egress e]",
        ),
        (
            {"a": "[output o]\npath = /o\nto = o", "b": "[output o]\npath = /o\nto = o/p"},
            "both write to",
        ),
        (
            {
                "a": "[input i]\nfrom = keys\npath = /k",
                "b": "[egress e]\nhost = a.test\n[secret KEY]\nfrom = file:keys/key\negress = e",
            },
            "the file of another member's [secret KEY]",
        ),
        ({"a": "[link l]", "b": "image = example.com/absent\n[link l]"}, "there is no image named"),
        ({"a b": "", "c": ""}, "a member is named after its policy's file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_group_starts_whole_or_not_at_all(space, policies, message):
    space.write("keys/key", os.urandom(8).hex())
    run = space.cordon("start", *group_flags(space, policies))
    assert (run.status, run.out) == (125, "")
    assert message in run.err
    wait_for(lambda: boxes.listed(space) == [])
