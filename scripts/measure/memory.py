"""What sandboxes cost their host while they do nothing."""

import json
import re
import time
from pathlib import Path

from shared import CORDON, output_of, sandboxes

MIB = 1 << 20
ROOM = "mount -o remount,size=600m /dev/shm"
IDLE_SANDBOXES = 50
SETTLING_SECONDS = 60
WATCHED_SECONDS = 60


def processes() -> list[Path]:
    """Each supervisor, and then its monitor."""
    found = []
    for entry in json.loads(output_of(CORDON, "ls", "--json")):
        supervisor = Path(f"/proc/{entry['pid']}")
        children = (supervisor / f"task/{entry['pid']}/children").read_text().split()
        found += [supervisor, *(Path("/proc", child) for child in children)]
    return found


def report_after(name: str, label: str, script: str) -> None:
    output_of(CORDON, "exec", name, "--", "sh", "-c", script)
    smaps = (processes()[1] / "smaps").read_text()
    sizes = {True: 0, False: 0}
    for resident, flags in re.findall(r"^Rss: +(\d+).*?^VmFlags:(.*?)$", smaps, re.M | re.S):
        # Only guest memory is mapped with no reserve.
        sizes["nr" in flags.split()] += int(resident) * 1024
    guest, own = sizes[True] / MIB, sizes[False] / MIB
    print(f"  {label}: guest memory {guest:.0f} MiB, the monitor's own {own:.2f} MiB")


def measure_monitor(folder: Path) -> None:
    for cpus, memory in ((1, "1G"), (4, "6G")):
        print(f"Resident memory after a cold start, with cpus = {cpus} and memory = {memory}:")
        policy = folder / "memory.ini"
        policy.write_text(f"[machine]\ncpus = {cpus}\nmemory = {memory}\n")
        with sandboxes(1, "--cold", "-p", str(policy)) as [name]:
            report_after(name, "idle", "true")
            report_after(
                name,
                "500 MiB touched",
                f"{ROOM}; dd if=/dev/zero of=/dev/shm/touched bs=1M count=500",
            )
            report_after(name, "30 s after it is freed", "rm /dev/shm/touched; sleep 30")


def cpu_use(watched: list[Path]) -> tuple[float, int]:
    """Seconds on a CPU, and times that a thread was put on one."""
    rows = [
        path.read_text().split() for process in watched for path in process.glob("task/*/schedstat")
    ]
    return sum(int(row[0]) for row in rows) / 1e9, sum(int(row[2]) for row in rows)


def measure_idle(folder: Path) -> None:
    print(
        f"{IDLE_SANDBOXES} sandboxes from a template, {SETTLING_SECONDS} s after each ran `true`:"
    )
    with sandboxes(IDLE_SANDBOXES) as names:
        for name in names:
            output_of(CORDON, "exec", name, "--", "true")
        watched = processes()
        time.sleep(SETTLING_SECONDS)
        before = cpu_use(watched)
        time.sleep(WATCHED_SECONDS)
        after = cpu_use(watched)
        seconds, wakes = ((after[i] - before[i]) / IDLE_SANDBOXES / WATCHED_SECONDS for i in (0, 1))
        print(f"  over {WATCHED_SECONDS} s, each: {seconds:.3%} of a CPU, {wakes:.2f} wake-ups/s")
