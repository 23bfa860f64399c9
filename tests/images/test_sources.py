"""Every kind of source gives the image that it holds."""

import bz2
import gzip
import hashlib
import json
import lzma
import os
import shutil
import socket
import subprocess
import tarfile

import pytest

from harness import MIB, OTHER_ARCHITECTURE, OWN_ARCHITECTURE, with_mounts
from images.making import (
    Layout,
    blob_path,
    docker_save,
    file,
    layout,
    named,
    on,
    tar,
    zstd,
)
from images.samples import SETTINGS, make_sample
from images.store import describe, needs_root

LOWER, UPPER = tar(file("a", "lower"), file("b", "gone")), tar(file(".wh.b"), file("c", "upper"))
MERGED = {"a": "lower", "c": "upper"}


def two_members(data):
    return gzip.compress(data[:700]) + gzip.compress(data[700:]) + bytes(100)


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return make_sample(tmp_path_factory.mktemp("sample"))


@needs_root
def test_an_ordinary_users_import_has_the_tree_that_umoci_unpacks_as_root(users_store, sample):
    source, expected = sample
    archive = subprocess.check_output(["tar", "-C", source, "-c", "."])
    image = users_store.add(archive)
    assert describe(users_store.unpack(image)) == describe(expected)
    assert {key: image[key] for key in SETTINGS} == SETTINGS


@needs_root
@pytest.mark.parametrize("transport", ["docker-archive", "oci-archive"])
def test_skopeos_archives_give_the_same_image_as_their_layout(store, sample, transport):
    archive = store.space.folder / "copy.tar"
    subprocess.run(["skopeo", "copy", f"oci:{sample[0]}", f"{transport}:{archive}"], check=True)
    first, second = store.add(sample[0], "first"), store.add(archive, "second")
    assert (first["sha256"], first["env"]) == (second["sha256"], SETTINGS["env"])


@needs_root
def test_a_folder_and_its_tarball_keep_everything(store, sample):
    root = sample[1]
    tarball = subprocess.check_output(["tar", "-C", root, "--xattrs", "-cS", "."])
    from_folder = store.add(root, "folder")
    assert describe(store.unpack(from_folder)) == describe(root)
    assert store.add(tarball, "tarball")["sha256"] == from_folder["sha256"]


@pytest.mark.parametrize("pack", [bytes, gzip.compress, zstd, two_members])
def test_layers_may_be_plain_or_compressed(store, pack):
    made = layout(LOWER, b"", tar(), UPPER, pack=pack)
    assert store.files(store.add(made.write(store.space.folder / "layout"))) == MERGED


@pytest.mark.parametrize("pack", [bytes, gzip.compress, zstd, lzma.compress, bz2.compress])
def test_an_archive_may_be_compressed_and_may_come_on_stdin(store, pack):
    assert store.files(store.add(pack(docker_save(LOWER, UPPER)))) == MERGED
    for archive in (layout(LOWER, UPPER).archive(), tar(file("a", "lower"), file("c", "upper"))):
        run = store.call("import", "-", "piped", "--json", input=pack(archive)).ok()
        assert store.files(json.loads(run.out)) == MERGED


def test_docker_saves_link_to_a_repeated_layer_is_followed(store):
    assert store.files(store.add(docker_save(LOWER, UPPER, LOWER))) == {**MERGED, "b": "gone"}


@pytest.mark.parametrize("indexed", [True, False])
def test_newer_dockers_save_has_both_lists(store, indexed):
    made = layout(LOWER, UPPER, pack=bytes)
    item = {"Config": blob_path(made.config), "Layers": [*map(blob_path, made.layers)]}
    made.files["manifest.json"] = json.dumps([{**item, "RepoTags": None}]).encode()
    subject = {"io.containerd.manifest.subject": made.manifest["digest"]}
    attestation = {**made.blob("manifest.v1+json", {}), "annotations": subject}
    made.listing(named(made.manifest, "1"), named(made.manifest, "2"), attestation)
    if not indexed:
        made.files["index.json"] = b'{"schemaVersion":2,"manifests":null}'
    assert store.files(store.add(made.archive())) == MERGED


@pytest.mark.parametrize("nested", [True, False])
def test_this_platform_is_taken_from_an_index_even_if_the_others_are_absent(store, nested):
    made = Layout()
    absent = Layout().image([UPPER], architecture=OTHER_ARCHITECTURE)
    variants = [
        on(absent, OTHER_ARCHITECTURE),
        on(absent, OWN_ARCHITECTURE, "windows"),
        on(absent, "unknown", "unknown"),
    ]
    variants += [
        on(absent, OWN_ARCHITECTURE, variant="v3"),
        on(made.image([LOWER, UPPER]), OWN_ARCHITECTURE),
    ]
    variants += [on(absent, OWN_ARCHITECTURE)]
    made.listing(*([made.index(*variants)] if nested else variants))
    assert store.files(store.add(made.archive())) == MERGED


def test_one_of_several_images_is_chosen_by_its_ref(store, refused):
    made = Layout()
    made.listing(named(made.image([LOWER]), "old"), named(made.image([LOWER, UPPER]), "app:latest"))
    source = made.write(store.space.folder / "layout")
    refused(store.try_import(source), "several images; choose with --ref among old, app:latest")
    refused(store.try_import(source, "x", "--ref", "new"), "no image named new")
    assert store.files(store.add(source, "x", "--ref", "app")) == MERGED
    assert store.files(store.add(source, "x", "--ref", "old")) == {"a": "lower", "b": "gone"}


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        (None, [[], [], [], None, None]),
        (
            {"Env": ["A=b=c", "bare", "=x"], "Entrypoint": ["a", ""], "Cmd": "c", "User": "1:2"},
            [["A=b=c"], ["a", ""], ["c"], "1:2", None],
        ),
        ({"Entrypoint": [""], "User": "", "WorkingDir": "app/"}, [[], [], [], None, "/app"]),
    ],
)
def test_settings_are_read_as_docker_reads_them(store, settings, expected):
    store.add(layout(settings=settings).archive())
    image = store.images()["test:latest"]
    assert [image[key] for key in ("env", "entrypoint", "cmd", "user", "workdir")] == expected


def test_a_root_with_a_manifest_of_its_own_is_a_root(store):
    files = {"manifest.json": '{"name": "app"}', "index.json": "[]"}
    assert store.files(store.add(tar(*(file(*pair) for pair in files.items())))) == files


@pytest.mark.parametrize("format", [tarfile.PAX_FORMAT, tarfile.GNU_FORMAT])
def test_names_keep_their_bytes(store, format):
    names = ["caf\u00e9", "cafe\u0301", os.fsdecode(b"caf\xe9"), "line\nbreak", "\u65e5" * 80]
    image = store.add(tar(*(file(name, "x") for name in names), format=format))
    assert set(store.files(image)) == set(names)


@pytest.mark.parametrize("flags", [["--format=gnu"], ["--format=pax"], ["--format=pax", "-z"]])
def test_a_sparse_file_keeps_its_holes(store, flags):
    with store.space.write("root/sparse", "start").open("r+b") as sparse:
        sparse.seek(3 * MIB)
        sparse.write(b"middle")
        sparse.truncate(9 * MIB)
    os.truncate(store.space.write("root/hole", ""), MIB)
    store.space.write("root/then", "more")
    root = store.space.folder / "root"
    image = store.add(subprocess.check_output(["tar", "-C", root, *flags, "-cS", "."]))
    assert store.files(image) == {path.name: path.read_text() for path in root.iterdir()}
    assert image["size"] == 4096


@needs_root
def test_an_ordinary_user_imports_a_folder_with_its_owners_if_all_is_readable(users_store):
    path = users_store.space.write("root/file", "text")
    os.chown(path, 7, 8)
    assert describe(users_store.unpack(users_store.add(path.parent)))["file"]["owner"] == (7, 8)
    path.chmod(0o600)
    assert "cannot read file: Permission denied; import" in users_store.try_import(path.parent).err


def test_a_folders_links_are_not_followed_nor_its_mounts_entered(store):
    outside = store.space.write("outside/secret", "secret").parent
    root = store.space.write("root/.wh.name", "a plain file").parent
    (root / "link").symlink_to(outside)
    (root / "mounted").mkdir()
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(root / "socket"))
    wrapper = with_mounts("mount --bind outside root/mounted")
    image = json.loads(store.call("import", "--json", root, "x", wrapper=wrapper).ok().out)
    assert store.files(image) == {
        ".wh.name": "a plain file",
        "link": f"-> {outside}",
        "mounted": None,
    }


def test_the_blob_is_named_by_its_hash_and_fills_whole_disk_blocks(store):
    image = store.add(tar(file("noise", os.urandom(10_000))))
    data = store.blob(image).read_bytes()
    assert (hashlib.sha256(data).hexdigest(), len(data)) == (image["sha256"], image["size"])
    assert len(data) % 4096 == 0


def test_the_same_content_is_not_converted_twice(store):
    root = store.space.write("root/file", "one").parent
    archive = store.space.write("first.tar", docker_save(LOWER, settings={"User": "5"}))
    copy = shutil.copy(archive, store.space.folder / "second.tar")
    for first, second in ((root, root), (archive, copy)):
        assert "writing" in store.try_import(first, "first").ok().err
        again = store.try_import(second, "second").ok().err
        assert "in the store already" in again and "writing" not in again
    assert store.images()["second:latest"]["user"] == "5"


def test_a_folder_that_changed_is_read_again_even_if_its_sizes_and_times_are_the_same(store):
    path = store.space.write("root/file", "one")
    before = path.stat()
    store.add(path.parent)
    path.write_text("two")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert store.files(store.add(path.parent)) == {"file": "two"}
