"""Images that stand in for public ones, made of this machine's own packages as OCI layouts."""

import hashlib
import io
import json
import os
import re
import shutil
import subprocess
import tarfile
from functools import cache
from pathlib import Path

HERE = Path(__file__).resolve().parent
MIRROR = "mirror.test"
PACKAGES = ("curl", "ca-certificates", "netbase", "python3", "tmux", "asciinema")
UV = "0.9.7"

# By the last part of an image's name. The first group is a version of Python.
_KINDS = {
    r"python:(3\.1[0-3])(?:\.\d+)?(?:-slim)?(?:-bookworm)?": "python",
    r"python-(3-1[1-3]):[\w.-]+": "python",
    r"(?:ubuntu|ubuntu-24-04|debian):[\w.-]+": "debian",
    r"postgres:[\w.-]+": "postgres",
    r"uv:[\w.-]+": "uv",
}
_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_OCI = "application/vnd.oci.image"


def kind_of(image: str) -> str | None:
    """Such as `debian` or `python-3.12`."""
    for pattern, kind in _KINDS.items():
        if found := re.fullmatch(pattern, image.rpartition("/")[2]):
            return "-".join([kind, *(one.replace("-", ".") for one in found.groups())])
    return None


@cache
def layer(kind: str, wanted: str) -> Path:
    return Path(subprocess.check_output([HERE / "layer", kind, wanted], text=True).strip())


def debian(*more: str) -> Path:
    return layer("debian", ",".join(PACKAGES + more))


@cache
def interpreter(kind: str) -> tuple[Path, str]:
    """A Python that runs here and is of the image's own version, and that version."""
    if version := kind.partition("python-")[2]:
        return layer("python", version) / "python/bin/python3", version
    system = Path("/usr/bin/python3")
    return system, system.resolve().name.removeprefix("python")


def _settings(kind: str, authority: Path) -> dict[str, bytes]:
    """Files that lead the image's tools to the mirror."""
    index = f"http://{MIRROR}/python/{interpreter(kind)[1]}/"
    texts = {
        "etc/apt/sources.list": f"deb [trusted=yes] http://{MIRROR}/debian ./\n",
        "etc/apt/sources.list.d/.wh..wh..opq": "",
        "etc/apt/apt.conf.d/stand-in": 'Acquire::Languages "none";\n',
        "etc/pip.conf": f"[global]\nindex-url = {index}\ntrusted-host = {MIRROR}\n"
        "disable-pip-version-check = yes\n[install]\ncompile = no\n",
        "etc/uv/uv.toml": f'index-url = "{index}"\npython-downloads = "never"\n',
        "etc/ssl/certs/ca-certificates.crt": authority.read_text(),
        "usr/local/share/ca-certificates/mirror.crt": authority.read_text(),
    }
    if kind == "postgres":
        texts["usr/local/bin/postgres-entry"] = (HERE / "postgres-entry").read_text()
    return {name: text.encode() for name, text in texts.items()}


def _write_tar(path: Path, files: dict[str, bytes]) -> Path:
    with tarfile.open(path, "w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755 if content.startswith(b"#!") else 0o644
            archive.addfile(entry, io.BytesIO(content))
    return path


def _app_folder(path: Path) -> Path:
    """As `WORKDIR` makes it, so that `COPY file /app` puts the file inside."""
    entry = tarfile.TarInfo("app")
    entry.type, entry.mode = tarfile.DIRTYPE, 0o755
    with tarfile.open(path, "w") as archive:
        archive.addfile(entry)
    return path


def _contents(kind: str, folder: Path, authority: Path) -> tuple[list[Path], dict[str, list[str]]]:
    uv = layer("uv", UV)
    if kind == "uv":
        return [uv / "layer.tar"], {}
    settings = _write_tar(folder / "settings.tar", _settings(kind, authority))
    if kind == "postgres":
        config = {"Env": [f"PATH={_PATH}"], "Entrypoint": ["postgres-entry"]}
        return [debian("postgresql") / "layer.tar", settings], config
    layers = [debian() / "layer.tar", uv / "installed.tar", settings]
    if version := kind.partition("python-")[2]:
        config = {"Env": [f"PATH=/opt/python/bin:{_PATH}", "LANG=C.UTF-8"], "Cmd": ["python3"]}
        return [*layers, layer("python", version) / "layer.tar"], config
    return layers, {"Env": [f"PATH={_PATH}"], "Cmd": ["/bin/bash"]}


def _add(folder: Path, media: str, content: Path | dict[str, object]) -> dict[str, object]:
    """Puts a blob in a layout, and describes it."""
    if not isinstance(content, Path):
        (folder / "next.json").write_text(json.dumps(content))
        content = folder / "next.json"
    with content.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    shutil.copyfile(content, folder / "blobs/sha256" / digest)
    size = content.stat().st_size
    return {"mediaType": f"{_OCI}.{media}", "digest": f"sha256:{digest}", "size": size}


def layout(image: str, work: Path, authority: Path) -> Path:
    kind = kind_of(image)
    assert kind
    # Terminal-Bench's own bases, which have the version in their names, start in /app.
    in_app = "-" in image.rpartition("/")[2].partition(":")[0]
    folder = work / (kind + "-app" * in_app)
    if (folder / "index.json").exists():
        return folder
    (folder / "blobs/sha256").mkdir(parents=True, exist_ok=True)
    files, config = _contents(kind, folder, authority)
    if in_app:
        files.append(_app_folder(folder / "app.tar"))
    layers = [_add(folder, "layer.v1.tar", file) for file in files]
    described: dict[str, object] = {
        "os": "linux",
        "architecture": "arm64" if os.uname().machine == "aarch64" else "amd64",
        "config": config | ({"WorkingDir": "/app"} if in_app else {}),
        "history": [{"created_by": "a stand-in"} for _ in layers],
        "rootfs": {"type": "layers", "diff_ids": [one["digest"] for one in layers]},
    }
    manifest = {"config": _add(folder, "config.v1+json", described), "layers": layers}
    manifests = [_add(folder, "manifest.v1+json", {"schemaVersion": 2, **manifest})]
    (folder / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')
    (folder / "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": manifests}))
    return folder
