"""Ten times the usual number of images. Times are printed, and space is asserted."""

import random

from harness import MIB
from images.making import file, layout, tar
from images.store import Store
from scaling import Stopwatch, space_taken

dice = random.Random(5)
BASE = tar(*(file(f"usr/{i % 50}/{i}", dice.randbytes(10_000)) for i in range(2000)))


def own(number):
    return random.Random(number).randbytes(2 * MIB)


def test_five_hundred_images_take_the_space_of_what_each_adds(space):
    store, imports = Store(space), Stopwatch("imports")
    for number in range(500):
        source = layout(BASE, tar(file("own", own(number))), pack=bytes).archive()
        path = space.write("source.tar", source)
        with imports:
            store.add(path, f"task:{number}")
    imports.report()
    images = store.images()
    assert len(images) == 500
    assert space_taken(space, "images") < 1.05 * (len(BASE) + 500 * 2 * MIB)

    store.call("rm", *(f"task:{number}" for number in range(500) if number % 100 != 99)).ok()
    assert space_taken(space, "images") < 1.05 * (len(BASE) + 6 * 2 * MIB)
    for number in range(99, 500, 100):
        assert (store.unpack(images[f"task:{number}"]) / "own").read_bytes() == own(number)
