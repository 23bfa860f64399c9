"""Task folders for the tests of compose files, of trust and of Harbor."""

import json
import subprocess
from textwrap import dedent, indent

import pytest

from cordon_vm import compose, trust
from cordon_vm.program import Program
from harness import BUILD

BASE = "image: cordon/base\n"


class Task:
    def __init__(self, folder, monkeypatch):
        self.folder, self.monkeypatch = folder, monkeypatch
        folder.mkdir()
        self.start_with()

    def start_with(self, **variables):
        """As if this process had been started with them. test_trust.py starts real ones too."""
        self.monkeypatch.setattr(trust, "started_with", variables.get)

    def grant(self):
        self.start_with(CORDON_TRUST_TASKS=str(self.folder))

    def write(self, name, content, mode=0o644):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(dedent(content).encode() if isinstance(content, str) else content)
        path.chmod(mode)
        return path

    def load(self, text, name="compose.yaml", **options):
        return compose.load(self.write(name, text), folder=self.folder, **options)

    def plan(self, keys, rest="", **options):
        """Of one service, which has cordon/base unless the keys name an image or a build."""
        keys = dedent(keys)
        keys = keys if "image:" in keys or "build:" in keys else BASE + keys
        return self.load(
            f"services:\n  default:\n{indent(keys, '    ')}\n{dedent(rest)}", **options
        )

    def service(self, *texts, **options):
        return self.plan(*texts, **options).services["default"]

    def refusal(self, *texts, kind=trust.TaskRefused):
        with pytest.raises(kind) as caught:
            self.plan(*texts)
        assert caught.type is kind, caught.value
        return str(caught.value)

    def explained(self, service):
        """How Cordon itself reads the service's policy."""
        path = self.folder.parent / "generated.ini"
        path.write_text(service.policy("cordon/base"))
        words = [BUILD / "cordon", "explain", "--json", "--no-scan", path]
        done = subprocess.run(words, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)["sandboxes"][0]

    def add_busybox(self, name):
        """A root to COPY into an image that starts from scratch."""
        root = self.folder / name
        root.parent.mkdir(parents=True, exist_ok=True)
        words = ["unsquashfs", "-q", "-n", "-d", root, BUILD / "images/base/root.squashfs"]
        subprocess.run(words, check=True)

    async def names_running(self):
        return {entry["name"] for entry in await Program().sandboxes()}


@pytest.fixture
def task(tmp_path, monkeypatch):
    """Buildah is the engine, and keeps its own images in the test's folder."""
    storage = tmp_path / "storage.conf"
    storage.write_text(
        f'[storage]\ndriver="vfs"\ngraphroot="{tmp_path}/g"\nrunroot="{tmp_path}/r"\n'
    )
    monkeypatch.setenv("CONTAINERS_STORAGE_CONF", str(storage))
    monkeypatch.setenv("CORDON_BUILD_MEMORY", "128M")
    monkeypatch.setenv("CORDON_TASK_MEMORY", "128m")
    monkeypatch.chdir(tmp_path)
    return Task(tmp_path.resolve() / "task", monkeypatch)
