"""A sandbox's processes on the host are in a cgroup of their own, where they may have one."""

import ctypes
import json
import os
import platform
import struct

import pytest

from cgroups import Site, cgroup_of, only_in_the_emulated_host
from harness import MIB, TOOLS, helper_of, read_until

pytestmark = only_in_the_emulated_host

WAIT = "echo up; read x"
EGRESS = "[egress api]\nhost = api.example.com\n"
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


@pytest.fixture
def site():
    with Site() as site:
        yield site


def doctor(space, wrapper):
    report = space.call([*wrapper, space.program, "doctor", "--quick", "--json"]).out
    (check,) = (check for check in json.loads(report)["checks"] if check["name"] == "cgroup")
    return check["status"], check["detail"]


def test_the_monitor_and_the_gateway_are_capped_as_the_log_says_and_nothing_is_left(space, site):
    with space.start(WAIT, EGRESS, ["-i"], site.enter) as process:
        read_until(process.stdout, b"up\n")
        (cgroup,) = site.sandboxes()
        for helper in ("monitor", "gateway-packets", "gateway-dial"):
            assert cgroup_of(helper_of(process, f"cordon-{helper}")) == cgroup
        held = [(cgroup / f"{name}.max").read_text().strip() for name in ("memory", "cpu", "pids")]
        run = space.finish(process, b"\n").ok()
    memory = (512 + 32 + 256 + 3072) * MIB
    assert held == [str(memory), "300000 100000", "129"]
    caps = {"cgroup": str(cgroup), "memory": memory, "cpus": 3, "threads": 129, "reason": None}
    assert run.audit[0]["caps"] == caps
    assert site.sandboxes() == []


def test_a_kill_by_the_memory_cap_is_out_of_memory_by_the_hosts_word(space, site):
    hog = f"{WAIT}; dd if=/dev/zero of=/dev/null bs=200M count=1"
    with space.start(hog, None, ["-i"], site.enter) as process:
        read_until(process.stdout, b"up\n")
        (cgroup,) = site.sandboxes()
        (cgroup / "memory.max").write_text(str(int((cgroup / "memory.current").read_text()) + MIB))
        run = space.finish(process, b"\n")
    assert run.ending == (137, "out_of_memory", "host")
    assert "reached their memory cap" in run.err
    assert site.sandboxes() == []


def test_what_a_killed_run_leaves_goes_with_the_next_start_or_prune(space, site):
    with space.start(WAIT, None, ["-i"], site.enter) as process:
        read_until(process.stdout, b"up\n")
        (cgroup,) = site.sandboxes()
    site.await_empty(cgroup)
    space.cordon("prune").ok()
    assert site.sandboxes() == []
    cgroup.mkdir()
    space.run("true", wrapper=site.enter).ok()
    assert site.sandboxes() == []


def test_prune_leaves_a_cgroup_that_is_empty_but_held(space, site):
    cgroup = site.folder / "cordon-sandbox-0"
    cgroup.mkdir()
    space.call(["flock", cgroup, space.program, "prune"]).ok()
    assert site.sandboxes() == [cgroup]


def test_a_sandbox_stays_under_its_callers_limit(space, site):
    (site.caller / "memory.max").write_text("1G")
    with space.start(WAIT, None, ["-i"], site.enter) as process:
        read_until(process.stdout, b"up\n")
        assert cgroup_of(helper_of(process)) == site.caller
        caps = space.finish(process, b"\n").ok().audit[0]["caps"]
    assert (caps["cgroup"], caps["memory"]) == (None, None)
    assert "sets memory.max" in caps["reason"]


@pytest.mark.parametrize(
    ("file", "value"),
    [("memory.high", "1G"), ("cpu.max", "900000"), ("cpu.weight", "1000"), ("pids.max", "999")],
)
def test_any_limit_of_the_callers_counts(space, site, file, value):
    (site.caller / file).write_text(value)
    assert f"sets {file}" in doctor(space, site.enter)[1]


def test_the_thread_limit_that_systemd_gives_every_unit_does_not_count(space, site):
    (site.caller / "pids.max").write_text("4915")
    assert doctor(space, site.enter)[0] == "ok"


def attach_network_filter(cgroup):
    """One that lets every packet out."""

    def bpf(command, layout, *fields):
        number = {"x86_64": 321, "aarch64": 280}[platform.machine()]
        attributes = struct.pack(layout, *fields)
        result = ctypes.CDLL(None).syscall(number, command, attributes, len(attributes))
        assert result >= 0
        return result

    load, attach, of_packets, on_egress = 5, 8, 8, 1
    return_1 = ctypes.create_string_buffer(struct.pack("BBhiBBhi", 0xB7, 0, 0, 1, 0x95, 0, 0, 0))
    licence = ctypes.create_string_buffer(b"none")
    program = bpf(load, "IIQQ", of_packets, 2, *map(ctypes.addressof, (return_1, licence)))
    folder = os.open(cgroup, os.O_RDONLY)
    bpf(attach, "III", folder, program, on_egress)
    os.close(folder)
    os.close(program)


def test_a_sandbox_stays_under_its_callers_network_filter(space, site):
    attach_network_filter(site.caller)
    assert "filters the network" in doctor(space, site.enter)[1]


def test_doctor_says_which_caps_hold_and_why_none_does(space, site):
    assert doctor(space, site.enter)[0] == "ok"
    assert "clone3" in doctor(space, [*site.enter, TOOLS / "deny", "user-namespaces"])[1]
    assert "not in a cgroup v2 tree" in doctor(space, [*site.enter, "unshare", "--cgroup"])[1]
    site.hand_down("-cpu")
    status, detail = doctor(space, site.enter)
    assert (status, detail.endswith("CPU not capped, memory capped, threads capped")) == (
        "note",
        True,
    )
    site.hand_down("-memory -pids")
    assert "hands down none" in doctor(space, site.enter)[1]
    assert site.sandboxes() == []


def test_an_ordinary_user_has_caps_where_the_tree_is_delegated(space, site):
    assert "not delegated" in doctor(space, [*site.enter, *NOBODY])[1]
    for path in (site.folder, site.folder / "cgroup.procs"):
        os.chown(path, 65534, 65534)
    assert doctor(space, [*site.enter, *NOBODY])[0] == "ok"
