"""Waits for a service's health check.

It gives up when Docker would, but probes sooner and more often, so that a service that is ready in
a second does not wait out an interval of thirty. The extra probes' failures do not count.
"""

from collections.abc import Awaitable, Callable
from dataclasses import asdict, replace

import anyio

from cordon_vm.compose.plan import Health
from cordon_vm.errors import Record
from cordon_vm.process import Result

_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 2.0


def effective_health(written: Health, image: Record) -> Health | None:
    """The file's fields over the image's. None if there is no check."""
    own = image.get("healthcheck") or {}
    times = {key: own.get(f"{key}_ms", 0) / 1000 for key in ("interval", "timeout", "start_period")}
    inherited = Health(tuple(own.get("test", ())), retries=own.get("retries"), **times)
    health = replace(inherited, **{key: value for key, value in asdict(written).items() if value})
    return health if health.test and health.test[0] != "NONE" and len(health.test) > 1 else None


async def await_health(
    health: Health, probe: Callable[[list[str], float], Awaitable[Result]]
) -> Result | None:
    """Returns the last probe if it is unhealthy."""
    kind, *words = health.test or ()
    command = ["/bin/sh", "-c", *words] if kind == "CMD-SHELL" else words
    interval, failures, pause = health.interval or 30, 0, _FIRST_PAUSE
    due = anyio.current_time() + max(interval, health.start_period or 0)
    while True:
        counts = anyio.current_time() >= due
        result = await probe(command, health.timeout or 30)
        if result.ok:
            return None
        if counts:
            failures, due = failures + 1, anyio.current_time() + interval
        if failures >= (health.retries or 3):
            return result
        await anyio.sleep_until(min(due, anyio.current_time() + pause))
        pause = min(2 * pause, _LONGEST_PAUSE)
