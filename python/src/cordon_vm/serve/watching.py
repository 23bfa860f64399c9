"""Watching a directory of a guest, as a stream or by asking what is new."""

import secrets
from contextlib import suppress

import anyio
from fastapi import APIRouter, Request, Response

from cordon_vm.errors import CordonError, Record

from . import wire
from .entries import LINE_MAX, check, entry_of, errand, words_of
from .files import SERVICE, Place
from .fleet import Box
from .gate import Sandbox, user_of
from .guest_lines import lines_of
from .wire import Asked, Emit, Refusal

routes = APIRouter(prefix=SERVICE)

_KINDS = ("CREATE", "WRITE", "REMOVE", "RENAME", "CHMOD")
_BACKLOG_MAX = 16 << 20
_KEEPALIVE: Record = {"keepalive": {}}


class Watch(Place):
    recursive: bool = False
    include_entry: bool = False
    allow_network_mounts: bool = False


class About(Asked):
    watcher_id: str


class Watcher:
    def __init__(self, box: Box, user: str, asked: Watch) -> None:
        depth = "recursive" if asked.recursive else "flat"
        self._process = errand(box, "watch", user, asked.path, depth, stdin=True)
        self._asked, self._events, self._backlog = asked, list[Record](), 0
        self._caught_up, self._asking = anyio.Event(), anyio.Lock()
        self._failure: Exception | None = None
        self.news, self.scope = anyio.Event(), anyio.CancelScope()

    def _take(self, line: bytes) -> None:
        kind, name, *entry = words_of(line if b" " in line else b"? ")
        self._backlog += len(line) + 100
        if kind not in _KINDS or self._backlog > _BACKLOG_MAX:
            raise Refusal(507, "the directory has more changes than were taken; watch it again")
        event = {"type": f"EVENT_TYPE_{kind}", "name": name}
        is_described = entry and self._asked.include_entry
        self._events.append(event | ({"entry": entry_of(entry)} if is_described else {}))
        self.news.set()

    async def _run(self) -> None:
        complaint = bytearray()
        try:
            with self.scope:
                async with self._process as process:
                    async for line in lines_of(process, LINE_MAX, complaint):
                        self._take(line) if line else self._caught_up.set()
                    check(await process.wait(), self._asked.path, bytes(complaint))
            raise Refusal(404, "the watcher has ended")
        except (CordonError, Refusal) as error:
            self._failure = error
        except OSError as error:
            self._failure = Refusal(500, f"the server cannot watch the directory: {error}")
        self._caught_up.set()
        self.news.set()

    async def start(self, box: Box) -> None:
        box.tasks.start_soon(self._run)
        await self._caught_up.wait()
        if self._failure:
            raise self._failure

    async def catch_up(self) -> None:
        """After this, it has every change that was made before."""
        async with self._asking:
            if not self._failure:
                self._caught_up = anyio.Event()
                with suppress(OSError, ValueError):
                    await self._process.write(b"?")
                await self._caught_up.wait()

    def take(self) -> list[Record]:
        if self._failure and not self._events:
            raise self._failure
        events, self._events, self._backlog = self._events, [], 0
        if not self._failure:
            self.news = anyio.Event()
        return events


@routes.post("/WatchDir")
async def stream(box: Sandbox, request: Request) -> Response:
    asked = Watch.model_validate_json(await wire.only_message(request))
    watcher = Watcher(box, user_of(request, box), asked)

    async def work(emit: Emit) -> None:
        try:
            await watcher.start(box)
            await emit({"start": {}})
            while True:
                with anyio.move_on_after(wire.KEEPALIVE):
                    await watcher.news.wait()
                for message in [{"filesystem": each} for each in watcher.take()] or [_KEEPALIVE]:
                    await emit(message)
        finally:
            watcher.scope.cancel()

    return wire.stream_call(request, work)


def _find(box: Box, about: About) -> Watcher:
    watcher: Watcher | None = box.watchers.get(about.watcher_id)
    if not watcher:
        raise Refusal(404, f"watcher {about.watcher_id} not found")
    return watcher


@routes.post("/CreateWatcher")
async def create(box: Sandbox, request: Request, asked: Watch) -> Record:
    watcher, name = Watcher(box, user_of(request, box), asked), secrets.token_hex(8)
    await watcher.start(box)
    box.watchers[name] = watcher
    return {"watcherId": name}


@routes.post("/GetWatcherEvents")
async def take(box: Sandbox, about: About) -> Record:
    await (watcher := _find(box, about)).catch_up()
    return {"events": watcher.take()}


@routes.post("/RemoveWatcher")
async def remove(box: Sandbox, about: About) -> Record:
    _find(box, about).scope.cancel()
    del box.watchers[about.watcher_id]
    return {}
