"""A task's build: the policy that its steps run under, and what is said when it lacks something."""

import json
import os
import re
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from cordon_vm.errors import CordonError, Record
from cordon_vm.program import Program, logger, own_words
from cordon_vm.trust import TaskRefused, persons_setting, visible

ENGINE = "CORDON_BUILD_ENGINE"
ADDRESSES = "CORDON_BUILD_ADDRESSES"

_CPUS_MAX = 4
_MEMORY_MAX_MB = 8192
_EMULATED_MEMORY_MB = 2048
_DISK = "64G"
_LINES_SHOWN = 40
_ABOVE_THE_CEILING = r".*\[egress \S+\] is above the ceiling .*"
_OFFLINE = r".*; it has no network, .*"
_DENIED = r"denied .*"
# What to add to Cordon's own words, which speak of a policy that the person has not written.
_HINTS = {
    r".*looks like a credential.*": "To let a file of the build's context in, put its pattern "
    "under `allow` in the service's `x-cordon`.",
    r".*((cpus|memory|disk) = \S+ is above the ceiling|out of memory|raise `disk`).*": "A build's "
    "size is set by CORDON_BUILD_CPUS, CORDON_BUILD_MEMORY and CORDON_BUILD_DISK.",
    _DENIED: f"To lead a host of a build to a server of your own, set {ADDRESSES}.",
}
_WORD = r"[\w.*:/\[\]-]+"


@dataclass(frozen=True)
class Build:
    context: Path
    dockerfile: Path | str
    """A file, or the text itself."""
    arguments: tuple[tuple[str, str], ...] = ()
    target: str | None = None
    no_cache: bool = False
    allow: tuple[str, ...] = ()
    """Patterns of files that look like credentials and may go in."""
    image: str | None = None
    """The task's name for the result. Nothing is stored under it, as others may use that name."""
    why_offline: str | None = field(kw_only=True)
    """A sentence, or None if its steps may reach every public host."""


def _word(text: str, setting: str) -> str:
    if not re.fullmatch(_WORD, text):
        raise CordonError(f"{setting} cannot have {text!r}; see the manual's task-images.md")
    return text


def _machine_section(program: Program) -> str:
    """Docker gives a build the whole host. A guest takes only what it touches."""
    half_mb = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 21
    usual = {
        "cpus": str(1 if program.emulates else min(len(os.sched_getaffinity(0)), _CPUS_MAX)),
        "memory": f"{min(half_mb, _EMULATED_MEMORY_MB if program.emulates else _MEMORY_MAX_MB)}M",
        "disk": _DISK,
    }
    text = "[machine]\n"
    for key, value in usual.items():
        setting = f"CORDON_BUILD_{key.upper()}"
        text += f"{key} = {_word(program.env.get(setting) or value, setting)}\n"
    return text


def _persons_addresses(build: Build) -> dict[str, str]:
    entries = (persons_setting(ADDRESSES, build.context) or "").replace(",", " ").split()
    if wrong := [entry for entry in entries if "=" not in entry]:
        raise CordonError(f"{ADDRESSES} has {wrong[0]!r}; write HOST=ADDRESS[:PORT],...")
    return dict(entry.split("=", 1) for entry in entries)


def _egress_sections(addresses: dict[str, str]) -> str:
    """Every public host, but for those that the person leads to a server of their own."""
    hosts: dict[str, str] = {}
    for host, address in sorted(addresses.items()):
        hosts[address] = hosts.get(address, "") + f"host = {_word(host, 'an address')}\n"
    return "[egress public]\npublic = yes\nport = any\n" + "".join(
        f"[egress mirror-{number}]\n{lines}port = any\naddress = {_word(address, 'an address')}\n"
        for number, (address, lines) in enumerate(hosts.items(), 1)
    )


def _said(stderr: bytes, pattern: str) -> list[str]:
    """Cordon's own lines among the steps' output. A step that forges one gains only a hint."""
    lines = re.finditer(f"(?m)^cordon: ({pattern})$", stderr.decode(errors="replace"))
    return [visible(line[1]) for line in lines]


def _hints(build: Build, stderr: bytes) -> list[str]:
    hints = [hint for pattern, hint in _HINTS.items() if _said(stderr, pattern)]
    if build.why_offline and _said(stderr, _OFFLINE):
        hints.append(f"The build tried the network, and had none. {visible(build.why_offline)}.")
    return hints


@dataclass(frozen=True)
class Builder:
    program: Program
    addresses: Mapping[str, str]

    async def build(self, build: Build, name: str) -> Record:
        """Always asks Cordon, whose cache knows what has changed."""
        place = visible(str(build.context))
        if not build.context.is_dir():
            raise TaskRefused(f"the build's context, {place}, is not a folder")
        logger.info("building %s", place)
        done = await self._call(build, name)
        if done.returncode != 0 and _said(done.stderr, _ABOVE_THE_CEILING):
            # The task did not ask for that rule, and may well do without.
            build = replace(build, why_offline="The host's ceiling does not allow it public egress")
            done = await self._call(build, name)
        hints = _hints(build, done.stderr)
        if done.returncode != 0:
            last = map(visible, own_words(done.stderr).split("\n")[-_LINES_SHOWN:])
            raise CordonError("\n".join([f"the build of {place} failed:", *last, *hints]))
        if denied := _said(done.stderr, f"{_OFFLINE}|{_DENIED}"):
            words = " ".join([*(f"{line}." for line in denied), *hints])
            logger.warning("the image of %s may lack something: %s", place, words)
        image: Record = json.loads(done.stdout)
        return image

    async def _call(self, build: Build, name: str) -> subprocess.CompletedProcess[bytes]:
        flags = [f"--build-arg={key}={value}" for key, value in build.arguments]
        flags += [f"--target={build.target}"] if build.target else []
        flags += ["--no-cache"] if build.no_cache else []
        with tempfile.TemporaryDirectory(prefix="cordon-") as scratch:
            file = build.dockerfile
            if isinstance(file, str):
                (written := Path(scratch, "Dockerfile")).write_text(file)
                file = written
            flags += [f"--file={file}", *self._where(build, file, Path(scratch, "build.ini"))]
            return await self.program.call("image", "build", "--json", *flags, build.context, name)

    def _where(self, build: Build, dockerfile: Path, policy: Path) -> list[str]:
        """The flags that say where the steps run. Only the person can have that be the host."""
        if engine := persons_setting(ENGINE, build.context):
            if dockerfile.suffix == ".in":
                # Buildah gives such a file to cpp, whose #include reads any file of the host.
                raise TaskRefused(f"{dockerfile}: no engine is given a Dockerfile named *.in")
            return [f"--engine={engine}"]
        text = _machine_section(self.program)
        if not build.why_offline:
            text += _egress_sections({**_persons_addresses(build), **self.addresses})
        policy.write_text(text)
        return [f"--policy={policy}", *(f"--allow={pattern}" for pattern in build.allow)]
