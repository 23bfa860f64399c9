"""The engine's network is never the guest's."""

import json

import pytest

from engines.node import ADDRESS, task_layers
from images.making import Layout, blob_path, named

long = pytest.mark.long
HELLO = "hello from the mock"


def visit(*places):
    """A script that prints the network devices, and then what each place answered."""
    fetches = [f"wget -qO- http://{place}/ || echo unreachable" for place in places]
    return "; ".join(["echo $(ls /sys/class/net)", *fetches])


def lines(done):
    return done.ok().out.splitlines()


def mirror_policy(engine):
    return {engine.PICKS_POLICY_BY[0]: "mirror"}


@pytest.mark.parametrize("network", ["default", pytest.param("host", marks=long)])
def test_the_guest_has_only_loopback_where_crun_has_a_network(engine, sites, network):
    script = visit(sites.mirror.address)
    assert lines(engine.run("cordon", script, network=network)) == ["lo", "unreachable"]
    assert sites.mirror.connections == 0
    assert lines(engine.run("crun", script, network=network))[1] == HELLO


def test_a_privileged_container_is_refused(engine, sites):
    done = engine.run("cordon", visit(sites.mirror.address), network="host", privileged=True)
    assert (done.status != 0, done.out, sites.mirror.connections) == (True, "", 0)
    assert "linux.devices" in done.err


def test_a_policy_reaches_its_mock_and_no_other_from_the_containers_address(engine, sites):
    script = visit("mirror.example.com", "other.example.com", sites.other.address)
    for way in engine.PICKS_POLICY_BY:
        sites.forget()
        done = engine.run("cordon", script, network="default", **{way: "mirror"})
        assert lines(done) == ["eth0 lo", HELLO, "unreachable", "unreachable"]
        assert (sites.mirror.asked, sites.other.connections) == (["GET /"], 0)
        assert sites.mirror.callers != [ADDRESS]


@long
def test_a_policy_reaches_nothing_from_a_container_with_no_network(engine, sites):
    done = engine.run("cordon", visit("mirror.example.com"), **mirror_policy(engine))
    assert (lines(done), sites.mirror.connections) == (["eth0 lo", "unreachable"], 0)


@long
def test_with_the_hosts_network_the_gateway_dials_from_the_host(engine, sites):
    script = visit("mirror.example.com", sites.other.address)
    done = engine.run("cordon", script, network="host", **mirror_policy(engine))
    assert lines(done) == ["eth0 lo", HELLO, "unreachable"]
    assert (sites.mirror.callers, sites.other.connections) == ([ADDRESS], 0)


@long
@pytest.mark.parametrize(("policy", "cause"), [("other", "ceiling"), ("absent", "absent")])
def test_a_policy_above_the_ceiling_or_not_installed_is_refused(engine, sites, policy, cause):
    if "annotation" not in engine.PICKS_POLICY_BY:
        pytest.skip("this Docker has no annotations")
    done = engine.run("cordon", visit("mirror.example.com"), network="host", annotation=policy)
    assert (done.status != 0, done.out, sites.other.connections) == (True, "", 0)
    assert cause in done.err


def test_an_image_cannot_pick_a_policy(engine, sites, tmp_path):
    """Podman gives a container the annotations of its image's manifest."""
    if engine.name == "docker":
        pytest.skip("this Docker has no annotations")
    name, layout = "example.com/grasping:1", Layout()
    layout.image(task_layers(), {"Env": ["PATH=/bin"]})
    manifest = json.loads(layout.files[blob_path(layout.manifest)])
    manifest["annotations"] = {"dev.cordon.policy": "mirror"}
    archive = tmp_path / "image.tar"
    archive.write_bytes(
        layout.listing(named(layout.blob("manifest.v1+json", manifest), name)).archive()
    )
    engine.load(archive)
    done = engine.run("cordon", visit("mirror.example.com"), network="host", image=name)
    assert sites.mirror.connections == 0
    assert done.out == "lo\nunreachable\n" or "an image cannot pick" in done.err
