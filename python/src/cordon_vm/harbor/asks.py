"""What a task's task.toml asks of the host.

Harbor fills in the verifier's and the solution's variables itself, and merges the task's hosts with
those of the person running it, so only the file tells what the task asked for.
"""

import os
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from harbor.models.task.config import NetworkPolicy, normalize_allowed_hosts
from harbor.utils.env import embedded_env_var_templates, get_required_host_vars

from cordon_vm.compose.variables import Variables
from cordon_vm.harbor.phases import PUBLIC, entries_of
from cordon_vm.trust import TaskRefused, Trust, read_file


def task_files(environment_dir: Path) -> list[Path]:
    """Nearest first. A step's folder may hold a decoy, so every one above counts."""
    above = Path(os.path.abspath(environment_dir)).parents
    return [folder / "task.toml" for folder in above if os.path.isfile(folder / "task.toml")]


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_file(path).decode("utf-8-sig")) | {"metadata": {}}
    except ValueError as error:
        raise TaskRefused(f"{path} is not TOML: {error}") from None


def _under(value: Any, wanted: str) -> Iterator[Any]:
    """A key's values, in every table and step."""
    if isinstance(value, dict):
        if wanted in value:
            yield value[wanted]
        value = list(value.values())
    for inner in value if isinstance(value, list) else ():
        yield from _under(inner, wanted)


def _texts(table: Any) -> dict[str, str]:
    return {key: str(value) for key, value in table.items()} if isinstance(table, dict) else {}


def ask(
    trust: Trust, files: Sequence[Path], policies: Sequence[NetworkPolicy], env: dict[str, str]
) -> None:
    tasks = [_read(path) for path in files]
    lists = [hosts for hosts in _under(tasks, "allowed_hosts") if isinstance(hosts, list)]
    named = normalize_allowed_hosts([str(host) for hosts in lists for host in hosts])
    for entry in (entry for policy in policies for entry in entries_of(policy)):
        if entry == PUBLIC:
            trust.ask('[egress] public = yes, as network_mode is "public", Harbor\'s default')
        elif entry in named or not tasks:
            trust.ask(f"[egress] host = {entry}, from allowed_hosts")

    tables = [env, *map(_texts, _under(tasks, "env"))]
    wanted = [variable for table in tables for variable in get_required_host_vars(table)]
    for headers in map(_texts, _under(tasks, "headers")):
        wanted += [one for value in headers.values() for one in embedded_env_var_templates(value)]
    for name, default in wanted:
        Variables(trust, {}).get(name, has_default=default is not None)
