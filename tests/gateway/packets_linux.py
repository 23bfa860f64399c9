"""Linux's own TCP as the guest: a TAP device in a new network namespace, wired to the gateway.

Run as a program, this is what stays in that namespace, to move frames and to make sockets."""

import fcntl
import os
import socket
import struct
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress

from packets_frames import GATEWAY, GUEST, GUEST_HARDWARE, MTU

TUN = "/dev/net/tun"
TUNSETIFF, TAP_WITHOUT_PREFIX = 0x400454CA, 0x1002
SIOCADDRT, SIOCSIFFLAGS, SIOCSIFADDR, SIOCSIFNETMASK = 0x890B, 0x8914, 0x8916, 0x891C
SIOCSIFMTU, SIOCSIFHWADDR = 0x8922, 0x8924


@contextmanager
def linux_on(gateway):
    """Yields a function that makes a socket of the guest's."""
    ours, theirs = socket.socketpair()
    fds = [gateway.frames.fileno(), theirs.fileno()]
    command = ["unshare", "--map-root-user", "--net", sys.executable, "-B", __file__]

    def new_socket(kind=socket.SOCK_STREAM):
        ours.send(bytes([kind]))
        return gateway.own(socket.socket(fileno=socket.recv_fds(ours, 1, 1)[1][0]))

    with subprocess.Popen([*command, *map(str, fds)], pass_fds=fds), ours:
        theirs.close()
        yield new_socket


def address(text):
    return struct.pack("H2x4s8x", socket.AF_INET, socket.inet_aton(text))


def open_tap():
    tap = os.open(TUN, os.O_RDWR)
    fcntl.ioctl(tap, TUNSETIFF, struct.pack("16sH22x", b"eth0", TAP_WITHOUT_PREFIX))
    with socket.socket() as control:
        for request, value in (
            (SIOCSIFHWADDR, struct.pack("H", 1) + GUEST_HARDWARE),
            (SIOCSIFMTU, struct.pack("i", MTU)),
            (SIOCSIFADDR, address(GUEST)),
            (SIOCSIFNETMASK, address("255.255.255.0")),
            (SIOCSIFFLAGS, struct.pack("H", 1)),
        ):
            fcntl.ioctl(control, request, struct.pack("16s24s", b"eth0", value))
        anywhere, up_by_gateway = address("0.0.0.0"), 3
        route = struct.pack("8x16s16s16sH62x", anywhere, address(GATEWAY), anywhere, up_by_gateway)
        fcntl.ioctl(control, SIOCADDRT, route)
    return tap


def move(source, sink):
    with suppress(OSError):
        while data := os.read(source, 65536):
            os.write(sink, data)


def main(frames, orders):
    tap = open_tap()
    os.set_blocking(frames, True)
    for ends in ((tap, frames), (frames, tap)):
        threading.Thread(target=move, args=ends, daemon=True).start()
    with socket.socket(fileno=orders) as test:
        while kind := test.recv(1):
            with socket.socket(type=kind[0]) as made:
                socket.send_fds(test, [kind], [made.fileno()])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
