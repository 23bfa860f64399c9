"""A task's sandbox config, as a plan."""

import os
from collections.abc import Mapping
from pathlib import Path

from inspect_ai.util import ComposeConfig, SandboxEnvironmentConfigType

from .. import compose
from ..errors import CordonError
from .internals import task_folder

METADATA = "SAMPLE_METADATA_"

Config = SandboxEnvironmentConfigType | None


def needs_metadata(config: Config) -> bool:
    """Whether it may mean another thing for each sample."""
    return (
        isinstance(config, str)
        and os.path.isfile(config)
        and METADATA.encode() in Path(config).read_bytes()
    )


def _contexts(config: ComposeConfig) -> list[Path]:
    builds = (service.build for service in config.services.values() if service.build)
    paths = (build if isinstance(build, str) else build.context for build in builds)
    return [Path(os.path.abspath(path or ".")) for path in paths]


def load(config: Config, metadata: Mapping[str, object]) -> compose.Plan:
    if config is None:
        return compose.load(None)
    if isinstance(config, str):
        variables = {
            METADATA + key.replace(" ", "_").upper(): str(value) for key, value in metadata.items()
        }
        path = Path(os.path.abspath(config))
        return compose.load(path, folder=task_folder(path), variables=variables)
    if isinstance(config, ComposeConfig):
        folder = None
        if contexts := _contexts(config):
            folder = task_folder(*contexts) or os.path.commonpath(contexts)
        document = config.model_dump(mode="json", by_alias=True, exclude_none=True)
        return compose.load(document, folder=folder)
    raise CordonError(
        f"a {type(config).__name__} is no config for Cordon; give the path of a policy, a "
        "Dockerfile or a compose file, or a ComposeConfig"
    )
