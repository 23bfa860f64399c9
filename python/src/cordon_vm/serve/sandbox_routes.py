"""The REST API for sandboxes."""

import re
import time
import uuid
from datetime import datetime
from typing import Annotated, Literal
from urllib.parse import parse_qsl, unquote

from fastapi import APIRouter, Query, Response
from fastapi.responses import JSONResponse
from pydantic import Field

from cordon_vm.errors import Record

from . import starting
from .catalog import Version
from .fleet import Box, Fleet
from .gate import Operator, Sandbox
from .narrowing import Network
from .starting import DEFAULT_TIMEOUT, NewSandbox, Seconds, need_memory
from .template_routes import Limit, Name, Templates, Token
from .wire import Asked, Refusal, moment, page

routes = APIRouter()

# The SDK chooses its features by the version of E2B's own guest agent.
_PROTOCOL = "0.6.4"
# The SDK would otherwise address a sandbox's ports, with its token, to E2B's own servers.
_DOMAIN = "cordon.invalid"
_MEASURE = """
head -n 1 /proc/stat; sleep 0.2; head -n 1 /proc/stat
grep -E '^(MemTotal|MemAvailable|Cached):' /proc/meminfo; stat -fc '%S %b %f' /
"""


class Timeout(Asked):
    timeout: Seconds = DEFAULT_TIMEOUT


class Connect(Timeout):
    memory: bool = True


class Fork(Timeout):
    count: int = Field(1, ge=1, le=256)


class Pause(Asked):
    memory: bool = True


class Snapshot(Pause):
    name: Name | None = None


def _described(fleet: Fleet, box: Box) -> Record:
    record, entry = box.record, box.sandbox.entry
    return {
        "sandboxID": record.id,
        "templateID": record.template,
        "clientID": "cordon",
        "domain": _DOMAIN,
        "envdVersion": _PROTOCOL,
        "state": "paused" if box.is_paused else "running",
        "startedAt": moment(record.started),
        "endAt": moment(record.ends),
        "expiresAt": None,
        "pausedRetentionSeconds": None,
        "cpuCount": entry["cpus"],
        "memoryMB": entry["memory"] >> 20,
        "diskSizeMB": fleet.settings.explained["machine"]["disk"] >> 20,
        "metadata": record.metadata,
        "lifecycle": {
            "autoResume": record.auto_resume,
            "onTimeout": "pause" if record.auto_pause else "kill",
        },
    }


def _opened(fleet: Fleet, box: Box) -> Record:
    token = fleet.token(box.record.id)
    return _described(fleet, box) | {"envdAccessToken": token, "trafficAccessToken": token}


@routes.post("/sandboxes", status_code=201)
@routes.post("/v2/sandboxes", status_code=201)
async def create(fleet: Operator, catalog: Templates, asked: NewSandbox) -> Record:
    return _opened(fleet, await starting.start(fleet, catalog, asked))


@routes.get("/v2/sandboxes")
async def list_sandboxes(
    fleet: Operator,
    catalog: Templates,
    state: Annotated[list[str], Query(default_factory=lambda: ["running,paused"])],
    metadata: str = "",
    template: str = "",
    after: Annotated[datetime | None, Query(alias="startedAfter")] = None,
    order: Literal["asc", "desc"] = "desc",
    limit: Limit = 100,
    token: Token = 0,
) -> Response:
    wanted = {unquote(key): unquote(value) for key, value in parse_qsl(metadata, True)}
    template = found.id if (found := catalog.find(template)) else template
    boxes = [
        box
        for box in sorted(fleet.boxes.values(), key=lambda box: box.record.started)
        if wanted.items() <= box.record.metadata.items()
        and template in ("", box.record.template)
        and (not after or datetime.fromisoformat(moment(box.record.started)) >= after.astimezone())
    ]
    listed = [_described(fleet, box) for box in (boxes if order == "asc" else boxes[::-1])]
    return page([each for each in listed if each["state"] in ",".join(state)], limit, token)


@routes.get("/sandboxes/{name}")
async def describe(fleet: Operator, name: str) -> Record:
    return _opened(fleet, fleet.find(name))


@routes.delete("/sandboxes/{name}", status_code=204)
async def kill(fleet: Operator, name: str) -> None:
    await fleet.kill(fleet.find(name))


@routes.post("/sandboxes/{name}/timeout", status_code=204)
async def set_timeout(fleet: Operator, name: str, asked: Timeout) -> None:
    await fleet.set_timeout(fleet.find(name), asked.timeout)


@routes.post("/sandboxes/{name}/pause", status_code=204)
async def pause(fleet: Operator, name: str, asked: Pause | None = None) -> None:
    need_memory(not asked or asked.memory)
    await fleet.pause(fleet.find(name))


@routes.post("/sandboxes/{name}/connect")
@routes.post("/v2/sandboxes/{name}/connect")
async def connect(fleet: Operator, name: str, asked: Connect) -> Response:
    need_memory(asked.memory)
    was_paused = await fleet.resume(box := fleet.find(name), asked.timeout)
    return JSONResponse(_opened(fleet, box), 201 if was_paused else 200)


@routes.put("/sandboxes/{name}/network", status_code=204)
async def narrow(fleet: Operator, name: str, wish: Network) -> None:
    async with (box := fleet.find(name)).lock:
        await box.narrow(wish)


@routes.post("/sandboxes/{name}/fork", status_code=201)
async def fork(fleet: Operator, name: str, asked: Fork) -> list[Record]:
    boxes = await starting.fork(fleet, fleet.find(name), asked.count, asked.timeout)
    return [{"sandbox": _opened(fleet, box)} for box in boxes]


@routes.post("/sandboxes/{name}/snapshots", status_code=201)
async def snapshot(fleet: Operator, catalog: Templates, name: str, asked: Snapshot) -> Record:
    need_memory(asked.memory)
    box = fleet.find(name)
    version = Version(
        id=str(uuid.uuid4()),
        template="",
        created=time.time(),
        snapshot_of=name,
        user=box.record.user,
        workdir=box.record.workdir,
        memory=box.sandbox.entry["memory"] >> 20,
        cpus=box.sandbox.entry["cpus"],
    )
    try:
        await box.sandbox.snapshot(catalog.file_of(version))
        template = catalog.add(asked.name, version)
    except BaseException:
        catalog.file_of(version).unlink(missing_ok=True)
        raise
    catalog.settle(version)
    return {"snapshotID": f"{template.id}:{version.tags[0]}", "names": [template.name]}


@routes.get("/sandboxes/{name}/metrics")
async def measure(
    fleet: Operator, name: str, start: int = 0, end: int | None = None
) -> list[Record]:
    """One sample, of the present, as the guest reports it."""
    box, now = fleet.find(name), time.time()
    if box.is_paused or start > now or (end is not None and end + 5 < now):
        return []
    said = (await box.sandbox.exec(_MEASURE, user="root", cwd="/", limit=4096)).check().text
    numbers = [int(word) for word in re.findall(r"[0-9]{1,20}", said)]
    if len(numbers) != 26:
        raise Refusal(500, "the guest's figures make no sense")
    spent = [after - before for before, after in zip(numbers[:8], numbers[10:18], strict=True)]
    memory, available, cached, block, blocks, free = numbers[20:]
    sample = {
        "timestamp": moment(now),
        "timestampUnix": int(now),
        "cpuCount": box.sandbox.entry["cpus"],
        "cpuUsedPct": 100 * (sum(spent) - spent[3] - spent[4]) / max(sum(spent), 1),
        "memTotal": memory << 10,
        "memUsed": (memory - available) << 10,
        "memCache": cached << 10,
        "diskTotal": block * blocks,
        "diskUsed": block * (blocks - free),
    }
    return [sample]


@routes.get("/health", status_code=204)
async def health(box: Sandbox) -> None:
    await box.sandbox.check_alive()
