"""What a Harbor task needs from outside its folder, as far as its files say."""

import re
import shlex
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

UV_INSTALLER = r"/uv(/[\d.]+)?/install\.sh"
_OWN_HOSTS = {"localhost", "127.0.0.1", "0.0.0.0"}
_OTHER_FETCHERS = re.compile(
    r"\b(npm|npx|yarn|cargo|gem|conda|mvn|gradle|opam|cpanm?|add-apt-repository|from_pretrained"
    r"|load_dataset|install\.packages|git clone|go (get|install|mod)|apt(-get)? (source|build-dep)"
    r"|uv python|uv sync|--python|--index-url)\b"
)
_APT = r"\bapt(?:-get)?(?: +-\S+)* +install\b([^;&|>\n)]*)"
_PIP = r"""\b(?:pip3? +install|uv +add)\b((?:"[^"\n]*"|'[^'\n]*'|[^;&|>\n)"'])*)"""
_REQUIREMENT = r"[A-Za-z0-9][\w.-]*(\[[\w,-]+\])?([<>=!~]=?[\w.*]+,?)*"


@dataclass
class Task:
    folder: Path
    config: dict[str, Any]
    services: dict[str, Any]
    images: set[str] = field(default_factory=set)
    debian: set[str] = field(default_factory=set)
    python: set[tuple[str, ...]] = field(default_factory=set)
    """The requirements of each command that installs some."""
    installers: set[str] = field(default_factory=set)
    """The hosts that it fetches uv's installer from."""
    unservable: bool = False

    @property
    def name(self) -> str:
        return f"{self.folder.parent.name}/{self.folder.name}"


def _code(path: Path) -> str:
    """Without comments, and with continued lines joined."""
    text = re.sub(r"(?m)^\s*#.*\n|\s#\s.*", "", path.read_text(errors="replace"))
    return re.sub(r"\\[ \t]*\n", " ", text)


def _bases(dockerfile: str) -> set[str]:
    stages = re.findall(r"(?im)^FROM .* AS +(\S+)", dockerfile)
    named = re.findall(r"(?im)^FROM +(?:--\S+ +)?(\S+)", dockerfile)
    named += re.findall(r"(?im)^COPY .*--from=(\S+)", dockerfile)
    return set(named) - {*stages, "scratch"}


def _requirements(folder: Path, arguments: str) -> Iterator[str]:
    words = iter(shlex.split(arguments))
    for word in words:
        if word == "-r":
            name = Path(next(words, "")).name
            files = [path for path in folder.rglob("*") if path.name == name]
            yield from (line for path in files for line in _code(path).split())
            yield from [] if files else ["a file that it does not have"]
        elif not word.startswith("-") and word != "2":
            yield word


def _add_packages(task: Task, code: str) -> None:
    for arguments in re.findall(_APT, code):
        task.debian |= {word for word in arguments.split() if word[0] != "-" and word != "2"}
    for arguments in re.findall(_PIP, code):
        task.python.add(tuple(_requirements(task.folder, arguments)))
    for line in code.split("\n"):
        task.python.add(tuple(re.findall(r"--with +(\S+)", line)))


def _add_hosts(task: Task, code: str) -> None:
    for host, path in re.findall(r"https?://([\w.-]+)(?::\d+)?([\w./-]*)", code):
        if re.fullmatch(UV_INSTALLER, path):
            task.installers.add(host)
        elif host not in _OWN_HOSTS | task.services.keys():
            task.unservable = True
    task.unservable |= bool(_OTHER_FETCHERS.search(code))


def read(folder: Path) -> Task:
    compose = folder / "environment/docker-compose.yaml"
    services = yaml.safe_load(compose.read_text())["services"] if compose.exists() else {}
    task = Task(folder, tomllib.loads((folder / "task.toml").read_text()), {"main": {}} | services)
    task.images = {
        one["image"] for one in services.values() if "image" in one and "build" not in one
    }
    task.images |= {task.config.get("environment", {}).get("docker_image")} - {None}
    for path in (path for path in folder.rglob("*") if path.is_file()):
        if path.name.startswith("Dockerfile"):
            task.images |= _bases(_code(path))
        if path.name.startswith("Dockerfile") or path.suffix == ".sh" or path == compose:
            _add_packages(task, _code(path))
            _add_hosts(task, _code(path))
        elif path.suffix == ".py":
            _add_hosts(task, _code(path))
            source = path.read_text(errors="replace")
            for inline in re.findall(r"(?ms)^# dependencies = (.*?\])$", source):
                task.python.add(tuple(re.findall(r'"([^"]+)"', inline)))
    task.python.discard(())
    task.unservable |= not all(re.fullmatch(r"[a-z0-9][a-z0-9.+-]+", one) for one in task.debian)
    task.unservable |= not all(re.fullmatch(_REQUIREMENT, r) for one in task.python for r in one)
    return task
