"""Binds, volumes and the other settings that are made by root inside the guest.

A bind that nobody writes goes in as an input, which is a copy. One that a service writes is a
share, and so is a volume that is in several places. Each is laid elsewhere and then mounted on its
target, so that it hides what the image has there, as in Docker.
"""

import os
import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from shlex import quote

from cordon_vm.compose.folders import Folders
from cordon_vm.compose.plan import Service
from cordon_vm.compose.policy import Section
from cordon_vm.compose.values import Value
from cordon_vm.trust import LOADED_FILES, Trust

HOST_NAME = r"[\w-]+(?:\.[\w-]+)*"
_STAGING = "/.cordon-binds"
_VOLUME_KEYS = ("type", "source", "target", "read_only", "consistency", "bind", "volume", "tmpfs")
_DEFINITIONS = [*LOADED_FILES, "task.toml", "Dockerfile*", "*compose*.yml", "*compose*.yaml"]
_UNGUARDED = {"allow": ["*"], "unprotect": ["*"]}


@dataclass
class Sharing:
    """What a project's services have in common."""

    folders: Folders
    trust: Trust
    written: set[Path]
    """The sources of the binds that any service writes."""
    bound: set[Path]
    volumes: set[str]
    """Those that are in several places."""

    def top_of(self, source: Path) -> Path | None:
        """The outermost bind around it, if a service writes anywhere in that."""
        top = min(
            (one for one in self.bound if source.is_relative_to(one)),
            key=lambda one: len(one.parts),
        )
        return top if any(one.is_relative_to(top) for one in self.written) else None


@dataclass(frozen=True)
class _Mount:
    line: str
    share: tuple[str, bool] | None = None
    """Where its share is laid, and whether that is a folder."""
    is_in_place: bool = False
    """It shows what its target had, so making it again loses nothing."""


def _mount_bind(source: str, target: str, read_only: bool) -> str:
    mount = f"mount -o bind {quote(source)} {quote(target)}"
    return f"{mount}; mount -o remount,bind,ro {quote(target)}" if read_only else mount


def _mount_tmpfs(target: str, options: list[str]) -> str:
    listed = ",".join(["nosuid", "nodev", "noexec", *filter(None, options)])
    return f"mkdir -p {quote(target)}; mount -t tmpfs -o {quote(listed)} tmpfs {quote(target)}"


def _stage(service: Service, kind: str, source: Path, keys: dict[str, list[str]]) -> str:
    number = sum(section.kind in ("input", "share") for section in service.sections) + 1
    # A refusal for a credential shows this name, and BusyBox's mount reads meaning into a `#`.
    shown = re.sub(r"[^\w.-]", "_", source.name)
    staged = f"{_STAGING}/bind-{number}/{shown}"
    owner = [service.user] if service.user else []
    keys = {"from": [str(source)], "path": [staged], "owner": owner, **keys}
    service.sections.append(Section(kind, f"bind-{number}", keys))
    return staged


def _share(service: Service, source: Path, read_only: bool, keys: dict[str, list[str]]) -> str:
    if read_only:
        return _stage(service, "share", source, {"allow": keys["allow"]})
    return _stage(service, "share", source, {"write": ["yes"], **keys})


def _make_place(path: str, is_folder: bool) -> str:
    parent = quote(str(PurePosixPath(path).parent))
    make = "mkdir -p" if is_folder else f"mkdir -p {parent} && : >"
    return f"[ -e {quote(path)} ] || {{ {make} {quote(path)}; }}"


def _mount_staged(staged: str, target: str, is_folder: bool, read_only: bool) -> str:
    return f"{_make_place(target, is_folder)}; {_mount_bind(staged, target, read_only)}"


def _mount_share(staged: str, target: str, is_folder: bool, read_only: bool) -> _Mount:
    return _Mount(_mount_staged(staged, target, is_folder, read_only), (staged, is_folder))


def _bind(
    service: Service, volume: Value, target: str, allowed: list[str], sharing: Sharing
) -> _Mount:
    volume["bind"].only("create_host_path", "selinux", "propagation")
    source, read_only = volume["source"].host_path(), volume["read_only"].flag()
    top, is_file = sharing.top_of(source), source.is_file()
    if not is_file and not source.is_dir() and (not top or os.path.lexists(source)):
        raise volume.refuse(f"{source} is missing, or is not a file or a folder")
    if not top:
        staged = _stage(service, "input", source, {"allow": allowed})
        return _Mount(_mount_staged(staged, target, not is_file, True))
    if sharing.trust.refusal and top.is_relative_to(sharing.trust.folder):
        source, keys = sharing.folders.copy_of(top, source), {"unprotect": ["*"]}
    else:
        keys = {"protect": _DEFINITIONS}
    sharing.folders.created.add(source)
    staged = _share(service, source, read_only, {"allow": allowed, **keys})
    return _mount_share(staged, target, not is_file, read_only)


def _named_volume(service: Service, volume: Value, target: str, sharing: Sharing) -> _Mount:
    volume["volume"].only()
    name, read_only = volume["source"].optional(), volume["read_only"].flag()
    if not name or name not in sharing.volumes:
        line = f"mkdir -p {quote(target)}; {_mount_bind(target, target, read_only)}"
        return _Mount(line, is_in_place=True)
    staged = _share(service, sharing.folders.volume(name), read_only, _UNGUARDED)
    # As in Docker, a volume that is still empty gets what the image has at its target.
    there = quote(target)
    fill = f'[ ! -d {there} ] || [ "$(ls -A {staged})" ] || cp -a {there}/. {staged}; '
    mount = _mount_share(staged, target, True, read_only)
    return mount if read_only else replace(mount, line=fill + mount.line)


def _volume(
    service: Service, volume: Value, target: str, allowed: list[str], sharing: Sharing
) -> _Mount:
    if volume["type"].raw == "provided":
        read_only = volume["read_only"].flag()
        staged = _share(service, volume["shared"].host_path(), read_only, _UNGUARDED)
        sharing.folders.created.add(volume["shared"].host_path())
        return _mount_share(staged, target, True, read_only)
    kind = volume.only(*_VOLUME_KEYS)["type"].choice("bind", "volume", "tmpfs")
    if kind == "bind":
        return _bind(service, volume, target, allowed, sharing)
    if kind == "volume":
        return _named_volume(service, volume, target, sharing)
    size, mode = volume["tmpfs"].only("size", "mode")["size"], volume["tmpfs"]["mode"]
    options = [f"size={size.size()}"] if size else []
    options += [f"mode={mode.matching('(?:0o)?([0-7]{3,5})', 'an octal mode')[1]}"] if mode else []
    return _Mount(_mount_tmpfs(target, options + ["ro"] * volume["read_only"].flag()))


def holds_tasks_files(section: Section) -> bool:
    return (
        section.kind in ("input", "share") and section.keys.get("allow") is not _UNGUARDED["allow"]
    )


def _plan_fork(service: Service, mounts: dict[str, _Mount]) -> None:
    """In a fork, a mount of its parent's share is stale, and so is all that is mounted in it."""
    tops = [target for target, mount in mounts.items() if mount.share]
    stale = sorted(one for one in mounts if any(map(PurePosixPath(one).is_relative_to, tops)))
    service.lost_in_fork = [
        target for target in stale if not (mounts[target].share or mounts[target].is_in_place)
    ]
    # One that was inside another may have gone with it.
    service.fork_setup += [f"umount -l {quote(target)} || :" for target in reversed(stale)]
    service.fork_setup += [mounts[target].line for target in stale]
    service.fork_setup += [
        f"umount -l {quote(mount.share[0])}" for mount in mounts.values() if mount.share
    ]


def add_mounts(service: Service, written: Value, sharing: Sharing) -> None:
    allowed = written["x-cordon"]["allow"].texts()
    mounts = {
        target: _volume(service, volume, target, allowed, sharing)
        for target, volume in written["volumes"].items()
        if volume["type"].raw != "provided" or volume["shared"]
    }
    for entry in written["tmpfs"].each():
        path, _, options = entry.text().partition(":")
        target = Value(path, entry.place).guest_path()
        mounts[target] = _Mount(_mount_tmpfs(target, options.split(",")))
    if "/" in mounts:
        raise written["volumes"].refuse("nothing can be mounted on /")
    service.setup += [mounts[target].line for target in sorted(mounts)]
    shares = [mount.share for mount in mounts.values() if mount.share]
    if any(_STAGING in mount.line for mount in mounts.values()):
        # A fork's own shares are laid at the same places, which it could not make in the cover.
        service.setup += [_mount_tmpfs(_STAGING, []), *(_make_place(*share) for share in shares)]
        service.setup.append(f"mount -o remount,ro {_STAGING}")
    _plan_fork(service, mounts)
    if written["shm_size"] and (size := written["shm_size"].size()):
        service.setup.append(f"mount -o remount,size={size} /dev/shm")
    if written["read_only"].flag():
        service.setup.append("mount -o remount,bind,ro /")


def sharing_of(document: Value, folders: Folders, trust: Trust) -> Sharing:
    services = document["services"].items()
    volumes = [volume for _, written in services for _, volume in written["volumes"].items()]
    uses: Counter[str] = Counter()
    for volume in volumes:
        if volume["type"].raw != "volume" or not (name := volume["source"].optional()):
            continue
        if name not in document["volumes"].mapping():
            raise volume.refuse(f"the volume `{name}` is not under the top-level `volumes`")
        declared = document["volumes"][name].only("driver", "labels", "name")
        if declared["driver"]:
            declared["driver"].choice("local")
        uses[name] += 1
    binds = [volume for volume in volumes if volume["type"].raw == "bind"]
    return Sharing(
        folders,
        trust,
        {bind["source"].host_path() for bind in binds if not bind["read_only"].flag()},
        {bind["source"].host_path() for bind in binds},
        {name for name, count in uses.items() if count > 1},
    )


def add_sysctls(service: Service, written: Value) -> None:
    for key, value in written["sysctls"].items():
        path = Value(key, value.place).matching(HOST_NAME, "a sysctl")[0].replace(".", "/")
        service.setup.append(f"printf '%s\\n' {quote(value.text())} >/proc/sys/{quote(path)}")
