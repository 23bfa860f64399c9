"""cordon-patch beside real git, over random edits and rules. It gets a tree as from a guest."""

import os
import random
import shutil
import socket
import stat
import struct
import subprocess
from shlex import quote
from tempfile import TemporaryFile

import pytest

from harness import BUILD
from repositories import shell

NAMES = ["a.py", "b.log", "c.json", "d.txt", "-e", ".f", "g h", "tâche", "lib", "out", "sub"]
RULES = [
    "*.log",
    "lib/",
    "*.json",
    "!c.json",
    "/out",
    "sub/*",
    "!sub/lib/",
    "**/sub/d.*",
    "*",
    "!*/",
    ".*",
    "!.git*",
    "[a-c].*",
    "g\\ h",
    "# a.py",
    "lib/**",
]
ATTRIBUTES = ["*.txt eol=crlf", "* text=auto", "*.py text", "*.json binary", "sub/* -text"]


def text(value):
    return struct.pack("<I", len(value)) + value + b"\0"


def entries(top):
    """In the order of a tree's stream."""
    for path in sorted(top.iterdir(), key=os.fsencode):
        yield path
        if path.is_dir() and not path.is_symlink():
            yield from entries(path)


def files_of(top):
    return {
        os.fsencode(path.relative_to(top)): (
            path.lstat().st_mode,
            os.fsencode(os.readlink(path)) if path.is_symlink() else path.read_bytes(),
        )
        for path in entries(top)
        if not stat.S_ISDIR(path.lstat().st_mode)
    }


def listed(path, mode, unchanged, content=b""):
    record = struct.pack("<IIQQ", mode, unchanged, len(content), 0) + text(path)
    return struct.pack("<I", len(record)) + record + content


def patch_between(before, after, tree=b""):
    old, disk, extents = files_of(before), b"", struct.pack("<I", 0)
    for path, (mode, content) in old.items():
        extents += text(path) + struct.pack("<IQQ", mode, len(disk), len(content))
        disk += content
    for path, (mode, content) in files_of(after).items():
        sent = b"" if (unchanged := old.get(path) == (mode, content)) else content
        tree += listed(path, mode, unchanged, sent)
    files = [TemporaryFile() for _ in range(5)]  # noqa: SIM115
    for file, content in zip(files, (tree + bytes(4), b"", disk, extents, b""), strict=True):
        file.write(content)
        file.seek(0)
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with ours, theirs:
        ours.send(b"\1\1" + struct.pack("<QQ?7x", 1 << 30, 1 << 30, False))
        fds = [theirs.fileno(), *(file.fileno() for file in files)]
        high = " ".join(f"{100 + number}<&{fd}" for number, fd in enumerate(fds))
        low = " ".join(f"{3 + number}<&{100 + number}" for number in range(len(fds)))
        subprocess.run(
            ["bash", "-c", f'exec "$0" {high} {low}', BUILD / "cordon-patch"],
            pass_fds=fds,
            check=True,
        )
        report = ours.recv(1 << 16)
    assert report[0], report[-1100:].strip(b"\0")
    files[1].seek(0)
    return files[1].read(), report


def random_path(draw):
    folders = draw.choices(["lib", "out", "sub"], k=draw.choice([0, 0, 1, 1, 2]))
    return "/".join([*folders, draw.choice(NAMES)])


def writing(draw, path=None):
    path = quote(f"./{path or random_path(draw)}")
    content = draw.choice([r"one\ntwo\n", r"one\r\ntwo\r\n", r"\0\1", "", "end"]) * draw.randint(
        1, 2
    )
    return (
        f'mkdir -p "$(dirname {path})" && [ ! -L {path} ] && '
        f"printf '{content}{draw.randrange(9)}' >{path}"
    )


def ruling(draw):
    file = draw.choice([".gitignore"] * 3 + ["sub/.gitignore", ".git/info/exclude"])
    return f"printf '%s\\n' {quote(draw.choice(RULES))} {draw.choice(['>>', '>>', '>'])}{file}"


def editing(draw, paths):
    one, other = (quote(f"./{path}") for path in (draw.choice(paths), random_path(draw)))
    name = draw.choice(paths)
    return draw.choice(
        [
            *[writing(draw), writing(draw, name), ruling(draw)] * 2,
            f"rm -rf {one}",
            f"mv {one} {other}",
            f"git mv {one} {other}",
            f"{writing(draw, new := random_path(draw))} && git add -f {quote('./' + new)}",
            f"git rm -rq --cached {one}",
            f"[ ! -L {one} ] && chmod +x {one}",
            f"ln -s {draw.choice(['/nowhere', 'absent', '../../absent'])} {other}",
            "git add -A && git commit -qm edit",
            f"git update-index --index-version {draw.choice([2, 4])}",
        ]
    )


def leniently(commands):
    return "".join(f"({command}) 2>/dev/null || true\n" for command in commands)


def tracked(folder):
    listed = shell(folder, "git add -A 2>/dev/null; git ls-files -sz").split("\0")[:-1]
    return {line.partition("\t")[2]: line.partition("\t")[0] for line in listed}


@pytest.mark.parametrize("seed", range(int(os.environ.get("CORDON_PATCH_CASES", 60))))
def test_a_patch_gives_the_tree_that_git_in_the_guest_would_have(tmp_path, seed):
    draw = random.Random(seed)
    before, after, clone = (tmp_path / name for name in ("before", "after", "clone"))
    paths = [random_path(draw) for _ in range(12)]
    set_up = [
        f"echo {quote(line)} >>.gitattributes"
        for line in draw.sample(ATTRIBUTES, draw.randrange(3))
    ]
    set_up += [writing(draw, path) for path in paths[:8]] + ["git add -A"]
    set_up += [ruling(draw) for _ in range(3)] + [writing(draw, path) for path in paths[8:]]
    shell(
        before,
        f"git init -q\n{leniently(set_up)}git add -A 2>/dev/null; git commit -qm a --allow-empty",
    )
    shutil.copytree(before, after, symlinks=True)
    shell(after, leniently(editing(draw, paths) for _ in range(10)))

    patch, report = patch_between(before, after)
    (tmp_path / "patch").write_bytes(patch)
    old, new = files_of(before), files_of(after)
    committed, wanted = tracked(before), tracked(after)
    strays = {os.fsdecode(path) for path in old} - committed.keys()
    apply = "git apply --allow-empty --whitespace=nowarn"
    # A file that the input had and its git did not is in no clone, so no patch could fit both.
    if not any(
        f"{one}/".startswith(f"{other}/") or other.startswith(f"{one}/")
        for one in strays
        for other in wanted
    ):
        shell(tmp_path, f"git clone -q before clone; cd clone; {apply} --index ../patch")
        assert shell(clone, "git write-tree") == shell(after, "git write-tree")
    shell(before, f"{apply} ../patch")
    applied = files_of(before)
    for path, (_, content) in new.items():
        same = path in applied and applied[path][1].replace(b"\r", b"") == content.replace(
            b"\r", b""
        )
        parts = [path[: at + 1] for at in range(len(path)) if path[at : at + 1] == b"/"] + [path]
        is_named = any(b"\4" + part + b"\0" in report for part in parts)
        is_dropped = os.fsdecode(path) in committed.keys() - wanted.keys()
        assert (
            same
            or is_dropped
            or path.startswith(b".git/")
            or (is_named and os.fsdecode(path) not in wanted)
        ), path


def test_a_folder_that_is_unchanged_has_all_of_its_files_and_no_others(tmp_path):
    shell(tmp_path, "mkdir -p old/a/b new; touch old/a/b/c old/a/d old/a.gone")
    old, new, folder = tmp_path / "old", tmp_path / "new", listed(b"a", stat.S_IFDIR, True)
    patch, _ = patch_between(old, new, folder)
    assert (patch.count(b"diff --git"), b"a/a.gone" in patch) == (1, True)
    with pytest.raises(AssertionError, match="in a folder that it calls unchanged"):
        patch_between(old, new, folder + listed(b"a/c", stat.S_IFREG, False))
