"""The monitor stays small enough to read."""

import json
import re

import pytest

from harness import ROOT, TOOLS


@pytest.fixture(scope="class")
def size(shared_space):
    return json.loads(shared_space.call([ROOT / "scripts/size.py", "--json"]).ok().out)


class TestTheMonitor:
    def test_has_at_most_10000_lines(self, size):
        assert sum(size["files"].values()) <= 10_000

    def test_is_counted_with_its_headers_and_all_that_it_links(self, size):
        own = {str(path.relative_to(ROOT)) for path in ROOT.glob("vmm/monitor/virtio/*.[ch]")}
        assert own | {"vmm/base/cursor.c", "vmm/jail/jail.c"} <= size["files"].keys()
        folders = {name.split("/")[1] for name in size["files"] if name.startswith("vmm/")}
        assert folders == {"monitor", "jail", "protocol", "base"}

    def test_may_make_at_most_25_system_calls_under_any_filter(self, size):
        assert {"monitor", "savable_monitor", "restoring_monitor"} <= size["filters"].keys()
        assert max(map(len, size["filters"].values())) <= 25

    def test_is_allowed_as_many_calls_by_the_kernel_as_are_counted(self, size, shared_space):
        found = shared_space.call([TOOLS / "probe-jail", "savable_monitor"]).ok().out
        calls = set(re.sub(r":\S+", "", found).split()) - {"uretprobe", "uprobe"}
        assert len(calls) == len(size["filters"]["savable_monitor"])
