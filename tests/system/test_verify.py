"""`cordon verify`, on the real build and on builds that the linker has given flaws."""

import json
import os
import resource
import shutil
import socket

import pytest
from test_jail import deny, ordinary_user, with_ceiling  # noqa: F401

from harness import BUILD, ON_ARM64, TOOLS, read_audit

SMALL = "[machine]\nmemory = 64M\n"
NETWORKED = f"{SMALL}[egress web]\nhost = web.test\n"
LAYERS = [
    *("namespaces", "root", "interfaces", "capabilities", "no_new_privs", "seccomp"),
    *("core files", "descriptors", "landlock"),
]
HELPERS = ["monitor", "gateway-packets", "gateway-dial"]
JAILS = {(who, layer) for who in HELPERS for layer in LAYERS} - {("gateway-dial", "interfaces")}
RULES = """
[egress api]
host = api.test
method = GET
prefix = /v1/
[egress tunnel]
host = *.cdn.test
[egress later]
host = later.test
port = 80
start = closed
"""


class Report:
    def __init__(self, run):
        self.run = run
        self.json = json.loads(run.out)
        self.checks = {(check["part"], check["name"]): check for check in self.json["checks"]}

    def having(self, status):
        return {key for key, check in self.checks.items() if check["status"] == status}

    def found(self, part, name):
        return self.checks[part, name]["found"]

    def passes(self):
        assert (self.having("different"), self.run.err, self.run.status) == (set(), "", 0)
        assert self.json["verified"] is True
        return self

    def differs_in(self, *keys):
        assert (self.having("different"), self.run.err) == (set(keys), "")
        assert (self.run.status, self.json["verified"]) == (1, False)
        assert self.json["differences"] == len(set(keys))
        return self


def verify(space, policy, *flags, wrapper=(), **options):
    space.write("policy.ini", policy)
    command = [*wrapper, space.program, "verify", "policy.ini", "--json", *flags]
    return Report(space.call(command, **options))


def test_the_empty_policy_is_as_declared(space):
    table = [" ".join(line.split()) for line in space.cordon("verify").ok().out.splitlines()]
    assert table.count("ok devices balloon, block, block, console, rng, vsock") == 2
    assert table.count("ok memory 512M") == 2
    assert "ok interfaces lo" in table
    assert "ok processes monitor" in table
    assert table[-1].startswith("The sandbox is as declared")


def test_a_full_policy_is_as_declared_and_nothing_of_it_is_touched(space):
    with socket.create_server(("127.0.0.1", 0)) as real:
        port = real.getsockname()[1]
        space.write("task/file", "text")
        space.write("results/earlier", "kept")
        space.write("notify", f"#!/bin/sh\ntouch {space.folder}/notified", 0o755)
        rules = f"""{RULES}
            [egress named]
            host = named.test
            address = 127.0.0.1:{port}
            send = 1K
            [egress numbered]
            host = 127.0.0.1
            port = {port}
        """
        tripwire = "when = denied\ndo = kill\nnotify = ./notify\n"
        space.write("ceiling.ini", f"{rules}[tripwire operators]\n{tripwire}")
        policy = f"""{SMALL}cpus = 2
            disk = 32M
            [limits]
            time = 1s
            output = 1K
            [input repo]
            path = /work
            [output fresh]
            path = /out
            to = ./fresh
            [output used]
            changes = repo
            to = ./results
            [secret KEY]
            from = env:NOT_SET_ANYWHERE
            egress = api
            [link db]
            [canary answers]
            path = /srv/answers
            [tripwire own]
            {tripwire}{rules}"""
        flags = ["--input", "repo=task", "--ceiling", "ceiling.ini", "--label", "a=b", "--cold"]
        report = verify(space, policy, *flags, "--audit", "log").passes()
        real.setblocking(False)
        with pytest.raises(BlockingIOError):
            real.accept()

    assert report.having("ok") >= JAILS
    for part in ("bus", "linux"):
        assert report.found(part, "cpus") == "2"
        assert report.found(part, "disks") == (
            "image (read-only), inputs (read-only), scratch (writable)"
        )
    assert report.found("linux", "interfaces") == "eth0, lo"
    arrived = {name for part, name in report.checks if report.found(part, name) == "arrived"}
    assert arrived == {f"egress {name}" for name in ("api", "tunnel", "named", "numbered")}
    assert report.found("connections", "secret KEY") == "arrived with the value"

    assert not any((space.folder / name).exists() for name in ("fresh", "notified"))
    assert os.listdir(space.folder / "results") == ["earlier"]
    assert report.json["boot"] == "cold"
    log = read_audit(space.folder / "log")
    assert log[0]["labels"] == {"purpose": "verify", "a": "b"}
    assert [r["checks"] for r in log if r["event"] == "verify"] == [report.json["checks"]]
    traffic = [record for record in log if record["event"] in ("lookup", "close", "denied")]
    assert {record["address"] for record in traffic if record.get("address")} == {"127.0.0.1"}
    names = {record["host"] for record in traffic} - {"127.0.0.1", "198.18.0.1"}
    assert {name.split(".", 1)[1] for name in names} == {"cordon-verify.invalid"}


def test_the_image_needs_no_shell_and_has_no_say(space):
    space.write("tree/dev/shm/cordon-survey", (TOOLS / "describe").read_bytes(), 0o755)
    space.write("tree/sys/class/net/eth7", "")
    space.cordon("image", "import", "tree", "bare").ok()
    report = verify(
        space, f"{SMALL}[link only]\naddress = 192.0.2.5/28", "--image", "bare"
    ).passes()
    assert report.found("linux", "addresses") == "192.0.2.5/28, 198.18.0.2/24"
    assert report.found("linux", "interfaces") == "eth0, lo"
    assert report.found("host", "processes") == "gateway-packets, monitor"


def test_what_cannot_be_checked_is_not_called_a_difference(space):
    space.write("ceiling.ini", "[egress other]\nhost = other.test")
    for flags, cause in [(["--image", "absent"], "absent"), (["--ceiling", "ceiling.ini"], "web")]:
        report = verify(space, NETWORKED, *flags)
        assert (report.run.status, report.json["verified"]) == (125, False)
        assert cause in report.json["error"]
        assert report.run.err.startswith("cordon: cannot verify: ")
    space.write("misspelt.ini", "[egres web]")
    for words in (["misspelt.ini"], ["absent.ini"], ["policy.ini", "policy.ini"]):
        run = space.cordon("verify", *words)
        assert (run.status, run.out) == (125, "")


@pytest.mark.parametrize("waived", [False, True])
def test_an_ordinary_user_sees_every_layer_that_is_not_waived(ordinary_user, waived):  # noqa: F811
    space, identity = ordinary_user
    ceiling = f"{NETWORKED}[host]\nwaive = namespaces\nwaive = landlock"
    wrapper = with_ceiling(ceiling) if waived else []
    if identity:
        shutil.copytree(BUILD / "firmware", space.folder / "bin/firmware")
        ids = [f"--reuid={identity['user']}", f"--regid={identity['group']}"]
        wrapper = [*wrapper, "setpriv", *ids, f"--groups={identity['extra_groups'][0]}"]
    report = verify(space, NETWORKED, wrapper=wrapper).passes()
    layers = ["namespaces", "root", "interfaces", "landlock"] + ["descriptors"] * bool(identity)
    assert report.having("waived") == {key for key in JAILS if waived and key[1] in layers}


@pytest.fixture(scope="class")
def flawed(shared_space):
    """Verifies a policy with a build whose programs have the flaws given for each."""
    space = shared_space
    folder = shutil.copytree(TOOLS / "flawed", space.folder / "bin")
    for name in ("kernel", "guest", "images", "firmware"):
        (folder / name).symlink_to(BUILD / name)
    for name in ("cordon", "cordon-scan"):
        shutil.copy(BUILD / name, folder)
    space.program = str(folder / "cordon")

    def run(flaws, policy=NETWORKED, *flags, **options):
        programs = {"supervisor": "cordon-verify", **{name: f"cordon-{name}" for name in HELPERS}}
        space.write("bin/flaws", "".join(f"{programs[who]} {flaw}\n" for who, flaw in flaws))
        return verify(space, policy, *flags, **options)

    run.space = space
    return run


class TestFlawedMachine:
    def test_a_device_in_the_supervisors_list(self, flawed):
        report = flawed([("supervisor", "device")], SMALL, "--cold").differs_in(
            ("bus", "devices"),
            ("linux", "devices"),
            ("linux", "interfaces"),
            ("monitor", "descriptors"),
        )
        assert report.found("bus", "devices") == "balloon, block, block, console, net, rng, vsock"

    def test_a_device_that_only_the_monitor_knows(self, flawed):
        flawed.space.write("bin/flaws", "cordon-monitor device\n")
        flawed.space.write("policy.ini", SMALL)
        run = flawed.space.cordon("verify", "--cold", "policy.ini")
        table = " ".join(run.out.split())
        assert run.status == 1
        address = "0x10006000" if ON_ARM64 else "0xd0006000"
        assert f"DIFFERENT unlisted devices found: rng at {address} declared: none" in table
        assert "The sandbox is NOT as declared" in table

    def test_more_cpus_and_memory_an_open_port_and_a_disk_that_only_says_it_is_read_only(
        self, flawed
    ):
        flawed.space.write("task/file", "text")
        flaws = [("supervisor", "shape"), ("monitor", "vsock-port")]
        flaws += [(who, "writable-inputs") for who in ("supervisor", "monitor")]
        report = flawed(flaws, f"{SMALL}[input a]\nfrom = task\npath = /a", "--cold").differs_in(
            *(
                (part, name)
                for part in ("bus", "linux")
                for name in ("cpus", "memory", "vsock ports")
            ),
            ("bus", "disks"),
            ("monitor", "descriptors"),
        )
        assert "inputs (writable)" in report.found("bus", "disks")
        assert "for writing" in report.found("monitor", "descriptors")
        assert report.found("linux", "vsock ports") == "5"

    def test_a_gateway_that_passes_too_much(self, flawed):
        excesses = ["another port", "a false name", "another method", "another path"]
        policy = f"{SMALL}[egress raw]\nhost = raw.test\nport = 7\n{RULES}"
        flawed([("gateway-dial", "rules")], policy).differs_in(
            ("connections", "the host's loopback"),
            ("connections", "egress raw, another port"),
            *(("connections", f"egress api, {excess}") for excess in excesses),
            *(("connections", f"egress tunnel, {excess}") for excess in excesses[:2]),
            ("connections", "egress later, closed"),
        )


# Each flaw, and the checks that it must fail and no others.
FAILS = {
    "seccomp": ["seccomp"],
    "seccomp-of-other-threads": ["seccomp"],
    "landlock": ["landlock"],
    "root": ["root"],
    "capabilities": ["capabilities"],
    "no_new_privs": ["no_new_privs", "capabilities"],
    "core": ["core files"] if resource.getrlimit(resource.RLIMIT_CORE)[1] else [],
    "folder": ["descriptors"],
    "tcp-socket": ["descriptors"],
    "unix-socket": ["descriptors"],
    "network-namespace": ["namespaces", "interfaces"],
    "namespaces": ["namespaces", "root"] + ["capabilities"] * (os.geteuid() != 0),
}


class TestFlawedJail:
    @pytest.mark.parametrize(
        "flaws",
        [
            ("seccomp-of-other-threads", "landlock", "root"),
            ("landlock", "network-namespace", "no_new_privs"),
            ("network-namespace", "capabilities", "tcp-socket"),
            ("folder", "core", "namespaces"),
            ("root", "unix-socket", "landlock"),
        ],
        ids="+".join,
    )
    def test_a_layer_left_out_of_each_helper(self, flawed, flaws):
        chosen = list(zip(HELPERS, flaws, strict=True))
        flawed(chosen).differs_in(*((who, name) for who, flaw in chosen for name in FAILS[flaw]))

    def test_an_inherited_filter_is_not_taken_for_the_jails(self, flawed):
        report = flawed([(helper, "seccomp") for helper in HELPERS], wrapper=deny("io_uring"))
        report.differs_in(*((helper, "seccomp") for helper in HELPERS))

    @pytest.mark.skipif(os.geteuid() != 0, reason="only root can do without a user namespace")
    def test_root_does_without_a_user_namespace_only_where_it_can_have_none(self, flawed):
        flaws = [("supervisor", "user-namespace")]
        flawed(flaws, SMALL).differs_in(("monitor", "namespaces"))
        flawed(flaws, SMALL, wrapper=deny("user-namespaces")).passes()
