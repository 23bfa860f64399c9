"""One service in its sandbox: its set-up, its command and its health."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import anyio

from cordon_vm.compose.command import command_of, confines, idle_program
from cordon_vm.compose.health import await_health, effective_health
from cordon_vm.compose.plan import Service
from cordon_vm.errors import CordonError, Record, SandboxEnded
from cordon_vm.files import ENV
from cordon_vm.process import CommandOptions, Result
from cordon_vm.sandbox import AsyncSandbox
from cordon_vm.trust import visible

_INIT = "/dev/cordon-init"
_SETUP_TIMEOUT = 600
_LINES_SHOWN = 20
_SETTLE_SECONDS, _EMULATED_SETTLE_SECONDS = 10, 60


class ServiceFailed(CordonError):
    """A service could not be started, ended badly, or did not become healthy."""


def _last_lines(text: str) -> str:
    return "".join(f"\n  {visible(line)}" for line in text.splitlines()[-_LINES_SHOWN:])


def _account(result: Result) -> str:
    said = (result.stdout + result.stderr).decode(errors="replace")
    return visible(result.reason or f"status {result.exit_code}") + _last_lines(said)


@dataclass
class Member:
    """A service's sandbox. Its commands take `env`, `user` and `workdir`; None is the image's."""

    service: Service
    sandbox: AsyncSandbox
    image: Record
    job: int | None = None
    """Its command's number in the audit log."""
    stopped: bool = False
    _started: anyio.Event = field(default_factory=anyio.Event, repr=False)
    _healthy: anyio.Event = field(default_factory=anyio.Event, repr=False)

    @property
    def env(self) -> dict[str, str]:
        return self.service.env

    @property
    def user(self) -> str | None:
        return self.service.user

    @property
    def workdir(self) -> str | None:
        return self.service.workdir

    @property
    def ports(self) -> list[int]:
        return self.service.ports

    @property
    def defaults(self) -> CommandOptions:
        return {"env": self.env, "user": self.user, "cwd": self.workdir}

    async def ending(self, wait: bool = False) -> Record | None:
        """The audit record of its command's end."""
        if self.job is not None:
            async for record in self.sandbox.audit_events(follow=wait):
                if record["event"] == "exit" and record["job"] == self.job:
                    return record
        return None

    async def stop(self) -> None:
        """Ends this service alone."""
        self.stopped = True
        await self.sandbox.stop()

    async def _failed(self, cause: str) -> ServiceFailed:
        logs = "" if self.sandbox.result else _last_lines(await self.sandbox.logs())
        printed = f"\nit printed:{logs}" if logs else ""
        return ServiceFailed(f"the service {self.service.name} {cause}{printed}")

    async def check_command(self, wait: bool = False) -> None:
        ending = await self.ending(wait)
        if ending and ending["exit_code"] != 0:
            raise await self._failed(how_it_ended(ending))
        if wait and not ending and self.job is not None:
            raise ServiceFailed(f"the sandbox of the service {self.service.name} was killed")

    async def set_up(self, lines: list[str]) -> None:
        if not lines:
            return
        # The shell stops at the first step that fails, whose message then says which it was.
        script = "\n".join(["set -e", *lines])
        result = await self.sandbox.exec(
            script, user="0:0", cwd="/", env=ENV, timeout=_SETUP_TIMEOUT, limit=4096
        )
        if not result.ok:
            raise await self._failed(
                "could not be given its mounts and settings, which need `sh` and `mount` in its "
                f"image: {_account(result)}"
            )

    async def _probe(self, command: list[str], timeout: float) -> Result:
        await self.check_command()
        options: CommandOptions = {**self.defaults, "timeout": timeout}
        return await self.sandbox.exec(command, limit=4096, **options)

    async def start(self, members: Mapping[str, "Member"]) -> None:
        await self.set_up(self.service.setup)
        for name, condition in self.service.depends_on.items():
            other = members[name]
            await (other._healthy if condition == "service_healthy" else other._started).wait()
            if condition == "service_completed_successfully":
                await other.check_command(wait=True)
        if self.service.policy_file is None:
            await self._run()
        self._healthy.set()

    async def _spawn(self, command: list[str]) -> None:
        """A service runs on without an idle program that its image lacks, if nothing is lost."""
        service, idle = self.service, idle_program(command)
        is_needed = not idle or confines(service.options)
        if idle and idle != command[0] and not is_needed:
            search = [*command[:2], 'command -v "$0"', idle]
            options: CommandOptions = {**self.defaults, "cwd": "/"}
            if not (await self.sandbox.exec(search, limit=4096, **options)).ok:
                return
        try:
            options = {**self.defaults, "tty": service.tty}
            self.job = await self.sandbox.spawn(command, service=service.options, **options)
        except SandboxEnded:
            raise
        except CordonError as error:
            is_absent = str(error).startswith(f"{command[0]}: command not found")
            cause = "it is not in its image" if is_absent else visible(str(error))
            if is_needed or not is_absent:
                raise await self._failed(f"cannot run {visible(command[0])}: {cause}") from None

    async def _settle(self) -> None:
        """Tasks lean on Docker's slower start to have their servers listening."""
        bound = _EMULATED_SETTLE_SECONDS if self.sandbox.program.emulates else _SETTLE_SECONDS
        await self.sandbox.exec([_INIT, "settle", str(bound)], user="0:0", cwd="/")

    async def _make_workdir(self) -> None:
        """Only a service's command makes its folder, so one that ends at once stands in for it."""
        self.job = await self.sandbox.spawn([_INIT, "settle", "0"], service={}, **self.defaults)
        await self.ending(wait=True)
        self.job = None

    async def _run(self) -> None:
        command = command_of(self.service, self.image)
        health = effective_health(self.service.health, self.image)
        if command:
            await self._spawn(command)
        elif confines(self.service.options):
            raise await self._failed(
                "has limits, but no command to carry them; give it a `command`"
            )
        if self.workdir and self.job is None:
            await self._make_workdir()
        if command and not idle_program(command) and not health:
            await self._settle()
        self._started.set()
        if health and (last := await await_health(health, self._probe)):
            raise await self._failed(f"is unhealthy; its last check gave {_account(last)}")


def how_it_ended(ending: Record) -> str:
    return f"ended with status {ending['exit_code']} ({ending['outcome']})"
