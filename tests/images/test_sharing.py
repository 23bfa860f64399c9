"""Images that are made of the same layers keep those bytes once."""

import random

import pytest

from harness import MIB
from images.making import file, layout, tar

dice = random.Random(1)
BASE = tar(
    *(file(f"usr/{i % 20}/{i}", dice.randbytes(dice.randrange(9000))) for i in range(1000)),
    file("usr/large", dice.randbytes(4 * MIB)),
)


def on_base(number):
    own = [
        file(f"usr/{number}/0own", dice.randbytes(300_000)),
        file(f"usr/7/.wh.{7 + 20 * number}"),
    ]
    return layout(BASE, tar(*own), pack=bytes).archive()


def taken(store):
    return sum(path.stat().st_blocks * 512 for path in (store.path / "blobs").iterdir())


def exported(store, name):
    return store.call("export", name, "-").ok().stdout


@pytest.fixture
def second(store):
    """What the second image exports when it is stored alone."""
    archive = on_base(2)
    store.add(archive, "second")
    alone = exported(store, "second")
    store.call("rm", "second").ok()
    store.add(on_base(1), "first")
    assert store.is_in_pieces(store.add(archive, "second"))
    return alone


def test_each_further_image_takes_what_it_adds(store):
    store.add(on_base(0), "first")
    first = taken(store)
    for number in range(1, 5):
        store.add(on_base(number), f"more{number}")
    assert (taken(store) - first) / 4 < 600_000 < first / 10


def test_it_is_the_same_image_after_the_first_and_its_own_first_name_are_gone(store, second):
    store.call("tag", "second", "other").ok()
    store.call("rm", "first", "second").ok()
    store.call("tag", "other", "second").ok()
    assert exported(store, "second") == second
    store.call("rm", "other", "second").ok()
    assert taken(store) == 0


@pytest.mark.parametrize("part", ["first.squashfs", "second.partial", "second.pieces"])
def test_a_piece_that_is_cut_short_is_found(store, second, part):
    name, kind = part.split(".")
    path = store.blob(store.images()[f"{name}:latest"]).with_suffix(f".{kind}")
    path.chmod(0o600)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    refused = store.call("export", "second", "-")
    assert (refused.status, "import or pull second:latest again" in refused.err) == (125, True)


def test_no_bytes_are_shared_unless_they_are_the_same(store):
    archive = on_base(2)
    store.add(archive, "second")
    alone = exported(store, "second")
    store.call("rm", "second").ok()
    blob = store.blob(store.add(on_base(1), "first"))
    blob.chmod(0o600)
    changed = bytearray(blob.read_bytes())
    changed[5000::MIB] = bytes(byte ^ 1 for byte in changed[5000::MIB])
    blob.write_bytes(changed)
    assert store.is_in_pieces(store.add(archive, "second"))
    assert exported(store, "second") == alone
