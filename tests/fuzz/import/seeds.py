"""Roots, and each kind of image, as packing.h has them; and a few real archives."""

import bz2
import io
import lzma
import stat
import tarfile

from seeding import line

LOWER = [
    {
        "path": "bin/sh",
        "text": "\x7fELF",
        "uid": 7,
        "attributes": {"user.a": "b", "user.overlay.a": ""},
    },
    {"path": "link", "target": "bin/../bin"},
    {"path": "link/same", "hard_link": "bin/sh"},
    {"path": "bin", "mode": stat.S_IFDIR | 0o700},
]
SPECIAL = [
    {"path": "null", "mode": stat.S_IFCHR, "device": 259},
    {"path": "whiteout", "mode": stat.S_IFCHR, "device": 0},
    {"path": "pipe", "mode": stat.S_IFIFO},
    {"path": "large", "text": "ab", "times": 40000},
    {"path": "hole", "times": 66000, "sparse": 1},
    {"path": "holes", "times": 69000, "text": "abc", "sparse": 1},
]
UPPER = [{"path": "bin/new"}, {"path": "bin/.wh..wh..opq"}, {"path": ".wh.link"}]
SETTINGS = {"Env": ["A=b"], "Cmd": "a", "WorkingDir": "a/..", "Healthcheck": {"Test": ["CMD"]}}


def blob(back, **more):
    return {"digest": f"sha256:@{back}", "size": f"#{back}", **more}


def image(prefix, filter):
    rootfs = {"diff_ids": ["sha256:^2", "sha256:^1"]}
    return [
        {"path": prefix + "@1", "entries": LOWER[1:2] + LOWER[:1], "filter": filter, "cut": 0},
        {"path": prefix + "@1", "entries": UPPER, "flip": 0},
        {"path": prefix + "@1", "json": {"os": "linux", "config": SETTINGS, "rootfs": rootfs}},
    ]


def sources():
    yield {"entries": LOWER}
    yield {"entries": SPECIAL}
    yield {"entries": UPPER + LOWER, "filter": "gzip", "cut": 0, "flip": 0, "ref": ""}
    manifest = {"config": blob(1), "layers": [blob(3), blob(2)]}
    platform = {"os": "linux", "architecture": "amd64", "variant": "v3"}
    named = {"org.opencontainers.image.ref.name": "a"}
    yield {
        "entries": [
            *image("blobs/sha256/", "zstd"),
            {"path": "blobs/sha256/@1", "json": manifest},
            {"path": "blobs/sha256/@1", "json": {"manifests": [blob(1, platform=platform)] * 2}},
            {"path": "index.json", "json": {"manifests": [blob(1, annotations=named), blob(2)]}},
            {"path": "oci-layout"},
        ],
        "ref": "a",
    }
    saved = [{"Config": "@1", "RepoTags": ["a:b"], "Layers": ["@3", "@2"]}]
    yield {"entries": [*image("", "gzip"), {"path": "manifest.json", "json": saved}]}
    version = {"path": "version", "text": "Directory Transport Version: 1.1"}
    yield {"entries": [*image("", ""), {"path": "manifest.json", "json": manifest}, version]}


def seeds():
    for source in sources():
        yield line(source)
        yield line({**source, "is_folder": True})
    tar = io.BytesIO()
    with tarfile.open(fileobj=tar, mode="w", format=tarfile.GNU_FORMAT) as archive:
        archive.addfile(tarfile.TarInfo("a" * 101))
    whole = tar.getvalue()[:2560]
    yield from (whole, lzma.compress(whole, preset=0), bz2.compress(whole, 1))
