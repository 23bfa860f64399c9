"""The command line, and the server's start."""

import argparse
import json
import os
import re
import resource
import socket
import ssl
import sys
import tempfile

import uvicorn
from fastapi import FastAPI, Request

from cordon_vm.errors import CordonError, Record
from cordon_vm.program import Program

from . import commands, files, interpreter, sandbox_routes, template_routes, watching
from .catalog import Catalog
from .chores import Chores
from .fleet import Fleet
from .gate import Gate, is_loopback, with_key
from .settings import Home, Settings
from .wire import FAILURES, Refusal, answer_failure

PARTS = (commands, files, watching, sandbox_routes, template_routes, interpreter)


def _size(text: str) -> int:
    if not (found := re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) ?([KMGT])(?:i?B)?", text, re.I)):
        raise argparse.ArgumentTypeError(f"{text} is not a size; write one like 512M or 1.5G")
    return int(float(found[1]) * 1024 ** ("KMGT".index(found[2].upper()) + 1))


def _address(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not (port.isdecimal() and int(port) < 65536):
        raise argparse.ArgumentTypeError(f"{text} is not an address; write HOST:PORT")
    return host.strip("[]") or "127.0.0.1", int(port)


def add_flags(parser: argparse.ArgumentParser) -> None:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    parser.add_argument("--listen", type=_address, default="127.0.0.1:49982")
    parser.add_argument("--certificate")
    parser.add_argument("--private-key")
    parser.add_argument("--build-policy")
    parser.add_argument("--max-sandboxes", type=int, default=64)
    parser.add_argument("--max-memory", type=_size, default=memory)
    parser.add_argument("--max-request", type=_size, default="1G")


async def _explain(program: Program, policy: str | None) -> Record:
    with tempfile.NamedTemporaryFile(suffix=".ini") as empty:
        explained = await program.run("explain", "--json", "--", policy or empty.name)
    sandbox: Record = json.loads(explained)["sandboxes"][0]
    if sandbox["outputs"]:
        raise CordonError(
            f"{policy} has an [output], which every sandbox would write to; remove it, and read "
            "files through the SDK"
        )
    return sandbox


async def _settle(flags: argparse.Namespace) -> Settings:
    program = Program()
    explained = await _explain(program, flags.policy)
    can_build = not explained["inputs"] and not explained["canaries"]
    return Settings(
        program=program,
        home=Home(program, flags.policy),
        policy=flags.policy,
        build_policy=flags.build_policy or (flags.policy if can_build else None),
        ceilings=flags.ceiling,
        explained=explained,
        max_sandboxes=flags.max_sandboxes,
        max_memory=flags.max_memory,
        max_request=flags.max_request,
    )


async def _unsupported(request: Request) -> None:
    if "x-access-token" not in request.headers:
        await with_key(request)
    raise Refusal(501, f"Cordon does not support {request.method} {request.scope['path']}")


def _application(fleet: Fleet, catalog: Catalog) -> Gate:
    app = FastAPI(openapi_url=None, exception_handlers=dict.fromkeys(FAILURES, answer_failure))
    app.state.fleet, app.state.catalog = fleet, catalog
    for part in PARTS:
        app.include_router(part.routes)
    app.add_api_route(
        "/{path:path}", _unsupported, methods=["GET", "POST", "PUT", "PATCH", "DELETE"]
    )
    return Gate(app, fleet.settings.max_request)


def _listen(host: str, port: int, has_tls: bool) -> socket.socket:
    if not has_tls and not is_loopback(host):
        raise CordonError(f"{host} is not the loopback, so it needs TLS; give --certificate")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        raise CordonError(f"{error.strerror}; choose another address with --listen") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


async def run(flags: argparse.Namespace) -> None:
    (host, port), has_tls = flags.listen, bool(flags.certificate)
    listener, settings = _listen(host, port, has_tls), await _settle(flags)
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    tasks = Chores()
    fleet, catalog = Fleet(settings, tasks), Catalog(settings)
    if not await settings.find_image(settings.image):
        raise CordonError(f"there is no image {settings.image}; build, pull or import it first")
    config = uvicorn.Config(
        _application(fleet, catalog),
        ssl_certfile=flags.certificate,
        ssl_keyfile=flags.private_key,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        log_level="warning",
        timeout_keep_alive=600,
        timeout_graceful_shutdown=1,
    )
    try:
        config.load()
    except (OSError, ssl.SSLError) as error:
        raise CordonError(f"cannot use --certificate and --private-key: {error}") from None
    left = await fleet.find_left()
    name = f"[{host}]" if ":" in host else host
    url = f"http{'s' * has_tls}://{name}:{listener.getsockname()[1]}"
    async with tasks.group:
        fleet.recover(left)
        print(f"export E2B_API_URL={url}\nexport E2B_SANDBOX_URL={url}")
        print(f"export E2B_API_KEY={settings.home.key}", flush=True)
        print(f"cordon: serving, with {len(left)} sandboxes from before", file=sys.stderr)
        await uvicorn.Server(config).serve([listener])
        tasks.group.cancel_scope.cancel()
