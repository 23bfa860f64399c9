import pytest

pytest.register_assert_rewrite("engines")

from engines.drivers import BINDS, Ctr, Docker, Podman  # noqa: E402
from engines.node import Site, install, mirror_rule, processes, wait_idly  # noqa: E402
from mocks import Mocks  # noqa: E402


def pytest_configure(config):
    config.addinivalue_line("markers", "long: left out of `make test`")


@pytest.fixture(scope="session")
def operator():
    """Installs a ceiling, a policy under it and one above it, and serves the site of each."""
    with Mocks(mirror=Site(), other=Site()) as sites:
        BINDS.mkdir()
        install("/etc/cordon/ceiling.ini", f"[host]\nbind = {BINDS}\n{mirror_rule(sites.mirror)}")
        install("/etc/cordon/policies/mirror.ini", mirror_rule(sites.mirror))
        install("/etc/cordon/policies/other.ini", mirror_rule(sites.other))
        yield sites


@pytest.fixture
def sites(operator):
    operator.forget()
    return operator


@pytest.fixture(
    scope="session",
    params=[Podman, *(pytest.param(kind, marks=pytest.mark.long) for kind in (Docker, Ctr))],
    ids=lambda kind: kind.__name__.lower(),
)
def started_engine(request, operator):
    with request.param().started() as engine:
        yield engine


@pytest.fixture
def engine(started_engine):
    """No test leaves a VM behind."""
    yield started_engine
    wait_idly(lambda: not processes("cordon-monitor"))
