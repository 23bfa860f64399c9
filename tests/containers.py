"""Fixtures for containers with real guests. They share one root, and so pack it once."""

import shutil
import tempfile
from pathlib import Path

import pytest

from bundles import engine_in, make_root

# An overlay cannot be made of the files that the emulated host shares with its machine.
OWN_DISK = Path("/run/cordon-emulated")


def new_folder():
    return Path(tempfile.mkdtemp(prefix="oci-", dir=OWN_DISK if OWN_DISK.exists() else None))


@pytest.fixture(scope="session")
def oci_root():
    folder = new_folder()
    yield make_root(folder / "root")
    shutil.rmtree(folder)


@pytest.fixture
def engine(oci_root):
    with engine_in(new_folder(), oci_root, oci_root.with_name("home")) as engine:
        yield engine


@pytest.fixture(scope="class")
def shared_engine(oci_root):
    with engine_in(new_folder(), oci_root, oci_root.with_name("home")) as engine:
        yield engine
