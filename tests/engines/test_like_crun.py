"""Each case does something with one runtime, and returns what a user would have seen."""

import hashlib
import os
import random
import re

import pytest

from harness import MIB, PATIENCE, on_terminal, read_until, resize

IDLE = "echo up; while :; do sleep 9999 & wait; done"
DATA = random.Random(7).randbytes(MIB)
CASES = []


def case(expected, long=False):
    def add(function):
        marks = [pytest.mark.long] * long
        CASES.append(pytest.param(function, expected, id=function.__name__, marks=marks))

    return add


@case((7, "layered\nyes given /tmp 1\n", "to stderr\n"))
def run(engine, runtime, space):
    script = "cat /motto; echo $FROM_IMAGE $WORD $PWD $$; echo to stderr >&2; exit 7"
    done = engine.run(runtime, script, variable="WORD=given", folder="/tmp")
    return done.status, done.out, done.err


@case((3, [b"word", b"got", b"word"]))
def terminal(engine, runtime, space):
    script = f"""
        size() {{ until [ "$(stty size 2>&1)" = "$1" ]; do sleep 0.2; done; echo sized; }}
        size '31 101'; read line; echo got $line; size '40 120'
        trap 'exit 3' INT; {IDLE}"""
    command = engine.command(runtime, script, terminal=True, remove=True)
    # ctr ends its lines with a second carriage return.
    with on_terminal(space, command, 31, 101) as (process, keyboard):
        read_until(keyboard, b"sized\r")
        os.write(keyboard, b"word\r")
        echoed = read_until(keyboard, b"got word\r")
        resize(keyboard, 40, 120)
        read_until(keyboard, b"up\r")
        os.write(keyboard, b"\x03")
        return process.wait(PATIENCE), echoed.split()


@case((0, hashlib.md5(DATA).hexdigest()))
def piped_stdin(engine, runtime, space):
    with space.spawn(
        engine.command(runtime, "echo up; md5sum", stdin=True, remove=True)
    ) as process:
        # ctr misses an end of input that comes before the container has started.
        read_until(process.stdout, b"up\n")
        done = space.finish(process, DATA)
    return done.status, done.out[:32]


@case(((4, "shared\nsh\n", "to stderr\n"), 5, ["stopping", "up"]))
def detach_exec_stop_logs(engine, runtime, space):
    script = f"echo shared >/file; trap 'echo stopping >&2; exit 5' TERM; {IDLE}"
    with engine.detached(runtime, script) as name:
        done = engine.exec(name, "cat /file /proc/1/comm; echo to stderr >&2; exit 4")
        engine.stop(name, PATIENCE)
        status = engine.wait(name)
        return (done.status, done.out, done.err), status, sorted(engine.logs(name).split())


@case(137)
def kill(engine, runtime, space):
    with engine.detached(runtime, IDLE) as name:
        engine.kill(name, "KILL")
        return engine.wait(name)


@case(9, long=True)
def only_a_handled_signal_reaches_process_1(engine, runtime, space):
    with engine.detached(runtime, f"trap 'exit 9' USR1; {IDLE}") as name:
        engine.kill(name, "HUP")
        engine.kill(name, "USR1")
        return engine.wait(name)


@case(137, long=True)
def stop_of_one_that_will_not(engine, runtime, space):
    with engine.detached(runtime, IDLE) as name:
        engine.stop(name, 0)
        return engine.wait(name)


@case((143, "parent 1\nup\n"))
def init(engine, runtime, space):
    with engine.detached(runtime, "echo parent $PPID; echo up; exec sleep 9999", init=True) as name:
        engine.stop(name, PATIENCE)
        return engine.wait(name), engine.logs(name)


@case((137, "32M fits\n"))
def memory_limit(engine, runtime, space):
    take = "dd if=/dev/zero of=/dev/null count=1 2>/dev/null bs="
    done = engine.run(runtime, f"{take}32M && echo 32M fits; exec {take}96M", memory=64 * MIB)
    return done.status, done.out


@case((True, ""))
def missing_program(engine, runtime, space):
    done = engine.run(runtime, ["no-such-program"], name=f"missing-{runtime}", remove=False)
    status = done.status
    # Docker's client knows runc's words for it, and not crun's; its daemon knows both.
    if engine.name == "docker" and runtime == "crun":
        status = int(engine("inspect", "--format={{.State.ExitCode}}", "missing-crun").ok().out)
    engine.remove(f"missing-{runtime}")
    assert re.search("no-such-program.*not found", done.err)
    return status == (1 if engine.name == "ctr" else 127), done.out


@case(None, long=True)
def identity_and_limits(engine, runtime, space):
    script = """id; ulimit -n; umask; grep -E '^(Cap|NoNewPrivs)' /proc/self/status
        env | grep -v ^HOSTNAME= | sort; touch /tmp/file /file 2>&1 || :"""
    # ctr cannot name a container, which then has its host's name under crun.
    script += "; hostname" * (engine.name != "ctr")
    settings = {"hostname": "box", "capability": "NET_ADMIN", "descriptors": 300}
    return [
        engine.run(runtime, script, **settings, **more).ok().out
        for more in ({"user": "nobody"}, {"read_only": True})
    ]


@pytest.mark.parametrize(("observe", "expected"), CASES)
def test_cordon_behaves_as_crun_does(engine, space, observe, expected):
    with_crun = observe(engine, "crun", space)
    assert expected in (with_crun, None)
    assert observe(engine, "cordon", space) == with_crun
