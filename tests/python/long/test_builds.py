"""What a task's build can reach, on real guests, and what is said when it cannot."""

import os
import subprocess
from contextlib import contextmanager

import pytest

from compose_mock import serving
from cordon_vm import compose
from cordon_vm.errors import CordonError
from cordon_vm.images import Images

pytest_plugins = ["compose_tasks"]
pytestmark = pytest.mark.anyio

CEILING = "/etc/cordon/ceiling.ini"


async def build(task, steps, keys="build: ."):
    task.write("Dockerfile", f"FROM cordon/base\n{steps}\n")
    return await compose.prepare(task.plan(keys), Images())


async def test_a_build_reaches_the_persons_mirror_only_when_its_task_is_trusted(task):
    fetch = "RUN wget -q http://mirror.test/package"
    with serving() as mock:
        addresses = {"CORDON_BUILD_ADDRESSES": f"mirror.test={mock.address}"}
        task.start_with(**addresses)
        with pytest.raises(CordonError, match=f"(?s)mirror.test.*CORDON_TRUST_TASKS={task.folder}"):
            await build(task, fetch)
        task.start_with(CORDON_TRUST_TASKS=str(task.folder), **addresses)
        with pytest.raises(CordonError, match=r"`build\.network` is `none`"):
            await build(task, fetch, "build: {network: none}")
        assert mock.asked() == []
        await build(task, fetch)
        assert mock.asked() == ["mirror.test/package"]


async def test_a_step_that_goes_on_without_the_network_is_a_warning(task, caplog):
    await build(task, "RUN wget -q http://optional.test/package || true")
    assert "optional.test" in caplog.text and "CORDON_TRUST_TASKS" in caplog.text


async def test_a_failure_that_tried_no_network_does_not_ask_for_trust(task):
    with pytest.raises(CordonError, match=r"the cause\\x1b") as raised:
        await build(task, r"RUN printf 'the %s\033[2J\n' cause; false")
    assert "CORDON_TRUST_TASKS" not in str(raised.value)


async def test_a_credential_in_the_context_goes_in_only_by_the_services_allow(task):
    subprocess.run(["openssl", "genpkey", "-algorithm=ed25519", "-out", task.folder / "test.key"])
    with pytest.raises(CordonError, match=r"(?s)test\.key.*`x-cordon`"):
        await build(task, "COPY test.key /")
    assert await build(task, "COPY test.key /", "build: .\nx-cordon: {allow: ['*.key']}")


@contextmanager
def ceiling_with_no_egress():
    """The emulated host's /etc is its own."""
    emulate = ["cordon", "emulate", "--"]
    subprocess.run([*emulate, "install", "-D", "-m644", "/dev/null", CEILING], check=True)
    try:
        yield
    finally:
        subprocess.run([*emulate, "rm", CEILING], check=True)


@pytest.mark.skipif(os.environ.get("CORDON_EMULATE") != "1", reason="it would change this host")
async def test_under_a_ceiling_with_no_egress_a_trusted_task_builds_with_none(task):
    task.grant()
    with ceiling_with_no_egress():
        assert await build(task, "RUN touch /under-the-ceiling")
        with pytest.raises(CordonError, match="ceiling does not allow it public egress"):
            await build(task, "RUN wget -q http://mirror.test/above-the-ceiling")
