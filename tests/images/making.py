"""Makes images byte by byte, so that a test can make a wrong one too."""

import gzip
import hashlib
import io
import json
import struct
import subprocess
import tarfile

from harness import OWN_ARCHITECTURE

OCI = "application/vnd.oci.image."
REF = "org.opencontainers.image.ref.name"
TIME = 1_600_000_000

# Revision 2, effective, with CAP_NET_RAW permitted.
NET_RAW = struct.pack("<5I", 0x02000001, 1 << 13, 0, 0, 0)


def entry(name, kind, data=b"", attributes=None, **fields):
    header = tarfile.TarInfo(name)
    header.type, header.size, header.mtime = kind, len(data), TIME
    for key, value in (attributes or {}).items():
        header.pax_headers[f"SCHILY.xattr.{key}"] = value.decode(errors="surrogateescape")
    for key, value in fields.items():
        setattr(header, key, value)
    return header, data


def file(name, data=b"", **fields):
    return entry(name, tarfile.REGTYPE, data.encode() if isinstance(data, str) else data, **fields)


def folder(name, mode=0o755, **fields):
    return entry(name, tarfile.DIRTYPE, mode=mode, **fields)


def symlink(name, target, **fields):
    return entry(name, tarfile.SYMTYPE, linkname=target, **fields)


def hard_link(name, target, **fields):
    return entry(name, tarfile.LNKTYPE, linkname=target, **fields)


def tar(*entries, format=tarfile.PAX_FORMAT):
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w", format=format) as archive:
        for header, data in entries:
            archive.addfile(header, io.BytesIO(data))
    return output.getvalue()


def zstd(data):
    return subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout


def digest(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


def config(layers, settings=None, **fields):
    rootfs = {"type": "layers", "diff_ids": [digest(layer) for layer in layers]}
    whole = {"architecture": OWN_ARCHITECTURE, "os": "linux", "config": settings, "rootfs": rootfs}
    return json.dumps({**whole, **fields}).encode()


def blob_path(descriptor):
    return "blobs/" + descriptor["digest"].replace(":", "/")


class Layout:
    """The files of an OCI layout."""

    def __init__(self):
        self.files = {"oci-layout": b'{"imageLayoutVersion":"1.0.0"}'}

    def blob(self, kind, content):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        descriptor = {"mediaType": OCI + kind, "digest": digest(data), "size": len(data)}
        self.files[blob_path(descriptor)] = data
        return descriptor

    def image(self, layers, settings=None, pack=gzip.compress, **fields):
        kind = "layer.v1.tar" + {gzip.compress: "+gzip", zstd: "+zstd"}.get(pack, "")
        self.config = self.blob("config.v1+json", config(layers, settings, **fields))
        self.layers = [self.blob(kind, pack(layer)) for layer in layers]
        manifest = {"schemaVersion": 2, "config": self.config, "layers": self.layers}
        self.manifest = self.blob("manifest.v1+json", manifest)
        return self.manifest

    def index(self, *descriptors):
        return self.blob("index.v1+json", {"schemaVersion": 2, "manifests": descriptors})

    def listing(self, *descriptors):
        index = {"schemaVersion": 2, "manifests": descriptors}
        self.files["index.json"] = json.dumps(index).encode()
        return self

    def archive(self):
        return tar(*(file(name, data) for name, data in self.files.items()))

    def write(self, path):
        for name, data in self.files.items():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).write_bytes(data)
        return path


def named(descriptor, ref):
    return {**descriptor, "annotations": {REF: ref}}


def on(descriptor, architecture, os="linux", **more):
    return {**descriptor, "platform": {"architecture": architecture, "os": os, **more}}


def layout(*layers, **options):
    made = Layout()
    return made.listing(named(made.image(layers, **options), "latest"))


def docker_save(*layers, settings=None, **fields):
    """As Docker wrote it up to version 24: a layer that comes twice is a symlink."""
    whole = config(layers, settings, **fields)
    config_name = digest(whole)[7:] + ".json"
    paths = [f"{index:064x}/layer.tar" for index in range(len(layers))]
    members = [file(config_name, whole)]
    for path, layer in zip(paths, layers, strict=True):
        first = paths[layers.index(layer)]
        members.append(file(path, layer) if first == path else symlink(path, f"../{first}"))
    manifest = [{"Config": config_name, "RepoTags": ["saved:latest"], "Layers": paths}]
    return tar(*members, file("manifest.json", json.dumps(manifest)))
