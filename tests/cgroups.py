"""Cgroups for Cordon to start from. They are made only in the emulated host."""

import os
from pathlib import Path

import pytest

from harness import wait_for

TOP = Path("/sys/fs/cgroup")

only_in_the_emulated_host = pytest.mark.skipif(
    not Path("/run/cordon-emulated").exists(),
    reason="it makes cgroups; run it under `cordon emulate --`",
)


class Site:
    """A delegated subtree, with the caller in a leaf, as in a systemd session."""

    def __init__(self):
        self.folder = TOP / f"test-{os.getpid()}"
        self.caller = self.folder / "caller"
        self.enter = ["sh", "-ec", f'echo 0 >{self.caller}/cgroup.procs; exec "$@"', "sh"]

    def __enter__(self):
        self.caller.mkdir(parents=True)
        self.hand_down("+cpu +memory +pids")
        return self

    def __exit__(self, *_):
        self.await_empty(self.folder)
        for cgroup in [*self.sandboxes(), self.caller, self.folder]:
            cgroup.rmdir()

    def hand_down(self, controllers):
        (self.folder / "cgroup.subtree_control").write_text(controllers)

    def sandboxes(self):
        return sorted(self.folder.glob("cordon-sandbox-*"))

    def await_empty(self, cgroup):
        wait_for(lambda: "populated 0" in (cgroup / "cgroup.events").read_text())


def cgroup_of(pid):
    return TOP / Path(f"/proc/{pid}/cgroup").read_text().strip().removeprefix("0::/")


def counters(path):
    return {key: int(value) for key, value in map(str.split, path.read_text().splitlines())}
