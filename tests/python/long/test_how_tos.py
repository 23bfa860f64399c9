"""The README's first eval, and the how-to guides for Inspect and Harbor, work as written."""

import os
import re
import shutil

import pytest

from guides import follow, run
from harness import ROOT


@pytest.fixture
def checkout(tmp_path):
    shutil.copytree(ROOT / "python/examples", tmp_path / "python/examples")
    return tmp_path


@pytest.fixture
def env(tmp_path):
    """Harbor would otherwise report each command to its makers, and ask for models' prices."""
    quiet = {"HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    return os.environ | quiet | {"HOME": str(tmp_path), "XDG_DATA_HOME": str(tmp_path / "data")}


def test_the_readmes_first_sandbox_and_first_eval(checkout, env):
    readme = (ROOT / "README.md").read_text()
    sandbox, evaluation = re.findall(r"^(?:cordon run --|inspect eval) .*", readme, re.M)[:2]
    assert run(sandbox, checkout, env).splitlines()[-1] == "lo"
    assert re.search(r"mean +1\.000", run(evaluation, checkout, env))


def test_running_inspect_evals(checkout, env):
    follow("docs/how-to/inspect.md", checkout, env)
    assert len(list(checkout.glob("logs/*.eval"))) == 2


@pytest.mark.skipif(not shutil.which("harbor"), reason="Harbor is not installed")
def test_running_harbor_tasks(checkout, env):
    follow("docs/how-to/harbor.md", checkout, env)
    assert sorted(job.name for job in checkout.glob("jobs/*")) == ["first", "second"]
