"""Carries IP packets between this host and its stdio, which leads to another emulated host."""

import fcntl
import os
import struct
import subprocess
import sys
import threading
from pathlib import Path

from engines.node import wait_idly

TUNSETIFF, IFF_TUN, IFF_NO_PI = 0x400454CA, 0x1, 0x1000


def send(device):
    while packet := os.read(device, 65535):
        sys.stdout.buffer.write(len(packet).to_bytes(2, "big") + packet)
        sys.stdout.buffer.flush()


def carry(address, peer):
    wait_idly(Path("/sys/class/misc/tun").exists)
    device = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(device, TUNSETIFF, struct.pack("16sH22x", b"wire", IFF_TUN | IFF_NO_PI))
    subprocess.run(["ip", "address", "add", address, "peer", peer, "dev", "wire"], check=True)
    subprocess.run(["ip", "link", "set", "wire", "up", "mtu", "60000"], check=True)
    threading.Thread(target=send, args=[device], daemon=True).start()
    while length := sys.stdin.buffer.read(2):
        os.write(device, sys.stdin.buffer.read(int.from_bytes(length, "big")))


if __name__ == "__main__":
    carry(*sys.argv[1:])
