#!/usr/bin/python3
"""Measures what docs/performance.md reports. It needs KVM: `make measure` finds some."""

import argparse
import json
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

BUILD = Path(__file__).resolve().parent.parent / "build"
CORDON = str(BUILD / "cordon")
MIB = 1 << 20


def timed(command: list[str]) -> float:
    start = time.monotonic()
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=300)
    seconds = time.monotonic() - start
    if done.returncode != 0 or b"hello" not in done.stdout:
        raise SystemExit(f"{command[0]} did not print hello: {done.stdout + done.stderr!r}")
    return seconds


def qemu_command(kernel_arguments: str) -> list[str]:
    """QEMU at its leanest: no legacy devices, and the image as a read-only root with no set-up."""
    task = 'root=/dev/vda rootfstype=squashfs init=/bin/sh -c "echo hello; exec reboot -nf"'
    image = BUILD / "images/base/root.squashfs"
    options = {
        "-machine": "microvm,acpi=off,pit=off,pic=off,rtc=off,isa-serial=off,x-option-roms=off",
        "-accel": "kvm",
        "-cpu": "host",
        "-m": "512M",
        "-display": "none",
        "-kernel": str(BUILD / "kernel/vmlinux"),
        "-append": f"{kernel_arguments} {task}",
        "-global": "virtio-mmio.force-legacy=false",
        "-chardev": "stdio,id=console",
        "-drive": f"id=root,file={image},format=raw,if=none,readonly=on",
    }
    devices = [
        "virtio-serial-device,max_ports=1",
        "virtconsole,chardev=console",
        "virtio-blk-device,drive=root",
    ]
    return [
        *("qemu-system-x86_64", "-nodefaults", "-no-user-config", "-no-reboot"),
        *(word for option in options.items() for word in option),
        *(word for device in devices for word in ("-device", device)),
    ]


def measure_start(rounds: int, folder: Path) -> None:
    cordon = [CORDON, "run", "--cold", "--", "echo", "hello"]
    audit = folder / "warm-up.jsonl"
    timed([*cordon[:2], "--audit", str(audit), *cordon[2:]])
    start = json.loads(audit.read_text().splitlines()[0])
    qemu = qemu_command(start["kernel"]["command_line"])
    timed(qemu)
    print(f"Host: {start['host']['kind']}. `echo`, start to exit, {rounds} interleaved rounds:")
    pairs = [(timed(cordon), timed(qemu)) for _ in range(rounds)]
    medians = []
    for name, times in zip(("Cordon, cold", "QEMU microvm"), zip(*pairs, strict=True), strict=True):
        medians.append(statistics.median(times))
        print(f"  {name}: median {medians[-1]:.2f} s (from {min(times):.2f} to {max(times):.2f})")
    print(f"  ratio of the medians: {medians[0] / medians[1]:.2f}")


def resident_memory(supervisor: int) -> tuple[int, int]:
    """The monitor's resident bytes: guest memory, and all the rest."""
    monitor = Path(f"/proc/{supervisor}/task/{supervisor}/children").read_text().split()[0]
    smaps = Path(f"/proc/{monitor}/smaps").read_text()
    guest = own = 0
    for size, resident in re.findall(r"^Size: +(\d+) kB$.*?^Rss: +(\d+) kB$", smaps, re.M | re.S):
        if int(size) * 1024 >= 64 * MIB:
            guest += int(resident) * 1024
        else:
            own += int(resident) * 1024
    return guest, own


@contextmanager
def shell(policy: Path) -> Iterator[subprocess.Popen[str]]:
    command = [CORDON, "run", "-p", str(policy), "-i", "--", "sh"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as run:
        yield run


def report_after(run: subprocess.Popen[str], label: str, script: str) -> None:
    print(f"{script} && echo done", file=run.stdin, flush=True)
    if run.stdout is None or run.stdout.readline() != "done\n":
        raise SystemExit(f"the guest failed at: {script}")
    guest, own = resident_memory(run.pid)
    print(f"  {label}: guest memory {guest / MIB:.0f} MiB, the monitor's own {own / MIB:.2f} MiB")


def measure_memory(folder: Path) -> None:
    for cpus, memory in ((1, "512M"), (4, "6G")):
        print(f"Resident memory, with cpus = {cpus} and memory = {memory}:")
        policy = folder / "memory.ini"
        policy.write_text(f"[machine]\ncpus = {cpus}\nmemory = {memory}\n")
        with shell(policy) as run:
            report_after(run, "idle", "true")
            report_after(run, "100 MiB touched", "head -c 100m /dev/zero >/dev/shm/touched")
            write = "dd if=/dev/zero of=/written bs=1M count=64 oflag=direct 2>/dev/null"
            report_after(run, "then 64 MiB written to disk", write)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as folder:
        measure_start(rounds, Path(folder))
        measure_memory(Path(folder))


if __name__ == "__main__":
    main()
