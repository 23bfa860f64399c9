"""A port of a sandbox that has no network device, reached from the host's loopback."""

import os
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection

import pytest

import boxes
from harness import MIB, PATIENCE, read_until, wait_for

POLICY = "[expose site]\nport = 8000\n[expose count]\nport = 8001\n[expose idle]\nport = 8002\n"


@contextmanager
def forward(box, *words):
    with box.space.spawn([box.space.program, "forward", box.name, *words]) as process:
        host, port = read_until(process.stdout, b"\n").decode().split(":")
        assert host == "127.0.0.1"
        yield process, (host, int(port))


def get(address, path):
    with closing(HTTPConnection(*address, timeout=PATIENCE)) as connection:
        connection.request("GET", path)
        return connection.getresponse().read()


class TestOneSandbox:
    @pytest.fixture(scope="class")
    def box(self, shared_space):
        box = boxes.start(shared_space, POLICY)
        box.out("mkdir /www; httpd -p 127.0.0.1:8000 -h /www; httpd -p 9000 -h /www")
        return box

    def test_a_web_server_is_read_by_many_at_once_with_no_network_device(self, box):
        pages = [os.urandom(size) for size in (1, 1000, 70000, 3 * MIB) * 2]
        for number, page in enumerate(pages):
            box.space.write(f"www/{number}", page)
        box.space.cordon("cp", "www", f"{box.name}:/").ok()
        with forward(box, "site") as (_, address), ThreadPoolExecutor(8) as pool:
            assert list(pool.map(lambda number: get(address, f"/{number}"), range(8))) == pages
        assert box.out("ls /sys/class/net") == "lo\n"
        assert [record["port"] for record in box.records("connect")] == [8000] * 8
        assert box.records("forward")[0]["address"] == f"127.0.0.1:{address[1]}"

    @pytest.mark.skipif(os.geteuid() != 0, reason="it takes a second user")
    @pytest.mark.parametrize("host", ["127.0.0.1", "::ffff:127.0.0.1"])
    def test_only_its_owner_can_connect_unless_anyone_may(self, box, host):
        def answer(address, user):
            ask = "s.sendall(b'GET / HTTP/1.0\\r\\n\\r\\n'); print(s.recv(4))"
            code = f"import socket; s = socket.create_connection({(host, address[1])}); {ask}"
            return box.space.call([sys.executable, "-IS", "-c", code], user=user, cwd="/").out

        with forward(box, "site") as (process, address):
            assert (answer(address, 0), answer(address, 65534)) == ("b'HTTP'\n", "")
            read_until(process.stderr, b"--anyone lets those in")
        with forward(box, "--anyone", "site") as (_, address):
            assert answer(address, 65534) == "b'HTTP'\n"
        assert [record["anyone"] for record in box.records("forward")[-2:]] == [False, True]

    def test_each_direction_ends_by_itself(self, box):
        box.space.call(box.command(["nc", "-l", "-p", "8001", "-e", "wc", "-c"], "-d")).ok()
        box.out("until netstat -ltn | grep -q :8001; do sleep 1; done")
        with (
            forward(box, "8001") as (_, address),
            socket.create_connection(address, PATIENCE) as client,
        ):
            client.sendall(b"x" * MIB)
            client.shutdown(socket.SHUT_WR)
            assert client.makefile().read() == f"{MIB}\n"

    @pytest.mark.parametrize("asked", ["9000", "other"])
    def test_a_port_that_is_not_declared_is_refused_and_logged(self, box, asked):
        run = box.space.cordon("forward", box.name, asked)
        assert (run.status, run.out) == (125, "")
        assert "use one of site count idle" in run.err
        assert box.records("forward_refused")[-1]["expose"] == asked

    def test_a_port_with_no_server_closes_at_once_and_says_so(self, box):
        with (
            forward(box, "idle") as (process, address),
            socket.create_connection(address, PATIENCE) as client,
        ):
            assert client.recv(1) == b""
            read_until(process.stderr, b"cannot reach port 8002 in the sandbox")

    def test_a_host_port_that_is_taken_is_refused(self, box):
        with forward(box, "site") as (_, address):
            run = box.space.cordon("forward", box.name, "site", str(address[1]))
        assert (run.status, "give another port" in run.err) == (125, True)

    def test_connections_end_with_their_forward(self, box):
        before = len(box.records("connect"))
        with forward(box, "site") as (_, address):
            client = socket.create_connection(address, PATIENCE)
            wait_for(lambda: len(box.records("connect")) > before)
        with client:
            assert client.recv(1) == b""


def test_a_forward_ends_with_its_sandbox(space):
    box = boxes.start(space, POLICY)
    with forward(box, "site") as (process, _):
        box.stop().ok()
        assert process.wait(PATIENCE) == 0
