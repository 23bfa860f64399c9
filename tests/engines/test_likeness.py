"""One probe, in one image, under Podman with crun and under `cordon run`."""

import re
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

from engines.drivers import Podman
from engines.node import IMAGE, task_image
from harness import ROOT

PROBE = Path(__file__).with_name("probe").read_text()


def findings(run):
    return dict(line.split("\t") for line in run.ok().out.splitlines())


def explained():
    """The manual's table has the probe's keys in its last column."""
    table = (ROOT / "docs/guest.md").read_text().partition("## What still differs")[2]
    cells = [row.split(" | ")[-1] for row in table.splitlines() if row.startswith("| ")]
    return [key for cell in cells for key in re.findall("`(.*?)`", cell)]


def test_each_difference_from_a_container_is_in_the_manual_and_no_other(engine, space):
    if not isinstance(engine, Podman):
        pytest.skip("the manual compares with Podman")
    limits = ["--memory=512m", "--cpus=1", "--network=none"]
    theirs = findings(engine("--runtime=crun", "run", "--rm", *limits, IMAGE, "sh", "-c", PROBE))
    space.cordon("image", "import", task_image(), IMAGE).ok()
    ours = findings(space.run(["-c", PROBE], flags=["--image", IMAGE, "--entrypoint", "sh"]))
    differing = {key for key in theirs | ours if theirs.get(key) != ours.get(key)}
    patterns = explained()
    unexplained = {
        key: (theirs.get(key), ours.get(key))
        for key in sorted(differing)
        if not any(fnmatchcase(key, pattern) for pattern in patterns)
    }
    assert unexplained == {}
    assert [one for one in patterns if not any(fnmatchcase(key, one) for key in differing)] == []
