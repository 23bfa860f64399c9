"""What a sandbox changed on its disk, as a fresh guest reads it."""

import io
import json
import tarfile

import boxes
from harness import BUILD, tripwire

GIVEN = "[input repo]\nfrom = repo\npath = /srv/repo\nowner = 7\n[canary c]\npath = /srv/hidden/c\n"
WORK = r"""cd /srv/repo; echo new >>kept; rm gone; mv old moved; touch same; chmod +x mode
mkdir /made; ln -s /etc /made/link; printf 'a\0' >/made/binary; echo x >"$(printf '/made/a\033b')"
mv /srv/hidden/c /made/taken; rm /bin/vi; mkdir /raw; mount /dev/vdb /raw; echo x >/raw/stash"""


def test_every_change_is_listed_and_nothing_else(space):
    for name in ("kept", "gone", "old/file", "same", "mode"):
        space.write(f"repo/{name}", "line\n")
    box = boxes.start(space, GIVEN)
    assert space.cordon("diff", box.name).ok().out == ""
    box.out(WORK)
    assert space.cordon("diff", box.name).ok().out.splitlines() == [
        "D /bin/vi",
        "A /made/",
        "A /made/a\\x1bb",
        "A /made/binary",
        "A /made/link",
        "? /made/taken",
        "A /raw/",
        "D /srv/repo/gone",
        "M /srv/repo/kept",
        "M /srv/repo/mode",
        "A /srv/repo/moved/",
        "A /srv/repo/moved/file",
        "D /srv/repo/old/",
        "! /stash",
    ]
    patch = space.cordon("diff", "--patch", box.name).ok().out
    assert "--- a/srv/repo/kept\n+++ b/srv/repo/kept\n@@ -1 +1,2 @@\n line\n+new\n" in patch
    assert "--- a/srv/repo/old/file\n+++ /dev/null\n" in patch and "b/made/binary differ" in patch
    with tarfile.open(
        fileobj=io.BytesIO(space.cordon("diff", "--tar", box.name).ok().stdout)
    ) as tar:
        assert tar.extractfile("srv/repo/kept").read() == b"line\nnew\n"
        assert "bin/.wh.vi" in tar.getnames() and "made/taken" not in tar.getnames()
    assert box.records("canary") == []
    assert "/srv/repo/gone: removed" in space.cordon("audit", "report", box.name).ok().out


def test_a_frozen_machine_shows_its_last_writes_whatever_its_programs_say(space):
    policy = "[link a]\n[canary c]\npath = /c\n" + tripwire("canary", "do = freeze")
    frozen = space.run("echo x >/loot; rm /bin/ls /bin/find; cat /c", policy).result["snapshot"]
    done = space.cordon("diff", "--json", frozen).ok()
    found = {
        one["path"]: one["change"] for one in json.loads(done.out)["changes"] if not one["set_up"]
    }
    assert found == {"/bin/find": "removed", "/bin/ls": "removed", "/loot": "added"}
    assert (done.err, boxes.listed(space)) == ("", [])


def test_a_patch_can_be_of_a_folder_of_the_image(space):
    space.call(["unsquashfs", "-d", "root", BUILD / "images/base/root.squashfs"]).ok()
    for name, text in {
        "a": "one\n",
        "b": "two\n",
        "d/c": "same\n",
        ".gitignore": "*.log\n",
    }.items():
        space.write(f"root/testbed/{name}", text)
    space.cordon("image", "import", "root", "task").ok()
    policy = "[machine]\nimage = task\n[output fix]\nchanges = /testbed/\nto = fix.patch\n"
    space.run("cd /testbed; echo more >>a; rm b; echo n >new; echo x >run.log", policy).ok()
    space.call(
        ["git", "-C", "root/testbed", "apply", "../../fix.patch"],
        env=space.env | {"GIT_CEILING_DIRECTORIES": str(space.folder)},
    ).ok()
    left = {
        path.name: path.read_text()
        for path in (space.folder / "root/testbed").rglob("*")
        if path.is_file()
    }
    assert left == {"a": "one\nmore\n", "c": "same\n", "new": "n\n", ".gitignore": "*.log\n"}
