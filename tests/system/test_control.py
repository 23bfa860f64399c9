"""The control socket, spoken to as docs/control.md describes it."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import boxes
from harness import ROOT, wait_for


def ask(box, line, fds=()):
    with box.connect() as connection:
        socket.send_fds(connection, [line + b"\n"], fds)
        return json.loads(connection.makefile().readline())


def request(kind, **fields):
    return json.dumps({"version": 1, "request": kind, **fields}).encode()


class TestOneSandbox:
    @pytest.fixture(scope="class")
    def box(self, shared_space):
        return boxes.start(shared_space)

    def test_the_manuals_example_runs_a_command(self, box):
        example = (ROOT / "docs/control.md").read_text().split("```python\n")[1].split("```")[0]
        run = box.space.call([sys.executable, "-c", example, "socket"], cwd=box.folder)
        assert run.ok().out == "hello\nexited 0\n"

    @pytest.mark.parametrize(
        ("line", "fds", "message"),
        [
            (b"hello", 0, "not one line with a JSON object"),
            (b'{"version": 2, "request": "stop"}', 0, "speaks version 1"),
            (b'{"request": "stop"}', 0, "speaks version 1"),
            (request("explode"), 0, "`request` is missing or malformed"),
            (request("exec", argv=["true"], timeout=1), 3, "no field `timeout`"),
            (request("exec", argv=["true"], timeout_ms="1"), 3, "`timeout_ms`"),
            (request("exec", argv=[]), 3, "`argv`"),
            (request("exec", argv=[{"hex": "6100"}]), 3, "`argv`"),
            (request("exec", argv=["true"], env=["NAME"]), 3, "`env`"),
            (request("exec", argv=["true"]), 2, "needs three descriptors"),
            (request("copy_out", path="/etc"), 0, "came with 0 descriptors"),
            (request("connect", expose="22"), 1, "declares no [expose]"),
        ],
        ids=str,
    )
    def test_a_bad_request_is_refused_and_harms_nothing(self, box, line, fds, message):
        with open(os.devnull) as null:
            answer = ask(box, line, [null.fileno()] * fds)
        assert (answer["version"], answer["ok"]) == (1, False)
        assert message in answer["error"]

    def test_a_client_that_says_nothing_holds_up_nobody_and_leaves_nothing(self, box):
        held = Path(f"/proc/{box.entry['pid']}/fd")
        before = set(held.iterdir())
        with box.connect(), box.connect() as halting, open(os.devnull) as null:
            socket.send_fds(halting, [b'{"version"'], [null.fileno()])
            assert box.out("echo free") == "free\n"
        wait_for(lambda: set(held.iterdir()) <= before)

    @pytest.mark.skipif(os.geteuid() != 0, reason="needs a second user")
    def test_another_user_gets_no_answer_even_if_the_modes_are_opened(self, box):
        folder = box.folder
        modes = [path.stat().st_mode & 0o777 for path in (folder.parent, folder, folder / "socket")]
        assert modes == [0o700, 0o700, 0o600]
        script = f"""
import contextlib, socket
connection = socket.socket(socket.AF_UNIX)
connection.connect("socket")
with contextlib.suppress(ConnectionError):
    connection.send({request("stop")!r} + b"\\n")
    print(connection.recv(100).decode(), end="")
"""
        os.chmod(folder, 0o755)
        os.chmod(folder / "socket", 0o666)
        heard = subprocess.check_output([sys.executable, "-Ic", script], cwd=folder, user=4242)
        assert (heard, box.entry["state"]) == (b"", "running")
