"""What the gateway carries, to servers of this script's own on loopback."""

import re
import resource
import socket
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

from memory import MIB, processes
from shared import CORDON, output_of, sandboxes
from speed import kernel_arguments_of_cordon, qemu_command

ROUNDS = 5
BLOCK = 1 << 16
STREAM_BYTES = 16 * MIB
CONNECTIONS = 1000
PATIENCE = 300
QEMU_HOST = "10.0.2.2"  # what QEMU's user networking leads to the host's loopback
QEMU_SET_UP = "mount -t devtmpfs dev /dev; ip addr add 10.0.2.15/24 dev eth0; ip link set eth0 up"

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


def serve_stream(listener: socket.socket, to_guest: bool) -> float:
    """MiB a second, from the connection's start until the guest has closed it."""
    with listener.accept()[0] as connection:
        connection.settimeout(PATIENCE)
        start, received, block = time.monotonic(), 0, bytearray(MIB)
        if to_guest:
            for _ in range(STREAM_BYTES // MIB):
                connection.sendall(block)
            connection.shutdown(socket.SHUT_WR)
        while size := connection.recv_into(block):
            received += size
        seconds = time.monotonic() - start
    if not to_guest and received != STREAM_BYTES:
        raise SystemExit(f"{received} bytes of {STREAM_BYTES} arrived")
    return STREAM_BYTES / MIB / seconds


def stream_script(host: str, port: int) -> str:
    """Out and then in. The pause lets a guest's last bytes leave before its machine ends."""
    copy = f"nc {host} {port} -e dd status=none bs={BLOCK}"
    return f"{copy} if=/dev/zero count={STREAM_BYTES // BLOCK}; {copy} of=/dev/null; sleep 1"


def for_kernel_arguments(script: str) -> str:
    """The kernel keeps for itself an argument that has a dot or an equals sign."""
    escaped = script.replace(".", r"\056").replace("=", r"\075")
    return f"printf '{escaped}' | sh"


def rates_of(listener: socket.socket, command: list[str]) -> list[float]:
    with ThreadPoolExecutor(1) as pool:
        guest = pool.submit(output_of, *command)
        rates = [serve_stream(listener, to_guest) for to_guest in (False, True)]
        guest.result()
    return rates


def measure_stream(folder: Path) -> None:
    print(f"One TCP stream of {STREAM_BYTES // MIB} MiB, {ROUNDS} interleaved rounds:")
    with listen() as listener:
        port = listener.getsockname()[1]
        cordon = [CORDON, "run", "--cold", "-p", write_policy(folder, port), "--", "sh", "-c"]
        script = for_kernel_arguments(f"{QEMU_SET_UP}; {stream_script(QEMU_HOST, port)}")
        commands = {
            "Cordon": [*cordon, stream_script("server.test", port)],
            "QEMU's user networking": [
                *qemu_command(kernel_arguments_of_cordon(folder), script),
                *("-netdev", "user,id=net,ipv6=off", "-device", "virtio-net-device,netdev=net"),
            ],
        }
        rounds = [
            {name: rates_of(listener, command) for name, command in commands.items()}
            for _ in range(ROUNDS)
        ]
    for index, direction in enumerate(("from the guest", "to the guest")):
        medians = []
        for name in commands:
            rates = [each[name][index] for each in rounds]
            medians.append(statistics.median(rates))
            ratio = (
                f"; Cordon carries {medians[0] / medians[-1]:.2f} of that" if medians[1:] else ""
            )
            spread = f"from {min(rates):.1f} to {max(rates):.1f}"
            print(f"  {direction}, {name}: median {medians[-1]:.1f} MiB/s ({spread}){ratio}")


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
