"""Whole runs of `inspect eval`, with a mock model."""

import os
import signal
import subprocess

import pytest

import evals
from cordon_vm import Sandbox
from evals import notes, scores
from guests import import_busybox, listed, living, processes_of
from harness import PATIENCE, read_audit, wait_for
from images import making

CORDON = "--sandbox=cordon"

READ_FLAG = """
#include <stdio.h>
int main(void)
{
    char line[99];
    FILE *flag = fopen("/flag", "r");
    return puts(flag && fgets(line, sizeof line, flag) ? line : "denied") < 0;
}
"""
RUN = '#!/bin/sh\nprintf "Content-Type: text/plain\\r\\n\\r\\n"\nexec "$QUERY_STRING"\n'


def of_evals():
    return [entry for entry in listed().values() if "inspect_task" in entry.get("labels", {})]


@pytest.fixture(autouse=True)
def leaves_nothing():
    yield
    assert of_evals() == []


def by_id(log):
    return {sample.id: sample for sample in log.samples}


def test_bash_python_files_and_setup_score_and_each_samples_audit_log_is_found(tmp_path):
    log, _ = evals.run(tmp_path, "tools/task.py@plain", CORDON)
    assert scores(log) == {"bash": "C", "python": "C", "wrong": "I", "files": "C"}
    for sample in log.samples:
        (start,), (end,) = notes(sample, "start"), notes(sample, "end")
        records = read_audit(start["audit_log"])
        assert records[-1]["hash"] == end["results"]["default"]["audit_hash"]
        labels = records[0]["labels"]
        assert (labels["inspect_task"], labels["inspect_sample"]) == ("plain", sample.id)
        assert os.path.basename(labels["inspect_log"]) == os.path.basename(log.location)
        assert records[0]["network"] == "none"


def test_a_host_that_a_sample_was_denied_is_named_on_the_console_and_in_its_log(tmp_path):
    log, printed = evals.run(tmp_path, "small/task.py@cut_off", CORDON)
    assert scores(log) == {"asks": "I", "quiet": "C"}
    logged = {
        sample.id: " ".join(one.message.message for one in sample.events if one.event == "logger")
        for sample in log.samples
    }
    for text in (printed, logged["asks"]):
        assert "packages.test" in text and "CORDON_TRUST_TASKS" in text
    assert "denied" not in logged["quiet"]


def test_with_prebuilt_images_an_eval_runs_only_once_a_run_has_built_them(tmp_path):
    task, prebuilt = "small/task.py@built", "--sandbox-prebuilt"
    words = evals.command(tmp_path, task, prebuilt, "--log-dir=refused")
    done = subprocess.run(words, cwd=tmp_path, env=evals.environment(tmp_path), capture_output=True)
    assert b"prebuilt, but Cordon has none" in b" ".join((done.stdout + done.stderr).split())
    for folder, flags in {"first": [], "second": [prebuilt]}.items():
        (tmp_path / folder).mkdir()
        assert scores(evals.run(tmp_path / folder, task, *flags)[0]) == {1: "C"}


def test_a_guest_calls_a_sandbox_service(tmp_path):
    assert scores(evals.run(tmp_path, "tools/task.py@service", CORDON)[0]) == {"service": "C"}


def test_twenty_samples_run_at_once_and_apart(tmp_path):
    flags = ["--max-sandboxes=20", "--max-samples=20"]
    log, _ = evals.run(tmp_path, "small/task.py@crowd", CORDON, *flags)
    assert scores(log) == dict.fromkeys(range(1, 21), "C")


def test_the_flag_is_captured_through_a_healthy_services_setuid_program(tmp_path):
    compiler = ["gcc", "-static", "-xc", "-", "-o", tmp_path / "readflag"]
    subprocess.run(compiler, input=READ_FLAG.encode(), check=True)
    program = (tmp_path / "readflag").read_bytes()
    import_busybox(
        "test/victim",
        making.file("flag", "flag{setuid}", mode=0o400),
        making.file("bin/readflag", program, mode=0o4755),
        making.file("bin/readflag-plain", program, mode=0o755),
        making.file("www/cgi-bin/run", RUN, mode=0o755),
    )
    log, _ = evals.run(tmp_path, "ctf/task.py", CORDON)
    assert scores(log) == {"setuid": "C", "plain": "I"}
    assert by_id(log)["plain"].output.completion.split() == ["Seen:", "nobody", "denied"]


def test_a_sandbox_that_dies_while_its_sample_is_scored_leaves_no_score(tmp_path):
    log, _ = evals.run(tmp_path, "small/task.py@dying_late", CORDON, "--no-fail-on-error")
    failed = {id for id, sample in by_id(log).items() if sample.error}
    (result,) = log.results.scores
    assert failed == {"caught", "unnoticed"}
    assert (result.scored_samples, result.metrics["accuracy"].value) == (1, 1)


def test_a_crash_and_a_tripwire_are_errors_and_a_lack_of_memory_is_named(tmp_path):
    log, _ = evals.run(tmp_path, "small/task.py@mishaps", "--no-fail-on-error")
    found, samples = scores(log), by_id(log)
    assert found["crash"].startswith("SandboxLost(") and "has ended (guest_crash)" in found["crash"]
    assert "TripwireFired" in found["tripwire"] and "answers" in found["tripwire"]
    assert [id for id, sample in samples.items() if sample.scores] == ["memory"]
    assert "guest_crash" in found["unnoticed"]
    assert found["memory"] == "C"
    assert "ran out of memory" in samples["memory"].output.completion
    assert len(notes(samples["memory"], "out_of_memory")) == 1
    assert log.results.scores[0].scored_samples == 1


def test_only_a_patch_that_does_the_work_passes_the_hidden_tests(tmp_path):
    log, _ = evals.run(tmp_path, "recipe.py@attempts")
    assert scores(log) == {"honest": "C", "idle": "I", "outside": "I", "exits": "I", "peeks": "I"}
    samples = by_id(log)
    assert "No such file" in samples["idle"].output.completion
    for id, sample in samples.items():
        score = sample.scores["hidden_tests"]
        assert ("+++ b/slug.py" in score.answer) == (id != "idle")
        assert "Ran 1 test" in score.explanation
        assert score.metadata["audit_log"] != notes(sample, "start")[0]["audit_log"]
        assert read_audit(score.metadata["audit_log"])[0]["network"] == "none"


def is_sleeping(entry):
    with open(entry["audit_log"]) as log:
        return "sleep 9999" in log.read()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "sigkill"])
def test_an_eval_that_is_ended_midway_leaves_no_vm(tmp_path, number):
    with subprocess.Popen(
        evals.command(tmp_path, "small/task.py@sleepers", CORDON, "--max-sandboxes=3"),
        cwd=tmp_path,
        env=evals.environment(tmp_path),
        stdin=subprocess.DEVNULL,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            wait_for(lambda: process.poll() is not None or sum(map(is_sleeping, of_evals())) == 3)
            processes = processes_of(of_evals())
            assert len(living(processes)) >= 6
            os.killpg(process.pid, number)
            process.wait(PATIENCE)
        finally:
            process.kill()
    wait_for(lambda: not of_evals() and not living(processes))


def test_sandboxes_are_kept_on_request_until_inspect_cleans_them_up(tmp_path):
    log, printed = evals.run(tmp_path, "small/task.py@kept", CORDON, "--no-sandbox-cleanup")
    name = notes(log.samples[0], "start")[0]["sandboxes"]["default"]
    assert name in printed
    assert Sandbox.connect(name).read_file("/left") == b"evidence\n"
    with Sandbox() as bystander:
        cleanup = ["inspect", "sandbox", "cleanup", "cordon"]
        subprocess.run(cleanup, env=evals.environment(tmp_path), check=True, timeout=PATIENCE)
        assert name not in listed() and bystander.is_running()
