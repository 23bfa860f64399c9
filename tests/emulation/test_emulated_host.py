"""The emulated host, from outside it."""

import json
import os
import random
import shutil
import signal
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pytest

from harness import (
    BUILD,
    CORDON,
    MIB,
    PATIENCE,
    Workspace,
    children_of,
    is_running,
    on_terminal,
    read_until,
    resize,
    wait_for,
    with_mounts,
)


def inside(script, *flags):
    return [CORDON, "emulate", *flags, "--", "sh", "-c", script]


def processes_of(space):
    """The keeper, QEMU and virtiofsd."""
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            is_keeper = (process / "comm").read_text() == "cordon-emulator\n"
            if is_keeper and (process / "fd/4").resolve() == space.folder / "home/emulated-host":
                return [int(process.name), *children_of(process.name)]


@pytest.fixture
def own_host(space):
    yield space
    space.call([CORDON, "emulate", "--stop"])


class TestOneHost:
    @pytest.fixture(scope="class")
    def host(self, shared_space):
        yield shared_space
        shared_space.call([CORDON, "emulate", "--stop"])

    def test_commands_given_at_once_share_one_host(self, host):
        command = inside("cat /proc/sys/kernel/random/boot_id")
        with host.spawn(command) as first, host.spawn(command) as second:
            assert host.finish(first).ok().out == host.finish(second).ok().out

    def test_runs_a_sandbox_by_flag_or_variable_and_says_which_kind_of_host(self, host):
        python = ["run", "--image", "cordon/debian", "--", "python3", "-c", "print(6*7)"]
        assert host.call([CORDON, "--emulate", *python]).ok().out == "42\n"
        with host.write("stdin", "not for the task").open() as stdin:
            run = host.run("exit 9", env={**host.env, "CORDON_EMULATE": "1"}, stdin=stdin)
            assert stdin.read() == "not for the task"
        assert (run.status, run.audit[0]["host"]["kind"]) == (9, "emulated")
        assert json.loads(host.call([CORDON, "--emulate", "doctor", "--json", "--quick"]).out)[
            "ready"
        ]

    def test_folder_variables_streams_and_status_carry_over(self, host):
        data = random.Random(3).randbytes(2 * MIB)
        script = 'cat; printf "$PWD $WORD $(id -u) $(umask)" >&2; echo made >file; exit 42'
        run = host.call(inside(script), input=data, env={**host.env, "WORD": "a b"}, umask=0o027)
        assert (run.status, run.stdout, run.err) == (42, data, f"{host.folder} a b 0 0027")
        assert (host.folder / "file").read_text() == "made\n"
        assert host.call([CORDON, "emulate", "--", "no-such-program"]).status == 127

    def test_inside_it_cordon_uses_it_directly(self, host):
        nested = f"{CORDON} emulate -- {CORDON} --emulate doctor --quick --json"
        assert json.loads(host.call(inside(nested)).ok().out)["host"] == "emulated"

    def test_a_file_is_never_stale(self, host):
        for word in ("one", "two", "three", None, "six"):
            if word:
                host.write("changing", word)
            else:
                (host.folder / "changing").unlink()
            assert host.call(inside("cat changing")).out == (word or "")

    def test_the_system_folders_are_thrown_away(self, host):
        paths = [f"{folder}/cordon-test-{os.getpid()}" for folder in ("/etc", "/var", "/run")]
        host.call(inside(f"touch {' '.join(paths)}")).ok()
        host.call(inside(f"ls {' '.join(paths)}")).ok()
        assert not any(map(os.path.exists, paths))

    def test_an_output_that_would_be_thrown_away_is_refused(self, host):
        policy = f"[output o]\npath = /o\nto = /var/tmp/cordon-test-{os.getpid()}"
        run = host.run(["true"], policy, env={**host.env, "CORDON_EMULATE": "1"})
        assert run.ending == (125, "error", "host")
        assert "would be lost" in run.err

    def test_it_has_no_uplink_and_cannot_be_given_one_later(self, host):
        assert host.call(inside("ls /sys/class/net")).ok().out == "lo\n"
        run = host.call(inside("true", "--uplink"))
        assert run.status == 125
        assert "running without an uplink" in run.err

    def test_signals_carry_over(self, host):
        script = "trap 'exit 5' TERM; echo up; while :; do sleep 1; done"
        with host.spawn(inside(script)) as process:
            read_until(process.stdout, b"up\n")
            process.terminate()
            assert process.wait(PATIENCE) == 5

    def test_a_terminal_carries_over_all_the_way_into_a_guest(self, host):
        script = "stty size; read x; trap 'stty size' WINCH; echo got $x; while sleep 1; do :; done"
        command = [CORDON, "--emulate", "run", "-it", "sh", "-c", script]
        with on_terminal(host, command, 31, 101) as (process, terminal):
            read_until(terminal, b"31 101\r\n")
            os.write(terminal, b"word\r")
            assert read_until(terminal, b"got word\r\n") == b"word\r\ngot word\r\n"
            resize(terminal, 40, 120)
            read_until(terminal, b"40 120\r\n")
            os.write(terminal, b"\x03")
            assert process.wait(PATIENCE) == 130

    def test_killing_the_outer_command_ends_the_inner_one(self, host):
        with host.spawn(inside("setsid sleep 9999 & echo $$ $!; wait")) as process:
            pids = read_until(process.stdout, b"\n").decode().split()
            process.send_signal(signal.SIGKILL)
        wait_for(
            lambda: host.call(inside(f"[ -e /proc/{pids[0]} -o -e /proc/{pids[1]} ]")).status == 1
        )

    def test_stop_ends_every_process_and_tells_a_running_command(self, host):
        with host.spawn(inside("echo up; sleep 9999")) as process:
            read_until(process.stdout, b"up\n")
            pids = processes_of(host)
            host.call([CORDON, "emulate", "--stop"]).ok()
            run = host.finish(process)
        assert (run.status, len(pids)) == (125, 3)
        assert "the emulated host ended" in run.err
        wait_for(lambda: not any(map(is_running, pids)))


def test_it_has_an_uplink_when_asked_and_ends_once_nothing_runs(own_host):
    own_host.env["CORDON_EMULATE_IDLE"] = "1s"
    script = "ls /sys/class/net; cut -f2 /proc/net/route; until [ -e end ]; do sleep 1; done &"
    run = own_host.call(inside(script, "--uplink")).ok()
    assert run.out.split()[:4] == ["eth0", "lo", "Destination", "00000000"]
    pids = processes_of(own_host)
    time.sleep(4)
    assert all(map(is_running, pids))
    own_host.write("end", "")
    wait_for(lambda: not any(map(is_running, pids)))


def test_an_ordinary_user_can_start_one_and_use_the_systems_files_there():
    identity = {"user": 4242, "group": 4242, "extra_groups": [4243]} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as folder:
        theirs = Workspace(Path(folder))
        shutil.copytree(BUILD / "emulated-host", theirs.folder / "emulated-host")
        for name in ("cordon", "cordon-emulator"):
            shutil.copy(BUILD / name, folder)
        os.chown(folder, identity.get("user", -1), identity.get("group", -1))
        try:
            script = "touch made; echo '# added' >>/etc/passwd; cat /etc/group; tail -1 /etc/passwd"
            run = theirs.call(["./cordon", "emulate", "--", "sh", "-ec", script], **identity)
            assert run.ok().out == Path("/etc/group").read_text() + "# added\n"
        finally:
            theirs.call(["./cordon", "emulate", "--stop"], **identity)
        assert (theirs.folder / "made").stat().st_uid == identity.get("user", os.geteuid())


def test_cordon_never_falls_back_to_it_unasked(space):
    hide_kvm = with_mounts("[ ! -e /dev/kvm ] || mount --bind /dev/null /dev/kvm")
    run = space.run(["true"], wrapper=hide_kvm)
    assert run.ending == (125, "error", "host")
    assert "add --emulate" in run.err
    assert not (space.folder / "home/emulated-host").exists()


def test_an_architecture_that_it_lacks_or_that_is_not_built_is_refused(space):
    run = space.cordon("emulate", "--arch", "riscv", "--", "true")
    assert (run.status, "no emulated host for riscv; write --arch arm64" in run.err) == (125, True)
    for name in ("cordon", "cordon-emulator"):
        shutil.copy(BUILD / name, space.folder)
    run = space.call(["./cordon", "emulate", "--arch", "arm64", "--", "true"])
    assert (run.status, "is missing; run `make " in run.err) == (125, True)


def test_a_bad_policy_starts_no_emulated_host(space):
    run = space.run(["true"], "[egress web]", env={**space.env, "CORDON_EMULATE": "1"})
    assert run.ending == (125, "error", "host")
    assert not (space.folder / "home/emulated-host").exists()


def test_more_files_than_the_sharer_has_descriptors_can_be_read(own_host):
    for number in range(6000):
        own_host.write(f"many/{number // 100}/{number}", "x")
    few = ["bash", "-c", 'ulimit -n 4000; exec "$@"', "bash"]
    run = own_host.call([*few, *inside("find many -type f -exec cat {} + | wc -c")])
    shutil.rmtree(own_host.folder / "many")
    assert (run.ok().out, run.err) == ("6000\n", "")


def test_a_sandbox_that_lasts_is_driven_from_outside(own_host):
    def cordon(*words, **options):
        return own_host.cordon("--emulate", *words, **options).ok().out

    own_host.write("given", "in\n")
    assert (
        cordon("start", "--name", "box", "-p", own_host.write("p.ini", "[machine]\nmemory = 64M"))
        == "box\n"
    )
    cordon("cp", "given", "box:/")
    cordon("exec", "-i", "box", "--", "sh", "-c", "cat /given - >/made", input=b"piped\n")
    cordon("snapshot", "box", "saved")
    cordon("restore", "--name", "again", "saved")
    cordon("cp", "again:/made", ".")
    assert (own_host.folder / "made").read_text() == "in\npiped\n"
    assert "`cordon --emulate ls`" in own_host.cordon("exec", "box", "true").err
    assert "would be lost" in own_host.cordon("--emulate", "cp", "box:/made", "/etc/made").err
    cordon("stop", "box", "again")
    assert cordon("ls", "-q") == ""
