"""Running the programs that are measured."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

BUILD = Path(__file__).resolve().parents[2] / "build"
CORDON = str(BUILD / "cordon")
IMAGE = BUILD / "images/base/root.squashfs"


def output_of(*command: str) -> str:
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=300)
    if done.returncode != 0:
        raise SystemExit(f"{' '.join(command)} failed: {done.stdout + done.stderr!r}")
    return done.stdout.decode(errors="replace")


@contextmanager
def sandboxes(count: int, *flags: str) -> Iterator[list[str]]:
    names: list[str] = []
    try:
        while len(names) < count:
            names.append(output_of(CORDON, "start", *flags).strip())
        yield names
    finally:
        if names:
            output_of(CORDON, "stop", *names)
