"""A task's images, built or pulled once. Both happen on the host, outside any sandbox."""

import fcntl
import hashlib
import json
import os
import posixpath
import re
import shutil
import stat
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import anyio

from cordon_vm.errors import CordonError, Record
from cordon_vm.program import Program, logger, own_words
from cordon_vm.trust import TaskRefused, read_file, visible

# In the order in which `cordon image build` prefers them, with the way to learn an image's id.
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


@dataclass(frozen=True)
class Build:
    context: Path
    dockerfile: Path | str
    """A file, or the text itself."""
    arguments: tuple[tuple[str, str], ...] = ()
    target: str | None = None
    no_cache: bool = False


Source = Reference | Build


def _ignored(build: Build) -> set[str]:
    """The paths that every engine leaves out. To hash too much costs only a needless build."""
    rivals = [build.context / ".containerignore"]
    if isinstance(build.dockerfile, Path):
        rivals += [Path(f"{build.dockerfile}.{kind}ignore") for kind in ("docker", "container")]
    path = build.context / ".dockerignore"
    if any(map(os.path.lexists, rivals)) or not path.is_file():
        return set()
    lines = [line.strip() for line in os.fsdecode(read_file(path)).split("\n")]
    if any(line.startswith("!") for line in lines):
        return set()
    plain = (line for line in lines if re.fullmatch(r"[\w./-]+", line))
    return {posixpath.normpath(line).lstrip("/") for line in plain} - {".dockerignore"}


def _entries(context: Path, ignored: set[str]) -> Iterator[tuple[str, int, str]]:
    """Each entry's path, mode and content. No link is followed."""
    for folder, folders, files in os.walk(context):
        for name in sorted(folders + files):
            path = os.path.join(folder, name)
            relative, mode, content = os.path.relpath(path, context), os.lstat(path).st_mode, ""
            if relative in ignored:
                folders[:] = (one for one in folders if one != name)
                continue
            if stat.S_ISLNK(mode):
                content = os.readlink(path)
            elif stat.S_ISREG(mode) and os.access(path, os.R_OK):
                with open(path, "rb") as file:
                    content = hashlib.file_digest(file, "sha256").hexdigest()
            yield relative, mode, content
        folders.sort()


def content_name(build: Build) -> str:
    """The name in the store. It depends on what is built from, and not on where that lies."""
    if not build.context.is_dir():
        raise TaskRefused(f"the build's context, {build.context}, is not a folder")
    text = build.dockerfile
    if isinstance(text, Path):
        if text.suffix == ".in":
            # Buildah gives such a file to cpp, whose #include reads any file of the host.
            raise TaskRefused(f"{text}: Cordon builds no Dockerfile named *.in; rename it")
        text = os.fsdecode(read_file(text))
    digest = hashlib.sha256(json.dumps([text, build.arguments, build.target]).encode())
    try:
        for entry in _entries(build.context, _ignored(build)):
            digest.update(json.dumps(entry).encode())
    except OSError as error:
        raise CordonError(visible(f"cannot read {error.filename}: {error.strerror}")) from None
    return f"task/built:{digest.hexdigest()[:40]}"


class Images:
    """Finds each source's image, and remembers it: all of a run's samples then get the same one.

    With `rebuild`, a build goes to the engine even if the store has its content's image.
    """

    def __init__(self, program: Program | None = None, *, rebuild: bool = False) -> None:
        self.program = program or Program()
        self._rebuild = rebuild
        self._known: dict[Source, Record] = {}
        self._engine = self.program.env.get("CORDON_BUILD_ENGINE") or next(
            filter(self._find, _ENGINES), None
        )
        if self._engine and self._engine not in _ENGINES:
            raise CordonError(f"CORDON_BUILD_ENGINE takes {', '.join(_ENGINES)}")

    async def get(self, source: Source) -> Record:
        """The image, as `cordon image ls --json` describes it."""
        if source not in self._known:
            if isinstance(source, Build):
                name = await anyio.to_thread.run_sync(content_name, source)
            else:
                name = source.name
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

    async def _build(self, build: Build, name: str) -> Record:
        if not (self._rebuild or build.no_cache) and (image := await self._stored(name)):
            return image
        logger.info("building %s, on the host", visible(str(build.context)))
        flags = [f"--build-arg={key}={value}" for key, value in build.arguments]
        flags += [f"--target={build.target}"] if build.target else []
        flags += [f"--engine={self._engine}"] if self._engine else []
        flags += ["--no-cache"] if build.no_cache else []
        with tempfile.TemporaryDirectory(prefix="cordon-") as scratch:
            file = build.dockerfile
            if isinstance(file, str):
                (written := Path(scratch, "Dockerfile")).write_text(file)
                file = written
            return await self._store("build", f"--file={file}", *flags, str(build.context), name)

    async def _from_engine(self, name: str) -> Record | None:
        """An image that the task's own scripts have built or loaded. It goes by the engine's id,
        so that a new one under the old name is not missed."""
        if not self._engine or not (engine := self._find(self._engine)):
            return None
        words = [engine, *_ENGINES[self._engine], "--", name]
        done = await anyio.run_process(words, env=self.program.env, check=False)
        if done.returncode != 0 or not (found := re.search(rb"[0-9a-f]{64}", done.stdout)):
            return None
        with tempfile.TemporaryDirectory(prefix="cordon-") as empty:
            build = Build(Path(empty), f"FROM {name}\n")
            return await self._build(build, f"task/local:{found[0][:40].decode()}")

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
                "CORDON_BUILD_ENGINE to the engine that does"
            )
        logger.info("pulling %s, on the host", name)
        return await self._store("pull", "--", name)
