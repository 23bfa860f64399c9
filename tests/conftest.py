import pytest

pytest.register_assert_rewrite("harness", "boxes", "connected", "bundles", "soaking")

from boxes import stop_all  # noqa: E402
from harness import Workspace  # noqa: E402
from leftovers import leftovers, new_leftovers, settled  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--shard", default="1/1", help="K/N: run only the Kth of every N tests")


def pytest_collection_modifyitems(config, items):
    """Tests of one class share a guest, so they stay together."""
    shard, count = map(int, config.getoption("shard").split("/"))
    groups = {}
    items[:] = [
        item
        for item in items
        if groups.setdefault(item.cls or item, len(groups)) % count == shard - 1
    ]


@pytest.fixture
def space(tmp_path):
    space = Workspace(tmp_path)
    yield space
    stop_all(space)


@pytest.fixture(scope="class")
def shared_space(tmp_path_factory):
    space = Workspace(tmp_path_factory.mktemp("shared"))
    yield space
    stop_all(space)


@pytest.fixture
def leaves_nothing(space):
    before = leftovers(space)
    yield
    stop_all(space)
    assert settled(lambda: new_leftovers(space, before)) == {}
