#!/usr/bin/python3
"""Prints the monitor's lines, and the system calls that its filters allow, from the build itself.

Usage: size.py [--json]
"""

import json
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
OBJECTS = ROOT / "build/objects"
MONITOR = "build/cordon-monitor"

# Classic BPF, as far as libseccomp uses it: linux/filter.h and linux/seccomp.h.
LOAD, AND, JUMP, RETURN = 0x20, 0x54, 0x05, 0x06
COMPARISONS = {0x15: int.__eq__, 0x25: int.__gt__, 0x35: int.__ge__}
KILLS = (0x80000000, 0)
CALLS_MAX = 1024

Step = tuple[int, ...]


def output_of(*command: str) -> str:
    return subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True).stdout


def linked_objects() -> set[str]:
    """A map names an archive's member without its folder, so namesakes of one are counted too."""
    link_map = (OBJECTS / f"{MONITOR.replace('/', '-')}.map").read_text()
    rules = output_of("make", "--print-data-base", "--question", MONITOR)
    contents = dict(re.findall(r"^(build/\S+\.a): (.*)", rules, re.M))
    objects = set(re.findall(r"^LOAD (build/\S+\.o)$", link_map, re.M))
    for archive, member in re.findall(r"^(build/\S+\.a)\((\S+)\)", link_map, re.M):
        objects |= {path for path in contents[archive].split() if Path(path).name == member}
    return objects


def linked_files() -> dict[str, int]:
    """The lines, blank ones and comments too, of all that the compiler read of ours."""
    files: set[str] = set()
    for path in linked_objects():
        rule = (ROOT / path).with_suffix(".d").read_text().replace("\\\n", "").splitlines()[0]
        files.update(rule.split()[1:])
    return {name: (ROOT / name).read_text().count("\n") for name in sorted(files)}


def linked_filters() -> dict[str, list[Step]]:
    symbols = output_of("nm", "--format=just-symbols", MONITOR).split()
    tables = re.findall(r"(\w+)_code\[\] = (.*?)};", (ROOT / "build/filters.c").read_text(), re.S)
    return {
        name: [
            tuple(int(number, 0) for number in step.split(","))
            for step in re.findall(r"{([^{}]*)}", code)
        ]
        for name, code in tables
        if f"{name}_filter" in symbols
    }


def may_allow(code: list[Step], call: int) -> bool:
    """Whether any arguments get the call through: a test of what is not known goes both ways."""
    seen: set[tuple[int, int | None]] = set()
    ways: list[tuple[int, int | None]] = [(0, None)]
    while ways:
        if (way := ways.pop()) in seen:
            continue
        seen.add(way)
        at, value = way
        operation, if_true, if_false, constant = code[at]
        if operation == RETURN:
            if constant not in KILLS:
                return True
        elif operation == LOAD:
            ways.append((at + 1, call if constant == 0 else None))
        elif operation == AND:
            ways.append((at + 1, None if value is None else value & constant))
        elif operation == JUMP:
            ways.append((at + 1 + constant, value))
        else:
            compare = COMPARISONS[operation]
            for holds in (True, False) if value is None else (compare(value, constant),):
                ways.append((at + 1 + (if_true if holds else if_false), value))
    return False


def main() -> None:
    files = linked_files()
    filters = {
        name: [call for call in range(CALLS_MAX) if may_allow(code, call)]
        for name, code in linked_filters().items()
    }
    if sys.argv[1:] == ["--json"]:
        print(json.dumps({"files": files, "filters": filters}))
        return
    print(f"{sum(files.values()):6,} lines in cordon-monitor, in {len(files)} files")
    for name, calls in filters.items():
        print(f"{len(calls):6} system calls allowed by the filter {name}")


if __name__ == "__main__":
    main()
