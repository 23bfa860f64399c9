"""Policies that hold a task's words: vetted, and written so that a value stays a value."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from cordon_vm.compose.values import Value, suggestion
from cordon_vm.trust import TaskRefused, Trust, visible

NAME = r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}"

# What `x-cordon` takes. A key that a later Cordon adds stays out until it has been weighed here.
_PLAIN_KINDS = {
    "machine": ("disk", "sharing"),
    "limits": ("time", "output", "disk_rate", "disk_iops", "network_rate"),
}
_NAMED_KINDS = {
    "egress": (
        *("host", "public", "anyone", "port", "protocol", "address"),
        *("method", "prefix", "access", "websocket", "ca", "send", "start"),
    ),
    "secret": ("from", "egress", "header"),
    "input": ("from", "path", "owner", "exclude", "allow", "history"),
    "canary": ("path", "text"),
    "tripwire": ("when", "count", "do"),
}
_NEVER = {("machine", "kernel"), ("machine", "modules"), ("tripwire", "notify")}
_HOST_PATHS = {("input", "from"), ("output", "to"), ("egress", "ca")}


@dataclass(frozen=True)
class Section:
    kind: str
    name: str | None
    keys: dict[str, list[str]]

    @property
    def header(self) -> str:
        if self.name is not None and not re.fullmatch(NAME, self.name):
            raise TaskRefused(
                f"{self.name!r} cannot be the name of a policy's [{self.kind}]; "
                "use up to 64 letters, digits, dots, dashes and underscores"
            )
        return f"[{self.kind}]" if self.name is None else f"[{self.kind} {self.name}]"

    def entries(self) -> list[tuple[str, str]]:
        return [(key, value) for key, values in self.keys.items() for value in values]


def _quoted(value: str, place: str) -> str:
    """A policy has no escapes, so what no pair of quotes can hold is refused."""
    quote = "'" if '"' in value else '"'
    if quote in value or not value.isprintable():
        raise TaskRefused(
            f"{place}: a policy cannot hold {value!r}, which has a control character or both kinds "
            "of quote"
        )
    return quote + value + quote


def render(sections: Iterable[Section]) -> str:
    return "\n".join(
        f"{section.header}\n"
        + "".join(
            f"{key} = {_quoted(value, f'{section.header} {key}')}\n"
            for key, value in section.entries()
        )
        for section in sections
    )


def _vet_value(kind: str, key: str, value: str, trust: Trust, base: Path, place: str) -> str:
    if (kind, key) in _NEVER:
        raise TaskRefused(f"{place}: a task never sets `{key}`, whatever it is granted; remove it")
    if (kind, key) in _HOST_PATHS:
        return str(trust.confine(value, base, place))
    if (kind, key) != ("secret", "from") or value.startswith("env:"):
        return value
    if not value.startswith("file:"):
        raise TaskRefused(f"{place}: write env:NAME or file:PATH")
    return f"file:{trust.confine(value.removeprefix('file:').strip(), base, place)}"


def vet(section: Section, trust: Trust, base: Path, origin: str) -> Section:
    """Asks for what needs a grant. Returns the section with its host paths made real."""
    place = visible(f"{origin}: {section.header}")
    keys = {
        key: [_vet_value(section.kind, key, one, trust, base, f"{place} {key}") for one in values]
        for key, values in section.keys.items()
    }
    if section.kind in ("egress", "secret"):
        entries = ", ".join(f"{key} = {value}" for key, value in section.entries())
        trust.ask(f"{section.header} {entries}")
    return Section(section.kind, section.name, keys)


def _section(kind: str, name: str | None, body: Value) -> Section:
    known = (_PLAIN_KINDS | _NAMED_KINDS)[kind]
    keys = {}
    for key, value in body.items():
        if key not in known and (kind, key) not in _NEVER:
            raise value.refuse(f"write one of {', '.join(known)}{suggestion(key, known)}")
        if not value.each():
            raise value.refuse("this needs a value")
        keys[key] = [
            ("no", "yes")[one.flag()] if key in ("public", "anyone") else one.text()
            for one in value.each()
        ]
    return Section(kind, name, keys)


def extension_sections(block: Value) -> list[Section]:
    """A service's `x-cordon`. Its `allow` is for the binds, and is no section."""
    sections = []
    for kind, body in block.items():
        if kind in _PLAIN_KINDS:
            sections.append(_section(kind, None, body))
        elif kind in _NAMED_KINDS:
            sections += [_section(kind, name, inner) for name, inner in body.items()]
        elif kind != "allow":
            known = [*_PLAIN_KINDS, *_NAMED_KINDS, "allow"]
            raise body.refuse(f"write one of {', '.join(known)}{suggestion(kind, known)}")
    return sections


def vet_extension(block: Value, trust: Trust, base: Path) -> dict[str, object]:
    """The same block, vetted."""
    vetted: dict[str, object] = {"allow": block["allow"].texts()}
    named: dict[str, dict[str, object]] = {}
    for section in extension_sections(block):
        keys = vet(section, trust, base, block.place).keys
        if section.name is None:
            vetted[section.kind] = keys
        else:
            named.setdefault(section.kind, {})[section.name] = keys
    return vetted | named
