"""Inspect's checks of files, with GNU's tools and their wording."""

import pytest
from inspect_ai.util import ComposeConfig
from inspect_ai.util._sandbox import self_check

from cordon_vm.inspect import CordonSandboxEnvironment as Provider

# The others are slow, or give Debian's adduser only ten seconds.
CHECKS = [
    name
    for name in self_check.__all__
    if "file" in name and "large" not in name and "as_user" not in name
]


@pytest.mark.anyio
async def test_inspects_checks_of_files_pass_on_debian():
    service = {"image": "cordon/debian", "user": "nobody", "working_dir": "/tmp"}
    config = ComposeConfig(services={"default": {**service, "command": "sleep infinity"}})
    environments = await Provider.sample_init("test", config, {})
    try:
        assert len(CHECKS) > 15
        for check in CHECKS:
            await getattr(self_check, check)(environments["default"])
    finally:
        await Provider.sample_cleanup("test", config, environments, False)
