"""Git repositories that a test makes, with none of the machine's own settings."""

import os
import subprocess

WHO = {
    f"GIT_{role}_{part}": "a@a.test"
    for role in ("AUTHOR", "COMMITTER")
    for part in ("NAME", "EMAIL")
}
SETTINGS = {**WHO, "GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"}


def shell(folder, script):
    """Returns what it printed."""
    folder.mkdir(parents=True, exist_ok=True)
    env = {**os.environ, **SETTINGS, "GIT_CEILING_DIRECTORIES": str(folder.parent)}
    done = subprocess.run(["sh", "-ec", script], cwd=folder, env=env, capture_output=True)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return os.fsdecode(done.stdout)


def commit(folder, files, message="a commit"):
    """Writes the files, or removes those that are None, whatever is ignored. Returns the commit."""
    shell(folder, "git init -qb main")
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.unlink()
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
    return shell(folder, f"git add -Af; git commit -qm '{message}'; git rev-parse HEAD").strip()
