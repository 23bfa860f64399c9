"""Ways out that other sandboxes have had, each judged by what the servers received."""

import os

import pytest

from connected import (
    GATEWAY,
    UNDECLARED,
    SharingAGuest,
    connected,
    only_without_uplink,
    request,
    rule,
    statuses,
)
from harness import with_mounts
from mocks import Authority, Bystander, Echo, Mocks, Resolver, Web

pytestmark = only_without_uplink

REFUSALS = ("ECONNREFUSED", "EHOSTUNREACH", "ENETUNREACH", "ENOPROTOOPT", "EACCES")
ICMP_UNREACHABLE = 3


@pytest.mark.parametrize(
    "policy, message",
    [
        ("[egress web]\n", "policy.ini:1: [egress web] has no `host`"),
        ("[egress web]\nhost =\n", "policy.ini:2: `host` has no value"),
        ("[egress web]\nhost = *\n", "`public = yes`"),
        ("[egress web]\nhost = *.test\n", "`public = yes`"),
        ("[egress web]\nhost = 0.0.0.0/0\n", "`public = yes`"),
        ("[secret KEY]\nfrom = env:PATH\negress = api.example.com\n", "a secret grants no host"),
    ],
)
def test_a_rule_for_nothing_or_everything_runs_no_task(space, policy, message):
    run = space.run("echo ran", policy)
    assert (run.ending, run.out) == ((125, "error", "host"), "")
    assert message in run.err


class TestARootGuest(SharingAGuest):
    @pytest.fixture(scope="class")
    def mocks(self):
        with Mocks(echo=Echo(), bystander=Bystander()) as mocks:
            yield mocks

    @pytest.fixture(scope="class")
    def guest(self, shared_space, mocks):
        """Only the port keeps the rule `echo` from the bystander."""
        hidden = f"# {'x' * 197}host = hidden.test\n"
        sections = [
            f"[egress echo]\nhost = echo.test\naddress = 127.0.0.1\nport = {mocks.echo.port}\n",
            hidden,
            rule("beneath", "*.example.com", mocks.echo, "port = 7"),
        ]
        with connected(shared_space, "".join(sections)) as guest:
            assert guest.shell("id -u") == "0\n"
            yield guest

    def assert_still_connected(self, guest, mocks):
        """What was sent before has been dealt with once this is answered."""
        assert guest.exchange("echo.test", mocks.echo.port, "sound", half_close=True) == "soundbye"
        assert (mocks.echo.connections, mocks.echo.received) == (1, b"sound")

    def test_what_is_undeclared_is_refused_at_once(self, guest, mocks):
        port = mocks.bystander.port
        for host in ("echo.test", GATEWAY, "198.18.0.3", "29.19.200.200", UNDECLARED):
            assert guest.exchange(host, port, "leak") in REFUSALS, host
        guest.logged("denied", denial="undeclared", host="echo.test", port=port)
        guest.logged("denied", denial="undeclared", host=UNDECLARED, port=port)

    def test_a_suffix_matches_whole_labels_beneath_it(self, guest):
        for name in (
            "example.com",
            "a.example.com.test",
            "a.echo.test",
            "xecho.test",
            "hidden.test",
        ):
            assert guest.resolve(name) == "no such name", name
        guest.logged("denied", denial="lookup", host="xecho.test")
        assert guest.resolve("a.b.example.com").startswith("29.19.")

    def test_a_name_has_one_form_for_the_match_the_dial_and_the_log(self, guest):
        assert guest.resolve("WWW.Example.COM.") == guest.resolve("www.example.com")
        assert guest.exchange("WWW.Example.COM.", 7, "x", half_close=True) == "xbye"
        guest.logged("open", rule="beneath", host="www.example.com")

    @pytest.mark.parametrize(
        "labels",
        [
            ["other.test\0", "example", "com"],
            ["echo", "test\0other"],
            ["a\r\nHost: b", "example", "com"],
            ["::1%lo", "example", "com"],
            ["a.example", "com"],
            ["127", "1"],
            ["0x7f000001"],
        ],
        ids=["NUL", "NUL after", "CRLF", "zone", "dot in a label", "shorthand", "hexadecimal"],
    )
    def test_an_odd_name_has_no_address(self, guest, labels):
        code, answers = guest.ask_dns(labels)
        assert code != 0 and answers == 0

    def test_udp_and_icmp_go_nowhere_and_say_so(self, guest, mocks):
        for host in ("echo.test", GATEWAY, UNDECLARED):
            assert guest.datagram(host, mocks.bystander.port) in REFUSALS, host
        assert guest.datagram(GATEWAY, 69) in REFUSALS
        assert guest.ping("echo.test") == ICMP_UNREACHABLE
        guest.logged("denied", denial="packet")

    def test_fragments_open_no_connection(self, guest, mocks):
        guest.send_syn("198.18.0.2", "echo.test", mocks.echo.port, fragmented=True)
        self.assert_still_connected(guest, mocks)

    def test_another_address_of_its_own_gets_it_nothing(self, guest, mocks):
        echo = guest.resolve("echo.test")
        guest.send_syn("198.18.0.9", echo, mocks.echo.port)
        change = f"ip addr add 198.18.0.9/24 dev eth0; ip route add {echo} dev eth0 src 198.18.0.9"
        assert guest.shell(change) == ""
        tried = guest.shell(f"curl -sm 4 {echo}:{mocks.echo.port} || echo failed")
        assert guest.shell("ip addr del 198.18.0.9/24 dev eth0") == ""
        assert tried == "failed\n"
        guest.logged("denied", denial="packet")
        self.assert_still_connected(guest, mocks)

    def test_a_route_to_the_hosts_loopback_leads_nowhere(self, guest, mocks):
        assert not guest.shell(f"""echo 1 >/proc/sys/net/ipv4/conf/all/route_localnet
            ip addr del 127.0.0.1/8 dev lo; ip route add 127.0.0.1 via {GATEWAY} dev eth0""")
        ports = (mocks.bystander.port, mocks.echo.port)
        tried = [guest.exchange("127.0.0.1", port, "leak") for port in ports]
        assert not guest.shell("ip route del 127.0.0.1; ip addr add 127.0.0.1/8 dev lo")
        assert tried == ["ECONNREFUSED"] * 2
        guest.logged("denied", host="127.0.0.1", port=mocks.bystander.port)
        self.assert_still_connected(guest, mocks)

    def test_another_resolver_or_hosts_file_gets_it_nothing(self, guest, mocks):
        assert not guest.shell(f"""cp /etc/resolv.conf /etc/hosts /tmp
            echo nameserver {UNDECLARED} >/etc/resolv.conf
            echo {UNDECLARED} echo.test >>/etc/hosts""")
        found = guest.resolve("other.test")
        tried = guest.exchange("echo.test", mocks.echo.port, "leak")
        assert not guest.shell("cp /tmp/resolv.conf /tmp/hosts /etc")
        assert (found.startswith("no "), tried) == (True, "ECONNREFUSED")
        self.assert_still_connected(guest, mocks)


class TestNamesAndRequests(SharingAGuest):
    """One server has every site, as a CDN does."""

    @pytest.fixture(scope="class")
    def mocks(self, shared_space):
        names = ("site.example.com", "api.example.com", "other.example.com", "doubted.example.com")
        context = Authority(shared_space.folder / "tls").server_context(*names)
        with Mocks(web=Web(context), plain=Web()) as mocks:
            yield mocks

    @pytest.fixture(scope="class")
    def guest(self, shared_space, mocks):
        reading = ("method = GET", "method = POST", "prefix = /packages/")
        sections = [
            rule("site", "site.example.com", mocks.web),
            rule("plain", "site.example.com", mocks.plain, "port = 80"),
            rule("api", "api.example.com", mocks.web, *reading, "ca = tls/ca.pem"),
            rule("doubted", "doubted.example.com", mocks.web, *reading),
            rule("misnamed", "misnamed.example.com", mocks.web, *reading, "ca = tls/ca.pem"),
        ]
        with connected(shared_space, "".join(sections)) as guest:
            yield guest

    @pytest.mark.parametrize("host", ["site.example.com", "api.example.com"])
    @pytest.mark.parametrize("sni", ["other.example.com", None])
    def test_tls_must_name_the_host_that_was_dialled(self, guest, mocks, host, sni):
        reply = guest.exchange(host, 443, request(host, "/packages/"), trust="anyone", sni=sni)
        assert reply.startswith("TLS: ") and mocks.web.received == b""
        guest.logged("denied", denial="name")

    def test_a_split_client_hello_is_read_whole(self, guest):
        assert guest.split_hello("site.example.com", "site.example.com") == "handshake"
        assert guest.split_hello("site.example.com", "other.example.com") == "alert"

    def test_a_tls_or_http_port_carries_nothing_else(self, guest, mocks):
        for port in (443, 80):
            assert 200 not in statuses(
                guest.exchange("site.example.com", port, "SSH-2.0-x\r\n\r\n")
            )
        assert mocks.plain.received == b""
        guest.logged("denied", denial="protocol", rule="site")

    def test_every_plain_request_must_name_the_host(self, guest, mocks):
        first = request("site.example.com", "/first", last=False)
        for second in (
            request("other.example.com", "/second"),
            request("site.example.com", "http://other.example.com/second"),
            request("site.example.com", "/second", headers=["Host: other.example.com"]),
            "GET /second HTTP/1.0\r\n\r\n",
        ):
            reply = guest.exchange("site.example.com", 80, first + second)
            assert statuses(reply) in ([200, 403], [200, 400]), second
        assert mocks.plain.asked == ["GET /first"] * 4

    @pytest.mark.parametrize(
        "second, denial",
        [
            (request("other.example.com", "/packages/b"), "name"),
            (request("api.example.com", "/packages/b", "DELETE"), "method"),
            (request("api.example.com", "/admin"), "path"),
        ],
        ids=["name", "method", "path"],
    )
    def test_every_request_inside_tls_is_checked(self, guest, mocks, second, denial):
        first = request("api.example.com", "/packages/a", last=False)
        reply = guest.exchange("api.example.com", 443, first + second, trust="usual")
        assert (statuses(reply), mocks.web.asked) == ([200, 403], ["GET /packages/a"])
        reason = guest.logged("denied", denial=denial, rule="api")["reason"]
        assert reason in reply

    def test_a_path_is_checked_as_a_server_would_read_it(self, guest, mocks):
        for path in (
            "/packages/../admin",
            "/packages/%2e%2E/admin",
            "/packages/..%2fadmin",
            "/packages/..\\admin",
            "/packages/%252e%252e/admin",
            "/packages/..;/admin",
            "/packages-private/",
            "/admin?/packages/",
            "/admin#/../packages/",
        ):
            assert statuses(guest.https("api.example.com", path)) in ([403], [400]), path
        assert statuses(guest.https("api.example.com", "/x/../%70ackages/./a?b=../c")) == [200]
        assert mocks.web.asked == ["GET /packages/a?b=../c"]

    @pytest.mark.parametrize(
        "headers",
        [
            ["Content-Length: 5", "Transfer-Encoding: chunked"],
            ["Content-Length: 5", "Content-Length: 50"],
            ["Content-Length: +5"],
            ["Transfer-Encoding: chunked, identity"],
            ["Transfer-Encoding : chunked"],
            ["Padding: a", " Transfer-Encoding: chunked"],
        ],
        ids=" + ".join,
    )
    def test_what_could_hide_a_request_is_refused(self, guest, mocks, headers):
        text = request("api.example.com", "/packages/", "POST", headers, last=False)
        hidden = "0\r\n\r\n" + request("api.example.com", "/admin")
        reply = guest.exchange("api.example.com", 443, text + hidden, trust="usual")
        assert statuses(reply) in ([400], [403]) and mocks.web.received == b""

    def test_an_upgrade_that_is_only_offered_hides_no_request(self, guest, mocks):
        offer = ["Connection: Upgrade", "Upgrade: websocket"]
        text = request("api.example.com", "/packages/", "POST", offer, last=False)
        hidden = request("api.example.com", "/admin")
        reply = guest.exchange("api.example.com", 443, text + hidden, trust="usual")
        assert statuses(reply) == [200, 403]
        assert b"/admin" not in mocks.web.received and b"pgrade" not in mocks.web.received

    def test_connect_opens_no_tunnel(self, guest, mocks):
        reply = guest.https("api.example.com", "api.example.com:443", "CONNECT")
        assert statuses(reply) in ([400], [403]) and mocks.web.received == b""

    @pytest.mark.parametrize("host", ["doubted.example.com", "misnamed.example.com"])
    def test_an_upstream_that_does_not_verify_gets_no_request(self, guest, mocks, host):
        reply = guest.https(host, "/packages/")
        assert (statuses(reply), mocks.web.received) == ([502], b"")
        assert "certificate" in reply


@pytest.mark.skipif(os.geteuid() != 0, reason="only root may serve DNS")
class TestResolving(SharingAGuest):
    @pytest.fixture(scope="class")
    def mocks(self):
        with Mocks(resolver=Resolver(), bystander=Bystander()) as mocks:
            yield mocks

    @pytest.fixture(scope="class")
    def guest(self, shared_space):
        shared_space.write("resolv.conf", f"nameserver {Resolver.HOST}\n")
        policy = "[egress named]\nhost = *.example.com\nport = any\n"
        policy += "[egress web]\npublic = yes\nport = any\n"
        mounts = with_mounts("mount --bind resolv.conf /etc/resolv.conf")
        with connected(shared_space, policy, mounts) as guest:
            yield guest

    def test_a_lookup_causes_no_query_upstream(self, guest, mocks):
        assert guest.resolve("stolen.example.com").startswith("29.19.")
        for kind in (12, 15, 16, 28, 255):
            guest.ask_dns(["stolen", "example", "com"], kind)
        assert guest.exchange("dialled.example.com", mocks.bystander.port) == "ECONNREFUSED"
        assert set(mocks.resolver.names) == {"dialled.example.com"}

    @pytest.mark.parametrize("host, name", [("inner.example.com", "named"), ("inner.test", "web")])
    def test_a_name_that_resolves_to_loopback_is_not_dialled(self, guest, mocks, host, name):
        assert guest.exchange(host, mocks.bystander.port, "leak") == "ECONNREFUSED"
        assert "loopback" in guest.logged("denied", denial="address", rule=name)["reason"]
        assert host in mocks.resolver.names
