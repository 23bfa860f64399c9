"""A client's sandboxes end when its process does."""

import json
import os
import signal
import subprocess
import sys

from cordon_vm import Sandbox
from guests import cordon, listed, living, processes_of
from harness import PATIENCE, read_audit, wait_for

OWNER = """
import json, os, sys
from cordon_vm import Group, Sandbox

box = Sandbox().start()
box.write_file("/memory", "of the parent")
box.snapshot("box.snapshot")
fork, kept_fork = box.fork(2)
kept_fork.keep()
restored = Sandbox(snapshot="box.snapshot").start()
assert fork.read_file("/memory") == restored.read_file("/memory") == b"of the parent"
group = Group(["one.ini", "two.ini"]).start()
with Sandbox(stay=True) as stayer:
    pass
if os.fork() == 0:
    print(json.dumps({
        "ending": [one.entry for one in (box, fork, restored, *group.members.values())],
        "staying": [kept_fork.name, stayer.name],
    }), flush=True)
    sys.stdin.read()
    os._exit(0)
box.exec("sleep 9999")
"""

INTERRUPTED = """
from cordon_vm import Sandbox

with Sandbox() as box:
    try:
        with box.stream("echo up; sleep 9999") as process:
            next(iter(process))
            print(flush=True)
            process.wait()
    except KeyboardInterrupt:
        print(box.exec("echo still there").text, end="")
print(box.result["outcome"], box.result["signal"])
"""


def python(script, folder):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen(
        [sys.executable, "-c", script],
        cwd=folder,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **pipes,
    )


def test_sigkill_ends_all_that_was_not_asked_to_stay_though_a_forked_child_lives_on(tmp_path):
    for name in ("one.ini", "two.ini"):
        (tmp_path / name).write_text("[link net]")
    with python(OWNER, tmp_path) as owner:
        try:
            made = json.loads(owner.stdout.readline())
            processes = processes_of(made["ending"])
            assert living(processes) == processes
        finally:
            owner.kill()
        wait_for(lambda: not {entry["name"] for entry in made["ending"]} & listed().keys())
        assert living(processes) == []
    assert all(read_audit(entry["audit_log"])[-1]["event"] == "end" for entry in made["ending"])
    fork, stayer = map(Sandbox.connect, made["staying"])
    assert (fork.read_file("/memory"), stayer.exec("true").ok) == (b"of the parent", True)
    cordon("stop", *made["staying"])


def test_ctrl_c_interrupts_the_call_and_leaves_the_sandbox_to_the_program(tmp_path):
    with python(INTERRUPTED, tmp_path) as owner:
        try:
            owner.stdout.readline()
            os.killpg(owner.pid, signal.SIGINT)
            assert owner.communicate(timeout=PATIENCE)[0] == "still there\nstopped None\n"
        finally:
            owner.kill()
