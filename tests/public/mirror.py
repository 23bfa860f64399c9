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


def _run(*words: str | Path, input: str = "") -> str:
    return subprocess.run(words, input=input, stdout=subprocess.PIPE, text=True, check=True).stdout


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


def _add_bytecode(wheel: Path, python: Path, target: Path) -> None:
    """A software CPU would take longer to compile a package than to run the task."""
    with tempfile.TemporaryDirectory() as scratch:
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(scratch)
        flags = ["-qq", "--invalidation-mode=unchecked-hash", "-x", r"/tests/|\.data/"]
        subprocess.run([python, "-m", "compileall", *flags, scratch], check=False)
        with zipfile.ZipFile(wheel, "a", zipfile.ZIP_DEFLATED) as archive:
            for path in sorted(Path(scratch).rglob("__pycache__/*.pyc")):
                archive.write(path, path.relative_to(scratch))
    shutil.move(wheel, target)


def _resolve(group: tuple[str, ...], version: str, before: str | None) -> list[str]:
    words = [stand_ins.layer("uv", stand_ins.UV) / "uv", "pip", "compile", "-", "--quiet"]
    words += ["--native-tls", "--no-header", "--no-annotate", "--no-build", "--no-python-downloads"]
    words += [f"--python={sys.executable}", f"--python-version={version}"]
    try:
        return _run(*words, *[f"--exclude-newer={before}"] * bool(before), input="\n".join(group)).split()
    except subprocess.CalledProcessError:
        return []


def _fill_python(top: Path, kind: str, groups: set[tuple[str, ...]], before: str | None) -> None:
    python, version = stand_ins.interpreter(kind)
    for pin in sorted({pin for group in groups for pin in _resolve(group, version, before)}):
        name, _, release = pin.partition("==")
        folder = top / version / re.sub(r"[-_.]+", "-", name).lower()
        if any(folder.glob(f"*-{release}-*.whl")):
            continue
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as scratch:
            flags = ["--quiet", "--no-deps", "--only-binary=:all:", f"--dest={scratch}"]
            _run(sys.executable, "-m", "pip", "download", *flags, f"--python-version={version}", pin)
            (wheel,) = Path(scratch).iterdir()
            _add_bytecode(wheel, python, folder / wheel.name)


def fill(work: Path, tasks: list[Task], before: str | None) -> list[str]:
    """Returns the hosts that the mirror answers for. `before` leaves out later Python packages."""
    top = work / "mirror"
    _fill_debian(top / "debian", {frozenset(task.debian) for task in tasks if task.debian})
    groups: dict[str, set[tuple[str, ...]]] = {}
    for task in tasks:
        for kind in set(map(stand_ins.kind_of, task.images)) - {"postgres", "uv"}:
            groups.setdefault(kind, set()).update(task.python)
    for kind, wanted in groups.items():
        _fill_python(top / "python", kind, wanted, before)
    (top / "install.sh").write_text(_INSTALLER)

    hosts = [stand_ins.MIRROR, *sorted({host for task in tasks for host in task.installers})]
    names = ",".join(f"DNS:{host}" for host in hosts)
    _new_certificate(
        work / "server",
        *("-CA", make_authority(work), "-CAkey", work / "authority.key", "-subj", "/CN=the mirror"),
        *("-addext", f"subjectAltName={names}", "-addext", "basicConstraints=CA:FALSE"),
    )
    return hosts
