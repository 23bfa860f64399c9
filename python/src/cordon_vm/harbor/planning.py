"""A Harbor task as a plan: the layers that Harbor would give Docker Compose, in that order."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harbor.constants import MAIN_SERVICE_NAME
from harbor.environments.definition import COMPOSE_FILE_NAME, DOCKERFILE_NAME
from harbor.environments.docker.compose_env import ComposeInfraEnvVars, legacy_log_mount_env_vars
from harbor.models.task.config import EnvironmentConfig, NetworkPolicy
from harbor.models.trial.config import ServiceVolumeConfig
from harbor.utils.env import resolve_env_vars

from cordon_vm.compose.files import Reader, merge_all
from cordon_vm.compose.plan import Plan
from cordon_vm.compose.policy import Section
from cordon_vm.compose.services import make_plan
from cordon_vm.compose.syntax import Replacement, as_document
from cordon_vm.compose.values import Value, literal
from cordon_vm.compose.variables import Variables
from cordon_vm.harbor import asks
from cordon_vm.trust import TaskRefused, Trust


@dataclass(frozen=True)
class Definition:
    """`folder` and `config` are the task's; the rest is Harbor's, or the person's."""

    folder: Path
    config: EnvironmentConfig
    prebuilt: bool
    cpus: float | None
    memory_mb: int | None
    env: dict[str, str]
    log_mounts: list[ServiceVolumeConfig]
    mounts_logs: bool
    mounts: list[ServiceVolumeConfig]
    extra_files: Sequence[Path]
    policies: Sequence[NetworkPolicy]
    egress: list[Section]


def task_folder(environment_dir: Path) -> Path:
    return next(iter(asks.task_files(environment_dir)), environment_dir).parent


def _main(**keys: object) -> dict[str, Any]:
    given = {key: value for key, value in keys.items() if value is not None}
    return {"services": {MAIN_SERVICE_NAME: given}}


def _first_layer(task: Definition, folder: Path) -> Any:
    builds = not task.prebuilt and (folder / DOCKERFILE_NAME).exists()
    layer = _main(
        image=task.config.docker_image if task.prebuilt else None,
        command=["sh", "-c", "sleep infinity"],
        cpus=task.cpus,
        mem_limit=task.memory_mb and f"{task.memory_mb}m",
        storage_opt={"size": f"{task.config.storage_mb}m"} if task.config.storage_mb else None,
    )
    return merge_all([as_document(layer), _main(build={"context": folder} if builds else None)])


def _variables(task: Definition, folder: Path, env: dict[str, str]) -> dict[str, str]:
    infrastructure = ComposeInfraEnvVars(
        main_image_name="main",
        context_dir=str(folder),
        prebuilt_image_name=task.config.docker_image,
        cpus=task.cpus,
        memory=f"{task.memory_mb}M" if task.memory_mb else None,
    )
    logs = legacy_log_mount_env_vars(task.log_mounts, host_value="source")
    # Harbor leaves these out when there is no such limit. They are not the host's even then.
    return {"CPUS": "0", "MEMORY": "0"} | env | infrastructure.to_env_dict() | logs


def _merge(task: Definition, trust: Trust) -> Any:
    folder = trust.confine(os.path.abspath(task.folder), trust.folder, "the environment")
    try:
        env = resolve_env_vars(task.config.env) | task.env
    except ValueError as error:
        raise TaskRefused(f"task.toml: {error}") from None
    given = _variables(task, folder, env)
    logs = frozenset(mount["source"] for mount in task.log_mounts)
    tasks = Reader(Variables(trust, given), folder, logs)
    persons = Reader(Variables(Trust.of_the_person(), given), folder, logs)

    layers = [_first_layer(task, folder)]
    if os.path.lexists(folder / COMPOSE_FILE_NAME):
        layers += tasks.with_dotenv().file(folder / COMPOSE_FILE_NAME)
    for path in task.extra_files:
        layers += persons.file(path)
    mounts = [{**mount, "source": literal(mount["source"])} for mount in task.mounts]
    layers += persons.document(Value(as_document(_main(volumes=mounts)), "--mounts:"))
    main = Value(merge_all(layers), f"{folder / COMPOSE_FILE_NAME}:")["services"][MAIN_SERVICE_NAME]
    if task.prebuilt and main["image"].raw == task.config.docker_image:
        layers.append(_main(build=Replacement(None)))
    return merge_all([*layers, _main(environment=env)])


def _check_services(merged: Value) -> None:
    for _, written in merged["services"].items():
        if written["x-cordon"]["egress"]:
            raise written["x-cordon"]["egress"].refuse(
                "task.toml decides a Harbor task's network; put the hosts in its `allowed_hosts`"
            )


def _log_layer(task: Definition, merged: Value) -> Any:
    """Harbor copies a log folder out of the main service, unless it is mounted or others use it."""
    uses = [
        (name, target, volume)
        for name, written in merged["services"].items()
        for target, volume in written["volumes"].items()
        if volume["type"].raw == "provided"
    ]
    services: dict[str, Any] = {}
    for mount in task.log_mounts:
        own = (MAIN_SERVICE_NAME, mount["target"])
        places = {
            (name, target): volume["read_only"].raw
            for name, target, volume in uses
            if volume["source"].raw == mount["source"]
        }
        for (name, target), read_only in (places | {own: None}).items():
            if task.mounts_logs or places.keys() - {own}:
                volume = {
                    "type": "provided",
                    "shared": Path(mount["source"]),
                    "read_only": read_only,
                }
                services.setdefault(name, {"volumes": {}})["volumes"][target] = Replacement(volume)
    return {"services": services}


def plan_of(task: Definition) -> Plan:
    trust = Trust(task_folder(task.folder))
    with trust.deciding():
        asks.ask(trust, asks.task_files(task.folder), task.policies, task.config.env)
        origin = str(task.folder / COMPOSE_FILE_NAME)
        origin = origin if os.path.lexists(origin) else str(task.folder)
        merged = _merge(task, trust)
        _check_services(Value(merged, f"{origin}:"))
        merged = merge_all([merged, _log_layer(task, Value(merged, f"{origin}:"))])
        plan = make_plan(merged, origin, trust, MAIN_SERVICE_NAME)
    for service in plan.services.values():
        if service.docker_gives_internet:
            service.sections += task.egress
        # That it has none is then what task.toml says, and needs no note.
        service.docker_gives_internet = False
    return plan
