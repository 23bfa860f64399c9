"""The REST API for templates and snapshots."""

import tempfile
import time
import uuid
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import Field

from cordon_vm.errors import Record

from .building import build, find_base, upload_path
from .catalog import BUILT_IN, Catalog, Version
from .gate import Operator, fleet_of, matches, with_key
from .recipes import Hash, Recipe, dockerfile
from .starting import Cpus, Mebibytes
from .wire import Asked, Refusal, moment, page

routes = APIRouter()

Name = Annotated[str, Field(pattern=r"^[a-zA-Z0-9_./-]+(:[a-zA-Z0-9_.-]+)?$", max_length=255)]
Tag = Annotated[str, Field(pattern=r"^[a-zA-Z0-9_.-]+$", max_length=128)]
Limit = Annotated[int, Query(ge=1, le=1000)]
Token = Annotated[int, Query(ge=0, alias="nextToken")]

_UPLOAD_TIME = 3600
_UPLOAD_KEPT = 86400


async def _catalog(request: Request) -> Catalog:
    await with_key(request)
    catalog: Catalog = request.app.state.catalog
    return catalog


Templates = Annotated[Catalog, Depends(_catalog)]


class NewBuild(Asked):
    name: Name | None = None
    alias: Name | None = None
    tags: list[Tag] = []
    cpu_count: Cpus = None
    memory: Mebibytes = None


class Tagging(Asked):
    target: Name
    tags: list[Tag]


class Untagging(Asked):
    name: Name
    tags: list[Tag]


def _version(catalog: Catalog, name: str, version: str) -> Version:
    found = catalog.versions.get(version)
    if not found or found.template != catalog.need(name).id:
        raise Refusal(404, f"build '{version}' not found")
    return found


@routes.post("/v3/templates", status_code=202)
async def request_build(catalog: Templates, asked: NewBuild) -> Record:
    version = Version(id=str(uuid.uuid4()), template="", created=time.time(), tags=asked.tags)
    version.memory, version.cpus = asked.memory, asked.cpu_count
    template = catalog.add(asked.name or asked.alias, version)
    named = {"names": [template.name], "aliases": [template.name], "tags": version.tags}
    return {"templateID": template.id, "buildID": version.id, "public": False, **named}


@routes.get("/templates/{name}/files/{archive}", status_code=201)
async def offer_upload(fleet: Operator, request: Request, name: str, archive: Hash) -> Record:
    """The SDK sends no key with an upload."""
    place = f"uploads/{archive}/{int(time.time()) + _UPLOAD_TIME}"
    url = f"{request.base_url}{place}?signature={fleet.settings.home.sign(place)}"
    path = upload_path(fleet.settings, archive)
    if is_present := path.exists():
        path.touch()
    for other in path.parent.glob("*.tar"):
        if other.stat().st_mtime < time.time() - _UPLOAD_KEPT:
            other.unlink()
    return {"present": is_present, "url": url}


@routes.put("/uploads/{archive}/{until}")
async def upload(request: Request, archive: Hash, until: int, signature: str = "") -> Response:
    settings = (await fleet_of(request)).settings
    right = settings.home.sign(f"uploads/{archive}/{until}")
    if not matches(signature, right) or until < time.time():
        raise Refusal(401, "the address is not signed, or has expired")
    path = upload_path(settings, archive)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        with Path(folder, "draft").open("wb") as file:
            async for chunk in request.stream():
                file.write(chunk)
        Path(folder, "draft").replace(path)
    return Response()


@routes.post("/v2/templates/{name}/builds/{version}", status_code=202, response_class=Response)
async def start_build(
    fleet: Operator, catalog: Templates, name: str, version: str, recipe: Recipe
) -> None:
    base = await find_base(catalog, fleet.settings, recipe)
    dockerfile(recipe, base)
    if (found := _version(catalog, name, version)).status != "waiting":
        raise Refusal(409, "that build has been started already")
    found.status, catalog.logs[version] = "building", []
    fleet.settings.home.save(found)
    fleet.tasks.start_soon(build, catalog, fleet.settings, found, recipe, base)


@routes.get("/templates/{name}/builds/{version}/status")
async def build_status(
    catalog: Templates,
    name: str,
    version: str,
    offset: Annotated[int, Query(ge=0, alias="logsOffset")] = 0,
) -> Record:
    found, entries = _version(catalog, name, version), catalog.logs.get(version, [])[offset:]
    status = {"templateID": found.template, "buildID": version, "status": found.status}
    reason = {"reason": {"message": found.reason}} if found.reason else {}
    return {**status, **reason, "logEntries": entries, "logs": [e["message"] for e in entries]}


@routes.get("/templates/aliases/{name:path}")
async def look_up(catalog: Templates, name: str) -> Record:
    if name not in BUILT_IN and not catalog.version_of(name):
        raise Refusal(404, f"template '{name}' not found")
    found = name if name in BUILT_IN else catalog.need(name.partition(":")[0]).id
    return {"templateID": found, "public": False}


@routes.post("/templates/tags", status_code=201)
async def assign_tags(catalog: Templates, asked: Tagging) -> Record:
    if not (version := catalog.version_of(asked.target)):
        raise Refusal(404, f"template '{asked.target}' not found")
    catalog.tag(version, asked.tags)
    return {"buildID": version.id, "tags": asked.tags}


@routes.get("/templates/{name:path}/tags")
async def list_tags(catalog: Templates, name: str) -> list[Record]:
    return [
        {"tag": tag, "buildID": version, "createdAt": moment(catalog.versions[version].created)}
        for tag, version in catalog.need(name).tags.items()
    ]


@routes.delete("/templates/tags", status_code=204)
async def remove_tags(fleet: Operator, catalog: Templates, asked: Untagging) -> None:
    template = catalog.need(asked.name)
    template.tags = {tag: to for tag, to in template.tags.items() if tag not in asked.tags}
    fleet.settings.home.save(template)


@routes.delete("/templates/{name:path}", status_code=204)
async def delete(catalog: Templates, name: str) -> None:
    await catalog.delete(catalog.need(name.partition(":")[0]))


@routes.get("/snapshots")
async def list_snapshots(
    catalog: Templates,
    sandbox: Annotated[str, Query(alias="sandboxID")] = "",
    name: str = "",
    limit: Limit = 100,
    token: Token = 0,
) -> Response:
    snapshots = [
        {"snapshotID": f"{template.id}:{tag}", "names": [template.name]}
        for template in catalog.templates.values()
        for tag, version in template.tags.items()
        if (source := catalog.versions[version].snapshot_of)
        and sandbox in ("", source)
        and name.lower() in ("", template.name, f"{template.name}:{tag}")
    ]
    return page(snapshots, limit, token)
