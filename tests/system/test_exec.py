"""Commands in a sandbox that lasts."""

import hashlib
import json
import os
import signal
import time
from contextlib import ExitStack

import pytest

import boxes
from harness import MIB, PATIENCE, on_terminal, read_until, resize, wait_for


class TestOneSandbox:
    @pytest.fixture(scope="class")
    def box(self, shared_space):
        return boxes.start(shared_space)

    def test_files_last_from_one_command_to_the_next(self, box):
        box.out("echo kept >/file")
        assert box.out("cat /file") == "kept\n"

    def test_each_has_its_own_user_folder_and_variables(self, box):
        script = "id -u; pwd; echo ${ONE-unset}"
        assert box.out(script, "-u", "nobody", "-w", "/tmp", "-e", "ONE=1") == "65534\n/tmp\n1\n"
        assert box.out(script) == "0\n/\nunset\n"

    def test_arguments_and_variables_arrive_byte_for_byte(self, box):
        words = ["sh", "-c", 'printf "%s|" "$V" "$@"', "sh", b"\xff\n", "", "é\\", "-x"]
        assert box.exec(words, "-e", b"V=\xfe").ok().stdout == b"\xfe|\xff\n||\xc3\xa9\\|-x|"

    def test_flags_after_the_command_are_the_commands(self, box):
        run = box.space.cordon("exec", box.name, "-e", "A=1", "echo", "-n", "--result")
        assert run.ok().out == "--result"

    @pytest.mark.parametrize(
        ("task", "ending"),
        [
            ("exit 124", (124, "exited", "guest")),
            ("kill -SEGV $$", (139, "signaled", "guest")),
            (["missing"], (127, "exited", "guest")),
            (["/etc"], (126, "exited", "guest")),
        ],
        ids=str,
    )
    def test_the_result_says_how_it_ended(self, box, task, ending):
        run = box.exec(task)
        assert run.ending == ending
        assert run.audit[-1]["hash"] == run.result["audit_hash"]
        assert [(record["event"], record["job"]) for record in run.audit[-2:]] == [
            ("exec", run.result["job"]),
            ("exit", run.result["job"]),
        ]

    def test_32_at_once_keep_their_streams_apart(self, box):
        script = "touch /up$0; until [ -e /go ]; do sleep 1; done; cat; seq $0 9999 >&2; exit $0"
        with ExitStack() as stack:
            execs = [
                stack.enter_context(box.spawn(["sh", "-c", script, str(n)], "-i"))
                for n in range(32)
            ]
            wait_for(lambda: len(box.out("echo /up*").split()) == 32)
            box.out("touch /go")
            for number, process in enumerate(execs):
                given = f"{number}\n".encode() * 20000
                lines = "".join(f"{line}\n" for line in range(number, 10000)).encode()
                assert process.communicate(given, PATIENCE) == (given, lines)
                assert process.returncode == number

    def test_100_mebibytes_go_in_by_stdin_and_out_by_stdout(self, box):
        given = os.urandom(MIB) * 100
        box.exec("cat >/big", "-i", input=given).ok()
        returned = box.exec("cat /big; rm /big").ok().stdout
        assert hashlib.sha256(returned).digest() == hashlib.sha256(given).digest()

    def test_stdin_is_not_read_unless_asked_for(self, box):
        with box.space.write("given", "unread").open() as given:
            assert box.exec("cat", stdin=given).ok().out == ""
            assert box.exec("cat", "-i", stdin=given).ok().out == "unread"

    def test_a_background_child_does_not_hold_its_command_and_lives_on(self, box):
        child = "(until [ -e /asked ]; do echo noise; sleep 1; done; touch /lived) &"
        assert box.out(f"{child} echo ok").replace("noise\n", "") == "ok\n"
        box.out("sleep 2; touch /asked; until [ -e /lived ]; do sleep 1; done")

    def test_a_commands_cgroup_goes_with_its_last_child(self, box):
        task = "sleep 6001 >/dev/null 2>&1 & echo $! $(cut -d : -f 3 /proc/self/cgroup)"
        child, cgroup = box.out(task).split()
        box.out(f"test -d /sys/fs/cgroup{cgroup} && kill {child}")
        box.out(f"while [ -e /proc/{child} ]; do sleep 0.1; done")
        assert box.exec(f"test -d /sys/fs/cgroup{cgroup}").status == 1

    def test_a_time_limit_ends_its_own_tree_and_no_other(self, box):
        box.out("setsid sleep 7001 &")
        with box.spawn(
            "trap '' TERM; setsid sleep 7002 & sleep 7003",
            "-i",
            "--timeout",
            "3",
            "--result",
            "result.json",
        ) as process:
            process.wait(PATIENCE)
            assert box.space.finish(process).ending == (124, "timeout", "host")
        wait_for(lambda: box.out("ps -o args | grep '^sleep 700'") == "sleep 7001\n")

    def test_a_folder_that_is_missing_is_named_and_not_made(self, box):
        run = box.exec("echo ran", "-w", "/wrok")
        assert (run.status, run.out) == (126, "")
        assert "cannot use /wrok as the working folder" in run.err
        assert box.exec("test -e /wrok").status == 1

    def test_a_stdout_that_nobody_reads_holds_up_no_other_command_and_no_time_limit(self, box):
        with box.spawn("yes", "--timeout", "5") as stuck:
            read_until(stuck.stdout, b"y\n")
            assert box.out("echo free") == "free\n"
            assert stuck.wait(PATIENCE) == 124

    def test_a_closed_stdout_ends_the_command_as_in_a_pipeline(self, box):
        with box.spawn(["yes"]) as process:
            read_until(process.stdout, b"y\n")
            process.stdout.close()
            assert process.wait(PATIENCE) == 128 + signal.SIGPIPE

    def test_the_last_output_is_never_lost(self, box):
        for _ in range(20):
            run = box.exec("seq 9000; printf last; printf words >&2").ok()
            assert (len(run.out), run.out[-9:], run.err) == (43897, "9000\nlast", "words")

    def test_signals_reach_the_command(self, box):
        with box.spawn("trap 'exit 7' USR1; echo up; while :; do sleep 1; done") as process:
            read_until(process.stdout, b"up\n")
            process.send_signal(signal.SIGUSR1)
            assert process.wait(PATIENCE) == 7

    def test_a_killed_client_takes_its_command_along(self, box):
        with box.spawn("setsid sleep 8001 & echo up; sleep 8002") as process:
            read_until(process.stdout, b"up\n")
        wait_for(lambda: box.out("ps -o args | grep -c '^sleep 800' || :") == "0\n")
        assert "its client left" in [record["reason"] for record in box.records("exit")]

    def test_a_killed_client_takes_the_children_of_a_command_that_has_just_ended(self, box):
        supervisor = box.entry["pid"]

        def kill_before_the_end_is_told():
            with box.spawn("setsid sleep 8003 & echo up; sleep 0.5") as process:
                read_until(process.stdout, b"up\n")
                os.kill(supervisor, signal.SIGSTOP)
                time.sleep(2)
            os.kill(supervisor, signal.SIGCONT)
            box.out("true")
            in_time = box.records("exit")[-2]["reason"] == "its client left"
            if not in_time:
                box.out("killall sleep")
            return in_time

        wait_for(kill_before_the_end_is_told)
        wait_for(lambda: box.out("ps -o args | grep -c '^sleep 800' || :") == "0\n")

    def test_a_terminal_gives_a_real_shell(self, box):
        with on_terminal(box.space, box.command(["sh"], "-it"), 30, 100) as (process, terminal):
            read_until(terminal, b"# ")
            os.write(terminal, b"stty size; cat\n")
            read_until(terminal, b"30 100\r\n")
            os.write(terminal, b"typed\n")
            read_until(terminal, b"typed\r\ntyped\r\n")
            resize(terminal, 40, 120)
            os.write(terminal, b"\x03")
            read_until(terminal, b"# ")
            os.write(terminal, b"until stty size | grep 40; do sleep 1; done; exit 5\n")
            read_until(terminal, b"40 120\r\n")
            assert process.wait(PATIENCE) == 5

    def test_a_detached_command_prints_to_the_log_with_its_escapes_made_harmless(self, box):
        script = r"printf 'out\033[2J\n'; echo err >&2; sleep 9999"
        with box.space.spawn([box.space.program, "logs", "-f", box.name]) as follower:
            assert box.space.call(box.command(script, "-d")).ok().out == ""
            read_until(follower.stdout, b"err\n")
        box.space.call(box.command(["missing"], "-d"))
        wait_for(lambda: "missing: command not found" in box.space.cordon("logs", box.name).out)
        assert "out\\x1b[2J\n" in box.space.cordon("logs", box.name).out
        assert {"text": "err"} in map(
            json.loads, box.space.cordon("logs", "--json", box.name).out.splitlines()
        )

    def test_the_log_keeps_only_its_end(self, box):
        script = "yes 0123456789012345678901234567890123456789 | head -n 120000; echo the end"
        box.space.call(box.command(script, "-d")).ok()
        job = box.records("exec")[-1]["job"]
        wait_for(lambda: job in [record["job"] for record in box.records("exit")])
        kept = box.space.cordon("logs", box.name).ok().stdout
        assert (MIB < len(kept) < 2.2 * MIB, kept[-8:]) == (True, b"the end\n")


def test_running_out_of_memory_ends_the_command_and_not_the_sandbox(space):
    box = boxes.start(space, "[machine]\nmemory = 96M\n[limits]\noutput = 10B")
    assert box.exec(["tail", "/dev/zero"]).ending == (137, "out_of_memory", "guest")
    cut = box.exec("seq 100").ok()
    assert (cut.out, cut.result["output_cut"]) == ("1\n2\n3\n4\n5\n", True)
    assert "raise `output` under [limits]" in cut.err
