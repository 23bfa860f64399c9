"""A sandbox with a network, whose root does as a test says."""

import json
import re
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest

from boxes import Box
from harness import DEBIAN, read_audit, read_until, wait_for
from mocks import host_has_uplink

DRIVER = Path(__file__).with_name("system") / "in_guest/network.py"
GATEWAY = "198.18.0.1"
UNDECLARED = "192.0.2.7"

# If the gateway failed such a test, its packets would have somewhere to go.
only_without_uplink = pytest.mark.skipif(
    host_has_uplink(), reason="it tries what is undeclared; run it under `cordon emulate --`"
)


def rule(name, host, mock, *lines):
    return "\n".join(
        [f"[egress {name}]", f"host = {host}", f"address = {mock.address}", *lines, ""]
    )


def request(host, path="/", method="GET", headers=(), body="", last=True):
    lines = [f"{method} {path} HTTP/1.1", f"Host: {host}", *headers]
    lines += [f"Content-Length: {len(body)}"] * bool(body) + ["Connection: close"] * last
    return "\r\n".join([*lines, "", body])


def statuses(reply):
    return [int(status) for status in re.findall(r"HTTP/1\.1 (\d{3}) ", reply)]


class Guest:
    """Has each function of in_guest/network.py as a method."""

    def __init__(self, box, driver, log):
        self.box = box
        self.driver = driver
        self.log = log
        self.seen = 0

    def __getattr__(self, function):
        return partial(self.call, function)

    def call(self, function, *arguments, **options):
        self.driver.stdin.write(json.dumps([function, arguments, options]).encode() + b"\n")
        return json.loads(read_until(self.driver.stdout, b"\n"))

    def https(self, host, *arguments, **options):
        return self.exchange(host, 443, request(host, *arguments, **options), trust="usual")

    def forget(self):
        self.seen = len(read_audit(self.log))

    def records(self, event, **fields):
        """Those since `forget` that have these fields."""
        wanted = {"event": event, **fields}.items()
        return [record for record in read_audit(self.log)[self.seen :] if wanted <= record.items()]

    def logged(self, event, **fields):
        return wait_for(lambda: self.records(event, **fields))[0]

    def switch(self, *words):
        return self.box.space.cordon("egress", self.box.name, *words)


@contextmanager
def connected(space, policy, wrapper=()):
    log = space.folder / "audit.jsonl"
    start = [*wrapper, space.program, "start", *space.chosen(DEBIAN + policy), "--audit", log]
    box = Box(space, space.call(start).ok().out.strip())
    with box.spawn(["python3", "-Sc", DRIVER.read_text()], "-i", stderr=None) as driver:
        yield Guest(box, driver, log)


class SharingAGuest:
    """For a class with the fixtures `mocks` and `guest`. Each test sees only what it caused."""

    @pytest.fixture(autouse=True)
    def afresh(self, mocks, guest):
        mocks.forget()
        guest.forget()
        yield
        assert not hasattr(mocks, "bystander") or mocks.bystander.is_untouched
