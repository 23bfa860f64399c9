"""The gateway's place in a sandbox's life: its device, its jails, its death, and saved machines."""

import json
import os
import signal
import socket
import threading
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

import boxes
from harness import INVENTORY, helper_of, is_running, read_until, status_of, wait_for, with_mounts

SECRET = """
[egress api]
host = api.test
address = 127.0.0.1:9
[secret KEY]
from = env:KEY
egress = api
"""


@pytest.fixture
def sink():
    """A server that keeps what each connection sends, and a rule that leads to it."""
    received = []

    def serve():
        with suppress(OSError):
            while True:
                with server.accept()[0] as connection, suppress(ConnectionError):
                    received.append(bytearray())
                    while data := connection.recv(65536):
                        received[-1] += data

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        rule = f"host = sink.test\nport = 7\naddress = 127.0.0.1:{server.getsockname()[1]}\n"
        yield SimpleNamespace(
            received=received, rule=rule, policy=f"[machine]\nmemory = 96M\n[egress sink]\n{rule}"
        )
        server.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize("section", ["[link l]", "[egress e]\nhost = a.test"], ids=str)
def test_declared_connectivity_adds_one_network_device_and_no_more(space, section):
    run = space.run(["inventory"], INVENTORY + section).ok()
    devices = json.loads(run.out)["devices"]
    assert (devices, run.audit[0]["network"]) == (run.audit[0]["devices"], "declared")
    assert [device["kind"] for device in devices][4:] == ["block", "block", "net"]


def test_only_the_dialling_half_is_on_the_hosts_network_and_nothing_outlives_the_run(space, sink):
    with space.start("echo up; sleep 9999", sink.policy) as process:
        read_until(process.stdout, b"up\n")
        helpers = [
            helper_of(process, f"cordon-{name}")
            for name in ("monitor", "gateway-packets", "gateway-dial")
        ]
        on_network = [
            os.readlink(f"/proc/{pid}/ns/net") == os.readlink("/proc/self/ns/net")
            for pid in helpers
        ]
        assert on_network == [False, False, True]
        for pid in helpers:
            assert (status_of(pid)["Seccomp"], os.listdir(f"/proc/{pid}/root")) == ("2", [])
            assert Path(f"/proc/{pid}/environ").read_bytes() == b""
    wait_for(lambda: not any(map(is_running, helpers)))


@pytest.mark.parametrize("half", ["packets", "dial"])
def test_when_a_half_dies_traffic_stops_and_the_outputs_come_back(space, sink, half):
    script = "touch /out/kept; while :; do (echo x; sleep 9999) | nc sink.test 7; done"
    with space.start(script, f"{sink.policy}[output o]\npath = /out\nto = out") as process:
        wait_for(lambda: sink.received == [b"x\n"])
        halves = {
            name: helper_of(process, f"cordon-gateway-{name}") for name in ("packets", "dial")
        }
        # The other half leaves too, and the supervisor finds both gone.
        process.send_signal(signal.SIGSTOP)
        os.kill(halves[half], signal.SIGKILL)
        wait_for(lambda: not any(map(is_running, halves.values())))
        process.send_signal(signal.SIGCONT)
        run = space.finish(process)
    assert (run.ending, sink.received) == ((125, "error", "host"), [b"x\n"])
    assert f"lost its gateway: cordon-gateway-{half} was ended by signal 9" in run.err
    assert os.listdir(space.folder / "out") == ["kept"]


def test_a_connection_that_cannot_be_logged_is_never_made(space, sink):
    small = with_mounts("mkdir small; mount -t tmpfs -o size=64k none small")
    script = "echo up; read x; while :; do echo x | nc sink.test 7; done"
    with space.start(script, sink.policy, ["-i", "--audit", "small/log"], small) as process:
        read_until(process.stdout, b"up\n")
        log = Path(f"/proc/{process.pid}/cwd/small/log")
        with suppress(OSError), log.with_name("filler").open("wb", buffering=0) as filler:
            while True:
                filler.write(b"x" * 4096)
        with log.open("rb") as kept:
            run = space.finish(process, b"\n")
            whole = kept.read().split(b"\n")[:-1]
    assert (run.ending, "cannot write the audit log" in run.err) == ((125, "error", "host"), True)
    assert len(sink.received) <= sum(b'"event":"open"' in line for line in whole)


def test_denials_are_in_the_log_of_a_sandbox_and_in_its_result(space, sink):
    box = boxes.start(space, sink.policy)
    box.out("! nc sink.test 8; ! nc sink.test 8")
    assert "cordon: denied sink.test:8" in space.cordon("logs", box.name).out
    stopped = box.stop().ok()
    assert [(d["denial"], d["host"], d["port"], d["count"]) for d in stopped.result["denials"]] == [
        ("undeclared", "sink.test", 8, 2)
    ]
    assert "denied sink.test:8 (2 times)" in stopped.err


def test_a_snapshot_restores_only_with_the_connectivity_that_is_declared_then(space, sink):
    box = boxes.start(space, sink.policy)
    space.cordon("snapshot", box.name, "wired").ok()
    space.cordon("snapshot", boxes.start(space, "[machine]\nmemory = 96M").name, "bare").ok()
    for file, policy, message in (
        ("wired", None, "has a network device, and this policy declares no"),
        ("bare", sink.policy, "has no network device, and none can be added"),
    ):
        run = space.cordon("restore", *space.chosen(policy), file)
        assert (run.status, message in run.err) == (125, True)
    boxes.restore(space, "wired", "[egress other]\nhost = other.test").out(
        "! echo old | nc sink.test 7"
    )
    boxes.restore(space, "wired", sink.policy).out("echo new | nc sink.test 7")
    assert sink.received == [b"new\n"]


def test_a_fork_has_only_what_was_open_and_unspent_in_its_parent(space, sink):
    shut = sink.rule.replace("sink.test", "shut.test")
    box = boxes.start(space, f"{sink.policy}send = 10B\n[egress shut]\n{shut}")
    box.out("printf 123456 | nc sink.test 7")
    space.cordon("egress", box.name, "close", "shut").ok()
    [child] = boxes.fork(box, 1)
    child.exec("echo x | nc shut.test 7; printf abcd | nc sink.test 7; printf e | nc sink.test 7")
    assert b"".join(sink.received) == b"123456abcd"
    assert "use one of sink shut" in space.cordon("egress", child.name, "open", "other").err


@pytest.mark.parametrize(
    ("value", "flags", "task", "message"),
    [
        (None, [], "true", "[secret KEY]: $KEY is not set"),
        ("one\nHeader: two", [], "true", "cannot go in a header"),
        ("hunter2hunter2", ["-e", "KEY"], "true", "holds the real value of [secret KEY]"),
        ("hunter2hunter2", ["--label", "a=hunter2hunter2"], "true", "holds the real value"),
        ("hunter2hunter2", [], "echo hunter2hunter2", "holds the real value"),
    ],
)
def test_a_secret_that_is_unusable_or_would_leak_stops_the_run(space, value, flags, task, message):
    space.env.pop("KEY", None)
    space.env.update({"KEY": value} if value else {})
    run = space.run(task, SECRET, flags)
    assert (run.ending, run.out, message in run.err) == ((125, "error", "host"), "", True)
    logged = "".join(path.read_text() for path in space.folder.glob("home/audit/*"))
    assert "hunter2" not in logged + run.err


def test_a_policy_above_any_ceiling_is_refused_and_one_below_logs_them(space, sink):
    space.write("wide.ini", f"[egress any]\n{sink.rule}")
    space.write("none.ini", "[machine]\ncpus = 1")
    refused = space.run(["true"], sink.policy, ["--ceiling", "wide.ini", "--ceiling", "none.ini"])
    assert (refused.status, "none.ini" in refused.err, refused.result["id"]) == (125, True, None)
    operators = with_mounts(
        "mount -t tmpfs none /etc; mkdir /etc/cordon; cp none.ini /etc/cordon/ceiling.ini"
    )
    assert space.run(["true"], sink.policy, ["--ceiling", "wide.ini"], operators).status == 125
    run = space.run(["true"], sink.policy, ["--ceiling", "wide.ini"]).ok()
    assert run.audit[0]["ceilings"] == [{"path": "wide.ini", "text": f"[egress any]\n{sink.rule}"}]
