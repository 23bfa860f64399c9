"""A task's images are built once, and again only when their content changes."""

import shutil
import subprocess

import anyio
import pytest

from cordon_vm import compose
from cordon_vm.errors import CordonError
from cordon_vm.images import Build, Images, Reference, content_name
from cordon_vm.program import Program
from cordon_vm.trust import TaskRefused

pytest_plugins = ["compose_tasks"]
pytestmark = pytest.mark.anyio


class Counting(Program):
    def __init__(self):
        super().__init__()
        self.verbs = []

    async def call(self, *words):
        """There is no registry here, so a pull is only noted."""
        self.verbs += [words[1]] * (words[1] != "ls")
        if words[1] == "pull":
            return subprocess.CompletedProcess(words, 0, b"{}", b"")
        return await super().call(*words)


@pytest.fixture
def build(task):
    task.monkeypatch.setenv("CORDON_HOME", str(task.folder.parent / "home"))
    task.write("file", "one")
    return Build(
        task.folder, task.write("Dockerfile", "FROM scratch\nARG A\nENV A=$A\nCOPY file /\n")
    )


async def test_many_at_once_build_once_and_a_change_builds_again(task, build):
    program = Counting()
    async with anyio.create_task_group() as tasks:
        for _ in range(4):
            tasks.start_soon(Images(program).get, build)
    images = Images(program)
    first = await images.get(build)
    assert program.verbs == ["build"]
    task.write("file", "two")
    assert await images.get(build) == first
    assert (await Images(program).get(build))["sha256"] != first["sha256"]
    await Images(program, rebuild=True).get(build)
    assert program.verbs == ["build"] * 3


def test_the_name_follows_all_that_a_build_reads_and_not_its_place(task, build):
    copy = shutil.copytree(task.folder, task.folder.parent / "copy")
    assert content_name(Build(copy, copy / "Dockerfile")) == content_name(build)
    names = [content_name(Build(build.context, build.dockerfile, (("A", "b"),)))]
    names.append(content_name(Build(build.context, build.dockerfile, (), "stage")))
    for change in (
        lambda: task.write("file", "one", 0o755),
        lambda: (task.folder / "file").rename(task.folder / "other"),
        lambda: (task.folder / "empty").mkdir(),
        lambda: (task.folder / "link").symlink_to("/"),
        lambda: task.write(".dockerignore", "logs/\n!logs/kept\n"),
        lambda: task.write("logs/kept", "a"),
        lambda: task.write(".dockerignore", "logs/\n"),
    ):
        change()
        names.append(content_name(build))
    task.write("logs/new", "a")
    assert len(set(names)) == len(names) and content_name(build) == names[-1]


async def test_arguments_and_an_inline_file_reach_the_engine_and_a_failure_is_shown(task, build):
    inline = 'dockerfile_inline: "FROM scratch\\nARG A\\nENV A=$$A\\nCOPY @ /"'
    keys = f"build: {{args: {{A: two words}}, {inline}}}"
    found = await compose.prepare(task.plan(keys.replace("@", "file")), Images())
    assert "A=two words" in found["default"]["env"]
    with pytest.raises(CordonError, match=r"(?s)absent.*buildah failed"):
        await compose.prepare(task.plan(keys.replace("@", "absent")), Images())


async def test_an_image_comes_from_the_store_then_the_engine_and_only_then_a_pull(task, build):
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


async def test_what_no_engine_should_be_given_is_refused(task, build):
    with pytest.raises(CordonError, match="is not an image's name"):
        await Images(Counting()).get(Reference("--help"))
    with pytest.raises(TaskRefused, match=r"no Dockerfile named \*\.in"):
        await Images().get(Build(task.folder, task.write("Dockerfile.in", "FROM scratch\n")))


async def test_waiting_for_health_that_nothing_checks_is_refused(task):
    plan = task.load("""
        services:
          default: {image: cordon/base, depends_on: {b: {condition: service_healthy}}}
          b: {image: cordon/base}
    """)
    with pytest.raises(compose.ServiceFailed, match="has no `healthcheck`"):
        await compose.prepare(plan, Images())
