"""An input is packed once, and is never stale."""

import mmap
import os
import tempfile
import time
from pathlib import Path

import pytest

import credentials
from harness import MIB, events
from scaling import packed_disks

OWN_DISK = Path("/run/cordon-emulated")
SHOW = "cd /in; cat small; echo *; stat -c %a small"


@pytest.fixture
def source(space):
    """The emulated host sees the machine's files through a server, whose times are not trusted."""
    with tempfile.TemporaryDirectory(dir=OWN_DISK if OWN_DISK.is_dir() else space.folder) as folder:
        Path(folder, "small").write_text("one\n")
        Path(folder, "small").chmod(0o644)
        Path(folder, "large").write_bytes(bytes(9 * MIB))
        yield Path(folder)


def run(space, source, more=""):
    time.sleep(0.1)
    return space.run(SHOW, f"[input in]\nfrom = {source}\npath = /in\n{more}")


def test_the_disk_is_used_again_until_anything_changes(space, source):
    space.cordon("prune", "--templates").ok()
    first = run(space, source).ok()
    [disk] = packed_disks(space)
    second = run(space, source).ok()
    assert (second.out, packed_disks(space)) == (first.out, [disk])
    [one], [other] = (events(each.audit, "input") for each in (first, second))
    assert all(one[key] == other[key] for key in ("sha256", "files", "bytes", "keys"))

    before = (source / "small").stat()
    (source / "small").write_text("two\n")
    os.utime(source / "small", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert run(space, source).ok().out == "two\nlarge small\n644\n"
    (source / "small").chmod(0o600)
    (source / "large").rename(source / "moved")
    assert run(space, source).ok().out == "two\nmoved small\n600\n"
    assert len(packed_disks(space)) == 1
    space.cordon("prune", "--templates").ok()
    assert packed_disks(space) == []


def test_a_write_through_a_mapping_is_seen(space, source):
    with (source / "small").open("r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
        for word in (b"two", b"six"):
            mapped[:3] = word
            assert run(space, source).ok().stdout.startswith(word)


def test_another_policy_is_judged_by_itself_and_no_credential_is_kept(space, source):
    space.env["WORD"] = "a-made-up-value-for-the-key"
    (source / "word").write_text(space.env["WORD"])
    run(space, source).ok()
    assert "word" not in run(space, source, "exclude = word\n").ok().out
    secret = "[egress a]\nhost = a.test\n[secret WORD]\nfrom = env:WORD\negress = a\n"
    assert run(space, source, secret).status == 125
    space.cordon("prune", "--templates").ok()
    (source / "key").write_text(credentials.pem())
    run(space, source, "allow = key\n").ok()
    assert packed_disks(space) == []


def test_a_kept_disk_has_new_canaries_that_fire_and_gives_patches_and_checkpoints(space, source):
    space.cordon("prune", "--templates").ok()
    policy = (
        f"[input in]\nfrom = {source}\npath = /in\n[canary key]\npath = /root/key\n"
        "[tripwire seen]\nwhen = canary:key\ndo = log\n"
        "[canary note]\npath = /in/note\ntext = mine\n[output patch]\nchanges = in\nto = a.patch\n"
    )
    time.sleep(0.1)
    seen = set()
    for number in range(3):
        done = space.run(f"cat /root/key; echo {number} >>/in/small", policy).ok()
        assert [each["tripwire"] for each in done.result["tripwires"]] == ["seen"]
        assert f" one\n+{number}\n" in (space.folder / "a.patch").read_text()
        (space.folder / "a.patch").unlink()
        assert len(done.out) == 65
        seen |= {done.out, *packed_disks(space)}
    assert len(seen) == 3 + 1
    assert space.run("cat /in/note", policy).result["outcome"] == "tripwire"
    assert space.run("true", policy.replace("/in/note", "/in/small")).status == 125

    space.cordon("start", "--name", "box", "-p", space.write("box.ini", policy)).ok()
    try:
        space.cordon("checkpoint", "box", "early").ok()
        key = space.cordon("exec", "box", "--", "cat", "/root/key").ok().out
        space.cordon("rollback", "box", "early").ok()
        assert space.cordon("exec", "box", "--", "cat", "/root/key").ok().out == key not in seen
    finally:
        space.cordon("stop", "box")
