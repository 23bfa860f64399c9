"""An entry point, and a service's command, is PID 1."""

import json
import os
import signal

import pytest

import boxes
from harness import on_terminal, read_until, wait_for

AS_ENTRY_POINT = ["--entrypoint", "sh"]


def test_an_entry_point_is_pid_1_and_sees_only_its_own_processes(space):
    script = "echo $$ /proc/[0-9]*; sleep 99 & exit 7"
    run = space.run(["-c", script], flags=AS_ENTRY_POINT)
    assert (run.ending, run.out) == ((7, "exited", "guest"), "1 /proc/1\n")


def test_an_init_system_starts(space):
    inittab = "echo '::sysinit:/bin/sh -c \"echo started >/proc/1/fd/1\"' >/etc/inittab; exec init"
    with space.start(["-c", inittab], flags=AS_ENTRY_POINT) as process:
        read_until(process.stdout, b"started\n")


def test_an_images_own_command_is_too(space):
    assert space.run([], flags=["-i"], input=b"echo $$").ok().out == "1\n"


def test_a_signal_reaches_its_handler_or_else_ends_it(space):
    script = "trap 'echo caught' USR1; trap '' USR2; echo ready; while :; do sleep 0.1; done"
    with space.start(["-c", script], flags=AS_ENTRY_POINT) as process:
        read_until(process.stdout, b"ready\n")
        process.send_signal(signal.SIGUSR2)
        process.send_signal(signal.SIGUSR1)
        read_until(process.stdout, b"caught\n")
        process.send_signal(signal.SIGTERM)
        assert space.finish(process).ending == (143, "signaled", "guest")


def test_it_ends_when_its_reader_leaves(space):
    with space.start(["-c", "while :; do echo y; done"], flags=AS_ENTRY_POINT) as process:
        read_until(process.stdout, b"y\n")
        process.stdout.close()
        process.stdout = None
        assert space.finish(process).ending == (141, "signaled", "guest")


def test_ctrl_c_on_its_terminal_ends_it(space):
    command = space.command(["-c", "echo ready; exec sleep 999"], flags=[*AS_ENTRY_POINT, "-it"])
    with on_terminal(space, command, 24, 80) as (process, terminal):
        read_until(terminal, b"ready")
        os.write(terminal, b"\x03")
        assert space.finish(process).ending == (130, "signaled", "guest")


def serve(box, *words, detach=True, **service):
    request = {"version": 1, "request": "exec", "argv": words, "detach": detach, "service": service}
    with box.connect() as connection:
        connection.sendall(json.dumps(request).encode() + b"\n")
        return json.loads(connection.makefile().readline())


def status_of_job(box, answer):
    ends = wait_for(lambda: [end for end in box.records("exit") if end["job"] == answer["job"]])
    return ends[0]["exit_code"]


UNTIL_TOLD = "while [ ! -e /end ]; do sleep 0.1; done; rm /end; exit 3"
FIRST = "cat /proc/1/comm"
LOOK = f"{FIRST}; ps -o args | grep -E '^(/bin/sleep 400|.kthreadd)' || :"


class TestServices:
    @pytest.fixture(scope="class")
    def box(self, shared_space):
        return boxes.start(shared_space)

    def test_later_commands_see_its_processes_which_end_with_it(self, box):
        answer = serve(box, "sh", "-c", f"/bin/sleep 4001 & {UNTIL_TOLD}")
        assert box.out(LOOK) == "sh\n/bin/sleep 4001\n"
        assert "has a PID 1 already" in serve(box, "true")["error"]
        box.exec("touch /end")
        assert status_of_job(box, answer) == 3
        assert box.out(LOOK) == "init\n[kthreadd]\n"

    def test_a_time_limit_ends_a_later_commands_tree_alone(self, box):
        answer = serve(box, "sh", "-c", UNTIL_TOLD)
        assert box.exec("setsid /bin/sleep 4002 & sleep 999", "--timeout", "2").status == 124
        assert box.out(LOOK) == "sh\n"
        box.exec("touch /end")
        assert status_of_job(box, answer) == 3

    def test_with_init_orphans_are_reaped_and_signals_passed_on(self, box):
        answer = serve(box, "/bin/sleep", "999", init=True)
        box.out("/bin/sleep 0.1 >/dev/null 2>&1 &")
        wait_for(lambda: box.out("ps -o comm | grep -c sleep") == "1\n")
        assert box.out(FIRST) == "cordon-init\n"
        box.exec("kill 1")
        assert status_of_job(box, answer) == 143

    @pytest.mark.parametrize(
        ("ending", "settings", "lives", "status"),
        [
            ("exit 0", {"restart": "always", "restarts": 1}, 2, 0),
            ("exit 5", {"restart": "on-failure", "restarts": 1}, 2, 5),
            ("test $(wc -l <$0) = 3", {"restart": "on-failure"}, 3, 0),
        ],
    )
    def test_it_is_pid_1_after_each_restart(self, box, ending, settings, lives, status):
        answer = serve(box, "sh", "-c", f"echo $$ >>$0; {ending}", "/lives", **settings)
        assert status_of_job(box, answer) == status
        assert box.out("cat /lives; rm /lives") == "1\n" * lives

    @pytest.mark.parametrize("settings", [{}, {"init": True}, {"restart": "always"}])
    def test_a_missing_program_is_an_error_at_once(self, box, settings):
        assert "nothing: command not found" in serve(box, "nothing", **settings)["error"]

    @pytest.mark.parametrize(
        ("settings", "message"),
        [
            ({"detach": False}, "must be detached"),
            ({"privileged": True}, "`service` is malformed"),
            ({"restart": "often"}, "write always or on-failure"),
            ({"pids": -2}, "cannot be negative"),
            ({"ulimits": {"files": [1, 1]}}, "no ulimit files"),
            ({"ulimits": {"nofile": [-1, 9]}}, "not above the hard one"),
            ({"cap_drop": ["FLY"]}, "no capability FLY"),
            ({"groups": [5]}, "`groups` takes"),
            ({"groups": ["wheel"]}, "no group named wheel"),
        ],
    )
    def test_a_wrong_setting_is_refused_and_changes_nothing(self, box, settings, message):
        assert message in serve(box, "true", **settings)["error"]
        assert box.out("id -G") == "0\n"

    def test_settling_waits_for_work_and_no_longer_than_its_bound(self, box):
        work = "timeout 3 sh -c 'while :; do :; done'; touch /settled"
        settle = "/dev/cordon-init settle"
        assert box.out(f"({work}) 2>&- & {settle} 300; ls /settled") == "/settled\n"
        box.out(f"yes >/dev/null & {settle} 1; kill $!")

    def test_later_commands_have_its_limits_and_privileges(self, box):
        settings = {"ulimits": {"nofile": [99, 199], "core": [-1, -1]}, "groups": ["tty", "77"]}
        settings |= {"cap_drop": ["all"], "cap_add": ["CAP_KILL"], "no_new_privileges": True}
        assert serve(box, "sleep", "999", pids=20, **settings)["ok"]
        script = """
            ulimit -Sn; ulimit -Hn; ulimit -c; id -G; cat /sys/fs/cgroup/pids.max
            awk '/CapEff|NoNewPrivs/ {print $2}' /proc/1/status /proc/self/status
        """
        privileges = ["0000000000000020", "1"] * 2
        assert box.out(script).splitlines() == [
            "99",
            "199",
            "unlimited",
            "0 5 77",
            "20",
            *privileges,
        ]
