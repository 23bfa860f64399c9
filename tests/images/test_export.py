"""`image tag` and `image export`, and the two spellings of a name on the default registry."""

import json
import subprocess
import tarfile

import pytest

from images.making import REF, Layout, file, layout, named, tar
from images.samples import SETTINGS, make_sample
from images.store import describe, needs_root

ONE, TWO = tar(file("file", "one")), tar(file("file", "two"))


def settings(image):
    return {key: image[key] for key in (*SETTINGS, "healthcheck", "sha256")}


def listed_in(archive):
    with tarfile.open(archive) as files:
        return json.load(files.extractfile("index.json"))["manifests"][0]["annotations"][REF]


@needs_root
def test_an_export_has_the_whole_image_for_other_tools_and_for_import(store, tmp_path):
    source, expected = make_sample(tmp_path)
    image = store.add(source)
    store.call("export", "test", "out.tar").ok()
    assert settings(store.add(tmp_path / "out.tar", "again")) == settings(image)
    assert store.call("export", "test", "-").ok().stdout == (tmp_path / "out.tar").read_bytes()
    for form in ("oci-archive", "docker-archive"):
        copy = ["skopeo", "copy", "-q", f"{form}:out.tar", f"oci:{form}:x"]
        subprocess.run(copy, cwd=tmp_path, check=True)
    unpack = ["umoci", "unpack", "--image", "docker-archive:x", "unpacked"]
    subprocess.run(unpack, cwd=tmp_path, check=True)
    assert describe(tmp_path / "unpacked/rootfs") == describe(expected)


def test_a_built_in_image_is_exported_and_tagged_whole(store):
    store.call("export", "cordon/base", "base.tar").ok()
    tagged = json.loads(store.call("tag", "--json", "cordon/base", "own").ok().out)
    expected = describe(store.unpack(tagged))
    store.call("rm", "own").ok()
    imported = store.add(store.space.folder / "base.tar")
    assert describe(store.unpack(imported)) == expected
    assert (tagged["cmd"], imported["cmd"], tagged["builtin"]) == (["/bin/sh"], ["/bin/sh"], False)


def test_an_export_that_fails_leaves_the_earlier_file(store):
    blob = store.blob(store.add(ONE))
    earlier = store.space.write("out/file.tar", "earlier")
    assert "no image named absent" in store.call("export", "absent", earlier).err
    assert "is not a file" in store.call("export", "test", "out").err
    blob.chmod(0o600)
    blob.write_bytes(bytes(blob.stat().st_size))
    assert "the stored image is damaged" in store.call("export", "test", earlier).err
    assert [path.read_text() for path in earlier.parent.iterdir()] == ["earlier"]


def test_a_tag_shares_its_image_and_outlives_the_first_name(store, refused):
    refused(store.call("tag", "absent", "other"), "no image named absent")
    refused(store.call("tag", "test", "cordon/mine"), "kept for built-in images")
    image = store.add(layout(ONE, settings={"User": "5"}).archive())
    assert store.call("tag", "test", "other:1").ok().out == "other:1\n"
    store.call("rm", "test").ok()
    assert store.images() == {"other:1": {**image, "name": "other:1"}}
    assert store.files(image) == {"file": "one"}


@pytest.fixture
def full_name(store):
    """Of `app`, which the store then has."""
    store.add(ONE, "app")
    store.call("export", "app", "app.tar").ok()
    return listed_in(store.space.folder / "app.tar")


def content(store, name):
    (image,) = json.loads(store.call("ls", "--json", name).ok().out)
    assert (
        json.loads(store.call("tag", "--json", name, "seen").ok().out)["sha256"] == image["sha256"]
    )
    return store.files(image)["file"]


def test_a_short_name_and_its_full_name_are_one(store, full_name):
    host = full_name.removesuffix("/library/app:latest")
    assert "." in host
    for name in (full_name, f"{host}/app", f"index.{host}/library/app"):
        assert store.add(TWO, name)["name"] == "app:latest"
    assert store.add(ONE, f"{host}/team/app")["name"] == "team/app:latest"
    for other in (
        f"{host}/cordon/base:1",
        f"{host}/example.com/app:1",
        "example.com/library/app:1",
    ):
        assert store.add(ONE, other)["name"] == other


def test_a_short_ref_finds_the_full_name_in_an_archive(store, full_name):
    made = Layout()
    made.listing(named(made.image([TWO]), full_name), named(made.image([ONE]), "other"))
    assert store.files(store.add(made.archive(), "x", "--ref", "app")) == {"file": "two"}


def test_a_store_that_has_both_names_keeps_both_until_one_is_stored_again(store, full_name):
    store.add(TWO, "moved")
    record = json.loads(store.record("moved:latest").read_text())
    store.record(full_name).write_text(json.dumps({**record, "name": full_name}))
    assert (content(store, "app"), content(store, full_name)) == ("one", "two")
    store.call("rm", "app").ok()
    assert content(store, "app") == "two"
    store.add(ONE, "app")
    assert (content(store, full_name), full_name in store.images()) == ("one", False)


def test_a_nul_in_a_config_matters_only_in_a_setting_that_is_used(store, refused):
    refused(store.try_import(layout(ONE, settings={"Env": ["A=\0"]}).archive()), "Env has a NUL")
    unused = layout(ONE, settings={"Labels": {"a": "\0"}}, history=[{"created_by": "a\0b"}])
    assert store.files(store.add(unused.archive())) == {"file": "one"}
