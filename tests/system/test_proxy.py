"""A company's proxy, which the policy or the operator names."""

import base64
import json

import pytest

from harness import with_mounts
from mocks import Web

CREDENTIALS = "me:a long password"
RULE = "[egress site]\nhost = site.test\nport = 80\n"


@pytest.fixture
def proxy(space):
    """It answers for the server too."""
    space.env["LOGIN"] = CREDENTIALS
    with Web(routes={"site.test:80": lambda handler: handler.begin(200, {})}) as proxy:
        proxy.section = f"[proxy]\naddress = http://{proxy.address}/\ncredentials = env:LOGIN\n"
        yield proxy


def operators(space, text):
    space.write("ceiling.ini", text)
    return with_mounts("mount -t tmpfs none /etc; mkdir /etc/cordon; cp ceiling.ini /etc/cordon")


@pytest.mark.parametrize("whose", ["policy", "operator"])
def test_it_carries_a_rule_with_credentials_that_the_guest_never_has(space, proxy, whose):
    policy = RULE + proxy.section * (whose == "policy")
    wrapper = operators(space, RULE + proxy.section) if whose == "operator" else []
    run = space.run("wget -qO- site.test; env", policy, wrapper=wrapper).ok()
    assert proxy.asked == ["CONNECT site.test:80", "GET /"]
    given = [request.headers["Proxy-Authorization"] for request in proxy.requests]
    assert given == [f"Basic {base64.b64encode(CREDENTIALS.encode()).decode()}", None]
    assert "long password" not in run.out + json.dumps(run.audit) and "proxy" not in run.out.lower()
    assert (run.audit[0]["proxy"]["port"], run.audit[0]["proxy"]["imposed"]) == (
        proxy.port,
        whose == "operator",
    )
    leaking = space.run(["echo", CREDENTIALS], policy, wrapper=wrapper)
    assert leaking.status == 125 and "holds the credentials of [proxy]" in leaking.err


def test_a_policy_cannot_go_around_the_operators_or_give_its_file_away(space, proxy):
    wrapper = operators(space, RULE + proxy.section)
    run = space.run("true", f"{RULE}[proxy]\naddress = other.test:1\n", wrapper=wrapper)
    assert run.status == 125 and "[proxy] is above the ceiling" in run.err
    space.write("task/login", CREDENTIALS)
    policy = RULE + proxy.section.replace("env:LOGIN", "file:task/login")
    run = space.run("true", f"{policy}[input task]\nfrom = task\npath = /work\n")
    assert run.status == 125 and "keep the file outside every input" in run.err
