"""CBMC proves the two cores, within the bounds that each harness states, and finds each fault that
is planted in them. tests/proofs/fetch comes first."""

import shutil
import subprocess

import pytest

from harness import ROOT, TOOLS

QUEUE = "jailed/monitor/virtio/queue.c"
MEMORY = "jailed/monitor/guest_memory.c"
RULES = "lib/policy/ceiling_rules.c"
ADDRESSES = "lib/policy/addresses.c"
FAILED = 10


def verdict(folder, harness, sources, changes, flags, part=""):
    """The claims that do not hold. A loop that outruns its bound is one. Each of `changes` is a
    file, a text in it, and what replaces that text in the copy that is checked."""

    def call(program, *words):
        command = [TOOLS / "cbmc" / program, *words]
        return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=1800)

    copy = shutil.copytree(ROOT / "vmm", folder / "vmm")
    for source, old, new in filter(None, changes):
        text = (copy / source).read_text()
        assert text.count(old) == 1
        (copy / source).write_text(text.replace(old, new))
    options = ["-D_GNU_SOURCE", "-D__CPROVER__", f"-DPART={part}", "-Ivmm", "-o", "whole"]
    done = call("goto-cc", *options, ROOT / "tests/proofs" / harness, *(copy / s for s in sources))
    assert done.returncode == 0, done.stderr
    always = ["--no-standard-checks", "--no-malloc-may-fail", "--unwinding-assertions"]
    done = call("cbmc", "whole", *always, "--drop-unused-functions", "--slice-formula", *flags)
    assert done.returncode in (0, FAILED), done.stdout[-2000:] + done.stderr
    return [line for line in done.stdout.splitlines() if line.endswith(": FAILURE")]


def of_queue(folder, fault=None):
    bound = ("jailed/monitor/virtio/queue.h", "QUEUE_SIZE_MAX = 256", "QUEUE_SIZE_MAX = 4")
    flags = ["--pointer-check", "--bounds-check", "--unwind", "6"]
    return verdict(folder, "queue.c", [QUEUE, MEMORY], [bound, fault], flags)


def of_ceiling(folder, part, fault=None):
    sources = [RULES, *(f"lib/policy/{name}.c" for name in ("matching", "network", "addresses"))]
    bound = ("lib/policy/policy.h", "POLICY_SECTIONS_MAX = 64", "POLICY_SECTIONS_MAX = 2")
    two_blocks = [(ADDRESSES, f"{text}COUNT_OF(blocks)", f"{text}2") for text in ("i < ", ">= ")]
    # A rule's copy is far cheaper to reason about than a pointer to either of two.
    pick = "(struct egress_rule[]){{{0} == {1} ? {1}[0] : {1}[1]}}".format
    rule, cap = pick("rule", "comparison->policy->network.rules"), pick("cap", "caps->rules")
    copying = (RULES, "check_decision(rule, cap,", f"check_decision({rule}, cap ? {cap} : NULL,")
    # Leaving checks out can only make a ceiling accept more, so what is proved still holds.
    no_standings = (RULES, "ptrdiff_t own =", "continue; ptrdiff_t own =")
    fewer = part != "OF_ADDRESSES" and (RULES, "address_special_block(i, &first, &last)", "false")
    loops = {"block_of": 3, "check_every_class": 3, "check_host.1": 8, "gather_ports": 9}
    loops |= {"strcmp": 7, "strlen": 7, "next_port.1": 3, "next_port.2": 3, "check_host.0": 3}
    loops |= dict.fromkeys(["closest_rule", "choose", "check_hosts_of.1"], 3)
    loops |= dict.fromkeys(["check_standings.0", "check_standings.1"], 3)
    bounds = ",".join(f"{loop}{'' if '.' in loop else '.0'}:{n}" for loop, n in loops.items())
    flags = ["--unwind", "2", "--unwindset", bounds, "--object-bits", "16"]
    changes = [bound, *two_blocks, copying, no_standings, fewer, fault]
    return verdict(folder, "ceiling.c", sources, changes, flags, part)


def test_the_queue_walker_stays_in_guest_memory_and_ends(tmp_path):
    assert of_queue(tmp_path) == []


@pytest.mark.parametrize(
    ("fault", "finding"),
    [
        ((QUEUE, "index >= queue->size", "index > queue->size"), "dereference failure"),
        ((QUEUE, "hops < queue->size", "true"), "unwinding assertion"),
        (
            (MEMORY, "size <= region->size - offset", "offset + size <= region->size + 1"),
            "is_inside",
        ),
    ],
    ids=["an index", "a loop", "a buffer"],
)
def test_a_fault_in_the_walker_is_found(tmp_path, fault, finding):
    assert finding in "".join(of_queue(tmp_path, fault))


FAULTS = {
    "OF_ADDRESSES": "last + 1}, error)",
    "OF_NAMES": "!check_hosts_of(comparison, &comparison->ceiling->network, error)",
    "OF_PORTS": "!has_other && port > last + 1",
    "OF_REQUESTS": "!rule_allows_websockets(cap)",
}


@pytest.mark.parametrize("part", FAULTS)
def test_what_a_ceiling_accepts_allows_nothing_that_it_denies(tmp_path, part):
    assert of_ceiling(tmp_path, part) == []


@pytest.mark.parametrize("part", FAULTS)
def test_a_fault_in_the_ceilings_check_is_found(tmp_path, part):
    wrong = "last}, error)" if part == "OF_ADDRESSES" else "false"
    assert "[main.assertion" in "".join(of_ceiling(tmp_path, part, (RULES, FAULTS[part], wrong)))
