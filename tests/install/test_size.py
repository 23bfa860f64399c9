"""The monitor and the supervisor stay small enough to read, and the lint keeps them apart."""

import json
import re

import pytest

from harness import BUILD, ROOT, TOOLS


@pytest.fixture(scope="class")
def size(shared_space):
    return json.loads(shared_space.call([ROOT / "scripts/size.py", "--json"]).ok().out)


def folders_of(size, program):
    return {
        "/".join(name.split("/")[1:3]) for name in size["files"][program] if name.startswith("vmm/")
    }


class TestTheMonitor:
    def test_has_at_most_10000_lines(self, size):
        assert sum(size["files"]["cordon-monitor"].values()) <= 10_000

    def test_is_counted_with_its_headers_and_all_that_it_links(self, size):
        own = {
            str(path.relative_to(ROOT)) for path in ROOT.glob("vmm/jailed/monitor/virtio/*.[ch]")
        }
        assert (
            own | {"vmm/lib/base/cursor.c", "vmm/lib/jail/jail.c"}
            <= size["files"]["cordon-monitor"].keys()
        )
        assert folders_of(size, "cordon-monitor") == {
            "jailed/monitor",
            "lib/formats",
            "lib/jail",
            "lib/protocol",
            "lib/base",
        }

    def test_may_make_at_most_25_system_calls_under_all_filters_together(self, size):
        assert {"monitor", "savable_monitor", "restoring_monitor"} <= size["filters"].keys()
        assert len(set().union(*size["filters"].values())) <= 25

    def test_is_allowed_as_many_calls_by_the_kernel_as_are_counted(self, size, shared_space):
        found = shared_space.call([TOOLS / "probe-jail", "savable_monitor"]).ok().out
        calls = set(re.sub(r":\S+", "", found).split()) - {"uretprobe", "uprobe"}
        assert len(calls) == len(size["filters"]["savable_monitor"])


class TestTheSupervisor:
    def test_has_at_most_15000_lines(self, size):
        assert sum(size["files"]["cordon-supervisor"].values()) <= 15_000

    def test_has_no_tool_and_reads_no_policy_input_or_snapshot(self, size):
        files = size["files"]["cordon-supervisor"]
        assert "vmm/host/sandbox/sandbox.c" in files
        assert not [
            name
            for name in files
            if name.startswith(("vmm/tools/", "vmm/jailed/", "vmm/host/inputs/"))
        ]
        readers = (
            "lib/policy/lines",
            "lib/keys/tokens",
            "lib/protocol/landing",
            "host/snapshot/reading",
        )
        assert not files.keys() & {f"vmm/{name}.c" for name in readers}


@pytest.mark.parametrize("program", ["cordon-verify", "cordon-oci"])
def test_no_other_program_that_supervises_has_the_tools(program):
    linked = (BUILD / f"objects/build-{program}.map").read_text()
    assert "host/sandbox/sandbox.o" in linked
    assert not re.search(r"vmm/tools/(bench|report|emulate|doctor)/", linked)


@pytest.mark.parametrize(
    ("files", "complaint"),
    [
        (
            {"jailed/dial/a.c": "host/audit/log.h"},
            "vmm/jailed/dial may not include host/audit/log.h",
        ),
        ({"jailed/dial/a.c": "jailed/packets/dns.h"}, "may not include jailed/packets/dns.h"),
        ({"lib/policy/a.c": "host/audit/log.h"}, "may not include host/audit/log.h"),
        ({"host/audit/a.c": "tools/report/reader.h"}, "vmm/host may not include tools"),
        ({"host/audit/a.c": "jailed/scan/scan.h"}, "vmm/host may not include jailed"),
        ({"programs/supervisor/a.c": "tools/bench/bench.h"}, "may not include tools"),
        ({"elsewhere/a.c": "lib/base/heap.h"}, "its folder has no rule"),
        ({"host/x/a.c": "host/x/b.h", "host/x/b.c": "host/x/a.h"}, "include one another"),
        ({"host/x/a.c": "host/x/b.h", "host/x/b.c": "lib/base/heap.h"}, ""),
    ],
)
def test_the_lint_rejects_an_include_against_the_direction_and_a_cycle(space, files, complaint):
    for name, header in files.items():
        space.write(f"vmm/{name}", f'#include "{header}"\n')
    run = space.call([ROOT / "scripts/check_includes.py"])
    assert (run.status, complaint in run.err) == (int(bool(complaint)), True)
