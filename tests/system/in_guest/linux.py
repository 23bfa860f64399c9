"""Runs in cordon/debian. Uses each feature, and prints what came of it as JSON."""

import ctypes
import json
import os
import socket
import subprocess
import time


def shell(script):
    return subprocess.run(["sh", "-ec", script], stdout=subprocess.PIPE, text=True).stdout


def loopback(family, address):
    server = socket.create_server((address, 0), family=family)
    with socket.create_connection(server.getsockname()[:2]):
        return server.accept()[1][0]


def pty():
    master, slave = os.openpty()
    os.write(slave, b"typed\n")
    return os.read(master, 100).decode()


def inotify():
    libc = ctypes.CDLL(None)
    events = libc.inotify_init()
    libc.inotify_add_watch(events, b"/tmp", 0x100)
    os.mkdir("/tmp/made")
    return os.read(events, 100)[16:].rstrip(b"\0").decode()


def program_of_32_bits():
    if os.uname().machine != "x86_64":
        return None
    source = ".globl _start; _start: push $32; pop %ebx; mov $1, %eax; int $0x80"
    shell(f"echo '{source}' | as --32 -o /tmp/32.o; ld -m elf_i386 -o /tmp/32 /tmp/32.o")
    return subprocess.run(["/tmp/32"]).returncode


def runs_on(cpu):
    os.sched_setaffinity(0, {cpu})
    return ctypes.CDLL(None).sched_getcpu()


seen = {
    "clock": time.time(),
    "loopback_ipv4": loopback(socket.AF_INET, "127.0.0.1"),
    "loopback_ipv6": loopback(socket.AF_INET6, "::1"),
    "own_name": socket.gethostbyname(socket.gethostname()),
    "pty": pty(),
    "shared_memory": shell("echo x >/dev/shm/x; stat -f -c %T /dev/shm/x").strip(),
    "cgroups": shell(
        "cd /sys/fs/cgroup; mkdir mine; echo 100M >mine/memory.max; echo $$ >mine/cgroup.procs;"
        "cat /proc/self/cgroup"
    ),
    "namespaces": shell("unshare -Urnmipuf sh -c 'echo $$; hostname inner; hostname'"),
    "inotify": inotify(),
    "gcc_make_and_ptrace": shell("cd /checks; make -s CC=gcc trace; ./trace"),
    "program_of_32_bits": program_of_32_bits(),
    "git_and_curl": shell("git init -q /tmp/r; echo kept >/tmp/r/f; curl -s file:///tmp/r/f"),
    "renaming_an_images_folder": os.rename("/etc/apt", "/moved") or bool(os.listdir("/moved")),
    "hardware_virtualisation": shell("grep -owE 'vmx|svm' /proc/cpuinfo").split(),
    "both_cpus": [runs_on(cpu) for cpu in range(os.cpu_count())],
}
print(json.dumps(seen))
