"""The figures in docs/performance.md that `cordon bench` does not give. It needs KVM."""

import argparse
import json
import os
import tempfile
from pathlib import Path

from memory import measure_idle, measure_monitor
from network import measure_connections
from podman import measure_podman
from shared import CORDON, output_of
from tripwire import measure_tripwire

MEASUREMENTS = {
    "podman": measure_podman,
    "monitor": measure_monitor,
    "idle": measure_idle,
    "connections": measure_connections,
    "tripwire": measure_tripwire,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="measure", description=__doc__)
    parser.add_argument("--only", choices=MEASUREMENTS, action="append")
    chosen = parser.parse_args().only or MEASUREMENTS
    # Every program's state goes on the host's own disk, not on files that it shares.
    own_disk = Path("/run/cordon-emulated")
    with tempfile.TemporaryDirectory(dir=own_disk if own_disk.exists() else None) as folder:
        os.environ["CORDON_HOME"] = f"{folder}/home"
        print("Host:", json.loads(output_of(CORDON, "doctor", "--json", "--quick"))["host"])
        for name in chosen:
            MEASUREMENTS[name](Path(tempfile.mkdtemp(dir=folder)))


main()
