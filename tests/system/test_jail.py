"""Each layer of the jail, seen from outside the processes that it holds."""

import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import (
    BUILD,
    INVENTORY,
    TOOLS,
    Workspace,
    helper_of,
    read_until,
    status_of,
    with_mounts,
)
from repositories import commit

WAITING = "echo up; read x"
NAMESPACES = ["mnt", "net", "pid", "ipc", "uts", "cgroup"]
ANY_THREAD = "writev futex restart_syscall clock_gettime exit_group"
HOLDING = "tgkill:SIGURG rt_sigreturn"
MONITOR_CALLS = f"{ANY_THREAD} readv preadv getrandom close"
SAVING_CALLS = f"{HOLDING} ioctl:get-registers ioctl:KVM_SET_USER_MEMORY_REGION io_uring_enter"
THREAD_CALLS = {
    "vcpu": "ioctl:KVM_RUN ppoll io_uring_enter close",
    "stream": "ppoll readv close",
    "disk": "ppoll readv io_uring_enter preadv pwritev",
    "rng": "ppoll readv getrandom",
    "balloon": "ppoll readv madvise:MADV_DONTNEED",
}
LANDING_CALLS = """
    openat newfstatat fstat faccessat faccessat2 lseek getdents64 sysinfo renameat renameat2 mkdirat
    unlinkat fchownat readlinkat symlinkat sendfile fchmodat utimensat utimensat:path
"""
RESTORING_CALLS = """
    ioctl:set-registers ioctl:KVM_PRE_FAULT_MEMORY madvise:MADV_POPULATE_WRITE mmap
"""
HELPER_CALLS = """
    read readv writev close brk mmap mremap munmap getrandom rt_sigprocmask restart_syscall
    exit_group
"""


def deny(feature):
    return [str(TOOLS / "deny"), feature]


def with_ceiling(text):
    ceiling = f"printf '{text}' >/etc/cordon/ceiling.ini"
    return with_mounts(f"mount -t tmpfs none /etc; mkdir /etc/cordon; {ceiling}")


def assert_jailed(pid):
    for thread in Path(f"/proc/{pid}/task").iterdir():
        status = status_of(f"{pid}/task/{thread.name}")
        assert (status["Seccomp"], status["NoNewPrivs"]) == ("2", "1")
        assert {int(status[f"Cap{kind}"], 16) for kind in ("Inh", "Prm", "Eff", "Bnd", "Amb")} == {
            0
        }
    for name in NAMESPACES:
        assert os.readlink(f"/proc/{pid}/ns/{name}") != os.readlink(f"/proc/self/ns/{name}")
    assert os.listdir(f"/proc/{pid}/root") == []
    assert re.fullmatch(r".* / / ro,.* tmpfs .*\n", Path(f"/proc/{pid}/mountinfo").read_text())
    # Tunnel modules make a dormant interface in every namespace; none has a route.
    assert len(Path(f"/proc/{pid}/net/route").read_text().splitlines()) <= 1
    assert Path(f"/proc/{pid}/environ").read_bytes() == b""


@pytest.mark.parametrize(
    ("helper", "calls"),
    [
        ("monitor", MONITOR_CALLS),
        ("savable_monitor", f"{MONITOR_CALLS} {SAVING_CALLS}"),
        ("restoring_monitor", f"{MONITOR_CALLS} {SAVING_CALLS} {RESTORING_CALLS}"),
        *((name, f"{ANY_THREAD} {calls}") for name, calls in THREAD_CALLS.items()),
        *(
            (f"savable_{name}", f"{ANY_THREAD} {HOLDING} {calls}")
            for name, calls in THREAD_CALLS.items()
        ),
        ("land", f"{HELPER_CALLS} {LANDING_CALLS}"),
        ("plain", f"{HELPER_CALLS} pwritev ftruncate"),
        ("copyout", f"{HELPER_CALLS} openat2 mkdirat symlinkat unlinkat utimensat"),
        ("patch", f"{HELPER_CALLS} preadv pwritev futex sysinfo"),
    ],
    ids=lambda value: "" if " " in value else value,
)
def test_a_filter_lets_through_exactly_these_calls(space, helper, calls):
    # The kernel itself exempts these two from every filter; they work only from its trampolines.
    found = set(space.call([TOOLS / "probe-jail", helper]).ok().out.split())
    assert found - {"uretprobe", "uprobe"} == set(calls.split())


def test_landlock_alone_keeps_a_helper_to_its_folder(space):
    (space.folder / "target").mkdir()
    assert space.call([TOOLS / "probe-jail", "landlock", "target"]).ok().out == "write-inside\n"


@pytest.mark.parametrize(
    "call",
    [["openat", "-100", "0", "0"], ["socket", "1", "1", "0"], ["lseek", "0", "0", "0"]],
    ids=str,
)
def test_the_live_monitor_is_killed_if_it_opens_a_file_makes_a_socket_or_restores_again(
    space, call
):
    with space.start(WAITING, flags=["-i"]) as process:
        read_until(process.stdout, b"up\n")
        inject = [TOOLS / "inject", str(helper_of(process))]
        assert space.call([*inject, "close", "999"]).ok().out == "returned\n"
        assert space.call([*inject, *call]).ok().out == "SIGSYS\n"
        run = space.finish(process)
    assert run.ending == (125, "error", "host")
    assert "cordon-monitor made a system call that its jail forbids" in run.err


def test_the_monitor_is_jailed_and_holds_nothing_of_its_callers(space):
    holding = ["bash", "-c", 'exec "$@" 99>secret', "bash"]
    with space.start(WAITING, flags=["-i"], wrapper=holding) as process:
        read_until(process.stdout, b"up\n")
        monitor = helper_of(process)
        assert_jailed(monitor)
        held = [os.readlink(fd) for fd in Path(f"/proc/{monitor}/fd").iterdir()]
    own = r"anon_inode:.*|pipe:.*|socket:.*|/dev/null|.*/root.squashfs|.* \(deleted\)"
    assert [name for name in held if not re.fullmatch(own, name)] == []


@pytest.fixture
def ordinary_user(space):
    """A workspace, and how to run there as someone who may open /dev/kvm and no more."""
    if os.geteuid() != 0:
        yield space, {}
        return
    with tempfile.TemporaryDirectory() as folder:
        theirs = Workspace(Path(folder))
        for name in ("kernel", "guest", "images/base"):
            shutil.copytree(BUILD / name, theirs.folder / "bin" / name)
        for program in BUILD.glob("cordon*"):
            shutil.copy(program, theirs.folder / "bin")
        theirs.program = str(theirs.folder / "bin/cordon")
        os.chown(folder, 4242, 4242)
        yield theirs, {"user": 4242, "group": 4242, "extra_groups": [os.stat("/dev/kvm").st_gid]}


def test_an_ordinary_user_gets_the_whole_jail(ordinary_user):
    space, identity = ordinary_user
    policy = "[output o]\npath = /out\nto = out"
    with space.start(f"{WAITING}; echo made >/out/file", policy, ["-i"], **identity) as process:
        read_until(process.stdout, b"up\n")
        assert_jailed(helper_of(process))
        run = space.finish(process).ok()
    made = space.folder / "out/file"
    assert made.read_text() == "made\n"
    assert made.stat().st_uid == run.audit[0]["host"]["uid"] != 0


def test_a_supervisor_that_holds_a_secret_is_not_dumpable_and_still_starts_helpers(ordinary_user):
    """Linux makes root the owner of the files of such a process."""
    space, identity = ordinary_user
    space.env["KEY"] = "a made-up value"
    commit(space.folder / "repo", {"file": "x\n"})
    policy = (
        "[input a]\nfrom = repo\npath = /a\nhistory = none\n[output o]\nchanges = a\nto = out\n"
    )
    secret = "[egress api]\nhost = api.test\n[secret KEY]\nfrom = env:KEY\negress = api\n"
    with space.start(f"{WAITING}; rm /a/file", policy + secret, ["-i"], **identity) as process:
        read_until(process.stdout, b"up\n")
        assert Path(f"/proc/{process.pid}/environ").stat().st_uid == 0
        assert space.finish(process).ok().result["outputs"][0]["files"] == 1


def test_outputs_are_written_by_the_programs_that_the_sandbox_began_with(ordinary_user):
    space, identity = ordinary_user
    if not identity:
        pytest.skip("it needs programs of its own to replace")
    with space.start(
        f"{WAITING}; touch /out/a", "[output o]\npath = /out\nto = out", ["-i"]
    ) as process:
        read_until(process.stdout, b"up\n")
        (space.folder / "bin/cordon-copyout").unlink()
        assert space.finish(process).ok().result["outputs"][0]["files"] == 1


def test_an_ordinary_user_keeps_copies_from_and_forks_a_sandbox_with_a_link(ordinary_user):
    space, identity = ordinary_user
    script = """
        "$0" start --name box -p policy.ini >/dev/null
        trap '"$0" stop $("$0" ls -q)' EXIT
        "$0" exec box -- sh -c 'ls /sys/class/net >/seen'
        "$0" cp "$("$0" fork box):/seen" .
    """
    space.chosen("[machine]\nmemory = 64M\n[link l]\n[egress e]\nhost = a.test")
    space.call(["sh", "-ec", script, space.program], **identity).ok()
    assert (space.folder / "seen").read_text() == "eth0\nlo\n"


@pytest.mark.parametrize("layer", ["landlock", "namespaces"])
def test_a_missing_layer_is_refused_unless_the_operator_waives_that_one(space, layer):
    other = "landlock" if layer == "namespaces" else "namespaces"
    for ceiling in ("", f"[host]\nwaive = {other}"):
        run = space.run(["inventory"], INVENTORY, wrapper=with_ceiling(ceiling) + deny(layer))
        assert (run.ending, run.out) == ((125, "error", "host"), "")
        assert f"`waive = {layer}` under [host] in /etc/cordon/ceiling.ini" in run.err

    waived = with_ceiling(f"[host]\nwaive = {layer}") + deny(layer)
    assert space.run(["inventory"], INVENTORY, wrapper=waived).ok().audit[0]["jail"]["waived"] == [
        layer
    ]


def test_root_needs_no_user_namespace(space):
    as_root = with_mounts("") + deny("user-namespaces")
    with space.start(WAITING, flags=["-i"], wrapper=as_root) as process:
        read_until(process.stdout, b"up\n")
        assert_jailed(helper_of(process))


def test_a_ceiling_that_cannot_be_enforced_stops_every_run(space):
    run = space.run(["true"], wrapper=with_ceiling("[tripwire all]"))
    assert run.status == 125
    assert "/etc/cordon/ceiling.ini:1: [tripwire all] has no `when`" in run.err
