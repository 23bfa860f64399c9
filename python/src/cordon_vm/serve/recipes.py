"""A template's steps, as a Dockerfile. No text of a caller's can begin an instruction of its own,
and its archives are unpacked only in a guest."""

import json
import re
from typing import Annotated, Literal

from pydantic import Field

from .catalog import ADD_USER, Version
from .wire import Asked, Refusal

Hash = Annotated[str, Field(pattern=r"^[0-9a-f]{16,128}$")]


class Step(Asked):
    type: Literal["RUN", "COPY", "ENV", "WORKDIR", "USER"]
    args: list[str] = Field(min_length=1)
    files_hash: Hash | None = None
    force: bool = False
    # The SDK has acted on these by itself.
    force_upload: bool = False
    resolve_symlinks: bool = False
    gzip: bool = True


class Recipe(Asked):
    from_image: str = ""
    from_template: str = ""
    force: bool = False
    steps: list[Step] = Field([], max_length=1000)
    start_cmd: str = ""
    ready_cmd: str = ""


def _word(text: str) -> str:
    if not re.fullmatch(r"[\w.:$-]+", text, re.ASCII):
        raise Refusal(400, f"{text!r} is not a user, a mode or the name of a variable")
    return text


def _quoted(text: str) -> str:
    if re.search(r"[\0\r\n]", text):
        raise Refusal(400, "Cordon does not support a line break in a template's path or variable")
    return '"' + re.sub(r'([\\"])', r"\\\1", text) + '"'


def _run(shell: str, script: str) -> str:
    return "RUN " + json.dumps([shell, "-c", script], ensure_ascii=False)


def _copy(step: Step) -> str:
    source, target, owner, mode = [*step.args, "", "", ""][:4]
    if not step.files_hash:
        raise Refusal(400, "a COPY step has no `filesHash`")
    words = [f"--from=files-{step.files_hash}"]
    words += [f"--chown={_word(owner)}"] if owner else []
    words += [f"--chmod={_word(mode)}"] if mode else []
    return " ".join(["COPY", *words, json.dumps([source, target], ensure_ascii=False)])


def archives_of(recipe: Recipe) -> list[str]:
    return sorted({step.files_hash for step in recipe.steps if step.files_hash})


def dockerfile(recipe: Recipe, base: Version) -> str:
    lines = [
        f"FROM scratch AS files-{archive}\nADD {archive}.tar /" for archive in archives_of(recipe)
    ]
    lines.append(f"FROM {base.image}")
    user = "user" if base.is_bare else base.user
    if base.is_bare:
        lines += ["USER root", _run("/bin/sh", ADD_USER), "USER user"]
        lines += [] if base.workdir else ["WORKDIR /home/user"]
    for step in recipe.steps:
        first, *rest = step.args
        if step.type == "RUN" and rest:
            lines += [f"USER {_word(rest[0])}", _run("/bin/bash", first), f"USER {_word(user)}"]
        elif step.type == "RUN":
            lines.append(_run("/bin/bash", first))
        elif step.type == "USER":
            lines.append(f"USER {_word(user := first)}")
        elif step.type == "WORKDIR":
            lines.append(f"WORKDIR {_quoted(first)}")
        elif step.type == "COPY":
            lines.append(_copy(step))
        else:
            pairs = zip(step.args[::2], [*step.args[1::2], ""], strict=False)
            lines += [f"ENV {_word(name)}={_quoted(value)}" for name, value in pairs]
    return "\n".join(lines) + "\n"
