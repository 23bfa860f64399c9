#!/usr/bin/python3
"""Prints the lines of the monitor and of the supervisor, and what the monitor's filters allow.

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


def linked_objects(program: str) -> set[str]:
    """The archives are thin, so the map names each member that was taken by its own path."""
    link_map = (OBJECTS / f"build-{program}.map").read_text()
    return set(re.findall(r"^(?:LOAD )?(build/objects/\S+\.o)\b", link_map, re.M))


def linked_files(program: str) -> dict[str, int]:
    """The lines, blank ones and comments too, of all that the compiler read of ours."""
    files: set[str] = set()
    for path in linked_objects(program):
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
    files = {name: linked_files(name) for name in ("cordon-monitor", "cordon-supervisor")}
    filters = {
        name: [call for call in range(CALLS_MAX) if may_allow(code, call)]
        for name, code in linked_filters().items()
    }
    if sys.argv[1:] == ["--json"]:
        print(json.dumps({"files": files, "filters": filters}))
        return
    for name, own in files.items():
        print(f"{sum(own.values()):6,} lines in {name}, in {len(own)} files")
    together = set().union(*filters.values())
    print(f"{len(together):6} system calls allowed by all of the monitor's filters together")
    for name, calls in filters.items():
        print(f"{len(calls):6} system calls allowed by the filter {name}")


if __name__ == "__main__":
    main()
