"""A large layer is converted once, by itself, and gives the image that a small one would."""

import gzip
import json
import random
import subprocess

import pytest

from harness import MIB
from images.making import (
    blob_path,
    docker_save,
    file,
    folder,
    hard_link,
    layout,
    symlink,
    tar,
    zstd,
)
from images.test_layers import CASES, LOWER

dice = random.Random(2)
SECRETS = [dice.randbytes(size) for size in (3000, 3000, 3000, 200_000)]
KEPT = dice.randbytes(3000)
BASE = tar(
    *(file(f"usr/{i % 9}/{i}", dice.randbytes(dice.randrange(9000))) for i in range(600)),
    file("usr/large", dice.randbytes(3 * MIB)),
    *(file(f"first/{name}", data) for name, data in [("a", SECRETS[0]), ("b", KEPT)]),
    *(file(f"last/{name}", data) for name, data in [("a", KEPT), ("b", SECRETS[1])]),
    *(file(f"mid/{name}", data) for name, data in [("a", KEPT), ("b", SECRETS[2]), ("c", KEPT)]),
    file("big", SECRETS[3]),
)


def gzipped(layer):
    return gzip.compress(layer, 1, mtime=0)


def archive(*layers, **fields):
    return layout(*layers, pack=gzipped, **fields).archive()


def own(number):
    return tar(file(f"own/{number}", random.Random(number).randbytes(2 * MIB)))


def enlarged(layer):
    """What follows the end of an archive changes none of its files."""
    return layer + bytes(MIB)


def layers_of(store, name="test"):
    return json.loads(store.record(f"{name}:latest").read_text()).get("layers", [])


def converted(run):
    return [line.split()[3] for line in run.err.splitlines() if "converting layer" in line]


def taken(store):
    return sum(path.stat().st_blocks * 512 for path in (store.path / "blobs").iterdir())


def assert_same_when_large(store, layers):
    small = store.try_import(layout(*layers, pack=bytes).archive(), "small", "--json")
    large = store.try_import(layout(*map(enlarged, layers), pack=bytes).archive(), "test", "--json")
    assert large.status == small.status
    if small.status == 0:
        assert json.loads(large.out)["sha256"] == json.loads(small.out)["sha256"]
        assert (layers_of(store, "small"), len(layers_of(store))) == ([], len(set(layers)))
    else:
        assert large.err.split(": layer ")[-1] == small.err.split(": layer ")[-1]
    return small.status == 0


@pytest.mark.parametrize("case", CASES)
def test_it_merges_as_a_small_layer_does(store, case):
    assert assert_same_when_large(store, [tar(*LOWER), tar(*CASES[case][0])])


def random_entry(dice):
    inside = dice.choice(["", "a/", "a/b/", "c/", "link/", "./c//"])
    name = f"f{dice.randrange(5)}"
    size = dice.choice([0, 10, 3000, 30_000, 65_535, 65_536, 65_537])
    data = dice.choice([dice.randbytes(size), bytes(size), b"ab" * (size // 2)])
    return dice.choices(
        [file(inside + name, data), file(f"{inside}.wh.{name}"), folder(f"{inside}{name}x")],
        [12, 3, 1],
    )[0]


@pytest.mark.parametrize("seed", range(12))
def test_any_layers_give_the_same_file_whatever_their_size(store, seed):
    dice = random.Random(seed)
    layers = [tar(folder("a/b"), symlink("link", "a/b"), file("c/keep", "1"))]
    for number in range(3):
        entries = [random_entry(dice) for _ in range(14)]
        layers.append(tar(*entries, hard_link(f"a/hard{number}", "c/keep")))
    assert assert_same_when_large(store, [*layers, layers[1]])


@pytest.mark.parametrize("entry", [file("../out"), hard_link("a", "none"), file("f/beneath")])
def test_it_is_refused_as_a_small_layer_is(store, entry):
    assert not assert_same_when_large(store, [tar(*LOWER), tar(entry)])


@pytest.mark.parametrize("form", ["archive", "folder", "packed archive", "saved", "zstd"])
def test_only_new_layers_are_converted(store, form):
    def source(number):
        made = layout(BASE, own(number), pack=zstd if form == "zstd" else gzipped)
        if form == "folder":
            return made.write(store.space.folder / f"layout-{number}")
        if form == "saved":
            return docker_save(BASE, own(number))
        return gzipped(made.archive()) if form == "packed archive" else made.archive()

    assert converted(store.try_import(source(1), "first").ok()) == ["1", "2"]
    assert taken(store) < 1.05 * (len(BASE) + len(own(1)))
    assert converted(store.try_import(source(2), "second").ok()) == ["2"]
    assert taken(store) < 1.05 * (len(BASE) + 2 * len(own(1)))
    image = store.images()["second:latest"]
    store.call("rm", "first").ok()
    assert converted(store.try_import(source(3), "third").ok()) == ["2"]
    store.call("rm", "second", "third").ok()
    assert taken(store) == 0
    assert store.add(source(2), "second")["sha256"] == image["sha256"]


def test_nothing_that_a_later_layer_removes_comes_from_a_stored_layer(store):
    store.add(archive(BASE), "first")
    removals = tar(*map(file, ["first/.wh.a", "last/.wh.b", "mid/b", ".wh.big"]))
    disk = store.content(store.add(archive(BASE, removals)))
    assert [data[1000:1032] in disk for data in [KEPT, *SECRETS]] == [True, *[False] * 4]


def test_an_image_does_not_get_a_stored_layer_by_claiming_its_digest(store):
    made = layout(BASE, pack=bytes)
    store.add(made.archive(), "private")
    made.files[blob_path(made.layers[0])] = bytes(len(BASE))
    run = store.try_import(made.archive())
    assert run.status == 125 and "layer 1 of 1: it has the wrong digest" in run.err


def test_its_own_digest_is_checked_although_its_files_are_right(store):
    made = layout(BASE, pack=gzipped)
    made.files[blob_path(made.layers[0])] = gzip.compress(BASE, 1, mtime=1)
    run = store.try_import(made.archive())
    assert run.status == 125 and "layer 1 of 1: it has the wrong digest" in run.err


def test_the_digest_of_its_files_is_checked_when_it_is_stored_too(store):
    store.add(archive(BASE), "first")
    wrong = {"type": "layers", "diff_ids": ["sha256:" + "0" * 64]}
    run = store.try_import(archive(BASE, rootfs=wrong))
    assert run.status == 125 and "layer 1 of 1: it has the wrong digest" in run.err


def test_one_that_is_cut_short_is_refused_and_leaves_nothing(store, refused):
    cut = layout(own(1), BASE, pack=lambda layer: gzip.compress(layer)[: 3 * MIB])
    refused(store.try_import(cut.archive()), "layer 2 of 2")


def test_a_stored_layer_that_is_damaged_is_converted_again(store):
    right = store.add(archive(BASE, own(2)))["sha256"]
    store.call("rm", "test").ok()
    blob = store.blob(store.add(archive(BASE, own(1)), "first"))
    blob.chmod(0o600)
    changed = bytearray(blob.read_bytes())
    changed[4 * MIB] ^= 1
    blob.write_bytes(changed)
    run = store.try_import(archive(BASE, own(2)), "second", "--json").ok()
    assert (converted(run), json.loads(run.out)["sha256"]) == (["1", "2"], right)
    assert converted(store.try_import(archive(BASE, own(3))).ok()) == ["2"]


def test_imports_that_meet_keep_a_new_layer_once(store):
    sources = [store.space.write(f"{i}.tar", archive(BASE, own(i))) for i in range(3)]
    imports = [
        subprocess.Popen(store.command("import", path, path.stem), env=store.space.env)
        for path in sources
    ]
    assert [one.wait(120) for one in imports] == [0] * 3
    assert taken(store) < 1.05 * (len(BASE) + 3 * len(own(1)))
