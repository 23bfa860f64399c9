"""A million records are verified and reported in linear time and bounded memory.

With -s it prints the figures of docs/audit-commands.md.
"""

import json
import os
import resource
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import MIB, Workspace
from report.logs import Log

SIZES = (100_000, 1_000_000)


def write(path, records):
    """Every host differs, which is the most that a report could be asked to remember."""
    log = Log().start()
    with open(path, "wb") as file:
        while log.count < records - 1:
            host = f"h{log.count}.example.com"
            if log.count == records // 2 + 1:
                log.tripwire(tripwire="needle", when="denied", do=["log"]).pause().resume().logs()
            elif log.count + 4 < records:
                log.lookup(host=host, rule="web").send(host, 100).denied(host)
            else:
                log.logs()
            if len(log.lines) > 10_000:
                log.flush(file)
        log.end().flush(file)


@pytest.fixture(scope="module")
def space(tmp_path_factory):
    space = Workspace(tmp_path_factory.mktemp("big"))
    for size in SIZES:
        write(space.folder / str(size), size)
    yield space
    for size in SIZES:
        (space.folder / str(size)).unlink()


@dataclass
class Cost:
    output: str
    read: int
    seconds: float


def cost_of(space, *words):
    """It may map no more than 96M, where the larger log has over 300M."""

    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (96 * MIB, 96 * MIB))

    out = space.folder / "out"
    with (
        out.open("wb") as file,
        space.spawn([space.program, "audit", *words], stdout=file, preexec_fn=limit) as process,
    ):
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        read = int(Path(f"/proc/{process.pid}/io").read_text().split()[1])
        ticks = Path(f"/proc/{process.pid}/stat").read_text().split()[13:15]
        space.finish(process).ok()
    return Cost(out.read_text(), read, sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"))


@pytest.mark.parametrize("command", ["verify --json", "report"])
def test_each_byte_is_read_once_and_the_output_does_not_grow(space, command):
    costs = [cost_of(space, *command.split(), str(size)) for size in SIZES]
    for size, cost in zip(SIZES, costs, strict=True):
        length = (space.folder / str(size)).stat().st_size
        print(f"\n{command}: {length} bytes in, {len(cost.output)} out, {cost.seconds} s")
        assert length <= cost.read < length + MIB
        if command == "report":
            assert f"one chain of {size:,} records" in cost.output
            assert "needle" in cost.output and "<b>end</b>" in cost.output
        else:
            assert json.loads(cost.output)["records"] == size
    assert len(costs[1].output) < 1.1 * len(costs[0].output) < MIB
