"""Requests, refusals and streamed answers, in E2B's REST API and in its Connect services."""

import json
import struct
from collections.abc import AsyncIterator, Awaitable, Callable
from datetime import UTC, datetime
from typing import Any, Self, TypeVar

import anyio
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic.alias_generators import to_camel
from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send

from cordon_vm.errors import CordonError, Record, SandboxEnded

Write = Callable[[bytes], Awaitable[None]]
Emit = Callable[[Record], Awaitable[None]]
T = TypeVar("T")

MESSAGE_MAX = 16 << 20
KEEPALIVE = 25
FAILURES = (HTTPException, CordonError, RequestValidationError, ValidationError)

_ENVELOPE = struct.Struct(">BI")
_END_OF_STREAM = 2
_CODES = {
    400: "invalid_argument",
    401: "unauthenticated",
    403: "permission_denied",
    404: "not_found",
    409: "already_exists",
    413: "resource_exhausted",
    429: "resource_exhausted",
    501: "unimplemented",
    502: "unavailable",
    504: "deadline_exceeded",
    507: "resource_exhausted",
}


class Refusal(HTTPException):
    pass


class Asked(BaseModel):
    """A field that is not known may be a limit, so it is refused unless it asks for nothing."""

    model_config = ConfigDict(alias_generator=to_camel, extra="allow")

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        return {name: value for name, value in fields.items() if value is not None}

    @model_validator(mode="after")
    def _all_known(self) -> Self:
        for name, value in (self.model_extra or {}).items():
            if value not in ("", [], {}):
                raise ValueError(f"Cordon does not support `{name}`; leave it out")
        return self


def moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat().replace("+00:00", "Z")


def _explain(error: Exception) -> tuple[int, str]:
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    if isinstance(error, RequestValidationError | ValidationError):
        first = error.errors()[0]
        place = ".".join(str(part) for part in first["loc"] if part != "body")
        return 400, f"{place}: " * bool(place) + first["msg"].removeprefix("Value error, ")
    return 502 if isinstance(error, SandboxEnded) else 400, str(error)


async def answer_failure(request: Request, error: Exception) -> Response:
    status, message = _explain(error)
    is_call = request.scope["path"].startswith(("/process.", "/filesystem."))
    code = _CODES.get(status, "internal") if is_call else status
    return JSONResponse({"code": code, "message": message}, status)


def page(items: list[T], limit: int, token: int) -> Response:
    more = {"X-Next-Token": str(token + limit)} if token + limit < len(items) else {}
    return JSONResponse(items[token : token + limit], headers=more)


class Streamed(Response):
    """Has `work` write the body, until the client leaves. If that fails before it has written,
    the failure is the answer; after that, the body is left without its end."""

    def __init__(self, work: Callable[[Write], Awaitable[None]], media_type: str) -> None:
        self._work, self.background = work, None
        self.raw_headers = [(b"content-type", media_type.encode())]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        head = [{"type": "http.response.start", "status": 200, "headers": self.raw_headers}]
        failure = None

        async def write(data: bytes, more: bool = True) -> None:
            if head:
                await send(head.pop())
            await send({"type": "http.response.body", "body": data, "more_body": more})

        async def notice_departure() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            tasks.cancel_scope.cancel()

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(notice_departure)
            try:
                await self._work(write)
                await write(b"", more=False)
            except Exception as error:
                failure = error
            tasks.cancel_scope.cancel()
        if failure:
            raise failure


async def messages(request: Request) -> AsyncIterator[bytes]:
    """Those of a streaming call."""
    if request.headers.get("content-type", "").partition(";")[0] != "application/connect+json":
        raise Refusal(415, "Cordon speaks the Connect protocol only as JSON")
    waiting = bytearray()
    async for chunk in request.stream():
        waiting += chunk
        while len(waiting) >= _ENVELOPE.size:
            flags, size = _ENVELOPE.unpack_from(waiting)
            if flags or size > MESSAGE_MAX:
                raise Refusal(400, "a message is compressed, or larger than 16 MiB")
            if len(waiting) < (end := _ENVELOPE.size + size):
                break
            yield bytes(waiting[_ENVELOPE.size : end])
            del waiting[:end]


async def only_message(request: Request) -> bytes:
    async for message in messages(request):
        return message
    raise Refusal(400, "the call has no message")


def time_limit(request: Request) -> float | None:
    text = request.headers.get("connect-timeout-ms", "0")
    if not (text.isdecimal() and len(text) <= 10):
        raise Refusal(400, "Connect-Timeout-Ms is not a number of up to 10 digits")
    return int(text) / 1000 or None


def envelope(message: Record, flags: int = 0) -> bytes:
    body = json.dumps(message).encode()
    return _ENVELOPE.pack(flags, len(body)) + body


def ending(error: Exception | None = None) -> bytes:
    if error is None:
        return envelope({}, _END_OF_STREAM)
    status, message = _explain(error)
    failure = {"code": _CODES.get(status, "internal"), "message": message}
    return envelope({"error": failure}, _END_OF_STREAM)


def stream_call(request: Request, work: Callable[[Emit], Awaitable[None]]) -> Response:
    limit = time_limit(request)

    async def run(write: Write) -> None:
        failure: Exception | None = Refusal(504, "the call reached its time limit")
        with anyio.move_on_after(limit):
            try:
                await work(lambda message: write(envelope(message)))
                failure = None
            except FAILURES as error:
                failure = error
        await write(ending(failure))

    return Streamed(run, "application/connect+json")
