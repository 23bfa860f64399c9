"""The person's keys in a task's `.env`, which is where Inspect's users keep them."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from cordon_vm.program import Program, own_words
from cordon_vm.trust import LOADED_FILES, TaskRefused, Trust, read_file

_NAMED_MAX = 100  # by one input of `cordon explain`


def _have_credentials(texts: list[bytes]) -> set[int]:
    """Which of these texts of a `.env` Cordon's own search would stop at."""
    found: set[int] = set()
    program = Program()
    for first in range(0, len(texts), _NAMED_MAX):
        with tempfile.TemporaryDirectory(prefix="cordon-") as folder:
            (files := Path(folder, "files")).mkdir()
            for number, text in enumerate(texts[first : first + _NAMED_MAX], first):
                (files / f"{number}.env").write_bytes(text)
            (policy := Path(folder, "search.ini")).write_text("[input a]\nfrom=files\npath=/a\n")
            words = [program.path, "explain", "--json", str(policy)]
            done = subprocess.run(words, capture_output=True, env=program.env)
        if done.returncode != 0:
            raise TaskRefused(own_words(done.stderr))
        keys = json.loads(done.stdout)["sandboxes"][0]["inputs"][0]["keys"]
        found |= {int(file["path"].partition(".")[0]) for file in keys["files"]}
    return found


def _is_persons(path: Path, trust: Trust) -> bool:
    """`path` is real, and a task may have made its `.env` a link."""
    linked = (Path(os.path.realpath(trust.folder / name)) for name in LOADED_FILES)
    return bool(trust.refusal) and (path.name in LOADED_FILES or path in linked)


def guarded(entries: Mapping[str, str], path: Path, trust: Trust) -> dict[str, str]:
    """Of an env file's entries: each value that needs a grant, with the words that ask for it."""
    if not _is_persons(path, trust):
        return {}
    names = [name for name in entries if entries[name]]
    lines = [os.fsencode(f"{name}={entries[name]}\n") for name in names]
    return {
        entries[names[number]]: f"{names[number]} from {path}, which looks like a credential"
        for number in sorted(_have_credentials(lines))
    }


def ask_about_files(allowed: Iterable[str], trust: Trust) -> None:
    """The search keeps a `.env` out of a bind or a build, but not past a task's `allow`, nor under
    another name."""
    if not trust.refusal:
        return
    paths = [trust.folder / name for name in LOADED_FILES if (trust.folder / name).is_symlink()]
    if any(allowed):
        walked = os.walk(trust.folder)
        paths += [
            Path(top, name) for top, _, names in walked for name in names if name in LOADED_FILES
        ]
    paths = [
        path
        for path in dict.fromkeys(paths)
        if path.is_file() and path.resolve().is_relative_to(trust.folder)
    ]
    for number in sorted(_have_credentials([read_file(path) for path in paths])):
        trust.ask(f"files that look like credentials, among which is {paths[number]}")
