"""What a container costs its host, and leaves there."""

import pytest

from engines.drivers import BINDS
from engines.node import audit_logs, call, install, processes

pytestmark = pytest.mark.long


def cached_roots():
    return call("env", "CORDON_HOME=/var/lib/cordon", "cordon", "image", "ls", "--json").ok().out


def test_a_container_has_one_vm_a_cached_root_and_a_log_that_outlives_it(engine):
    engine.run("cordon", ["true"]).ok()
    roots = cached_roots()
    with engine.detached("cordon", "echo up; sleep 9999") as name:
        assert len(processes("cordon-monitor")) == 1
        container = engine.id_of(name)
    assert "oci-root/" in roots
    assert cached_roots() == roots
    assert audit_logs(container=container)[-1][0]["labels"]["container"] == container


def test_a_writable_bind_is_copied_in_and_back(engine):
    folder = install(BINDS / engine.name / "question", "asked\n").parent
    engine.run("cordon", "cd /bound; sed s/asked/answered/ question >answer", bind=folder).ok()
    assert (folder / "answer").read_text() == "answered\n"


def test_a_bind_from_elsewhere_is_refused(engine):
    done = engine.run("cordon", "ls /bound", bind="/etc/cordon")
    assert (done.status != 0, done.out) == (True, "")
    assert "/etc/cordon" in done.err
    assert "[host]" in done.err
