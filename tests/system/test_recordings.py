"""A network that is recorded, and served again with the servers gone."""

import gzip
import hashlib
import os
from pathlib import Path

import pytest

import boxes
from connected import rule
from harness import DEBIAN, children_of, events
from mocks import Authority, Web

KEY = "a-made-up-value-for-the-key"
LARGE = os.urandom(700_000)
SECRET = "[secret TOKEN]\nfrom = env:TOKEN\negress = web\n"
FETCHES = """c='curl -sS --http2 -H Authorization:'$TOKEN
$c https://web.test/count https://web.test/count https://web.test/echo https://web.test/events
$c https://web.test/large | sha256sum
$c -d one https://web.test/body; $c -d two https://web.test/body
$c -I https://web.test/large | grep -i '^content-length'
"""


def serve(space):
    counts = iter(range(9))
    routes = {
        "/count": lambda handler: handler.reply(b"%d\n" % next(counts), 200, {"Set-Cookie": "c=1"}),
        "/echo": lambda handler: handler.reply(
            gzip.compress(handler.headers["Authorization"].encode()),
            200,
            {"Content-Encoding": "gzip"},
        ),
        "/large": lambda handler: handler.reply(LARGE),
        "/body": lambda handler: handler.reply(handler.body.upper()),
    }
    web = Web(Authority(space.folder / "tls").server_context("web.test"), routes)
    web.go_on.set()
    return web


def test_a_run_is_replayed_with_no_server_secret_or_network(space):
    with serve(space) as web:
        policy = DEBIAN + rule("web", "web.test", web, "ca = tls/ca.pem") + SECRET
        space.env["TOKEN"] = KEY
        first = space.run(FETCHES, policy, ["--record", "net.warc"]).ok()
    recording = (space.folder / "net.warc").read_bytes()
    digest = hashlib.sha256(recording).hexdigest()
    assert first.out.startswith(f"0\n1\n{'*' * len(KEY)}data: first") and "ONETWO" in first.out
    assert KEY.encode() not in recording and b"Cookie" not in recording
    assert events(first.audit, "recorded")[0]["sha256"] == digest

    del space.env["TOKEN"]
    box = boxes.start(space, policy, "--replay", "net.warc")
    assert box.records("start")[0]["recording"]["sha256"] == digest
    assert box.out(FETCHES) == first.out
    assert box.records("denied") == []
    [fork] = boxes.fork(box, 1)
    for each in (box, fork):
        assert "has no POST of /body" in each.out("curl -sS -d three https://web.test/body")
        assert [record["denial"] for record in each.records("denied")] == ["unrecorded"]
        for helper in children_of(each.entry["pid"]):
            assert Path(f"/proc/{helper}/ns/net").readlink() != Path("/proc/self/ns/net").readlink()


def test_a_recording_grants_nothing_and_what_it_cannot_hold_is_denied(space):
    with Web() as web:
        allowed = rule("web", "web.test", web, "port = 80")
        raw = rule("raw", "raw.test", web, "port = 81")
        script = "wget -qO- web.test/a; wget -qO- raw.test:81/b; true"
        made = space.run(script, allowed + raw, ["--record", "net.warc"]).ok()
        assert [record["denial"] for record in events(made.audit, "denied")] == ["unrecorded"]
        narrower = space.run(
            "wget -qO- web.test/a", allowed + "prefix = /b\n", ["--replay", "net.warc"]
        )
        assert (narrower.out, events(narrower.audit, "denied")[0]["denial"]) == ("", "path")
        assert web.asked == ["GET /a"]

        whole = (space.folder / "net.warc").read_bytes()
        space.write("lying.warc", whole.replace(b"Content-Length: 20\r", b"Content-Length: 99\r"))
        assert space.run("wget -qO- web.test/a", allowed, ["--replay", "lying.warc"]).status == 1


@pytest.mark.parametrize(
    "flag, words", [("--record", "no whole recording"), ("--replay", "damaged")]
)
def test_another_kind_of_file_is_refused_and_kept(space, flag, words):
    notes = space.write("notes", "WARC/1.1\r\nContent-Length: 99\r\n\r\nshort")
    run = space.run("true", "[egress a]\nhost = a.test\nport = 80\n", [flag, "notes"])
    assert (run.status, words in run.err, notes.read_text()[-5:]) == (125, True, "short")
