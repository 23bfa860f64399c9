"""A task's images. A build's steps run in a sandbox, and a pull runs nothing."""

import fcntl
import hashlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import anyio

from cordon_vm.building import ENGINE, Build, Builder
from cordon_vm.errors import CordonError, Record
from cordon_vm.program import Program, logger, own_words
from cordon_vm.trust import visible

__all__ = ["Build", "Images", "Reference", "Source"]

# In the order in which they are looked for, with the way to learn an image's id.
_ENGINES = {
    "buildah": ("inspect", "--type=image", "--format={{.FromImageID}}"),
    "podman": ("image", "inspect", "--format={{.Id}}"),
    "docker": ("image", "inspect", "--format={{.Id}}"),
}
_LOCK_INTERVAL = 0.1
_LINES_SHOWN = 40


@dataclass(frozen=True)
class Reference:
    name: str
    pull: Literal["always", "missing", "never"] = "missing"


Source = Reference | Build

_CONTENT = ("sha256", "env", "entrypoint", "cmd", "user", "workdir", "healthcheck")


def _name(repository: str, *parts: object) -> str:
    digest = hashlib.sha256(json.dumps(parts, default=str).encode())
    return f"task/{repository}:{digest.hexdigest()[:40]}"


def _latest_name(build: Build) -> str:
    """Where the last result of this build is, whatever its files held then."""
    return _name("latest", build.context, build.dockerfile, build.arguments, build.target)


class Images:
    """Finds each source's image, and remembers it: all of a run's samples then get the same one.

    `addresses` leads a build's hosts to the person's own servers. With `prebuilt`, none is run.
    """

    def __init__(
        self,
        program: Program | None = None,
        *,
        addresses: Mapping[str, str] | None = None,
        prebuilt: bool = False,
    ) -> None:
        self.program = program or Program()
        self._builder = Builder(self.program, addresses or {})
        self._prebuilt = prebuilt
        self._known: dict[Source, Record] = {}
        self._engine = self.program.env.get(ENGINE) or next(filter(self._find, _ENGINES), None)
        if self._engine and self._engine not in _ENGINES:
            raise CordonError(f"{ENGINE} takes {', '.join(_ENGINES)}")

    async def get(self, source: Source) -> Record:
        """The image, as `cordon image ls --json` describes it."""
        if source not in self._known:
            name = _latest_name(source) if isinstance(source, Build) else source.name
            async with self._turn(name):
                if source not in self._known:
                    self._known[source] = await (
                        self._build(source, name)
                        if isinstance(source, Build)
                        else self._get(source)
                    )
        return self._known[source]

    def _find(self, program: str) -> str | None:
        return shutil.which(program, path=self.program.env.get("PATH"))

    @asynccontextmanager
    async def _turn(self, name: str) -> AsyncIterator[None]:
        """One task of one process at a time fetches an image; the rest then find it stored."""
        env = self.program.env
        cache = Path(env.get("XDG_CACHE_HOME") or Path.home() / ".cache", "cordon")
        folder = Path(env["CORDON_HOME"], "cache") if env.get("CORDON_HOME") else cache
        for made in (folder.parent, folder, folder / "image-locks"):
            made.mkdir(0o700, parents=True, exist_ok=True)
        with (made / hashlib.sha256(os.fsencode(name)).hexdigest()).open("a") as lock:
            while True:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                except BlockingIOError:
                    await anyio.sleep(_LOCK_INTERVAL)
            yield

    async def _stored(self, name: str) -> Record | None:
        found: list[Record] = json.loads(
            await self.program.run("image", "ls", "--json", "--", name)
        )
        return found[0] if found else None

    async def _store(self, verb: str, *words: str) -> Record:
        done = await self.program.call("image", verb, "--json", *words)
        if done.returncode != 0:
            raise CordonError("\n".join(own_words(done.stderr).split("\n")[-_LINES_SHOWN:]))
        image: Record = json.loads(done.stdout)
        return image

    async def _build(self, build: Build, latest: str) -> Record:
        """The result gets a name of its content's, which no later build moves."""
        image = await (self._built if self._prebuilt else self._builder.build)(build, latest)
        name = _name("built", [image[field] for field in _CONTENT])
        return await self._stored(name) or await self._store("tag", "--", image["name"], name)

    async def _built(self, build: Build, latest: str) -> Record:
        named = build.image and (
            await self._stored(build.image) or await self._from_engine(build.image)
        )
        if image := named or await self._stored(latest):
            return image
        remedy = f", or `cordon image import` it as {build.image}" if build.image else ""
        raise CordonError(
            f"images are to be prebuilt, but Cordon has none of {visible(str(build.context))}; "
            f"run once without `--sandbox-prebuilt`{remedy}"
        )

    async def _from_engine(self, name: str) -> Record | None:
        """An image that the task's own scripts have built or loaded. It goes by the engine's id,
        so that a new one under the old name is not missed."""
        if not self._engine or not (engine := self._find(self._engine)):
            return None
        words = [engine, *_ENGINES[self._engine], "--", name]
        done = await anyio.run_process(words, env=self.program.env, check=False)
        if done.returncode != 0 or not (found := re.search(rb"[0-9a-f]{64}", done.stdout)):
            return None
        copy = f"task/local:{found[0][:40].decode()}"
        with tempfile.TemporaryDirectory(prefix="cordon-") as folder:
            Path(folder, "Dockerfile").write_text(f"FROM {name}\n")
            words = [f"--engine={self._engine}", folder, copy]
            return await self._stored(copy) or await self._store("build", *words)

    async def _get(self, reference: Reference) -> Record:
        name = reference.name
        # This also checks the name, before any other program is given it.
        image = await self._stored(name)
        if reference.pull == "always" and not (image and image["builtin"]):
            return await self._store("pull", "--", name)
        if image := image or await self._from_engine(name):
            return image
        if reference.pull == "never":
            raise CordonError(
                f"the image {name} is not to be pulled, and neither Cordon nor "
                f"{self._engine or 'any engine'} has it; use `cordon image import`, or set "
                f"{ENGINE} to the engine that does"
            )
        logger.info("pulling %s, on the host", name)
        return await self._store("pull", "--", name)
