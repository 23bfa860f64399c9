"""Runs in cordon/debian. Uses what real tasks need of a kernel, and prints the outcome as JSON."""

import ctypes
import fcntl
import json
import os
import struct
import subprocess
from pathlib import Path

libc = ctypes.CDLL(None, use_errno=True)
IO_URING_SETUP, LANDLOCK_CREATE, LANDLOCK_RESTRICT = 425, 444, 446
BPF = {"x86_64": 321, "aarch64": 280}[os.uname().machine]


def shell(script):
    return subprocess.run(["sh", "-ec", script], stdout=subprocess.PIPE, text=True).stdout


def loop():
    get_free, set_file = 0x4C82, 0x4C00
    Path("/disk").write_text("y\n" * 256)
    device = os.open(f"/dev/loop{fcntl.ioctl(os.open('/dev/loop-control', 0), get_free)}", 0)
    fcntl.ioctl(device, set_file, os.open("/disk", 0))
    return os.read(device, 2).decode()


def fuse():
    """The kernel's first request to a new file system is FUSE_INIT."""
    device = os.open("/dev/fuse", os.O_RDWR)
    options = f"fd={device},rootmode=40000,user_id=0,group_id=0".encode()
    libc.mount(b"own", b"/mnt", b"fuse", 0, options)
    return struct.unpack_from("II", os.read(device, 1 << 20))[1]


def tun():
    set_interface, tun_without_header = 0x400454CA, 0x1001
    with open("/dev/net/tun", "r+b", 0) as device:
        fcntl.ioctl(device, set_interface, struct.pack("16sH22x", b"own", tun_without_header))
        return sorted(os.listdir("/sys/class/net"))


def landlock():
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    reading_files = struct.pack("Q", 1 << 2)
    libc.syscall(LANDLOCK_RESTRICT, libc.syscall(LANDLOCK_CREATE, reading_files, 8, 0), 0)
    os._exit(ctypes.get_errno() if libc.open(b"/etc/passwd", 0) < 0 else 0)


def written_bytes():
    Path("/counted").write_bytes(bytes(1 << 20))
    fields = dict(line.split(": ") for line in Path("/proc/self/io").read_text().splitlines())
    return int(fields["write_bytes"]) >= 1 << 20


def watches():
    """More than Linux would allow a machine of this size."""
    events, count = libc.inotify_init(), 0
    os.mkdir("/dev/shm/watched")
    for number in range(8300):
        os.mknod(path := b"/dev/shm/watched/%d" % number)
        count += libc.inotify_add_watch(events, path, 2) > 0
    return count


BRIDGED = """
    ip netns add inner; ip link add bridge0 up type bridge
    ip link add outer up master bridge0 type veth peer name inner netns inner
    ip rule add fwmark 7 table 9; ip rule show table 9; bridge link show | wc -l
    ip netns delete inner; ip link delete bridge0
"""

seen = {
    "fuse": fuse(),
    "tun": tun(),
    "for_everyone": shell("stat -c %a /dev/fuse /dev/net/tun").split(),
    "loop": loop(),
    "landlock": landlock(),
    "bridge_veth_and_rules": shell(BRIDGED).split()[1:],
    "bpf": libc.syscall(BPF, 0, struct.pack("4I", 2, 4, 4, 1), 16) > 0,
    "io_uring": libc.syscall(IO_URING_SETUP, 1, ctypes.create_string_buffer(120)) > 0,
    "io_accounting": written_bytes(),
    "watches": watches(),
    "stack_protector": "__stack_chk_fail" in Path("/proc/kallsyms").read_text(),
    "limits": shell("cd /sys/fs/cgroup; cat cpu.max memory.max pids.max").split(),
}
print(json.dumps(seen))
