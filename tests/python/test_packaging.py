"""The distribution, installed as its users would, though with no index to ask."""

import os
import shutil
import subprocess
import sys

import pytest

from harness import CORDON, PATIENCE, ROOT

OFFLINE = ["--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir"]

PROBE = """
import importlib.metadata, sys, cordon_vm
distribution = importlib.metadata.distribution("cordon-vm")
print(cordon_vm.__file__, distribution.version, "inspect_ai" in sys.modules)
print(*(f"{point.group}:{point.value}" for point in distribution.entry_points))
"""


def run(*words, **options):
    return subprocess.check_output(words, text=True, timeout=PATIENCE, **options)


def from_wheel(folder):
    run(sys.executable, "-m", "pip", "wheel", *OFFLINE, "-w", folder, ROOT / "python")
    (wheel,) = folder.glob("cordon_vm-*-py3-none-any.whl")
    return wheel


def from_git(folder):
    shutil.copytree(ROOT / "python", folder / "python")
    git = ["git", "-C", folder, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Test"]):
        run(*git, *words)
    return f"cordon-vm @ git+file://{folder}#subdirectory=python"


def modules(folder):
    paths = (path for path in folder.rglob("*") if path.suffix in (".py", ".typed"))
    return {path.relative_to(folder) for path in paths}


@pytest.mark.parametrize("source", [from_wheel, from_git])
def test_it_installs_whole_with_its_types_and_its_entry_point(source, tmp_path):
    site, requirement = tmp_path / "site", source(tmp_path / "source")
    run(sys.executable, "-m", "pip", "install", *OFFLINE, "--target", site, requirement)
    assert modules(site / "cordon_vm") == modules(ROOT / "python/src/cordon_vm")
    assert (site / "cordon_vm/py.typed").exists()
    printed = run(sys.executable, "-c", PROBE, env={**os.environ, "PYTHONPATH": str(site)}).split()
    version = run(CORDON, "--version").split()[1]
    assert printed == [
        f"{site}/cordon_vm/__init__.py",
        version,
        "False",
        "console_scripts:cordon_vm.servers:mcp",
        "console_scripts:cordon_vm.servers:serve",
        "inspect_ai:cordon_vm.inspect",
    ]
