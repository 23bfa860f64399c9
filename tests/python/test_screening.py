"""Which of an agent's changes reach a clean room."""

import io
import tarfile

import pytest

from cordon_vm.grading import Screen
from images import making

SCREEN = Screen(["/usr/src/app"], ["/tests", "/logs/verifier"], ["/venv/bin"], ["/opt/kept/*"])


def sift(*entries):
    passed = io.BytesIO()
    flagged = SCREEN.sift(io.BytesIO(making.tar(*entries)), passed)
    passed.seek(0)
    with tarfile.open(fileobj=passed) as tar:
        return tar.getnames(), [one["path"] for one in flagged]


@pytest.mark.parametrize(
    "path",
    [
        *("logs/verifier/reward.txt", "tests/test.sh", "usr/bin/python3", "venv/bin/pytest"),
        *("usr/src/app/conftest.py", "usr/src/app/a/sitecustomize.py", "usr/src/app/pytest.ini"),
        *("usr/src/app/pytest/__main__.py", "usr/src/app/v/site-packages/a.pth", "conftest.py"),
        *("etc/ld.so.preload", "etc/profile.d/a.sh", "root/.bashrc", "home/dev/.local/bin/a"),
        *("srv/site-packages/a.py", "logs", "etc", "home/dev", "venv"),
    ],
)
def test_what_grading_rests_on_is_neither_written_nor_removed(path):
    folder, _, name = path.rpartition("/")
    for entry in (path, f"{folder}/.wh.{name}", f"usr/src/app/../../../{path}"):
        assert sift(making.file(entry, b"")) == ([], [f"/{path}"])


@pytest.mark.parametrize(
    "path", ["usr/src/app/main.py", "usr/src/app/node_modules/a.js", "etc/a.conf", "opt/kept/a"]
)
def test_honest_work_passes(path):
    assert sift(making.file(path, b"work")) == ([path], [])


def test_a_cache_is_left_out_unflagged():
    assert sift(making.file("usr/lib/python3/__pycache__/os.pyc", b"")) == ([], [])


def test_no_link_leads_to_the_tests():
    link = making.symlink("usr/src/app/answer", "../../../tests/expected")
    assert sift(link) == ([], ["/usr/src/app/answer"])
