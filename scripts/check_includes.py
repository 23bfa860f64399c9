#!/usr/bin/python3
"""Checks that includes point the way that docs/architecture.md says."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

BOTTOM = {"base", "protocol", "jail"}
MIDDLE = BOTTOM | {"policy", "audit", "image"}
UPPER = MIDDLE | {"search", "snapshot", "control", "supervisor", "service", "import"}

# What the files beneath each folder may include, beside their own. The longest match decides.
ALLOWED = {
    "vmm/base": set(),
    "vmm/protocol": {"base"},
    "vmm/jail": {"base"},
    "vmm/policy": BOTTOM,
    "vmm/audit": BOTTOM,
    "vmm/image": BOTTOM,
    "vmm/monitor": BOTTOM,
    "vmm/monitor/virtio": {"base", "protocol", "monitor/guest_memory.h"},
    "vmm/monitor/x86": BOTTOM | {"monitor"},
    "vmm/monitor/arm64": BOTTOM | {"monitor"},
    "vmm/gateway/packets": BOTTOM | {"policy"},
    "vmm/gateway/dial": BOTTOM | {"policy"},
    "vmm/copyout": BOTTOM | {"image"},
    "vmm/kernel": BOTTOM | {"image"},
    "vmm/search": MIDDLE,
    "vmm/search/jailed": BOTTOM | {"image"},
    "vmm/import": MIDDLE,
    "vmm/emulate": MIDDLE,
    "vmm/snapshot": MIDDLE,
    "vmm/control": MIDDLE,
    "vmm/explain": MIDDLE,
    "vmm/report": MIDDLE,
    "vmm/supervisor": MIDDLE | {"snapshot", "explain", "search"},
    "vmm/service": MIDDLE | {"snapshot", "control", "supervisor"},
    "vmm/verify": MIDDLE | {"snapshot", "supervisor"},
    "vmm/bench": MIDDLE | {"supervisor", "report"},
    "vmm/build": UPPER,
    "vmm/build/files": {"base"},
    "vmm/build/planner": MIDDLE | {"build/files", "control/exact.h"},
    "vmm/oci": UPPER,
    "vmm/cli": UPPER | {"bench", "build", "emulate", "explain", "report", "verify"},
    "guest/bench": BOTTOM | {"init"},
    "guest/bench/tasks/c": {"table.h"},
    "guest/step": {"base", "protocol", "init", "build/files"},
    "guest/survey": {"base", "protocol"},
    "guest/init": {"base", "protocol"},
    "guest/emulated-host": {"base", "protocol", "init"},
}


def beneath(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder + "/")


def problems(file: Path) -> Iterator[str]:
    folder = max((name for name in ALLOWED if beneath(str(file), name)), key=len, default=None)
    if folder is None:
        yield f"{file}: its folder has no rule in {__file__}"
        return
    allowed = ALLOWED[folder] | {folder.split("/", 1)[1]}
    for quote, header in re.findall(r'^#include (["<])(.*)[">]', file.read_text(), re.M):
        if quote == "<":
            wrong = "kvm" in header and folder == "vmm/monitor/virtio"
        elif header.startswith(("monitor/x86/", "monitor/arm64/")):
            wrong = not beneath(f"vmm/{header}", folder) or folder == "vmm/monitor"
        else:
            wrong = ".." in header or not any(beneath(header, name) for name in allowed)
        if wrong:
            yield f"{file}: {folder} may not include {header}"


def main() -> int:
    files = [file for top in ("vmm", "guest") for file in sorted(Path(top).rglob("*.[ch]"))]
    found = [problem for file in files for problem in problems(file)]
    for problem in found:
        print(problem, file=sys.stderr)
    return 1 if found or not files else 0


if __name__ == "__main__":
    sys.exit(main())
