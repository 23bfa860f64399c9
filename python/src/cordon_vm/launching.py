"""The options that shape a sandbox, as flags."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import TypedDict

from .program import Program, StrPath


class StartOptions(TypedDict, total=False):
    """Those of `cordon start`. With `stay`, a sandbox outlives its `with` block and the process."""

    name: str | None
    image: str | None
    memory: str | None
    cpus: int | None
    env: Mapping[str, str]
    inputs: Mapping[str, StrPath]
    shares: Mapping[str, StrPath]
    outputs: Mapping[str, StrPath]
    labels: Mapping[str, str]
    ceilings: Sequence[StrPath]
    audit: StrPath | None
    record: StrPath | None
    replay: StrPath | None
    cold: bool
    stay: bool
    program: Program | None


def flags_of(policies: Sequence[StrPath], options: StartOptions) -> list[str]:
    if unknown := options.keys() - StartOptions.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    ceilings = options.get("ceilings", ())
    if isinstance(policies, str) or isinstance(ceilings, str):
        raise TypeError("give a list of paths, not one")
    pairs: list[tuple[str, StrPath | int | None]] = [
        *(("policy", path) for path in policies),
        *(("ceiling", path) for path in ceilings),
        ("name", options.get("name")),
        ("image", options.get("image")),
        ("memory", options.get("memory")),
        ("cpus", options.get("cpus")),
        ("audit", options.get("audit")),
        ("record", options.get("record")),
        ("replay", options.get("replay")),
    ]
    for flag, values in (
        ("input", options.get("inputs", {})),
        ("share", options.get("shares", {})),
        ("output", options.get("outputs", {})),
        ("label", options.get("labels", {})),
    ):
        if any("=" in key for key in values):
            raise ValueError(f"the name of a {flag} has = in it")
        pairs += [(flag, f"{key}={os.fspath(value)}") for key, value in values.items()]
    flags = [
        f"--{flag}={value if isinstance(value, int) else os.fspath(value)}"
        for flag, value in pairs
        if value is not None
    ]
    return flags + ["--cold"] * options.get("cold", False)


def fork_words(name: str, count: int, tag: str | None, same_shares: bool) -> list[str]:
    flags = [f"--count={count}", *["--same-shares"] * same_shares]
    return ["fork", *flags, "--", name if tag is None else f"{name}:{tag}"]


def variables_file(options: StartOptions) -> bytes:
    """For `--env-file`, since every user of the host can read a command line."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"})
    text = ""
    for name, value in options.get("env", {}).items():
        if not re.fullmatch(r"[^\s=#\0][^\s=\0]*", name) or "\0" in value:
            raise ValueError(f"{name!r} is not a variable's name, or its value has a NUL")
        text += f'{name}="{value.translate(escapes)}"\n'
    return os.fsencode(text)
