"""Imported images, on real guests. tests/images has all that needs no guest."""

import hashlib
import json
import os
import subprocess
import tempfile
from pathlib import Path

import pytest

import boxes
from harness import BUILD, MIB, TOOLS, helper_of, read_until
from images.making import NET_RAW, file, layout, tar
from images.samples import make_sample
from images.store import Store, needs_root

DESCRIBE = TOOLS / "describe"
AS_ROOT = ["--image", "test", "-u", "0", "-w", "/"]

# The files that the emulated host shares with the machine have no extended attributes.
OWN_DISK = Path("/run/cordon-emulated")


def parse_tree(text):
    """Of a file's several names, the first stands for its inode."""
    rows = [line.split("\t") for line in text.splitlines()]
    first_names = {}
    tree = {path: (first_names.setdefault(inode, path), rest) for path, inode, rest in rows}
    # A sandbox has a root folder and files with its name, and making those touches /etc.
    return {path: tree[path] for path in tree.keys() - {"", "/etc", "/etc/hosts", "/etc/hostname"}}


@needs_root
class TestAnImageMadeByUmoci:
    """It has no shell and no libc."""

    @pytest.fixture(scope="class")
    def unpacked(self, shared_space):
        program = DESCRIBE.read_bytes()
        capable = {"security.capability": NET_RAW}
        programs = [
            file("usr/bin/describe", program, mode=0o755),
            file("usr/bin/setuid", program, mode=0o4755, uid=77),
            file("usr/bin/capable", program, mode=0o755, attributes=capable),
        ]
        with tempfile.TemporaryDirectory(dir=OWN_DISK if OWN_DISK.exists() else None) as work:
            source, root = make_sample(Path(work), programs)
            Store(shared_space).add(source)
            yield root

    def test_shows_the_tree_that_umoci_unpacks(self, shared_space, unpacked):
        expected = parse_tree(subprocess.check_output([DESCRIBE, "tree", unpacked], text=True))
        run = shared_space.run(["describe", "tree", "/"], flags=AS_ROOT).ok()
        assert parse_tree(run.out) == expected
        assert {"/opt/app/sub/new", "/usr/lib/through-a-link"} <= expected.keys()
        assert not {"/opt/app/sub/old", "/etc/doomed", "/usr/lib/one"} & expected.keys()
        assert expected["/usr/lib/two"][0] == "/usr/lib/three"
        assert Store(shared_space).images()["test:latest"]["sha256"] in json.dumps(run.audit[0])

    @pytest.mark.parametrize(
        ("program", "rights"),
        [("setuid", "euid=77 capabilities=0"), ("capable", "euid=1000 capabilities=2000")],
    )
    def test_gives_its_programs_their_rights(self, shared_space, unpacked, program, rights):
        run = shared_space.run([program, "rights"], flags=["--image", "test"])
        assert run.ok().out == f"uid=1000 {rights}\n"


def shell():
    unpack = ["unsquashfs", "-cat", BUILD / "images/base/root.squashfs", "bin/busybox"]
    return file("bin/sh", subprocess.check_output(unpack), mode=0o755)


def test_an_images_settings_apply_to_its_task(space):
    settings = {
        "Entrypoint": ["sh", "-c", 'echo "$0 $WORD $PWD $(id -u):$(id -g)"'],
        "Cmd": ["default"],
        "Env": ["WORD=grüß dich"],
        "User": "7:8",
        "WorkingDir": "/work",
    }
    Store(space).add(layout(tar(shell()), settings=settings).archive())
    assert space.run([], flags=["--image", "test"]).ok().out == "default grüß dich /work 7:8\n"


def test_a_sandbox_reads_the_stored_file_itself_and_outlives_its_removal(space):
    names = [f"many/{number}-{'x' * 50}" for number in range(600)]
    store = Store(space)
    image = store.add(tar(shell(), *(file(name, name) for name in names)))
    stored = store.blob(image).stat()
    script = f'echo up; read _; read text <{names[555]}; set many/*; echo "$text" $#'
    with space.start(["/bin/sh", "-c", script], flags=[*AS_ROOT, "-i"]) as process:
        read_until(process.stdout, b"up\n")
        if os.geteuid() == 0:
            held = os.scandir(f"/proc/{helper_of(process)}/fd")
            assert any(os.path.samestat(fd.stat(), stored) for fd in held)
        store.call("rm", "test").ok()
        assert not store.blob(image).exists()
        assert space.finish(process, b"\n").ok().out == f"{names[555]} 600\n"
    run = space.run("true", flags=AS_ROOT)
    assert run.status == 125
    assert "there is no image named test; get it with `cordon image pull test`" in run.err


def test_an_image_that_shares_its_bytes_runs_is_built_on_and_is_saved_whole(space):
    store, common, gone = Store(space), os.urandom(3 * MIB), b"removed-by-a-later-layer" * 9
    base = tar(shell(), file("a/common", common), file("b/gone", gone + os.urandom(99_000)))
    store.add(layout(base).archive(), "first")
    image = store.add(layout(base, tar(file("b/.wh.gone"))).archive())
    assert store.is_in_pieces(image)
    box = boxes.start(space, "[machine]\nimage = test\nmemory = 96M\n")
    disk = box.exec(["sh", "-c", "cat /dev/vda"]).ok().stdout
    assert (hashlib.sha256(disk).hexdigest(), gone[:24] in disk) == (image["sha256"], False)
    space.cordon("verify", space.write("p.ini", "[machine]\nimage = test\n")).ok()
    space.write("context/Dockerfile", "FROM test\nRUN echo >/b/new\n")
    store.call("build", "context", "built").ok()
    assert space.run("cat /a/common", flags=["--image", "built"]).ok().stdout == common
    space.cordon("snapshot", box.name, "saved").ok()
    space.cordon("checkpoint", box.name, "a").ok()
    store.call("rm", "first", "test", "built").ok()
    for saved in ("saved", f"{box.name}:a"):
        assert boxes.restore(space, saved).exec("cat /a/common").ok().stdout == common
