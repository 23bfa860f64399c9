"""Who may ask what: the key, each sandbox's token, signed addresses, and no web pages."""

import base64
import hashlib
import hmac
import ipaddress
import re
import time
from typing import Annotated, Literal

from fastapi import Depends, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .fleet import Box, Fleet
from .wire import MESSAGE_MAX, Refusal, answer_failure

_TAKE_UPLOADS = re.compile(r"/files|/uploads/.*|/process\.Process/StreamInput")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def matches(given: str | None, right: str) -> bool:
    return hmac.compare_digest((given or "").encode(), right.encode())


class Gate:
    """A browser names the page that makes a request as its Origin. A page can also point a name of
    its own at the loopback, which shows in Host; with TLS, that fails at the certificate."""

    def __init__(self, app: ASGIApp, max_request: int) -> None:
        self._app, self._max_request = app, max_request

    def _check(self, request: Request, limit: int) -> Refusal | None:
        host = request.headers.get("host", "")
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if "origin" in request.headers:
            return Refusal(403, "a web page may not use this server")
        if request.scope["scheme"] != "https" and not is_loopback(name):
            return Refusal(403, "Host is not the loopback; use the address that the server printed")
        return _too_large(limit) if int(request.headers.get("content-length", 0)) > limit else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_upload = _TAKE_UPLOADS.fullmatch(scope["path"])
        left = limit = self._max_request if is_upload else min(self._max_request, MESSAGE_MAX)

        async def receive_counted() -> Message:
            nonlocal left
            message = await receive()
            if (left := left - len(message.get("body", b""))) < 0:
                raise _too_large(limit)
            return message

        request = Request(scope)
        if refusal := self._check(request, limit):
            await (await answer_failure(request, refusal))(scope, receive, send)
        else:
            await self._app(scope, receive_counted, send)


def _too_large(limit: int) -> Refusal:
    return Refusal(413, f"the request is larger than {limit} bytes; see --max-request")


async def fleet_of(request: Request) -> Fleet:
    fleet: Fleet = request.app.state.fleet
    return fleet


async def with_key(request: Request) -> Fleet:
    fleet = await fleet_of(request)
    bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
    if not matches(request.headers.get("x-api-key") or bearer, fleet.settings.home.key):
        raise Refusal(401, "set E2B_API_KEY to the key that `cordon serve` printed")
    return fleet


async def with_token(request: Request) -> Box:
    fleet, headers = await fleet_of(request), request.headers
    name = headers.get("e2b-sandbox-id", "")
    token = headers.get("x-access-token") or headers.get("e2b-traffic-access-token")
    if not matches(token, fleet.token(name)):
        raise Refusal(401, "the request does not have that sandbox's token")
    return await fleet.awake(name)


async def with_token_or_signature(request: Request, operation: Literal["read", "write"]) -> Box:
    """A signed address does not name its sandbox."""
    fleet, query = await fleet_of(request), request.query_params
    if "signature" not in query:
        return await with_token(request)
    until = query.get("signature_expiration")
    for name in fleet.boxes:
        parts = [query.get("path", ""), operation, query.get("username", ""), fleet.token(name)]
        digest = hashlib.sha256(":".join([*parts, until] if until else parts).encode()).digest()
        if matches(query["signature"], "v1_" + base64.b64encode(digest).decode().rstrip("=")):
            if until and not (until.isdecimal() and float(until) >= time.time()):
                raise Refusal(401, "signature is already expired")
            return await fleet.awake(name)
    raise Refusal(401, "the signature is not that of any sandbox")


def user_of(request: Request, box: Box) -> str:
    """The SDK names a command's user as if that user were logging in."""
    encoded = request.headers.get("authorization", "").partition("Basic ")[2]
    try:
        user = base64.b64decode(encoded).decode().partition(":")[0]
    except ValueError:
        raise Refusal(400, "Authorization does not name a user") from None
    return user or box.record.user


Operator = Annotated[Fleet, Depends(with_key)]
Sandbox = Annotated[Box, Depends(with_token)]
