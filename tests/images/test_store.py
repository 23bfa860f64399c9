"""Names, and the store under concurrent use and crashes."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from fcntl import F_GETPIPE_SZ, fcntl
from pathlib import Path

import pytest

from harness import (
    PATIENCE,
    helper_of,
    is_running,
    on_terminal,
    read_until,
    status_of,
    wait_for,
)
from images.making import file, tar

ONE, TWO = tar(file("file", "one")), tar(file("file", "two"))
LOCKS = Path("/proc/locks")


def blobs(store):
    return sorted(path for path in (store.path / "blobs").iterdir() if path.suffix != ".anchors")


def work_folders(store):
    return list((store.path / "work").iterdir())


def has_open(process, path):
    with suppress(FileNotFoundError):
        return any(fd.samefile(path) for fd in Path(f"/proc/{process.pid}/fd").iterdir())


@contextmanager
def long_import(store):
    """One whose helper is at work on 100 GiB of holes."""
    os.truncate(store.space.write("holes/file", ""), 100 << 30)
    with store.space.spawn(store.command("import", "holes", "long")) as process:
        read_until(process.stderr, b"writing")
        yield process


def test_names_are_listed_replaced_and_removed_and_a_blob_goes_with_its_last_name(store):
    assert store.images() == {}
    assert store.try_import(ONE, "app").ok().out == "app:latest\n"
    one = store.add(ONE, "registry.example.com:5000/team/app:1.2")
    assert list(store.images()) == ["app:latest", one["name"]]
    assert blobs(store) == [store.blob(one)]
    assert f"{one['name']}  {one['sha256'][:12]}" in store.call("ls").ok().out

    two = store.add(TWO, "app:latest")
    assert blobs(store) == sorted([store.blob(one), store.blob(two)])
    assert json.loads(store.call("rm", "--json", one["name"]).ok().out) == {
        "removed": [one["name"]]
    }
    assert blobs(store) == [store.blob(two)]
    store.add(ONE, "app")
    assert blobs(store) == [store.blob(one)]

    run = store.call("rm", "absent", "app")
    assert (run.status, run.out) == (125, "app:latest\n")
    assert "there is no image named absent:latest" in run.err
    assert (store.images(), blobs(store), work_folders(store)) == ({}, [], [])


def test_one_image_is_listed_by_any_spelling_of_its_name(store):
    def listed(name):
        return [image["name"] for image in json.loads(store.call("ls", "--json", name).ok().out)]

    store.add(ONE, "app")
    assert listed("app") == listed("library/app:latest") == ["app:latest"]
    assert (listed("cordon/base:latest"), listed("app:2")) == (["cordon/base"], [])


def test_built_in_images_are_listed_and_can_be_neither_replaced_nor_removed(store, refused):
    listed = json.loads(store.call("ls", "--json").ok().out)
    assert [image["name"] for image in listed if image["builtin"]] == [
        "cordon/base",
        "cordon/debian",
    ]
    assert len({tuple(image) for image in listed}) == 1
    for name in ("cordon/base", "cordon/debian:latest"):
        refused(store.try_import(ONE, name), "kept for built-in images")
        refused(store.call("rm", name), "kept for built-in images")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["import", "only-one"], "write `cordon image import [FLAGS] SOURCE IMAGE`"),
        (["import", ".", "../name"], "is not an image's name"),
        (["import", ".", "app@sha256:" + "0" * 64], "only a pulled image"),
        (["ls", "Not A Name"], "is not an image's name"),
        (["ls", "--jsn"], "did you mean --json?"),
        (["imprt"], "did you mean import?"),
    ],
)
def test_a_wrong_command_line(store, refused, words, message):
    refused(store.call(*words), message)


def test_image_commands_start_no_emulated_host(store):
    store.space.env["CORDON_EMULATE"] = "1"
    store.add(ONE)
    assert os.listdir(store.path.parent) == ["images"]


def test_progress_is_lines_in_a_log_one_line_on_a_terminal_and_nothing_if_quiet(store):
    assert "cordon: writing 2 files (3B)\n" in store.try_import(ONE).ok().err
    assert store.try_import(TWO, "test", "-q").ok().err == ""
    command = store.command("import", store.space.write("third.tar", tar(file("3"))), "test")
    with on_terminal(store.space, command, 24, 80) as (_, terminal):
        shown = read_until(terminal, b"test:latest\r\n")
    assert b"\rcordon: writing" in shown and shown.count(b"\n") == 1


def test_a_record_from_a_newer_version_is_refused_and_keeps_its_blob(store):
    image = store.add(ONE, "new")
    record = store.record("new:latest")
    content = json.loads(record.read_text())
    assert content["format"] == 1
    record.unlink()
    record.write_text(json.dumps({**content, "format": 3}))
    store.add(TWO, "other")
    run = store.call("ls")
    assert (run.status, "other:latest" in run.out) == (125, True)
    assert "in a newer format (3); use a newer Cordon" in run.err
    assert store.blob(image).exists()
    store.call("rm", "new").ok()
    assert not store.blob(image).exists()


def test_importing_again_mends_a_damaged_blob(store):
    blob = store.blob(store.add(ONE))
    blob.unlink()
    blob.write_bytes(b"cut")
    assert store.files(store.add(ONE)) == {"file": "one"}


def test_concurrent_writers_leave_every_name_whole(store):
    sources = [store.space.write(f"{n}.tar", tar(file("file", str(n)))) for n in range(4)]

    def churn(worker):
        for turn in range(12):
            source = sources[(worker + turn) % len(sources)]
            store.add(source, "shared")
            image = store.add(source, f"own{worker}")
            assert store.blob(image).exists()
            store.call("rm", f"own{worker}").ok()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(churn, range(8)))
    assert blobs(store) == [store.blob(store.images()["shared:latest"])]
    assert work_folders(store) == []


def test_a_writer_waits_for_the_stores_lock(store):
    store.add(ONE)
    holder = ["flock", store.path, "sh", "-c", "echo locked; cat"]
    with store.space.spawn(holder) as lock:
        read_until(lock.stdout, b"locked\n")
        with store.space.spawn(store.command("rm", "test")) as process:
            waiting = f"-> FLOCK  ADVISORY  WRITE {process.pid} "
            wait_for(lambda: process.poll() is not None or waiting in LOCKS.read_text())
            assert list(store.images()) == ["test:latest"]
            lock.stdin.close()
            assert process.wait(PATIENCE) == 0


def test_the_helper_is_jailed_and_holds_only_its_own_files(store):
    with long_import(store) as process:
        helper = helper_of(process, "cordon-import")
        status = status_of(helper)
        assert (status["Seccomp"], status["NoNewPrivs"], int(status["CapEff"], 16)) == ("2", "1", 0)
        assert int(status["Seccomp_filters"]) > int(status_of(process.pid)["Seccomp_filters"])
        if os.geteuid() == 0:
            assert os.listdir(f"/proc/{helper}/root") == []
            assert len(os.listdir(f"/proc/{helper}/fd")) <= 9


def test_what_a_killed_import_leaves_is_removed_but_a_running_ones_is_not(store):
    store.add(ONE)
    before = store.snapshot()
    with long_import(store) as process:
        helper = helper_of(process, "cordon-import")
        store.add(TWO, "meanwhile")
        assert len(work_folders(store)) == 1
        process.kill()
    wait_for(lambda: not is_running(helper))
    assert "long:latest" not in store.images()
    # As if it had died between its two renames.
    (store.path / "blobs" / f"{'0' * 64}.squashfs").write_bytes(b"orphan")
    store.call("rm", "meanwhile").ok()
    assert store.snapshot() == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_import_leaves_nothing(store, number):
    store.add(ONE)
    before = store.snapshot()
    with long_import(store) as process:
        process.send_signal(number)
        assert process.wait(PATIENCE) == -number
    with store.space.spawn(store.command("import", "-", "x")) as process:
        read_until(process.stderr, b"receiving")
        process.send_signal(number)
        assert process.wait(PATIENCE) == -number
    assert store.snapshot() == before


def test_an_archive_that_changes_during_its_import_is_refused(store, refused):
    source = store.space.write("source.tar", ONE)
    # A full pipe holds the import at its first line of progress, when it has opened the archive.
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl(writer, F_GETPIPE_SZ)))
    with store.space.spawn(store.command("import", source, "x"), stderr=writer) as process:
        os.close(writer)
        wait_for(lambda: has_open(process, source))
        source.write_bytes(TWO)
        os.utime(source, (1, 1))
        with open(reader, "rb") as pipe:
            said = pipe.read()
        refused(store.space.finished(process.wait(), b"", said), "changed while it was read")


def test_a_helper_that_dies_fails_the_import(store, refused):
    with long_import(store) as process:
        os.kill(helper_of(process, "cordon-import"), signal.SIGKILL)
        refused(store.space.finish(process), "cordon-import was ended by signal 9")
