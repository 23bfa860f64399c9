"""Soaks that need a guest."""

import os

from harness import read_audit
from leftovers import leftovers

RUNS = 200


def test_200_runs_in_a_row_lose_no_output_and_leave_nothing(space):
    space.write("task/file", "given\n")
    policy = "[input task]\nfrom = task\npath = /work\n[output o]\npath = /out\n"

    def run_once(number):
        lines = number * 53
        script = f"seq {lines}; cp /work/file /out; printf err{number} >&2; printf out{number}"
        run = space.run(f"{script}; exit {number % 100}", policy, ["--output", f"o=outs/{number}"])
        expected = "".join(f"{line}\n" for line in range(1, lines + 1)) + f"out{number}"
        assert (run.status, run.err) == (number % 100, f"err{number}")
        assert run.out == expected
        assert os.listdir(space.folder / f"outs/{number}") == ["file"]

    run_once(0)
    before = leftovers(space), sorted(os.listdir(space.folder))
    for number in range(1, RUNS + 1):
        run_once(number)
    assert (leftovers(space), sorted(os.listdir(space.folder))) == before
    logs = list((space.folder / "home/audit").iterdir())
    assert [read_audit(log)[-1]["event"] for log in logs] == ["end"] * (RUNS + 1)
