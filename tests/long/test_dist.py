"""The tarball and the wheel of `make dist`, on their own. tests/install/fetch comes first."""

import json
import re
import subprocess

import pytest
from test_installed import make, succeeds

from harness import BUILD, ROOT, TOOLS, Workspace

FETCHED = TOOLS / "dist"
GLIBC = {"libc.so.6", "libm.so.6", "libpthread.so.0", "libresolv.so.2"}

# It uses each helper that has libraries of its own.
TASK = """
    set -e; mkdir task; echo old >task/file; tar -czf task/files.tgz -C task file
    printf '[input t]\\nfrom = task\\npath = /t\\n[output o]\\nchanges = t\\nto = patch\\n' >p.ini
    printf '[egress a]\\nhost = a.test\\nstart = closed\\n' >>p.ini
    cordon image import -q task/files.tgz files >&2
    cordon run -p p.ini -- sh -c 'echo new >/t/file; wget -O- https://a.test/ || true' 2>said
    grep -h '^+new\\|is closed' patch/changes.patch said
    /usr/lib/x86_64-linux-gnu/libc.so.6 | sed -n 1p
"""
EVAL = """
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import exact
from inspect_ai.solver import solver
from inspect_ai.util import sandbox

@solver
def look():
    async def solve(state, generate):
        state.output.completion = (await sandbox().exec(["ls", "/sys/class/net"])).stdout
        return state
    return solve

@task
def interfaces():
    return Task([Sample("?", target="lo")], solver=look(), scorer=exact())
"""

pytestmark = pytest.mark.skipif(not FETCHED.exists(), reason="it needs x86-64 and micromamba")


@pytest.fixture(scope="module")
def made():
    make(ROOT, "dist")
    return BUILD / "dist"


@pytest.fixture(scope="module")
def unpacked(made, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unpacked")
    subprocess.run(["tar", "-xf", *made.glob("*.tar.gz"), "-C", folder], check=True)
    return next(folder.iterdir())


def test_the_source_compiles_with_the_headers_of_the_oldest_glibc():
    sources = [path for top in ("vmm", "guest") for path in ROOT.glob(f"{top}/**/*.c")]
    own = subprocess.check_output(["gcc", "-print-file-name=include"], text=True).strip()
    folders = [own, FETCHED / "headers/include", "/usr/include/lwip", "/usr/include"]
    flags = [f"-isystem{folder}" for folder in (*folders, "/usr/include/x86_64-linux-gnu")]
    flags += ["-nostdinc", "-D_GNU_SOURCE", "-Ivmm", "-Iguest", "-Werror", "-fsyntax-only"]
    wanted = [path for path in sources if "arm64" not in path.parts and "tasks" not in path.parts]
    done = subprocess.run(["gcc", *flags, *wanted], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_its_programs_need_nothing_of_the_host_but_glibc(unpacked):
    programs = (unpacked / "lib/cordon").glob("cordon*")
    listing = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
    needed = re.findall(r"(\S+) => (\S+)", listing)
    assert len(needed) > 20
    assert {name for name, path in needed if not path.startswith(str(unpacked))} <= GLIBC


@pytest.mark.parametrize(("glibc", "version"), [("oldest", "2.34"), ("newest", "2.41")])
def test_the_tarball_runs_a_task_for_an_ordinary_user_under_another_glibc(
    space, unpacked, glibc, version
):
    script = f"""set -e; mount -t tmpfs none /mnt; mkdir /mnt/cordon /mnt/home; chown 4242 /mnt/home
        mount --bind {unpacked} /mnt/cordon; cd /mnt/home
        cp -rL {FETCHED / glibc} /mnt/glibc; libraries=/usr/lib/x86_64-linux-gnu
        mount -t overlay -o lowerdir=/mnt/glibc:$libraries none $libraries
        exec env -i HOME=/mnt/home PATH=/mnt/cordon/bin:/usr/bin \\
            setpriv --reuid=4242 --regid=4242 --clear-groups sh -c "$0"
    """
    try:
        printed = space.cordon("emulate", "--", "unshare", "-m", "sh", "-c", script, TASK).ok().out
    finally:
        space.cordon("emulate", "--stop")
    assert (
        printed.startswith("+new\n")
        and "is closed" in printed
        and printed.endswith(f"{version}.\n")
    )


def test_the_wheel_alone_runs_an_eval(space, made):
    theirs = Workspace(space.folder / "home")
    theirs.write("task.py", EVAL)
    theirs.env = {"HOME": str(theirs.folder), "PATH": "/usr/bin:/bin"}
    succeeds(theirs, ["/usr/bin/python3", "-m", "venv", "venv"])
    (wheel,) = made.glob("*.whl")
    succeeds(
        theirs,
        [
            "venv/bin/pip",
            "install",
            "--no-compile",
            "--no-index",
            "-f",
            FETCHED / "wheels",
            f"{wheel}[inspect]",
        ],
    )
    theirs.program = "venv/bin/cordon"
    if theirs.cordon("doctor", "--quick").status != 0:
        theirs.env["CORDON_EMULATE"] = "1"
    flags = ["--sandbox=cordon", "--model=mockllm/model", "--display=plain", "--log-format=json"]
    try:
        succeeds(theirs, ["venv/bin/inspect", "eval", "task.py", *flags])
    finally:
        theirs.cordon("emulate", "--stop")
    (log,) = (json.loads(path.read_text()) for path in theirs.folder.glob("logs/*.json"))
    assert (log["status"], log["results"]["scores"][0]["metrics"]["mean"]["value"]) == (
        "success",
        1,
    )
