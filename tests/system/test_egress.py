"""Ordinary programs reach what the policy names, and rules are switched and spent."""

import hashlib
import os
import signal
from pathlib import Path

import pytest

import boxes
from connected import SharingAGuest, connected, only_without_uplink, request, rule, statuses
from harness import MIB, PATIENCE, children_of, read_until
from mocks import Authority, Bystander, Echo, Mocks, Web
from served import HELLO, apt_repository, git_project, package_index


class TestOrdinaryPrograms(SharingAGuest):
    @pytest.fixture(scope="class")
    def mocks(self, shared_space):
        names = ("site.example.com", "index.example.com", "git.example.com")
        context = Authority(shared_space.folder / "tls").server_context(*names)
        routes = {"/simple/": package_index(), "/project.git/": git_project(shared_space)}
        plain = Web(routes={"/debian/": apt_repository(shared_space)})
        with Mocks(
            web=Web(context, routes), plain=plain, echo=Echo(), bystander=Bystander()
        ) as mocks:
            yield mocks

    @pytest.fixture(scope="class")
    def guest(self, shared_space, mocks):
        sections = [
            "[input ca]\nfrom = tls/ca.pem\npath = /mock-ca.pem\n",
            rule("site", "site.example.com", mocks.web, "protocol = sni"),
            rule("index", "index.example.com", mocks.web, "method = GET", "ca = tls/ca.pem"),
            rule("git", "git.example.com", mocks.web, "prefix = /project.git", "ca = tls/ca.pem"),
            rule("apt", "*.mirror.test", mocks.plain, "port = 80"),
            rule("echo", "echo.test", mocks.echo, "port = 7"),
        ]
        with connected(shared_space, "".join(sections)) as guest:
            yield guest

    def test_pip_installs_from_an_index(self, guest, mocks):
        options = "--disable-pip-version-check --no-compile --retries 0 --timeout 300 -t /packages"
        install = f"pip install {options} -i https://index.example.com/simple greeting"
        assert guest.box.out(f"{install} >&2 && python3 -S /packages/greeting.py") == "installed\n"
        paths = ["/simple/greeting/", "/simple/greeting-1.0-py3-none-any.whl"]
        assert mocks.web.asked == [f"GET {path}" for path in paths]
        assert [record["path"] for record in guest.records("request", rule="index")] == paths

    def test_git_clones(self, guest, mocks):
        clone = "git clone -q https://git.example.com/project.git /project && cat /project/README"
        assert guest.box.out(clone) == "cloned\n"
        assert "POST /project.git/git-upload-pack" in mocks.web.asked

    def test_apt_fetches_a_package(self, guest, mocks):
        script = """set -e; cd /tmp; rm -f /etc/apt/sources.list.d/*
            echo 'deb [trusted=yes] http://deb.mirror.test/debian ./' >/etc/apt/sources.list
            apt-get -qq update; apt-get -qq download greeting
            dpkg-deb -x greeting*.deb /; cat /usr/share/greeting"""
        assert guest.box.out(script).endswith("unpacked\n")
        assert mocks.plain.asked[-1] == "GET /debian/greeting.deb"

    @pytest.mark.parametrize(
        "words",
        ["--cacert /mock-ca.pem https://site.example.com", "https://index.example.com"],
        ids=["passed through", "read by the gateway"],
    )
    def test_curl_gets_each_event_of_a_stream_as_it_is_sent(self, guest, mocks, words):
        with guest.box.spawn(f"curl -sSN {words}/events 2>&1") as process:
            assert read_until(process.stdout, b"\n\n") == b"data: first\n\n"
            mocks.web.go_on.set()
            assert process.communicate(timeout=PATIENCE)[0] == b"data: second\n\n"
            assert process.returncode == 0

    def test_python_sees_the_servers_own_certificate_only_by_an_sni_rule(self, guest):
        def get(host, trust):
            return guest.exchange(host, 443, request(host), trust=trust)

        assert get("site.example.com", "/mock-ca.pem").endswith(HELLO)
        assert get("site.example.com", "usual") == "TLS: CERTIFICATE_VERIFY_FAILED"
        assert get("index.example.com", "usual").endswith(HELLO)
        assert get("index.example.com", "/mock-ca.pem") == "TLS: CERTIFICATE_VERIFY_FAILED"

    def test_plain_tcp_carries_every_byte_and_each_direction_ends_by_itself(self, guest, mocks):
        text = "".join(map(chr, range(256))) * 8
        assert guest.exchange("echo.test", 7, text, half_close=True) == f"{text}bye"
        assert mocks.echo.received == text.encode("latin-1")
        guest.logged("lookup", host="echo.test", rule="echo")
        opened = guest.logged("open", rule="echo", host="echo.test", port=7)
        closed = guest.logged("close", connection=opened["connection"])
        assert (closed["sent"], closed["received"]) == (2048, 2051)

    def test_a_large_body_arrives_whole_through_tls_that_the_gateway_ends(self, guest, mocks):
        upload = "curl -sS -T /tmp/body https://git.example.com/project.git"
        printed = guest.box.out(
            f"head -c {2 * MIB} /dev/urandom | tee /tmp/body | md5sum; {upload}"
        )
        assert printed == f"{hashlib.md5(mocks.web.requests[0].body).hexdigest()}  -\n{HELLO}"

    def test_no_proxy_variable_is_set(self, guest):
        assert "proxy" not in guest.shell("env").lower()


@only_without_uplink
class TestRules(SharingAGuest):
    @pytest.fixture(scope="class")
    def mocks(self):
        with Mocks(echo=Echo(), narrow=Web(), wide=Web()) as mocks:
            yield mocks

    @pytest.fixture(scope="class")
    def guest(self, shared_space, mocks):
        sections = [
            f"[egress web]\npublic = yes\nport = any\naddress = {mocks.wide.address}\n",
            rule("api", "api.example.com", mocks.narrow, "port = 80", "method = GET"),
            rule("late", "late.example.com", mocks.narrow, "port = 80", "start = closed"),
            rule("live", "live.test", mocks.echo, "port = 7"),
            rule("other", "other.test", mocks.echo, "port = 7"),
            rule("small", "small.test", mocks.echo, "port = 7", "send = 1K"),
            rule("range", "192.0.2.0/25", mocks.echo, "port = any"),
        ]
        with connected(shared_space, "".join(sections)) as guest:
            yield guest

    def test_public_beside_a_narrower_rule_does_not_loosen_it(self, guest, mocks):
        def post(host, named):
            return statuses(guest.exchange(host, 80, request(named, method="POST", body="data")))

        assert post("api.example.com", "api.example.com") == [403]
        assert post("API.example.com.", "API.example.com.") == [403]
        assert post("www.example.com", "api.example.com") == [403]
        assert (mocks.narrow.asked, mocks.wide.asked) == ([], [])
        assert post("www.example.com", "www.example.com") == [200]
        assert (mocks.narrow.asked, mocks.wide.asked) == ([], ["POST /"])

    def test_a_range_takes_in_its_own_addresses_and_public_no_special_one(self, guest, mocks):
        assert guest.exchange("192.0.2.127", 5432, "in", half_close=True) == "inbye"
        assert guest.exchange("192.0.2.128", 5432, "out") == "ECONNREFUSED"
        assert (mocks.echo.received, mocks.wide.connections) == (b"in", 0)

    def test_a_closed_rule_still_decides_until_it_is_opened(self, guest, mocks):
        get = request("late.example.com")
        assert 200 not in statuses(guest.exchange("late.example.com", 80, get))
        guest.logged("denied", denial="closed", rule="late")
        assert (mocks.narrow.connections, mocks.wide.connections) == (0, 0)
        guest.switch("open", "late").ok()
        assert statuses(guest.exchange("late.example.com", 80, get)) == [200]
        guest.logged("egress", rule="late")

    def test_closing_a_rule_cuts_its_connections_and_no_others(self, guest, mocks):
        for host in ("live.test", "other.test"):
            guest.hold(host, 7)
            assert guest.talk(host, "before ") == "before "
        guest.switch("close", "live").ok()
        assert mocks.echo.ended.wait(PATIENCE)
        assert guest.talk("live.test", "cut ") == "ECONNRESET"
        assert guest.exchange("live.test", 7, "closed ") == "ECONNREFUSED"
        assert guest.talk("other.test", "kept ") == "kept "
        guest.switch("open", "live").ok()
        assert guest.exchange("live.test", 7, "again", half_close=True) == "againbye"
        assert mocks.echo.received == b"before before kept again"

    def test_a_switch_adds_no_rule(self, guest):
        run = guest.switch("open", "everything")
        assert (run.status, "everything" in run.err) == (125, True)

    def test_send_is_spent_across_connections_and_reopening_restores_none(self, guest, mocks):
        assert guest.exchange("small.test", 7, "a" * 600, half_close=True).endswith("abye")
        assert not guest.exchange("small.test", 7, "b" * 600, half_close=True).endswith("bye")
        guest.logged("denied", denial="budget", rule="small")
        guest.switch("close", "small").ok()
        guest.switch("open", "small")
        guest.exchange("small.test", 7, "c" * 600, half_close=True)
        assert 600 <= len(mocks.echo.received) <= 1024
        assert mocks.wide.connections == 0


@only_without_uplink
def test_a_run_ends_with_its_denials_and_the_hosts_proxy_is_ignored(space):
    with Web() as web, Bystander() as proxy:
        names = ("http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
        variables = {**space.env, **dict.fromkeys(names, f"http://{proxy.address}")}
        script = (
            "for host in site.test site.test:81 other.test; do wget -qO- http://$host; done; env"
        )
        run = space.run(script, rule("site", "site.test", web, "port = 80"), env=variables).ok()
        assert (web.asked, proxy.is_untouched) == (["GET /"], True)
    assert run.out.startswith(HELLO) and "proxy" not in run.out.lower()
    summary = run.err[run.err.index("cordon:") :]
    assert "other.test" in summary and "81" in summary
    assert run.result["denials"]


def test_a_policy_above_the_ceiling_is_refused_and_one_under_it_gets_no_more(space):
    with Web() as web:
        reading = rule("site", "site.test", web, "port = 80", "method = GET")
        space.write("ceiling.ini", reading + rule("more", "more.test", web, "port = 80"))
        flags = ["--ceiling", "ceiling.ini"]
        above = space.run("wget -qO- site.test", rule("site", "site.test", web, "port = 80"), flags)
        assert above.ending == (125, "error", "host")
        assert "policy.ini:1: [egress site] is above the ceiling" in above.err
        assert web.connections == 0
        under = space.run("wget -qO- site.test; wget -qO- more.test", reading, flags)
        assert (under.out, web.asked) == (HELLO, ["GET /"])


@pytest.mark.parametrize("half", [0, 1])
def test_traffic_stops_when_either_half_of_the_gateway_dies(space, half):
    with Echo() as echo:
        box = boxes.start(space, rule("echo", "echo.test", echo, "port = 7"))
        with box.spawn("nc echo.test 7", "-i") as process:
            process.stdin.write(b"before\n")
            read_until(process.stdout, b"before\n")
            halves = [
                child
                for child in children_of(box.entry["pid"])
                if Path(f"/proc/{child}/cmdline").read_text() != "cordon-monitor\0"
            ]
            assert len(halves) == 2
            os.kill(halves[half], signal.SIGKILL)
            assert echo.ended.wait(PATIENCE)
            process.communicate(b"after\n", timeout=PATIENCE)
        assert (echo.received, echo.connections) == (b"before\n", 1)
