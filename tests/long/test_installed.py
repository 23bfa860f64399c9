"""Cordon works where it is installed, for an ordinary user, with no checkout."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import BUILD, PATIENCE, ROOT, Workspace

FIRST_DAY = ROOT / "tests/install/first-day"


def succeeds(space, command, **options):
    with space.spawn(command, **options) as process:
        output = process.communicate(timeout=5 * PATIENCE)
    assert process.returncode == 0, b"".join(output).decode()


def make(folder, *words):
    """As if from a shell, whatever `make` runs the tests."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    done = subprocess.run(["make", *words], cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir())


@pytest.fixture(scope="module")
def package():
    make(ROOT, "deb")
    return max(BUILD.glob("cordon_*.deb"), key=os.path.getmtime)


def test_the_package_installs_runs_the_main_job_and_goes(space, package):
    installer = ROOT / "tests/install/with-package"
    try:
        succeeds(space, [space.program, "emulate", "--", installer, package, FIRST_DAY])
    finally:
        space.cordon("emulate", "--stop")


def test_the_package_names_its_kernels_source_and_licence(space, package):
    space.call(["dpkg-deb", "--extract", package, "root"]).ok()
    manifest = json.loads((space.folder / "root/usr/lib/cordon/kernel/manifest.json").read_text())
    notice = (space.folder / "root/usr/share/doc/cordon/copyright").read_text()
    assert (
        f"Linux {manifest['release']}, built from {manifest['source']}.\n  Licence: GPL" in notice
    )
    sources = space.call(["dpkg-deb", "--field", package, "Built-Using"]).ok().out
    for source in ("busybox", "glibc", "openssl"):
        assert f"{source} (= " in sources


def test_a_staged_install_replaces_an_earlier_one_and_is_removed_alone(space):
    stage = space.folder / "a stage"
    settings = [f"DESTDIR={stage}", "PREFIX=/opt/tools"]
    space.write("a stage/opt/tools/bin/other", "")
    space.write("a stage/opt/tools/lib/cordon/dropped", "")
    space.write("a stage/opt/tools/lib/cordon/installed-files", "lib/cordon/dropped\n")
    make(ROOT, "install", *settings)
    prefix = stage / "opt/tools"
    assert {
        "share/man/man1/cordon-run.1",
        "share/bash-completion/completions/cordon",
        "share/zsh/site-functions/_cordon",
    } < set(files_in(prefix))
    assert not (prefix / "lib/cordon/dropped").exists()
    engine = (prefix / "share/cordon/configs/engines/containers.conf").read_text()
    assert '"/opt/tools/bin/cordon-oci"' in engine
    make(ROOT, "uninstall", *settings)
    assert files_in(stage) == ["opt/tools/bin/other"]


@pytest.fixture
def open_folder():
    """Others cannot enter pytest's own."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this copy of the source has no history")
def test_an_install_from_a_fresh_clone_runs_the_main_job(space, open_folder):
    space.call(["git", "clone", ROOT.as_uri(), "clone"]).ok()
    make(space.folder / "clone", "install", f"PREFIX={open_folder}/prefix")
    shutil.rmtree(space.folder / "clone")

    theirs, identity = Workspace(open_folder / "home"), {}
    script = theirs.write("first-day", FIRST_DAY.read_text(), 0o755)
    theirs.program = f"{open_folder}/prefix/bin/cordon"
    theirs.env = {"HOME": str(theirs.folder), "PATH": f"{open_folder}/prefix/bin:/usr/bin:/bin"}
    if os.geteuid() == 0:
        os.chown(theirs.folder, 4242, 4242)
        groups = [path.stat().st_gid for path in Path("/dev").glob("kvm")]
        identity = {"user": 4242, "group": 4242, "extra_groups": groups}
    if theirs.cordon("doctor", "--quick", **identity).status != 0:
        theirs.env["CORDON_EMULATE"] = "1"
    try:
        succeeds(theirs, [script], **identity)
    finally:
        theirs.cordon("emulate", "--stop", **identity)
