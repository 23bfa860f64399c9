"""`cordon serve`, started as an operator would, and asked as the SDK or a stranger would."""

import functools
import os
import re
import subprocess
from contextlib import contextmanager

import httpx

from guests import import_busybox
from harness import PATIENCE
from images import making


@functools.cache
def small_image():
    """Its `bash` is enough for the SDK, and its snapshots are quick."""
    script = '#!/bin/sh\n[ "$1" != -l ] || shift\nexec sh "$@"\n'
    return import_busybox("test/small", making.file("bin/bash", script, mode=0o755))


def small_policy(folder, more=""):
    path = folder / "policy.ini"
    path.write_text(f"[machine]\nimage = {small_image()}\nmemory = 96M\n{more}")
    return path


class Server:
    def __init__(self, process):
        self.process = process
        printed = "".join(process.stdout.readline() for _ in range(3))
        self.env = dict(re.findall(r"^export (\w+)=(.*)", printed, re.M))
        self.url, self.key = self.env["E2B_API_URL"], self.env["E2B_API_KEY"]
        self.options = {"api_url": self.url, "sandbox_url": self.url, "api_key": self.key}
        self.options["request_timeout"] = PATIENCE

    def ask(self, method, path, **options):
        return httpx.request(method, self.url + path, timeout=PATIENCE, trust_env=False, **options)

    def create(self, **fields):
        body = {"templateID": "base", **fields}
        return self.ask("POST", "/v2/sandboxes", json=body, headers={"X-API-Key": self.key})

    def run(self, *command, **options):
        env = os.environ | self.env | options.pop("env", {})
        done = subprocess.run(
            command, env=env, capture_output=True, text=True, timeout=4 * PATIENCE, **options
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout


@contextmanager
def serving(policy, *flags):
    words = ["cordon", "serve", "--listen", "127.0.0.1:0", "-p", policy, *flags]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Server(process)
        finally:
            process.kill()
