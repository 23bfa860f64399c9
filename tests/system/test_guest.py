"""The guest is an ordinary Linux to its task."""

import errno
import json
import time
from pathlib import Path

import pytest

from harness import DEBIAN, MIB, ON_ARM64, helper_of, read_until, resident

CHECKS = Path(__file__).with_name("in_guest")
only_on_x86 = pytest.mark.skipif(ON_ARM64, reason="arm64 guests run no 32-bit programs")


def test_python_prints_42(space):
    run = space.run(["python3", "-c", "print(6*7)"], flags=["--image", "cordon/debian"])
    assert run.ok().out == "42\n"


class TestOrdinaryLinux:
    @pytest.fixture(scope="class")
    def seen(self, shared_space):
        policy = f"{DEBIAN}cpus = 2\n[input checks]\nfrom = {CHECKS}\npath = /checks\n"
        before = time.time()
        run = shared_space.run(["python3", "/checks/linux.py"], policy).ok()
        return {**json.loads(run.out), "window": (before, time.time())}

    @pytest.mark.parametrize(
        ("feature", "expected"),
        [
            ("loopback_ipv4", "127.0.0.1"),
            ("loopback_ipv6", "::1"),
            ("own_name", "127.0.0.1"),
            ("pty", "typed\r\n"),
            ("shared_memory", "tmpfs"),
            ("cgroups", "0::/mine\n"),
            ("namespaces", "1\ninner\n"),
            ("inotify", "made"),
            ("gcc_make_and_ptrace", "traced 42\n"),
            pytest.param("program_of_32_bits", 32, marks=only_on_x86),
            ("git_and_curl", "kept\n"),
            ("both_cpus", [0, 1]),
            ("renaming_an_images_folder", True),
            ("hardware_virtualisation", []),
        ],
    )
    def test_it_has(self, seen, feature, expected):
        assert seen[feature] == expected

    def test_its_clock_is_right(self, seen):
        assert seen["window"][0] - 1 <= seen["clock"] <= seen["window"][1] + 1


class TestAKernelForRealTasks:
    @pytest.fixture(scope="class")
    def seen(self, shared_space):
        run = shared_space.run(["python3", "-Sc", (CHECKS / "kernel.py").read_text()], DEBIAN)
        return json.loads(run.ok().out)

    @pytest.mark.parametrize(
        ("feature", "expected"),
        [
            ("fuse", 26),
            ("tun", ["lo", "own"]),
            ("for_everyone", ["666", "666"]),
            ("loop", "y\n"),
            ("landlock", errno.EACCES),
            ("bridge_veth_and_rules", ["from", "all", "fwmark", "0x7", "lookup", "9", "1"]),
            ("bpf", True),
            ("io_uring", True),
            ("io_accounting", True),
            ("watches", 8300),
            ("stack_protector", True),
        ],
    )
    def test_it_has(self, seen, feature, expected):
        assert seen[feature] == expected

    def test_the_tasks_limits_are_where_runtimes_look_for_them(self, seen):
        quota, period, memory, processes = map(int, seen["limits"])
        assert quota == period
        assert 450 * MIB < memory < 512 * MIB
        assert 900 < processes < 1024


def test_the_image_never_changes_and_writes_are_thrown_away(space):
    spoil = "echo mine >/etc/passwd; blockdev --setrw /dev/vda; echo x >/dev/vda || echo refused"
    first = space.run(f"{spoil}; cat /etc/passwd; head -c 16 /dev/hwrng | md5sum").ok()
    second = space.run("head -c 5 /etc/passwd; head -c 16 /dev/hwrng | md5sum").ok()
    assert first.out.startswith("refused\nmine\n")
    assert second.out.startswith("root:")
    assert first.out[-36:] != second.out[-36:]


def test_memory_past_4_gib_works_and_is_taken_only_as_it_is_touched(space):
    script = """
        echo idle; read x
        head -c 100m /dev/zero >/dev/shm/touched; echo touched; read x
        awk '/MemTotal/ {print $2}' /proc/meminfo; nproc
        awk '/^Node/ {zone = $NF} zone == "Normal" && /pages free|managed/ {print $NF}' \
            /proc/zoneinfo
    """
    with space.start(script, "[machine]\ncpus = 4\nmemory = 6G", ["-i", "--cold"]) as process:
        read_until(process.stdout, b"idle\n")
        idle, _ = resident(helper_of(process))
        process.stdin.write(b"\n")
        read_until(process.stdout, b"touched\n")
        touched, own = resident(helper_of(process))
        total, cpus, high_free, high_pages = map(int, space.finish(process).ok().out.split())
    assert (total > 5.8 * 2**20, cpus) == (True, 4)
    assert (high_pages - high_free) * 4096 >= 100 * MIB
    assert idle < 300 * MIB
    assert 90 * MIB < touched - idle < 150 * MIB
    assert own <= 2 * MIB


def test_a_kernel_panic_is_a_guest_crash_with_the_last_lines(space):
    run = space.run("echo before; sleep 1; echo c >/proc/sysrq-trigger")
    assert run.ending == (125, "guest_crash", "host")
    assert run.out == "before\n"
    panic = "Kernel panic - not syncing: sysrq triggered crash"
    assert panic in run.err
    assert any(panic in line for line in run.result["kernel_log"])
    assert run.audit[-1]["kernel_log"] == run.result["kernel_log"]


@pytest.mark.parametrize("command", ["poweroff", "reboot"])
def test_a_guest_that_shuts_itself_down_does_not_hang_the_run(space, command):
    assert space.run([command, "-f"]).ending == (125, "guest_crash", "host")


def test_the_kernel_gets_the_command_line_that_the_log_names(space):
    run = space.run(["cat", "/proc/cmdline"], flags=["--cold"]).ok()
    assert run.out == run.audit[0]["kernel"]["command_line"] + "\n"


@pytest.mark.skipif(ON_ARM64, reason="only a PC has one")
def test_the_kernel_finds_no_pic_to_set_up(space):
    assert "Using NULL legacy PIC" in space.run(["dmesg"]).ok().out
