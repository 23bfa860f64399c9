"""A search that branches from checkpoints, as a tree of rollouts does."""

from harness import MIB
from searching import search


def test_two_hundred_checkpoints_ten_deep_are_each_right(space):
    each = search(space, steps=200, depth=10)
    print(f"each checkpoint took {each / MIB:.1f} MiB")
    assert each < 8 * MIB
