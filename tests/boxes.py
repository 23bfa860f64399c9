"""Sandboxes that last, driven as a user would drive them."""

import json
import os
import socket
import time
from functools import cached_property
from pathlib import Path

from harness import PATIENCE, events, read_audit

DRAW = "head -c 16 /dev/urandom | od -An -tx8 | tr -d ' '"
SMALL = "[machine]\nmemory = 96M\n"
SERVE = "mkdir /www; echo $PAGE >/www/index.html; httpd -p 80 -h /www"
# It keeps a number in memory alone, and adds one to it when it is asked.
COUNTER = "mkfifo /ask /answer; (n=41; while read x </ask; do echo $((n += 1)) >/answer; done) &"
ASK = "echo >/ask; cat /answer"


class Box:
    def __init__(self, space, name):
        self.space = space
        self.name = name

    def command(self, task, *flags):
        """A task is a shell script, or a list of words."""
        words = ["sh", "-c", task] if isinstance(task, str) else task
        return [self.space.program, "exec", *flags, self.name, "--", *words]

    def exec(self, task, *flags, **options):
        command = self.command(task, "--result", "result.json", *flags)
        return self.space.call(command, **options)

    def out(self, task, *flags):
        return self.exec(task, *flags).ok().out

    def spawn(self, task, *flags, **options):
        return self.space.spawn(self.command(task, *flags), **options)

    def stop(self):
        return self.space.cordon("stop", "--result", "result.json", self.name)

    @property
    def entry(self):
        return next((entry for entry in listed(self.space) if entry["name"] == self.name), None)

    def records(self, event):
        return events(read_audit(self.entry["audit_log"]), event)

    @cached_property
    def folder(self):
        """Its folder in the registry, which its supervisor holds open."""
        held = (fd.resolve() for fd in Path(f"/proc/{self.entry['pid']}/fd").iterdir())
        return next(path for path in held if path.name == self.name)

    def connect(self):
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(PATIENCE)
        folder = os.open(self.folder, os.O_PATH)
        connection.connect(f"/proc/self/fd/{folder}/socket")
        os.close(folder)
        return connection


def listed(space):
    return json.loads(space.cordon("ls", "--json").ok().out)


def start(space, policy=None, *flags):
    return Box(space, space.cordon("start", *space.chosen(policy), *flags).ok().out.strip())


def group_flags(space, policies):
    files = [space.write(f"{stem}.ini", SMALL + text) for stem, text in policies.items()]
    return [word for file in files for word in ("-p", file.name)]


def start_group(space, name, **policies):
    run = space.cordon("start", "--name", name, *group_flags(space, policies)).ok()
    assert run.out.split() == [f"{name}.{stem}" for stem in policies]
    return {stem: Box(space, f"{name}.{stem}") for stem in policies}


def restore(space, file, policy=None, *flags):
    return Box(space, space.cordon("restore", *space.chosen(policy), *flags, file).ok().out.strip())


def fork(box, count):
    names = box.space.cordon("fork", "-n", str(count), box.name).ok().out.split()
    return [Box(box.space, name) for name in names]


def assert_separate(twins, print_drawn):
    """Each has drawn other random bytes, has the right time, and sees no other's files."""
    files = "/mine /dev/shm/mine"
    script = f"{print_drawn}; date +%s; ls {files} 2>/dev/null | wc -l; touch {files}; sync"
    drawn = set()
    for box in twins:
        before = time.time()
        random, now, others = box.out(script).split()
        assert before - 2 <= int(now) <= time.time() + 1
        assert (len(random), others) == (32, "0")
        drawn.add(random)
    assert len(drawn) == len(twins)


def stop_all(space):
    names = space.has_boxes and space.cordon("ls", "-q").out.split()
    if names:
        space.cordon("stop", *names)
