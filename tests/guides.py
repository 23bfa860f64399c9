"""Follows a page of the manual as its reader would."""

import re
import subprocess

from harness import PATIENCE, ROOT

# The tests' own set-up has done these.
SET_UP = re.compile(r"^(make demo|pip install|python3 -m venv)", re.M)


def follow(page, folder, env, edit=lambda script: script):
    """Runs the `sh` blocks in order, and returns all that they printed. Each line of a `text` block
    must be among what the block before it printed, in that order; `…` stands for any text."""
    blocks = re.findall(r"^```(sh|text)\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
    outputs = []
    for kind, text in blocks:
        if kind == "sh":
            outputs.append(run(edit(text), folder, env) if not SET_UP.search(text) else "")
        else:
            lines = iter(outputs[-1].splitlines())
            for expected in text.splitlines():
                pattern = ".*".join(map(re.escape, expected.split("…")))
                assert any(re.fullmatch(pattern, line.strip()) for line in lines), outputs[-1]
    return "".join(outputs)


def run(script, folder, env):
    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", script],
        cwd=folder,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=4 * PATIENCE,
    )
    assert done.returncode == 0, script + done.stdout
    return done.stdout
