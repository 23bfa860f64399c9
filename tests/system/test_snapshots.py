"""Snapshots, restores and forks of a running sandbox."""

import hashlib
import json
import os
import struct
import time
from pathlib import Path

import pytest

import boxes
from boxes import ASK, COUNTER
from harness import BUILD, MIB, ON_ARM64, children_of, read_audit, read_until, with_mounts

POLICY = """
[machine]
cpus = 2
memory = 128M
disk = 64M
[input repo]
from = task
path = /work
[output patch]
changes = repo
to = changes.patch
[expose site]
port = 8000
"""
HEAD = struct.Struct("<16sII4Q")


def resealed(content):
    return content[:-64] + hashlib.sha256(content[:-64]).hexdigest().encode()


def patched(content, offset, new):
    return resealed(content[:offset] + new + content[offset + len(new) :])


def machine_state(content):
    """Where the CPUs' state starts in the file, as docs/snapshots.md lays it out."""
    _, _, described, machine, *_ = HEAD.unpack_from(content)
    at = HEAD.size + described
    while sum(run := struct.unpack_from("<QQ", content, at)) <= machine - MIB:
        at += 16 + run[1]
    return at + 16 + (machine - MIB - run[0]) + 4


def shape(content):
    return content.index(struct.pack("<IQQ", 2, 128 * MIB, 64 * MIB))


def at_register(offset, new, form, number):
    return lambda c: patched(c, c.index(struct.pack(form, number), machine_state(c)) + offset, new)


def in_state(offset, new):
    return lambda c: patched(c, machine_state(c) + offset, new)


LSTAR, SCTLR, ISAR0 = ("<I", 0xC0000082), ("<Q", 0x603000000013C080), ("<Q", 0x603000000013C030)
BAD_X86_STATES = [
    (in_state(8, b"\xff" * 4), "features that this one lacks"),
    (at_register(0, b"\x80", *LSTAR), "it sets a register that it may not"),
]
BAD_ARM64_STATES = [
    (in_state(0, b"Auth"), "another CPU, which was not arm64"),
    (in_state(8, b"\1\0\0\0"), "whose clock runs at 1 Hz"),
    (in_state(20, b"\xff" * 4), "a CPU's state is malformed"),
    (at_register(0, b"\xff", *SCTLR), "which this host's vCPUs do not have"),
    (at_register(6, b"\x80", *SCTLR), "it lacks a register"),
    (at_register(8, b"\x22" * 8, *ISAR0), "KVM refused the saved machine's register"),
]


class TestOneSnapshot:
    @pytest.fixture(scope="class")
    def saved(self, shared_space):
        shared_space.write("task/file", "given\n")
        box = boxes.start(shared_space, POLICY)
        box.out(f"{COUNTER} echo before >/work/file; sync; echo 3 >/proc/sys/vm/drop_caches")
        assert box.out(ASK) == "42\n"
        report = json.loads(shared_space.cordon("snapshot", "--json", box.name, "saved").ok().out)
        assert box.out(f"{ASK}; echo after >/work/file; sync") == "43\n"
        result = box.stop().ok()
        return report, result.audit

    @pytest.fixture
    def content(self, saved):
        return Path(saved[0]["path"]).read_bytes()

    def test_it_is_private_and_its_hash_is_logged(self, saved, content):
        report, records = saved
        logged = {record["event"]: record for record in records}
        assert (
            hashlib.sha256(content).hexdigest() == report["sha256"] == logged["content"]["sha256"]
        )
        assert logged["snapshot"]["host_path"] == report["path"]
        assert os.stat(report["path"]).st_mode & 0o777 == 0o600

    def test_it_goes_on_where_it_was_with_its_processes_memory_and_disks(self, saved, space):
        report, records = saved
        box = boxes.restore(space, report["path"], POLICY.replace("cpus = 2", "cpus = 1"))
        before = time.time()
        found = box.out(f"{ASK}; cat /work/file; nproc; date +%s").split()
        assert found[:3] == ["43", "before", "2"]
        assert before - 2 <= int(found[3]) <= time.time() + 1
        start = box.stop().ok().audit[0]
        assert (start["snapshot"]["sha256"], start["snapshot"]["run"]) == (
            report["sha256"],
            records[0]["run"],
        )
        assert "-given\n+before\n" in (space.folder / "changes.patch").read_text()

    def test_it_grants_nothing_and_needs_neither_its_file_nor_a_copy_of_its_image(
        self, content, space
    ):
        space.write("saved", content)
        box = boxes.restore(space, "saved")
        os.truncate(space.folder / "saved", 0)
        assert "declares no [expose]" in space.cordon("forward", box.name, "site").err
        assert box.out(f"{ASK}; ls /sys/class/net") == "43\nlo\n"
        held = [
            os.readlink(fd) for fd in Path(f"/proc/{children_of(box.entry['pid'])[0]}/fd").iterdir()
        ]
        assert str(BUILD / "images/base/root.squashfs") in held
        assert box.stop().ok().result["outputs"] == []

    def test_it_opens_on_a_host_that_lacks_its_image(self, content, space):
        space.write("saved", resealed(content.replace(b"cordon/base\0", b"absent/base\0", 1)))
        assert boxes.restore(space, "saved").out(ASK) == "43\n"

    def test_a_policy_cannot_add_an_input_to_it(self, saved, space):
        policy = space.chosen("[input more]\nfrom = .\npath = /more")
        run = space.cordon("restore", *policy, saved[0]["path"])
        assert (run.status, "policy.ini:1: the snapshot has no [input more]" in run.err) == (
            125,
            True,
        )

    @pytest.mark.parametrize(
        ("change", "message"),
        [
            (lambda c: b"[machine]\n", "it is not a snapshot"),
            (lambda c: patched(c, 16, b"\3"), "it has format 3, and this version reads formats 1"),
            (lambda c: c[: len(c) // 2], "it is cut short"),
            (
                lambda c: c[: machine_state(c)] + b"x" + c[machine_state(c) + 1 :],
                "its checksum is wrong",
            ),
            (
                lambda c: patched(c, len(c) - 9000, b"other image"),
                "its image is not the one that it names",
            ),
            (lambda c: patched(c, shape(c), b"\xff"), "a machine that no policy could have"),
            (lambda c: patched(c, shape(c), b"\1"), "its CPUs are not this machine's"),
            (lambda c: patched(c, machine_state(c) + 5, b"\x7f"), "saved on another model of CPU"),
            *(BAD_ARM64_STATES if ON_ARM64 else BAD_X86_STATES),
        ],
        ids=lambda value: value if isinstance(value, str) else "",
    )
    def test_a_bad_one_is_refused_clearly_and_leaves_nothing(self, content, space, change, message):
        space.write("saved", change(content))
        run = space.cordon("restore", "saved")
        assert (run.status, run.out, boxes.listed(space)) == (125, "", [])
        assert message in run.err


def test_twenty_forks_have_their_own_random_bytes_time_and_files(space):
    box = boxes.start(space, "[machine]\nmemory = 128M")
    # It draws the moment that it runs in a fork, where its stdin has ended.
    draw = f"echo up; read x; {boxes.DRAW} >/d; mv /d /drawn"
    with box.spawn(draw, "-i") as waiting:
        read_until(waiting.stdout, b"up\n")
        forks = boxes.fork(box, 20)
        space.finish(waiting).ok()
    boxes.assert_separate([box, *forks], "until [ -e /drawn ]; do sleep 1; done; cat /drawn")
    assert box.records("snapshot")[0]["forks"] == [each.name for each in forks]


def test_not_even_the_first_draws_of_two_forks_are_the_same(space):
    """A kernel also reseeds itself, more rarely as it ages. These draws come before that."""
    box = boxes.start(space, "[machine]\nmemory = 64M")
    draws = "read u </proc/sys/kernel/random/uuid; echo $u; " * 20
    # The kernel keeps what is left of each 64 bytes that it fetches from the device.
    from_device = "dd if=/dev/hwrng bs=16 count=1 2>/dev/null | md5sum | cut -c 1-32; "
    draws += from_device * 8
    with box.spawn(
        f"{from_device} sleep 10; echo up; read x; {{ {draws} }} >/d; mv /d /drawn", "-i"
    ) as waiting:
        read_until(waiting.stdout, b"up\n")
        forks = boxes.fork(box, 2)
    collect = "until [ -e /drawn ]; do sleep 1; done; cat /drawn"
    assert len({line for each in forks for line in each.out(collect).split()}) == 56


def test_a_fork_has_its_parents_policy_and_outputs_of_its_own_and_outlives_it(space):
    space.write("task/file", "given\n")
    box = boxes.start(space, f"{POLICY}[output files]\npath = /out\nto = out", "--label", "a=b")
    box.out(f"{COUNTER} echo parent >/out/file")
    (space.folder / "policy.ini").write_text("[egress all]")
    [child] = boxes.fork(box, 1)
    parent = box.stop().ok().audit[0]
    [grandchild] = boxes.fork(child, 1)
    assert (
        grandchild.out(ASK) == child.out(f"{ASK}; echo child | tee /out/file >/work/file") == "42\n"
    )
    start = child.stop().ok().audit[0]
    assert [start[key] for key in ("policy", "labels", "devices")] == [
        parent[key] for key in ("policy", "labels", "devices")
    ]
    assert (space.folder / "out/file").read_text() == "parent\n"
    assert (space.folder / f"out.{child.name}/file").read_text() == "child\n"
    assert "+child" in (space.folder / f"changes.{child.name}.patch").read_text()


def test_snapshots_of_a_busy_sandbox_cost_its_streams_and_its_disk_no_byte(space):
    box = boxes.start(space, "[machine]\ncpus = 2\nmemory = 96M")
    given = space.write("given", os.urandom(MIB) * 12)
    copy = "dd if=/bin/busybox of=/copy$((n = (n + 1) % 3)) bs=64k oflag=direct 2>/dev/null"
    box.out(f"(until [ -e /enough ]; do {copy}; done; touch /done) &")
    wait = "until [ -e /done ]; do sleep 1; done"
    check = f"touch /enough; {wait}; for f in /copy*; do cmp $f /bin/busybox; done"
    with (
        given.open() as source,
        (space.folder / "back").open("w") as sink,
        box.spawn(f"cat; {wait}", "-i", stdin=source, stdout=sink) as process,
    ):
        forks = [boxes.fork(box, 1)[0] for _ in range(3)]
        assert [each.out(check) for each in (box, *forks)] == [""] * 4
        space.finish(process).ok()
    assert (space.folder / "back").read_bytes() == given.read_bytes()


def test_a_snapshot_that_fails_costs_nothing(space):
    box = boxes.start(space, "[machine]\nmemory = 96M")
    notes = space.write("notes", "kept")
    assert "is not a snapshot; name another file" in space.cordon("snapshot", box.name, "notes").err
    small = with_mounts("mkdir small; mount -t tmpfs -o size=1m none small")
    script = '"$0" snapshot "$1" small/saved; echo $?; ls -A small'
    full = space.call([*small, "sh", "-c", script, space.program, box.name])
    assert (full.out, "No space left" in full.err) == ("125\n", True)
    space.cordon("pause", box.name).ok()
    assert "is paused" in space.cordon("snapshot", box.name, "saved").err
    space.cordon("resume", box.name).ok()
    assert (notes.read_text(), (space.folder / "saved").exists(), box.out("echo alive")) == (
        "kept",
        False,
        "alive\n",
    )
    assert read_audit(box.entry["audit_log"])[-1]["event"] == "exit"
