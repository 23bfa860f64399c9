"""Running `cordon bench`, and standing in for its peers."""

import json
import sys
from contextlib import suppress
from pathlib import Path

from harness import BUILD

DRIVER = BUILD / "bench/home/driver"


def bench(space, *flags, status=0):
    run = space.cordon("bench", "--json", *flags)
    assert run.status == status, run.err
    return json.loads(run.stdout)


def measure(space, only, backends):
    return bench(space, "--quick", "--rounds=1", "--only", only, "--backend", backends)


def cells(results):
    return {
        (workload["name"], result["backend"]): result
        for workload in results["workloads"]
        for result in workload["results"]
    }


def assert_all_measured(results, *expected):
    found = cells(results)
    assert {key: cell["reason"] for key, cell in found.items() if not cell["median"]} == {}
    assert set(expected) <= set(found)


def stand_in(space, name, script):
    """A Python script, found before any program of that name."""
    version = "import sys\nif '--version' in sys.argv: sys.exit(print('stand-in 1'))"
    space.write(f"bin/{name}", f"#!{sys.executable} -S\n{version}\n{script}\n", 0o755)
    space.env["PATH"] = f"{space.folder}/bin:{space.env['PATH']}"


def descendants(pid):
    found = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            for child in map(int, listing.read_text().split()):
                found += [child, *descendants(child)]
    return found
