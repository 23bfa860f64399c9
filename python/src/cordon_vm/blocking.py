"""The same client for programs that are not asynchronous.

Each call runs on one event loop in a thread of its own, so any thread may make it, also one that
has a loop running, as a notebook's has. Ctrl-C cancels the call.
"""

import asyncio
import functools
import os
import threading
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Sequence
from pathlib import Path
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, Unpack

import anyio

from .errors import Record
from .group import AsyncGroup
from .jobs import AsyncJob
from .launching import StartOptions
from .process import AsyncProcess, Chunk, Command, CommandOptions, ServiceOptions
from .program import Program, StrPath
from .sandbox import AsyncSandbox

A = TypeVar("A")
T = TypeVar("T")
P = ParamSpec("P")

_loops: dict[int, asyncio.AbstractEventLoop] = {}


def _loop() -> asyncio.AbstractEventLoop:
    """A child of os.fork has none of its parent's threads, so there is one for each process."""
    if os.getpid() not in _loops:
        made = asyncio.new_event_loop()
        if _loops.setdefault(os.getpid(), made) is made:
            threading.Thread(target=made.run_forever, name="cordon", daemon=True).start()
        else:
            made.close()
    return _loops[os.getpid()]


def _wait(work: Coroutine[Any, Any, T]) -> T:
    scopes: list[anyio.CancelScope] = []
    ended = threading.Event()

    async def run() -> T:
        try:
            with anyio.CancelScope() as scope:
                scopes.append(scope)
                return await work
            raise asyncio.CancelledError
        finally:
            ended.set()

    async def cancel() -> bool:
        """The loop takes calls in order, so work that has no scope yet was never handed over."""
        for scope in scopes:
            scope.cancel()
        return bool(scopes)

    # Ctrl-C may come while the work is being handed over.
    try:
        return asyncio.run_coroutine_threadsafe(run(), _loop()).result()
    finally:
        if not ended.is_set() and asyncio.run_coroutine_threadsafe(cancel(), _loop()).result():
            ended.wait()


def _iterate(items: AsyncIterator[T]) -> Iterator[T]:
    async def take() -> T | None:
        return await anext(items, None)

    while (item := _wait(take())) is not None:
        yield item


class _Wrapper(Generic[A]):
    _inner: A

    @classmethod
    def _around(cls, inner: A) -> Self:
        wrapper = cls.__new__(cls)
        wrapper._inner = inner
        return wrapper


def _blocking(
    method: Callable[Concatenate[A, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[_Wrapper[A], P], T]:
    def call(self: _Wrapper[A], /, *arguments: P.args, **keywords: P.kwargs) -> T:
        return _wait(method(self._inner, *arguments, **keywords))

    functools.update_wrapper(call, method)
    return call


class Process(_Wrapper[AsyncProcess]):
    """As AsyncProcess."""

    write = _blocking(AsyncProcess.write)
    close_stdin = _blocking(AsyncProcess.close_stdin)
    signal = _blocking(AsyncProcess.signal)
    resize = _blocking(AsyncProcess.resize)
    wait = _blocking(AsyncProcess.wait)
    __exit__ = _blocking(AsyncProcess.__aexit__)

    def __enter__(self) -> Self:
        _wait(self._inner.__aenter__())
        return self

    def __iter__(self) -> Iterator[Chunk]:
        return _iterate(self._inner)


class Job(int, _Wrapper[AsyncJob]):
    """As AsyncJob."""

    read = _blocking(AsyncJob.read)
    poll = _blocking(AsyncJob.poll)
    wait = _blocking(AsyncJob.wait)
    kill = _blocking(AsyncJob.kill)


class Sandbox(_Wrapper[AsyncSandbox]):
    """As AsyncSandbox."""

    def __init__(
        self,
        policy: StrPath | None = None,
        *,
        snapshot: StrPath | None = None,
        **options: Unpack[StartOptions],
    ) -> None:
        self._inner = AsyncSandbox(policy, snapshot=snapshot, **options)

    @classmethod
    def connect(cls, name: str, *, program: Program | None = None) -> Self:
        return cls._around(_wait(AsyncSandbox.connect(name, program=program)))

    @property
    def entry(self) -> Record:
        return self._inner.entry

    @property
    def name(self) -> str:
        return self._inner.name

    @property
    def audit_log(self) -> Path:
        return self._inner.audit_log

    @property
    def result(self) -> Record | None:
        return self._inner.result

    keep = _blocking(AsyncSandbox.keep)
    stop = _blocking(AsyncSandbox.stop)
    wait = _blocking(AsyncSandbox.wait)
    is_running = _blocking(AsyncSandbox.is_running)
    check_alive = _blocking(AsyncSandbox.check_alive)
    exec = _blocking(AsyncSandbox.exec)
    read_file = _blocking(AsyncSandbox.read_file)
    write_file = _blocking(AsyncSandbox.write_file)
    copy_in = _blocking(AsyncSandbox.copy_in)
    copy_out = _blocking(AsyncSandbox.copy_out)
    snapshot = _blocking(AsyncSandbox.snapshot)
    checkpoint = _blocking(AsyncSandbox.checkpoint)
    rollback = _blocking(AsyncSandbox.rollback)
    diff = _blocking(AsyncSandbox.diff)
    open_egress = _blocking(AsyncSandbox.open_egress)
    close_egress = _blocking(AsyncSandbox.close_egress)
    pause = _blocking(AsyncSandbox.pause)
    resume = _blocking(AsyncSandbox.resume)
    expire = _blocking(AsyncSandbox.expire)
    logs = _blocking(AsyncSandbox.logs)
    __exit__ = _blocking(AsyncSandbox.__aexit__)

    def start(self) -> Self:
        _wait(self._inner.start())
        return self

    def __enter__(self) -> Self:
        return self.start()

    def stream(
        self,
        command: Command,
        *,
        input: str | bytes | None = None,
        stdin: bool = False,
        **options: Unpack[CommandOptions],
    ) -> Process:
        return Process._around(self._inner.stream(command, input=input, stdin=stdin, **options))

    def spawn(
        self,
        command: Command,
        *,
        service: ServiceOptions | None = None,
        **options: Unpack[CommandOptions],
    ) -> Job:
        return self.job(_wait(self._inner.spawn(command, service=service, **options)))

    def job(self, number: int) -> Job:
        job = Job(number)
        job._inner = self._inner.job(number)
        return job

    def fork(
        self,
        count: int = 1,
        *,
        tag: str | None = None,
        same_shares: bool = False,
        stay: bool = False,
    ) -> list[Self]:
        forks = _wait(self._inner.fork(count, tag=tag, same_shares=same_shares, stay=stay))
        return [self._around(fork) for fork in forks]

    def audit_events(self, *, follow: bool = False) -> Iterator[Record]:
        return _iterate(self._inner.audit_events(follow=follow))


class Group(_Wrapper[AsyncGroup]):
    """As AsyncGroup."""

    def __init__(self, policies: Sequence[StrPath], **options: Unpack[StartOptions]) -> None:
        self._inner = AsyncGroup(policies, **options)

    @property
    def members(self) -> dict[str, Sandbox]:
        return {stem: Sandbox._around(member) for stem, member in self._inner.members.items()}

    def __getitem__(self, stem: str) -> Sandbox:
        return self.members[stem]

    def fork(
        self,
        count: int = 1,
        *,
        tag: str | None = None,
        same_shares: bool = False,
        stay: bool = False,
    ) -> list[Self]:
        forks = _wait(self._inner.fork(count, tag=tag, same_shares=same_shares, stay=stay))
        return [self._around(fork) for fork in forks]

    checkpoint = _blocking(AsyncGroup.checkpoint)
    rollback = _blocking(AsyncGroup.rollback)
    keep = _blocking(AsyncGroup.keep)
    stop = _blocking(AsyncGroup.stop)
    __exit__ = _blocking(AsyncGroup.__aexit__)

    def start(self) -> Self:
        _wait(self._inner.start())
        return self

    def __enter__(self) -> Self:
        return self.start()
