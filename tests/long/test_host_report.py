"""`cordon doctor --report`, whole."""

import getpass
import json
import os


def test_it_has_the_trials_and_figures_and_nothing_private(space):
    space.env["CORDON_HOME"] = str(space.folder / "my private project")
    run = space.cordon("doctor", "--report", "report.json")
    text = (space.folder / "report.json").read_text()
    report = json.loads(text)
    # On a busy machine, a sleep can take too long.
    failed = [line for line in report["conformance"] if not line.startswith("ok ")]
    assert len(report["conformance"]) == 9 and all("sleeps of 50 ms" in line for line in failed)
    assert run.status == bool(failed) and report["benchmark"]["start, cordon, in ms"]["value"] > 0
    for private in (
        "private",
        "project",
        str(space.folder),
        os.uname().nodename,
        f"/{getpass.getuser()}",
    ):
        assert private not in text
    assert "name a new file" in space.cordon("doctor", "--quick", "--report", "report.json").err
