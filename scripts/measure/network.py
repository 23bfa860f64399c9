"""What the gateway holds for many connections, to a server of this script's own on loopback."""

import re
import resource
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from memory import MIB, processes
from shared import CORDON, sandboxes

BLOCK = 1 << 16
CONNECTIONS = 1000
PATIENCE = 300

CROWD = f"""
import resource, socket, sys
resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
server = socket.gethostbyname("server.test"), int(sys.argv[1])
print(flush=True)
crowd = [socket.create_connection(server) for _ in range({CONNECTIONS})]
for connection in crowd:
    connection.sendall(b"x")
sys.stdin.read()
"""


def listen() -> socket.socket:
    listener = socket.create_server(("127.0.0.1", 0), backlog=CONNECTIONS)
    listener.settimeout(PATIENCE)
    return listener


def write_policy(folder: Path, port: int, machine: str = "") -> str:
    path = folder / "network.ini"
    rule = f"[egress server]\nhost = server.test\nport = {port}\naddress = 127.0.0.1\n"
    path.write_text(f"[machine]\n{machine}\n{rule}")
    return str(path)


def report_gateway(label: str, halves: list[Path]) -> None:
    peaks = [re.findall(r"VmHWM:\s+(\d+)", (half / "status").read_text())[0] for half in halves]
    sizes = " + ".join(f"{int(peak) / 1024:.1f}" for peak in peaks)
    print(f"  {label}: {sizes} MiB")


def fill(connections: list[socket.socket]) -> int:
    """Sends until no connection takes more. Returns how much they took."""
    total = 0
    for _ in range(PATIENCE):
        before = total
        for connection in connections:
            with suppress(BlockingIOError):
                total += connection.send(bytes(4 * BLOCK))
        if total == before:
            return total
        time.sleep(2)
    raise SystemExit("the gateway never stopped taking bytes that the guest does not read")


def measure_connections(folder: Path) -> None:
    print("Peak resident memory of the gateway's two processes:")
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with ExitStack() as stack:
        listener = stack.enter_context(listen())
        # Else the server's own kernel would hold megabytes for each.
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, BLOCK)
        port = listener.getsockname()[1]
        policy = write_policy(folder, port, "image = cordon/debian\nmemory = 2G")
        [name] = stack.enter_context(sandboxes(1, "-p", policy))
        halves = [
            each for each in processes()[1:] if "monitor" not in (each / "cmdline").read_text()
        ]
        report_gateway("idle", halves)

        command = [CORDON, "exec", "-i", name, "--", "python3", "-Sc", CROWD, str(port)]
        pipe = subprocess.PIPE
        guest = stack.enter_context(subprocess.Popen(command, stdin=pipe, stdout=pipe))
        assert guest.stdout and guest.stdout.readline()
        start = time.monotonic()
        connections = [stack.enter_context(listener.accept()[0]) for _ in range(CONNECTIONS)]
        seconds = time.monotonic() - start
        for connection in connections:
            connection.settimeout(PATIENCE)
            if connection.recv(1) != b"x":
                raise SystemExit("a connection carried nothing")
            connection.setblocking(False)
        report_gateway(f"{CONNECTIONS} connections, opened in turn in {seconds:.1f} s", halves)
        taken = fill(connections) / MIB
        report_gateway(f"all full, as the guest reads none of {taken:.0f} MiB", halves)
