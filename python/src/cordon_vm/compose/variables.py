"""Interpolation and env files. The host's variables have no other way into a compose file."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from cordon_vm.compose import env_keys
from cordon_vm.compose.syntax import Replacement
from cordon_vm.compose.values import Value
from cordon_vm.trust import TaskRefused, Trust, read_file

_TEXT_MAX = 1 << 20
_DEPTH_MAX = 100

_REFERENCE = re.compile(r"\$(?:(\$)|([A-Za-z_]\w*)|\{(?:([A-Za-z_]\w*)(\}|:?[-+?]))?)", re.ASCII)
_ENTRY = re.compile(
    r"""(?:export[ \t]+)?(?P<name>[\w.\[\]-]+)[ \t]*
        (?:[=:](?:[ \t]*'(?P<literal>(?:\\.|[^'\\])*)'[ \t]*(?:\#[^\n]*)?
                | [ \t]*"(?P<quoted>(?:\\.|[^"\\])*)"[ \t]*(?:\#[^\n]*)?
                | (?![ \t]*['"])(?P<plain>[^\n]*)))?$""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_RAW_ENTRY = re.compile(r"(?P<name>[^\s=]+)(?:=(?P<raw>.*))?$", re.MULTILINE)
_BETWEEN_ENTRIES = re.compile(r"(?:\s|#[^\n]*)*")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "\\": "\\", '"': '"', "$": "$$"}


def _closing_brace(text: str, start: int) -> int | None:
    depth = 1
    for brace in re.compile("[{}]").finditer(text, start):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return brace.start()
    return None


@dataclass(frozen=True)
class Variables:
    """In order of precedence: what the framework gives, the host's, and the task's own."""

    trust: Trust
    given: Mapping[str, str]
    own: Mapping[str, str] = field(default_factory=dict)
    given_prefix: tuple[str, ...] = ()
    """Names that start so are the framework's to give, and are never taken from the host."""
    guarded: dict[str, str] = field(default_factory=dict, repr=False)
    """The person's keys in the env files that have been read so far. All copies share this."""

    def release(self, value: str) -> str:
        """A value on its way into a sandbox. It is empty if the task is going to be refused."""
        granted = [self.trust.ask(words) for key, words in self.guarded.items() if key in value]
        return value if all(granted) else ""

    def get(self, name: str, has_default: bool = False) -> str | None:
        if name in self.given:
            return self.given[name]
        own, hosts = self.own.get(name), os.environ.get(name)
        needs_no_host = hosts in (None, own) and (has_default or own is not None)
        if needs_no_host or name.startswith(self.given_prefix):
            return own
        return hosts if self.trust.ask(f"the host's variable {name}") else own

    def with_file(self, path: Path) -> "Variables":
        return replace(self, own={**self.own, **self.read(path)})

    def interpolate(self, value: Value, depth: int = 0) -> Any:
        if depth > _DEPTH_MAX:
            raise value.refuse(f"this is over {_DEPTH_MAX} levels deep")
        if isinstance(value.raw, Replacement):
            return Replacement(self.interpolate(Value(value.raw.value, value.place), depth))
        if isinstance(value.raw, dict):
            return {key: self.interpolate(inner, depth + 1) for key, inner in value.items()}
        if isinstance(value.raw, list):
            return [self.interpolate(inner, depth + 1) for inner in value.each()]
        return self.release(self._expand(value, depth)) if value else None

    def _expand(self, value: Value, depth: int) -> str:
        text, done, at = value.text(), "", 0
        while found := _REFERENCE.search(text, at):
            dollar, bare, name, operator = found.groups()
            done, at = done + text[at : found.start()], found.end()
            if dollar:
                done += "$"
            elif bare or operator == "}":
                done += self.get(bare or name) or ""
            elif name and (end := _closing_brace(text, at)) is not None:
                done += self._choose(name, operator, Value(text[at:end], value.place), depth + 1)
                at = end + 1
            else:
                raise value.refuse("a `${` is malformed; write ${NAME}, or $$ for a dollar sign")
            if len(done) > _TEXT_MAX:
                raise value.refuse(f"this grows past {_TEXT_MAX >> 20} MiB")
        return done + text[at:]

    def _choose(self, name: str, operator: str, word: Value, depth: int) -> str:
        value = self.get(name, has_default=operator[-1] != "?")
        is_set = bool(value) if operator[0] == ":" else value is not None
        if is_set != (operator[-1] == "+"):
            return value or ""
        text: str = self.interpolate(word, depth)
        if operator[-1] == "?":
            raise word.refuse(f"the variable {name} is required: {text or 'set it'}")
        return text

    def read(self, path: Path, raw: bool = False) -> dict[str, str]:
        """An env file. Each line sees the ones before it."""
        try:
            text = re.sub(r"\r\n?", "\n", read_file(path).decode("utf-8-sig"))
        except UnicodeDecodeError:
            raise TaskRefused(f"{path} is not UTF-8; save it as that") from None
        entries: dict[str, str] = {}
        known = dict(self.own)
        scope, at, line = replace(self, own=known), 0, 1
        while (gap := _BETWEEN_ENTRIES.match(text, at)) and gap.end() < len(text):
            line += gap[0].count("\n")
            found = (_RAW_ENTRY if raw else _ENTRY).match(text, gap.end())
            if not found:
                raise TaskRefused(f"{path}:{line}: write NAME=VALUE, and close any quote")
            value = found["raw"] if raw else scope._value_of(found, f"{path}:{line}")
            if value is None:
                value = scope.get(found["name"])
            if value is not None:
                entries[found["name"]] = known[found["name"]] = value
            at, line = found.end(), line + found[0].count("\n")
        self.guarded.update(env_keys.guarded(entries, path, self.trust))
        return entries

    def _value_of(self, entry: re.Match[str], place: str) -> str | None:
        if entry["literal"] is not None:
            return entry["literal"].replace("\\'", "'")
        if entry["quoted"] is not None:
            text = re.sub(r"\\(.)", lambda pair: _ESCAPES.get(pair[1], pair[0]), entry["quoted"])
        elif entry["plain"] is not None:
            text = re.split(r"[ \t]#", entry["plain"].lstrip())[0].rstrip()
        else:
            return None
        return self._expand(Value(text, place), 0)
