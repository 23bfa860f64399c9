"""Memory, CPUs and variables from the command line."""

import pytest

import boxes
from harness import MIB

SHOW = 'printf "[%s]" "$A" "$B" "$C" "$D"'
SECRET = "[egress a]\nhost = a.test\n[secret KEY]\nfrom = env:KEY\negress = a\n"


def test_flags_replace_the_policys_machine_and_stay_under_the_ceiling(space):
    run = space.run("nproc", "[machine]\nmemory = 1G\n", ["--memory", "96m", "--cpus", "2"]).ok()
    assert (run.out, run.audit[0]["machine"]["memory"]) == ("2\n", 96 * MIB)
    space.write("ceiling.ini", "[machine]\nmemory = 512M\ncpus = 1\n")
    for flag in ("--memory=1G", "--cpus=2"):
        assert "above the ceiling" in space.run("true", flags=[flag, "--ceiling=ceiling.ini"]).err
    assert "--memory: 512 has no unit" in space.run("true", flags=["--memory=512"]).err


def test_a_file_of_variables_means_the_same_however_it_was_saved(space):
    text = "\ufeff# note\r\nexport A = a=b#c \r\n\r\n  B='x \\n y' # why\r\nC\r\nD=lost"
    space.write(".env", text)
    space.env["C"] = "mine"
    run = space.run(SHOW, flags=["-e", "D=won", "--env-file", ".env"]).ok()
    assert run.out == "[a=b#c][x \\n y][mine][won]"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("A=hidden".encode("utf-16"), "UTF-16"),
        ('\nA="hidden', ".env:2: a quote is not closed"),
        ("A=hidden # b", "may or may not start a comment"),
        ("A=\u201chidden\u201d", "curly quotes"),
        ("A: hidden", "write NAME=VALUE"),
        ("A=hidden\rB=c", "carriage return"),
        ("A='a' hidden", "after the closing quote"),
    ],
)
def test_a_file_that_could_mean_two_things_is_refused_without_its_values(space, content, cause):
    space.write(".env", content)
    run = space.run("true", flags=["--env-file", ".env"])
    assert (run.status, cause in run.err, "hidden" in run.err) == (125, True, False)


def test_a_sandboxs_variables_reach_every_command_and_fork_and_only_names_are_logged(space):
    space.cordon("start", "--name=box", "--memory=96M", "-e", "A=hidden", "-e", "B=b").ok()
    box = boxes.Box(space, "box")
    twin = boxes.Box(space, space.cordon("fork", "box").ok().out.strip())
    assert twin.out(SHOW, "-e", "B=own") == "[hidden][own][][]"
    [start] = box.records("start")
    assert (start["env_names"], "hidden" in str(start)) == (["A", "B"], False)


def test_a_secrets_value_cannot_be_a_sandboxs_variable(space):
    space.env["KEY"] = "a-made-up-value"
    run = space.cordon("start", *space.chosen(SECRET), "-e", "KEY")
    assert (run.status, "[secret KEY]" in run.err, boxes.listed(space)) == (125, True, [])
