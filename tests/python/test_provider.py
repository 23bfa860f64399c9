"""What the Inspect provider promises beyond the conformance suite."""

import subprocess

import pytest
from inspect_ai import task
from inspect_ai.util import (
    ComposeConfig,
    SandboxTimeoutError,
    SandboxUnavailableError,
    SandboxUserUnsupportedError,
)
from inspect_ai.util._sandbox.limits import override_max_exec_output_size
from pydantic import BaseModel

from cordon_vm import CordonError
from cordon_vm.inspect import CordonSandboxEnvironment as Provider
from cordon_vm.inspect import SandboxLost, config
from guests import listed, non_root_image
from harness import PATIENCE

pytestmark = pytest.mark.anyio


async def start(**keys):
    service = {"image": non_root_image(), "network_mode": "none", **keys}
    return await Provider.sample_init("test", ComposeConfig(services={"default": service}), {})


@pytest.fixture(scope="module")
async def guest():
    environments = await start(working_dir="/tmp", environment={"A": "a 'b'", "B": "b"})
    yield environments["default"]
    await Provider.sample_cleanup("test", None, environments, False)


async def test_the_services_settings_are_defaults_that_a_call_can_override(guest):
    show = ["sh", "-c", 'echo "$A $B $PWD $(id -un)"']
    assert (await guest.exec(show)).stdout == "a 'b' b /tmp dev\n"
    result = await guest.exec(show, env={"B": "c"}, cwd="../etc", user="root")
    assert result.stdout == "a 'b' c /etc root\n"


async def test_what_cannot_be_run_is_a_failed_result_and_makes_no_folder(guest):
    for options, status in [({"cwd": "/absent"}, 126), ({"user": "absent"}, 1)]:
        result = await guest.exec(["true"], **options)
        assert (result.returncode, "absent" in result.stderr) == (status, True)
    assert not (await guest.exec(["ls", "/absent"])).success
    missing = await guest.exec(["absent"])
    assert (missing.returncode, missing.stderr) == (127, "cordon: absent: command not found\n")
    own = await guest.exec(["sh", "-c", "/etc/passwd"])
    assert (own.returncode, "Permission denied" in own.stderr) == (126, True)


@pytest.mark.parametrize("user", ["", "absent"])
async def test_a_file_is_never_touched_as_another_user_than_was_asked(guest, user):
    with pytest.raises(SandboxUserUnsupportedError):
        await guest.read_file("/etc/passwd", user=user)
    with pytest.raises(SandboxUserUnsupportedError):
        await guest.write_file("file", "", user=user)


async def test_root_by_name_reads_a_file_that_nobody_may_and_text_must_be_utf8(guest):
    await guest.write_file("locked", b"\xff\r\n")
    await guest.exec(["chmod", "0", "locked"])
    assert await guest.read_file("locked", text=False, user="root") == b"\xff\r\n"
    with pytest.raises(UnicodeDecodeError):
        await guest.read_file("locked", user="root")


async def test_long_output_keeps_its_end_in_whole_characters(guest):
    with override_max_exec_output_size(6):
        assert (await guest.exec(["echo", "ééééz"])).stdout == "ééz\n"
        assert (await guest.exec(["echo", "éééé"])).stdout == "éé\n"


async def test_a_time_limit_is_classified(guest):
    with pytest.raises(SandboxTimeoutError) as raised:
        await guest.exec(["sleep", "9999"], timeout=1)
    assert raised.value.reason == "command"


async def test_the_connection_is_a_shell_with_the_services_settings(guest):
    command = (await guest.connection(user="root")).command
    typed = 'echo "[$A $PWD $(id -un)]"; exit\n'
    printed = subprocess.check_output(command, shell=True, input=typed.encode(), timeout=PATIENCE)
    assert b"[a 'b' /tmp root]" in printed


async def test_the_default_sandbox_has_python(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CORDON_TASK_MEMORY", "128m")
    environments = await Provider.sample_init("test", None, {})
    try:
        assert (await environments["default"].exec(["python", "-V"])).stdout.startswith("Python 3.")
    finally:
        await Provider.sample_cleanup("test", None, environments, False)


async def test_a_dead_sandbox_is_unavailable_to_every_call():
    environments = await start()
    guest = environments["default"]
    for attempt in (
        guest.exec(["reboot", "-f"], user="root"),
        guest.read_file("a"),
        guest.write_file("a", ""),
    ):
        with pytest.raises(SandboxUnavailableError, match="guest_crash") as raised:
            await attempt
        assert isinstance(raised.value, SandboxLost)
    with pytest.raises(ConnectionError):
        await guest.connection()
    await Provider.sample_cleanup("test", None, environments, False)
    assert guest.sandbox.name not in listed()


def test_a_config_reaches_its_tasks_folder_and_not_the_one_that_inspect_runs_in(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    for folder in ("task/challenge", "task/common", "private"):
        (tmp_path / folder).mkdir(parents=True)
    source = {}
    exec(compile("def loaded(): pass", tmp_path / "task/task.py", "exec"), source)
    task(source["loaded"])
    file = tmp_path / "task/challenge/compose.yaml"
    file.write_text("services: {default: {build: ../common}}")
    assert config.load(str(file), {}).services["default"].source.context == tmp_path / "task/common"
    file.write_text("services: {default: {build: ../../private}}")
    with pytest.raises(CordonError, match="private"):
        config.load(str(file), {})


def test_another_providers_config_is_refused():
    class Cluster(BaseModel):
        pass

    with pytest.raises(CordonError, match="Cluster is no config"):
        config.load(Cluster(), {})
