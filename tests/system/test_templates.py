"""Sandboxes that start from a template are as separate as those that boot."""

import os
import re
import signal
import struct
from contextlib import ExitStack
from pathlib import Path

import pytest

import boxes
from harness import (
    BUILD,
    DEBIAN,
    MIB,
    ON_ARM64,
    children_of,
    events,
    helper_of,
    read_audit,
    wait_for,
    with_mounts,
)
from leftovers import cache_of

INPUT = "[input task]\nfrom = task\npath = /work\n"


def mapped(box):
    """The files behind its guest's memory, with each mapping's permissions."""
    monitor = children_of(box.entry["pid"])[0]
    return set(
        re.findall(
            r"^\S+ (\S+) .* (/.*/templates/.*)$", Path(f"/proc/{monitor}/maps").read_text(), re.M
        )
    )


def template_of(space, policy):
    box = boxes.start(space, policy)
    [(_, path)] = mapped(box)
    box.stop().ok()
    return Path(path)


def boots(run):
    return [
        record.get("from", record["event"])
        for record in run.audit
        if record["event"] in ("boot", "template_dropped")
    ]


def test_twenty_from_one_template_have_their_own_random_bytes_time_and_files(space):
    with ExitStack() as stack:
        command = [space.program, "start", *space.chosen("[machine]\nmemory = 130M")]
        starts = [stack.enter_context(space.spawn(command)) for _ in range(20)]
        twenty = [boxes.Box(space, space.finish(start).ok().out.strip()) for start in starts]
    boxes.assert_separate(twenty, boxes.DRAW)
    [(permissions, _)] = set.union(*map(mapped, twenty))
    assert permissions == "rw-p"


def test_the_pages_that_a_command_will_write_are_there_before_any_has_run(space):
    box = boxes.start(space)
    monitor = Path(f"/proc/{children_of(box.entry['pid'])[0]}")
    [(_, path)] = mapped(box)
    with open(path, "rb") as template:
        template.seek(513 * MIB)
        runs = list(struct.iter_unpack("<QII", template.read()))
    first = re.search(rf"^(\w+)-\w+ \S+ (\w+) .*{path}$", (monitor / "maps").read_text(), re.M)
    memory = int(first[1], 16) - int(first[2], 16)
    kinds = []
    with open(monitor / "pagemap", "rb", 0) as pagemap:
        for offset, size, written in runs:
            pagemap.seek((memory + offset) // 4096 * 8)
            entries = struct.iter_unpack("<Q", pagemap.read(size // 4096 * 8))
            kinds += [entry >> 61 for (entry,) in entries if written]
    present_and_private = 0b100
    assert len(kinds) > 500 and set(kinds) == {present_and_private}


def test_the_first_start_makes_a_template_that_holds_nothing_of_its_task(space):
    secret = os.urandom(16).hex()
    space.write(f"task/{secret}", secret)
    policy = f"[machine]\nmemory = 131M\n{INPUT}"
    space.cordon("prune", "--templates").ok()
    first = space.run(f"cat /work/*; echo {secret} >/file", policy, ["-e", f"KEY={secret}"]).ok()
    assert (first.out, first.result["boot"]) == (secret, "template")
    template = template_of(space, policy)
    content = template.read_bytes()
    assert b"Linux version" in content
    assert (secret.encode() in content, b"BusyBox" in content) == (False, False)
    assert template.stat().st_mode & 0o777 == 0o400


def test_a_template_has_exactly_the_devices_and_the_machine_of_the_policy_at_hand(space):
    space.write("task/file", "")
    script = (
        "nproc; cat /sys/block/*/size | wc -l; blockdev --getsize64 /dev/vdb; ls /sys/class/net"
    )
    for policy, expected in (
        (INPUT, ["1", "3", str(8 << 30), "lo"]),
        ("", ["1", "2", str(8 << 30), "lo"]),
        ("[machine]\ncpus = 2\ndisk = 1G", ["2", "2", str(1 << 30), "lo"]),
    ):
        run = space.run(script, policy).ok()
        assert (run.out.split(), run.result["boot"]) == (expected, "template")


@pytest.mark.parametrize(
    ("policy", "flags"), [("", ["--cold"]), ("[machine]\nsharing = none", [])], ids=str
)
def test_a_cold_sandbox_shares_nothing(space, policy, flags):
    space.run(["true"]).ok()
    box = boxes.start(space, policy, *flags)
    assert mapped(box) == set()
    assert read_audit(box.entry["audit_log"])[1]["from"] == "cold"


def overwrite(template, offset):
    before = template.stat()
    template.chmod(0o600)
    with template.open("r+b") as file:
        file.seek(offset)
        file.write(b"\xff" * 4096)
    os.utime(template, ns=(before.st_atime_ns, before.st_mtime_ns))


def restamp(template, old, new):
    stamp = template.with_suffix(".stamp")
    text = re.sub(old, new, os.readlink(stamp))
    stamp.unlink()
    stamp.symlink_to(text)


def test_a_template_that_is_stale_or_damaged_is_made_again(space):
    policy = "[machine]\nmemory = 132M"
    template = template_of(space, policy)

    def damage_unseen():
        overwrite(template, (132 << 20) + 4)
        seconds, nanoseconds = divmod(template.stat().st_ctime_ns, 10**9)
        restamp(template, r"[^-]+$", f"{seconds}.{nanoseconds}")

    for damage, expected in (
        (lambda: overwrite(template, 100 << 20), ["template"]),
        (lambda: restamp(template, r"-[0-9a-f]{64}-", f"-{'0' * 64}-"), ["template"]),
        (damage_unseen, ["template", "template_dropped", "template"]),
    ):
        with template.open("rb") as old:
            damage()
            run = space.run(["echo", "ok"], policy).ok()
            assert (run.out, boots(run), os.fstat(old.fileno()).st_nlink) == ("ok\n", expected, 0)


def test_a_template_whose_rehearsal_fails_is_not_kept_and_the_guest_boots_cold_and_says_so(space):
    policy = f"{DEBIAN}memory = 133M"
    before = set(cache_of(space).glob("templates/*"))
    run = space.run(
        ["echo", "ok"], policy, wrapper=with_mounts(f"mount -t tmpfs none {BUILD}/images/base")
    ).ok()
    assert (run.out, boots(run), set(cache_of(space).glob("templates/*"))) == (
        "ok\n",
        ["cold"],
        before,
    )
    assert "booted cold, as no template works: " in run.err and "images/base" in run.err


def test_a_baseline_cpu_has_a_template_of_its_own_and_stays_through_a_restore(space):
    if ON_ARM64:
        pytest.skip("there is no baseline on arm64")
    model = (
        "grep -E '^(cpu family|model|flags)\\s*:' /proc/cpuinfo; grep -c ^processor /proc/cpuinfo"
    )
    box = boxes.start(space, f"{boxes.SMALL}cpu = baseline")
    assert box.out(model) != space.run(model, boxes.SMALL).ok().out
    space.cordon("snapshot", box.name, "file").ok()
    assert (
        read_audit(boxes.restore(space, "file").entry["audit_log"])[0]["machine"]["cpu"]
        == "baseline"
    )


def test_a_monitor_that_is_killed_as_it_starts_is_not_taken_for_a_damaged_template(space):
    space.run(["true"], boxes.SMALL).ok()

    def killed_in_time():
        with space.start(["sleep", "9"], boxes.SMALL) as process:
            os.kill(helper_of(process), signal.SIGKILL)
            run = space.finish(process)
        assert (run.ending, boots(run)) == ((125, "error", "host"), ["template"])
        return not events(run.audit, "exec")

    wait_for(killed_in_time)
