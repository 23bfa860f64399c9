"""What Cordon keeps, and what ten times as much costs. No test asserts a time."""

import json
import time
from pathlib import Path


def df_row(space, kind):
    rows = json.loads(space.cordon("df", "--json").ok().out)
    return next(row for row in rows if row["kind"] == kind)


def space_taken(space, kind):
    return df_row(space, kind)["bytes"]


def packed_disks(space):
    folder = Path(df_row(space, "caches")["path"], "inputs")
    return sorted((path.name, path.stat().st_ino) for path in folder.glob("*.erofs"))


def report(what, tenth, whole):
    print(f"\n{what}: {whole:.1f} s, which is {whole / tenth:.1f} times a tenth as many")


class Stopwatch:
    """Times each `with` block, and compares all of them with the first tenth."""

    def __init__(self, what):
        self.what, self.times = what, []

    def __enter__(self):
        self.began = time.monotonic()

    def __exit__(self, *_):
        self.times.append(time.monotonic() - self.began)

    def report(self):
        count = len(self.times)
        report(f"{count} {self.what}", sum(self.times[: count // 10]), sum(self.times))
