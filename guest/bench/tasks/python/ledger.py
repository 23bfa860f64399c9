"""A small double-entry ledger: the project whose tests are the benchmark's Python task."""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

LINE = re.compile(r"(\d{4}-\d\d-\d\d) +(\w+) *-> *(\w+) +(\d+)\.(\d\d)")


class Entry(NamedTuple):
    day: str
    source: str
    target: str
    cents: int


def parse(text: str) -> list[Entry]:
    entries = []
    for number, line in enumerate(text.splitlines(), 1):
        if not (words := line.partition("#")[0].strip()):
            continue
        if not (match := LINE.fullmatch(words)):
            raise ValueError(f"line {number} is not an entry")
        day, source, target, whole, part = match.groups()
        entries.append(Entry(day, source, target, int(whole + part)))
    return entries


def spell(entry: Entry) -> str:
    whole, part = divmod(entry.cents, 100)
    return f"{entry.day} {entry.source} -> {entry.target} {whole}.{part:02}"


def balances(entries: Iterable[Entry]) -> dict[str, int]:
    totals: Counter[str] = Counter()
    for entry in entries:
        totals[entry.source] -= entry.cents
        totals[entry.target] += entry.cents
    return dict(totals)


def archive(entries: Iterable[Entry], folder: Path) -> None:
    """One file for each month."""
    months: dict[str, list[Entry]] = {}
    for entry in entries:
        months.setdefault(entry.day[:7], []).append(entry)
    for month, some in months.items():
        (folder / f"{month}.json").write_text(json.dumps(some))


def restore(folder: Path) -> list[Entry]:
    return [
        Entry(*row) for path in sorted(folder.iterdir()) for row in json.loads(path.read_text())
    ]


if __name__ == "__main__":
    print(json.dumps(balances(parse(sys.stdin.read()))))
