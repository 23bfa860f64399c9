"""Binds, volumes and the other settings that are made by root inside the guest.

A bind's files go in as an input, which is a copy. It is laid elsewhere and then mounted on its
target, so that it is read-only and hides what the image has there, as in Docker.
"""

import os
import re
from pathlib import PurePosixPath
from shlex import quote

from cordon_vm.compose.plan import Service
from cordon_vm.compose.policy import Section
from cordon_vm.compose.values import Value

HOST_NAME = r"[\w-]+(?:\.[\w-]+)*"
_STAGING = "/.cordon-binds"
_VOLUME_KEYS = ("type", "source", "target", "read_only", "consistency", "bind", "volume", "tmpfs")


def _mount_bind(source: str, target: str, read_only: bool) -> str:
    mount = f"mount -o bind {quote(source)} {quote(target)}"
    return f"{mount}; mount -o remount,bind,ro {quote(target)}" if read_only else mount


def _mount_tmpfs(target: str, options: list[str]) -> str:
    listed = ",".join(["nosuid", "nodev", "noexec", *filter(None, options)])
    return f"mkdir -p {quote(target)}; mount -t tmpfs -o {quote(listed)} tmpfs {quote(target)}"


def _bind(service: Service, volume: Value, target: str, allowed: list[str]) -> str:
    volume["bind"].only("create_host_path", "selinux", "propagation")
    source = str(volume["source"].host_path())
    if not volume["read_only"].flag():
        raise volume.refuse(
            "Cordon cannot honour a writable bind, as a guest never changes the host's files; "
            "add `:ro`, or ask for a writable copy with `input` under `x-cordon`"
        )
    if not os.path.isdir(source) and not os.path.isfile(source):
        raise volume.refuse(f"{source} is missing, or is not a file or a folder")
    name = f"bind-{sum(section.kind == 'input' for section in service.sections) + 1}"
    # A refusal for a credential shows this name, and BusyBox's mount reads meaning into a `#`.
    shown = re.sub(r"[^\w.-]", "_", os.path.basename(source))
    staged = f"{_STAGING}/{name}/{shown}"
    owner = [service.user] if service.user else []
    keys = {"from": [source], "path": [staged], "owner": owner, "allow": allowed}
    service.sections.append(Section("input", name, keys))
    parent = quote(str(PurePosixPath(target).parent))
    make = "mkdir -p" if os.path.isdir(source) else f"mkdir -p {parent} && : >"
    place = f"[ -e {quote(target)} ] || {{ {make} {quote(target)}; }}"
    return f"{place}; {_mount_bind(staged, target, True)}"


def _volume(service: Service, volume: Value, target: str, allowed: list[str]) -> str:
    kind = volume.only(*_VOLUME_KEYS)["type"].choice("bind", "volume", "tmpfs")
    if kind == "bind":
        return _bind(service, volume, target, allowed)
    if kind == "volume":
        volume["volume"].only()
        return (
            f"mkdir -p {quote(target)}; {_mount_bind(target, target, volume['read_only'].flag())}"
        )
    size, mode = volume["tmpfs"].only("size", "mode")["size"], volume["tmpfs"]["mode"]
    options = [f"size={size.size()}"] if size else []
    options += [f"mode={mode.matching('(?:0o)?([0-7]{3,5})', 'an octal mode')[1]}"] if mode else []
    return _mount_tmpfs(target, options + ["ro"] * volume["read_only"].flag())


def add_mounts(service: Service, written: Value) -> None:
    allowed = written["x-cordon"]["allow"].texts()
    mounts = {
        target: _volume(service, volume, target, allowed)
        for target, volume in written["volumes"].items()
        if volume["type"].raw != "provided"
    }
    for entry in written["tmpfs"].each():
        path, _, options = entry.text().partition(":")
        target = Value(path, entry.place).guest_path()
        mounts[target] = _mount_tmpfs(target, options.split(","))
    if "/" in mounts:
        raise written["volumes"].refuse("nothing can be mounted on /")
    service.setup += [mounts[target] for target in sorted(mounts)]
    if any(volume["type"].raw == "bind" for _, volume in written["volumes"].items()):
        service.setup.append(_mount_tmpfs(_STAGING, ["ro"]))
    if written["shm_size"] and (size := written["shm_size"].size()):
        service.setup.append(f"mount -o remount,size={size} /dev/shm")
    if written["read_only"].flag():
        service.setup.append("mount -o remount,bind,ro /")


def check_volumes(document: Value) -> None:
    """A named volume is a folder of its sandbox's own disk, so it can be in one place only."""
    users: dict[str, str] = {}
    for service, written in document["services"].items():
        for target, volume in written["volumes"].items():
            if volume["type"].raw != "volume" or not (name := volume["source"].optional()):
                continue
            if name not in document["volumes"].mapping():
                raise volume.refuse(f"the volume `{name}` is not under the top-level `volumes`")
            declared = document["volumes"][name].only("driver", "labels", "name")
            if declared["driver"]:
                declared["driver"].choice("local")
            if name in users:
                raise volume.refuse(
                    f"Cordon cannot honour a shared volume, and `{name}` is also at {users[name]}; "
                    "each service is a machine of its own, so share files over their network"
                )
            users[name] = f"{service}:{target}"


def add_sysctls(service: Service, written: Value) -> None:
    for key, value in written["sysctls"].items():
        path = Value(key, value.place).matching(HOST_NAME, "a sysctl")[0].replace(".", "/")
        service.setup.append(f"printf '%s\\n' {quote(value.text())} >/proc/sys/{quote(path)}")
