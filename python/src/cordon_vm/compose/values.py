"""A value of a compose file, which knows its place, and the forms that the specification gives."""

import math
import re
import shlex
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from cordon_vm.trust import TaskRefused, visible

_NUMBER = r"(?:[0-9]{1,20}(?:\.[0-9]{0,20})?|\.[0-9]{1,20})"
_SECONDS = {"ns": 1e-9, "us": 1e-6, "\xb5s": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_DURATION_PART = f"({_NUMBER})({'|'.join(_SECONDS)})"


@dataclass(frozen=True)
class Value:
    """`raw` is None, a string, a list or a dict; or a Path, for a host path once it is checked."""

    raw: Any
    place: str

    def refuse(self, cause: str) -> TaskRefused:
        return TaskRefused(visible(f"{self.place}: {cause}"))

    def __bool__(self) -> bool:
        return self.raw is not None

    def __getitem__(self, key: str) -> "Value":
        place = f"{self.place} {key}" if self.place.endswith(":") else f"{self.place}.{key}"
        return Value(self.mapping().get(key), place)

    def mapping(self) -> dict[str, Any]:
        if self and not isinstance(self.raw, dict):
            raise self.refuse("write a mapping, of `key: value` lines")
        return self.raw or {}

    def items(self) -> Iterator[tuple[str, "Value"]]:
        return ((key, self[key]) for key in self.mapping())

    def only(self, *keys: str) -> "Value":
        """Refuses any other key, but for extensions."""
        for key, value in self.items():
            if key not in keys and not key.startswith("x-"):
                raise value.refuse(f"Cordon cannot honour `{key}`{suggestion(key, keys)}")
        return self

    def each(self) -> list["Value"]:
        """A list's entries; a lone value counts as a list of one."""
        entries = self.raw if isinstance(self.raw, list) else [self.raw] if self else []
        return [Value(entry, self.place) for entry in entries]

    def text(self) -> str:
        if not isinstance(self.raw, str):
            raise self.refuse("write one value here" if self else "this needs a value")
        if "\0" in self.raw:
            raise self.refuse("the value has a NUL")
        return self.raw

    def optional(self) -> str | None:
        return (self.text() or None) if self else None

    def texts(self) -> list[str]:
        return [entry.text() for entry in self.each()]

    def matching(self, pattern: str, form: str) -> re.Match[str]:
        if found := re.fullmatch(pattern, self.text()):
            return found
        raise self.refuse(f"`{self.raw}` is not {form}")

    def choice(self, *choices: str) -> str:
        if self.text() not in choices:
            raise self.refuse(f"Cordon cannot honour `{self.raw}`; it takes {', '.join(choices)}")
        return self.text()

    def flag(self, default: bool = False) -> bool:
        if not self:
            return default
        return bool(self.matching("(?i)(true|yes|y|on)|false|no|n|off", "true or false")[1])

    def count(self) -> int:
        return int(self.matching("[0-9]{1,9}", "a whole number")[0])

    def number(self) -> float:
        return float(self.matching(_NUMBER, "a number, like 2 or 0.5")[0])

    def size(self) -> int:
        """In bytes. Units are binary, as in Docker."""
        found = self.matching(rf"(?i)({_NUMBER}) ?(?:([kmgt])(?:i?b)?|b)?", "a size, like 512m")
        return math.floor(float(found[1]) * (1 << 10 * "bkmgt".index((found[2] or "b").lower())))

    def duration(self) -> float:
        """In seconds."""
        text = self.matching(f"0|(?:{_DURATION_PART})+", "a duration, like 1m30s")[0]
        return sum(float(n) * _SECONDS[unit] for n, unit in re.findall(_DURATION_PART, text))

    def host_path(self) -> Path:
        """No file can spell a Path, so one that is here has been through `Trust.confine`."""
        if not isinstance(self.raw, Path):
            raise self.refuse("write a path on the host here")
        return self.raw

    def guest_path(self) -> str:
        parts = [part for part in self.text().split("/") if part not in ("", ".")]
        if not self.raw.startswith("/") or ".." in parts:
            raise self.refuse(f"`{self.raw}` is not an absolute path without `..`")
        return "/" + "/".join(parts)

    def words(self) -> tuple[str, ...] | None:
        """A command. A string is split as a shell would, but no shell runs it."""
        if not isinstance(self.raw, str):
            return tuple(self.texts()) if self else None
        try:
            return tuple(shlex.split(self.text()))
        except ValueError as error:
            raise self.refuse(f"{str(error).lower()}; mend it, or write a list of words") from None

    def pairs(self) -> dict[str, str | None]:
        """A mapping, or a list of `NAME=VALUE`. A bare name has None."""
        if isinstance(self.raw, dict):
            return {key: value.text() if value else None for key, value in self.items()}
        split = (text.partition("=") for text in self.texts())
        return {name: value if equals else None for name, equals, value in split}


def variables_of(*sources: Value) -> dict[str, str]:
    merged = {name: value for source in sources for name, value in source.items()}
    for name, value in merged.items():
        Value(name, value.place).matching("[^=]+", "a variable's name")
    return {name: value.text() for name, value in merged.items() if value}


def literal(text: str) -> str:
    """Text that interpolation leaves as it is."""
    return text.replace("$", "$$")


def suggestion(word: str, known: Collection[str]) -> str:
    close = get_close_matches(word.lower(), known, 1, 0.8)
    return f"; did you mean `{close[0]}`?" if close else ""
