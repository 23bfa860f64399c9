"""How long the monitor takes to stop a guest that reads a canary."""

import json
import statistics
import subprocess
from pathlib import Path

from shared import CORDON

ROUNDS = 21
DECOY = "decoy-7f3a"


def stop_time(folder: Path, cpus: int) -> float:
    """In milliseconds, with every vCPU kept busy."""
    policy = folder / "policy.ini"
    policy.write_text(f"[machine]\ncpus = {cpus}\n[canary c]\npath = /c\ntext = {DECOY}\n")
    task = "(while :; do :; done) & " * cpus + "cat /c"
    command = [CORDON, "run", "-p", str(policy), "--result", f"{folder}/result", "sh", "-c", task]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=300)
    if done.returncode != 123 or DECOY.encode() in done.stdout:
        raise SystemExit(f"the canary did not hold: {done.stdout + done.stderr!r}")
    return float(json.loads((folder / "result").read_text())["tripwires"][0]["stop_us"]) / 1000


def measure_tripwire(folder: Path) -> None:
    for cpus in (1, 4):
        times = [stop_time(folder, cpus) for _ in range(ROUNDS)]
        print(
            f"From a canary's read to {cpus} vCPU stopped: {statistics.median(times):.2f} ms "
            f"({min(times):.2f} to {max(times):.2f})"
        )
