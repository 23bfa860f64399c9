"""Inputs and outputs."""

import os
import random
import shutil
import stat
import subprocess
from pathlib import Path

import pytest

from harness import DEBIAN, EXERCISES, MIB

OUTPUT = "[output results]\npath = /out\nto = results\n"


def snapshot(folder):
    """What Git would see of a tree."""
    return {
        str(path.relative_to(folder)): (
            os.readlink(path)
            if path.is_symlink()
            else (path.read_bytes(), os.access(path, os.X_OK))
        )
        for path in folder.rglob("*")
        if path.is_symlink() or path.is_file()
    }


def test_a_tree_goes_in_and_comes_out_the_same(space):
    for number in range(300):
        space.write(f"task/many/a-long-name-that-fills-blocks-{number}", str(number))
    for size in (0, 1, 4095, 4096, 4097, 3 * MIB):
        space.write(f"task/sizes/{size}", random.Random(size).randbytes(size))
    for name in ("+before-dot", "with space", "tâche", "new\nline", "x" * 255, "a/b", "a-b"):
        space.write(f"task/{name}", name, 0o755)
    space.write("task/sparse", bytes(MIB) + b"end")
    (space.folder / "task/link").symlink_to("sizes/1")
    (space.folder / "task/empty").mkdir()
    os.utime(space.folder / "task/a-b", (1, 1234567890))

    policy = "[input task]\npath = /work\n[output copy]\npath = /work\n"
    run = space.run("ls -d /work/empty", policy, ["--input", "task=task", "--output", "copy=copy"])
    assert snapshot(space.folder / "copy") == snapshot(space.folder / "task")
    assert (space.folder / "copy/empty").is_dir()
    assert (space.folder / "copy/a-b").stat().st_mtime == 1234567890
    assert run.ok().audit[1]["sha256"] == run.result["outputs"][0]["sha256"]


def test_an_input_is_a_writable_copy_with_links_as_links(space):
    space.write("key", "host secret")
    space.write("task/file", "original")
    space.write("task/sub/.env", "host secret")
    (space.folder / "task/link").symlink_to(space.folder / "key")
    before = snapshot(space.folder / "task")
    script = """
        cd /work; readlink link; cat link sub/.env; grep -c 'host secret' /dev/vdc
        echo changed >file; cat file; mv sub /moved; cd /; rm -r /work; ls -A / | grep -c cordon
        blockdev --setrw /dev/vdc; echo x >/dev/vdc || echo refused
    """
    run = space.run(script, "[input task]\nfrom = task\npath = /work\nexclude = .env").ok()
    assert run.out.split() == [str(space.folder / "key"), "0", "changed", "0", "refused"]
    assert snapshot(space.folder / "task") == before


def test_inputs_have_owners_nest_and_merge_with_the_image(space):
    space.write("task/file", "task\n")
    space.write("inner/file", "inner\n")
    space.write("tools/greet", "#!/bin/sh\necho greetings", 0o755)
    space.write("one.txt", "one\n", 0o604)
    policy = f"""
        [input inner]
        from = inner
        path = /work/sub
        owner = 7:8
        [input task]
        from = task
        path = /work
        [input tools]
        from = tools
        path = /usr/bin
        owner = root
        [input one]
        from = one.txt
        path = /etc/renamed
        {OUTPUT}
    """
    script = """
        echo more >>/work/file; touch /work/new /out/new; cat /work/file /work/sub/file /etc/renamed
        greet; stat -c '%u:%g %a' /work /work/file /work/sub/file /bin/greet /etc/renamed /etc
    """
    assert space.run(script, policy, ["-u", "nobody"]).ok().out.splitlines() == [
        *("task", "more", "inner", "one", "greetings"),
        *("65534:65534 755", "65534:65534 644", "7:8 644", "0:0 755", "65534:65534 604", "0:0 755"),
    ]


def test_an_input_at_tmp_leaves_it_everyones(space):
    space.write("task/file", "")
    run = space.run("stat -c %a /tmp /tmp/file", "[input task]\nfrom = task\npath = /tmp").ok()
    assert run.out == "1777\n644\n"


def test_an_output_brings_no_device_setuid_bit_or_link_that_leads_out(space):
    script = """
        cd /out; mknod disk b 8 0; mkfifo pipe; echo x >program; chmod 6777 program
        ln -s /etc/passwd absolute; ln -s ../policy.ini relative; ln -s program inside; exit 3
    """
    run = space.run(script, OUTPUT)
    results = space.folder / "results"
    assert run.ending == (3, "exited", "guest")
    assert sorted(os.listdir(results)) == ["inside", "program"]
    assert stat.S_IMODE((results / "program").stat().st_mode) & 0o7122 == 0o100
    assert run.result["outputs"][0]["skipped"] == 4
    assert "left out absolute" in run.err


def test_an_output_past_its_size_is_no_success_and_spoils_no_other(space):
    policy = f"{OUTPUT}size = 1M\n[output other]\npath = /other\nto = other"
    run = space.run("echo a >/out/a; truncate -s 2M /out/b; echo c >/other/c", policy)
    assert run.ending == (125, "error", "host")
    assert "[output results] is not complete: it is larger than its `size` of 1M" in run.err
    assert [output["complete"] for output in run.result["outputs"]] == [False, True]
    assert (os.listdir(space.folder / "results"), os.listdir(space.folder / "other")) == (
        ["a"],
        ["c"],
    )


@pytest.mark.parametrize(
    ("lie", "kept", "words"),
    [
        ("climb-out", [], "a path that is not allowed: ../escaped"),
        ("write-through-link", [], "cannot write link/escaped"),
        ("cut-off", ["a-whole"], "the copy was cut off"),
    ],
)
def test_a_lying_agent_writes_nothing_outside_the_target(space, lie, kept, words):
    run = space.run([lie], EXERCISES + OUTPUT)
    assert run.ending == (125, "error", "host")
    assert words in run.err
    assert os.listdir(space.folder / "results") == kept
    assert not list(space.folder.rglob("escaped"))


def test_changes_come_back_as_a_patch_that_git_applies(space):
    files = {
        ".gitignore": "*.pyc\nbuild/\n",
        "sub/.gitignore": "!wanted.pyc\n",
        ".git/HEAD": "ref",
        "tracked.pyc": "old\n",
        "edited": "".join(f"line {number}\n" for number in range(40)),
        "no newline": "end",
        "binary": bytes(range(256)),
        **dict.fromkeys(
            ["deleted", "untouched", "touched", "script", "to-link", "to-folder"], "x\n"
        ),
        "same-size": "aaa\n",
        "left/file": "left\n",
        "right/file": "rite\n",
        "was-empty": "",
    }
    for name, content in files.items():
        os.utime(space.write(f"repo/{name}", content), (1, 1234567890))
    script = r"""
        sed -i 's/line 20/twenty/' edited; printf more >>'no newline'; printf '\0\1' >>binary
        rm deleted was-empty to-link to-folder; chmod +x script; touch touched new-empty
        ln -s edited to-link; mkdir to-folder; echo in >to-folder/file; echo new >tracked.pyc
        echo bbb >same-size; touch -r untouched same-size; mv left tmp; mv right left; mv tmp right
        echo odd >"$(printf 'quo"te\nt\303\242che')"; printf '\0new' >new-binary
        echo wanted >sub/wanted.pyc
    """
    unwanted = "; mkdir build; touch build/a junk.pyc; echo x >.git/HEAD"
    shutil.copytree(space.folder / "repo", space.folder / "expected")
    subprocess.run(["sh", "-ec", script], cwd=space.folder / "expected", check=True)

    policy = "[input repo]\nfrom = repo\npath = /work\n[output fix]\nchanges = repo\nto = fix.patch"
    space.run(script.strip() + unwanted, policy, ["-w", "/work"]).ok()
    patch = space.folder / "fix.patch"
    outside_git = {**os.environ, "GIT_CEILING_DIRECTORIES": str(space.folder)}
    subprocess.run(["git", "apply", patch], cwd=space.folder / "repo", env=outside_git, check=True)
    assert snapshot(space.folder / "repo") == snapshot(space.folder / "expected")
    assert b"touched" not in patch.read_bytes()
    assert b"@@ -18,7 +18,7 @@" in patch.read_bytes()


def test_a_patch_leaves_out_what_the_image_had_there(space):
    space.write("repo/kept", "x\n")
    space.write("repo/edited", "x\n")
    policy = "[input repo]\nfrom = repo\npath = /etc\n[output fix]\nchanges = repo\nto = fix.patch"
    space.run("echo y >>/etc/edited", policy).ok()
    lines = (space.folder / "fix.patch").read_text().splitlines()
    assert [line for line in lines if line.startswith("diff")] == ["diff --git a/edited b/edited"]


def test_a_patch_is_whole_or_absent(space):
    space.write("repo/file", "x\n")
    outputs = "[output small]\nchanges = repo\nto = small\nsize = 1K\n"
    outputs += "[output large]\nchanges = repo\nto = large\n"
    run = space.run("seq 1000 >/work/file", f"[input repo]\nfrom = repo\npath = /work\n{outputs}")
    assert run.ending == (125, "error", "host")
    assert os.listdir(space.folder / "small") == []
    assert (space.folder / "large/changes.patch").read_text().endswith("+999\n+1000\n")


def test_any_folder_of_an_input_or_of_the_image_can_be_renamed(space):
    deep = "/".join(["a-folder-with-a-long-name"] * 20)
    space.write(f"task/{deep}/last/file", "kept")
    space.write("task/top/file", "")
    renames = [
        (f"/work/{deep}/last", "/moved"),
        ("/work/top", "/usr/top"),
        ("/usr/share", "/work/s"),
    ]
    code = f"import os; [os.rename(*pair) for pair in {renames}]; print(open('/moved/file').read())"
    policy = f"{DEBIAN}[input task]\nfrom = task\npath = /work\n"
    assert space.run(["python3", "-IS", "-c", code], policy).ok().out == "kept\n"


def test_an_input_whose_size_is_not_its_contents_goes_in_whole(space):
    run = space.run("cat /version", "[input a]\nfrom = /proc/version\npath = /version\n").ok()
    assert run.out == Path("/proc/version").read_text()
