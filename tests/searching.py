"""A walk through a tree of checkpoints."""

import random

import boxes
from boxes import COUNTER, SMALL
from scaling import space_taken


def search(space, steps, depth):
    """Walks a tree of checkpoints at random. Gives the bytes that each further one took."""
    dice = random.Random(1)
    box = boxes.start(space, SMALL)
    box.out(COUNTER + " echo root >/path; echo root >/tmp/path; mkdir /data")
    space.cordon("checkpoint", box.name, "root").ok()
    paths, at, first = {"root": ["root"]}, "root", space_taken(space, "checkpoints")
    look = "echo $(cat /path) / $(cat /tmp/path) / $(cd /data; cat * /dev/null | uniq | sort)"
    for step in range(steps):
        tag, path = f"s{step}", paths[at]
        write = f"yes {tag} | head -n 20000 >/data/{tag}; echo {tag} | tee -a /path >>/tmp/path"
        assert box.out(f"{write}; {boxes.ASK}") == f"{41 + len(path)}\n"
        space.cordon("checkpoint", box.name, tag).ok()
        paths[tag] = [*path, tag]
        box.out("echo lost >>/path; rm /data/*; sync")
        shallow = [name for name, path in paths.items() if len(path) <= depth]
        at = tag if tag in shallow and dice.random() < 0.8 else dice.choice(shallow)
        space.cordon("rollback", box.name, at).ok()
        seen = box.out(f"echo 3 >/proc/sys/vm/drop_caches; {look}").split()
        assert seen == [*paths[at], "/", *paths[at], "/", *sorted(paths[at][1:])]
    assert max(map(len, paths.values())) > depth
    return (space_taken(space, "checkpoints") - first) / steps
