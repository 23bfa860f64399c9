"""A container's root, its binds and its network, on real guests."""

import json
import os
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


def test_binds_are_live_and_a_read_only_one_is_so_on_the_host(engine):
    for name in ("work/edited", "work/removed", "inner/file", "data/file", "alone"):
        engine.write(f"binds/{name}", "old")
    binds, work = engine.folder / "binds", engine.folder / "binds/work"
    engine.install([binds])
    script = """
        cd /work; echo -n new | tee edited /alone inner/file >/dev/null; rm removed
        mkdir .git; touch .git/config; ls /data; echo up; read go; cat theirs /alone
        busybox mount -o remount,rw /data && touch /data/new
    """
    mounts = [
        bind(work, "/work"),
        bind(binds / "inner", "/work/inner", "rbind", "rw"),
        bind(binds / "data", "/data", "ro"),
        bind(binds / "alone", "/alone"),
    ]
    powers = dict.fromkeys(("bounding", "effective", "permitted"), ("CAP_SYS_ADMIN",))
    container = engine.launch("c", process(script, capabilities=powers), mounts=mounts)
    assert read_until(container.stdout, b"up\n") == b"file\nup\n"
    changed = dict.fromkeys(("work/edited", "inner/file", "alone"), "new")
    assert contents(binds) == {**changed, "data/file": "old"}
    for name in ("work/theirs", "alone"):
        engine.write(f"binds/{name}", "theirs ")
    container.stdin.close()
    assert (container.wait(), container.stdout.read()) == (1, b"theirs theirs ")
    assert b"touch: /data/new: Read-only" in container.stderr.read()


@needs_root
def test_a_binds_files_are_their_users_and_a_policy_can_exclude_some(engine):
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
def test_an_engines_root_gets_what_the_container_writes_and_any_other_does_not(engine):
    script = "cat /etc/motd; echo mine >/etc/motd; busybox chown 7:8 /etc/motd; cat /etc/motd"
    task = process(
        script,
        capabilities=dict.fromkeys(
            ("bounding", "effective", "permitted"), ("CAP_CHOWN", "CAP_DAC_OVERRIDE")
        ),
    )
    assert engine.run(task).ok().out == "welcome\nmine\n"
    with overlay(engine, "one", [engine.root]) as root:
        assert engine.run(task, root={"path": str(root)}).ok().out == "welcome\nmine\n"
        assert (root / "etc/motd").stat().st_uid == 7
        container = engine.launch(
            "c", "cat /etc/motd; read go; cat /came", root={"path": str(root)}
        )
        read_until(container.stdout, b"mine\n")
        Path(f"/proc/{container.pid}/root/came").write_text("in\n")
        container.stdin.close()
        assert (container.wait(), container.stdout.read()) == (0, b"in\n")
    assert (engine.root / "etc/motd").read_text() == "welcome\n"


def test_a_policys_inputs_and_outputs_are_in_the_containers_root(engine):
    engine.write("in/a", "given\n")
    given = f"[input in]\nfrom = {engine.folder}/in\npath = /in\n"
    engine.install(p=f"{given}[output out]\npath = /etc\nto = {engine.folder}/out\n")
    engine.run("cat /in/a >/etc/copy", annotations={"dev.cordon.policy": "p"}).ok()
    assert {("copy", "given\n"), ("motd", "welcome\n")} <= contents(engine.folder / "out").items()


@needs_root
def test_only_an_exposed_port_listens_in_the_containers_network(engine):
    engine.install(p="[expose web]\nport = 80\n")
    container = engine.launch(
        "c",
        "busybox httpd -p 80 -h /etc; busybox httpd -p 81 -h /etc; echo up; cat",
        linux={"namespaces": namespaces({"type": "network"})},
        annotations={"dev.cordon.policy": "p"},
    )
    read_until(container.stdout, b"up\n")
    fetch = ["nsenter", f"--net=/proc/{container.pid}/ns/net", engine.root / "bin/wget", "-qO-"]
    assert engine.call([*fetch, "127.0.0.1:80/motd"]).out == "welcome\n"
    assert "refused" in engine.call([*fetch, "127.0.0.1:81/motd"]).err
    container.stdin.close()
    assert container.wait() == 0
    engine.oci("delete", "c").ok()
    engine.assert_nothing_left()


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
