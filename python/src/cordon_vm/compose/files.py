"""Compose files into one document: interpolation, long forms, `extends`, `include` and merging.

All that depends on who wrote a file is settled here, before it is merged with another: its
variables, its host paths and its `x-cordon`. The paths that come out are real and absolute.
"""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from cordon_vm.compose.policy import vet_extension
from cordon_vm.compose.syntax import Replacement, read_documents
from cordon_vm.compose.values import Value
from cordon_vm.compose.variables import Variables

_REFERENCES_MAX = 100
_REPLACED_WHOLE = ("command", "entrypoint", "test")
_TOP_KEYS = ("services", "networks", "volumes", "include", "name", "version")


def merge(earlier: Any, later: Any, key: str = "") -> Any:
    if isinstance(later, Replacement):
        return merge(None, later.value)
    if isinstance(later, dict):
        merged = dict(earlier) if isinstance(earlier, dict) else {}
        for name, value in later.items():
            merged[name] = merge(merged.get(name), value, name)
            if value == Replacement(None):
                del merged[name]
        return merged
    if isinstance(earlier, list) and isinstance(later, list) and key not in _REPLACED_WHOLE:
        return earlier + [entry for entry in later if entry not in earlier]
    return earlier if later is None and isinstance(earlier, dict) else later


def _by_name(value: Value) -> dict[str, Any]:
    return value.raw if isinstance(value.raw, dict) else {name: {} for name in value.texts()}


def _short_volume(value: Value) -> dict[str, Any]:
    found = value.matching(r"(?:([^:]+):)?(/[^:]*)(?::([\w,]+))?", "SOURCE:/TARGET[:MODE]")
    source, target, modes = found.groups("")
    modes_known = ("ro", "rw", "z", "Z", "cached", "delegated", "consistent", "rprivate")
    for mode in filter(None, modes.split(",")):
        Value(mode, value.place).choice(*modes_known)
    kind = "bind" if source.startswith((".", "/", "~")) else "volume"
    read_only = str("ro" in modes.split(","))
    return {"type": kind, "source": source or None, "target": target, "read_only": read_only}


@dataclass(frozen=True)
class Reader:
    """Reads the files of one author, whose relative paths start from `base`."""

    variables: Variables
    base: Path
    provided: frozenset[str] = frozenset()
    """The sources of the binds that the framework sees to in another way."""
    references: list[str] = field(default_factory=list)

    def with_dotenv(self) -> "Reader":
        if not os.path.isfile(self.base / ".env"):
            return self
        path = self._path(Value(".env", str(self.base)))
        return replace(self, variables=self.variables.with_file(path))

    def file(self, path: Path) -> list[Any]:
        """The layers to merge, in order."""
        documents = read_documents(self._path(Value(str(path), "the compose file")))
        return [layer for one in documents for layer in self.document(Value(one, f"{path}:"))]

    def document(self, document: Value) -> list[Any]:
        if "x-cordon" in document.only(*_TOP_KEYS).mapping():
            raise document["x-cordon"].refuse("put this block in the service that it is for")
        layers = [self._include(entry) for entry in self._read(document["include"]).each()]
        own = {key: self._read(document[key]).mapping() for key in ("networks", "volumes")}
        services = document["services"]
        own["services"] = {name: self._service(services, name) for name in services.mapping()}
        return [*layers, own]

    def _read(self, value: Value) -> Value:
        return Value(self.variables.interpolate(value), value.place)

    def _path(self, value: Value) -> Path:
        return self.variables.trust.confine(value.text(), self.base, value.place)

    def _follow(self, reference: Value) -> None:
        self.references.append(reference.place)
        if len(self.references) > _REFERENCES_MAX:
            raise reference.refuse(f"this is in a circle, or follows {_REFERENCES_MAX} others")

    def _include(self, entry: Value) -> Any:
        self._follow(entry)
        if isinstance(entry.raw, str):
            entry = Value({"path": entry.raw}, entry.place)
        entry.only("path", "project_directory", "env_file")
        paths = [self._path(path) for path in entry["path"].each() or [entry["path"]]]
        folder = entry["project_directory"]
        inner = replace(self, base=self._path(folder) if folder else paths[0].parent)
        variables = self.variables if entry["env_file"] else inner.with_dotenv().variables
        for path in entry["env_file"].each():
            variables = variables.with_file(self._path(path))
        own = {**variables.own, **self.variables.own}
        inner = replace(inner, variables=replace(variables, own=own))
        return merge_all([layer for path in paths for layer in inner.file(path)])

    def _service(self, services: Value, name: str) -> Any:
        if isinstance(services[name].raw, Replacement):
            return self._replacing(services[name], self._long_forms)
        own = self._long_forms(services[name])
        extends = Value(own.pop("extends", None), services[name]["extends"].place)
        if not extends:
            return own
        self._follow(extends)
        if isinstance(extends.raw, str):
            extends = Value({"service": extends.raw}, extends.place)
        reader, name = self, extends.only("file", "service")["service"].text()
        if extends["file"]:
            path = self._path(extends["file"])
            reader = replace(self, base=path.parent)
            services = Value(next(iter(read_documents(path)), None), f"{path}:")["services"]
        if not services[name]:
            raise extends.refuse(f"there is no service `{name}`")
        return merge_all([reader._service(services, name), own])

    def _long_forms(self, written: Value) -> dict[str, Any]:
        kept = {
            key: value.raw
            for key, value in written.items()
            if not key.startswith("x-") or key in ("x-cordon", "x-default", "x-local")
        }
        forms: dict[str, Callable[[Value], Any]] = {
            "build": self._build,
            "depends_on": _by_name,
            "env_file": self._env_files,
            "environment": self._environment,
            "networks": _by_name,
            "sysctls": Value.pairs,
            "volumes": self._volumes,
            "x-cordon": lambda block: vet_extension(block, self.variables.trust, self.base),
        }
        return {
            key: self._replacing(value, forms[key]) if key in forms else value.raw
            for key, value in self._read(Value(kept, written.place)).items()
        }

    def _replacing(self, value: Value, form: Callable[[Value], Any]) -> Any:
        if isinstance(value.raw, Replacement):
            return Replacement(self._replacing(Value(value.raw.value, value.place), form))
        return form(value) if value else None

    def _environment(self, value: Value) -> dict[str, Any]:
        if isinstance(value.raw, dict):
            resets = {name: one for name, one in value.raw.items() if one == Replacement(None)}
            value = Value(merge(None, value.raw), value.place)
        else:
            resets = {}
        pairs = value.pairs()
        bare = {name: self.variables.get(name) for name, one in pairs.items() if one is None}
        return resets | pairs | {k: v and self.variables.release(v) for k, v in bare.items()}

    def _env_files(self, value: Value) -> dict[str, str]:
        entries: dict[str, str] = {}
        for entry in value.each():
            if isinstance(entry.raw, str):
                entry = Value({"path": entry.raw}, entry.place)
            path = self._path(entry.only("path", "required", "format")["path"])
            raw = bool(entry["format"] and entry["format"].choice("raw"))
            if entry["required"].flag(True) or os.path.exists(path):
                scope = replace(self.variables, own=entries | dict(self.variables.own))
                entries |= scope.read(path, raw)
        return {name: self.variables.release(value) for name, value in entries.items()}

    def _build(self, build: Value) -> dict[str, Any]:
        if isinstance(build.raw, str):
            build = Value({"context": build.raw}, build.place)
        long = dict(build.mapping())
        if build["context"]:
            if re.match(r"[\w+]+://|git@", build["context"].text()):
                raise build["context"].refuse("Cordon builds only from a folder of the task")
            long["context"] = self._path(build["context"])
        if build["args"]:
            long["args"] = self._replacing(build["args"], self._environment)
        return long | {"x-base": self.base}

    def _volumes(self, value: Value) -> dict[str, Any]:
        """By target, which is what a later file replaces one by."""
        volumes = {}
        for entry in value.each():
            long = merge(None, entry.raw) if isinstance(entry.raw, dict) else _short_volume(entry)
            entry = Value(long, entry.place)
            target = entry["target"].guest_path()
            if (source := entry["source"].optional()) in self.provided:
                long = {"type": "provided", "source": source, "read_only": long.get("read_only")}
            elif long.get("type") == "bind":
                long["source"] = self._path(entry["source"])
            volumes[target] = Replacement(long)
        return volumes


def merge_all(layers: list[Any]) -> Any:
    merged = None
    for layer in layers:
        merged = merge(merged, layer)
    return merged
