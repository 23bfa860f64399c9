"""A bad image gets a clear error, and leaves the store as it was."""

import gzip
import json
import lzma
import random
import struct

import pytest

from harness import MIB, ON_ARM64, OTHER_ARCHITECTURE, OWN_ARCHITECTURE, TOOLS, with_mounts
from images.making import (
    Layout,
    blob_path,
    digest,
    docker_save,
    file,
    folder,
    hard_link,
    layout,
    on,
    symlink,
    tar,
    zstd,
)

NOISE = random.Random(1).randbytes(100 * 1024)
LAYER = tar(file("noise", NOISE), file("last", "last"))
OUTSIDE = "points outside the image's root"


def flip(data, index):
    return data[:index] + bytes([data[index] ^ 1]) + data[index + 1 :]


TRUNCATED = {
    "in a file": LAYER[:50_000],
    "in a header": LAYER[: 512 + len(NOISE) + 200],
    "between two files": LAYER[: 512 + len(NOISE)],
    "gzip": gzip.compress(LAYER)[:90_000],
    "gzip's trailer": gzip.compress(LAYER)[:-3],
    "gzip's check": flip(gzip.compress(LAYER), 50_000),
    "zstd": zstd(LAYER)[:-3],
    "xz": lzma.compress(LAYER)[:90_000],
    "a header's checksum": flip(LAYER, 512 + len(NOISE)),
    "a file with less data than its size": tar(file("f", pax_headers={"SCHILY.realsize": "600"})),
    "docker save": docker_save(LAYER)[:60_000],
    "an OCI archive": layout(LAYER).archive()[:60_000],
    "a layer, before it was hashed": layout(LAYER[:50_000]).archive(),
    "a plain layer's last block": layout(tar(file("a", "text"))[:514], pack=bytes).archive(),
}


@pytest.mark.parametrize("case", TRUNCATED)
def test_a_truncated_archive(store, refused, case):
    refused(store.try_import(TRUNCATED[case]), "source.tar", "truncated or damaged", "again")


@pytest.mark.parametrize("part", ["manifest", "config", "layer"])
def test_a_blob_that_is_changed_cut_or_missing(store, refused, part):
    made = layout(LAYER)
    path = blob_path(made.layers[0] if part == "layer" else getattr(made, part))
    whole = made.files[path]
    # In a layer, this is the time in gzip's header, which nothing but the digest covers.
    made.files[path] = flip(whole, 5)
    refused(store.try_import(made.archive()), part, "wrong digest", f"not {digest(whole)}")
    made.files[path] = whole[:-1]
    refused(store.try_import(made.archive()), f"{path} is truncated")
    del made.files[path]
    refused(store.try_import(made.archive()), f"{path} is missing")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_layer_that_is_not_the_one_that_the_config_names(store, refused, pack):
    made = layout(LAYER, pack=pack, rootfs={"diff_ids": [digest(b"another")]})
    refused(store.try_import(made.archive()), "layer 1 of 1: it has the wrong digest")


def test_docker_saves_layers_and_config_are_checked(store, refused):
    saved = docker_save(LAYER, settings={"User": "1000"})
    refused(store.try_import(flip(saved, 50_000)), "layer 1 of 1: it has the wrong digest")
    refused(store.try_import(saved.replace(b'"1000"', b'"0000"')), ".json: it has the wrong digest")


def test_a_layout_that_was_damaged_since_its_import_is_refused(store):
    made = layout(LAYER)
    source = made.write(store.space.folder / "layout")
    store.add(source)
    blob = source / blob_path(made.layers[0])
    blob.write_bytes(flip(blob.read_bytes(), 5000))
    assert "wrong digest" in store.try_import(source).err


def test_a_wrong_architecture(store, refused):
    made = Layout()
    made.listing(made.index(on(made.image([LAYER]), "s390x"), on(made.manifest, "unknown")))
    other_shell = b"\x7fELF" + bytes(14) + struct.pack("<H", 62 if ON_ARM64 else 183) + bytes(44)
    for source, words in [
        (
            layout(LAYER, architecture=OTHER_ARCHITECTURE).archive(),
            f"is for linux/{OTHER_ARCHITECTURE}",
        ),
        (docker_save(LAYER, os="windows"), f"is for windows/{OWN_ARCHITECTURE}"),
        (made.archive(), "is for linux/s390x"),
        (tar(symlink("bin", "usr/bin"), file("usr/bin/sh", other_shell)), "/bin/sh"),
    ]:
        refused(
            store.try_import(source), words, "wrong architecture", f"for linux/{OWN_ARCHITECTURE}"
        )


BAD_LAYERS = {
    "dots": ([file("../escaped")], OUTSIDE),
    "dots further in": ([file("a/../../escaped")], OUTSIDE),
    "dots after a slash": ([file("/../escaped")], OUTSIDE),
    "through a symlink": ([symlink("up", "../.."), file("up/escaped")], OUTSIDE),
    "a hard link": ([hard_link("link", "../source.tar")], OUTSIDE),
    "a whiteout": ([file("../.wh.source.tar")], OUTSIDE),
    "a whiteout of dots": ([file(".wh...")], "points outside its folder"),
    "a hard link to a host's file": ([hard_link("link", "/etc/passwd")], "no such file"),
    "a hard link to what is hidden": ([file(".wh.last"), hard_link("l", "last")], "no such file"),
    "a hard link to a folder": ([folder("d"), hard_link("d/loop", "d")], "no such file"),
    "a hard link to nothing": ([hard_link("link", "")], "no kind of file"),
    "a loop": ([symlink("a", "b"), symlink("b", "a"), file("a/f")], "loop of symlinks"),
    "beneath a file": ([file("last/f")], "not a folder"),
    "a root that is a link": ([symlink(".", "/")], "the root is not a folder"),
    "a long name": ([file("x" * 256)], "more than 255 bytes"),
    "a long path": ([file(("x" * 200 + "/") * 21 + "f")], "too long"),
    "a long target": ([symlink("link", "x" * 4096)], "too long"),
    "a deep path": ([file("d/" * 512 + "f")], "more than 512 folders deep"),
    "a huge owner": ([file("f", uid=1 << 32)], "32 bits"),
}


@pytest.mark.parametrize("case", BAD_LAYERS)
def test_a_layer_that_points_outside_its_root_or_makes_no_sense(store, refused, case):
    entries, words = BAD_LAYERS[case]
    refused(store.try_import(layout(LAYER, tar(*entries)).archive()), "layer 2 of 2", words)
    assert not list(store.space.folder.parent.glob("escaped"))


def test_a_layout_cannot_name_a_file_outside_itself(store, refused):
    made = layout(LAYER)
    source = made.write(store.space.folder / "layout")
    blob = source / blob_path(made.layers[0])
    blob.symlink_to(blob.rename(store.space.folder / "outside"))
    refused(store.try_import(source), "is missing")
    made.listing({**made.manifest, "digest": "sha256:../../../outside"})
    refused(store.try_import(made.archive()), "where a SHA-256 digest should")


def test_what_is_no_image(store, refused):
    made = layout(LAYER)
    made.files["index.json"] = b'{"manifests": ['
    nested = Layout()
    descriptor = nested.image([LAYER])
    for _ in range(9):
        descriptor = nested.index(descriptor)
    for source, words in [
        (store.space.folder / "absent", "No such file or directory; give an archive"),
        (b"", "truncated"),
        (tar(), "it is empty"),
        (b"FROM scratch\n" * 100, "not a tar archive"),
        (made.archive(), "index.json is not valid JSON"),
        (Layout().listing().archive(), "lists no image"),
        (layout(LAYER, rootfs={"diff_ids": []}).archive(), "does not list its layers"),
        (nested.listing(descriptor).archive(), "nested too deeply"),
        (store.space.folder, "it holds the image store"),
    ]:
        refused(store.try_import(source), words)


def too_many_entries():
    return tar(*(file(f"{number}/" + "d/" * 499 + "f") for number in range(8000)))


def too_many_bytes():
    header, _ = file("huge")
    header.size = (128 << 30) + 1
    return header.tobuf()


def too_many_owners():
    return tar(*(file(str(number), uid=2 * number, gid=2 * number + 1) for number in range(32768)))


def too_much_metadata():
    header, _ = file("f", attributes={f"user.{key}": b"x" * 65536 for key in range(8)})
    return zstd(header.tobuf()) * 1025


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (too_many_entries, "more than 4000000 entries"),
        (too_many_bytes, "more than 128G"),
        (too_many_owners, "more than 65535 owners"),
        (too_much_metadata, "names and attributes take more than 512M"),
        (lambda: layout(*[tar()] * 257).archive(), "more than 256 layers"),
        (lambda: layout(settings={"Cmd": ["x" * 300_000]}).archive(), "more than 256K"),
        (lambda: layout(history=["x" * 9 * MIB]).archive(), "the config is larger than 8M"),
    ],
)
def test_an_image_past_a_limit(store, refused, make, words):
    refused(store.try_import(make()), words)


def test_too_little_memory(store, refused):
    source = store.space.write("source.tar", too_many_entries())
    run = store.call("import", source, "test", wrapper=["prlimit", f"--as={200 * MIB}"])
    refused(run, "out of memory")


@pytest.mark.parametrize("case", ["the image", "the spool", "stdin", "the record"])
def test_a_full_disk(store, case):
    large = tar(file("noise", random.Random(2).randbytes(2 * MIB)))
    store.space.write("small.tar", LAYER)
    fits_only_compressed = gzip.compress(tar(file("text", "text" * MIB)))
    store.space.write("large.tar", fits_only_compressed if case == "the spool" else large)
    prepare, source = {
        "stdin": ("", "-"),
        "the record": ("cat /dev/zero >home/fill || true", "small.tar"),
    }.get(case, ("", "large.tar"))
    script = f"""
        mkdir home; mount -t tmpfs -o size=1m none home
        "$1" image import -q small.tar test >/dev/null; {prepare}
        look() {{ find home; find home -type f | xargs sha256sum; }}
        look >before; status=0; "$@" || status=$?; look >after; exit $status
    """
    run = store.call("import", source, "test", wrapper=with_mounts(script), input=large)
    assert (run.status, "large.tar: text: " in run.err) == (125, case == "the spool")
    assert "image store: No space left on device; make room" in run.err
    assert (store.space.folder / "before").read_text() == (store.space.folder / "after").read_text()


def test_an_images_escapes_never_reach_the_terminal(store, refused):
    escape = "\x1b]0;title\x07\x9b2J"
    for source in (tar(file(f"../{escape}")), layout(LAYER, architecture=escape).archive()):
        run = store.try_import(source)
        refused(run, "\\x1b]0;title\\x07\\xc2\\x9b2J")
        assert not set(run.err) & set("\x1b\x07\x9b")
    store.add(layout(settings={"User": escape, "Env": [f"A={escape}"]}).archive())
    for flags in ([], ["--json"]):
        assert not set(store.call("ls", *flags).ok().out) & set("\x1b\x07\x9b")
    assert json.loads(store.call("ls", "--json").out)[-1]["user"] == escape


@pytest.mark.parametrize("layer", ["namespaces", "landlock"])
def test_nothing_is_parsed_without_the_jail(store, refused, layer):
    source = store.space.write("source.tar", LAYER)
    run = store.call("import", source, "test", wrapper=[TOOLS / "deny", layer])
    refused(run, f"waive = {layer}")
