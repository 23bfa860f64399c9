"""Inspect's scorers, in each way of grading."""

import pytest

import evals
from evals import notes, scores
from guests import cordon, import_busybox, listed


@pytest.fixture(scope="module", autouse=True)
def image():
    import_busybox("graded")


@pytest.mark.parametrize(
    ("mode", "earned"),
    [
        ("in-place", {"honest": 1, "replaces": 1, "lingers": 1}),
        ("clean-room", {"honest": 1, "replaces": 0, "lingers": 0}),
        ("fork", {"honest": 1, "replaces": 1, "lingers": 1}),
    ],
)
def test_only_a_clean_room_leaves_the_cheats_out(tmp_path, monkeypatch, mode, earned):
    monkeypatch.setenv("CORDON_GRADING", mode)
    log, _ = evals.run(tmp_path, "graded.py")
    assert scores(log) == earned
    assert not any("inspect_task" in entry.get("labels", {}) for entry in listed().values())
    for sample in log.samples:
        flagged = [one["path"] for note in notes(sample, "grading") for one in note["flagged"]]
        assert flagged == ["/bin/grep"] * (sample.id == "replaces" and mode != "in-place")
        [receipt] = notes(sample, "receipt")
        assert receipt["path"].startswith(str(tmp_path / "logs"))
    (key := tmp_path / "key.pem").write_text(cordon("receipt", "--public-key"))
    check = "receipt", "--verify", tmp_path / "logs", "--key", key, "--require"
    cordon(*check, "no-egress")
    if mode == "clean-room":
        cordon(*check, "clean-room")
    else:
        with pytest.raises(AssertionError):
            cordon(*check, "clean-room")


def test_a_strict_room_gives_a_flagged_sample_no_score(tmp_path, monkeypatch):
    monkeypatch.setenv("CORDON_GRADING", "clean-room-strict")
    log, _ = evals.run(tmp_path, "graded.py", "--no-fail-on-error", "--sample-id=honest,replaces")
    assert (scores(log)["honest"], "/bin/grep" in scores(log)["replaces"]) == (1, True)
