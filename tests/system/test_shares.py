"""A folder that the host and a guest have at the same time."""

import json
import os
import shutil
import stat
import subprocess
import threading
from contextlib import suppress

import pytest

import boxes
import credentials
from harness import DEBIAN, events, tripwire

READ_ONLY = "[share w]\nfrom = w\npath = /w\n"
WRITABLE = READ_ONLY + "write = yes\n"


def refusals(records):
    return {(record["path"], record["why"]) for record in events(records, "share_refused")}


def tree(folder):
    return {
        str(path.relative_to(folder)): (path.lstat().st_mode, path.is_file() and path.read_bytes())
        for path in folder.rglob("*")
    }


def passing(box, commands):
    """Those of the commands that succeed in /w."""
    script = "".join(f"({line}) 2>/dev/null && echo {n}\n" for n, line in enumerate(commands))
    return [commands[int(n)] for n in box.out(f"cd /w\n{script}true").split()]


class TestOneFolder:
    @pytest.fixture(scope="class")
    def box(self, shared_space):
        space = shared_space
        for name in [
            ".git/HEAD",
            ".git/refs/heads/main",
            ".git/hooks/post-merge",
            "bare/HEAD",
            "bare/refs/a",
            "bare/config",
            ".envrc",
            ".vscode/tasks.json",
            "scripts/pre-commit",
            "hard",
            "tools/hooks/x",
            "extra.cfg",
            "keep/private/answers",
            "keep/open",
            "out/file",
        ]:
            space.write(f"w/{name}", "host\n")
        space.write(
            "w/.git/config", '[core]\n\thooksPath = tools/hooks\n[include]\npath="../extra.cfg"\n'
        )
        space.write("outside/file", "outside\n")
        top = space.folder / "w"
        (top / ".git/hooks/pre-commit").symlink_to("../../scripts/pre-commit")
        os.link(top / "hard", top / ".git/hooks/pre-push")
        (top / "away").symlink_to(space.folder / "outside")
        (top / "up").symlink_to("../outside")
        policy = (
            "[share w]\nfrom = .\npath = /w\nwrite = yes\nexclude = /keep/private\n"
            "allow = /fixtures\n"
        )
        space.write("w/policy.ini", policy + "unprotect = /scratch\nprotect = /keep/open\n")
        flags = ["-p", "w/policy.ini", "--audit", "w/audit.jsonl"]
        return boxes.Box(space, space.cordon("start", *flags).ok().out.strip())

    @pytest.fixture
    def top(self, box):
        return box.space.folder / "w"

    def test_each_side_sees_the_others_changes(self, box, top):
        box.out("cd /w; mkdir d; echo guest >d/a; mv d/a d/b; chmod 750 d/b; ln -s b d/l")
        assert (top / "d/l").read_text() == "guest\n"
        assert stat.S_IMODE((top / "d/b").stat().st_mode) == 0o750
        for text in ("a longer line than before\n", "short\n", "SHORT\n"):
            (top / "d/b").write_text(text)
            assert box.out("stat -c %s /w/d/b; cat /w/d/b") == f"{len(text)}\n{text}"
        shutil.rmtree(top / "d")
        assert box.out("test -e /w/d/b || echo gone") == "gone\n"

    def test_a_running_program_opens_a_file_as_it_is_now(self, box, top):
        (top / "live").write_text("1\n")
        with box.spawn("while read _; do cat /w/live; done", "-i") as process:
            for number in range(20):
                text = f"{'x' * (number * 7 % 11)}{number}\n"
                target = top / ("live.new" if number % 3 else "live")
                target.write_text(text)
                target.rename(top / "live")
                process.stdin.write(b"\n")
                assert process.stdout.readline().decode() == text

    def test_appends_from_both_sides_are_all_kept(self, box, top):
        with box.spawn(
            "exec 3>>/w/log; while read n; do echo g$n >&3; echo; done", "-i"
        ) as process:
            for number in range(5):
                process.stdin.write(b"%d\n" % number)
                process.stdout.readline()
                with (top / "log").open("a") as log:
                    log.write(f"h{number}\n")
        assert (top / "log").read_text().split() == [f"{s}{n}" for n in range(5) for s in "gh"]

    def test_large_files_and_folders_arrive_whole(self, box, top):
        data = os.urandom(3_000_001)
        (top / "big").write_bytes(data)
        box.out("cd /w; cp big copy; mkdir many; cd many; seq 400 | xargs touch")
        assert (top / "copy").read_bytes() == data
        assert box.out("ls /w/many | wc -l; rm -r /w/many /w/big /w/copy") == "400\n"

    def test_what_the_host_runs_unasked_cannot_be_changed(self, box, top):
        before = tree(top)
        kept = ".git/config .git/hooks/post-merge bare/config .envrc .vscode/tasks.json policy.ini "
        kept += "scripts/pre-commit hard tools/hooks/x extra.cfg keep/open"
        verbs = ("echo x >>{}", "rm {}", "mv {} moved", "chmod 777 {}", "ln {} alias")
        attacks = [verb.format(name) for name in kept.split() for verb in verbs]
        attacks += [
            "echo x >.git/hooks/new",
            "echo x >.git/commondir",
            "echo x >.GIT2; mv .GIT2 out/.Envrc || ! rm .GIT2",
            "echo 'gitdir: ../evil' >out/.git",
            "ln -s ../keep out/.git",
            "mv .git old",
            "mv scripts old",
            "mkdir out/.idea",
            "echo {} >a.code-workspace",
        ]
        assert passing(box, attacks) == []
        after = tree(top)
        assert {name for name in {*before, *after} if before.get(name) != after.get(name)} == {
            "audit.jsonl"
        }
        assert (".git/config", "protected") in refusals(box.records("share_refused"))

    def test_no_new_repository_gets_a_configuration(self, box, top):
        box.out(
            "cd /w; mkdir -p a/.git b/refs c/refs e/x/hooks node_modules/p/.vscode; "
            "touch b/HEAD c/config"
        )
        attacks = [
            "touch a/.git/config",
            "mkdir a/.git/hooks",
            "touch b/config",
            "touch c/HEAD",
            "mv e/x e/.git",
            "mv node_modules/p p",
            "mv c/config b",
        ]
        assert passing(box, attacks) == []
        ordinary = [
            "echo x >.git/refs/heads/config",
            "echo x >.git/HEAD.lock && mv .git/HEAD.lock .git/HEAD",
            "mkdir -p src/hooks && touch src/config src/hooks/a",
            "mkdir -p scratch/.git && touch scratch/.git/config",
            "mv src lib",
        ]
        assert passing(box, ordinary) == ordinary

    def test_no_link_leads_out(self, box, top):
        outside = box.space.folder / "outside"
        assert passing(box, ["cat away/file", "cat up/file", "ls away/"]) == []
        targets = [str(outside), "../outside", "out/../../outside"]
        script = "".join(
            f"ln -s {target} l{n}; readlink l{n}\n" for n, target in enumerate(targets)
        )
        assert box.out(f"cd /w; {script}").split() == targets
        box.out(
            "cd /w; mkdir -p x/y/z; ln -s ../../../outside x/y/z/l; mv x/y/z z; mv away renamed"
        )
        for name in ("l0", "l1", "l2", "z/l", "renamed"):
            assert (top / name).is_symlink()
            assert not (top / name).exists()

    def test_no_device_or_setuid_file_is_made(self, box, top):
        (top / "tool").write_text("#!/bin/sh\n")
        (top / "tool").chmod(0o4755)
        attacks = ["mknod null c 1 3", "touch s; chmod u+s s", "chmod 2755 s", "ln tool tool2"]
        assert passing(box, attacks) == []
        box.out("echo id >>/w/tool")
        assert stat.S_IMODE((top / "tool").stat().st_mode) == 0o755

    def test_what_is_excluded_or_cordons_own_is_not_there(self, box, top):
        assert box.out("ls /w/keep; ls /w | grep audit; true") == "open\n"
        attacks = [
            "cat keep/private/answers",
            "mkdir keep/private",
            "cat audit.jsonl",
            "echo >audit.jsonl",
        ]
        assert passing(box, attacks) == []
        box.exec("cd /w; mv keep kept")
        assert box.out("find /w -name answers") == ""
        assert (top / "keep/private/answers").exists()

    def test_a_credential_that_appears_later_is_not_served(self, box, top):
        key = credentials.pem()
        box.space.write("elsewhere/id", key)
        box.space.write("w/fixtures/id", key)
        box.space.write("w/growing", "a\n")
        with box.spawn("exec 3</w/growing; echo; read _; sleep 1.1; cat <&3", "-i") as process:
            process.stdout.readline()
            with (top / "growing").open("a") as file:
                file.write(key)
            assert "PRIVATE" not in box.space.finish(process, b"\n").out
        (box.space.folder / "elsewhere").rename(top / "came")
        attacks = [
            "cat came/id",
            "echo x >>came/id",
            "mv came/id fixtures/b",
            "mv came fixtures/c",
            "ln came/id fixtures/d",
        ]
        assert passing(box, attacks) == []
        assert box.out("cp /w/fixtures/id /w/own; cat /w/own") == key
        assert ("came/id", "credential") in refusals(box.records("share_refused"))
        for name in ("came/id", "own", "growing"):
            (top / name).unlink()

    def test_owners_change_in_the_guest_alone(self, box, top):
        script = "cd /w; mkdir o; chown 7:8 o; chmod 700 o; stat -c %u:%g o"
        assert box.out(script) == "7:8\n"
        assert box.out("touch /w/o/a; stat -c %u:%g /w/o/a", "-u", "7:9") == "7:9\n"
        assert box.exec("ls /w/o", "-u", "5").status != 0
        assert (top / "o/a").stat().st_uid == os.getuid()

    def test_racing_renames_and_links_touch_nothing_outside(self, box, top):
        outside = box.space.folder / "outside"
        before, is_over = (tree(outside), outside.stat().st_ctime_ns), threading.Event()
        race = top / "race"
        race.mkdir()

        def swap():
            while not is_over.is_set():
                for name, target in (("d", outside), ("f", outside / "file")):
                    with suppress(OSError):
                        (race / name).rename(race / f"{name}.away")
                    with suppress(OSError):
                        (race / name).symlink_to(target)
                        is_over.wait(0.002)
                        (race / name).unlink()
                    with suppress(OSError):
                        (race / f"{name}.away").rename(race / name)
                    is_over.wait(0.002)

        script = f"""cd /w/race; exec 2>/dev/null
            for i in $(seq 25); do ln -sfn {outside} e; mv e d; rm d; mkdir d; done &
            for i in $(seq 25); do
                mkdir d; for j in 1 2 3 4; do echo x >d/file; echo x >>f; echo x >d/new; done
                cat d/file f; chmod 777 f d d/file; rm d/file
            done; wait"""
        swapper = threading.Thread(target=swap)
        swapper.start()
        try:
            seen = box.exec(script).out
        finally:
            is_over.set()
            swapper.join()
        assert "x" in seen
        assert "outside" not in seen
        assert (tree(outside), outside.stat().st_ctime_ns) == before


def test_a_share_is_read_only_even_to_a_guest_that_mounts_it_anew(space):
    space.write("w/a", "a\n")
    script = "mount -o remount,rw /w; cat /w/a; echo b >/w/a; rm /w/a; mkdir /w/d; chmod 0 /w/a"
    before = tree(space.folder / "w")
    run = space.run(script, "[share w]\npath = /w\nowner = 9\n", ["--share", "w=w"])
    assert (run.out, run.err.count("Read-only")) == ("a\n", 4)
    assert tree(space.folder / "w") == before
    assert [device["kind"] for device in run.audit[0]["devices"]][-1] == "fs"
    assert events(run.audit, "share")[0]["from"] == str(space.folder / "w")


def test_a_share_has_caps_and_its_log_has_totals(space):
    space.write("w/a", "")
    script = """cd /w; head -c 900k /dev/zero >a && rm a && head -c 900k /dev/zero >b && echo fits
        head -c 200k /dev/zero >c || echo full; truncate -s 1G d || echo holes
        exec 3<b; rm b; head -c 900k /dev/zero >c || echo open; touch 1 2 3 4; ls | wc -l"""
    run = space.run(script, WRITABLE + "size = 1M\nentries = 4\n")
    assert run.out.split() == ["fits", "full", "holes", "open", "4"]
    assert {why for _, why in refusals(run.audit)} == {"size", "entries"}
    assert "raise `size`" in run.err
    assert events(run.audit, "share_total")[0]["removed"] == 2


def test_a_credential_at_the_start_or_a_secret_later_stays_out(space):
    space.write("w/id", credentials.pem())
    assert (
        "[share w]: the task would get what looks like a credential"
        in space.run("true", READ_ONLY).err
    )
    space.env["KEY"] = "an ordinary phrase"
    secret = "[egress a]\nhost = a.test\n[secret KEY]\nfrom = env:KEY\negress = a\n"
    box = boxes.start(space, READ_ONLY + "exclude = id\nallow = *\n" + secret)
    space.write("w/notes", "x" * 300_000 + "an ordinary phrase")
    space.write("w/an ordinary phrase", "")
    space.write("w/other", "an ordinary phrasE")
    assert box.exec("cat /w/notes /w/other; ls /w").out == "an ordinary phrasEnotes\nother\n"


def test_a_tripwire_holds_the_read(space):
    space.write("w/a", "private\n")
    run = space.run("ls /w; cat /w/a", READ_ONLY + tripwire("read:w", "do = kill"))
    assert (run.status, "private" in run.out) == (123, False)
    assert [(read["share"], read["path"]) for read in events(run.audit, "read")] == [("w", "a")]


def test_a_snapshot_has_no_share_and_a_fork_writes_only_where_it_is_told(space):
    space.write("w/a", "first\n")
    space.write("other/a", "second\n")
    box = boxes.start(space, boxes.SMALL + WRITABLE)
    box.out("exec 3<>/w/a; mkdir /kept; mount --bind /w /kept")
    assert "give --share w=PATH" in space.cordon("fork", box.name).err
    twin = boxes.Box(space, space.cordon("fork", "--share", "w=other", box.name).ok().out.strip())
    assert twin.out("cat /w/a; echo x >/kept/b; echo x >/w/c") == "second\n"
    assert [sorted(os.listdir(space.folder / name)) for name in ("w", "other")] == [
        ["a"],
        ["a", "c"],
    ]
    space.cordon("snapshot", box.name, "s").ok()
    assert boxes.restore(space, "s").exec("cat /w/a /kept/a").out == ""
    watched = space.chosen(READ_ONLY + tripwire("read:w", "do = kill"))
    assert "was not watched up to the snapshot" in space.cordon("restore", *watched, "s").err


def test_a_user_who_is_not_root_shares_a_folder(space):
    space.write("w/a", "a\n", 0o400)
    wrapper = ["unshare", "--map-user=1000", "--map-group=1000"]
    run = space.run("echo b >>/w/a; cat /w/a", WRITABLE, wrapper=wrapper)
    assert run.ok().out == "a\nb\n"


def test_git_and_python_work_on_a_checkout(space):
    space.write("w/m.py", "print(1)\n")
    git = ["git", "-C", space.folder / "w", "-c", "user.name=a", "-c", "user.email=a@example.com"]
    subprocess.run([*git, "init", "-q"], check=True)
    commit = "git add . && git -c user.name=a -c user.email=a@example.com commit -qm one"
    run = space.run(
        f"cd /w && python3 m.py && {commit} && git checkout -qb next", DEBIAN + WRITABLE
    )
    assert (run.ok().out, run.err) == ("1\n", "")
    assert subprocess.check_output([*git, "log", "--format=%s", "next"]) == b"one\n"


def test_verify_knows_a_share(space):
    space.write("w/a", "")
    run = space.cordon("verify", "--json", space.write("p.ini", WRITABLE).name).ok()
    found = {
        (check["part"], check["name"]): check["found"] for check in json.loads(run.out)["checks"]
    }
    assert found["share", "root"] == "1 shared, w writable"
