"""E2B's service for files, and its uploads and downloads."""

import zlib
from collections.abc import AsyncIterator
from contextlib import suppress

from fastapi import APIRouter, Request, Response
from starlette.datastructures import UploadFile

from cordon_vm.errors import Record

from .entries import ask, check, entries_from, errand, only
from .fleet import Box
from .gate import Sandbox, fleet_of, user_of, with_token_or_signature
from .wire import Asked, Refusal, Streamed, Write

routes = APIRouter()
SERVICE = "/filesystem.Filesystem"

_BLOCK = 1 << 18
_NOTE = "x-metadata-"


class Place(Asked):
    path: str = ""


class Listing(Place):
    depth: int = 1


class Move(Asked):
    source: str
    destination: str


@routes.post(SERVICE + "/Stat")
async def describe(box: Sandbox, request: Request, asked: Place) -> Record:
    return {"entry": only(await ask(box, "stat", user_of(request, box), asked.path))}


@routes.post(SERVICE + "/ListDir")
async def list_directory(box: Sandbox, request: Request, asked: Listing) -> Record:
    path = asked.path or box.record.workdir
    return {"entries": await ask(box, "list", user_of(request, box), path, str(asked.depth))}


@routes.post(SERVICE + "/MakeDir")
async def make_directory(box: Sandbox, request: Request, asked: Place) -> Record:
    return {"entry": only(await ask(box, "mkdir", user_of(request, box), asked.path))}


@routes.post(SERVICE + "/Move")
async def move(box: Sandbox, request: Request, asked: Move) -> Record:
    moved = await ask(box, "move", user_of(request, box), asked.source, asked.destination)
    return {"entry": only(moved)}


@routes.post(SERVICE + "/Remove")
async def remove(box: Sandbox, request: Request, asked: Place) -> Record:
    if not asked.path:
        raise Refusal(400, "there is no path to remove")
    await ask(box, "remove", user_of(request, box), asked.path)
    return {}


@routes.get("/files")
async def download(request: Request, path: str = "", username: str = "") -> Response:
    box = await with_token_or_signature(request, "read")

    async def work(write: Write) -> None:
        complaint, is_first = b"", True
        async with errand(box, "read", username or box.record.user, path) as process:
            async for stream, data in process:
                if stream == "stderr":
                    complaint = data
                else:
                    await write(data[is_first:])
                    is_first = False
            check(await process.wait(), path, complaint)

    return Streamed(work, "application/octet-stream")


async def _receive(box: Box, request: Request, path: str, chunks: AsyncIterator[bytes]) -> Record:
    user = request.query_params.get("username") or box.record.user
    notes = [
        word
        for name, value in request.headers.items()
        if name.startswith(_NOTE)
        for word in (name.removeprefix(_NOTE), value)
    ]
    async with errand(box, "write", user, path, *notes, stdin=True) as process:
        with suppress(BrokenPipeError):
            async for chunk in chunks:
                await process.write(chunk)
        await process.close_stdin()
        entry = only(await entries_from(process, path))
    return {key: entry[key] for key in ("name", "path", "metadata")} | {"type": "file"}


async def _unzipped(chunks: AsyncIterator[bytes], limit: int) -> AsyncIterator[bytes]:
    decoder, left = zlib.decompressobj(wbits=31), limit
    with suppress(zlib.error):
        async for chunk in chunks:
            while data := decoder.decompress(chunk, _BLOCK):
                if (left := left - len(data)) < 0:
                    raise Refusal(413, f"the file is larger than {limit} bytes; see --max-request")
                yield data
                chunk = decoder.unconsumed_tail
            if decoder.unused_data:
                break
    if not decoder.eof or decoder.unused_data:
        raise Refusal(400, "the body is not one whole gzip stream")


async def _blocks(file: UploadFile) -> AsyncIterator[bytes]:
    while data := await file.read(_BLOCK):
        yield data


@routes.post("/files")
async def upload(request: Request, path: str = "") -> list[Record]:
    box = await with_token_or_signature(request, "write")
    encoding = request.headers.get("content-encoding", "identity")
    is_form = request.headers.get("content-type", "").startswith("multipart/form-data")
    if encoding == "gzip" and not is_form:
        limit = (await fleet_of(request)).settings.max_request
        return [await _receive(box, request, path, _unzipped(request.stream(), limit))]
    if encoding != "identity":
        raise Refusal(400, f"Cordon does not support this upload with the encoding {encoding}")
    if not is_form:
        return [await _receive(box, request, path, request.stream())]
    async with request.form(max_files=100_000) as form:
        return [
            await _receive(box, request, path or file.filename or "", _blocks(file))
            for file in form.getlist("file")
            if isinstance(file, UploadFile)
        ]
