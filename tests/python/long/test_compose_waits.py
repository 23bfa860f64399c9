"""Services that wait for each other, and a wait that is given up."""

import anyio
import pytest

from cordon_vm import compose
from cordon_vm.program import Program
from harness import PATIENCE

pytest_plugins = ["compose_tasks"]
pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("status", [0, 4])
async def test_a_service_waits_for_another_to_complete(task, status):
    plan = task.load(f"""
        services:
          default:
            image: cordon/base
            network_mode: none
            command: "true"
            depends_on:
              once: {{condition: service_completed_successfully}}
          once: {{image: cordon/base, network_mode: none, command: sh -c 'sleep 1; exit {status}'}}
    """)
    if status:
        with pytest.raises(compose.ServiceFailed, match="once ended with status 4"):
            await compose.up(plan)
        return
    async with await compose.up(plan) as project:
        ended = await project.members["once"].ending()
        events = project.members["default"].sandbox.audit_events()
        begun = [record async for record in events if record["event"] == "exec"]
        assert ended["seq"] < begun[0]["seq"]


async def test_cancelling_while_it_waits_for_health_leaves_nothing(task):
    plan = task.plan("healthcheck: {test: 'false', retries: 1000}")

    async def up():
        await compose.up(plan, name="cancelled")

    with anyio.fail_after(PATIENCE):
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(up)
            while ("cancelled", "running") not in [
                (entry["name"], entry["state"]) for entry in await Program().sandboxes()
            ]:
                await anyio.sleep(0.1)
            tasks.cancel_scope.cancel()
    assert "cancelled" not in await task.names_running()
