"""What `cordon explain` lists, in each of its forms."""

import re
import subprocess
from xml.etree import ElementTree

import pytest
from explaining import explain, explained, section

from harness import ROOT

EVERYTHING = """
[machine]
kernel = vmlinux
cpus = 2
[limits]
time = 90s
[input repo]
from = near/task
path = /work
exclude = .env
[output fix]
changes = repo
to = fix.patch
[egress model]
host = API.example.com.
method = POST
prefix = /v1/
ca = ca.pem
send = 1M
start = closed
[link db]
pool = apps
address = 192.0.2.5/30
name = app
alias = api
[expose site]
port = 3000
[secret KEY]
from = file:../key
egress = model
[secret OTHER]
from = env:NOT_SET
egress = model
header = X-Other
[canary answers]
path = /srv/answers.json
[tripwire leak]
when = read:repo
count = 3
do = close:model
do = log
notify = page
"""


def drawn_text(space, **policies):
    """Each label, as Graphviz draws it, with no line breaks; and the picture."""
    diagram = explain(space, "--dot", **policies).ok().stdout
    drawn = subprocess.run(["dot", "-Tsvg"], input=diagram, capture_output=True, check=True)
    picture = ElementTree.fromstring(drawn.stdout)
    groups = [group.findall("{*}text") for group in picture.findall(".//{*}g")]
    return ["".join(line.text for line in lines) for lines in groups if lines], picture


def test_the_empty_policy_has_no_network_and_passes_strictly(space):
    result = explained(space, "--strict", empty="")
    [sandbox] = result["sandboxes"]
    kinds = [device["kind"] for device in sandbox["devices"]]
    assert kinds == ["console", "rng", "vsock", "balloon", "block", "block"]
    assert (sandbox["network"], sandbox["host_paths"], result["warnings"]) == ("none", [], [])
    assert "no network device" in explain(space, empty="").ok().out


def test_all_that_a_policy_asks_of_the_host_is_listed_though_none_of_it_exists(space):
    (space.folder / "near").symlink_to("far/away")
    [sandbox] = explained(space, task=EVERYTHING)["sandboxes"]
    here = space.folder
    assert [(p["section"], p["key"], p["access"], p["path"]) for p in sandbox["host_paths"]] == [
        ("machine", "kernel", "read", f"{here}/vmlinux"),
        ("input", "from", "read", f"{here}/far/away/task"),
        ("output", "to", "write", f"{here}/fix.patch"),
        ("egress", "ca", "read", f"{here}/ca.pem"),
        ("secret", "from", "read", f"{here.parent}/key"),
        ("tripwire", "notify", "execute", f"{here}/page"),
    ]
    assert [secret["variable"] for secret in sandbox["secrets"]] == [None, "NOT_SET"]
    [rule] = sandbox["egress"]
    assert (rule["hosts"], rule["open"], rule["send"]) == (["api.example.com"], False, 1 << 20)
    [tripwire] = sandbox["tripwires"]
    assert (tripwire["when"], tripwire["count"]) == ("read:repo", 3)
    assert tripwire["do"] == ["close:model", "log"]
    assert sandbox["links"] == [
        {
            "name": "db",
            "host_name": "app",
            "aliases": ["api"],
            "pools": ["apps"],
            "address": "192.0.2.5/30",
        }
    ]
    assert sandbox["hostname"] == "app"
    assert sandbox["devices"][-1] == {"kind": "net"}
    assert (sandbox["inputs"][0]["keys"], sandbox["shared_pages"]) == (None, "template")
    assert not (here / "home").exists()


def test_each_section_is_in_the_words_and_in_the_diagram(space):
    words = " ".join(explain(space, task=EVERYTHING).ok().out.split())
    labels, _ = drawn_text(space, task=EVERYTHING)
    for header in re.findall(r"\[\w+ \w+\]", EVERYTHING):
        assert header in words and any(header in label for label in labels), header
    assert "only POST under /v1/, sending up to 1M, closed at the start" in words
    assert "as app, also as api" in words and "app, api" in labels
    assert f"run {space.folder}/page on the host" in words


def test_text_from_a_policy_stays_text(space):
    path = r'/a"];x[URL="h"]<b>&lt;\N\l\\'
    name = 'x\x1b[2J"\n'
    policies = {name: section("input a", f"path = {path}", "from = /" + "long/" * 800)}
    labels, picture = drawn_text(space, **policies)
    assert path in labels and any(label.startswith(r'x\x1b[2J"\x0a') for label in labels)
    assert picture.find(".//{*}a") is None
    assert "\x1b" not in explain(space, **policies).ok().out


def test_the_flags_of_a_run_count(space):
    policy = section("input a", "path = /a") + section("output b", "path = /b")
    flags = ["--input", "a=here", "--output", "b=there", "--image", "other", "--cold"]
    one, other = explained(space, *flags, one=policy, other="")["sandboxes"]
    assert one["inputs"][0]["from"] == f"{space.folder}/here"
    assert one["outputs"][0]["to"] == f"{space.folder}/there"
    assert (other["image"], other["shared_pages"]) == ("other", None)


def test_policies_with_one_stem_are_told_apart(space):
    for folder in "ab":
        space.write(f"{folder}/policy.ini", "")
    result = explained(space, "a/policy.ini", "b/policy.ini", "a/policy.ini", other="")
    names = [sandbox["name"] for sandbox in result["sandboxes"]]
    assert names == ["a/policy.ini", "b/policy.ini", "a/policy.ini#2", "other"]


@pytest.mark.parametrize(
    ("flags", "policy", "cause"),
    [
        ([], "[egres a]", "task.ini:1"),
        (["--accept", "wildcards"], "", "did you mean wildcard?"),
        (["--accept", "everything"], "", "one of input-can-leave,"),
        (["--accept", "public:"], "", "has no subject"),
        (["--dot", "--json"], "", "give one of them"),
        (["--input", "a=b"], "", "has no [input a]"),
        (["--ceiling", "/dev/null"], "[egress a]\nhost = a.test", "above the ceiling"),
        ([], "[input a]\nfrom = loop\npath = /a", "form a loop"),
        (["task.ini"] * 64, "", "at most 64"),
    ],
)
def test_what_cannot_be_explained_is_refused(space, flags, policy, cause):
    (space.folder / "loop").symlink_to("loop")
    run = explain(space, *flags, task=policy)
    assert (run.status, run.out) == (125, "") and cause in run.err


def test_the_manual_has_every_warning_and_no_other(space):
    known = explain(space, "--accept", "?", task="").err.partition("one of ")[2].strip()
    manual = (ROOT / "docs/explain.md").read_text().partition("## Warnings")[2]
    listed = re.findall(r"^\| `([a-z-]+)` \|", manual.partition("## JSON")[0], re.M)
    assert set(listed) == set(known.split(", "))
