"""Whatever a task gives as its sandbox's config, as a plan."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cordon_vm.compose.files import Reader, merge_all
from cordon_vm.compose.plan import Plan
from cordon_vm.compose.policy_file import plan_of_policy
from cordon_vm.compose.services import make_plan
from cordon_vm.compose.syntax import as_document
from cordon_vm.compose.values import Value, literal
from cordon_vm.compose.variables import Variables
from cordon_vm.program import StrPath
from cordon_vm.trust import Trust

CONFIG_FILES = (
    *("cordon.ini", "compose.yaml", "compose.yml"),
    *("docker-compose.yaml", "docker-compose.yml", "Dockerfile"),
)


def _alone(**keys: object) -> dict[str, object]:
    """What Inspect makes of a Dockerfile, or of no config."""
    service = {**keys, "command": "tail -f /dev/null", "network_mode": "none"}
    return {"services": {"default": service}}


def _is_dockerfile(path: Path) -> bool:
    return bool({"Dockerfile", "Containerfile"} & {path.stem, path.suffix[1:]})


def load(
    config: StrPath | Mapping[str, Any] | None,
    *,
    folder: StrPath | None = None,
    variables: Mapping[str, str] | None = None,
) -> Plan:
    """Reads and checks a policy (`*.ini`), a Dockerfile, a compose file or a parsed one.

    `folder` is the task's; a config file that lies elsewhere has its own for that. With no config,
    the first of CONFIG_FILES there is taken. `variables` are for interpolation, and need no grant.
    """
    base = Path(os.path.realpath(folder or "."))
    if config is None:
        found = (name for name in CONFIG_FILES if os.path.isfile(base / name))
        config = next(found, None) or _alone(image="cordon/debian")
    trust, origin = Trust(base), "the compose config"
    if not isinstance(config, Mapping):
        # By how it is named, so that a link in the task's folder cannot lead to another folder.
        tops = (base, Path(os.path.abspath(folder or ".")))
        named = Path(os.path.abspath(base / config))
        base = Path(os.path.realpath(named.parent))
        if folder is None or not any(map(named.is_relative_to, tops)):
            trust = Trust(base)
        config = base / named.name
        trust.confine(config, base, "the config")
        origin = str(config)

    with trust.deciding():
        reader = Reader(Variables(trust, variables or {}, given_prefix=("SAMPLE_METADATA_",)), base)
        if isinstance(config, Mapping):
            layers = reader.with_dotenv().document(Value(as_document(config), f"{origin}:"))
        elif config.suffix.lower() == ".ini":
            return plan_of_policy(config, trust)
        elif _is_dockerfile(config):
            document = _alone(build={"dockerfile": literal(config.name)})
            layers = reader.document(Value(document, f"{origin}:"))
        else:
            layers = reader.with_dotenv().file(config)
        return make_plan(merge_all(layers), origin, trust)
