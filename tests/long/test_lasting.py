"""Soaks of sandboxes that last."""

import json
import os

import boxes
from harness import children_of, resident


def holdings(box):
    pid = box.entry["pid"]
    groups = box.out("ls -d /sys/fs/cgroup/job-* | wc -l; ls /proc/1/fd | wc -l")
    return len(os.listdir(f"/proc/{pid}/fd")), len(children_of(pid)), groups


def test_500_commands_lose_no_output_and_leave_nothing(space):
    box = boxes.start(space)
    before, size = holdings(box), sum(resident(box.entry["pid"]))
    for number in range(500):
        run = box.exec(f"printf out{number}; printf err >&2; exit {number % 100}")
        assert (run.status, run.out, run.err) == (number % 100, f"out{number}", "err")
    assert holdings(box) == before
    assert sum(resident(box.entry["pid"])) < size + (1 << 20)


def test_a_sandbox_takes_256_jobs_and_refuses_the_next_at_once(space):
    box = boxes.start(space, "[machine]\nmemory = 1G")
    request = json.dumps(
        {"version": 1, "request": "exec", "argv": ["sleep", "9999"], "detach": True}
    )
    for _ in range(256):
        with box.connect() as connection:
            connection.send(f"{request}\n".encode())
            assert json.loads(connection.makefile().readline())["ok"]
    assert "which is its limit" in box.exec("true").err
    assert box.stop().ending == (0, "stopped", "host")


def test_thirty_generations_of_forks_keep_a_busy_guest_whole(space):
    box = boxes.start(space, "[machine]\ncpus = 2\nmemory = 96M")
    box.out("sha256sum /bin/busybox >/sum; (while sha256sum -cs /sum; do :; done; touch /broken) &")
    for generation in range(30):
        [child] = boxes.fork(box, 1)
        box.stop().ok()
        box = child
        assert box.out("echo >>/count; wc -l </count; test ! -e /broken") == f"{generation + 1}\n"
