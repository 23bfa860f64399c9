"""Inspect's own checks of a sandbox provider, on real guests."""

import re
import subprocess
from pathlib import Path

import pytest
from inspect_ai.util._sandbox import self_check
from inspect_ai.util._sandbox.registry import registry_find_sandboxenv

from guests import import_busybox
from images import making

pytestmark = pytest.mark.anyio

# Those that Inspect excuses its Docker provider too, with a root image: root may write to a
# read-only file.
EXCUSED_FOR_ROOT = {
    "test_write_text_file_without_permissions",
    "test_write_binary_file_without_permissions",
}


# The checks give adduser ten seconds, which Debian's overruns on a software CPU.
ADDUSER = """#!/bin/sh
for name; do :; done
[ "$name" = --help ] && exit
id=$((2000 + $(grep -c . /etc/passwd)))
echo "$name:x:$id:$id::/:/bin/sh" >>/etc/passwd && echo "$name:x:$id:" >>/etc/group
"""


def make_image(name, **settings):
    """BusyBox has the `ps` that two checks look with. Its wc and printf go a byte at a time."""
    tools = {f"usr/local/bin/{tool}": f"/usr/bin/{tool}" for tool in ("wc", "printf")}
    needed = subprocess.check_output(["ldd", *tools.values()], text=True)
    tools |= {path[1:]: path for path in re.findall(r"(/\S+) \(0x", needed)}
    files = [making.file(to, Path(path).read_bytes(), mode=0o755) for to, path in tools.items()]
    adduser = making.file("usr/local/bin/adduser", ADDUSER, mode=0o755)
    return import_busybox(f"conformance/{name}", *files, adduser, **settings)


@pytest.fixture(scope="module", params=["root", "non-root"])
async def guest(request, tmp_path_factory):
    is_root = request.param == "root"
    config = tmp_path_factory.mktemp("task") / "compose.yaml"
    image = make_image(request.param, User="" if is_root else "dev", WorkingDir="/home/dev")
    config.write_text(f"services: {{default: {{image: {image}, network_mode: none}}}}")
    provider = registry_find_sandboxenv("cordon")
    await provider.task_init("conformance", str(config))
    environments = await provider.sample_init("conformance", str(config), {})
    assert (await environments["default"].exec(["id", "-u"])).stdout == (
        "0\n" if is_root else "1000\n"
    )
    yield environments["default"], is_root
    await provider.sample_cleanup("conformance", str(config), environments, False)
    await provider.task_cleanup("conformance", str(config), True)


def test_the_suite_is_all_there():
    assert len(self_check.__all__) >= 44
    assert set(self_check.__all__) > EXCUSED_FOR_ROOT


@pytest.mark.parametrize("check", self_check.__all__)
async def test_inspects(check, guest, request):
    environment, is_root = guest
    if is_root and check in EXCUSED_FOR_ROOT:
        request.applymarker(pytest.mark.xfail(strict=True, raises=AssertionError, reason="root"))
    await getattr(self_check, check)(environment)
