"""Runs `cordon image`, and looks into its store as docs/images.md describes it."""

import hashlib
import io
import json
import os
import struct
import subprocess
import tempfile
from pathlib import Path

import pytest

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can make such files")


class Store:
    def __init__(self, space, **identity):
        self.space, self.identity = space, identity
        self.path = Path(space.env["CORDON_HOME"]) / "images"

    def command(self, *words):
        return [self.space.program, "image", *map(str, words)]

    def call(self, *words, wrapper=(), **options):
        return self.space.call([*wrapper, *self.command(*words)], **self.identity, **options)

    def try_import(self, source, name="test", *flags):
        """A source is a path, or an archive's bytes."""
        path = self.space.write("source.tar", source) if isinstance(source, bytes) else source
        return self.call("import", *flags, path, name)

    def add(self, source, name="test", *flags):
        return json.loads(self.try_import(source, name, "--json", *flags).ok().out)

    def images(self):
        listed = json.loads(self.call("ls", "--json").ok().out)
        return {image["name"]: image for image in listed if not image["builtin"]}

    def blob(self, image):
        return self.path / "blobs" / f"{image['sha256']}.squashfs"

    def is_in_pieces(self, image):
        return json.loads(self.record(image["name"]).read_text())["format"] == 2

    def record(self, name):
        return self.path / "names" / f"{hashlib.sha256(name.encode()).hexdigest()}.json"

    def snapshot(self):
        return {path: path.is_file() and path.read_bytes() for path in self.path.rglob("*")}

    def content(self, image):
        if self.blob(image).exists():
            return self.blob(image).read_bytes()
        table = io.BytesIO(self.blob(image).with_suffix(".pieces").read_bytes())

        def number():
            return int.from_bytes(table.read(4), "little")

        names = [table.read(number() + 1)[:-1].decode() for _ in range(number())]
        files = [(self.path / "blobs" / name).read_bytes() for name in names]
        pieces = struct.iter_unpack("<4Q", table.read())
        content = b"".join(files[file][at : at + size] for _, size, file, at in pieces)
        assert hashlib.sha256(content).hexdigest() == image["sha256"]
        return content

    def whole(self, image):
        """A file with all of its bytes."""
        return self.space.write(f"{image['sha256']}.squashfs", self.content(image))

    def unpack(self, image):
        """By squashfs-tools, which shares no code with the writer."""
        root = Path(tempfile.mkdtemp(dir=self.space.folder)) / "root"
        subprocess.run(["unsquashfs", "-q", "-n", "-d", root, self.whole(image)], check=True)
        return root

    def files(self, image):
        """Each path with its text, its symlink's target after an arrow, or None for a folder."""
        root = self.unpack(image)
        return {str(path.relative_to(root)): show(path) for path in walk(root)}


def walk(root):
    for parent, folders, files in os.walk(root):
        yield from (Path(parent, name) for name in folders + files)


def show(path):
    if path.is_symlink():
        return f"-> {os.readlink(path)}"
    return None if path.is_dir() else path.read_text()


def describe(root):
    """All that a tree says of each path. Of a file's several names, the first stands for it."""
    tree, first_names = {}, {}
    for path in sorted(walk(root)):
        status, name = path.lstat(), str(path.relative_to(root))
        keys = set(os.listxattr(path, follow_symlinks=False)) - {"security.selinux"}
        plain = path.is_file() and not path.is_symlink()
        tree[name] = {
            "mode": oct(status.st_mode),
            "owner": (status.st_uid, status.st_gid),
            "time": int(status.st_mtime),
            "device": status.st_rdev,
            "file": first_names.setdefault(status.st_ino, name),
            "target": path.is_symlink() and os.readlink(path),
            "content": plain and hashlib.sha256(path.read_bytes()).hexdigest(),
            "attributes": {key: os.getxattr(path, key, follow_symlinks=False) for key in keys},
        }
    return tree
