"""Files and trees, into and out of a sandbox that lasts."""

import hashlib
import json
import os
import signal
from pathlib import Path

import pytest

import boxes
from harness import MIB, PATIENCE, children_of, helper_of, is_running, wait_for


def tree(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


class TestOneSandbox:
    @pytest.fixture(scope="class")
    def box(self, shared_space):
        return boxes.start(shared_space, "[machine]\ndisk = 300M", "--name", "box")

    @pytest.fixture
    def cp(self, box, space):
        """Runs in a folder of the test's own."""
        return lambda *words: box.space.cordon("cp", *words, cwd=space.folder)

    def test_100_mebibytes_go_in_and_out_with_equal_hashes_which_the_log_has(self, box, space, cp):
        content = os.urandom(MIB) * 100
        space.write("big", content)
        sent = json.loads(cp("--json", "big", "box:/big").ok().out)
        returned = json.loads(cp("--json", "box:/big", "back").ok().out)
        box.out("rm /big")
        digest = hashlib.sha256(content).hexdigest()
        assert hashlib.sha256((space.folder / "back").read_bytes()).hexdigest() == digest
        expected = hashlib.sha256(f"file {digest} item\0".encode()).hexdigest()
        logged = {record["job"]: record["sha256"] for record in box.records("content")}
        assert [sent["sha256"], logged[sent["job"]], logged[returned["job"]]] == [expected] * 3
        assert [(r["direction"], r["path"], r["host_path"]) for r in box.records("copy")[-2:]] == [
            ("in", "/big", str(space.folder / "big")),
            ("out", "/big", str(space.folder / "back")),
        ]

    def test_a_file_whose_size_is_not_its_contents_is_copied_whole(self, box, space, cp):
        for path in ("/proc/version", "/sys/class/net/lo/mtu"):
            cp(f"box:{path}", "out").ok()
            assert (space.folder / "out").read_text() == box.out(["cat", path]) != ""
            cp(path, "box:/in").ok()
            assert box.out("cat /in") == Path(path).read_text() != ""

    def test_a_copy_goes_on_beneath_a_mount_or_else_does_not_begin(self, box, space, cp):
        for name in ("a", "sub/deep/file", "sub/old", "bound"):
            os.utime(space.write(f"dir/{name}", "new\n", 0o640), (1, 86400))
        (space.folder / "dir/sub/link").symlink_to("old")
        box.out(
            "mkdir -p /w/sub; mount -t tmpfs -o mode=755 t /w/sub; "
            "touch /w/bound /w/sub/old /source"
        )
        box.out("mount -o bind /source /w/bound; mount -o remount,ro /w/sub")
        assert "Read-only" in cp("dir/.", "box:/w").err and box.out("ls -A /w") == "bound\nsub\n"
        box.out("mount -o remount,rw /w/sub")
        cp("-u", "7:8", "dir/.", "box:/w").ok()
        seen = "cat /w/a /w/sub/link /source; stat -c '%u:%g %a %Y' /w/sub/deep/file; ls -A /w/sub"
        assert box.out(seen) == "new\nnew\nnew\n7:8 640 86400\ndeep\nlink\nold\n"

    def test_each_link_that_is_left_out_is_named(self, box, cp):
        box.out("mkdir -p /venv/bin; cd /venv/bin; ln -s /usr/bin/python3 python3; ln -s /lib ..")
        run = cp("--json", "box:/venv", "venv").ok()
        assert [one["path"] for one in json.loads(run.out)["left_out"]] == ["bin/python3", "lib"]
        assert "left out bin/python3, lib, each a link that leads out" in run.err

    def test_a_tree_keeps_its_modes_times_links_and_odd_names_both_ways(self, box, space, cp):
        os.utime(space.write("tree/sub/a program\n", "x", 0o750), (1, 86400))
        space.write(os.fsdecode(b"tree/\xff"), "")
        (space.folder / "tree/empty").mkdir()
        (space.folder / "tree/link").symlink_to("sub")
        cp("-u", "nobody", "tree", "box:/tree").ok()
        assert (
            box.out("stat -c '%a %u %Y' /tree/sub/*; readlink /tree/link")
            == "750 65534 86400\nsub\n"
        )
        cp("box:/tree", "back").ok()
        assert tree(space.folder / "back") == tree(space.folder / "tree")
        status = (space.folder / "back/sub/a program\n").stat()
        assert (status.st_mode & 0o7777, status.st_mtime) == (0o750, 86400)

    def test_folders_go_where_docker_would_put_them(self, box, space, cp):
        space.write("d/f", "new")
        box.out("mkdir -p /to/there; echo old >/to/there/f; touch /to/there/other")
        for words in (
            ("d", "box:/to/made"),
            ("d", "box:/to"),
            ("d/.", "box:to/there"),
            ("d/f", "box:/to/"),
        ):
            cp(*words).ok()
        found = box.out("cd /to; find * -type f | sort; cat there/f")
        assert found.split() == ["d/f", "f", "made/f", "there/f", "there/other", "new"]

        space.write("out/kept", "")
        for words in (("box:/to/d", "out"), ("box:/to/there/.", "out"), ("box:/to/f", "out/g")):
            cp(*words).ok()
        assert tree(space.folder / "out") == ["d", "d/f", "f", "g", "kept", "other"]

    @pytest.mark.parametrize(
        ("words", "message"),
        [
            (("missing", "box:/"), "cannot read missing"),
            (("box:/missing", "."), "cannot read /missing"),
            (("file", "box:/no/folder"), "make that folder first"),
            (("file", "box:/no/"), "there is no folder /no"),
            ((".", "box:/etc/passwd"), "a folder cannot take its place"),
            (("box:/etc", "file"), "a folder cannot take its place"),
            (("box:/dev/zero", "zero"), "is not a file or a folder"),
            (("--size", "1K", "box:/bin/busybox", "."), "larger than"),
            (("file", "other"), "one side must be NAME:PATH"),
            (("file", "nobox:/"), "there is no sandbox named nobox"),
        ],
        ids=str,
    )
    def test_a_copy_that_fails_says_why_and_changes_nothing(self, space, cp, words, message):
        space.write("file", "kept")
        run = cp(*words)
        assert run.status == 125
        assert message in run.err
        assert (tree(space.folder), (space.folder / "file").read_text()) == (["file"], "kept")

    def test_nothing_dangerous_comes_out(self, box, space, cp):
        box.out("mkdir /bad; cd /bad; ln -s /etc abs; ln -s ../beside up; mknod null c 1 3")
        box.out("touch /bad/suid; chmod 6777 /bad/suid")
        assert "left out abs" in cp("box:/bad", ".").ok().err
        assert tree(space.folder) == ["bad", "bad/suid"]
        assert (space.folder / "bad/suid").stat().st_mode & 0o7022 == 0

    def test_nothing_is_written_through_a_link_on_the_host(self, box, space, cp):
        box.out("mkdir -p /trap/dir /trap2; touch /trap/a /trap/dir/planted; echo new >/trap2/file")
        secret = space.write("outside/secret", "kept")
        (space.folder / "to").mkdir()
        (space.folder / "to/dir").symlink_to("../outside")
        (space.folder / "to/file").symlink_to(secret)
        assert cp("box:/trap/.", "to").status == 125
        cp("box:/trap2/.", "to").ok()
        assert (tree(space.folder / "outside"), secret.read_text()) == (["secret"], "kept")
        assert sorted(os.listdir(space.folder / "to")) == ["dir", "file"]

    def test_a_copy_that_fills_the_guests_disk_leaves_the_old_file(self, box, space, cp):
        box.out("mkdir /small; mount -t tmpfs -o size=1m none /small; echo old >/small/file")
        space.write("file", b"x" * 3 * MIB)
        run = cp("file", "box:/small")
        assert (run.status, "No space left" in run.err) == (125, True)
        assert box.out("ls -A /small; cat /small/file") == "file\nold\n"

    @pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 125), (signal.SIGKILL, -9)])
    def test_an_interrupted_copy_leaves_nothing(self, box, space, number, status):
        box.out("truncate -s 15G /huge")
        command = [box.space.program, "cp", "box:/huge", "."]
        with box.space.spawn(command, cwd=space.folder) as process:
            helper_of(process, "cordon-copyout")
            wait_for(lambda: list(space.folder.glob(".cordon-partial-*/item")))
            helpers = children_of(process.pid)
            process.send_signal(number)
            assert process.wait(PATIENCE) == status
        wait_for(lambda: not any(map(is_running, helpers)))
        assert tree(space.folder) == []
        wait_for(lambda: box.records("transferred")[-1]["reason"])
        assert box.out("rm /huge; echo alive") == "alive\n"

    def test_a_killed_copy_leaves_nothing_in_the_guest(self, box, space):
        os.truncate(space.write("huge", ""), 280 * MIB)
        box.out("mkdir /landing")
        ended = len(box.records("transferred"))
        with box.space.spawn([box.space.program, "cp", "huge", "box:/landing"], cwd=space.folder):
            box.out("until ls /landing/.cordon-partial-*/item; do sleep 0.05; done")
        wait_for(lambda: len(box.records("transferred")) > ended)
        wait_for(lambda: box.out("ls -A /landing") == "")
