"""tests/python/run sets CORDON_HOME, which all these tests share, and CORDON_EMULATE."""

import os

import pytest

pytest.register_assert_rewrite("guests", "evals", "guides", "served_api")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"
