"""A container's root, its binds and its network, on real guests."""

import json
import os
import shutil
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

from bundles import ID, bind, mount, namespaces, needs_root, process
from connected import rule
from harness import read_until
from mocks import Web

pytest_plugins = ["containers"]

TOKEN = "/var/run/secrets/kubernetes.io/serviceaccount"


def contents(folder):
    files = (path for path in folder.rglob("*") if not path.is_dir() or path.is_symlink())
    return {
        str(path.relative_to(folder)): os.readlink(path) if path.is_symlink() else path.read_text()
        for path in files
    }


def test_writable_binds_are_back_before_the_container_is_seen_to_end(engine):
    for name in ("kept", "edited", "removed", "gone/deep/file", "was-file", "was-folder/file"):
        engine.write(f"binds/work/{name}", "old")
    for name in ("inner/file", "data/file", "alone", "untouched"):
        engine.write(f"binds/{name}", "old")
    engine.write("outside/file", "old")
    binds, work = engine.folder / "binds", engine.folder / "binds/work"
    (work / "swapped").mkdir()
    (work / "idle/inner").mkdir(parents=True)
    engine.install([binds])
    script = """
        ls /etc; echo up; read go; cd /work
        echo -n new >edited; echo -n new >/alone; echo -n new >swapped/file
        rm -r removed gone was-file was-folder; mkdir -p was-file new/deep
        echo -n new >was-file/file; echo -n new >was-folder; echo -n new >new/deep/file
        ln -s kept near; ln -s /etc/passwd far; ln -s ../kept up; echo -n new >inner/file
        touch /etc/file /.cordon/new 2>&1 | grep -c Read-only
    """
    mounts = [
        bind(work, "/work"),
        bind(binds / "inner", "/work/inner", "rbind", "rw"),
        bind(binds / "data", "/etc", "ro"),
        bind(binds / "alone", "/alone"),
        bind(binds / "untouched", "/untouched"),
    ]
    container = engine.launch("c", script, mounts=mounts)
    assert read_until(container.stdout, b"up\n") == b"file\nup\n"
    for name in ("work/kept", "work/gone/theirs", "untouched"):
        engine.write(f"binds/{name}", "theirs")
    shutil.rmtree(work / "idle")
    (work / "idle").symlink_to("theirs")
    (work / "swapped").rmdir()
    (work / "swapped").symlink_to(engine.folder / "outside")
    inode = (binds / "alone").stat().st_ino
    container.stdin.close()
    assert container.wait() == 0
    assert contents(binds) == {
        **dict.fromkeys(("work/kept", "work/gone/theirs", "work/idle", "untouched"), "theirs"),
        **dict.fromkeys(("work/edited", "work/was-file/file", "work/was-folder"), "new"),
        **dict.fromkeys(("work/new/deep/file", "work/swapped/file", "inner/file", "alone"), "new"),
        "work/near": "kept",
        "data/file": "old",
    }
    assert not (work / "gone/deep").exists() and not list(work.glob(".cordon*"))
    assert contents(engine.folder / "outside") == {"file": "old"}
    assert (binds / "alone").stat().st_ino == inode
    assert container.stdout.read() == b"2\n"
    assert b"left out far" in container.stderr.read()


@needs_root
def test_binds_come_back_as_their_users_also_when_the_host_process_is_killed(engine):
    out = engine.write("binds/out/.env", "kept from the guest").parent
    out.chmod(0o777)
    engine.install([out], p="[input out]\npath = /out\nexclude = .env\n")
    script = "ls -A /out; echo done >/out/file; echo forged >/out/.env; echo up; exec cat"
    engine.flags = ["--policy", "p"]
    task = process(script, user={"uid": 7, "gid": 8})
    container = engine.launch("c", task, mounts=[bind(out, "/out")])
    assert read_until(container.stdout, b"up\n") == b"up\n"
    os.kill(container.pid, signal.SIGKILL)
    assert container.wait() == -signal.SIGKILL
    engine.oci("delete", "c").ok()
    assert b"matches nothing" not in container.stderr.read()
    assert contents(out) == {"file": "done\n", ".env": "kept from the guest"}
    assert ((out / "file").stat().st_uid, (out / "file").stat().st_gid) == (7, 8)
    assert engine.log_of("c")[-1]["outcome"] == "stopped"
    engine.assert_nothing_left()


def test_an_engines_files_go_in_and_never_back_and_a_token_stays_out(engine):
    hosts = engine.write(f"{ID}/userdata/hosts", "192.0.2.1 named\n")
    init = engine.write("catatonit", '#!/bin/sh\necho init; exec "$@"', 0o755)
    memory = engine.write(f"{ID}/userdata/shm/file", "").parent
    token = engine.write("pods/token/token", "a token\n").parent
    mounts = [
        mount("tmpfs", "/run"),
        bind(hosts, "/etc/hosts"),
        bind(init, "/run/podman-init", "ro"),
        bind(memory, "/dev/shm"),
        bind(token, TOKEN, "ro"),
    ]
    script = f"cat /etc/hosts {TOKEN}/token; echo >/etc/hosts; ls /dev/shm; touch /dev/shm/new"
    task = ["/run/podman-init", "sh", "-c", script]
    engine.install([token], open=f"[input token]\npath = {TOKEN}\n")
    assert engine.run(task, mounts=mounts).ok().out == "init\n192.0.2.1 named\n"
    assert (hosts.read_text(), contents(memory)) == ("192.0.2.1 named\n", {"file": ""})
    let_in = engine.run(task, mounts=mounts, annotations={"dev.cordon.policy": "open"})
    assert let_in.ok().out.endswith("a token\n")


@contextmanager
def overlay(engine, name, lowers, cwd=None):
    folder = engine.folder / name
    for part in ("upper", "work", "merged"):
        (folder / part).mkdir(parents=True)
    options = f"lowerdir={':'.join(map(str, lowers))},upperdir={folder}/upper,workdir={folder}/work"
    subprocess.run(
        ["mount", "-t", "overlay", "-o", options, "none", folder / "merged"], check=True, cwd=cwd
    )
    try:
        yield folder / "merged"
    finally:
        subprocess.run(["umount", folder / "merged"], check=True)


@needs_root
def test_an_overlays_lower_layers_are_packed_once_and_no_container_sees_anothers_files(engine):
    def run(root):
        script = (
            "cd /data; for name in * */*; do [ -f $name ] && echo $name $(head -c 9 $name); done"
        )
        listing = engine.run(script + "; :", root={"path": str(root)}).ok().out
        return listing.splitlines(), engine.log_of("once")[0]["image"]["name"]

    def stored():
        return {path: path.stat().st_ino for path in engine.home.glob("images/blobs/*")}

    layer = engine.write("layer/data/a", "lower").parent.parent
    engine.write("layer/data/folder/b", "lower")
    for name in (".dockerenv", "dev/console", "data/c"):
        engine.write(f"init/{name}", "init")
    with overlay(engine, "one", [engine.folder / "init", layer, engine.root]) as root:
        subprocess.run(
            "rm -r a folder; mkdir folder; echo own >folder/d; ln -s c e",
            shell=True,
            cwd=root / "data",
            check=True,
        )
        files, image = run(root)
        assert files == ["c init", "e init", "folder/d own"]
    blobs = stored()
    with overlay(engine, "two", [layer, engine.root]) as root:
        assert run(root) == (["a lower", "folder/b lower"], image)
        assert stored() == blobs
        (root / "data/large").write_bytes(b"large" * 1_000_000)
        assert run(root)[0] == ["a lower", "large largelarg", "folder/b lower"]
        assert stored() == blobs
    engine.write("layer/data/folder/b", "newer")
    with overlay(engine, "three", [layer, engine.root]) as root:
        assert run(root)[0] == ["a lower", "folder/b newer"]


@needs_root
def test_an_engines_layers_are_known_by_their_folders_even_when_a_number_is_used_again(engine):
    """The ceiling refuses each container once its root is packed, which spares the VM."""

    def images_after(number):
        with overlay(engine, f"snapshots/{number}", ["2/fs", "1/fs"], snapshots) as root:
            assert "above the ceiling" in engine.run("true", root={"path": str(root)}).err
        return len(list(engine.home.glob("images/names/*"))) - before

    engine.install(ceiling="[machine]\nmemory = 64M")
    before = len(list(engine.home.glob("images/names/*")))
    snapshots = engine.folder / "snapshots"
    for number in (1, 2):
        engine.write(f"snapshots/{number}/fs/deep/{number}", "old")
    assert (images_after(3), images_after(4)) == (1, 1)
    shutil.rmtree(snapshots / "2")
    engine.write("snapshots/2/fs/deep/2", "new")
    assert images_after(5) == 2


@needs_root
def test_the_gateway_dials_from_the_containers_network_and_only_what_is_declared(engine):
    own_network = {"namespaces": namespaces({"type": "network"})}
    with Web() as web:
        policy = rule("web", "web.test", web, "port = 80")
        engine.install(ceiling=policy, web=policy)
        resolver = bind(
            engine.write(f"{ID}/resolv.conf", "nameserver 192.0.2.1"), "/etc/resolv.conf"
        )
        fields = {"annotations": {"dev.cordon.policy": "web"}, "mounts": [resolver]}
        script = "for host in web other; do wget -qO /dev/null $host.test; echo $?; done"
        assert engine.run(script, **fields).out == "0\n1\n"
        assert len(web.requests) == 1

        told = engine.folder / "told"
        hook = {"path": "/bin/sh", "args": ["sh", "-c", f"cat >{told}"]}
        container = engine.launch(
            "c", script, linux=own_network, hooks={"prestart": [hook]}, **fields
        )
        assert json.loads(told.read_text())["pid"] == container.pid
        assert (container.wait(), container.stdout.read()) == (0, b"1\n1\n")
        assert len(web.requests) == 1


def test_a_tripwire_ends_a_container_with_its_own_status_and_reason(engine):
    engine.install(p="[canary key]\npath = /srv/key\n")
    run = engine.run("cat /srv/key; echo read", annotations={"dev.cordon.policy": "p"})
    assert (run.status, run.out, "canary" in run.err) == (123, "", True)
    engine.assert_nothing_left()


def test_a_writable_bind_is_salvaged_from_a_guest_that_crashed(engine):
    for name in ("edited", "emptied", "removed"):
        engine.write(f"binds/work/{name}", "old")
    engine.install([engine.folder / "binds"])
    script = (
        "cd /work; echo -n new | tee edited >made; : >emptied; rm removed; sync; echo up; sleep 999"
    )
    container = engine.launch("c", script, mounts=[bind(engine.folder / "binds/work", "/work")])
    read_until(container.stdout, b"up\n")
    names = {Path(f"/proc/{pid}/cmdline").read_text(): pid for pid in engine.processes()}
    os.kill(names["cordon-monitor\0"], signal.SIGKILL)
    assert container.wait() == 125
    kept = {"edited": "new", "made": "new", "emptied": "old", "removed": "old"}
    assert contents(engine.folder / "binds/work") == kept
    assert b"what had reached its disk is salvaged" in container.stderr.read()
