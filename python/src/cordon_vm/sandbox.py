"""One sandbox, for asynchronous programs."""

import json
import math
import os
import posixpath
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, closing
from pathlib import Path
from typing import Self, Unpack

import anyio

from . import files
from .control import Connection
from .errors import CordonError, NoSuchUser, Record, SandboxEnded, Tripwire
from .jobs import AsyncJob
from .launching import StartOptions, flags_of, fork_words, variables_file
from .process import (
    OUTPUT_LIMIT,
    AsyncProcess,
    Command,
    CommandOptions,
    Result,
    ServiceOptions,
    describe,
)
from .program import Program, StrPath
from .tether import Tether, launch

FOLLOW_INTERVAL = 0.05


class AsyncSandbox:
    """A microVM under a policy file, or the empty policy; with `snapshot`, restored from one.

    `async with` starts it if need be, and stops it. Unless it is to stay, it also ends when this
    process does, however that happens.
    """

    def __init__(
        self,
        policy: StrPath | None = None,
        *,
        snapshot: StrPath | None = None,
        **options: Unpack[StartOptions],
    ) -> None:
        flags = flags_of([] if policy is None else [policy], options)
        self._words = ["start", *flags]
        if snapshot is not None:
            self._words = ["restore", *flags, "--", os.fspath(snapshot)]
        self._variables = variables_file(options)
        self._stay = options.get("stay", False)
        self._entry: Record | None = None
        self._tether: Tether | None = None
        self._end_was_raised = False
        self._stopping = anyio.Lock()
        self.program = options.get("program") or Program()
        self.result: Record | None = None
        """How the sandbox ended, once that is known."""

    @classmethod
    def _adopt(cls, program: Program, entry: Record, tether: Tether | None, stay: bool) -> Self:
        sandbox = cls(program=program, stay=stay)
        sandbox._entry, sandbox._tether = entry, tether
        return sandbox

    @classmethod
    async def connect(cls, name: str, *, program: Program | None = None) -> Self:
        """A sandbox that is running already. Only `stop` ends it."""
        program = program or Program()
        for entry in await program.sandboxes():
            if entry["name"] == name and "socket" in entry:
                return cls._adopt(program, entry, None, stay=True)
        raise CordonError(f"no sandbox named {name} is ready; `cordon ls` lists those there are")

    @property
    def entry(self) -> Record:
        """What `cordon ls --json` said of it when it was ready."""
        if self._entry is None:
            raise CordonError("the sandbox has not been started; use `with`, or call `start`")
        return self._entry

    @property
    def name(self) -> str:
        return str(self.entry["name"])

    @property
    def audit_log(self) -> Path:
        return Path(self.entry["audit_log"])

    async def start(self) -> Self:
        if self._entry is None:
            self._tether, (self._entry,) = await launch(
                self.program, self._words, 1, self._stay, self._variables
            )
        return self

    async def keep(self) -> None:
        """From now on, as if it had been started with `stay`."""
        self._stay = True
        if self._tether:
            await self._tether.keep(self.name)

    async def stop(self) -> Record:
        """Ends it, and copies its outputs; returns its result, also if it had ended already.

        An incomplete output is an error, unless a SandboxEnded has said why.
        """
        result = await self._collect()
        for output in result.get("outputs") or ():
            if not output["complete"] and not self._end_was_raised:
                raise CordonError(f"[output {output['name']}] is incomplete: {output['reason']}")
        return result

    async def wait(self) -> Record:
        """Its result, once something else has ended it."""
        if self.result is None:
            with closing(self._connect()) as connection:
                await connection.await_answer()
        return await self._collect()

    async def __aenter__(self) -> Self:
        return await self.start()

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if not self._stay:
            await (self._collect() if kind else self.stop())

    async def exec(
        self,
        command: Command,
        *,
        input: str | bytes | None = None,
        limit: int = OUTPUT_LIMIT,
        **options: Unpack[CommandOptions],
    ) -> Result:
        """Runs a command to its end, and keeps the last `limit` bytes of each stream.

        The command's failure, time limit or lack of memory is in the result. The sandbox's end is
        a SandboxEnded. Cancelling kills the command's whole tree.
        """
        async with self.stream(command, input=input, **options) as process:
            return await process.wait(limit)

    def stream(
        self,
        command: Command,
        *,
        input: str | bytes | None = None,
        stdin: bool = False,
        **options: Unpack[CommandOptions],
    ) -> AsyncProcess:
        """A command to use with `async with`. With `stdin`, it can be written to."""
        return AsyncProcess(self._connect, self._judge, describe(command, options), input, stdin)

    async def spawn(
        self,
        command: Command,
        *,
        service: ServiceOptions | None = None,
        **options: Unpack[CommandOptions],
    ) -> AsyncJob:
        """Starts a command that needs nobody to wait for it, and whose output goes to `logs`.

        With `service`, even an empty one, it is PID 1 to itself and to every later command.
        """
        fields = {**describe(command, options), "detach": True}
        if service is not None:
            fields["service"] = service
        return self.job((await self._ask("exec", fields))["job"])

    def job(self, number: int) -> AsyncJob:
        """A command that was spawned earlier, perhaps by another process."""
        return AsyncJob(number, self._ask)

    async def read_file(
        self, path: str, *, user: str | int | None = None, limit: int = files.FILE_LIMIT
    ) -> bytes:
        """Fails as `open` would for that user, and with EFBIG past `limit`."""
        return await files.read(self.stream, path, user, limit)

    async def write_file(
        self, path: str, content: str | bytes, *, user: str | int | None = None
    ) -> None:
        """Makes the folders above it. Fails as `open` would for that user."""
        await files.write(self.stream, path, content, user)

    async def copy_in(self, source: StrPath, path: str, *, owner: str | None = None) -> Record:
        """A file or a folder, as with `cordon cp`."""
        flags = [] if owner is None else [f"--owner={owner}"]
        return await self._report("cp", *flags, "--", _on_host(source), self._in_guest(path))

    async def copy_out(self, path: str, target: StrPath, *, limit: int | None = None) -> Record:
        flags = [] if limit is None else [f"--size={limit}B"]
        return await self._report("cp", *flags, "--", self._in_guest(path), _on_host(target))

    async def snapshot(self, file: StrPath) -> Record:
        """Returns the file's `path`, `sha256` and `bytes`."""
        return await self._report("snapshot", "--", self.name, file)

    async def checkpoint(self, tag: str | None = None) -> str:
        """Keeps this moment in the store, and returns its tag."""
        tags = [] if tag is None else [tag]
        return str((await self._report("checkpoint", "--", self.name, *tags))["tag"])

    async def rollback(self, tag: str) -> None:
        """Puts it back at a checkpoint. That undoes no tripwire, closed rule or spent budget."""
        await self._report("rollback", "--", self.name, tag)

    async def diff(self, against: str | None = None) -> list[Record]:
        """What it has changed on its disk since its start, or since a checkpoint."""
        flags = [] if against is None else [f"--against={against}"]
        return list((await self._report("diff", *flags, "--", self.name))["changes"])

    async def fork(
        self,
        count: int = 1,
        *,
        tag: str | None = None,
        same_shares: bool = False,
        stay: bool = False,
    ) -> list[Self]:
        """Running copies of it, or of a checkpoint. Either all of them start, or none is left."""
        await self.check_alive()
        words = fork_words(self.name, count, tag, same_shares)
        tether, entries = await launch(self.program, words, max(count, 1), stay)
        return [self._adopt(self.program, entry, tether, stay) for entry in entries]

    async def open_egress(self, rule: str) -> None:
        await self._ask("egress", {"rule": rule, "open": True})

    async def close_egress(self, rule: str) -> None:
        await self._ask("egress", {"rule": rule, "open": False})

    async def pause(self) -> None:
        await self._ask("pause", {})

    async def resume(self) -> None:
        await self._ask("resume", {})

    async def expire(self, seconds: float | None, *, pause: bool = False) -> None:
        """Has it end, or pause, that long from now, even if this process is gone. None cancels."""
        after = None if seconds is None else math.ceil(max(seconds, 0) * 1000)
        await self._ask("expire", {"after_ms": after, "pause": pause})

    async def logs(self) -> str:
        """What `cordon logs` prints."""
        return await self.program.run("logs", self.name)

    async def audit_events(self, *, follow: bool = False) -> AsyncGenerator[Record, None]:
        """Its audit records so far, or with `follow` until it has ended. Not its group's others."""
        with self.audit_log.open("rb") as log:
            line = b""
            while True:
                follow = follow and await self.is_running()
                while (line := line + log.readline()).endswith(b"\n"):
                    record, line = json.loads(line), b""
                    if record.get("sandbox", self.name) == self.name:
                        yield record
                        if record["event"] == "end":
                            return
                if not follow:
                    return
                await anyio.sleep(FOLLOW_INTERVAL)

    async def start_record(self) -> Record:
        """All that it was given, as its audit log has that."""
        async with aclosing(self.audit_events()) as records:
            return await anext(records)

    async def is_running(self) -> bool:
        """Whether it has not ended. One that is paused has not."""
        # A supervisor refuses an empty request, and logs nothing.
        with closing(Connection(self.program, self.entry["socket"])) as connection:
            await connection.send({})
            return self.result is None and await connection.await_answer() is not None

    def _in_guest(self, path: str) -> str:
        return f"{self.name}:{posixpath.join('/', path)}"

    def _connect(self, streams: Sequence[int] = ()) -> Connection:
        if self.result is not None:
            raise self._ended(self.result)
        return Connection(self.program, self.entry["socket"], streams)

    async def _exchange(self, request: str, fields: Record) -> Record | None:
        with closing(self._connect()) as connection:
            await connection.request(request, fields)
            return await connection.await_answer(until_hang_up=request == "stop")

    async def _ask(self, request: str, fields: Record) -> Record:
        return await self._accept(await self._exchange(request, fields))

    async def _accept(self, answer: Record | None) -> Record:
        if answer and answer["ok"]:
            return answer
        ending = tuple(f"the sandbox {self.name} is {state}" for state in ("gone", "ending"))
        if answer and not answer["error"].startswith(ending):
            raise _refusal(answer["error"])
        raise self._ended(await self._collect())

    async def check_alive(self) -> None:
        """Raises SandboxEnded if it has ended."""
        if not await self.is_running():
            raise self._ended(await self._collect())

    async def _report(self, verb: str, *words: StrPath) -> Record:
        """The command goes by name, and one that has ended may have left its name to another."""
        await self.check_alive()
        try:
            report: Record = json.loads(await self.program.run(verb, "--json", *words))
        except CordonError:
            await self.check_alive()
            raise
        return report

    async def _judge(self, answer: Record | None, request: Record) -> Record:
        """A command's result, if its ending was its own."""
        record: Record = (await self._accept(answer))["result"]
        outcome = record["outcome"]
        is_overdue = record["timings"]["command_ms"] >= request.get("timeout_ms", float("inf"))
        if outcome in ("exited", "signaled", "out_of_memory"):
            return record
        if outcome == "timeout" and is_overdue:
            return record
        if outcome == "stopped" and record["signal"] != 9:
            return {**record, "outcome": "signaled"}
        if outcome == "error" and (record["reported_by"] == "guest" or await self.is_running()):
            raise _refusal(record["reason"])
        raise self._ended(await self._collect())

    def _ended(self, result: Record) -> SandboxEnded:
        self._end_was_raised = True
        kind = Tripwire if result["outcome"] == "tripwire" else SandboxEnded
        return kind(self.name, result)

    async def _collect(self) -> Record:
        """Ends it if it has not ended, and learns how it did."""
        with anyio.CancelScope(shield=True):
            async with self._stopping:
                if self.result is None:
                    answer = await self._exchange("stop", {})
                    self.result = (answer or {}).get("result") or await self._collect_remains()
                    if self._tether:
                        await self._tether.forget(self.name)
        assert self.result is not None
        return self.result

    async def _collect_remains(self) -> Record:
        entries = await self.program.sandboxes()
        if any(entry.get("socket") == self.entry["socket"] for entry in entries):
            done = await self.program.call("stop", "--json", self.name)
            if done.stdout:
                result: Record = json.loads(done.stdout)
                return result
        # Somebody else has stopped it, or the emulated host.
        async for record in self.audit_events():
            if record["event"] == "end":
                return {**record, "audit_log": str(self.audit_log)}
        reason = "it was killed, and its outputs are lost"
        return {"outcome": "error", "reason": reason, "audit_log": str(self.audit_log)}


def _refusal(reason: str) -> CordonError:
    is_user = reason.startswith(("the image has no user named", "the image has no group named"))
    return (NoSuchUser if is_user else CordonError)(reason)


def _on_host(path: StrPath) -> str:
    """`cordon cp` takes it for the host's whatever colons it has. A last `/.` is kept."""
    return os.path.join(".", path)
