"""Fills a folder with just the packages that the chosen tasks name, from this machine's sources."""

import hashlib
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterable
from pathlib import Path

import stand_ins
from needs import Task

# Stands in for uv's own installer, which downloads the programs that every stand-in has in /opt/uv.
_INSTALLER = """#!/bin/sh
mkdir -p "$HOME/.local/bin"
ln -sf /opt/uv/uv /opt/uv/uvx "$HOME/.local/bin"
echo 'export PATH="$HOME/.local/bin:$PATH"' >"$HOME/.local/bin/env"
"""


def _run(*words: str | Path) -> str:
    return subprocess.check_output(words, text=True)


def make_authority(work: Path) -> Path:
    """The certificate that the stand-ins trust. The mirror's own is signed by it."""
    certificate = work / "authority.pem"
    if not certificate.exists():
        _new_certificate(work / "authority", "-subj", "/CN=the mirror's authority")
    return certificate


def _new_certificate(stem: Path, *flags: str | Path) -> None:
    key = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes")
    files = ("-keyout", f"{stem}.key", "-out", f"{stem}.pem")
    words = ["openssl", "req", "-x509", "-days", "3650", *key, *files, *flags]
    subprocess.run(words, check=True, capture_output=True)


def _fill_debian(folder: Path, groups: Iterable[frozenset[str]]) -> None:
    (folder / "partial").mkdir(parents=True, exist_ok=True)
    settings = {
        "Dir::State::status": stand_ins.debian() / "status",
        "Dir::Cache": folder,
        "Dir::Cache::archives": folder,
        "Debug::NoLocking": "true",
    }
    flags = [f"-o{name}={value}" for name, value in settings.items()]
    flags += ["-qq", "--download-only", "--no-install-recommends", "--no-upgrade"]
    for group in groups:
        # A package that is not to be had fails its task, and no other.
        subprocess.run(["apt-get", *flags, "install", *sorted(group)], check=False)
    index = b""
    for path in sorted(folder.glob("*.deb")):
        path = path.rename(path.with_name(path.name.replace("%", "_")))
        digest = hashlib.sha256(path.read_bytes()).hexdigest()
        where = f"Filename: ./{path.name}\nSize: {path.stat().st_size}\nSHA256: {digest}\n\n"
        index += (_run("dpkg-deb", "--field", path) + where).encode()
    (folder / "Packages").write_bytes(index)
    digest = hashlib.sha256(index).hexdigest()
    release = f"Date: Thu, 01 Jan 2015 00:00:00 UTC\nSHA256:\n {digest} {len(index)} Packages\n"
    (folder / "Release").write_text(release)


def _add_bytecode(wheel: Path, python: Path) -> None:
    """A software CPU would take longer to compile a package than to run the task."""
    with tempfile.TemporaryDirectory() as scratch:
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(scratch)
        flags = ["-qq", "--invalidation-mode=unchecked-hash", "-x", r"/tests/|\.data/"]
        subprocess.run([python, "-m", "compileall", *flags, scratch], check=False)
        with zipfile.ZipFile(wheel, "a", zipfile.ZIP_DEFLATED) as archive:
            for path in sorted(Path(scratch).rglob("__pycache__/*.pyc")):
                archive.write(path, path.relative_to(scratch))


def _resolve(group: tuple[str, ...], version: str, before: str | None) -> list[str]:
    """A task's files do not say which of its Pythons installs a group, so some have no answer."""
    words = [stand_ins.layer("uv", stand_ins.UV) / "uv", "pip", "compile", "-", "--quiet"]
    words += ["--native-tls", "--no-header", "--no-annotate", "--no-build", "--no-python-downloads"]
    words += [f"--python={sys.executable}", f"--python-version={version}"]
    words += [f"--exclude-newer={before}"] if before else []
    done = subprocess.run(words, input="\n".join(group), capture_output=True, text=True)
    if done.returncode != 0:
        print(f"The mirror has no {' '.join(group)} for Python {version}.", file=sys.stderr)
    return done.stdout.split()


def _fill_python(top: Path, kind: str, group: tuple[str, ...], before: str | None) -> None:
    python, version = stand_ins.interpreter(kind)

    def folder_of(name: str) -> Path:
        return top / version / re.sub(r"[-_.]+", "-", name).lower()

    pins = (pin.partition("==") for pin in _resolve(group, version, before))
    missing = ["".join(pin) for pin in pins if not any(folder_of(pin[0]).glob(f"*-{pin[2]}-*"))]
    if not missing:
        return
    with tempfile.TemporaryDirectory() as scratch:
        flags = ["--quiet", "--no-deps", "--only-binary=:all:", f"--python-version={version}"]
        _run(sys.executable, "-m", "pip", "download", *flags, f"--dest={scratch}", *missing)
        for wheel in sorted(Path(scratch).iterdir()):
            _add_bytecode(wheel, python)
            (folder := folder_of(wheel.name.partition("-")[0])).mkdir(parents=True, exist_ok=True)
            shutil.move(wheel, folder)


def fill(work: Path, tasks: list[Task], before: str | None) -> list[str]:
    """Returns the hosts that the mirror answers for. `before` leaves out later Python packages."""
    top = work / "mirror"
    _fill_debian(top / "debian", {frozenset(task.debian) for task in tasks if task.debian})
    wanted = {
        (kind, group)
        for task in tasks
        for kind in set(map(stand_ins.kind_of, task.images)) - {"postgres", "uv"}
        for group in task.python
    }
    for kind, group in sorted(wanted):
        _fill_python(top / "python", kind, group, before)
    (top / "install.sh").write_text(_INSTALLER)

    hosts = [stand_ins.MIRROR, *sorted({host for task in tasks for host in task.installers})]
    names = ",".join(f"DNS:{host}" for host in hosts)
    _new_certificate(
        work / "server",
        *("-CA", make_authority(work), "-CAkey", work / "authority.key", "-subj", "/CN=the mirror"),
        *("-addext", f"subjectAltName={names}", "-addext", "basicConstraints=CA:FALSE"),
    )
    return hosts
