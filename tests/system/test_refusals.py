"""What Cordon refuses, it refuses before any VM exists, with the cause and the remedy."""

import json

import pytest

from harness import CORDON, TOOLS, with_mounts

PVM_HOST = with_mounts("mount -t tmpfs none /sys/module; mkdir /sys/module/kvm_pvm")
NO_KVM = with_mounts("mount --bind /dev/null /dev/kvm")


@pytest.mark.parametrize(
    ("policy", "flags", "words"),
    [
        ("[machine]\nmemroy = 1G", [], "policy.ini:2: [machine] has no key `memroy`; did you mean"),
        ("\n[canary key]\n", [], "policy.ini:2: [canary key] has no `path`"),
        ("[host]\nwaive = landlock", [], "policy.ini:1: there is no section [host]"),
        ("[input a]\nfrom = gone\npath = /a", [], "policy.ini:1: [input a]: cannot read"),
        (
            "[output o]\npath = /o\nto = .",
            [],
            "policy.ini:1: [output o]: the task could write over",
        ),
        ("[output o]\npath = /o\nto = o", ["--audit", "o/log"], "which is Cordon's own"),
        (None, ["-p", "missing.ini"], "cannot read missing.ini: No such file"),
        (
            None,
            ["--image", "ubuntu"],
            "there is no image named ubuntu; get it with `cordon image pull ubuntu`",
        ),
        (None, ["--input", "repo=."], "the policy has no [input repo]"),
        (None, ["--timeout", "soon"], "--timeout: soon is not a duration"),
        (None, ["-w", "work"], "-w work is not an absolute path"),
        (None, ["--label", "alone"], "write --label KEY=VALUE"),
        (None, ["--audit", "/proc/log"], "cannot write the audit log"),
    ],
)
def test_a_bad_policy_or_flag_exits_125_before_any_vm(space, policy, flags, words):
    # Where no monitor can start, trying to start one would give another message.
    run = space.run(["echo", "ran"], policy, flags, wrapper=[TOOLS / "deny", "namespaces"])
    assert (run.ending, run.out, run.result["id"]) == ((125, "error", "host"), "", None)
    assert words in run.err
    assert words in run.result["reason"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["rn"], "did you mean run?"),
        (["run", "--timout", "1s"], "did you mean --timeout?"),
        (["run", "--emulate"], "put it first: cordon --emulate run"),
        (["run", "-p", "a", "-p", "b"], "--policy is given twice"),
        (["run", "-p", ""], "--policy is empty"),
        (["run", "-u", "--", "id"], "--user needs a value"),
        (["run", "-p", "mine.ini", "--result", "./mine.ini"], "would overwrite the policy"),
    ],
)
def test_a_slip_on_the_command_line_is_explained(space, words, message):
    policy = space.write("mine.ini", "# precious")
    run = space.call([CORDON, *words])
    assert (run.status, run.out, policy.read_text()) == (125, "", "# precious")
    assert message in run.err


@pytest.mark.parametrize(
    ("kernel", "words"), [("policy.ini", "not an ELF file"), (CORDON, "a program or a library")]
)
def test_a_file_that_is_no_kernel_is_named_as_such(space, kernel, words):
    run = space.run(["true"], f"[machine]\nkernel = {kernel}\n{'#' * 100}")
    assert run.ending == (125, "error", "host")
    assert words in run.err


@pytest.mark.parametrize(("host", "words"), [(PVM_HOST, "is PVM"), (NO_KVM, "not answer as KVM")])
def test_a_host_that_cannot_run_linux_is_refused_and_told_of_emulate(space, host, words):
    run = space.run(["true"], wrapper=host)
    assert run.ending == (125, "error", "host")
    assert words in run.err
    assert "--emulate" in run.err

    doctor = space.call([*host, CORDON, "doctor"])
    assert doctor.status == 1
    assert words in doctor.out


def test_doctor_boots_real_guests(space):
    report = json.loads(space.call([CORDON, "doctor", "--json"]).ok().out)
    status = {check["name"]: check["status"] for check in report["checks"]}
    assert (report["ready"], status["devices"], status["linux"]) == (True, "ok", "ok")
    assert len(list((space.folder / "home/audit").iterdir())) == 2
