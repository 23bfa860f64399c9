"""The audit log alone says what a run could reach."""

import hashlib
import re
import sys
from pathlib import Path

import pytest

from harness import BUILD, CORDON, INVENTORY, OWN_KERNEL, ROOT, read_audit, with_mounts

POLICY = """# café\r
[limits]
time = 10m
[input repo]
from = task
path = /work
[output results]
path = /out
to = results
"""


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def tree_hash(*entries):
    return sha256("".join(f"{kind} {content} {path}\0" for kind, content, path in entries).encode())


class TestOneRun:
    @pytest.fixture(scope="class")
    def run(self, shared_space):
        shared_space.write("task/sub/script", "in", 0o755)
        flags = ["--label", "eval=ctf=1", "-e", "TOKEN=hunter2", "--timeout", "5m"]
        return shared_space.run(
            ["sh", "-c", "echo out | tee /out/f; exit 3", b"\xff"], POLICY, flags
        )

    def test_is_logged_in_the_state_folder_and_its_result_names_the_last_hash(
        self, run, shared_space
    ):
        log = shared_space.folder / "home/audit" / f"{run.result['id']}.jsonl"
        events = [record["event"] for record in read_audit(log)]
        assert events == ["start", "input", "boot", "exec", "exit", "output", "end"]
        assert (run.result["audit_log"], run.result["audit_hash"]) == (
            str(log),
            run.audit[-1]["hash"],
        )
        assert log.stat().st_mode & 0o077 == 0

    def test_keeps_the_policy_the_version_and_the_kind_of_host(self, run, shared_space):
        start = run.audit[0]
        assert start["policy"]["text"] == POLICY
        assert shared_space.call([CORDON, "--version"]).out == f"cordon {start['version']}\n"
        assert (start["host"]["kind"] == "emulated") == Path("/run/cordon-emulated").exists()
        assert (start["labels"], start["jail"]["waived"]) == ({"eval": "ctf=1"}, [])
        assert start["inputs"][0]["from"] == str(shared_space.folder / "task")
        assert start["limits"] == {
            "time_ms": 600000,
            **dict.fromkeys(("output", "disk_rate", "disk_iops", "network_rate")),
        }

    def test_keeps_hashes_that_can_be_checked_without_cordon(self, run):
        start, given, _, _, _, made, _ = run.audit
        assert start["kernel"]["sha256"] == sha256(OWN_KERNEL.read_bytes())
        assert start["image"]["sha256"] == sha256(
            (BUILD / "images/base/root.squashfs").read_bytes()
        )
        script = ("program", sha256(b"in"), "sub/script")
        assert given["sha256"] == tree_hash(("folder", "-", "sub"), script)
        assert made["sha256"] == tree_hash(("file", sha256(b"out\n"), "f"))

    def test_keeps_the_command_and_its_outcome_but_no_variables_value(self, run):
        _, _, _, command, ended, _, end = run.audit
        assert command["argv"] == ["sh", "-c", "echo out | tee /out/f; exit 3", r"\xff"]
        assert (command["env_names"], command["timeout_ms"]) == (["TOKEN"], 300000)
        assert (ended["stdout_bytes"], end["outcome"], end["exit_code"]) == (4, "exited", 3)
        assert "hunter2" not in Path(run.result["audit_log"]).read_text()

    def test_passes_the_manuals_check_until_a_record_is_edited(self, run, shared_space):
        check = re.search(r"```python\n(.*?)```", (ROOT / "docs/audit.md").read_text(), re.S)[1]
        log = Path(run.result["audit_log"])
        edited = shared_space.write("edited", log.read_text().replace("exit 3", "exit 4"))
        verdicts = [
            shared_space.call([sys.executable, "-c", check, path]) for path in (log, edited)
        ]
        assert verdicts[0].ok().out == run.result["audit_hash"] + "\n"
        assert verdicts[1].status != 0


def test_a_named_log_is_never_overwritten(space):
    first = space.run(["inventory"], INVENTORY, ["--audit", "logs/run.jsonl"]).ok().audit
    assert first[0]["kernel"]["sha256"] == sha256((BUILD / "firmware/inventory.elf").read_bytes())
    assert space.run(["inventory"], INVENTORY, ["--audit", "logs/run.jsonl"]).status == 125
    assert read_audit(space.folder / "logs/run.jsonl") == first


def test_a_command_that_cannot_be_logged_does_not_run(space):
    (space.folder / "small").mkdir()
    small = with_mounts("mount -t tmpfs -o size=8k none small")
    run = space.run(["inventory", "x" * 10000], INVENTORY, ["--audit", "small/log"], wrapper=small)
    assert (run.ending, run.out) == ((125, "error", "host"), "")
    assert "cannot write the audit log" in run.err
