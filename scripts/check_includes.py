#!/usr/bin/python3
"""Checks that includes follow trust, as docs/architecture.md says, and form no cycle.

It looks at vmm/ and guest/ in the working folder.
"""

import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

HOST = {"lib", "host"}
MONITOR = "vmm/jailed/monitor"

# What the files beneath each folder may include, beside their own. The longest match decides, and
# a * stands for each folder by itself.
ALLOWED = {
    "vmm/lib/base": set(),
    "vmm/lib/*": {"lib"},
    "vmm/jailed/*": {"lib"},
    f"{MONITOR}/virtio": {
        "lib/base",
        "lib/protocol",
        "lib/formats/mosaic.h",
        "jailed/monitor/guest_memory.h",
    },
    f"{MONITOR}/x86": {"lib", "jailed/monitor"},
    f"{MONITOR}/arm64": {"lib", "jailed/monitor"},
    "vmm/host": {"lib"},
    "vmm/tools": HOST,
    "vmm/tools/bench": HOST | {"tools", "bench/contract.h"},
    "vmm/programs/*": HOST | {"tools", "programs/flags"},
    "vmm/programs/supervisor": HOST,
    "vmm/programs/oci": HOST | {"programs/flags"},
    "guest/*": {"lib", "init"},
    "guest/bench/tasks/c": {"table.h"},
}


def beneath(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder + "/")


def rule_for(file: Path) -> tuple[str, set[str]] | None:
    for folder in file.parents:
        for name in (str(folder), f"{folder.parent}/*"):
            if name in ALLOWED:
                return str(folder), ALLOWED[name] | {str(folder).split("/", 1)[1]}
    return None


def includes(file: Path) -> list[tuple[str, str]]:
    return re.findall(r'^#include (["<])(.*)[">]', file.read_text(), re.M)


def against_the_direction(file: Path) -> Iterator[str]:
    if not (rule := rule_for(file)):
        yield f"{file}: its folder has no rule in {__file__}"
        return
    folder, allowed = rule
    for quote, header in includes(file):
        if quote == "<":
            wrong = "kvm" in header and folder == f"{MONITOR}/virtio"
        elif header.startswith(("jailed/monitor/x86/", "jailed/monitor/arm64/")):
            wrong = not beneath(f"vmm/{header}", folder) or folder == MONITOR
        else:
            wrong = ".." in header or not any(beneath(header, name) for name in allowed)
        if wrong:
            yield f"{file}: {folder} may not include {header}"


def cycles(files: list[Path]) -> Iterator[str]:
    """A module is a header and the source of the same name."""
    modules: TopologicalSorter[str] = TopologicalSorter()
    for file in files:
        own = str(file.with_suffix("")).split("/", 1)[1]
        used = {header.removesuffix(".h") for quote, header in includes(file) if quote == '"'}
        modules.add(own, *used - {own})
    try:
        modules.prepare()
    except CycleError as error:
        yield f"these modules include one another: {', '.join(error.args[1][1:])}"


def main() -> int:
    files = [file for top in ("vmm", "guest") for file in sorted(Path(top).rglob("*.[ch]"))]
    found = [problem for file in files for problem in against_the_direction(file)]
    found += cycles(files)
    for problem in found:
        print(problem, file=sys.stderr)
    return 1 if found or not files else 0


if __name__ == "__main__":
    sys.exit(main())
