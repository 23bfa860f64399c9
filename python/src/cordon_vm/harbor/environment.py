"""Harbor's `BaseEnvironment`, with a sandbox for each service."""

import codecs
import json
import os
import posixpath
import re
import secrets
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import anyio
from harbor.constants import MAIN_SERVICE_NAME
from harbor.environments.base import BaseEnvironment, ExecResult
from harbor.environments.capabilities import (
    EnvironmentCapabilities,
    EnvironmentResourceCapabilities,
)
from harbor.environments.definition import (
    require_agent_environment_definition,
    should_use_prebuilt_docker_image,
)
from harbor.environments.options import EnvironmentOptions
from harbor.models.task.config import NetworkPolicy
from pydantic import Field

from cordon_vm import denials
from cordon_vm.compose import Member, Plan, Project, up
from cordon_vm.errors import CordonError, CordonNotFound, Record
from cordon_vm.files import ENV
from cordon_vm.grading import Grading, Room, Screen, mode_of, open_room, write_receipt
from cordon_vm.harbor import grading as verifier
from cordon_vm.harbor.logs import REMEDY, logging_to
from cordon_vm.harbor.phases import Phases
from cordon_vm.harbor.planning import Definition, plan_of, task_folder
from cordon_vm.images import Images
from cordon_vm.process import OUTPUT_LIMIT, AsyncProcess
from cordon_vm.program import Program
from cordon_vm.trust import TaskRefused, Trust


class CordonOptions(EnvironmentOptions):
    addresses: dict[str, str] = Field(
        default_factory=dict,
        description="For hosts that a task may reach, the address to dial: {HOST: ADDRESS[:PORT]}.",
    )
    keep_sandboxes: bool = Field(
        default=False, description="Leave the sandboxes running after the trial."
    )
    grading: str | None = Field(
        default=None,
        description="Where the tests run: in-place, clean-room, clean-room-strict or fork.",
    )
    grading_keep: list[str] = Field(
        default_factory=list, description="Patterns for changed paths that a clean room lets in."
    )


class CordonEnvironment(BaseEnvironment):
    options_model = CordonOptions
    options: CordonOptions

    _project: Project | None = None
    _room: Room | None = None
    _is_grading = False
    _shell = "bash"

    @staticmethod
    def type() -> str:
        return "cordon"

    @classmethod
    def preflight(cls, kwargs: dict[str, Any] | None = None) -> None:
        super().preflight(kwargs)
        try:
            Program()
        except CordonNotFound as error:
            raise SystemExit(str(error)) from None

    @classmethod
    def resource_capabilities(cls) -> EnvironmentResourceCapabilities:
        return EnvironmentResourceCapabilities(
            cpu_limit=True, memory_limit=True, fractional_cpus=True
        )

    @property
    def capabilities(self) -> EnvironmentCapabilities:
        return EnvironmentCapabilities(
            disable_internet=True,
            network_allowlist=True,
            network_allowlist_hostnames=True,
            network_allowlist_wildcard_hostnames=True,
            network_allowlist_ipv4_addresses=True,
            network_allowlist_ipv4_cidrs=True,
            dynamic_network_policy=True,
            docker_compose=True,
            mounted=True,
        )

    @property
    def _uses_compose(self) -> bool:
        """Otherwise the base class would read the host's variables before they are granted."""
        return True

    def _validate_definition(self) -> None:
        require_agent_environment_definition(
            self.environment_dir,
            docker_image=self.task_env_config.docker_image,
            extra_docker_compose_paths=self.extra_docker_compose_paths,
        )

    def plan(self, force_build: bool = False) -> Plan:
        """Reads and checks the task, and starts nothing."""
        policies = [self._network_policy, *self._phase_network_policies]
        self._phases = Phases(policies, self.options.addresses)
        image = self.task_env_config.docker_image
        trial = self.trial_paths.trial_dir
        logs = [
            mount
            for mount in self._mounts
            if mount not in self._host_mounts
            or (
                self.auto_mounting
                and Path(mount["source"]).resolve().is_relative_to(trial.resolve())
            )
        ]
        definition = Definition(
            folder=self.environment_dir,
            config=self.task_env_config,
            prebuilt=should_use_prebuilt_docker_image(
                self.environment_dir, docker_image=image, force_build=force_build
            ),
            cpus=self._effective_cpus,
            memory_mb=self._effective_memory_mb,
            env=self._persistent_env,
            log_mounts=logs,
            mounts_logs=self.auto_mounting,
            mounts=[mount for mount in self._host_mounts if mount not in logs],
            extra_files=self.extra_docker_compose_paths,
            policies=policies,
            egress=self._phases.sections(self._network_policy),
        )
        return plan_of(definition)

    async def start(self, force_build: bool) -> None:
        """A refusal comes here and not from the constructor, so that it ends only its own trial."""
        try:
            plan = self.plan(force_build)
        except TaskRefused as refusal:
            self.logger.error("cordon: %s", refusal)
            raise
        await self.stop(delete=True)
        self._mode = mode_of(self.options.grading)
        self._gradings: list[Grading] = []
        self._rewards: list[Record | None] = []
        stem = re.sub(r"[^A-Za-z0-9_-]", "-", self.session_id)[:40]
        with logging_to(self.logger):
            self._project = await up(
                plan,
                Images(addresses=self.options.addresses),
                name=f"harbor-{stem}-{secrets.token_hex(3)}",
                labels={"harbor_session": self.session_id, "harbor_task": self.environment_name},
                keep=self.options.keep_sandboxes,
            )
        self._write_record()
        main = self._member(None)
        if not (await main.sandbox.exec("command -v bash", **main.defaults)).ok:
            self._shell = "sh"
        if workdir := self.task_env_config.workdir:
            await main.sandbox.exec(
                ["mkdir", "-p", "--", workdir], **main.defaults | {"user": "0:0"}
            )
        await self._upload_environment_dir_after_start()
        await self.ensure_dirs(self._mount_targets(writable_only=True))

    async def stop(self, delete: bool) -> None:
        """A sandbox's disk always goes with it, and its image always stays in the store."""
        if not (project := self._project):
            return
        with logging_to(self.logger):
            await self._close_room()
            if not self.options.keep_sandboxes:
                try:
                    await project.down()
                finally:
                    self._write_record()
                    self._project = None
                await self._write_receipt(project)
            await denials.warn(project, self.session_id, REMEDY)

    def _write_record(self) -> None:
        """Leads from the trial's folder to the audit log, and says how each sandbox ended."""
        assert self._project
        boxes = {name: member.sandbox for name, member in self._project.members.items()}
        record = {name: box.result or box.entry for name, box in boxes.items()}
        self._stem.parent.mkdir(parents=True, exist_ok=True)
        Path(f"{self._stem}.json").write_text(json.dumps(record, indent=2) + "\n")

    @property
    def _stem(self) -> Path:
        return self.trial_paths.trial_dir / "cordon" / self.session_id.replace("/", "-")

    async def _write_receipt(self, project: Project) -> None:
        facts = {
            "framework": "harbor",
            "task": self.environment_name,
            "sample": self.session_id,
            "scores": self._rewards,
        }
        if self._gradings:
            text = json.dumps([asdict(one) for one in self._gradings], indent=2)
            Path(f"{self._stem}.grading").write_text(text + "\n")
        if receipt := await write_receipt(project, self._gradings, facts, self._stem):
            self.logger.debug("cordon: the receipt is %s", receipt)

    @contextmanager
    def with_default_user(self, user: str | int | None) -> Iterator[None]:
        """Harbor puts this around each phase, so its end is the verifier's."""
        try:
            with super().with_default_user(user):
                yield
        finally:
            if self._is_grading:
                self._rewards.append(verifier.read_reward(self.trial_paths))
            self._is_grading = False

    async def _begin_grading(self) -> None:
        main = await self._current(None)
        self._gradings.append(grading := Grading())
        self._is_grading = True
        if "__verifier__" in self.session_id:
            grading.mode = "separate"
        elif self._mode != "in-place":
            assert self._project
            is_live = verifier.needs_live_services(task_folder(self.environment_dir))
            workdir = self.task_env_config.workdir or main.workdir or main.image["workdir"] or "/"
            screen = Screen([workdir], verifier.GRADERS, kept=self.options.grading_keep)
            states = self._phases.states(self._network_policy)
            rules = [rule for rule, is_open in states.items() if is_open]
            with logging_to(self.logger):
                self._room = await open_room(
                    self._project, self._mode, screen, rules, grading, needs_fork=is_live
                )
            await self.ensure_dirs(self._mount_targets(writable_only=True))
        await verifier.remove_rewards(self._member(None).sandbox, self.trial_paths)

    async def _close_room(self) -> None:
        room, self._room = self._room, None
        if room:
            await room.close()

    async def _current(self, service: str | None) -> Member:
        """A task's next step goes on in the agent's own sandboxes."""
        if not self._is_grading:
            await self._close_room()
        return self._member(service)

    def _member(self, service: str | None) -> Member:
        if not self._project:
            raise CordonError("the environment is not running")
        members = (self._room.project if self._room else self._project).members
        if service is not None and service not in members:
            raise CordonError(f"there is no service {service!r}; there are {', '.join(members)}")
        return members[service or MAIN_SERVICE_NAME]

    async def _apply_network_policy(self, network_policy: NetworkPolicy) -> None:
        """Rules close before others open, so that no moment has more than either phase."""
        self._member(None)
        assert self._project
        before, after = map(self._phases.states, (self._network_policy, network_policy))
        members = self._project.members.values()
        boxes = [one.sandbox for one in members if one.service.has_egress and not one.stopped]
        for rule in sorted(after, key=after.__getitem__):
            for box in boxes if after[rule] != before[rule] else ():
                await (box.open_egress if after[rule] else box.close_egress)(rule)

    async def exec(
        self,
        command: str,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        timeout_sec: int | None = None,
        user: str | int | None = None,
    ) -> ExecResult:
        if verifier.begins_verifier(command) and not self._is_grading:
            await self._begin_grading()
        return await self._exec(
            await self._current(None),
            [self._shell, "-c", command],
            cwd or self.task_env_config.workdir,
            self._merge_env(env),
            timeout_sec,
            self._resolve_user(user),
        )

    async def service_exec(
        self,
        command: str,
        *,
        service: str | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        timeout_sec: int | None = None,
        user: str | int | None = None,
    ) -> ExecResult:
        if self.is_main_service(service):
            return await self.exec(command, cwd, env, timeout_sec, user)
        words = ["sh", "-c", command]
        return await self._exec(await self._current(service), words, cwd, env, timeout_sec, user)

    async def _exec(
        self,
        member: Member,
        words: list[str],
        cwd: str | None,
        env: dict[str, str] | None,
        timeout: int | None,
        user: str | int | None,
    ) -> ExecResult:
        workdir = member.workdir or member.image["workdir"] or "/"
        async with member.sandbox.stream(
            words,
            cwd=posixpath.join(workdir, cwd or ""),
            env=member.env | (env or {}),
            user=member.user if user in (None, "") else "0" if user == "root" else user,
            timeout=timeout or None,
        ) as process:
            stdout, stderr = await self._relay(process)
            result = await process.wait()
        # The command may have failed for want of a service, and that is no reward of 0.
        if self._project and len(self._project.members) > 1:
            await (self._room.project if self._room else self._project).check_sandboxes()
        if result.outcome == "timeout":
            raise RuntimeError(f"Command timed out after {timeout} seconds")
        if result.reason:
            stderr += f"cordon: {result.reason}\n"
        return ExecResult(
            stdout=stdout or None, stderr=stderr or None, return_code=result.exit_code
        )

    async def _relay(self, process: AsyncProcess) -> list[str]:
        """Passes output on as it comes. Returns the last of each stream."""
        callback = self._output_callback()
        kept = {"stdout": bytearray(), "stderr": bytearray()}
        decoders = {stream: codecs.getincrementaldecoder("utf-8")("replace") for stream in kept}
        async for stream, data in process:
            kept[stream] += data
            del kept[stream][:-OUTPUT_LIMIT]
            if callback and (text := decoders[stream].decode(data)):
                await callback(text, stream)
        return [data.decode(errors="replace") for data in kept.values()]

    async def _upload(self, source: str, folder: str, target: str) -> None:
        trust = Trust(task_folder(self.environment_dir))
        if Path(os.path.abspath(source)).is_relative_to(trust.folder):
            trust.confine(os.path.abspath(source), trust.folder, "an upload")
        box = (await self._current(None)).sandbox
        made = await box.exec(["mkdir", "-p", "--", folder], user="0", cwd="/", env=ENV)
        made.check()
        await box.copy_in(source, target, owner="0:0")

    async def upload_file(self, source_path: Path | str, target_path: str) -> None:
        await self._upload(str(source_path), posixpath.dirname(target_path) or "/", target_path)

    async def upload_dir(self, source_dir: Path | str, target_dir: str) -> None:
        await self._upload(f"{source_dir}/.", target_dir, target_dir)

    async def download_file(self, source_path: str, target_path: Path | str) -> None:
        await self.service_download_file(source_path, target_path)

    async def download_dir(self, source_dir: str, target_dir: Path | str) -> None:
        await self.service_download_dir(source_dir, target_dir)

    async def service_download_file(
        self, source_path: str, target_path: Path | str, *, service: str | None = None
    ) -> None:
        Path(target_path).parent.mkdir(parents=True, exist_ok=True)
        await (await self._current(service)).sandbox.copy_out(str(source_path), target_path)

    async def service_download_dir(
        self, source_dir: str, target_dir: Path | str, *, service: str | None = None
    ) -> None:
        Path(target_dir).mkdir(parents=True, exist_ok=True)
        await (await self._current(service)).sandbox.copy_out(f"{source_dir}/.", target_dir)

    async def stop_service(self, service: str) -> None:
        await (await self._current(service)).stop()

    async def attach(self) -> None:
        """This process stays, as the sandboxes would end with it."""
        main = self._member(None)
        flags = [f"--env={name}={value}" for name, value in main.env.items()]
        flags += [f"--user={main.user}"] if main.user else []
        if workdir := self.task_env_config.workdir or main.workdir:
            flags.append(f"--workdir={workdir}")
        program = main.sandbox.program
        words = [program.path, "exec", "-it", *flags, main.sandbox.name, "--", self._shell]
        await anyio.to_thread.run_sync(lambda: subprocess.call(words, env=program.env))
