import os
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import BUILD, Workspace
from images.making import file, tar
from images.store import Store


@pytest.fixture
def store(space):
    yield Store(space)
    # Else a later pytest would remove these thousands of files, maybe through the emulated host.
    shutil.rmtree(space.folder)


@pytest.fixture
def refused(store):
    """Checks that a command fails with these words, and leaves a store with an image as it was."""
    store.add(tar(file("earlier", "image")))
    before = store.snapshot()

    def check(run, *words):
        assert (run.status, run.out) == (125, ""), run.err
        for part in words:
            assert part in run.err.splitlines()[-1]
        assert store.snapshot() == before

    return check


@pytest.fixture
def users_store(store):
    """That of someone who is not root."""
    if os.geteuid() != 0:
        yield store
        return
    with tempfile.TemporaryDirectory() as folder:
        theirs = Workspace(Path(folder))
        shutil.copy(BUILD / "cordon-import", folder)
        theirs.program = shutil.copy(BUILD / "cordon", folder)
        os.chown(folder, 4242, 4242)
        yield Store(theirs, user=4242, group=4242, extra_groups=[])
