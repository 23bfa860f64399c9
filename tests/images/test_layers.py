"""Layers merge as the OCI image specification says."""

import os
import random
import tarfile

import pytest

from images.making import entry, file, folder, hard_link, layout, symlink, tar
from images.store import describe, needs_root

LOWER = [file("d/old", "1"), file("d/sub/old", "1"), file("f", "1")]
OPAQUE = file("d/.wh..wh..opq")

CASES = {
    "a whiteout hides a whole tree": ([file(".wh.d")], {"f": "1"}),
    "a whiteout of nothing makes nothing": ([file(".wh.d"), file("no/.wh.x")], {"f": "1"}),
    "a whiteout spares its own layer": (
        [file("f", "2"), file(".wh.f"), file("d/sub/new", "2"), file(".wh.d")],
        {"f": "2", "d": None, "d/sub": None, "d/sub/new": "2"},
    ),
    "an opaque folder": ([OPAQUE, file("d/new", "2")], {"f": "1", "d": None, "d/new": "2"}),
    "an opaque folder whose mark comes last": (
        [folder("d/sub"), file("d/sub/new", "2"), OPAQUE],
        {"f": "1", "d": None, "d/sub": None, "d/sub/new": "2"},
    ),
    "an opaque root": ([file("new", "2"), file("./.wh..wh..opq")], {"new": "2"}),
    "a file replaces a folder, and a folder a file": (
        [file("d", "2"), folder("f")],
        {"d": "2", "f": None},
    ),
    "a folder that comes back is empty": (
        [file("d", "2"), folder("d")],
        {"d": None, "f": "1"},
    ),
    "a hard link outlives its target": (
        [hard_link("link", "./f"), hard_link("other", "/d/old"), file(".wh.d"), file("f", "2")],
        {"link": "1", "other": "1", "f": "2"},
    ),
    "paths may be absolute or untidy": (
        [file("/d", "2"), file(".//x/../f", "3")],
        {"d": "2", "f": "3"},
    ),
    "a device that the guest would take for a whiteout is dropped": (
        [entry("d", tarfile.CHRTYPE)],
        {"f": "1"},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_an_upper_layer(store, case):
    upper, expected = CASES[case]
    assert store.files(store.add(layout(tar(*LOWER), tar(*upper)).archive())) == expected


@pytest.mark.parametrize("target", ["usr/lib", "/usr/lib", "usr/../usr/lib/"])
def test_a_symlinked_folder_is_followed_inside_the_root(store, target):
    lower = tar(file("usr/lib/old", "1"), symlink("lib", target))
    upper = tar(file("lib/new", "2"), file("lib/.wh.old"))
    assert store.files(store.add(layout(lower, upper).archive())) == {
        "lib": f"-> {target}",
        "usr": None,
        "usr/lib": None,
        "usr/lib/new": "2",
    }


def test_a_link_to_a_folder_of_the_host_leads_to_one_in_the_image(store):
    outside = store.space.write("outside/file", "the host's")
    image = store.add(tar(symlink("link", str(outside.parent)), file("link/file", "the image's")))
    assert store.files(image)[str(outside)[1:]] == "the image's"
    assert outside.read_text() == "the host's"


def test_a_file_replaces_a_symlink_and_not_its_target(store):
    image = store.add(layout(tar(file("a", "1"), symlink("b", "a")), tar(file("b", "2"))).archive())
    assert store.files(image) == {"a": "1", "b": "2"}


def test_what_a_later_layer_removes_is_nowhere_on_the_guests_disk(store):
    small, large, kept = map(random.Random(1).randbytes, (3000, 300_000, 3000))
    lower = tar(file("small", small), file("large", large), file("kept", kept))
    image = store.add(layout(lower, tar(file(".wh.small"), file("large"))).archive())
    disk = store.blob(image).read_bytes()
    assert [data[1000:1032] in disk for data in (small, large, kept)] == [False, False, True]


def test_a_layer_may_end_with_its_last_files_last_byte(store):
    for pack in ({}, {"pack": bytes}):
        made = layout(tar(file("a", "text"))[: 512 + 4], **pack)
        assert store.files(store.add(made.archive())) == {"a": "text"}


@needs_root
def test_attributes_that_would_steer_the_guests_overlay_are_dropped(store):
    keys = ["trusted.overlay.redirect", "user.overlay.opaque", "system.unknown", "user.kept"]
    image = store.add(tar(folder("d", attributes=dict.fromkeys(keys, b"y"))))
    assert describe(store.unpack(image))["d"]["attributes"] == {"user.kept": b"y"}


def test_a_folder_over_a_folder_gets_the_new_mode_and_attributes(store):
    lower = tar(folder("d", 0o777, attributes={"user.old": b"1"}), file("d/f"))
    tree = describe(store.unpack(store.add(layout(lower, tar(folder("d", 0o750))).archive())))
    assert (tree["d"]["mode"], tree["d"]["attributes"], "d/f" in tree) == ("0o40750", {}, True)


def test_a_file_may_have_hundreds_of_attributes(store):
    attributes = {f"user.{number}": b"" for number in range(150)}
    root = store.unpack(store.add(tar(file("f", attributes=attributes))))
    assert describe(root)["f"]["attributes"] == attributes


def test_a_large_folder_and_whole_blocks_of_attribute_sets_survive(store):
    names = [f"{number}-{'x' * 50}" for number in range(3 * 512)]
    image = store.add(tar(*(file(n, n, attributes={"user.name": n.encode()}) for n in names)))
    root = store.unpack(image)
    for name in names:
        assert (root / name).read_bytes() == os.getxattr(root / name, "user.name") == name.encode()
