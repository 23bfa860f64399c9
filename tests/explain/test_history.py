"""The search for credentials in git's history and in archives."""

import bz2
import gzip
import io
import lzma
import subprocess
import tarfile
import zipfile

import pytest
from explaining import explain, explained, section

from credentials import noise, pem
from repositories import commit, shell

TOKEN = f"ghp_{noise(36)}"
PASSWORD = "DB_PASSWORD=hunter2\n"


def keys(space, *lines, source="task"):
    policy = section("input repo", f"from = {source}", "path = /work", *lines)
    return explained(space, task=policy)["sandboxes"][0]["inputs"][0]["keys"]


def refused(space, *lines, **options):
    found = keys(space, *lines, **options)
    assert "error" not in found
    return {file["path"]: file.get("commit") for file in found["files"] if not file["allowed"]}


def zipped(**files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(**files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def through(program):
    return lambda content: subprocess.check_output([program, "-c"], input=content)


@pytest.fixture
def repo(space):
    commit(space.folder / "task", {"README": "hello\n"})
    return space.folder / "task"


@pytest.mark.parametrize("packing", ["true", "git gc -q", "git repack -q; git prune-packed"])
def test_a_file_that_was_removed_is_named_with_the_commit_that_brought_it(
    space, repo, packing, monkeypatch
):
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2090-01-01T00:00:00Z")  # all in the same second
    first = commit(
        repo, {".env": PASSWORD, "src/a.py": "x = 1\n" * 99, "b/.npmrc": f"_auth={noise(20)}"}
    )
    shell(repo, packing)
    second = commit(repo, {".env": PASSWORD + "A=1\n", "src/a.py": "x = 1\n" * 99 + TOKEN})
    commit(repo, {".env": None, "src/a.py": "", "b/.npmrc": None})
    shell(repo, packing)
    found = refused(space)
    assert found.pop(".env") in ([first] if packing == "git gc -q" else [first, second])
    assert found == {"src/a.py": second, "b/.npmrc": first}
    assert f"src/a.py in commit {second[:12]} has a GitHub token" in explain(space, "task.ini").out
    assert refused(space, "allow = /.env", "allow = src/", "allow = .npmrc") == {}
    assert refused(space, "exclude = .git") == refused(space, "history = none") == {}
    assert refused(space, "history = past").keys() == {".env", "src/a.py", "b/.npmrc"}


@pytest.mark.parametrize(
    ("script", "name"),
    [
        ("git checkout -qb other; git add key; git commit -qm a; git checkout -q main", "key"),
        ("git stash -qu", "key"),
        ("git add key; git commit -qm a; git reset -q --hard HEAD~", "key"),
        ("git add key; git reset -q; rm key", "(git's object"),
        ("git commit -q --allow-empty -F key; rm key; git reset -q HEAD~", "(the message)"),
        ("git tag -a -F key v1; rm key", "(git's object"),
    ],
)
def test_no_object_is_passed_over_and_the_past_has_none_of_these(space, repo, script, name):
    (repo / "key").write_text(TOKEN)
    shell(repo, script)
    for packing in ("true", "git repack -qadk"):
        shell(repo, packing)
        assert any(path.startswith(name) for path in refused(space))
        assert refused(space, "history = past") == {}


def test_a_blob_gets_its_name_from_another_pack(space, repo):
    added = commit(repo, {"key": TOKEN})
    commit(repo, {"key": None})
    shell(
        repo,
        f"git rev-parse {added}:key | git pack-objects -q .git/objects/pack/pack; git repack -qd",
    )
    assert refused(space) == {"key": added}


def test_inner_and_bare_repositories_bundles_and_packs_with_no_index_are_searched(space):
    inner = space.folder / "task/inner"
    commit(inner, {"key": TOKEN})
    commit(inner, {"key": None})
    shell(
        inner,
        """git init -q --object-format=sha256 ../newer;
        git show HEAD~:key | git -C ../newer hash-object -w --stdin
        git gc -q; git clone -q --bare . ../bare.git; git bundle create -q ../all.bundle --all
        cp .git/objects/pack/*.pack ../alone.pack; tar -czf ../whole.tgz .git""",
    )
    tops = {path.split("/")[0] for path in refused(space)}
    assert tops == {"inner", "bare.git", "all.bundle", "alone.pack", "whole.tgz", "newer"}
    assert {"inner/key", "bare.git/key"} <= refused(space).keys()


@pytest.mark.parametrize(
    "compress", [bytes, gzip.compress, bz2.compress, lzma.compress, through("zstd"), through("lz4")]
)
def test_archives_are_opened_within_each_other(space, compress):
    inner = zipped(**{"tâche/key.pem": pem(), "plain": "x" * 300000 + " " + TOKEN, "clean": "x"})
    space.write("task/all", compress(tarred(**{"./a/.env": PASSWORD.encode(), "in.jar": inner})))
    assert refused(space).keys() == {"all/a/.env", "all/in.jar/tâche/key.pem", "all/in.jar/plain"}
    assert refused(space, "allow = *.jar").keys() == {"all/a/.env"}
    assert refused(space, "allow = /all") == refused(space, "exclude = /all") == {}


def test_a_lone_compressed_file_keeps_its_name_and_an_archive_in_history_is_opened(space, repo):
    added = commit(repo, {"old.zip": zipped(key=TOKEN)})
    commit(repo, {"old.zip": None})
    space.write("task/.env.gz", gzip.compress(PASSWORD.encode()))
    assert refused(space) == {"old.zip/key": added, ".env.gz/.env": None}
    space.write("one.zip", zipped(key=TOKEN))
    assert refused(space, source="one.zip").keys() == {"work/key"}
    assert refused(space, "allow = one.zip", source="one.zip") == {}


def test_what_is_past_a_limit_is_refused_and_what_is_damaged_is_read_as_far_as_it_goes(space):
    nested = b"nothing"
    for depth in range(1, 10):
        space.write(f"task/deep{depth}.zip", nested := zipped(a=nested))
    space.write("task/bomb.zst", through("zstd")(b"\n" * (300 << 20)))
    space.write("task/cut.gz", gzip.compress(f"{TOKEN}\n{noise(400000)}".encode())[:-50000])
    space.write("task/broken.zip", b"PK\3\4" + bytes(99))
    found = {file["path"]: file["what"] for file in keys(space)["files"]}
    assert found.keys() == {"deep9.zip", "bomb.zst", "cut.gz/cut"}
    assert "more than Cordon can search" in found["deep9.zip"] == found["bomb.zst"]


def test_each_pack_and_archive_is_searched_once_and_again_if_it_changes(space, repo):
    def kept():
        return {path: path.stat().st_ino for path in space.folder.glob("home/cache/searched/*")}

    shell(repo, "git gc -q")
    space.write("task/a.zip", zipped(a="clean"))
    assert refused(space) == {} and len(before := kept()) == 2
    assert refused(space) == {} and kept() == before
    added = commit(repo, {"key": TOKEN})
    commit(repo, {"key": None})
    space.write("task/a.zip", zipped(a=TOKEN))
    assert refused(space) == refused(space) == {"a.zip/a": None, "key": added}
    assert len(kept()) == 4 and before.items() <= kept().items()
    for path in kept():
        path.unlink()
        path.touch()
    assert len(refused(space)) == 2


def test_history_that_cannot_be_trimmed_is_refused_with_the_remedy(space, repo):
    shell(repo, "rm -f .git/objects/$(git rev-parse HEAD:README | sed 's|..|&/|')")
    assert "give a whole clone, or `exclude`" in keys(space, "history = past")["error"]


@pytest.mark.parametrize("pattern", [r"private\answers.txt", r"private\*.txt", r"private\\a.txt"])
def test_an_exclude_with_a_backslash_is_refused(space, pattern):
    space.write("task/private/answers.txt", "42")
    policy = section("input repo", "from = task", "path = /work", f"exclude = {pattern}")
    run = explain(space, "--strict", task=policy)
    assert run.status != 0 and "backslash" in " ".join((run.out + run.err).split())


def test_an_exclude_that_matches_nothing_is_told_of(space):
    space.write("task/a*", "")
    policy = section("input repo", "from = task", "path = /w", r"exclude = a\*", "exclude = absent")
    assert explained(space, task=policy)["sandboxes"][0]["inputs"][0]["unmatched"] == ["absent"]
    assert "`exclude = absent` matches nothing" in explain(space, task=policy).out
