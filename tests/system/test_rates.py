"""Rate limits on real guests. A limit can only make a thing slower, so only that is asserted."""

import json
import time

import boxes
from boxes import SMALL, start_group

BLOCK_BY_BLOCK = """
    echo 0 >/sys/block/vda/queue/read_ahead_kb; echo 1 >/proc/sys/vm/drop_caches
    dd if=/dev/vda of=/dev/null bs=4096 count=240
"""


def seconds_for(box, task):
    began = time.monotonic()
    box.out(task)
    return time.monotonic() - began


def test_a_disks_bytes_are_limited_in_a_fork_too(space):
    box = boxes.start(space, f"{SMALL}[limits]\ndisk_rate = 512K/s\n")
    (fork,) = boxes.fork(box, 1)
    assert seconds_for(fork, "dd if=/dev/zero of=/file bs=1M count=3; sync") >= 5
    assert fork.records("start")[0]["limits"]["disk_rate"] == 512 * 1024


def test_a_disks_requests_are_limited_by_the_policy_that_restores_it(space):
    space.cordon("snapshot", boxes.start(space, SMALL).name, "file").ok()
    box = boxes.restore(space, "file", "[limits]\ndisk_iops = 40\n")
    assert seconds_for(box, BLOCK_BY_BLOCK) >= 5


def test_the_network_is_limited_each_way_and_loses_nothing(space):
    slow = "[link l]\n[limits]\nnetwork_rate = 64K/s\n"
    group = start_group(space, "g", slow=slow, fast="[link l]\n")
    for box in group.values():
        box.out("mkdir /www; head -c 393216 /dev/zero >/www/index.html && httpd -p 80 -h /www")
    for client, server in (("slow", "fast"), ("fast", "slow")):
        fetch = f"wget -qO- http://{server}/ | cmp - /www/index.html"
        assert seconds_for(group[client], fetch) >= 4.5


def test_explain_shows_the_rates(space):
    rates = "[limits]\ndisk_rate = 5M/s\ndisk_iops = 300\nnetwork_rate = 1M/s\n"
    policy = space.write("p.ini", f"[link l]\n{rates}")
    (sandbox,) = json.loads(space.cordon("explain", "--json", policy).out)["sandboxes"]
    assert list(sandbox["limits"].values())[2:] == [5 << 20, 300, 1 << 20]
    text = space.cordon("explain", policy).out
    for words in ("at most 5M a second", "at most 300 requests", "at most 1M a second each way"):
        assert words in text
