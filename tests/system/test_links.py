"""Groups of sandboxes, and the private networks between them."""

import os
from contextlib import ExitStack

import pytest

import boxes
from boxes import SERVE, group_flags, start_group
from harness import read_audit, tripwire, wait_for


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
            "g.db": {"g.web": ["web", "site"]},
            "g.alone": {},
        }
        [total] = [r for r in records if (r["event"], r["sandbox"]) == ("link_total", "g.client")]
        assert min(total["sent"], total["received"]) > 50000
        assert sum(record["event"] == "end" for record in records) == 4
        assert boxes.listed(group["web"].space) == []


class TestFixedAddressesAndPools:
    @pytest.fixture(scope="class")
    def group(self, shared_space):
        wire = tripwire("denied", "do = log")
        outer, inner = "[link outer]\naddress = 192.0.2.", "[link inner]\naddress = 203.0.113."
        group = start_group(
            shared_space,
            "f",
            client=f"image = cordon/debian\nhostname = Desk.corp.test\n{outer}5/24\n{wire}",
            jump=f"{outer}6/24\npool = web\n{inner}6/28\n",
            db=f"{inner}7/28\n[link plain]\n",
            twin=f"{outer}8/24\npool = web\n[link plain]\n",
        )
        for stem in ("jump", "db"):
            group[stem].out(SERVE, "-e", f"PAGE={stem}")
        return group

    def test_a_member_has_its_own_name_at_its_address_and_no_lookup_is_denied(self, group):
        script = """
            echo $HOSTNAME; hostname -i; hostname -I
            for name in $HOSTNAME desk localhost jump; do getent hosts $name | cut -d ' ' -f 1; done
            getent -s dns hosts localhost ::1 127.0.0.1 desk 192.0.2.5 | tr -s ' '
        """
        assert group["client"].out(script).splitlines() == [
            *("Desk.corp.test", "192.0.2.5", "192.0.2.5 198.18.0.2 "),
            *("192.0.2.5", "192.0.2.5", "::1", "192.0.2.6"),
            *("127.0.0.1 localhost", "::1 localhost", "127.0.0.1 localhost"),
            *("192.0.2.5 desk.corp.test", "192.0.2.5 client"),
        ]
        assert group["client"].records("denied") == group["client"].records("tripwire") == []

    def test_a_name_leads_to_the_address_on_the_link_that_is_shared(self, group):
        def address(stem, name):
            return group[stem].out(f"ping -c 1 -W 100 {name}").split()[2].strip("():")

        assert address("db", "jump") == "203.0.113.6"
        assert address("twin", "jump") == "192.0.2.6"
        assert address("twin", "db") == "198.18.0.4"
        assert address("jump", "desk.corp.test") == "192.0.2.5"
        assert group["jump"].out("wget -qO- 203.0.113.7") == "db\n"
        pool = group["client"].out("getent hosts web | cut -d ' ' -f 1 | sort")
        assert pool == "192.0.2.6\n192.0.2.8\n"

    def test_a_peer_cannot_use_a_link_that_it_is_not_on(self, group):
        echoes = "awk '/^Icmp: [0-9]/ { print $2 }' /proc/net/snmp"
        before = group["db"].out(echoes)
        group["twin"].out("! ping -c 1 -W 1 203.0.113.7")
        group["twin"].out("ip addr add 203.0.113.6/28 dev eth0; ! ping -c 1 -W 1 203.0.113.7")
        assert group["db"].out(echoes) == before

    def test_the_log_has_the_addresses(self, group):
        starts = {record["sandbox"]: record["links"] for record in group["db"].records("start")}
        assert starts["f.jump"]["fixed_addresses"] == ["192.0.2.6", "203.0.113.6"]
        peers = {peer["sandbox"]: peer["fixed_addresses"] for peer in starts["f.db"]["peers"]}
        assert peers == {"f.jump": ["203.0.113.6"], "f.twin": []}

    def test_a_restored_member_has_its_new_name_and_address_and_its_own_lines(self, group):
        db = group["db"]
        db.out(
            "echo 127.0.0.9 added | tee -a /etc/hosts >/etc/resolv.conf; mount -o remount,bind,ro /"
        )
        db.space.cordon("snapshot", db.name, "db.snapshot").ok()
        box = boxes.restore(db.space, "db.snapshot", boxes.SMALL + "[link l]\nname = other")
        script = """
            hostname; cat /etc/hostname /etc/resolv.conf; tail -n 2 /etc/hosts
            ip -o -4 addr show eth0 | awk '{ print $4 }'; ping -c 1 -W 100 198.18.0.1 >/dev/null
        """
        assert box.out(script).splitlines() == [
            *("other", "other", "127.0.0.9 added"),
            *("198.18.0.2\tother", "127.0.0.9 added", "198.18.0.2/24"),
        ]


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
        ({"a": "[link l]\nname = x", "b": "[link l]\npool = x"}, "as a `pool`"),
        (
            {"a": "[link l]\naddress = 192.0.2.5/24", "b": "[link l]\naddress = 192.0.2.5/24"},
            "are both at 192.0.2.5",
        ),
        ({"a": "[link l]\naddress = 192.0.2.5/24", "b": "[link l]"}, "not in one subnet"),
        (
            {"a": "[link l]\naddress = 192.0.2.5/28", "b": "[link l]\naddress = 192.0.2.85/28"},
            "in the same subnet, or none",
        ),
        ({f"m{number}": "" for number in range(65)}, "at most 64 members"),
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
