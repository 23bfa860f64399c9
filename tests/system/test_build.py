"""Builds, with their steps on real guests. tests/images/test_dockerfile.py has what needs none."""

import gzip
import hashlib
import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

import boxes
from connected import rule
from credentials import pem
from harness import BUILD, PATIENCE, events, read_audit, read_until
from images.making import file, folder, hard_link, tar
from images.store import Store
from mocks import Authority, Mocks, Web, files, git_repositories


def try_build(space, text, *flags, name="app"):
    space.write("context/Dockerfile", text)
    return space.cordon("image", "build", "--json", *flags, "context", name)


def listing(space, run):
    """Each path of the image with its mode, its owner and any target, by squashfs-tools."""
    blob = Store(space).whole(json.loads(run.ok().out))
    lines = subprocess.check_output(["unsquashfs", "-lln", "-d", "", blob], text=True).splitlines()
    rows = [line.split(None, 5) for line in lines]
    return {row[5].partition(" -> ")[0]: f"{row[0]} {row[1]}" for row in rows if len(row) == 6}


def read(space, run, path):
    blob = Store(space).whole(json.loads(run.ok().out))
    return subprocess.check_output(["unsquashfs", "-cat", blob, path], text=True)


def taken(run):
    """The steps that were not cached, as `STAGE NUMBER/COUNT`."""
    steps = [line for line in run.ok().err.splitlines() if line.startswith("cordon: [")]
    return [line[9:].partition("]")[0] for line in steps if not line.endswith("(cached)")]


def logs(space):
    return [read_audit(path) for path in sorted((space.folder / "home").rglob("*.jsonl"))]


WHOLE = r"""
FROM cordon/base AS tools
ARG WORD=default
RUN <<END
set -e
(ls /sys/class/net; uname -r; echo $$ $WORD; env | cut -d = -f 1 | sort | xargs) >/seen
echo dev:x:7:8::/:/bin/sh >>/etc/passwd; rm /etc/group; rm -r /var; mkdir /var
mkdir /real; ln -s real /via; echo x >/real/own; chown 3:4 /real/own; chmod 4750 /real/own
ln /real/own /real/twin; chmod 711 /real; sleep 999 &
END

FROM tools AS app
USER dev
WORKDIR /work/deep
COPY --chown=dev --chmod=u+x,o-r src link allowed.pem ./
COPY --link src/a.txt /renamed
COPY --exclude=sub src/ /via/
COPY --parents src/./sub/*.txt nothing* /parents
ADD archive.tgz not-an-archive.gz /added/
COPY <<EXPANDED <<-'PLAIN' /documents/
"$WORD" \$WORD
EXPANDED
	$WORD
	PLAIN
COPY --from=tools /real /from-stage
COPY --from=cordon/base /etc/group /from-image
SHELL ["/bin/sh", "-ec"]
RUN --mount=type=bind,source=src,target=/mounts/bound --mount=type=tmpfs,target=/mounts/scratch \
    --mount=type=cache,target=/mounts/cache,uid=7 \
    id -u >by; cat /mounts/bound/a.txt >>by; touch /mounts/scratch/x /mounts/cache/kept; \
    ! touch /mounts/bound/x
RUN --mount=type=cache,target=/other,id=/mounts/cache <<END
#!/bin/awk -f
BEGIN { system("ls /other >>by") }
END
CMD cat by; ls /var /etc/group
"""


class TestAWholeDockerfile:
    @pytest.fixture(scope="class")
    def space(self, shared_space):
        space = shared_space
        for path in (
            "src/a.txt",
            "src/sub/b.txt",
            "src/sub/c.log",
            "src/sub/kept.log",
            "unused.log",
        ):
            os.utime(space.write(f"context/{path}", f"{Path(path).name}\n"), (1e9, 1e9))
        os.symlink("src/a.txt", space.folder / "context/link")
        space.write("context/.dockerignore", "**/*.log\n!src/sub/kept.log\n")
        space.write("context/allowed.pem", pem())
        space.write("context/never-copied.pem", pem())
        entries = [folder("in", 0o700), file("in/é", "x", uid=5), hard_link("../../too", "in/é")]
        space.write("context/archive.tgz", gzip.compress(tar(*entries)))
        space.write("context/not-an-archive.gz", gzip.compress(b"plain"))
        space.env["HOSTS_OWN"] = "x"
        return space

    def build(self, space, text=WHOLE, *flags):
        return try_build(space, text, "--allow=allowed.pem", "--build-arg=WORD=given", *flags)

    @pytest.fixture(scope="class")
    def first(self, space):
        return self.build(space, WHOLE.replace("\n", "\r\n"), "--label=for=test").ok()

    def test_a_step_sees_only_loopback_another_kernel_and_nothing_of_the_host(self, space, first):
        release = json.loads((BUILD / "kernel/manifest.json").read_text())["release"]
        assert release != os.uname().release
        variables = "HOME HOSTNAME LANG PATH PWD SHLVL WORD"
        assert read(space, first, "seen") == f"lo\n{release}\n1 given\n{variables}\n"

    def test_the_image_has_what_the_steps_did_and_nothing_else(self, space, first):
        base = listing(space, space.cordon("image", "tag", "--json", "cordon/base", "base"))
        built = listing(space, first)
        assert base.keys() - built.keys() == {"/etc/group", "/var/tmp"}
        plain, mine, own = "-rw-r--r-- 0/0", "-rwxr----- 7/8", "-rwsr-x--- 3/4"
        folders = ["/parents", "/parents/sub", "/added", "/documents", "/from-stage"]
        assert {path: kind for path, kind in built.items() if base.get(path) != kind} == {
            **dict.fromkeys(folders, "drwxr-xr-x 0/0"),
            **dict.fromkeys(["/work", "/work/deep"], "drwxr-xr-x 7/8"),
            **dict.fromkeys(
                ["/real/own", "/real/twin", "/from-stage/own", "/from-stage/twin"], own
            ),
            **{
                f"/work/deep/{name}": mine
                for name in ["a.txt", "link", "allowed.pem", "sub/b.txt", "sub/kept.log"]
            },
            **dict.fromkeys(
                ["/seen", "/renamed", "/real/a.txt", "/parents/sub/b.txt", "/from-image"], plain
            ),
            **dict.fromkeys(
                ["/documents/EXPANDED", "/documents/PLAIN", "/added/not-an-archive.gz"], plain
            ),
            **dict.fromkeys(["/added/in/é", "/added/too"], "-rw-r--r-- 5/0"),
            "/added/in": "drwx------ 0/0",
            "/real": "drwx--x--x 0/0",
            "/via": "lrwxrwxrwx 0/0",
            "/work/deep/sub": "drwxr-x--x 7/8",
            "/work/deep/by": "-rw-r--r-- 7/8",
        }
        assert read(space, first, "documents/EXPANDED") == '"given" $WORD\n'
        assert read(space, first, "documents/PLAIN") == "$WORD\n"

    def test_it_runs_with_its_settings_times_and_links(self, space, first):
        script = "cat by; stat -c '%Y' /renamed; stat -c %h /from-stage/own /added/too"
        run = space.run(script, flags=["--image", "app"])
        assert run.ok().out.split() == ["7", "a.txt", "kept", "1000000000", "2", "2"]

    def test_each_step_is_in_the_audit_log_of_its_stage(self, space, first):
        stages = [log for log in logs(space) if log[0]["labels"].get("for") == "test"]
        assert {log[0]["labels"]["build_stage"] for log in stages} == {
            "tools",
            "app",
            "cordon/base",
        }
        texts = [record["argv"][-1] for log in stages for record in events(log, "exec")]
        assert "WORKDIR /work/deep" in texts and any("sleep 999 &\nEND" in text for text in texts)
        assert boxes.listed(space) == []

    def test_the_same_content_anywhere_takes_no_step(self, space, first):
        shutil.copytree(
            space.folder / "context", space.folder / "copy", True, copy_function=shutil.copy
        )
        space.write("copy/unused.log", "changed")
        space.write("copy/Dockerfile", f"# A comment.\n{WHOLE}")
        count = len(logs(space))
        flags = ["--json", "--allow=*.pem", "--build-arg=WORD=given"]
        again = space.cordon("image", "build", *flags, "copy", "other")
        assert (taken(again), len(logs(space))) == ([], count)
        assert json.loads(again.out)["sha256"] == json.loads(first.out)["sha256"]

    def test_a_change_goes_on_from_the_cache_and_finds_its_cache_mount_filled(self, space, first):
        again = self.build(space, WHOLE.replace("ls /other", "ls /other /var /etc/group 2>&1"))
        assert taken(again) == ["app 10/11", "app 11/11"]
        assert listing(space, again) == listing(space, first)
        said = read(space, again, "work/deep/by")
        assert "kept" in said and "tmp" not in said


SHORT = "FROM base\nCOPY file /\nRUN cat /file /mark /proc/sys/kernel/random/uuid >/made\n"


def test_a_step_is_taken_again_if_its_files_base_or_network_differ_or_when_asked(space):
    def made(*flags):
        return read(space, try_build(space, SHORT, *flags), "made").split()

    try_build(space, "FROM cordon/base\nRUN echo old >/mark", name="base").ok()
    same_size = space.write("context/file", "one\n")
    first = made()
    assert (first[:2], made()) == (["one", "old"], first)
    times = same_size.stat()
    os.utime(space.write("context/file", "two\n"), ns=(times.st_atime_ns, times.st_mtime_ns))
    assert made()[:2] == ["two", "old"]
    try_build(space, "FROM cordon/base\nRUN echo new >/mark", name="base").ok()
    latest = made()
    assert latest[:2] == ["two", "new"]
    assert made(*space.chosen("[egress a]\nhost = a.test")) != latest
    afresh = made("--no-cache")
    assert afresh != latest and made() == afresh
    space.cordon("prune", "--builds").ok()
    assert not list((space.folder / "home/images").glob("steps/*"))


@pytest.mark.parametrize(
    ("command", "policy", "message"),
    [
        (r"printf 'last\033[2J'; exit 3", "", r"it ended with status 3: last\x1b[2J"),
        ("head -c 1m /dev/urandom >/a", "[limits]\noutput = 64K", "passed `output` under [limits]"),
        ("truncate -s 1G /a", "[machine]\ndisk = 16M", "more than twice its disk"),
        ("nslookup a.test; sleep 99", "[tripwire t]\nwhen = denied\ndo = kill", "[tripwire t]"),
    ],
)
def test_a_step_that_fails_says_why_and_leaves_nothing(
    space, leaves_nothing, command, policy, message
):
    run = try_build(space, f"FROM cordon/base\nRUN {command}", *space.chosen(policy))
    assert (run.status, "\x1b" in run.err) == (125, False)
    assert "cannot build app:latest: [stage-0 1/1] RUN" in run.err.splitlines()[-1]
    assert message in run.err.splitlines()[-1]
    assert not list((space.folder / "home/images").glob("*/*")) and boxes.listed(space) == []


def test_an_interrupted_build_leaves_nothing(space, leaves_nothing):
    space.write("context/Dockerfile", "FROM cordon/base\nRUN echo begun; sleep 999")
    with space.spawn([space.program, "image", "build", "context", "app"]) as process:
        read_until(process.stderr, b"  begun\n")
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == -signal.SIGINT
    assert not list((space.folder / "home/images").glob("*/*")) and boxes.listed(space) == []


def test_a_ceiling_holds_a_build(space):
    flags = [*space.chosen("[egress a]\nhost = a.test"), "--ceiling", space.write("most.ini", "")]
    assert "is above the ceiling" in try_build(space, "FROM cordon/base\nRUN true", *flags).err


FETCHING = f"""
FROM cordon/debian AS fetching
RUN --mount=type=secret,id=KEY curl -fsS -H "Authorization: $(cat /run/secrets/KEY)" -o /got \\
    https://a.test/file; curl -s https://other.test/; cp /run/secrets/KEY /placeholder
RUN --network=none ls /sys/class/net >/dev/null; ! curl -s https://a.test/offline
FROM scratch
COPY --from=fetching /got /placeholder /etc/ssl/certs/ca-certificates.crt /etc/cordon* /
ADD --checksum=sha256:{hashlib.sha256(b"content").hexdigest()} https://a.test/file?a=b /added/
ADD https://a.test/git/repo.git#main:sub /cloned
"""


def test_steps_and_downloads_have_the_policys_egress_and_keep_none_of_it(space):
    work = space.write("repo.git/sub/tracked", "in git").parents[1]
    git = "git init -qb main; git add .; git -c user.name=a -c user.email=a@a.test commit -qm a"
    subprocess.run(git, shell=True, cwd=work, check=True)
    (space.folder / "git").symlink_to(".")
    routes = {
        "/file": lambda handler: handler.reply(b"content"),
        "/git": git_repositories(space.folder),
    }
    context = Authority(space.folder / "tls").server_context("a.test")
    space.env["REAL"] = "the real key"
    with Mocks(site=Web(context, {**routes, "/": files({})})) as mocks:
        policy = rule("a", "a.test", mocks.site, "ca = tls/ca.pem")
        flags = space.chosen(f"{policy}[secret KEY]\nfrom = env:REAL\negress = a\n")
        run = try_build(space, FETCHING, *flags).ok()
        assert mocks.site.requests[0].headers["Authorization"] == "the real key"
        assert mocks.site.asked[:2] == ["GET /file", "GET /file?a=b"]
        wrong = try_build(
            space, "FROM scratch\nADD --checksum=sha256:0 https://a.test/file /", *flags
        )
        assert "its checksum is sha256:" in wrong.err
        mocks.forget()
        assert try_build(space, "FROM scratch\nADD https://a.test/file /").status == 125
        assert mocks.site.connections == 0
    assert "other.test" in run.err.replace("https://other.test", "")
    assert listing(space, run).keys() - {""} == set(
        [
            "/got",
            "/placeholder",
            "/ca-certificates.crt",
            "/added",
            "/added/file",
            "/cloned",
            "/cloned/tracked",
        ]
    )
    assert [read(space, run, path) for path in ("got", "added/file", "cloned/tracked")] == [
        "content",
        "content",
        "in git",
    ]
    assert read(space, run, "placeholder") == "cordon-secret-KEY-placeholder"
    store = [
        "unsquashfs",
        "-cat",
        BUILD / "images/debian/root.squashfs",
        "etc/ssl/certs/ca-certificates.crt",
    ]
    assert read(space, run, "ca-certificates.crt") == subprocess.check_output(store, text=True)
