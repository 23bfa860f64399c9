"""The dialling half's decisions, its plain relay, and its jail."""

import os
import random
import resource
import socket
import struct
import subprocess
import threading
import time
from pathlib import Path

import pytest
from dial_network import AAAA, PATIENCE, A, in_background
from dial_rig import API, MADE_UP, network_fixture, read_all, rig_fixture, rule  # noqa: F401

from harness import MIB, TOOLS, status_of

CONNECTIONS_MAX = 2048
MOMENT = 0.2


def echo(stream):
    while piece := stream.recv(MIB):
        stream.sendall(piece)


def round_trip(stream, data=b"ping"):
    stream.sendall(data)
    stream.shutdown(socket.SHUT_WR)
    return read_all(stream)


def memory_of(dialler):
    return int(status_of(dialler.pid)["VmHWM"].split()[0]) * 1024


class TestRelay:
    def test_bytes_pass_both_ways_and_are_counted(self, rig):
        dialler = rig.start(rule("db", API, to=rig.server(echo)))
        data = random.Random(1).randbytes(16 * MIB)
        stream = dialler.dial(API, 5432)
        in_background(lambda: (stream.sendall(data), stream.shutdown(socket.SHUT_WR)))
        assert read_all(stream) == data
        close = dialler.event("close")
        assert (close.sent, close.received, close.text) == (len(data), len(data), "")
        assert (close.rule, close.host, close.port, close.address) == (0, API, 5432, "127.0.0.1")
        assert dialler.told() == ["accepted"] and rig.names.asked == []

    def test_the_guest_may_go_on_sending_after_the_server_has_finished(self, rig):
        got = []
        server = rig.server(lambda s: (s.shutdown(socket.SHUT_WR), got.append(read_all(s))))
        stream = rig.start(rule("db", API, to=server)).dial(API, 5432)
        assert read_all(stream) == b"" and round_trip(stream, b"late") == b""
        assert server.settle() == 1 and got == [b"late"]

    def test_a_reset_is_passed_on_as_one(self, rig):
        def reset(stream):
            stream.recv(1)
            stream.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

        dialler = rig.start(rule("db", API, to=rig.server(reset)))
        dialler.dial(API, 5432).send(b"!")
        assert dialler.told(2) == ["accepted", "reset"]
        assert "reset" in dialler.event("close").text

    def test_a_guest_that_has_gone_frees_a_silent_upstream(self, rig):
        done = threading.Event()
        dialler = rig.start(rule("db", API, to=rig.server(lambda _: done.wait(2 * PATIENCE))))
        with dialler.dial(API, 5432):
            dialler.told()
        dialler.event("close")
        done.set()

    def test_nothing_is_resolved_or_dialled_until_it_is_logged(self, rig):
        server = rig.server(echo, host="127.0.0.2")
        rig.names.answers[API] = [server.host]
        dialler = rig.start(rule("db", API, server.host))
        dialler.logs_at_once = False
        stream = dialler.dial(API, server.port)
        ticket = dialler.event("open").ticket
        time.sleep(MOMENT)
        assert (rig.names.asked, server.threads, dialler.notices) == ([], [], {})
        dialler.order("logged", ticket=ticket)
        assert round_trip(stream) == b"ping"

    def test_a_reader_that_stalls_holds_up_the_writer(self, rig):
        server = rig.server(lambda stream: [stream.sendall(bytes(MIB)) for _ in range(64)])
        dialler = rig.start(rule("db", API, to=server))
        before = memory_of(dialler)
        stream = dialler.dial(API, 5432)
        time.sleep(2 * MOMENT)
        assert memory_of(dialler) - before < 4 * MIB
        assert len(read_all(stream)) == 64 * MIB

    def test_connections_are_capped_and_cost_nothing_while_idle(self, rig):
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        listener = rig.stack.enter_context(rig.network.bound("127.0.0.2"))
        listener.listen(CONNECTIONS_MAX)
        host, port = listener.getsockname()
        dialler = rig.start(rule("db", host))
        before = memory_of(dialler)
        streams = [dialler.dial(host, port) for _ in range(CONNECTIONS_MAX + 1)]
        assert dialler.told() == ["reset"] and dialler.event("denied").denial == "too_many"
        dialler.until(lambda: len(dialler.notices) == len(streams))
        assert list(dialler.notices.values()).count(["accepted"]) == CONNECTIONS_MAX
        assert memory_of(dialler) - before < 4096 * CONNECTIONS_MAX
        time.sleep(MOMENT)
        switches = [key for key in status_of(dialler.pid) if "ctxt" in key]
        quiet = [status_of(dialler.pid)[key] for key in switches]
        time.sleep(2 * MOMENT)
        assert [status_of(dialler.pid)[key] for key in switches] == quiet
        streams[0].close()
        dialler.event("close")
        dialler.dial(host, port)
        assert dialler.told() == ["accepted"]


class TestDecisions:
    @pytest.mark.parametrize("host", ["other.example.com", "127.0.0.3", MADE_UP, "a b.test"])
    def test_what_is_undeclared_is_reset(self, rig, host):
        server = rig.recorder()
        dialler = rig.start(rule("db", API, "*.test", MADE_UP, to=server))
        dialler.dial(host, 5432)
        assert dialler.told() == ["reset"] and dialler.event("denied").denial == "undeclared"
        assert (server.settle(), dialler.all("open"), rig.names.asked) == (0, [], [])

    @pytest.mark.parametrize(
        ("state", "denial"), [({"closed": 1}, "closed"), ({"send": 9, "sent": 9}, "budget")]
    )
    def test_the_closest_rule_decides_though_it_is_closed_or_spent(self, rig, state, denial):
        server = rig.recorder()
        dialler = rig.start(
            rule("wide", "*.example.com", to=server), rule("db", API, to=server, **state)
        )
        dialler.dial(API, 5432)
        assert dialler.told() == ["reset"] and server.settle() == 0
        assert (dialler.event("denied").denial, dialler.event("denied").rule) == (denial, 1)

    def test_closing_a_rule_cuts_its_connections_and_no_others(self, rig):
        server = rig.server(echo)
        dialler = rig.start(rule("db", API, to=server), rule("other", "other.test", to=server))
        cut, kept = dialler.dial(API, 5432), dialler.dial("other.test", 5432)
        cut.send(b"!")
        assert cut.recv(1) == b"!" and dialler.ask("close").sent == 1
        assert [event.connection for event in dialler.all("close")] == [1]
        assert dialler.told(2, connection=1) == ["accepted", "reset"]
        assert round_trip(kept) == b"ping"
        dialler.dial(API, 5432)
        assert dialler.told() == ["reset"]
        dialler.ask("open")
        assert round_trip(dialler.dial(API, 5432)) == b"ping"

    def test_a_budget_is_exact_across_connections(self, rig):
        server = rig.recorder()
        dialler = rig.start(rule("db", API, to=server, send=300_001, sent=1000))
        streams = [dialler.dial(API, 5432) for _ in range(4)]
        dialler.until(lambda: len(dialler.notices) == 4)
        for stream in streams:
            in_background(stream.sendall, bytes(MIB))
        assert dialler.event("denied", 3).denial == "budget"
        assert server.settle() == 4 and len(server.got) == 299_001
        assert dialler.ask("tell").sent == 300_001

    def test_the_reply_to_the_last_byte_of_a_budget_arrives(self, rig):
        dialler = rig.start(rule("db", API, to=rig.server(echo), send=4))
        assert round_trip(dialler.dial(API, 5432)) == b"ping" and not dialler.all("denied")


class TestResolving:
    def test_a_name_is_asked_once_and_each_allowed_address_is_tried(self, rig):
        server = rig.server(echo, host="127.0.0.4")
        barred = rig.recorder(host="127.0.0.2", port=server.port)
        rig.names.answers["db"] = ["127.0.0.2", "127.0.0.3", "127.0.0.4"]
        dialler = rig.start(rule("db", "db", "127.0.0.3", "127.0.0.4"))
        assert round_trip(dialler.dial("db", server.port)) == b"ping"
        assert (rig.names.asked, barred.settle()) == ([("db", A)], 0)
        assert dialler.event("close").address == "127.0.0.4"

    @pytest.mark.parametrize("address", ["127.0.0.2", "::ffff:127.0.0.2"])
    def test_a_name_that_leads_to_loopback_is_denied(self, rig, address):
        server = rig.recorder(host="127.0.0.2")
        rig.names.answers[API] = [address]
        dialler = rig.start(rule("db", API))
        dialler.dial(API, server.port)
        assert dialler.told() == ["reset"] and server.settle() == 0
        assert dialler.event("denied").denial == "address"

    def test_the_hosts_file_comes_first(self, rig):
        server = rig.server(echo, host="127.0.0.2")
        dialler = rig.start(rule("db", "filed.test", server.host))
        assert round_trip(dialler.dial("filed.test", server.port)) == b"ping"
        assert rig.names.asked == []

    def test_an_unknown_name_is_not_tried_in_a_search_domain(self, rig):
        dialler = rig.start(rule("db", "db"))
        dialler.dial("db", 5432)
        assert dialler.told() == ["reset"] and "cannot resolve db" in dialler.event("close").text
        assert rig.names.asked == [("db", A), ("db", AAAA)]

    def test_a_lost_question_is_asked_again_and_may_be_abandoned(self, rig):
        server = rig.server(echo, host="127.0.0.2")
        rig.names.answers[API] = None
        dialler = rig.start(rule("db", API, server.host))
        abandoned, stream = dialler.dial(API, server.port), dialler.dial(API, server.port)
        dialler.event("open", 1)
        time.sleep(MOMENT)
        abandoned.close()
        assert dialler.event("close").text == "the guest gave up"
        rig.names.answers[API] = [server.host]
        assert round_trip(stream) == b"ping" and server.settle() == 1

    def test_an_upstream_that_refuses_is_never_accepted(self, rig):
        unheard = rig.stack.enter_context(rig.network.bound("127.0.0.2"))
        dialler = rig.start(rule("db", "127.0.0.2"))
        dialler.dial(*unheard.getsockname())
        assert dialler.told() == ["reset"] and "refused" in dialler.event("close").text


class TestProcess:
    def test_it_is_jailed_but_for_the_network(self, rig):
        dialler = rig.start(rule("db", API))
        status = status_of(dialler.pid)
        assert (status["Seccomp"], status["NoNewPrivs"], int(status["CapPrm"], 16)) == ("2", "1", 0)
        assert "PRIVATE" not in dialler.greeting.text
        own, parent = Path(f"/proc/{dialler.pid}"), Path(f"/proc/{dialler.process.pid}")
        assert os.listdir(own / "root") == []
        for name in ("user", "mnt", "net", "pid", "ipc", "uts", "cgroup"):
            same = os.readlink(own / "ns" / name) == os.readlink(parent / "ns" / name)
            assert same == (name == "net")

    def test_its_filter_lets_through_exactly_these_calls(self):
        calls = """brk clock_gettime close connect epoll_ctl epoll_pwait exit_group fcntl:F_GETFL
            fcntl:F_SETFD fcntl:F_SETFL futex getpid getrandom getsockname getsockopt gettimeofday
            mmap mremap munmap read recvfrom recvmsg restart_syscall rt_sigprocmask sendto
            setsockopt shutdown socket:2:1 socket:2:2 socket:10:1 socket:10:2 sysinfo write writev
        """
        found = subprocess.check_output([TOOLS / "probe-dial", "filter"], text=True)
        # The kernel itself exempts these two from every filter.
        assert set(found.split()) - {"uretprobe", "uprobe"} == set(calls.split())

    def test_landlock_alone_leaves_it_only_connecting(self, rig):
        command = [*rig.network.enter, TOOLS / "probe-dial", "landlock"]
        assert subprocess.check_output(command, text=True) == "connect\n"

    def test_a_plan_from_another_build_is_refused(self, rig):
        greeting = rig.start(rule("db", API), damage=b"?").greeting
        assert greeting.kind == "failed" and "run `make`" in greeting.text

    @pytest.mark.parametrize("neighbour", ["control", "requests"])
    def test_it_ends_when_a_neighbour_has_gone(self, rig, neighbour):
        server = rig.server(echo)
        dialler = rig.start(rule("db", API, to=server))
        stream = dialler.dial(API, 5432)
        dialler.told()
        getattr(dialler, neighbour).shutdown(socket.SHUT_WR)
        assert dialler.process.wait(PATIENCE) == 0 and read_all(stream) == b""
        assert dialler.told(2) == ["accepted", "reset"] and server.settle() == 1
