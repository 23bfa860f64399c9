"""Where a task's images come from. long/test_builds.py has builds that use the network."""

import subprocess
from pathlib import Path

import anyio
import pytest

from cordon_vm import compose
from cordon_vm.errors import CordonError
from cordon_vm.images import Images, Reference
from cordon_vm.program import Program
from cordon_vm.trust import TaskRefused

pytest_plugins = ["compose_tasks"]
pytestmark = pytest.mark.anyio


class Counting(Program):
    def __init__(self):
        super().__init__()
        self.verbs, self.flags = [], {}

    async def call(self, *words):
        """There is no registry here, so a pull is only noted."""
        self.verbs += [words[1]] * (words[1] not in ("ls", "tag"))
        if words[1] == "pull":
            return subprocess.CompletedProcess(words, 0, b"{}", b"")
        if words[1] == "build":
            self.flags = dict(word.split("=", 1) for word in map(str, words) if "=" in word)
            self.policy = "--policy" in self.flags and Path(self.flags["--policy"]).read_text()
        return await super().call(*words)


@pytest.fixture
def source(task):
    """Gives the source of a service with these keys. Its Dockerfile needs no guest."""
    task.write("Dockerfile", "FROM cordon/base\nARG A\nENV A=$A\n")
    return lambda keys="build: .": task.service(keys).source


async def test_a_run_builds_once_and_a_later_build_does_not_change_its_image(task, source):
    images = Images(program := Counting())
    async with anyio.create_task_group() as tasks:
        for _ in range(4):
            tasks.start_soon(images.get, source())
    task.write("Dockerfile", "FROM cordon/base\nENV A=changed\n")
    first, second = await images.get(source()), await Images(program).get(source())
    assert program.verbs == ["build"] * 2
    assert "A=changed" in second["env"] and "A=changed" not in first["env"]
    assert (await Images().get(Reference(first["name"], "never")))["env"] == first["env"]


async def test_a_changed_base_gives_another_image(task, source):
    task.write("Dockerfile", "FROM test/moving\n")
    hashes = []
    for base in ("cordon/base", "cordon/debian", "cordon/base"):
        await Program().run("image", "tag", base, "test/moving")
        hashes.append((await Images().get(source()))["sha256"])
    assert hashes[0] == hashes[2] != hashes[1]


async def test_arguments_and_an_inline_file_reach_the_builder_and_a_failure_is_shown(source):
    inline = 'dockerfile_inline: "FROM cordon/base\\nARG A\\n@ A=$$A"'
    keys = f"build: {{args: {{A: two words}}, {inline}}}"
    assert "A=two words" in (await Images().get(source(keys.replace("@", "ENV"))))["env"]
    with pytest.raises(CordonError, match=r"(?s)the build of .* failed.*NOSUCH"):
        await Images().get(source(keys.replace("@", "NOSUCH")))


@pytest.mark.parametrize("network", ["default", "host", "none"])
async def test_only_a_trusted_tasks_build_has_egress(task, source, network):
    program, keys = Counting(), f"build: {{network: {network}}}"
    await Images(program, addresses={"mirror.test": "127.0.0.1"}).get(source(keys))
    assert "[machine]" in program.policy and "[egress" not in program.policy
    task.grant()
    await Images(program, addresses={"mirror.test": "127.0.0.1"}).get(source(keys))
    for line in ("public = yes", "host = mirror.test"):
        assert (line in program.policy) == (network != "none")


@pytest.mark.parametrize(
    ("name", "value", "effect"),
    [
        ("CORDON_BUILD_ENGINE", "buildah", lambda program: "--engine" in program.flags),
        ("CORDON_BUILD_ADDRESSES", "a.test=127.0.0.1", lambda program: "a.test" in program.policy),
    ],
)
async def test_no_task_can_move_its_build_or_lead_it_to_an_address(
    task, source, caplog, name, value, effect
):
    async def has_effect():
        await Images(program := Counting()).get(source())
        return effect(program)

    task.write("Dockerfile", "FROM scratch\nCOPY Dockerfile /\n")
    task.monkeypatch.setenv(name, value)
    task.grant()
    assert not await has_effect() and f"{name} was set after" in caplog.text
    task.start_with(CORDON_TRUST_TASKS="/", **{name: value})
    assert await has_effect()
    task.write(".env", f"{name}={value}")
    assert not await has_effect() and f"{name} does not count" in caplog.text


async def test_a_setting_cannot_add_lines_to_a_builds_policy(task, source):
    task.monkeypatch.setenv("CORDON_BUILD_DISK", "1G\n[egress all]\npublic = yes")
    with pytest.raises(CordonError, match="CORDON_BUILD_DISK cannot have"):
        await Images().get(source())


async def test_a_prebuilt_image_is_the_named_one_or_the_last_build_and_nothing_is_built(source):
    program, keys = Counting(), "build: {args: [A=built]}\nimage: test/prebuilt"
    with pytest.raises(CordonError, match=r"prebuilt, but Cordon has none.*as test/prebuilt"):
        await Images(program, prebuilt=True).get(source(keys))
    built = await Images().get(source(keys))
    assert await Images(program, prebuilt=True).get(source(keys)) == built
    await program.run("image", "tag", "cordon/base", "test/prebuilt")
    assert "A=built" not in (await Images(program, prebuilt=True).get(source(keys)))["env"]
    assert program.verbs == []


async def test_an_image_comes_from_the_store_then_the_engine_and_only_then_a_pull(task):
    task.write("Dockerfile", "FROM scratch\nARG A\nENV A=$A\nCOPY Dockerfile /\n")
    program, name = Counting(), "registry.test/local"
    assert (await Images(program).get(Reference("cordon/base", "always")))["builtin"]
    with pytest.raises(CordonError, match="neither Cordon nor buildah has it"):
        await Images(program).get(Reference(name, "never"))
    await Images(program).get(Reference(name))
    assert program.verbs == ["pull"]
    for word in ("one", "two"):
        words = ["buildah", "build", "-q", f"--build-arg=A={word}", f"--tag={name}", task.folder]
        await anyio.run_process(words)
        assert f"A={word}" in (await Images(program).get(Reference(name)))["env"]
    assert program.verbs == ["pull", "build", "build"]


async def test_what_no_engine_should_be_given_is_refused(task, source):
    with pytest.raises(CordonError, match="is not an image's name"):
        await Images(Counting()).get(Reference("--help"))
    task.start_with(CORDON_BUILD_ENGINE="buildah")
    task.write("Dockerfile.in", "FROM scratch\n")
    with pytest.raises(TaskRefused, match=r"Dockerfile named \*\.in"):
        await Images().get(source("build: {dockerfile: Dockerfile.in}"))


async def test_waiting_for_health_that_nothing_checks_is_refused(task):
    plan = task.load("""
        services:
          default: {image: cordon/base, depends_on: {b: {condition: service_healthy}}}
          b: {image: cordon/base}
    """)
    with pytest.raises(compose.ServiceFailed, match="has no `healthcheck`"):
        await compose.prepare(plan, Images())
