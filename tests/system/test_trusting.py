"""A guest trusts its gateway with no setting: in any image, and after a fork or a restore."""

import ipaddress

import pytest

import boxes
from connected import request, rule
from harness import DEBIAN, with_mounts
from mocks import Authority, Http2Web, Mocks, Web
from served import HELLO

# It reads its trust store once.
ASKER = f"""
import socket, ssl
context = ssl.create_default_context()
for _ in range(9):
    host = open("/ask").read().strip()
    try:
        stream = context.wrap_socket(socket.create_connection((host, 443)), server_hostname=host)
        stream.sendall({request("HOST")!r}.replace("HOST", host).encode())
        answer = stream.makefile().read()
    except OSError as error:
        answer = str(error)
    with open("/answers", "w") as answers:
        answers.write(answer)
"""


@pytest.fixture
def mocks(space):
    authority = Authority(space.folder / "tls")
    contexts = [authority.server_context("a.test", "b.test") for _ in range(2)]
    with Mocks(one=Web(contexts[0]), two=Http2Web(contexts[1])) as mocks:
        yield mocks


def ending(name, mock):
    return rule(name, f"{name}.test", mock, "ca = tls/ca.pem")


def test_a_false_host_or_authority_reaches_no_other_site_of_the_server(space, mocks):
    policy = DEBIAN + ending("a", mocks.one) + ending("b", mocks.two)
    script = "curl -sw '%{http_version} %{http_code} ' -o /dev/null"
    asks = [("a", "b"), ("b", "a"), ("a", "a"), ("b", "b")]
    run = space.run(
        "".join(f"{script} -H 'Host: {said}.test' https://{to}.test/;" for to, said in asks), policy
    ).ok()
    assert run.out == "1.1 403 2 403 1.1 200 2 200 "
    assert ([one.headers["Host"] for one in mocks.one.requests], mocks.two.authorities) == (
        ["a.test"],
        ["b.test"],
    )
    assert [denial["denial"] for denial in run.result["denials"]] == ["name", "name"]


def test_a_running_program_goes_on_trusting_it_and_a_snapshot_holds_no_key(space, mocks):
    def ask(box, host="a.test"):
        return box.out(f"echo {host} >/ask; cat /answers")

    def certificates(box):
        return box.out("cat /etc/cordon/ca.pem; grep -c BEGIN $SSL_CERT_FILE")

    box = boxes.start(space, policy := DEBIAN + "memory = 128M\n" + ending("a", mocks.one))
    box.out("mkfifo /ask /answers")
    space.call(box.command(["python3", "-Sc", ASKER], "-d")).ok()
    assert ask(box).endswith(HELLO)
    (fork,) = boxes.fork(box, 1)
    assert ask(fork).endswith(HELLO) and certificates(fork) == certificates(box)
    space.cordon("snapshot", fork.name, "file").ok()
    assert ask(boxes.restore(space, "file", ending("b", mocks.one)), "b.test").endswith(HELLO)
    other = boxes.start(space, policy)
    assert other.out("openssl x509 -noout -pubkey </etc/cordon/ca.pem") != box.out(
        "openssl x509 -noout -pubkey </etc/cordon/ca.pem"
    )

    # Only the seed, which is the user's alone, leads to the key.
    (seed,) = space.folder.rglob("ca-seed")
    assert seed.stat().st_mode & 0o077 == 0
    seed.unlink()
    elsewhere = boxes.restore(space, "file", policy)
    assert "CERTIFICATE_VERIFY_FAILED" in ask(elsewhere)
    assert elsewhere.out("curl -sS https://a.test/") == HELLO


def test_an_image_with_no_cas_gets_the_hosts_for_the_servers_that_it_verifies_itself(space, mocks):
    space.write("image/Dockerfile", "FROM cordon/debian\nRUN rm -r /etc/ssl/certs\n")
    space.cordon("image", "build", "image", "bare").ok()
    policy = (
        "[machine]\nimage = bare\n"
        + ending("a", mocks.one)
        + rule("b", "b.test", mocks.one, "protocol = sni")
    )
    host = with_mounts("mount --bind tls/ca.pem /etc/ssl/certs/ca-certificates.crt")
    urls = "https://a.test/ https://b.test/"
    assert (
        space.run(f"curl -sS {urls}; env -i curl -sS {urls}", policy, wrapper=host).ok().out
        == HELLO * 4
    )


def test_a_ca_that_the_task_adds_is_trusted_beside_it(space, mocks):
    policy = DEBIAN + ending("a", mocks.one) + rule("b", "b.test", mocks.one, "protocol = sni")
    policy += "[input ca]\nfrom = tls/ca.pem\npath = /usr/local/share/ca-certificates/own.crt\n"
    script = (
        "curl -s https://b.test/; rm -r /usr/share/ca-certificates/*; "
        "update-ca-certificates >&2; curl -sS https://a.test/ https://b.test/"
    )
    assert space.run(script, policy).ok().out == HELLO * 2


def test_only_a_rule_that_ends_tls_changes_the_guests_variables(space, mocks):
    script, flags = "echo $PYTHONPATH; env | grep -c /etc/cordon; true", ["-e", "PYTHONPATH=/mine"]
    assert (
        space.run(script, rule("b", "b.test", mocks.one, "protocol = sni"), flags).ok().out
        == "/mine\n0\n"
    )
    assert (
        space.run(script, ending("a", mocks.one), flags)
        .ok()
        .out.startswith("/mine:/etc/cordon/python\n")
    )


def test_a_names_address_does_not_look_private_and_gives_way_to_a_rules_own(space, mocks):
    script = "nslookup -type=a a.test | sed -n 's/^Address: //p'"
    address = space.run(script, ending("a", mocks.one)).ok().out.strip()
    assert ipaddress.ip_address(address).is_global
    with Web() as web:
        policy = ending("a", mocks.one) + rule("own", address, web, "port = 80")
        spare, page = space.run(f"{script}; wget -qO- {address}", policy).ok().out.split("\n", 1)
    assert spare.startswith("198.19.") and page == HELLO
