"""The emulated host that the tasks and their mirror run in. Harbor itself has no network."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parent.parent
OFFLINE = ("unshare", "--net", *["--map-current-user"] * (os.geteuid() != 0))


def variables(work: Path) -> dict[str, str]:
    """A trusted task may read any of these, so it is given none of the person's own."""
    return {
        **{name: os.environ[name] for name in ("PATH", "PYTHONPATH")},
        "HOME": str(work),
        "TMPDIR": str(work / "tmp"),
        "CORDON_HOME": str(work / "home"),
        "CORDON_EMULATE": "1",
        "HARBOR_TELEMETRY": "0",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    }


def cordon(work: Path, *words: str | Path) -> None:
    subprocess.run(["cordon", *words], env=variables(work), stdout=subprocess.DEVNULL, check=True)


@contextmanager
def emulated(work: Path) -> Iterator[None]:
    """Whatever runs in it starts a new one, which has no uplink."""
    cordon(work, "emulate", "--stop")
    try:
        yield
    finally:
        cordon(work, "emulate", "--stop")


@contextmanager
def serving(work: Path, address: str) -> Iterator[None]:
    words = ["cordon", "emulate", "--", "/usr/bin/python3", "-B", HERE / "server.py", work, address]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        (work / "mirror.log").open("a") as log,
        subprocess.Popen(words, env=variables(work), stderr=log, **pipes) as server,
    ):
        if server.stdout.readline() != b"ready\n":
            raise SystemExit(f"the mirror did not start; see {log.name}")
        yield
