"""What a container costs its host, and leaves there."""

from pathlib import Path

import pytest

from engines.drivers import BINDS
from engines.node import ADDRESS, audit_logs, call, install, processes

pytestmark = pytest.mark.long


def test_a_container_has_one_vm_and_a_log_that_outlives_it(engine):
    with engine.detached("cordon", "echo up; sleep 9999") as name:
        assert len(processes("cordon-monitor")) == 1
        container = engine.id_of(name)
    assert audit_logs(container=container)[-1][0]["labels"]["container"] == container


def test_cp_diff_commit_and_a_restart_see_what_the_container_wrote(engine, tmp_path):
    if engine.name == "ctr":
        pytest.skip("ctr has none of these")
    (tmp_path / "in").write_text("copied\n")
    with engine.detached("cordon", "echo life >>/lives; echo up; exec sleep 9999") as name:
        engine("cp", tmp_path / "in", f"{name}:/in").ok()
        engine.exec(name, "cat /in >/out").ok()
        engine("cp", f"{name}:/out", tmp_path).ok()
        assert (tmp_path / "out").read_text() == "copied\n"
        assert "A /lives" in engine("diff", name).ok().out
        assert "sleep 9999" in engine("top", name, "-ef").ok().out
        engine("restart", "--time=0", name).ok()
        assert engine.exec(name, "cat /lives").ok().out == "life\nlife\n"
        engine("commit", name, "example.test/committed").ok()
    assert engine.run("crun", "cat /out", image="example.test/committed").ok().out == "copied\n"


def test_a_writable_bind_is_shared(engine):
    folder = install(BINDS / engine.name / "question", "asked\n").parent
    engine.run("cordon", "cd /bound; sed s/asked/answered/ question >answer", bind=folder).ok()
    assert (folder / "answer").read_text() == "answered\n"


def test_a_bind_from_elsewhere_is_refused(engine):
    done = engine.run("cordon", "ls /bound", bind="/etc/cordon")
    assert (done.status != 0, done.out) == (True, "")
    assert "/etc/cordon" in done.err
    assert "[host]" in done.err


def test_a_published_port_reaches_only_what_the_policy_exposes(engine):
    if engine.name == "ctr":
        pytest.skip("ctr publishes no ports")
    policy = Path("/etc/cordon/policies/mirror.ini")
    before = policy.read_text()
    install(policy, "[expose web]\nport = 8080\n")
    script = "httpd -p 8080 -h /; httpd -p 8081 -h /; echo up; exec sleep 9999"
    try:
        with engine.detached(
            "cordon", script, network="default", argument="mirror", ports="8080-8081"
        ):
            fetched = [call("curl", "-s", f"{ADDRESS}:{port}/motto").out for port in (8080, 8081)]
    finally:
        install(policy, before)
    assert fetched == ["layered\n", ""]
