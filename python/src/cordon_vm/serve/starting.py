"""From a request for a sandbox to one that is ready."""

from typing import Annotated

import anyio
from pydantic import Field

from cordon_vm.launching import StartOptions
from cordon_vm.sandbox import AsyncSandbox

from .catalog import ADD_USER, Catalog, Version
from .fleet import Box, Fleet, Lease, open_rules
from .narrowing import Network, rules_kept
from .wire import Asked, Refusal

Seconds = Annotated[int, Field(ge=0, le=30 * 86400)]
Cpus = Annotated[int | None, Field(ge=1, le=64)]
Mebibytes = Annotated[int | None, Field(ge=64, alias="memoryMB")]

DEFAULT_TIMEOUT = 300
_READY_PATIENCE = 300


class AutoResume(Asked):
    enabled: bool = False


class NewSandbox(Asked):
    template: str = Field(alias="templateID")
    timeout: Seconds = DEFAULT_TIMEOUT
    cpu_count: Cpus = None
    memory: Mebibytes = None
    auto_pause: bool = False
    auto_pause_memory: bool = True
    auto_resume: AutoResume = AutoResume()
    secure: bool = True
    """Every sandbox has a token, whatever this says."""
    allow_internet_access: bool = Field(True, alias="allow_internet_access")
    network: Network = Network()
    metadata: dict[str, str] = {}
    env_vars: dict[str, str] = {}


def need_memory(keeps_memory: bool) -> None:
    if not keeps_memory:
        raise Refusal(400, "Cordon does not support keeping only the files; keep the `memory` too")


async def _prepare(box: Box, origin: Version) -> None:
    sandbox = box.sandbox
    if origin.is_bare:
        (await sandbox.exec(ADD_USER, user="root", cwd="/", limit=4096)).check()
    if origin.start_command:
        await sandbox.spawn(["/bin/bash", "-c", origin.start_command])
    if origin.ready_command:
        with anyio.move_on_after(_READY_PATIENCE):
            while not (await sandbox.exec(["/bin/bash", "-c", origin.ready_command], limit=0)).ok:
                await anyio.sleep(0.25)
            return
        raise Refusal(400, f"the template's ready command still fails after {_READY_PATIENCE} s")


def _unstarted(fleet: Fleet, catalog: Catalog, origin: Version, asked: NewSandbox) -> AsyncSandbox:
    settings = fleet.settings
    options: StartOptions = {
        "name": fleet.invent_name(),
        "labels": {"e2b_template": asked.template},
        "ceilings": settings.ceilings,
        "env": asked.env_vars,
        "program": settings.program,
    }
    snapshot = catalog.file_of(origin) if origin.snapshot_of else None
    if not snapshot:
        memory = asked.memory or origin.memory
        options["image"], options["cpus"] = origin.image, asked.cpu_count or origin.cpus
        options["memory"] = f"{memory}M" if memory else None
    elif asked.memory not in (None, origin.memory) or asked.cpu_count not in (None, origin.cpus):
        raise Refusal(400, "a snapshot keeps its `memoryMB` and `cpuCount`; leave them out")
    try:
        return AsyncSandbox(settings.policy, snapshot=snapshot, **options)
    except ValueError as error:
        raise Refusal(400, f"envVars: {error}") from None


async def start(fleet: Fleet, catalog: Catalog, asked: NewSandbox) -> Box:
    need_memory(asked.auto_pause_memory)
    origin, explained = await catalog.resolve(asked.template), fleet.settings.explained
    is_open = asked.allow_internet_access and asked.network.allow_internet_access
    wish = asked.network.model_copy(update={"allow_internet_access": is_open})
    rules = [rule for rule in explained["egress"] if rule["open"]]
    if len(rules_kept(rules, wish)) < len(rules) and origin.snapshot_of:
        raise Refusal(
            400,
            "a snapshot's processes run before its network could be narrowed; fork a sandbox, or "
            "leave out `allow_internet_access` and `network`",
        )
    sandbox = _unstarted(fleet, catalog, origin, asked)
    memory = (asked.memory or origin.memory or 0) << 20 or explained["machine"]["memory"]
    with fleet.room_for(1, memory):
        await sandbox.start()
        record = Lease(
            id=sandbox.name,
            template=origin.template or asked.template,
            user=origin.user,
            workdir=origin.workdir,
            metadata=asked.metadata,
            timeout=asked.timeout,
            auto_pause=asked.auto_pause,
            auto_resume=asked.auto_resume.enabled,
        )
        async with fleet.admit(record, sandbox) as box:
            record.rules = await open_rules(sandbox)
            if len(rules_kept(record.rules, wish)) < len(record.rules):
                await box.narrow(wish)
            await _prepare(box, origin)
    return box


async def fork(fleet: Fleet, parent: Box, count: int, timeout: int) -> list[Box]:
    with fleet.room_for(count, parent.sandbox.entry["memory"]):
        boxes, copies = [], await parent.sandbox.fork(count)
        try:
            for copy in copies:
                record = parent.record.model_copy(update={"id": copy.name, "timeout": timeout})
                async with fleet.admit(record, copy) as box:
                    boxes.append(box)
        except BaseException:
            for copy in copies:
                await copy.stop()
            raise
    return boxes
