"""Scripts for main.c: a step is 0, a request's place in `forms`, its node, and its fields."""

import random

LOOKUP, CREATE, MKDIR, SYMLINK, RENAME, LINK, OPEN, WRITE, READ = range(9)
A, B, D, GIT, CONFIG, HOOKS, HEAD, REFS, PRIVATE, AWAY, ENVRC = range(11)
OUTSIDE, HARD, HOST_SWAPS = 16, 19, 255

SCRIPTS = [
    [(LOOKUP, 0, A), (OPEN, 1, 2), (WRITE, 1, 0, 0, 4, 0, 0, A, A, A, A), (READ, 1, 0, 0, 99)],
    [(LOOKUP, 0, HARD), (OPEN, 1, 2), (WRITE, 1, 0, 0, 4, 0, 0, A, A, A, A)],
    [
        (LOOKUP, 0, D),
        (RENAME, 0, 0, 0, D, B),
        (LOOKUP, 1, PRIVATE),
        (OPEN, 2, 0),
        (READ, 2, 0, 0, 99),
    ],
    [(LOOKUP, 0, AWAY), (LOOKUP, 1, A), (CREATE, 1, 2, 0, B)],
    [(MKDIR, 0, 1, B), (CREATE, 1, 2, 0, CONFIG), (MKDIR, 1, 1, REFS), (CREATE, 1, 2, 0, HEAD)],
    [
        (MKDIR, 0, 1, B),
        (SYMLINK, 1, D, OUTSIDE),
        (RENAME, 1, 0, 0, D, HEAD),
        (RENAME, 0, 1, 0, A, A),
    ],
    [(SYMLINK, 0, B, OUTSIDE), (CREATE, 0, 2, 2, HEAD), (RENAME, 0, 0, 0, A, ENVRC)],
    [(CREATE, 0, 2, 0, B), (WRITE, 1, 0, 255, 4, 0, 0, A, A, A, A)],
]


def seeds():
    for script in SCRIPTS:
        yield b"".join(bytes([0, *step]) for step in script)
    yield bytes([0, MKDIR, 0, 1, B, HOST_SWAPS, CREATE, 1, 2, 0, B])
    for seed in range(20):
        yield bytes(random.Random(seed).choices([0, 0, 0, 1, 1, 2, *range(23), 224, 255], k=900))
