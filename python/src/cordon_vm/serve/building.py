"""Builds a template with `cordon image build`, so in a sandbox."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

import anyio

from cordon_vm.errors import CordonError

from .catalog import Catalog, Version
from .guest_lines import Lines
from .recipes import Recipe, archives_of, dockerfile
from .settings import Settings
from .wire import Refusal, moment

_LINES_KEPT = 10_000
_LINE_MAX = 4096
_LINES_SHOWN = 20
_TIME_LIMIT = 3600
_AT_ONCE = 2

_turns = anyio.Semaphore(_AT_ONCE)


def upload_path(settings: Settings, archive: str) -> Path:
    return settings.home.folder("uploads") / f"{archive}.tar"


async def find_base(catalog: Catalog, settings: Settings, recipe: Recipe) -> Version:
    name = recipe.from_template or recipe.from_image
    if name.partition(":")[0] == "e2bdev/base" and not await settings.find_image(name):
        name = "base"
    base = await catalog.resolve(name)
    if not base.image:
        raise Refusal(400, "Cordon does not support building on a snapshot")
    return base


async def _run(settings: Settings, words: list[str], log: list[dict[str, str]]) -> None:
    program, latest = settings.program, list[str]()
    async with await anyio.open_process(
        [program.path, "image", "build", *words],
        stdin=subprocess.DEVNULL,
        stderr=subprocess.STDOUT,
        env=program.env,
    ) as process:
        assert process.stdout
        lines = Lines(_LINE_MAX, cut=True)
        async for chunk in process.stdout:
            for line in lines.add(chunk):
                latest = [*latest[-_LINES_SHOWN:], text := line.decode(errors="replace")]
                if len(log) < _LINES_KEPT:
                    log.append({"timestamp": moment(time.time()), "level": "info", "message": text})
    if process.returncode:
        raise CordonError("\n".join(latest))


async def build(
    catalog: Catalog, settings: Settings, version: Version, recipe: Recipe, base: Version
) -> None:
    image = f"e2b/{settings.home.name}:{version.id}"
    flags = [f"--ceiling={path}" for path in settings.ceilings]
    flags += [f"--policy={settings.build_policy}"] if settings.build_policy else []
    flags += ["--no-cache"] * (recipe.force or any(step.force for step in recipe.steps))
    try:
        with tempfile.TemporaryDirectory(dir=settings.home.folder("uploads")) as context:
            Path(context, "Dockerfile").write_text(dockerfile(recipe, base))
            for archive in archives_of(recipe):
                os.link(upload_path(settings, archive), Path(context, f"{archive}.tar"))
            async with _turns:
                with anyio.fail_after(_TIME_LIMIT):
                    await _run(settings, [*flags, context, image], catalog.logs[version.id])
        built = await settings.find_image(image)
        if not built:
            raise CordonError("the image was removed")
    except TimeoutError:
        return catalog.settle(version, f"the build took more than {_TIME_LIMIT} s")
    except (CordonError, OSError) as error:
        return catalog.settle(version, str(error) or "the build was killed")
    version.image, version.user, version.workdir = image, built["user"], built["workdir"] or ""
    version.start_command = recipe.start_cmd or base.start_command
    version.ready_command = recipe.ready_cmd or base.ready_command
    catalog.settle(version)
