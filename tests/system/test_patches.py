"""Patches of what a task did with real git in its guest. tests/patches has random ones."""

import json
import shutil

import pytest

import boxes
from harness import DEBIAN
from repositories import WHO, commit, shell

UTF16 = (
    "*.txt text working-tree-encoding=UTF-16LE-BOM eol=crlf\n*.ini working-tree-encoding=CP1252\n"
)
# What is committed, what lies beside that, the task, and what is then named as left out.
CASES = {
    "renamed": ({".gitignore": "*.log\n", "t.log": "x\n"}, {}, "git mv t.log u.log", []),
    "forced": (
        {".gitignore": "lib/\n"},
        {},
        "mkdir lib; echo x >lib/x.py; echo y >lib/y.py; git add -f lib/x.py; git commit -qm x",
        ["lib/"],
    ),
    "taken-back": (
        {".gitignore": "*.json\n"},
        {},
        "echo '!fixture.json' >>.gitignore; echo 1 >fixture.json; echo 2 >other.json",
        ["other.json"],
    ),
    "stray": (
        {".gitignore": "__pycache__/\n", "m.py": "a = 1\n"},
        {"__pycache__/m.pyc": "\0old"},
        r"echo 'a = 2' >m.py; printf '\0new' >__pycache__/m.pyc",
        ["__pycache__/"],
    ),
    "cache": (
        {"a": ""},
        {},
        "mkdir -p .cache/v; echo '*' >.cache/.gitignore; echo x >.cache/v/last; echo b >a",
        [".cache/.gitignore", ".cache/v/"],
    ),
    "crlf": (
        {".gitattributes": "*.bat eol=crlf\n", "a.bat": b"one\r\ntwo\r\n"},
        {},
        r"printf 'three\r\n' | tee -a a.bat >new.bat",
        [],
    ),
    "encoded": (
        {".gitattributes": UTF16, "a.txt": "\ufeffé\r\n".encode("utf-16-le"), "a.ini": b"\xe9\n"},
        {},
        r"printf 'x\0\r\0\n\0' >>a.txt; printf '\200\n' >>a.ini",
        [],
    ),
    "links": ({"a": ""}, {}, "ln -s /usr/bin/python3 one; ln -s /etc two; mkfifo p q", ["p", "q"]),
    "excluded": (
        {"a": ""},
        {"local.cfg": "mine\n"},
        "echo b | tee a local.cfg >new.cfg",
        ["local.cfg"],
    ),
}


class TestOneTask:
    @pytest.fixture(scope="class")
    def space(self, shared_space):
        return shared_space

    @pytest.fixture(scope="class")
    def run(self, space):
        policy, script = DEBIAN, "set -e\n"
        for name, (committed, beside, task, _) in CASES.items():
            commit(space.folder / name, committed)
            for path, content in beside.items():
                space.write(f"{name}/{path}", content)
            policy += f"[input {name}]\nfrom = {name}\npath = /{name}\n"
            policy += "exclude = *.cfg\n" * (name == "excluded")
            policy += f"[output {name}]\nchanges = {name}\nto = {name}.patch\n"
            tree = "export GIT_INDEX_FILE=/tmp/index; git add -A; git write-tree"
            script += f"cd /{name}; {task}; cp .git/index /tmp; ({tree}) 2>/dev/null\n"
        return space.run(script, policy, [f"-e{name}={who}" for name, who in WHO.items()]).ok()

    @pytest.mark.parametrize("name", CASES)
    def test_a_patch_gives_the_guests_tree_and_the_rest_is_named(self, space, run, name):
        number = list(CASES).index(name)
        output, named = run.result["outputs"][number], CASES[name][3]
        assert output["complete"] and [one["path"] for one in output["left_out"]] == named
        assert (f"[output {name}]: left out {', '.join(named)}" in run.err) == bool(named)
        shell(space.folder, f"git clone -q {name} {name}-clone")
        extra = "echo b >local.cfg; git add local.cfg; " * (name == "excluded")
        applied = f"git apply --index ../{name}.patch; {extra}git write-tree"
        assert shell(space.folder / f"{name}-clone", applied).strip() == run.out.split()[number]
        shell(space.folder / name, f"git apply ../{name}.patch")


def test_a_restored_sandbox_still_knows_what_was_excluded(space):
    space.write("repo/local.cfg", "mine\n")
    output = (
        "[input repo]\nfrom = repo\npath = /work\nexclude = local.cfg\n[output fix]\n"
        "changes = repo\nto = fix\n"
    )
    box = boxes.start(space, output)
    space.cordon("snapshot", box.name, "saved").ok()
    box.stop().ok()
    shutil.rmtree(space.folder / "fix")
    box = boxes.restore(space, "saved", output)
    box.out("touch /work/local.cfg")
    [output] = json.loads(space.cordon("stop", "--json", box.name).ok().out)["outputs"]
    assert output["left_out"] == [{"path": "local.cfg", "why": "excluded"}]


@pytest.mark.parametrize(
    ("task", "changed"),
    [
        ("echo more >>a/b/c/file", ["a/b/c/file"]),
        ("mv a/b/c a/c; mv d/b/c a/b/c", ["a/b/c/file", "a/c/file", "d/b/c/file"]),
        ("echo new >/tmp/new; mount --bind /tmp/new d/b/c/file", ["d/b/c/file"]),
    ],
)
def test_a_change_is_found_however_deep_it_lies(space, task, changed):
    for top in "ade":
        space.write(f"repo/{top}/b/c/file", f"{top}\n")
    policy = "[input r]\nfrom = repo\npath = /w\n[output o]\nchanges = r\nto = o.patch\n"
    space.run(f"cd /w; {task}", policy).ok()
    lines = (space.folder / "o.patch").read_text().splitlines()
    assert [line.split(" b/")[-1] for line in lines if line.startswith("diff ")] == changed
