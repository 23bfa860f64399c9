"""cordon-oci's operations, on real guests."""

import json
import os
import signal
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from bundles import bind, mount, namespaces, needs_root, process
from harness import MIB, is_running, on_terminal, read_until, resize, wait_for

pytest_plugins = ["containers"]

IDLE = "trap 'exit 3' TERM; echo up; while :; do sleep 1000 & wait; done"


def events(log):
    return [record["event"] for record in log]


@contextmanager
def console(engine):
    """Yields the flags for a console socket, and a function that takes the terminal from it."""
    with socket.socket(socket.AF_UNIX) as listener:
        path = engine.folder / "console"
        path.unlink(missing_ok=True)
        listener.bind(str(path))
        listener.listen()
        taken = []

        def take():
            with listener.accept()[0] as connection:
                taken.extend(socket.recv_fds(connection, 4096, 1)[1])
            return taken[0]

        yield ["--console-socket", path], take
        for terminal in taken:
            os.close(terminal)


def test_a_container_goes_through_the_states_of_the_specification(engine):
    container = engine.create("c", IDLE, annotations={"a": "b"})
    state = engine.state("c")
    assert (state["id"], state["status"], state["pid"]) == ("c", "created", container.pid)
    assert (state["bundle"], state["annotations"]) == (str(engine.folder / "c"), {"a": "b"})
    again = engine.oci("create", "-b", state["bundle"], "c")
    assert (again.status, "already exists" in again.err) == (1, True)

    engine.oci("kill", "c", "CONT").ok()
    assert engine.oci("exec", "c", "cat", "/proc/1/comm").ok().out != "sh\n"
    engine.oci("start", "c").ok()
    read_until(container.stdout, b"up\n")
    assert "cannot start a container that is running" in engine.oci("start", "c").err
    assert "not stopped" in engine.oci("delete", "c").err

    engine.oci("pause", "c").ok()
    assert engine.status("c") == "paused"
    assert "paused" in engine.oci("exec", "c", "id").err
    engine.oci("resume", "c").ok()
    assert [each["status"] for each in json.loads(engine.oci("list", "-f", "json").out)] == [
        "running"
    ]

    engine.oci("kill", "c", "15").ok()
    assert container.wait() == 3
    assert (engine.status("c"), engine.state("c")["pid"]) == ("stopped", 0)
    assert events(engine.log_of("c"))[-1] == "end"
    assert "container not running" in engine.oci("kill", "c").err
    engine.oci("delete", "c").ok()
    engine.assert_nothing_left()
    assert Path(state["auditLog"]).exists()


def test_run_carries_the_streams_and_the_status(engine):
    data = bytes(range(256)) * 4096
    run = engine.run("cat; echo aside >&2; exit 7", input=data)
    assert (run.status, run.stdout == data, run.err) == (7, True, "aside\n")
    engine.assert_nothing_left()


def test_a_missing_program_fails_create_in_the_words_that_engines_look_for(engine):
    engine.flags = ["--log", engine.folder / "log", "--log-format", "json"]
    failed = engine.oci("create", "-b", engine.bundle(engine.config(["nope"])), "c")
    logged = json.loads((engine.folder / "log").read_text())
    assert (failed.status, logged["level"]) == (1, "error")
    assert logged["msg"] == 'exec: "nope": executable file not found in $PATH'
    engine.assert_nothing_left()


class TestOneContainer:
    CAPABILITIES = ("CAP_KILL", "CAP_NET_RAW")

    @pytest.fixture(scope="class")
    def running(self, shared_engine):
        sets = ("bounding", "effective", "permitted", "inheritable", "ambient")
        first = process(
            "echo up; while :; do sleep 1000; done",
            cwd="/made/for/it",
            env=["PATH=/bin", "A=b c"],
            user={"uid": 7, "gid": 8, "additionalGids": [9], "umask": 0o27},
            capabilities=dict.fromkeys(sets, self.CAPABILITIES),
            rlimits=[
                {"type": "RLIMIT_NOFILE", "soft": 77, "hard": 88},
                {"type": "RLIMIT_MEMLOCK", "soft": 2**64 - 1, "hard": 2**64 - 1},
            ],
            noNewPrivileges=True,
            oomScoreAdj=123,
        )
        linux = {
            "sysctl": {"net.ipv4.ping_group_range": "5 6"},
            "resources": {"pids": {"limit": 50}},
            "maskedPaths": ["/etc/motd", "/proc/kcore"],
            "mountLabel": "a:b:c",
        }
        container = shared_engine.launch(
            "c",
            first,
            hostname="named",
            linux=linux,
            mounts=[
                mount("tmpfs", "/tmp", "size=1m", "noexec"),
                mount("tmpfs", "/etc", "tmpcopyup"),
            ],
            root={"path": str(shared_engine.root), "readonly": True},
        )
        read_until(container.stdout, b"up\n")
        return container

    @pytest.fixture
    def out(self, shared_engine, running):
        return lambda script: shared_engine.oci("exec", "c", "sh", "-c", script).ok().out

    def test_its_command_is_process_1_with_the_credentials_of_the_bundle(self, out):
        lines = (line.split(":", 1) for line in out("cat /proc/1/status").splitlines())
        status = {key: value.split() for key, value in lines}
        assert (status["Name"], status["Umask"], status["NoNewPrivs"]) == (["sh"], ["0027"], ["1"])
        assert (status["Uid"], status["Gid"], status["Groups"]) == (["7"] * 4, ["8"] * 4, ["9"])
        assert {status[f"Cap{name}"][0] for name in ("Bnd", "Eff", "Amb")} == {f"{0x2020:016x}"}
        facts = out("cd /proc/1; tr '\\0' , <environ; cat oom_score_adj limits; ls -l cwd")
        assert facts.startswith("PATH=/bin,A=b c,HOME=/home/dev,123\n")
        assert "Max open files 77 88" in " ".join(facts.split())
        assert "Max locked memory unlimited unlimited" in " ".join(facts.split())
        assert facts.endswith("-> /made/for/it\n")

    def test_it_has_the_name_settings_and_mounts_of_the_bundle(self, out):
        facts = out(
            "hostname; cat /proc/sys/net/ipv4/ping_group_range /sys/fs/cgroup/pids.max /etc/motd;"
            "ls /sys/class/net /dev; cat /proc/mounts"
        )
        assert facts.split()[:5] == ["named", "5", "6", "50", "/dev:"]
        assert "/sys/class/net:\nlo\n" in facts and "vda" not in facts
        assert "overlay / overlay ro," in facts and "overlay /etc overlay rw," in facts
        assert "tmpfs /tmp tmpfs rw,noexec,relatime,size=1024k" in facts

    def test_a_stdin_that_is_the_null_device_is_that_in_the_guest(self, shared_engine, running):
        words = ("exec", "c", "stat", "-Lc", "%F", "/dev/stdin")
        assert shared_engine.oci(*words, stdin=subprocess.DEVNULL).out == "character special file\n"

    def test_the_log_names_what_was_not_applied(self, shared_engine, running):
        record = next(each for each in shared_engine.log_of("c") if each["event"] == "container")
        assert record["unapplied"] == ["linux.mountLabel"]

    def test_process_1_ignores_a_signal_that_it_has_no_handler_for(self, shared_engine, out):
        shared_engine.oci("kill", "c", "TERM").ok()
        assert out("cat /proc/1/comm") == "sh\n"

    def test_an_exec_has_its_own_user_streams_signals_and_status(self, shared_engine, running):
        child = shared_engine.exec("c", f"id -u; head -n 1; {IDLE}", user={"uid": 5})
        child.stdin.write(b"typed\n")
        assert read_until(child.stdout, b"up\n") == b"5\ntyped\nup\n"
        pids = json.loads(shared_engine.oci("ps", "--format", "json", "c").ok().out)
        assert any("id -u" in Path(f"/proc/{pid}/cmdline").read_text() for pid in pids)
        os.kill(child.pid, signal.SIGTERM)
        assert child.wait() == 3

    def test_killing_the_process_of_an_exec_kills_its_command_alone(self, shared_engine, out):
        child = shared_engine.exec("c", "echo $$; exec sleep 1000")
        inner = int(read_until(child.stdout, b"\n"))
        os.kill(child.pid, signal.SIGKILL)
        assert child.wait() == -signal.SIGKILL
        wait_for(lambda: str(inner) not in out("ls /proc").split())
        assert shared_engine.status("c") == "running"

    @pytest.mark.parametrize(
        ("program", "words"),
        [("/nope", "no such file or directory"), ("/etc/passwd", "permission denied")],
    )
    def test_an_exec_that_cannot_run_fails_at_once(self, shared_engine, running, program, words):
        failed = shared_engine.oci("exec", "--detach", "c", program)
        assert (failed.status, words in failed.err) == (1, True)

    def test_an_exec_in_the_foreground_uses_its_callers_terminal_and_flags(
        self, shared_engine, running
    ):
        flags = ("-t", "-u", "3:4", "-e", "A=other", "--cwd", "/bin")
        script = "echo $(id -u) $(id -g) $A $PWD $(stty size); read a; exit $a"
        words = shared_engine.words("exec", *flags, "c", "sh", "-c", script)
        with on_terminal(shared_engine, words, 12, 34) as (caller, terminal):
            assert read_until(terminal, b"\n").split() == b"3 4 other /bin 12 34".split()
            os.write(terminal, b"6\n")
            assert caller.wait() == 6

    def test_a_terminal_goes_to_the_console_socket_and_follows_its_size(
        self, shared_engine, running
    ):
        script = "stty size; trap 'stty size; read a; exit $a' WINCH; echo up; sleep 1000 & wait"
        size = {"height": 11, "width": 22}
        with console(shared_engine) as (flags, take):
            child = shared_engine.exec("c", script, *flags, terminal=True, consoleSize=size)
            terminal = take()
            assert read_until(terminal, b"up\r\n") == b"11 22\r\nup\r\n"
            assert child.stdout.read() == b""
            resize(terminal, 33, 44)
            read_until(terminal, b"33 44\r\n")
            os.write(terminal, b"9\r")
            assert read_until(terminal, b"\n") == b"9\r\n"
            assert child.wait() == 9


def test_kill_all_reaches_every_process_and_sigkill_ends_them(engine):
    container = engine.launch("c", ["cat"])
    reached = engine.exec("c", IDLE)
    read_until(reached.stdout, b"up\n")
    engine.oci("kill", "--all", "c", "TERM").ok()
    assert reached.wait() == 3
    left = engine.exec("c", ["cat"])
    engine.oci("kill", "c", "KILL").ok()
    assert (container.wait(), left.wait(), container.stderr.read()) == (137, 137, b"")


@needs_root
def test_a_memory_limit_holds_and_the_engine_sees_it_in_the_cgroup(engine):
    cgroup = Path("/sys/fs/cgroup") / engine.folder.name
    resources = {"memory": {"limit": 12 * MIB}, "cpu": {"quota": 90000, "period": 100000}}
    resources["cpu"]["shares"] = 1024
    script = "cat /sys/fs/cgroup/memory.max; read go; a=a; while :; do a=$a$a; done"
    container = engine.launch(
        "c", script, linux={"resources": resources, "cgroupsPath": f"/{cgroup.name}"}
    )
    assert int(read_until(container.stdout, b"\n")) == 12 * MIB
    assert {*map(int, (cgroup / "cgroup.procs").read_text().split())} == {*engine.processes()}
    assert (cgroup / "cpu.max").read_text() == "90000 100000\n"
    assert (cgroup / "cpu.weight").read_text() == "100\n"
    container.stdin.close()
    assert container.wait() == -signal.SIGKILL
    assert "oom_kill 0\n" not in (cgroup / "memory.events").read_text()
    log = engine.log_of("c")
    assert (log[0]["machine"]["memory"], log[-1]["outcome"]) == (64 * MIB, "out_of_memory")
    engine.oci("delete", "c").ok()
    assert not cgroup.exists()


@needs_root
def test_a_cgroup_in_systemds_spelling_is_its_scopes_folder(engine):
    engine.flags = ["--systemd-cgroup"]
    fields = {"annotations": {"io.kubernetes.cri.container-type": "sandbox"}}
    pause = engine.create("c", "id", linux={"cgroupsPath": "oci-test.slice:pre:c"}, **fields)
    cgroup = Path(f"/proc/{pause.pid}/cgroup").read_text()
    engine.oci("delete", "c").ok()
    for name in ("oci.slice/oci-test.slice", "oci.slice"):
        Path("/sys/fs/cgroup", name).rmdir()
    assert cgroup == "0::/oci.slice/oci-test.slice/pre-c.scope\n"


@needs_root
def test_a_pods_containers_share_one_vm_its_loopback_and_their_volumes(engine):
    def of_pod(kind):
        names = {"container-type": kind, "sandbox-id": "pause", "sandbox-name": "web"}
        return {f"io.kubernetes.cri.{key}": value for key, value in names.items()}

    linux = {"namespaces": namespaces({"type": "network"}), "sysctl": {"net.core.somaxconn": "99"}}
    pause = engine.launch(
        "pause", ["/pause"], annotations=of_pod("sandbox"), linux=linux, hostname="web"
    )
    assert engine.processes() == [pause.pid]
    shared = [
        {"type": kind, "path": f"/proc/{pause.pid}/ns/{name}"}
        for kind, name in (("network", "net"), ("ipc", "ipc"), ("uts", "uts"))
    ]
    fields = {
        "annotations": of_pod("container"),
        "linux": {"namespaces": [{"type": "pid"}, {"type": "mount"}, *shared]},
    }
    volume = engine.write("volume/page", "old\n").parent
    engine.install([volume], other="")
    fields["mounts"] = [bind(volume, "/v")]
    first = engine.launch("first", "busybox httpd -p 80 -h /v; touch /own; echo up; cat", **fields)
    read_until(first.stdout, b"up\n")
    assert os.readlink(f"/proc/{first.pid}/ns/net") == os.readlink(shared[0]["path"])
    script = "echo new >/v/page; wget -qO- 127.0.0.1/page; ls /own; echo $$; exit 3"
    run = engine.run(script, **fields)
    assert (run.status, run.out) == (3, "new\n1\n")
    second = engine.launch("second", ["cat"], **fields)
    first.stdin.close()
    assert first.wait() == 0
    engine.oci("delete", "first").ok()
    assert engine.oci("exec", "second", "cat", "/v/page").out == "new\n"
    engine.write("etc/cordon/policies/other.ini", "[limits]\ntime = 1h\n")
    engine.flags = ["--policy", "other"]
    assert "give each the same policy" in engine.run("id", **fields).err
    engine.flags = []
    second.stdin.close()
    assert second.wait() == 0
    assert [r["id"] for r in engine.log_of("first") if r["event"] == "container"] == [
        "first",
        "once",
        "second",
    ]
    assert engine.run("hostname; cat /proc/sys/net/core/somaxconn", **fields).out == "web\n99\n"
    assert engine.log_of("first")[0]["labels"]["pod"] == "web"
    engine.oci("kill", "pause").ok()
    assert pause.wait() == 0


def test_a_seccomp_profile_holds_for_the_command_and_for_an_exec(engine):
    rule = {"names": ["mkdir", "mkdirat", "unheard_of"], "action": "SCMP_ACT_ERRNO", "errnoRet": 18}
    profile = {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [rule]}
    script = "mkdir /a 2>&1; grep CapPrm /proc/self/status; echo up; exec cat"
    container = engine.launch("c", script, linux={"seccomp": profile})
    said = read_until(container.stdout, b"up\n").decode()
    assert "cross-device" in said
    assert "0" * 16 in said
    assert "cross-device" in engine.oci("exec", "c", "mkdir", "/b").err
    (pid,) = json.loads(engine.oci("ps", "--format", "json", "c").ok().out)
    assert Path(f"/proc/{pid}/cmdline").read_text().startswith("cat")


def test_a_killed_supervisor_ends_its_container(engine):
    container = engine.launch("c", ["cat"])
    others = set(engine.processes()) - {container.pid}
    supervisor = next(
        pid for pid in others if b"--root" in Path(f"/proc/{pid}/cmdline").read_bytes()
    )
    os.kill(supervisor, signal.SIGKILL)
    assert container.wait() == 137
    wait_for(lambda: not any(map(is_running, others)))
    engine.oci("delete", "c").ok()
    engine.assert_nothing_left()


@pytest.mark.parametrize("moment", ["claimed", "booting", "hooked", "created", "paused"])
def test_a_forced_delete_at_any_moment_leaves_nothing(engine, moment):
    reached = engine.folder / "reached"
    stuck = {"path": "/bin/sh", "args": ["sh", "-c", f": >{reached}; exec sleep 1000"]}
    hooks = {} if moment in ("created", "paused") else {"prestart": [stuck]}
    caller = engine.begin("create", "-b", engine.bundle(engine.config(["cat"], hooks=hooks)), "c")
    wait_for(
        {
            "claimed": (engine.state_root / "c").exists,
            "booting": (engine.state_root / "c/socket").exists,
            "hooked": reached.exists,
        }.get(moment, lambda: caller.poll() == 0)
    )
    if moment == "paused":
        engine.oci("start", "c").ok()
        engine.oci("pause", "c").ok()
    assert engine.status("c") == ("creating" if hooks else moment)
    processes = engine.processes()
    engine.oci("delete", "--force", "c").ok()
    engine.assert_nothing_left()
    wait_for(lambda: not any(map(is_running, processes)))
    assert caller.wait() == (1 if hooks else 0)
    assert "does not exist" in engine.oci("state", "c").err
