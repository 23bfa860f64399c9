"""Podman as an ordinary user, and under systemd."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

from engines.node import IMAGE, PROGRAMS, call, daemon, install, processes, task_image, wait_idly

pytestmark = pytest.mark.long
UNITS = Path("/run/test-units")


@pytest.fixture
def podman(engine):
    if engine.name != "podman":
        pytest.skip("one engine is enough")
    return engine


def test_a_rootless_container_writes_its_root_as_any_of_its_users(podman):
    home = Path("/run/cordon-emulated/rootless")
    home.mkdir(mode=0o700)
    shutil.copy(task_image(), home / "image.tar")
    call("chown", "-R", "nobody", home).ok()
    for kind in "ug":
        install(f"/etc/sub{kind}id", "nobody:100000:65536\n")
        Path(shutil.copy(f"/usr/bin/new{kind}idmap", PROGRAMS)).chmod(0o4755)
    Path("/dev/kvm").chmod(0o666)

    def rootless(*words):
        user = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
        return call(
            *user, "env", "-C", home, f"HOME={home}", f"XDG_RUNTIME_DIR={home}", "podman", *words
        )

    rootless("load", "--input", home / "image.tar").ok()
    script = "ls /sys/class/net; touch /made; chown 7:8 /made; stat -c %u:%g /made; uname -n"
    run = ["--runtime=cordon", "run", "--name=mine", "--network=none", "--hostname=box", IMAGE]
    assert rootless(*run, "sh", "-c", script).ok().out == "lo\n7:8\nbox\n"
    assert "A /made" in rootless("diff", "mine").ok().out.splitlines()
    assert len(list(home.glob(".local/state/cordon/audit/*.jsonl"))) == 1


@contextmanager
def systemd():
    """With only a bus, as PID 1 of its own namespaces. Yields the words that run a command "
    "there."""
    plain = "[Unit]\nDefaultDependencies=no\n"
    bus = "/usr/bin/dbus-daemon --system --address=systemd: --nofork --nopidfile"
    install(UNITS / "dbus.socket", f"{plain}[Socket]\nListenStream=/run/dbus/system_bus_socket\n")
    install(
        UNITS / "dbus.service",
        f"{plain}Requires=dbus.socket\nAfter=dbus.socket\n[Service]\nExecStart={bus}\n",
    )
    Path("/sys/fs/cgroup/manager").mkdir()
    script = f"""echo $$ >/sys/fs/cgroup/manager/cgroup.procs
        exec unshare --pid --cgroup --mount-proc --kill-child sh -c '
            umount -l /sys/fs/cgroup; mount -t cgroup2 none /sys/fs/cgroup
            export container=test SYSTEMD_UNIT_PATH={UNITS}
            exec /lib/systemd/systemd --unit=dbus.service'"""

    def inside():
        return ["nsenter", "--all", f"--target={processes('systemd')[0]}"]

    def answers():
        return (
            processes("systemd")
            and not call(*inside(), "busctl", "status", "org.freedesktop.systemd1").status
        )

    try:
        with daemon("sh", "-c", script, ready=answers):
            yield inside()
    finally:
        shutil.rmtree("/run/systemd", ignore_errors=True)


def test_with_the_systemd_driver_the_vm_is_in_a_scope_that_ends_with_it(podman):
    with systemd() as inside:
        engine = [*inside, "podman", "--cgroup-manager=systemd", "--runtime=cordon"]
        made = call(*engine, "run", "--detach", "--network=none", IMAGE, "sleep", "999").ok()
        scope = f"libpod-{made.out.strip()}.scope"

        def state():
            return call(*inside, "systemctl", "is-active", scope).out

        try:
            assert state() == "active\n"
            [monitor] = processes("cordon-monitor")
            assert f"/machine.slice/{scope}" in Path(f"/proc/{monitor}/cgroup").read_text()
        finally:
            call(*engine, "rm", "--force", "--time=0", made.out.strip()).ok()
        wait_idly(lambda: state() == "inactive\n")
