"""A command's streams, flags and exit status."""

import hashlib
import os
import random
import signal
import subprocess
import termios

import pytest

from harness import MIB, PATIENCE, on_terminal, read_until, resize


def test_stdout_and_stderr_stay_apart_and_byte_exact(space):
    data = random.Random(1).randbytes(MIB) + b"\r\n\0\x1b[2J"
    run = space.run("cat >/in; cat /in; cat /in /in >&2; exit 7", flags=["-i"], input=data)
    assert run.ending == (7, "exited", "guest")
    assert run.stdout == data
    assert run.stderr == data + data


def test_48_mib_of_stdin_arrive_whole(space):
    data = random.Random(2).randbytes(48 * MIB)
    run = space.run(["md5sum"], flags=["-i"], input=data).ok()
    assert run.out.split()[0] == hashlib.md5(data).hexdigest()


def test_without_flags_the_task_gets_no_stdin_and_no_host_variable(space):
    space.env |= {"API_KEY": "hunter2", "https_proxy": "http://proxy.example.com"}
    with space.write("stdin", "for the next command").open() as stdin:
        run = space.run("cat; id -u; pwd; env | cut -d= -f1 | sort", stdin=stdin).ok()
        assert stdin.read() == "for the next command"
    assert run.out.split() == ["0", "/", "HOME", "HOSTNAME", "LANG", "PATH", "PWD", "SHLVL"]


def test_a_closed_stdin_is_an_empty_one(space):
    closed = ["sh", "-c", 'exec "$@" <&-', "sh"]
    assert space.run(["wc", "-c"], flags=["-i"], wrapper=closed).ok().out == "0\n"


def test_user_folder_variables_and_arguments_reach_the_task(space):
    space.env["PASSED"] = "from the host"
    flags = ["-u", "nobody", "-w", "/new/folder", "-e", "A=b=c d", "-ePASSED", "--env=UNSET"]
    script = 'id; pwd; touch file; printf "[%s]" "$A" "$PASSED" "${UNSET-no}" "$@" >/dev/stdout'
    run = space.run(["sh", "-c", script, "sh", "", "$(x) 'y'\n", "x" * 100000], flags=flags).ok()
    assert run.out == (
        "uid=65534(nobody) gid=65534(nogroup) groups=65534(nogroup)\n/new/folder\n"
        f"[b=c d][from the host][no][][$(x) 'y'\n][{'x' * 100000}]"
    )


def test_with_no_command_the_images_own_runs(space):
    assert space.run([], flags=["-i"], input=b"echo $0").ok().out == "/bin/sh\n"


@pytest.mark.parametrize(
    ("task", "flags", "ending", "words"),
    [
        (["no-such-program"], [], (127, "exited", "guest"), "no-such-program: command not found"),
        (["/etc/passwd"], [], (126, "exited", "guest"), "Permission denied"),
        (["true"], ["-u", "dev"], (125, "error", "guest"), "no user named dev"),
        ("kill -SEGV $$", [], (139, "signaled", "guest"), ""),
        ("exit 124", ["--timeout", "10m"], (124, "exited", "guest"), ""),
    ],
)
def test_the_result_says_how_it_ended(space, task, flags, ending, words):
    run = space.run(task, flags=flags)
    assert run.ending == ending
    assert words in run.err
    assert run.out == ""


def test_signals_reach_the_task(space):
    names = ["USR1", "USR2", "HUP"]
    traps = "".join(f"trap 'echo {name}' {name}; " for name in names)
    with space.start(traps + "echo ready; while :; do sleep 1; done") as process:
        read_until(process.stdout, b"ready\n")
        for name in names:
            process.send_signal(signal.Signals["SIG" + name])
            read_until(process.stdout, name.encode() + b"\n")
        process.terminate()
        run = space.finish(process)
    assert run.ending == (143, "signaled", "guest")
    assert run.result["signal"] == 15


def test_a_terminal_carries_its_size_its_keys_and_is_restored(space):
    script = "stty size; read line; trap 'stty size' WINCH; echo got $line"
    script += "; while sleep 1; do :; done"
    with on_terminal(space, space.command(script, flags=["-it"]), 31, 101) as (process, terminal):
        before = termios.tcgetattr(terminal)
        assert read_until(terminal, b"\n") == b"31 101\r\n"
        assert not termios.tcgetattr(terminal)[3] & termios.ICANON
        os.write(terminal, b"wordx\x7f\r")
        read_until(terminal, b"got word\r\n")
        resize(terminal, 40, 120)
        read_until(terminal, b"40 120\r\n")
        os.write(terminal, b"\x03")
        assert process.wait(PATIENCE) == 130
        assert termios.tcgetattr(terminal) == before


def test_a_closed_stdout_ends_the_task_as_in_a_pipeline(space):
    with space.start(["yes"]) as process:
        head = subprocess.run(["head", "-1"], stdin=process.stdout, capture_output=True)
        process.stdout.close()
        assert (head.stdout, process.wait(PATIENCE)) == (b"y\n", 141)


def test_output_that_cannot_be_written_is_not_a_success(space):
    with open("/dev/full", "wb") as full:
        run = space.run(["echo", "lost"], stdout=full)
    assert run.ending == (125, "error", "host")
    assert "cannot write the command's stdout: No space left" in run.err
