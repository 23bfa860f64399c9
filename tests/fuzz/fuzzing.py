"""Runs the fuzzers that `make` has built, each where it has no network and can write only to its
own folders."""

import argparse
import importlib
import io
import json
import os
import re
import resource
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = HERE.parents[1] / "build/fuzz"
FUZZERS = sorted(main.parent.name for main in HERE.glob("*/main.c"))
LIMITS = ["-max_len=8192", "-len_control=50", "-rss_limit_mb=2048", "-timeout=0", "-reload=0"]
# The importer leaves its memory to the end of its process, so each process gets only so many runs.
OWN_LIMITS = {"import": ["-runs=15000", "-detect_leaks=0"]}


def confined(*command: str | Path, writable: Path) -> list[str | Path]:
    return [
        *("bwrap", "--unshare-user", "--unshare-net", "--die-with-parent", "--cap-drop", "ALL"),
        *("--ro-bind", "/", "/", "--dev", "/dev", "--tmpfs", "/dev/shm"),
        *("--bind", writable, writable, "--setenv", "TMPDIR", "/dev/shm"),
        *command,
    ]


def unpack(name: str, folder: Path) -> None:
    """Writes the seeds and the packed corpus."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(importlib.import_module(f"{name}.seeds").seeds()):
        (folder / f"seed-{number}").write_bytes(seed)
    for pack in HERE.glob(f"{name}/corpus.tar.xz"):
        with tarfile.open(pack) as archive:
            for number, member in enumerate(archive):
                content = archive.extractfile(member)
                assert content
                (folder / f"packed-{number}").write_bytes(content.read())


def prepare(name: str) -> Path:
    work = BUILD / "work" / name
    unpack(name, work / "corpus")
    return work


def cpu_time() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def fuzz(name: str, seconds: int) -> bool:
    work = prepare(name)
    start, executions = cpu_time(), 0
    while (left := round(start + seconds - cpu_time())) > 0:
        options = [*LIMITS, *OWN_LIMITS.get(name, [])]
        options += [f"-artifact_prefix={work}/", "-print_final_stats=1"]
        program = ("prlimit", f"--cpu={left}:", BUILD / name)
        command = confined(*program, *options, work / "corpus", writable=work)
        run = subprocess.run(command, stderr=subprocess.PIPE, text=True, errors="replace")
        if run.returncode:
            print(run.stderr[-6000:], f"{name}: `{BUILD / name} FILE` runs that again", sep="\n")
            return False
        executions += int(re.findall(r"executed_units: *(.*)", run.stderr)[0])
    print(f"{name}: {executions:,} executions in {cpu_time() - start:.0f} CPU-seconds, no finding")
    return True


def pack(name: str, seconds: int) -> bool:
    """Keeps the inputs that reach a branch which the seeds do not."""
    work = prepare(name)
    with tempfile.TemporaryDirectory(dir=work) as folder:
        kept = Path(folder)
        unpack(name, kept)
        for old in kept.glob("packed-*"):
            old.unlink()
        given = set(kept.iterdir())
        merge = [*LIMITS, "-merge=1", "-use_counters=0", str(kept), str(work / "corpus")]
        subprocess.run(
            confined(BUILD / name, *merge, writable=work), check=True, capture_output=True
        )
        inputs = sorted(file.read_bytes() for file in set(kept.iterdir()) - given)
    with tarfile.open(
        HERE / name / "corpus.tar.xz", "w:xz", format=tarfile.USTAR_FORMAT
    ) as archive:
        for number, content in enumerate(inputs):
            member = tarfile.TarInfo(str(number))
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    print(f"{name}: {len(inputs)} inputs")
    return True


def run_committed(program: Path, name: str) -> bool:
    """Runs each committed input once. A program that was built for coverage leaves its counts."""
    work = BUILD / "work" / program.name
    shutil.rmtree(work, ignore_errors=True)
    unpack(name, work / "corpus")
    inputs = sorted(work.glob("corpus/*"))
    environment = os.environ | {"LLVM_PROFILE_FILE": f"{work}/counts"}
    command = confined(program, *inputs, writable=work)
    run = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True)
    begun = run.stdout.splitlines()
    if run.returncode:
        print(f"{name}: failed; the last to begin was `{program} {''.join(begun[-1:])}`")
    for missed in begun[len(inputs) :]:
        print(f"{name}: {missed}; bring its seeds up to date")
    return run.returncode == 0 and len(begun) == len(inputs)


def replay(name: str, seconds: int) -> bool:
    passed = run_committed(BUILD / f"replay-{name}", name)
    print(f"{name}: its corpus {'passes' if passed else 'fails'}")
    return passed


def cover(name: str, seconds: int) -> bool:
    """Prints the line coverage that the committed inputs give each file that they reach."""
    program = BUILD / f"cover-{name}"
    if not run_committed(program, name):
        return False
    counts, profile = BUILD / "work" / program.name / "counts", BUILD / f"{name}.profile"
    subprocess.run(["llvm-profdata", "merge", counts, "-o", profile], check=True)
    summary = ["llvm-cov", "export", "--summary-only", f"--instr-profile={profile}", str(program)]
    print(f"{name}:")
    for file in json.loads(subprocess.check_output(summary))["data"][0]["files"]:
        path, lines = os.path.relpath(file["filename"], HERE.parents[1]), file["summary"]["lines"]
        if re.match(r"vmm/(?!lib/base/).*\.c$", path) and lines["covered"]:
            print(f"  {path:44}{lines['covered']:5} of{lines['count']:4}{int(lines['percent']):5}%")
    return True


def main() -> int:
    actions = {"fuzz": fuzz, "pack": pack, "replay": replay, "cover": cover}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("action", choices=actions)
    parser.add_argument("names", nargs="*", help=f"of {FUZZERS}; default all")
    options = parser.parse_args()
    if unknown := set(options.names) - set(FUZZERS):
        parser.error(f"there is no fuzzer {unknown.pop()}; choose from {', '.join(FUZZERS)}")
    results = [actions[options.action](name, options.seconds) for name in options.names or FUZZERS]
    return not all(results)


if __name__ == "__main__":
    sys.exit(main())
