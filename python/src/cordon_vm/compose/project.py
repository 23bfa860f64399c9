"""Brings a plan up as a group of sandboxes, and down again."""

import re
import tempfile
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import anyio

from cordon_vm.compose import folders
from cordon_vm.compose.health import effective_health
from cordon_vm.compose.member import Member, ServiceFailed, how_it_ended
from cordon_vm.compose.plan import Plan
from cordon_vm.errors import CordonError, Record
from cordon_vm.group import AsyncGroup
from cordon_vm.images import Images
from cordon_vm.launching import StartOptions
from cordon_vm.program import StrPath, logger
from cordon_vm.sandbox import AsyncSandbox
from cordon_vm.trust import SETTING, visible

NO_INTERNET = (
    "Docker would give this task the internet, and Cordon gives it none. A task asks for what it "
    f"needs with `egress` under a service's `x-cordon`, and you grant that with {SETTING}."
)
_ALLOW_HINT = "That is a bind: put the pattern under `allow` in its service's `x-cordon`."

_said: set[str] = set()

Furnisher = Callable[[AsyncSandbox], Awaitable[None]]


@dataclass
class Project:
    """A plan that is up. `members` has the default service first."""

    group: AsyncGroup
    members: dict[str, Member]
    plan: Plan
    own_folder: Path | None = None
    """Holds its shared volumes, and its copies of the task's files."""
    spare_folder: Path | None = None
    """What to remove at its end."""

    async def start_afresh(self, labels: Mapping[str, str], furnish: Furnisher) -> "Project":
        """The same plan on the same images and volumes. Its outputs are thrown away."""
        first = next(iter(self.members.values())).sandbox
        spare = Path(tempfile.mkdtemp(prefix="cordon-outputs-"))
        services = self.plan.services.values()
        options: StartOptions = {
            "labels": first.entry["labels"] | dict(labels),
            "outputs": {key: spare / key for service in services for key in service.outputs},
            "program": first.program,
        }
        found = {name: member.image for name, member in self.members.items()}
        return await _bring_up(self.plan, found, self.own_folder, spare, options, furnish)

    async def fork(self) -> "Project":
        """Its services go on in the copy, which has the same volumes."""
        for name, member in self.members.items():
            if member.service.lost_in_fork and not member.stopped:
                raise ServiceFailed(
                    f"the service {name} cannot be forked: the fork would lose its mount at "
                    f"{visible(member.service.lost_in_fork[0])}, which is inside a shared folder; "
                    "mount it elsewhere"
                )
        [group] = await self.group.fork(same_shares=True)
        stems = dict(zip(self.members, self.group.members, strict=True))
        members = {
            name: replace(member, sandbox=group[stems[name]], job=None)
            for name, member in self.members.items()
            if not member.stopped
        }
        try:
            for member in members.values():
                await member.set_up(member.service.fork_setup)
        except BaseException as error:
            await group.__aexit__(type(error))
            raise
        return Project(group, members, self.plan, self.own_folder)

    async def failures(self) -> dict[str, str]:
        """The services whose commands have ended badly, other than by being stopped."""
        endings = {name: await member.ending() for name, member in self.members.items()}
        return {
            name: how_it_ended(ending)
            for name, ending in endings.items()
            if ending and ending["exit_code"] != 0 and ending["outcome"] != "stopped"
        }

    async def check_sandboxes(self) -> None:
        """Raises SandboxEnded for one that has ended by itself."""
        for member in self.members.values():
            if not member.stopped:
                await member.sandbox.check_alive()

    async def down(self) -> None:
        """Stops every sandbox, even if it is cancelled."""
        with anyio.CancelScope(shield=True):
            running = any(member.sandbox.result is None for member in self.members.values())
            try:
                for name, how in (await self.failures()).items() if running else ():
                    logger.warning("the service %s had %s", name, how)
            finally:
                await self.group.stop()
                await anyio.to_thread.run_sync(folders.remove, self.spare_folder)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.down()


async def prepare(plan: Plan, images: Images) -> dict[str, Record]:
    """Builds or pulls what the plan needs. Returns each service's image."""
    found = {name: await images.get(service.source) for name, service in plan.services.items()}
    for service in plan.services.values():
        for name, condition in service.depends_on.items():
            health = effective_health(plan.services[name].health, found[name])
            if condition == "service_healthy" and not health:
                raise ServiceFailed(
                    f"{service.name} waits for {name} to be healthy, which has no `healthcheck`"
                )
    return found


def _say_once(plan: Plan) -> None:
    cut_off = any(
        one.docker_gives_internet and not one.has_egress for one in plan.services.values()
    )
    for note in [NO_INTERNET] * cut_off + plan.notes:
        if note not in _said:
            _said.add(note)
            logger.warning("%s: %s", visible(plan.origin), note)


async def _start_services(members: dict[str, Member]) -> None:
    try:
        async with anyio.create_task_group() as tasks:
            for member in members.values():
                tasks.start_soon(member.start, members)
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    for member in members.values():
        await member.check_command()


async def _start_group(
    plan: Plan, found: dict[str, Record], own_folder: Path | None, options: StartOptions
) -> AsyncGroup:
    with tempfile.TemporaryDirectory(prefix="cordon-") as folder:
        files, image = [], None
        for service in plan.services.values():
            files.append(service.policy_file or Path(folder, f"{service.name}.ini"))
            if service.policy_file:
                image = found[service.name]["name"]
            else:
                files[-1].write_text(
                    service.policy(found[service.name]["name"], own_folder), "utf-8"
                )
        group = AsyncGroup(files, **options | {"image": image})
        try:
            await group.start()
        except CordonError as error:
            if re.search(r"\[(input|share) bind-", str(error)) and "`allow = " in str(error):
                raise CordonError(f"{error}\n{_ALLOW_HINT}") from None
            raise
    return group


async def _bring_up(
    plan: Plan,
    found: dict[str, Record],
    own_folder: Path | None,
    spare_folder: Path | None,
    options: StartOptions,
    furnish: Furnisher | None = None,
    keep: bool = False,
) -> Project:
    try:
        group = await _start_group(plan, found, own_folder, options)
    except BaseException:
        folders.remove(spare_folder)
        raise
    sandboxes = zip(plan.services.items(), group.members.values(), strict=True)
    members = {key: Member(service, box, found[key]) for (key, service), box in sandboxes}
    try:
        if furnish:
            for box in group.members.values():
                await furnish(box)
        await _start_services(members)
        if keep:
            await group.keep()
    except BaseException as error:
        await group.__aexit__(type(error))
        folders.remove(spare_folder)
        raise
    return Project(group, members, plan, own_folder, spare_folder)


async def up(
    plan: Plan,
    images: Images | None = None,
    *,
    name: str | None = None,
    labels: Mapping[str, str] | None = None,
    outputs: Mapping[str, StrPath] | None = None,
    keep: bool = False,
) -> Project:
    """Returns once every command is started and every health check has passed; or leaves nothing.

    `outputs` gives the host paths of a policy's [output]s. With `keep`, the sandboxes outlive this
    process.
    """
    images = images or Images()
    found = await prepare(plan, images)
    _say_once(plan)
    own_folder = await anyio.to_thread.run_sync(plan.folders.make)
    options: StartOptions = {
        "name": name,
        "labels": labels or {},
        "outputs": outputs or {},
        "program": images.program,
    }
    return await _bring_up(plan, found, own_folder, own_folder, options, keep=keep)
