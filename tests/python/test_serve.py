"""E2B's own SDK against `cordon serve`, on real guests."""

import gzip
import subprocess

import e2b
import pytest
from e2b import PtySize, Sandbox

import compose_mock
from cordon_vm.serve.catalog import Version
from cordon_vm.serve.command import PARTS
from cordon_vm.serve.entries import entry_of
from cordon_vm.serve.narrowing import Network, rules_kept
from cordon_vm.serve.recipes import Recipe, dockerfile
from cordon_vm.serve.wire import Refusal
from guests import cordon, listed
from harness import PATIENCE, read_audit, wait_for
from served_api import serving, small_policy

LONG = 3 * PATIENCE


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(small_policy(tmp_path_factory.mktemp("serve")), "--max-request=1M") as server:
        yield server


@pytest.fixture(scope="module")
def box(server):
    with Sandbox.create(envs={"GIVEN": 'a\n"b\\'}, timeout=LONG, **server.options) as box:
        yield box


def out(box, command, **options):
    return box.commands.run(command, timeout=PATIENCE, **options).stdout


def headers_of(box):
    return {"E2b-Sandbox-Id": box.sandbox_id, "X-Access-Token": box._envd_access_token}


def test_a_command_has_its_user_directory_variables_and_status(box):
    assert out(box, 'id -un; pwd; printf %s "$GIVEN"') == 'user\n/home/user\na\n"b\\'
    assert out(box, "id -un; pwd", user="root", cwd="/tmp") == "root\n/tmp\n"
    with pytest.raises(e2b.CommandExitException) as failed:
        out(box, "echo why >&2; exit 7")
    assert (failed.value.exit_code, failed.value.stderr) == (7, "why\n")
    with pytest.raises(e2b.InvalidArgumentException, match="/absent"):
        out(box, "true", cwd="/absent")


def test_a_command_outlives_its_request_and_takes_input_and_signals(box):
    first = box.commands.run('read line; echo "$$ $line"', background=True, stdin=True, timeout=0)
    first.disconnect()
    again = box.commands.connect(first.pid, timeout=PATIENCE)
    box.commands.send_stdin(first.pid, "typed\n")
    assert again.wait().stdout == f"{first.pid} typed\n"
    sleeper = box.commands.run("exec sleep 9999", background=True, timeout=0)
    assert [each.pid for each in box.commands.list()] == [sleeper.pid]
    assert [sleeper.kill(), sleeper.kill()] == [True, False]


def test_a_terminal_is_resized(box):
    terminal, seen = box.pty.create(PtySize(24, 80), timeout=PATIENCE), []
    box.pty.resize(terminal.pid, PtySize(30, 101))
    box.pty.send_stdin(terminal.pid, b"stty size; exit\n")
    terminal.wait(on_pty=seen.append)
    assert b"30 101" in b"".join(seen)


def test_files_keep_their_bytes_names_and_notes(box):
    name, content = "new/a %41\u00e9.bin", bytes(range(256)) * 3000
    assert box.files.write(name, content, metadata={"k": "v w"}).path == f"/home/user/{name}"
    assert box.files.read(name, format="bytes") == content
    box.files.write("new/empty", b"", gzip=True)
    assert box.files.read("~/new/empty") == ""
    moved = box.files.rename(name, "new/deep/b")
    assert (moved.owner, moved.size, moved.metadata) == ("user", len(content), {"k": "v w"})
    assert [each.name for each in box.files.list("new", depth=2)] == ["deep", "b", "empty"]
    assert [box.files.make_dir("new"), box.files.make_dir("other")] == [False, True]
    box.files.remove("new")
    with pytest.raises(e2b.FileNotFoundException):
        box.files.read("new/empty")
    with pytest.raises(e2b.InvalidArgumentException):
        box.files.read("/dev/zero")


def test_a_watcher_has_every_change_that_was_made_before_it_is_asked(box):
    box.files.make_dir("watched")
    watcher = box.files.watch_dir("watched", recursive=True)
    out(box, "cd watched; mkdir -p a/b; : >a/b/c; : >d; mv d e; rm e")
    seen = {(event.type.value, event.name) for event in watcher.get_new_events()}
    assert seen >= {("create", "a/b/c"), ("rename", "d"), ("create", "e"), ("remove", "e")}
    watcher.stop()


def test_pauses_snapshots_and_forks_keep_the_machine(server, box):
    box.files.write("kept", "before")
    assert [box.pause(), box.pause(), box.is_running()] == [True, False, False]
    assert listed()[box.sandbox_id]["state"] == "paused"
    snapshot = box.connect(timeout=LONG).create_snapshot().snapshot_id
    with box.fork()[0] as twin, Sandbox.create(snapshot, **server.options) as restored:
        box.files.write("kept", "after")
        for copy in (twin, restored):
            assert out(copy, 'cat kept; echo "$GIVEN" | wc -l') == "before2\n"
    assert [Sandbox.delete_snapshot(snapshot, **server.options) for _ in "12"] == [True, False]


class TestStrangers:
    @pytest.mark.parametrize("key", [{}, {"X-API-Key": ""}, {"X-API-Key": "e2b_" + "0" * 40}])
    def test_without_the_key_or_a_token_every_route_refuses(self, server, box, key):
        routes = [route for part in PARTS for route in part.routes.routes]
        assert len(routes) > 40
        for route in routes:
            names = dict.fromkeys(("name", "version"), box.sandbox_id)
            path = route.path_format.format(archive="a" * 64, until=2**40, **names)
            headers = key | {"E2b-Sandbox-Id": box.sandbox_id}
            for method in route.methods:
                assert server.ask(method, path, headers=headers, json={}).status_code == 401, path

    def test_a_token_opens_only_its_own_sandbox(self, server, box):
        with Sandbox.create(**server.options) as other:
            borrowed = headers_of(other) | {"E2b-Sandbox-Id": box.sandbox_id}
            for headers, status in ((headers_of(other), 200), (borrowed, 401)):
                answer = server.ask("GET", "/files?path=/etc/group", headers=headers)
                assert answer.status_code == status
            as_key = {"X-API-Key": other._envd_access_token}
            assert server.ask("GET", "/v2/sandboxes", headers=as_key).status_code == 401

    def test_a_signed_address_opens_one_file_in_one_way_for_a_time(self, server, box):
        path = box.download_url("/etc/group").removeprefix(server.url)
        expired = box.download_url("/etc/group", use_signature_expiration=-9)
        assert server.ask("GET", path).text.startswith("root:")
        assert server.ask("POST", path).status_code == 401
        assert server.ask("GET", path.replace("group", "passwd")).status_code == 401
        assert server.ask("GET", expired.removeprefix(server.url)).status_code == 401

    @pytest.mark.parametrize(
        "header",
        [{"Origin": "https://example.com"}, {"Origin": "null"}, {"Host": "127.0.0.1.example.com"}],
    )
    def test_a_web_page_is_refused_even_with_the_key(self, server, header):
        headers = {"X-API-Key": server.key}
        assert server.ask("GET", "/v2/sandboxes", headers=headers).status_code == 200
        assert server.ask("GET", "/v2/sandboxes", headers=headers | header).status_code == 403

    def test_a_large_request_is_refused_however_it_comes(self, server, box):
        large, headers = bytes(2 << 20), headers_of(box)
        zipped = headers | {"Content-Encoding": "gzip"}
        ways = [(large, headers), (iter([large]), headers), (gzip.compress(large), zipped)]
        for content, each in ways:
            answer = server.ask("POST", "/files?path=large", content=content, headers=each)
            assert (answer.status_code, "--max-request" in answer.text) == (413, True)

    @pytest.mark.parametrize(
        ("fields", "named"),
        [
            ({"mcp": {"a": {}}}, "`mcp`"),
            ({"volumeMounts": [{"name": "a", "path": "/a"}]}, "`volumeMounts`"),
            ({"network": {"egressProxy": {"address": "proxy.test:1"}}}, "`egressProxy`"),
            ({"autoPauseMemory": False}, "`memory`"),
            ({"templateID": "registry.example.com/absent"}, "no such image"),
        ],
    )
    def test_what_cannot_be_honoured_is_refused_by_name(self, server, fields, named):
        assert named in server.create(**fields).json()["message"]

    def test_a_wish_for_the_internet_adds_no_network_device(self, server):
        wish = {"allow_internet_access": True, "network": {"allow_out": ["example.com"]}}
        with Sandbox.create(**wish, **server.options) as box:
            assert out(box, "ls /sys/class/net") == "lo\n"


def test_a_caller_closes_rules_and_opens_only_what_the_policy_had_open(tmp_path):
    with compose_mock.serving() as mock:
        rule = f"[egress {{0}}]\nhost = {{0}}.test\nport = 80\naddress = {mock.address}\n".format
        policy = small_policy(tmp_path, rule("a") + rule("b") + rule("c") + "start = closed\n")
        wish = {"allow_out": ["a.test", "c.test", "d.test"], "deny_out": [e2b.ALL_TRAFFIC]}
        with serving(policy) as server, Sandbox.create(network=wish, **server.options) as box:
            fetch = "for each in a b c d; do wget -qO- $each.test/{}; done; true".format
            out(box, fetch(1))
            box.update_network({"allow_internet_access": False})
            out(box, fetch(2))
            box.update_network({})
            out(box, fetch(3))
            made = server.create(network={"allow_internet_access": False}).json()
            out(Sandbox.connect(made["sandboxID"], **server.options), fetch(4))
        assert mock.asked() == ["a.test/1", "a.test/3", "b.test/3"]


@pytest.mark.parametrize(
    "wish",
    [
        {"allowOut": ["a.example.com"], "denyOut": ["0.0.0.0/0"]},
        {"allowOut": ["10.0.0.1"], "allow_internet_access": False},
        {"denyOut": ["192.0.2.1"]},
    ],
)
def test_a_wish_for_a_part_of_a_rule_is_refused(wish):
    rules = [{"name": "a", "hosts": ["*.example.com", "10.0.0.0/8"], "public": False}]
    with pytest.raises(Refusal):
        rules_kept(rules, Network.model_validate(wish))


def test_caps_hold_a_restart_finds_its_sandboxes_and_a_kill_leaves_none_beyond_its_time(tmp_path):
    policy = small_policy(tmp_path)
    with serving(policy, "--max-sandboxes=2", "--max-memory=256M") as server:
        kept = Sandbox.create(metadata={"a": "b c"}, timeout=LONG, **server.options)
        assert "--max-memory" in server.create(memoryMB=192).json()["message"]
        doomed = Sandbox.create(timeout=LONG, **server.options)
        refused = server.create(memoryMB=64)
        assert (refused.status_code, "--max-sandboxes" in refused.text) == (429, True)
        kept.files.write("note", "still here")
        doomed.set_timeout(3)
    wait_for(lambda: listed()[doomed.sandbox_id]["state"] == "ended")
    assert read_audit(listed()[doomed.sandbox_id]["audit_log"])[-1]["outcome"] == "timeout"
    with serving(policy) as server:
        query = e2b.SandboxQuery(metadata={"a": "b c"})
        [found] = Sandbox.list(query, **server.options).next_items()
        with Sandbox.connect(found.sandbox_id, **server.options) as again:
            assert again.files.read("note") == "still here"
        wait_for(lambda: doomed.sandbox_id not in listed())


def test_a_sandbox_pauses_at_its_timeout_and_wakes_when_it_is_used(server):
    lifecycle = {"on_timeout": "pause", "auto_resume": True}
    with Sandbox.create(timeout=LONG, lifecycle=lifecycle, **server.options) as box:
        box.set_timeout(1)
        wait_for(lambda: listed()[box.sandbox_id]["state"] == "paused")
        assert out(box, "echo awake") == "awake\n"


def test_a_template_is_built_in_a_sandbox_and_starts_its_service(server, tmp_path):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/given").write_text("copied\n")
    template = (
        e2b.Template(file_context_path=tmp_path)
        .from_base_image()
        .set_envs({"WORDS": 'say "hi"'})
        .copy("app", "/app", user="user")
        .set_workdir("/app")
        .run_cmd("ls /sys/class/net >/net", user="root")
        .set_start_cmd("echo started >/tmp/up", "test -s /tmp/up")
    )
    e2b.Template.build(template, "app", memory_mb=128, **server.options)
    with Sandbox.create("app", **server.options) as box:
        seen = out(box, 'cat given /net /tmp/up; echo "$WORDS"; stat -c %U given')
        assert seen == 'copied\nlo\nstarted\nsay "hi"\nuser\n'
        assert box.get_info().memory_mb == 128
    before = cordon("image", "ls")
    with pytest.raises(e2b.BuildException, match="no such image"):
        e2b.Template.build(e2b.Template().from_image("example.test/a"), "b", **server.options)
    assert cordon("image", "ls") == before


@pytest.mark.parametrize("kind", ["RUN", "COPY", "ENV", "WORKDIR", "USER"])
@pytest.mark.parametrize("place", range(4))
def test_no_text_of_a_step_becomes_an_instruction(kind, place):
    arguments = ["a"] * 4
    arguments[place] = 'a"\nFROM example.test/b'
    recipe = Recipe(steps=[{"type": kind, "args": arguments, "filesHash": "a" * 64}])
    try:
        written = dockerfile(recipe, Version(id="", template="", image="base"))
    except Refusal:
        written = ""
    assert "\nFROM example" not in written


@pytest.mark.parametrize("line", ["", "/a x 1 u g 0  1", "/a 1 1 u g nan  1", "/a -1 1 u g 0  1"])
def test_a_guests_nonsense_about_a_file_is_refused(line):
    with pytest.raises(Refusal, match="no sense"):
        entry_of(line.split(" "))


@pytest.mark.parametrize(
    ("more", "flags", "cause"),
    [
        ("", ["--listen", "192.0.2.1:0"], "needs TLS"),
        ("[output a]\npath = /a\nto = a\n", [], "[output]"),
        ("[egress a]\nhots = a.test\n", [], "did you mean `host`"),
    ],
)
def test_the_server_does_not_start_on_what_is_unsafe(tmp_path, more, flags, cause):
    words = ["cordon", "serve", "-p", small_policy(tmp_path, more), "--listen=:0", *flags]
    done = subprocess.run(words, capture_output=True, text=True, timeout=PATIENCE)
    assert (done.returncode, done.stdout, cause in done.stderr) == (125, "", True)
