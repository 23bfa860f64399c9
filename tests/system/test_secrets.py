"""A secret reaches its server, and never the guest."""

import base64
import secrets
from contextlib import suppress
from pathlib import Path

import pytest

from connected import SharingAGuest, connected, rule, statuses
from mocks import Authority, Mocks, Web

KEY = f"key-{secrets.token_hex(16)}"
TOKEN = f"token-{secrets.token_hex(16)}"
SECRETS = """
[secret API_KEY]
from = env:REAL_KEY
egress = api
header = X-Api-Key

[secret TOKEN]
from = file:token.txt
egress = api
"""


def give_secrets(space):
    space.env["REAL_KEY"] = KEY
    space.write("token.txt", f"{TOKEN}\n")


def repeat_key(handler):
    key = handler.headers["X-Api-Key"]
    handler.reply(f"the key {key} is wrong".encode(), 401, {"X-Seen": key})


def repeat_key_in_pieces(handler):
    key = handler.headers["X-Api-Key"].encode()
    handler.stream([b"data: " + key[:9], key[9:20], key[20:] + b"\n\n"])


def redirect(handler):
    handler.reply(b"", 302, {"Location": "https://other.example.com/landed"})


class TestASecret(SharingAGuest):
    @pytest.fixture(scope="class")
    def mocks(self, shared_space):
        names = ("api.example.com", "other.example.com")
        context = Authority(shared_space.folder / "tls").server_context(*names)
        routes = {"/repeat": repeat_key, "/pieces": repeat_key_in_pieces, "/moved": redirect}
        with Mocks(api=Web(context, routes), other=Web(context)) as mocks:
            yield mocks

    @pytest.fixture(scope="class")
    def guest(self, shared_space, mocks):
        give_secrets(shared_space)
        policy = rule("api", "api.example.com", mocks.api, "ca = tls/ca.pem")
        policy += rule("other", "other.example.com", mocks.other, "prefix = /", "ca = tls/ca.pem")
        with connected(shared_space, policy + SECRETS) as guest:
            yield guest

    @pytest.fixture(scope="class")
    def key(self, guest):
        return guest.shell('printf %s "$API_KEY"')

    @pytest.fixture(scope="class")
    def token(self, guest):
        return guest.shell('printf %s "$TOKEN"')

    @pytest.mark.parametrize("before", [0, 65536 - 20, 300000])
    def test_its_value_goes_in_by_no_copy_and_no_stdin(self, guest, before):
        box, content = guest.box, f"{'.' * before}{TOKEN}."
        box.space.write("notes/file", content)
        copied = box.space.cordon("cp", "notes", f"{box.name}:/notes")
        piped = box.exec("cat >/piped", "-i", input=content.encode())
        for run in (copied, piped):
            assert run.status == 125 and "the real value of a [secret]" in run.err
        assert box.out("ls -d /notes 2>/dev/null; cat /piped 2>/dev/null | tr -d .") in TOKEN[:7]
        almost = f"{'.' * before}{TOKEN[:-1]}"
        assert box.exec("cat", "-i", input=almost.encode()).ok().out == almost

    @pytest.mark.parametrize("flags", [["-e", "REAL_KEY"], ["-e", f"A={TOKEN}"], ["-w", f"/{KEY}"]])
    def test_nor_by_a_flag(self, guest, flags):
        run = guest.box.exec("true", *flags)
        assert run.status == 125 and "the real value of [secret" in run.err

    def test_takes_its_placeholders_place_in_its_own_header(self, guest, mocks, key, token):
        headers = [f"x-api-key: {key}", f"Authorization: Bearer {token}"]
        assert statuses(guest.https("api.example.com", headers=headers)) == [200]
        got = mocks.api.requests[0].headers
        assert (got["X-Api-Key"], got["Authorization"]) == (KEY, f"Bearer {TOKEN}")

    def test_goes_inside_basic_authentication(self, guest, mocks):
        guest.box.out('curl -fsS -u "user:$TOKEN" https://api.example.com')
        expected = base64.b64encode(f"user:{TOKEN}".encode()).decode()
        assert mocks.api.requests[0].headers["Authorization"] == f"Basic {expected}"

    def test_goes_nowhere_else_in_a_request(self, guest, mocks, key):
        guest.https("api.example.com", f"/{key}?{key}", "POST", [f"X-Note: {key}"], key)
        assert mocks.api.received.count(key.encode()) == 4
        assert KEY.encode() not in mocks.api.received

    def test_a_placeholder_in_a_body_for_another_host_is_only_text(self, guest, mocks, key):
        assert statuses(guest.https("other.example.com", "/", "POST", body=key)) == [200]
        assert mocks.other.requests[0].body == key.encode()

    @pytest.mark.parametrize("path", ["/repeat", "/pieces"])
    def test_is_masked_where_a_response_repeats_it(self, guest, mocks, path):
        reply = guest.box.out(f'curl -isS -H "X-Api-Key: $API_KEY" https://api.example.com{path}')
        assert KEY.encode() in mocks.api.received
        assert KEY[4:] not in reply and reply.endswith((" is wrong", "\n\n"))

    def test_follows_no_redirect(self, guest, mocks, token):
        reply = guest.https("api.example.com", "/moved", headers=[f"Authorization: {token}"])
        assert (statuses(reply), mocks.other.connections) == ([302], 0)
        guest.box.out('curl -fsSL -H "Authorization: Bearer $TOKEN" https://api.example.com/moved')
        assert mocks.other.asked == ["GET /landed"]
        assert TOKEN.encode() not in mocks.other.received

    def test_is_in_no_snapshot_log_or_argument_list(self, guest, mocks, key):
        headers = '-H "X-Api-Key: $API_KEY" -H "Authorization: Bearer $TOKEN"'
        marker = secrets.token_hex(16)
        mocks.api.routes["/marker"] = lambda handler: handler.reply(marker.encode())
        urls = " ".join(f"https://api.example.com/{path}" for path in ("repeat", "marker"))
        guest.box.out(f"curl -isS {headers} {urls} | tee /kept >/dev/shm/kept; sync")
        assert KEY.encode() in mocks.api.received and TOKEN.encode() in mocks.api.received

        space = guest.box.space
        snapshot = space.folder / "full.snapshot"
        space.cordon("snapshot", guest.box.name, snapshot).ok()
        saved = snapshot.read_bytes()
        snapshot.unlink()
        # The search does find what the guest has, in its memory and on its disk.
        assert saved.count(marker.encode()) >= 2 and key.encode() in saved
        places = [saved, guest.log.read_bytes()]
        for arguments in Path("/proc").glob("[0-9]*/cmdline"):
            with suppress(OSError):
                places.append(arguments.read_bytes())
        assert not [
            secret for secret in (KEY, TOKEN) for place in places if secret.encode() in place
        ]

    def test_a_placeholder_in_a_header_for_another_host_ends_the_sandbox(self, guest, mocks):
        """It is the last of its class."""
        run = guest.box.exec(
            'curl -sSL -H "X-Api-Key: $API_KEY" https://api.example.com/moved; sleep 99'
        )
        assert run.ending == (123, "tripwire", "host")
        assert mocks.other.received == b""
        guest.logged("secret_misuse", host="other.example.com")
        assert guest.logged("end")["outcome"] == "tripwire"


def test_a_secret_may_go_in_the_clear_to_loopback_and_its_misuse_is_seen_there_too(space):
    give_secrets(space)
    with Web() as api, Web() as other:
        policy = rule("api", "api.test", api, "port = 80")
        policy += rule("other", "other.test", other, "port = 80")
        script = (
            'for host in api other; do wget -qO- --header "X-Api-Key: $API_KEY" $host.test; done'
        )
        run = space.run(f"{script}; sleep 99", policy + SECRETS)
    assert run.ending == (123, "tripwire", "host")
    assert (api.requests[0].headers["X-Api-Key"], other.received) == (KEY, b"")
    assert KEY not in run.out + run.err + str(run.result) + str(run.audit)


@pytest.mark.parametrize(
    "variable, more, message",
    [
        (None, "", "REAL_KEY"),
        (f"{KEY}\r\nHost: other.test", "", "API_KEY"),
        (KEY, "[input all]\nfrom = .\npath = /work\n", "[input all] holds"),
    ],
    ids=["unset", "with a line break", "inside an input"],
)
def test_a_secret_that_cannot_be_kept_runs_no_task(space, variable, more, message):
    space.write("token.txt", TOKEN)
    space.env.update({"REAL_KEY": variable} if variable else {})
    run = space.run("echo ran", f"[egress api]\nhost = api.example.com\n{SECRETS}{more}")
    assert (run.ending, run.out) == ((125, "error", "host"), "")
    assert message in run.err and KEY not in run.err
