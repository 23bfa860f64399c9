"""What a build does before any step, with no guest. tests/system/test_build.py has the rest."""

import json
import os

import pytest

from credentials import pem
from harness import OTHER_ARCHITECTURE, OWN_ARCHITECTURE
from images.making import file, layout, tar

PATH = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
BASE = {"Env": ["PATH=/bin", "OLD=old"], "Cmd": ["old"], "Shell": ["/bin/bash", "-ec"]}


def try_build(store, text, *flags):
    store.space.write("context/Dockerfile", text)
    return store.call("build", "--json", *flags, "context", "app")


def build(store, text, *flags):
    return json.loads(try_build(store, text, *flags).ok().out)


def variables(image):
    return dict(variable.split("=", 1) for variable in image["env"])


def add_base(store, name="base", content="base", **settings):
    return store.add(layout(tar(file("file", content)), settings=BASE | settings).archive(), name)


WORDS = {
    "$A ${A}x $UNSET. $": "a.b.c a.b.cx . $",
    r"""'$A' "$A" \$A "\$A\n" a\ b""": r"$A a.b.c $A $A\n a b",
    "${UNSET:-x} ${EMPTY:-x} ${EMPTY-x} ${A:-x} ${UNSET:-${A}}": "x x  a.b.c a.b.c",
    "${UNSET:+x} ${EMPTY:+x} ${EMPTY+x} ${A:+x} ${A:?no}": "  x x a.b.c",
    "${A#*.} ${A##*.} ${A%.*} ${A%%.*} ${A#z}": "b.c c a.b a a.b.c",
    "${A/./-} ${A//./-} ${A/b*/}": "a-b.c a-b-c a.",
    "é ${A}é": "é a.b.cé",
}


def test_variables_are_put_in_as_buildkit_does_it(store):
    lines = [f"ENV W{number} {word}" for number, word in enumerate(WORDS)]
    found = variables(build(store, "\n".join(["FROM scratch", "ARG A=a.b.c EMPTY=", *lines])))
    assert [found[f"W{number}"] for number in range(len(WORDS))] == list(WORDS.values())


def test_an_argument_holds_from_its_line_to_the_end_of_its_stage_and_those_built_on_it(store):
    add_base(store)
    store.space.env["PASSED"] = "own"
    text = """
        ARG NAME=base TOP=top GIVEN=unused
        FROM scratch AS apart
        ARG APART=apart
        FROM ${NAME}:latest AS first
        ENV UNSEEN=$TOP$APART OLD=new BEFORE=$OLD
        ARG TOP GIVEN=default PASSED TARGETARCH
        from FIRST
        ENV SEEN="$TOP $GIVEN $PASSED $TARGETARCH"
        FROM missing AS unused
    """
    flags = ["--build-arg", "GIVEN=a b", "--build-arg", "PASSED"]
    assert variables(
        build(store, text.replace("from FIRST", "from FIRST as x"), *flags, "--target=x")
    ) == {
        "PATH": "/bin",
        "OLD": "new",
        "UNSEEN": "",
        "BEFORE": "old",
        "SEEN": f"top a b own {OWN_ARCHITECTURE}",
    }


@pytest.mark.parametrize(
    ("lines", "entry_point", "command"),
    [
        ("", [], ["old"]),
        ("ENTRYPOINT run $A", ["/bin/bash", "-ec", "run $A"], []),
        ('CMD ["a"]\nENTRYPOINT ["b", "c"]', ["b", "c"], ["a"]),
        ("SHELL [\"sh\"]\nCMD ['a']", [], ["sh", "['a']"]),
        ("CMD []", [], []),
    ],
)
def test_commands_have_both_forms_and_the_bases_shell(store, lines, entry_point, command):
    add_base(store)
    image = build(store, f"FROM base\n{lines}")
    assert (image["entrypoint"], image["cmd"]) == (entry_point, command)


def test_a_health_check_is_kept_replaced_and_turned_off(store):
    check = build(
        store, "FROM scratch\nHEALTHCHECK --interval=1m30s --timeout=0s --retries=2 CMD a b"
    )
    times = {"interval_ms": 90000, "timeout_ms": 0, "start_period_ms": 0}
    assert check["healthcheck"] == {"test": ["CMD-SHELL", "a b"], **times, "retries": 2}
    assert build(store, "FROM app\nUSER 5")["healthcheck"] == check["healthcheck"]
    assert build(store, "FROM app\nHEALTHCHECK NONE")["healthcheck"]["test"] == ["NONE"]


def test_a_bases_triggers_run_once(store):
    build(store, "FROM scratch\nENV N=\nONBUILD ENV N=x$N")
    assert variables(build(store, "FROM app"))["N"] == "x"
    assert variables(build(store, "FROM app"))["N"] == "x"


CLEAN = "FROM scratch\nENV A=1 \\\n  B=2\nCMD a\n"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\\\n", "\\ \t\n\n  # between\n").rstrip(),
        "# syntax=docker/dockerfile:1.7\n#ESCAPE = `\n" + CLEAN.replace("\\", "`"),
        "# Café\n".encode("latin-1") + b"# escape=`\n" + CLEAN.encode(),
        CLEAN.replace("FROM ", "  from\t").replace("CMD a", "\tCmd   a  "),
    ],
)
def test_a_file_means_the_same_however_it_was_saved(store, text):
    image = build(store, text)
    assert (image["env"], image["cmd"]) == ([PATH, "A=1", "B=2"], ["/bin/sh", "-c", "a"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing", "it has no FROM"),
        (CLEAN.encode("utf-16"), "save it as UTF-8"),
        (CLEAN.replace("\n", "\r"), "end in CR alone"),
        ("FROM scratch\nENV A=é".encode("latin-1"), "line 2: it is not UTF-8"),
        ("# syntax=example.com/other\nFROM scratch", "use --engine"),
        ("RUN a", "line 1: only ARG can stand above"),
        ("FROM scratch # note", "write FROM IMAGE"),
        ("FROM $UNSET", "FROM names no image"),
        ("FROM Upper", "not an image's name"),
        (f"FROM --platform=linux/{OTHER_ARCHITECTURE} scratch", "remove --platform"),
        ("FROM scratch\n\nCPOY a b\nFROM scratch", "line 3: there is no instruction CPOY; did you"),
        ("FROM scratch\nRUN", "nothing after it"),
        ("FROM scratch\nRUN --privileged a", "no flag --privileged"),
        ("FROM scratch\nRUN <<END\na\n END", "line 2: a heredoc never ends"),
        ("FROM scratch\nRUN --mount=type=ssh,required a", "no SSH agent"),
        ("FROM scratch\nRUN --mount=type=cache a", "give it a `target`"),
        ("FROM scratch\nRUN --mount=type=nfs,dst=/a a", "no mount of type nfs"),
        ("FROM scratch\nENV A", "sets no variable"),
        ("FROM scratch\nENV A='b", "a ' is missing"),
        ("FROM scratch\nENV A=${B:?needed}", "B: needed"),
        ("FROM scratch\nENV A=${B^^}", "no substitution"),
        ("FROM scratch\nENV A=a\n" + "ENV A=$A$A\n" * 40, "a value is longer than"),
        ("FROM scratch\nENV A=" + "${A:-" * 99, "nested more than"),
        ("FROM scratch\nCOPY a", "needs a source and then a destination"),
        ("FROM scratch\nCOPY --chmod=rwx a b", "is no mode"),
        (
            "FROM scratch\nCOPY --from=b a b\nFROM scratch AS b\nFROM a".replace(
                "scratch", "scratch AS a", 1
            ),
            "move it up",
        ),
        ("FROM scratch\nCOPY http://a.test/b c", "write ADD"),
        ("FROM scratch\nADD git@a.test:b.git c", "only over HTTP"),
        ("FROM scratch\n" + "RUN a\n" * 251, "line 252: an image has at most 250 steps"),
        ("FROM scratch\n" * 257, "at most 256 stages"),
        ("FROM scratch\n" + "#" * (1 << 20), "larger than 1M"),
        ("FROM scratch\nCOPY \x1b[2Jabsent /", "\\x1b[2Jabsent: "),
    ],
    ids=lambda value: str(value[-24:]),
)
def test_a_wrong_dockerfile_is_refused_with_its_line_and_cause(store, text, message):
    run = try_build(store, text)
    assert (run.status, run.out, store.images()) == (125, "", {})
    assert message in run.err.replace("absent /: ", "absent: ") and "\x1b" not in run.err


def test_a_changed_base_gives_a_new_image(store):
    add_base(store, content="first")
    assert store.files(build(store, "FROM base")) == {"file": "first"}
    add_base(store, content="second")
    assert store.files(build(store, "FROM base")) == {"file": "second"}


class TestTheContext:
    """Each of these is refused before a sandbox is started."""

    def refusal(self, store, source, *flags):
        run = try_build(store, f"FROM scratch\nCOPY {source} /to/\nCOPY absent /", *flags)
        assert run.status == 125
        return run.err

    @pytest.mark.parametrize("source", [".", "sub", "s*/*", "link", "--parents **/id"])
    def test_a_key_in_what_is_copied_is_named(self, store, source):
        store.space.write("context/sub/id", pem())
        os.symlink("sub/id", store.space.folder / "context/link")
        said = self.refusal(store, source)
        assert "sub/id has a private key" in said and "`--allow /sub/id`" in said

    @pytest.mark.parametrize(
        "source", ["../outside", "out", "up/outside", "hidden", "to-hidden", "loop"]
    )
    def test_nothing_outside_it_or_ignored_is_found(self, store, source):
        context = store.space.write("context/hidden", "x").parent
        links = {"out": store.space.write("outside", "x"), "up": "..", "to-hidden": "hidden"}
        for name, target in {**links, "loop": "loop"}.items():
            os.symlink(target, context / name)
        store.space.write("context/.dockerignore", "\ufeffhidden\r\n")
        assert f"{source} is not in the build's context" in self.refusal(store, source)

    def test_cordons_own_state_is_not_in_it(self, store):
        store.space.env["CORDON_HOME"] = str(store.space.folder / "context/state")
        assert "state/images is not in" in try_build(store, "FROM scratch\nCOPY state/images /").err

    def test_a_policys_secret_is_refused_whatever_is_allowed(self, store):
        store.space.env["KEY"] = "a value of some length"
        store.space.write("context/notes", "it is a value of some length")
        policy = "[egress a]\nhost = a.test\n[secret KEY]\nfrom = env:KEY\negress = a\n"
        said = self.refusal(store, "notes", "--allow=*", *store.space.chosen(policy))
        assert "would get the value of a [secret]" in said

    def test_a_policy_with_files_of_its_own_is_refused(self, store):
        policy = store.space.chosen("[canary c]\npath = /c\n")
        assert "see no [input], [output] or [canary]" in self.refusal(store, ".", *policy)
