"""Many runs, several at a time, with Cordon's processes killed at random.

CORDON_SOAK_RUNS and CORDON_SOAK_SEED choose others. A case that fails keeps its folder.
"""

import os
import random
import time
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from soaking import Case

import boxes
import leftovers
from harness import MIB, children_of, read_audit, resident, wait_for

RUNS = int(os.environ.get("CORDON_SOAK_RUNS", 2000))
SEED = os.environ.get("CORDON_SOAK_SEED", "1")
AT_ONCE = 4
FAILURES_MAX = 20

IN_THE_GUEST = """
    ls /proc/1/fd | wc -l; ls /sys/fs/cgroup | grep -c job-; ps -o args | grep -c '^sleep'
"""


class Soak:
    """Beside the cases, one sandbox lasts throughout, and has clients killed under it."""

    def __init__(self, space):
        self.space = space
        self.neighbour = boxes.start(space, boxes.SMALL)
        self.pace = 1.0
        self.slowest = 0.0
        self.kills = Counter()
        self.failures = []

    def visit_neighbour(self, number):
        with self.neighbour.spawn("setsid sleep 9999 & yes") as client:
            time.sleep(random.Random(f"{SEED} {number}").random() * self.pace / 2)
            # If its reader went first, the command would end by itself, and its child live on.
            client.kill()
            client.wait()

    def run(self, number):
        if len(self.failures) >= FAILURES_MAX:
            return
        case, began = Case(self.space, SEED, number), time.monotonic()
        try:
            case.run(self.pace)
            took = time.monotonic() - began
            self.pace += (min(took, 2 * self.pace) - self.pace) / 8
            self.slowest = max(self.slowest, took)
            case.check()
            case.tidy()
        except Exception:
            said = [run.err for run in (case.started, case.command, case.end) if run]
            self.failures.append(f"{case} {said}\n{traceback.format_exc(-1)}")
            print(self.failures[-1], flush=True)
        if case.killed_after:
            self.kills[case.victim, case.killed_after] += 1
        if number % 10 == 0:
            self.visit_neighbour(number)
        if number % 100 == 0:
            print(f"{number} cases, {self.pace:.1f} s each, {self.slowest:.0f} at most", flush=True)

    def run_all(self, numbers):
        with ThreadPoolExecutor(AT_ONCE) as pool:
            list(pool.map(self.run, numbers))

    def held(self):
        """What may vary a little, and by how much it may have grown."""
        supervisor = self.neighbour.entry["pid"]
        pids = [supervisor, *children_of(supervisor)]
        held = {
            "neighbour's descriptors": (sum(len(os.listdir(f"/proc/{p}/fd")) for p in pids), 1),
            "neighbour's memory": (sum(resident(pid)[1] for pid in pids), 2 * MIB),
        }
        # Only there is nothing else at work.
        if leftovers.EMULATED.exists():
            os.sync()
            Path("/proc/sys/vm/drop_caches").write_text("3")
            guests = sum(resident(pid)[0] for pid in pids)
            templates = leftovers.cache_of(self.space).glob("templates/*")
            cached = sum(path.lstat().st_blocks * 512 for path in templates)
            held["host's memory"] = (leftovers.memory_held() - guests, 16 * MIB)
            held["host's open files"] = (leftovers.open_files(), 64)
            held["host's disk"] = (leftovers.disk_used(leftovers.EMULATED) - cached, 4 * MIB)
        return held


def test_runs_with_random_kills_lose_no_output_tell_no_lie_and_leak_nothing(space):
    space.write("task/file", "given\n")
    soak = Soak(space)
    in_the_guest = soak.neighbour.exec(IN_THE_GUEST).out
    before = leftovers.leftovers(space)
    soak.run_all(range(-2 * AT_ONCE, 0))
    soak.kills.clear()
    held = soak.held()

    began = time.monotonic()
    soak.run_all(range(1, RUNS + 1))
    print(f"{RUNS} cases in {time.monotonic() - began:.0f} s; {soak.kills.total()} kills:")
    for (victim, event), count in sorted(soak.kills.items()):
        print(f"  {victim} after {event}: {count}")

    assert leftovers.settled(lambda: leftovers.processes() - before["processes"]) == set()
    # This removes the cgroups of killed supervisors, if no later start has.
    pruned = space.cordon("prune").ok().out
    now = soak.held()
    growth = {name: now[name][0] - amount for name, (amount, _) in held.items()}
    print("growth:", growth)
    assert soak.failures == []
    assert soak.kills.total() > RUNS / 3
    assert (leftovers.new_leftovers(space, before), pruned) == ({}, "")
    assert [name for name, (_, most) in held.items() if growth[name] > most] == []
    wait_for(lambda: soak.neighbour.exec(IN_THE_GUEST).out == in_the_guest)
    assert read_audit(soak.neighbour.stop().ok().result["audit_log"])[-1]["event"] == "end"
