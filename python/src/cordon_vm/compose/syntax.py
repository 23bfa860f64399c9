"""YAML as Compose reads it.

Scalars stay the text that was written, since each key knows its own type: PyYAML's constructors
follow YAML 1.1, where `no` is false and `22:22` is a number.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from cordon_vm.trust import TaskRefused, read_file

_DEPTH_MAX = 50
_VALUES_MAX = 100_000
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_SLIPS = (
    (rb"^ *\t", "indent with spaces, not tabs"),
    (rb"\xc2\xa0", "replace the no-break spaces with plain ones"),
    (rb"^```", "remove the Markdown fence"),
)


@dataclass(frozen=True)
class Replacement:
    """`!override`: a value that is not merged with an earlier file's. `!reset` has None."""

    value: Any


class _Reader:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.events: Iterator[Any] = yaml.parse(read_file(path), _LOADER)
        self.anchors: dict[str, tuple[Any, int]] = {}
        self.count = 0

    def refuse(self, event: Any, cause: str) -> TaskRefused:
        return TaskRefused(f"{self.path}:{event.start_mark.line + 1}: {cause}")

    def until(self, end: type) -> Iterator[Any]:
        while not isinstance(event := next(self.events), end):
            yield event

    def value(self, event: Any, depth: int) -> Any:
        before = self.count
        self.count += 1
        if self.count > _VALUES_MAX or depth > _DEPTH_MAX:
            raise self.refuse(event, f"there are over {_VALUES_MAX} values or {_DEPTH_MAX} levels")
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise self.refuse(event, f"*{event.anchor} has no anchor before it")
            value, count = self.anchors[event.anchor]
            self.count += count
            return value
        if isinstance(event, yaml.MappingStartEvent):
            value = self.mapping(depth + 1)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self.value(entry, depth + 1) for entry in self.until(yaml.SequenceEndEvent)]
        elif event.implicit[0] and event.value in ("", "~", "null", "Null", "NULL"):
            value = None
        elif event.implicit[0] and event.value in ("True", "TRUE", "False", "FALSE"):
            value = event.value.lower()
        else:
            value = event.value
        if event.tag in ("!reset", "!override"):
            value = Replacement(value if event.tag == "!override" else None)
        elif event.tag and event.tag.rpartition(":")[2] not in ("str", "int", "float", "bool"):
            raise self.refuse(event, f"the tag {event.tag} is not one of Compose's")
        if event.anchor:
            self.anchors[event.anchor] = value, self.count - before
        return value

    def mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        inherited: dict[str, Any] = {}
        for event in self.until(yaml.MappingEndEvent):
            key, value = self.value(event, depth), self.value(next(self.events), depth)
            if key == "<<":
                for source in value if isinstance(value, list) else [value]:
                    if not isinstance(source, dict):
                        raise self.refuse(event, "`<<` takes a mapping, or a list of them")
                    inherited = source | inherited
            elif not isinstance(key, str):
                raise self.refuse(event, "a key must be text")
            elif key in own:
                raise self.refuse(event, f"{key!r} is there twice; keep one")
            else:
                own[key] = value
        return inherited | own


def _hint(path: Path, line: int) -> str:
    """A parser stumbles on these, or just after them, and does not name them."""
    near = read_file(path).splitlines()[max(line - 2, 0) : line]
    found = (remedy for sign, remedy in _SLIPS if any(re.search(sign, one) for one in near))
    return next((f"; {remedy}" for remedy in found), "")


def read_documents(path: Path) -> list[Any]:
    reader = _Reader(path)
    try:
        return [
            reader.value(next(reader.events), 0)
            for event in reader.events
            if isinstance(event, yaml.DocumentStartEvent)
        ]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        cause = " ".join(filter(None, (error.problem, error.context)))
        raise TaskRefused(f"{path}:{line}: this is not YAML: {cause}{_hint(path, line)}") from None
    except yaml.YAMLError:
        raise TaskRefused(f"{path} has a control character or is not UTF-8; mend it") from None


def as_document(value: Any) -> Any:
    """A program's own objects, in the form that a file gives."""
    if isinstance(value, Mapping):
        return {str(key): as_document(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [as_document(inner) for inner in value]
    if value is None or isinstance(value, Replacement):
        return value
    return str(value).lower() if isinstance(value, bool) else str(value)
