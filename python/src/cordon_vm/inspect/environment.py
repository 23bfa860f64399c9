"""Inspect's SandboxEnvironment, on one service of a sample."""

import errno
import os
import posixpath
import shlex
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Literal, overload

import anyio
from inspect_ai.util import (
    ExecResult,
    OutputLimitExceededError,
    SandboxConnection,
    SandboxEnvironment,
    SandboxEnvironmentLimits,
    SandboxTimeoutError,
    SandboxUnavailableError,
    SandboxUserUnsupportedError,
    sandboxenv,
)

from .. import compose, files
from ..errors import CordonError, NoSuchUser, SandboxEnded
from ..grading import Tampered
from ..program import Program
from ..sandbox import AsyncSandbox
from .config import Config
from .results import not_run, translate
from .samples import Run, Sample, stop_kept

POLLING_INTERVAL = 0.1
COMMANDS_AT_ONCE = 128  # half of what a sandbox takes
SANDBOXES_PER_CPU = 4
MEMORY_PER_SANDBOX = 1 << 30
SUPERVISOR_PATIENCE = 120
LOGIN = "command -v bash >/dev/null && exec bash -l; exec sh -l"

_run = Run()


class CordonSandboxEnvironment(SandboxEnvironment):
    def __init__(self, sample: Sample, name: str) -> None:
        super().__init__()
        self._sample, self._name = sample, name
        member = self._member
        self._workdir: str = member.workdir or member.image["workdir"] or "/"
        self._turns = anyio.Semaphore(COMMANDS_AT_ONCE)

    @property
    def _member(self) -> compose.Member:
        room = self._sample.room
        return (room.project if room else self._sample.project).members[self._name]

    @property
    def sandbox(self) -> AsyncSandbox:
        """For what Inspect has no word for: snapshots, forks, egress switches, audit events."""
        return self._member.sandbox

    async def finish(self) -> Mapping[str, Path]:
        """Stops the sample's sandboxes now, and returns where each of their [output]s lies."""
        await _run.stop(self._sample)
        if error := self._sample.unnoticed_loss():
            raise error
        return self._sample.outputs

    @classmethod
    def config_files(cls) -> list[str]:
        return list(compose.CONFIG_FILES)

    @classmethod
    def is_docker_compatible(cls) -> bool:
        return True

    @classmethod
    def default_concurrency(cls) -> int:
        """A sandbox mostly waits for the model, and takes only the memory that it touches."""
        cpus = 1 if Program().emulates else len(os.sched_getaffinity(0))
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        return max(1, min(SANDBOXES_PER_CPU * cpus, memory // MEMORY_PER_SANDBOX))

    def default_polling_interval(self) -> float:
        return POLLING_INTERVAL

    @classmethod
    async def task_init(cls, task_name: str, config: Config) -> None:
        await _run.prepare(config)

    @classmethod
    async def sample_init(
        cls, task_name: str, config: Config, metadata: dict[str, str]
    ) -> dict[str, SandboxEnvironment]:
        sample = await _run.start(task_name, config, metadata)
        return {name: cls(sample, name) for name in sample.project.members}

    @classmethod
    async def sample_cleanup(
        cls,
        task_name: str,
        config: Config,
        environments: dict[str, SandboxEnvironment],
        interrupted: bool,
    ) -> None:
        for environment in list(environments.values())[:1]:
            sample = environment.as_type(cls)._sample
            await _run.stop(sample)
            error = None if interrupted else sample.unnoticed_loss()
            await sample.give_receipt()
            if error:
                raise error

    @classmethod
    async def task_cleanup(cls, task_name: str, config: Config, cleanup: bool) -> None:
        await _run.finish(cleanup)

    @classmethod
    async def cli_cleanup(cls, id: str | None) -> None:
        await stop_kept(id)

    @asynccontextmanager
    async def _turn(self, timeout: float | None) -> AsyncIterator[None]:
        """Around each request: it makes Cordon's own failures Inspect's."""
        try:
            await self._sample.enter_room()
            async with self._turns:
                with anyio.move_on_after(timeout and timeout + SUPERVISOR_PATIENCE) as patience:
                    yield
        except SandboxEnded as ended:
            raise self._sample.lose(ended) from None
        except Tampered:
            raise
        except NoSuchUser as error:
            raise SandboxUserUnsupportedError(str(error)) from None
        except CordonError as error:
            raise SandboxUnavailableError(str(error)) from None
        if patience.cancelled_caught:
            raise SandboxTimeoutError(f"{self.sandbox.name} did not answer", reason="no_response")

    def _user(self, user: str | None) -> str | None:
        """An image need not have root in its /etc/passwd, nor that file."""
        user = user or self._member.user
        return "0" if user == "root" else user

    async def _is_no_folder(self, path: str) -> bool:
        """Cordon would make it, where Docker refuses to run the command."""
        test = ["/bin/sh", "-c", '[ -d "$1" ]', "sh", path]
        return (await self.sandbox.exec(test, cwd="/", user="0", limit=0)).exit_code == 1

    async def exec(
        self,
        cmd: list[str],
        input: str | bytes | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        user: str | None = None,
        timeout: int | None = None,
        timeout_retry: bool = True,
        concurrency: bool = True,
    ) -> ExecResult[str]:
        folder = posixpath.join(self._workdir, cwd) if cwd else self._workdir
        async with self._turn(timeout or None):
            if folder not in ("/", self._workdir) and await self._is_no_folder(folder):
                return not_run(126, f"cannot use {folder} as the working folder: no such folder")
            try:
                result = await self.sandbox.exec(
                    cmd,
                    input=input,
                    cwd=folder,
                    env={**self._member.env, **(env or {})},
                    user=self._user(user),
                    timeout=timeout or None,
                    limit=SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE,
                )
            except NoSuchUser as error:
                return not_run(1, str(error))
        return translate(result, cmd[0], timeout)

    @asynccontextmanager
    async def _file(self, file: str, user: str | None) -> AsyncIterator[str]:
        """Yields its whole path. Errors name it as the caller did."""
        if user == "":
            raise SandboxUserUnsupportedError("the user is empty; give a name, a number or None")
        try:
            async with self._turn(files.FILE_TIMEOUT):
                yield posixpath.join(self._workdir, file)
        except OSError as error:
            if error.filename:
                error.filename = file
            raise

    async def write_file(
        self, file: str, contents: str | bytes, *, user: str | None = None
    ) -> None:
        async with self._file(file, user) as path:
            await self.sandbox.write_file(path, contents, user=self._user(user))

    @overload
    async def read_file(
        self, file: str, text: Literal[True] = True, *, user: str | None = None
    ) -> str: ...

    @overload
    async def read_file(
        self, file: str, text: Literal[False], *, user: str | None = None
    ) -> bytes: ...

    async def read_file(
        self, file: str, text: bool = True, *, user: str | None = None
    ) -> str | bytes:
        limits = SandboxEnvironmentLimits
        async with self._file(file, user) as path:
            try:
                content = await files.read(
                    self.sandbox.stream,
                    path,
                    self._user(user),
                    limits.MAX_READ_FILE_SIZE,
                    needs_read_bit=user is None,
                )
            except OSError as error:
                if error.errno == errno.EFBIG:
                    raise OutputLimitExceededError(limits.MAX_READ_FILE_SIZE_STR, None) from None
                raise
        return content.decode() if text else content

    async def connection(self, *, user: str | None = None) -> SandboxConnection:
        box, user = self.sandbox, self._user(user)
        if not await box.is_running():
            raise ConnectionError(f"the sandbox {box.name} has ended")
        home = box.program.env.get("CORDON_HOME")
        words = [
            *(["env", f"CORDON_HOME={home}"] if home else []),
            box.program.path,
            *["--emulate"] * box.program.emulates,
            *("exec", "-it", f"--workdir={self._workdir}"),
            *([f"--user={user}"] if user else []),
            *(f"--env={name}={value}" for name, value in self._member.env.items()),
            *(box.name, "--", "/bin/sh", "-c", LOGIN),
        ]
        return SandboxConnection(type="cordon", command=shlex.join(words), container=box.name)


sandboxenv(name="cordon")(CordonSandboxEnvironment)
