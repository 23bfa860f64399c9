"""A web server on the loopback that sandboxes' gateways dial, which may be the emulated host's."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

SERVER = """
import json, sys, mocks
with mocks.Web() as web:
    print(web.server_address[1], flush=True)
    for _ in sys.stdin:
        print(json.dumps([one.headers["Host"] + one.path for one in web.requests]), flush=True)
"""


class Mock:
    def __init__(self, process):
        self.process = process
        self.address = f"127.0.0.1:{int(process.stdout.readline())}"

    def asked(self):
        """Each request's host and path."""
        print(file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())


@contextmanager
def serving():
    emulated = os.environ.get("CORDON_EMULATE") == "1"
    python = ["cordon", "emulate", "--", "/usr/bin/python3"] if emulated else [sys.executable]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    tests = Path(__file__).resolve().parent.parent
    with subprocess.Popen([*python, "-B", "-c", SERVER], cwd=tests, **pipes) as process:
        yield Mock(process)
