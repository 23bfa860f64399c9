"""The client, on real guests."""

import errno
import signal
import sys
from pathlib import Path

import anyio
import pytest

from cordon_vm import (
    AsyncSandbox,
    CommandFailed,
    CordonError,
    CordonNotFound,
    Group,
    NoSuchUser,
    Program,
    Sandbox,
    SandboxEnded,
    Tripwire,
)
from guests import listed, on_host
from harness import MIB, ROOT, read_audit, wait_for


@pytest.fixture(scope="module")
def box():
    with Sandbox(labels={"suite": "a=b"}) as box:
        yield box


def policy(folder, text, name="policy.ini"):
    (folder / name).write_text(text)
    return folder / name


def is_asleep(box, seconds):
    return f"sleep {seconds}" in box.exec(["ps"]).text


def test_a_commands_streams_and_ending_come_back_as_they_are(box):
    result = box.exec(r"printf 'out\377'; cat >&2; exit 124", input=b"\0in")
    assert (result.stdout, result.stderr, result.text) == (b"out\xff", b"\0in", "out\ufffd")
    assert (result.outcome, result.exit_code, result.ok) == ("exited", 124, False)
    assert result.record["labels"] == {"suite": "a=b"}
    with pytest.raises(CommandFailed, match="status 124"):
        result.check()
    killed = box.exec("kill -TERM $$")
    assert (killed.outcome, killed.exit_code) == ("signaled", 143)
    missing = box.exec(["--no-such-program"])
    assert (missing.exit_code, missing.stderr) == (127, b"")
    assert "not found" in missing.reason


def test_words_variables_the_folder_and_the_user_reach_the_command(box):
    words = ["sh", "-c", 'printf "%s|" "$1" "$A" "$PWD" "$(id -u)"', "sh", "$x 'é\udcff"]
    result = box.exec(words, env={"A": "b=\n"}, cwd="/tmp", user="nobody")
    assert result.stdout == "$x 'é".encode() + b"\xff|b=\n|/tmp|65534|"
    assert box.exec(["id", "-u"], user=0).text == "0\n"
    with pytest.raises(NoSuchUser, match="stranger"):
        box.exec(["id"], user="stranger")


@pytest.mark.parametrize(
    ("command", "options", "complaint"),
    [
        ([], {}, "empty"),
        (["a\0"], {}, "null byte"),
        ("true", {"env": {"A=B": ""}}, "name"),
        ("true", {"cwd": "tmp"}, "absolute"),
        ("true", {"user": ""}, "empty"),
        ("true", {"timeout": 0}, "above 0"),
        ("true", {"timeout": float("nan")}, "above 0"),
        ("true", {"timeot": 1}, "timeot"),
    ],
)
def test_a_malformed_command_is_refused(box, command, options, complaint):
    with pytest.raises((ValueError, TypeError), match=complaint):
        box.exec(command, **options)


def test_output_past_the_limit_loses_its_start_and_says_so(box):
    result = box.exec("seq 100000; echo short >&2", limit=13)
    assert (result.stdout, result.stderr, result.truncated) == (
        b"99999\n100000\n",
        b"short\n",
        True,
    )
    assert not box.exec("echo 123", limit=4).truncated


def test_a_command_may_ignore_its_input_or_echo_more_than_any_buffer_holds(box):
    data = bytes(range(256)) * (3 * MIB // 256)
    assert box.exec(["true"], input=data).ok
    assert box.exec(["cat"], input=data).stdout == data


def test_a_time_limit_ends_the_command_and_not_the_sandbox(box):
    result = box.exec("sleep 9991", timeout=0.5)
    assert (result.outcome, result.exit_code) == ("timeout", 124)
    wait_for(lambda: not is_asleep(box, 9991))


def test_a_stream_is_a_conversation_and_takes_signals(box):
    script = "trap 'exit 7' USR1; read a; echo $a; read b; echo $b >&2; cat; sleep 9992 & wait"
    with box.stream(script, stdin=True) as process:
        chunks = iter(process)
        process.write("one\n")
        assert next(chunks) == ("stdout", b"one\n")
        process.write(b"two\n")
        assert next(chunks) == ("stderr", b"two\n")
        process.close_stdin()
        wait_for(lambda: "sleep 9992\n" in box.exec(["ps"]).text)
        process.signal(signal.SIGUSR1)
        assert process.wait().exit_code == 7


def test_an_unread_stream_holds_up_no_other_and_leaving_it_kills_its_tree(box):
    with box.stream("setsid sleep 9993 & yes") as process:
        assert next(iter(process)).data.startswith(b"y")
        assert box.exec("head -c 3000000 /dev/zero").stdout == bytes(3000000)
        assert is_asleep(box, 9993)
    wait_for(lambda: not is_asleep(box, 9993))


def test_files_are_read_and_written_with_a_users_rights(box):
    name = "/tmp/new folder/-a: Permission denied\n"
    box.write_file(name, b"\0\xff\r\n", user="nobody")
    assert box.read_file(name, limit=4) == b"\0\xff\r\n"
    assert box.exec(["stat", "-c", "%U", name]).text == "nobody\n"
    box.write_file("-relative", "é")
    assert box.read_file("/-relative") == "é".encode()
    box.exec("mkfifo /tmp/fifo; echo secret >/root/secret").check()
    for number, attempt in [
        (errno.EFBIG, lambda: box.read_file(name, limit=3)),
        (errno.ENOENT, lambda: box.read_file(name + "x")),
        (errno.EACCES, lambda: box.read_file("/root/secret", user="nobody")),
        (errno.EISDIR, lambda: box.read_file("/tmp")),
        (errno.EINVAL, lambda: box.read_file("/tmp/fifo")),
        (errno.EACCES, lambda: box.write_file("/etc/a/b", "", user="nobody")),
        (errno.EISDIR, lambda: box.write_file("/tmp", "")),
        (errno.ENOTDIR, lambda: box.write_file("/etc/passwd/a/b", "")),
    ]:
        with pytest.raises(OSError) as raised:
            attempt()
        assert raised.value.errno == number


def test_folders_are_copied_both_ways(box, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a:b").mkdir()
    Path("a:b/file").write_text("content")
    assert box.copy_in("a:b", "/copied", owner="nobody")["files"] == 1
    assert box.exec("stat -c %U /copied/file").text == "nobody\n"
    box.copy_out("/copied", "-back")
    assert Path("-back/file").read_text() == "content"
    with pytest.raises(CordonError, match="size"):
        box.copy_out("/bin/busybox", "big", limit=4096)


def test_a_paused_sandbox_refuses_and_is_not_taken_for_dead(box):
    box.pause()
    try:
        with pytest.raises(CordonError, match="paused") as raised:
            box.exec("true")
    finally:
        box.resume()
    assert not isinstance(raised.value, SandboxEnded)
    box.spawn("echo detached")
    wait_for(lambda: "detached" in box.logs())


def test_a_spawned_command_is_read_waited_for_and_killed(box):
    job = box.spawn("echo one; until [ -e /tmp/go ]; do sleep 0.1; done; echo two >&2; exit 3")
    wait_for(lambda: job.read() == b"one\n")
    with pytest.raises(TimeoutError):
        job.wait(timeout=0.1)
    box.write_file("/tmp/go", "")
    result = Sandbox.connect(box.name).job(int(job)).wait()
    assert (result.exit_code, result.text, job.read()) == (3, "one\ntwo\n", b"two\n")
    flood = box.spawn("seq 100000").wait()
    assert (len(flood.stdout), flood.truncated, flood.text[-7:]) == (MIB // 4, True, "100000\n")
    tree = box.spawn("setsid sleep 9993 & wait")
    wait_for(lambda: is_asleep(box, 9993))
    tree.kill()
    assert (tree.wait().outcome, is_asleep(box, 9993)) == ("signaled", False)
    with pytest.raises(CordonError, match="not among"):
        box.job(9999).poll()


def test_a_command_can_have_a_terminal(box):
    assert box.exec("stty size", tty=True, size=(30, 101)).text == "30 101\r\n"


def test_a_sandbox_is_shaped_with_no_policy_and_expires():
    value = 'a\n"b\\n #\r$c '
    with Sandbox(memory="96M", cpus=2, env={"GIVEN": value}) as box:
        assert box.exec('nproc; printf %s "$GIVEN"').text == f"2\n{value}"
        assert box.entry["memory"] == 96 * MIB
        box.expire(4)
        box.expire(None)
        assert box.exec("sleep 5").ok
        box.expire(0.1)
        assert box.wait()["outcome"] == "timeout"


@pytest.mark.anyio
async def test_asynchronous_commands_run_side_by_side_and_cancelling_kills(box):
    other = await AsyncSandbox.connect(box.name)
    await other.exec("mkdir /tmp/met")
    met = []

    async def meet(number):
        script = f"cd /tmp/met; touch {number}; until [ $(ls | wc -l) = 5 ]; do sleep 0.2; done"
        met.append((await other.exec(script)).ok)

    async with other, anyio.create_task_group() as sleeper:
        sleeper.start_soon(other.exec, ["sleep", "9994"])
        async with anyio.create_task_group() as tasks:
            for number in range(5):
                tasks.start_soon(meet, number)
        wait_for(lambda: is_asleep(box, 9994))
        sleeper.cancel_scope.cancel()
    assert met == [True] * 5
    wait_for(lambda: not is_asleep(box, 9994))


def test_inputs_go_in_outputs_come_out_and_a_lost_one_is_an_error(tmp_path):
    (tmp_path / "source").mkdir()
    (tmp_path / "source/file").write_text("given")
    file = policy(tmp_path, "[input in]\npath = /in\n[output out]\npath = /out\nsize = 1K")
    given = {"inputs": {"in": tmp_path / "source"}}
    with Sandbox(file, outputs={"out": tmp_path / "out"}, **given) as box:
        box.exec("cp /in/file /out").check()
    assert (tmp_path / "out/file").read_text() == "given"
    assert (box.result["outcome"], box.name in listed()) == ("stopped", False)
    with pytest.raises(SandboxEnded, match="stopped"):
        box.exec("true")
    lossy = Sandbox(file, outputs={"out": tmp_path / "lost"}, **given)
    with pytest.raises(CordonError, match=r"\[output out\] is incomplete"), lossy:
        lossy.exec("seq 9999 >/out/file").check()


def test_members_of_a_group_talk_switch_their_rules_and_see_their_own_events(tmp_path):
    rule = "[egress mirror]\nhost = mirror.test\nstart = closed\n"
    files = [policy(tmp_path, f"[link net]\n{rule}", f"{name}.ini") for name in ("web", "client")]
    with Group(files) as group:
        web, client = group.members.values()
        web.spawn("echo served >/tmp/index.html; httpd -f -h /tmp")
        wait_for(lambda: client.exec("wget -qO- http://web").text == "served\n")
        events = client.audit_events(follow=True)
        client.open_egress("mirror")
        assert next(event for event in events if event["event"] == "egress")["open"] is True
        client.close_egress("mirror")
        with pytest.raises(CordonError, match=r"no \[egress other\]"):
            client.open_egress("other")
    rest = list(events)
    assert [event["open"] for event in rest if event["event"] == "egress"] == [False]
    assert rest[-1]["hash"] == client.result["audit_hash"]
    assert [event["event"] for event in web.audit_events()][:3] == ["start", "boot", "exec"]
    assert not any(event["event"] == "egress" for event in web.audit_events())
    assert read_audit(web.audit_log) and not {web.name, client.name} & listed().keys()


def test_running_out_of_memory_is_the_commands_and_a_crash_the_sandboxes(tmp_path):
    with Sandbox(policy(tmp_path, "[machine]\nmemory = 96M")) as box:
        result = box.exec("dd if=/dev/zero of=/dev/null bs=200M count=1")
        assert (result.outcome, result.exit_code) == ("out_of_memory", 137)
        for command in ("reboot -f", "true"):
            with pytest.raises(SandboxEnded, match=str(box.audit_log)) as raised:
                box.exec(command)
            assert raised.value.outcome == "guest_crash"
    assert box.name not in listed()


def test_a_tripwire_is_an_error_of_its_own(tmp_path):
    file = policy(tmp_path, "[canary answers]\npath = /srv/answers.json")
    with Sandbox(file) as box, pytest.raises(Tripwire, match="answers") as raised:
        box.read_file("/srv/answers.json")
    assert raised.value.result["outcome"] == "tripwire"


def test_a_killed_sandbox_says_so_and_is_not_mistaken_for_the_next_of_its_name():
    with Sandbox(name="reused") as first:
        with first.stream("echo up; sleep 9999") as process:
            next(iter(process))
            on_host("kill", "-KILL", str(first.entry["pid"]))
            wait_for(lambda: listed()["reused"]["state"] == "gone")
            second = Sandbox(name="reused").start()
            with pytest.raises(SandboxEnded, match="killed"):
                process.wait()
        assert list(first.audit_events(follow=True))[-1]["event"] == "exec"
    with second:
        assert second.exec("echo alive").text == "alive\n"


def test_what_cordon_refuses_is_said_in_its_words(tmp_path):
    with pytest.raises(CordonError, match=r"policy\.ini:2.*memory"):
        Sandbox(policy(tmp_path, "[machine]\nmemry = 1G")).start()
    with pytest.raises(CordonError, match="no sandbox named nobody"):
        Sandbox.connect("nobody")
    with pytest.raises(CordonError, match="not been started"):
        Sandbox().exec("true")
    with pytest.raises(TypeError, match="imag"):
        Sandbox(imag="x")


def test_the_program_is_found_by_its_setting_or_its_absence_explained(tmp_path):
    path = Program().path
    assert Program(env={"PATH": str(tmp_path), "CORDON_PROGRAM": path}).path == path
    with pytest.raises(CordonNotFound, match=r"`make.*CORDON_PROGRAM"):
        Program(env={"PATH": str(tmp_path)})


def test_the_manuals_first_example_runs_beside_the_control_socket():
    """Elsewhere, on a machine without KVM, the client is outside the emulated host."""
    example = (ROOT / "docs/python.md").read_text().split("```python\n")[1].split("```")[0]
    check = "import threading; print([thread.name for thread in threading.enumerate()])"
    printed = on_host(sys.executable, "-c", example + check).splitlines()
    assert printed == ["one", "two", "first", "['MainThread', 'cordon']"]
