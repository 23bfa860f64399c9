"""Both ends of the tunnel, before a stand-in for a supervisor."""

import os
import random
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from cordon_vm.tunnel import WINDOW, End
from harness import PATIENCE, wait_for


@pytest.fixture
def ends():
    wires = socket.socketpair()
    ends = [End(os.dup(wire.fileno()), os.dup(wire.fileno())) for wire in wires]
    threads = [threading.Thread(target=end.serve, daemon=True) for end in ends]
    for thread in threads:
        thread.start()
    yield *ends, wires[0]
    for wire in wires:
        wire.shutdown(socket.SHUT_RDWR)
        wire.close()
    for thread in threads:
        thread.join(PATIENCE)


@pytest.fixture
def listener(tmp_path):
    with socket.socket(socket.AF_UNIX) as listener:
        folder = os.open(tmp_path, os.O_PATH)
        listener.bind(f"/proc/self/fd/{folder}/socket")
        os.close(folder)
        listener.listen()
        listener.settimeout(PATIENCE)
        yield listener


def connect(outer, listener, path):
    """The client's connection, stdin, stdout and stderr, and then the supervisor's."""
    stdin, stdout, stderr = os.pipe(), os.pipe(), os.pipe()
    given = [stdin[0], stdout[1], stderr[1]]
    connection = outer.dial(str(path), given)
    for fd in given:
        os.close(fd)
    accepted = listener.accept()[0]
    _, fds, _, _ = socket.recv_fds(accepted, 1, 3)
    ours = map(os.fdopen, [stdin[1], stdout[0], stderr[0]], ["wb", "rb", "rb"])
    return [connection, *ours], [accepted, *map(os.fdopen, fds, ["rb", "wb", "wb"])]


def pour(file, data):
    with file:
        file.write(data)


def test_every_stream_arrives_whole_in_any_order_of_reading_and_is_forgotten(
    ends, listener, tmp_path
):
    outer, inner, _ = ends
    chance = random.Random(6)
    sizes = [0, 1, WINDOW // 2, WINDOW - 1, WINDOW, WINDOW + 1, 3 * WINDOW]
    pairs = [connect(outer, listener, tmp_path / "socket") for _ in range(7)]
    lanes = []
    for client, server in pairs:
        lanes += [(client[1], server[1]), (server[2], client[2]), (server[3], client[3])]
    data = [chance.randbytes(size) for size in sizes * 3]
    with ThreadPoolExecutor(len(lanes)) as pool:
        for (writer, _), content in zip(lanes, data, strict=True):
            pool.submit(pour, writer, content)
        for index in chance.sample(range(len(lanes)), len(lanes)):
            with lanes[index][1] as reader:
                assert reader.read() == data[index]
    for client, server in pairs:
        client[0].close()
        assert server[0].recv(1) == b""
        server[0].close()
    wait_for(lambda: not (outer.sources or outer.sinks or inner.sources or inner.sinks))


def test_an_unread_stream_is_held_to_its_window_and_a_closed_one_breaks_its_pipe(
    ends, listener, tmp_path
):
    outer, inner, _ = ends
    client, server = connect(outer, listener, tmp_path / "socket")
    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(pour, server[2], bytes(8 * WINDOW))
        wait_for(
            lambda: writing.done() or any(lane.credit == 0 for lane in list(inner.sources.values()))
        )
        assert max(len(lane.pending) for lane in outer.sinks.values()) <= WINDOW
        client[2].close()
        assert isinstance(writing.exception(PATIENCE), BrokenPipeError)


def test_a_missing_socket_and_a_lost_tunnel_hang_up(ends, listener, tmp_path):
    outer, _, wire = ends
    with outer.dial(str(tmp_path / "missing"), []) as connection:
        assert connection.recv(1) == b""
    client, server = connect(outer, listener, tmp_path / "socket")
    wire.shutdown(socket.SHUT_RDWR)
    assert (client[0].recv(1), client[2].read(), server[0].recv(1)) == (b"", b"", b"")
    with outer.dial(str(tmp_path / "socket"), []) as connection:
        assert connection.recv(1) == b""
