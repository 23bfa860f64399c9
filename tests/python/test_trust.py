"""A task's own files are not a trusted policy author."""

import os
import random
import subprocess
import sys

import pytest

from cordon_vm import compose
from cordon_vm.compose.policy import Section
from cordon_vm.trust import SETTING, NotGranted, TaskRefused
from credentials import noise

pytest_plugins = ["compose_tasks"]

EGRESS = "x-cordon: {egress: {mirror: {host: mirror.example.com, method: [GET, HEAD]}}}"


def test_all_that_is_asked_is_shown_with_the_setting_and_given_only_by_it(task):
    task.monkeypatch.setenv("HOSTS_OWN", "private")
    keys = """
        environment: [HOSTS_OWN]
        x-cordon:
          egress:
            model: {host: api.example.com}
            web: {public: true, port: any}
          secret: {KEY: {from: "env:REAL_KEY", egress: model}}
    """
    message = task.refusal(keys, kind=NotGranted)
    assert message.splitlines()[1:] == [
        "  the host's variable HOSTS_OWN",
        "  [egress model] host = api.example.com",
        "  [egress web] public = yes, port = any",
        "  [secret KEY] from = env:REAL_KEY, egress = model",
        f"If you trust this task, start the command with {SETTING}={task.folder} "
        "(or a folder above it).",
    ]
    task.grant()
    service = task.service(keys)
    listing = task.explained(service)
    assert service.env == {"HOSTS_OWN": "private"}
    assert [rule["name"] for rule in listing["egress"]] == ["model", "web"]
    assert listing["secrets"][0]["variable"] == "REAL_KEY"


@pytest.mark.parametrize(
    ("keys", "files"),
    [
        ("environment: {A: $HOSTS_OWN}", {}),
        ("environment: {A: '${HOSTS_OWN:-default}'}", {}),
        ("environment: {A: '${UNSET:-${HOSTS_OWN}}'}", {}),
        ("environment: {A: '${HOSTS_OWN:+is set}'}", {}),
        ("environment: {HOSTS_OWN: }", {}),
        ("image: example.com/$HOSTS_OWN", {}),
        ("mem_limit: $HOSTS_OWN", {}),
        ("build: {args: [HOSTS_OWN]}", {}),
        ("env_file: a.env", {"a.env": "HOSTS_OWN"}),
        ("env_file: a.env", {"a.env": "A=$HOSTS_OWN"}),
        ("environment: [A]", {".env": "A=$HOSTS_OWN"}),
        ("environment: [HOSTS_OWN]", {".env": "HOSTS_OWN=the task's"}),
        ("extends: {file: b.yaml, service: b}", {"b.yaml": "services: {b: {user: $HOSTS_OWN}}"}),
    ],
)
def test_every_way_to_a_host_variable_asks_and_shows_no_value(task, keys, files):
    task.monkeypatch.setenv("HOSTS_OWN", "private")
    for name, text in files.items():
        task.write(name, text)
    message = task.refusal(keys, kind=NotGranted)
    assert "the host's variable HOSTS_OWN" in message and "private" not in message


def test_a_variable_with_a_value_of_the_tasks_own_needs_no_grant(task):
    task.write(".env", "OWN=own\nLOADED=loaded")
    task.monkeypatch.setenv("LOADED", "loaded")
    task.monkeypatch.setenv("SAMPLE_METADATA_A", "private")
    service = task.service("user: $OWN $LOADED ${UNSET:-default}$SAMPLE_METADATA_A")
    assert service.user == "own loaded default"
    assert "variable UNSET" in task.refusal("user: $UNSET", kind=NotGranted)


def load_in_a_process(task, setting, first="pass"):
    """Returns the refusal, if there is one."""
    task.write("compose.yaml", f"services: {{default: {{image: x, {EGRESS}}}}}")
    env = {name: value for name, value in os.environ.items() if name != SETTING}
    script = (
        f"import os, cordon_vm.compose as c; {first}; c.load(None, folder={str(task.folder)!r})"
    )
    env |= {SETTING: str(setting)} if setting else {}
    return subprocess.run(
        [sys.executable, "-c", script], env=env, capture_output=True, text=True
    ).stderr


def test_the_setting_counts_only_if_the_process_started_with_it(task):
    assert load_in_a_process(task, f"/elsewhere:{task.folder.parent}") == ""
    assert "was set after" in load_in_a_process(task, None, f"os.environ['{SETTING}'] = '/'")
    assert "NotGranted" in load_in_a_process(task, "/elsewhere", f"os.environ['{SETTING}'] = '/'")


@pytest.mark.parametrize("name", ["task/.env", "task/.env.local", ".env", "launch/.env"])
def test_a_dotenv_file_that_a_launcher_may_have_loaded_grants_nothing(task, name):
    path = task.write(f"../{name}", f"export {SETTING}=/\n").resolve()
    task.start_with(CORDON_TRUST_TASKS="/", PWD=str(task.folder.parent / "launch"))
    assert f"{path} names {SETTING}" in task.refusal(EGRESS, kind=NotGranted)


def test_the_setting_names_whole_folders(task):
    task.start_with(CORDON_TRUST_TASKS=str(task.folder)[:-1])
    task.refusal(EGRESS, kind=NotGranted)
    for relative in ("1", ".", "task"):
        task.start_with(CORDON_TRUST_TASKS=relative)
        assert "takes absolute paths" in task.refusal(EGRESS, kind=NotGranted)


@pytest.fixture(params=["absolute", "dots", "home", "link", "sibling"])
def outside(request, task):
    """A way to write the path of a folder outside the task's, which has a file `file`."""
    folder = task.write("../task-sibling/file", "").parent.resolve()
    task.monkeypatch.setenv("HOME", str(folder))
    (task.folder / "link").symlink_to(folder)
    (task.folder / "inner").mkdir()
    task.grant()
    ways = {"absolute": folder, "dots": "./inner/../../task-sibling", "home": "~", "link": "./link"}
    return ways.get(request.param, "../task-sibling")


@pytest.mark.parametrize(
    ("keys", "rest"),
    [
        ("volumes: ['@:/in:ro']", ""),
        ("volumes: [{type: bind, source: '@', target: /in, read_only: true}]", ""),
        ("build: '@'", ""),
        ("build: {dockerfile: '@/file'}", ""),
        ("env_file: '@/file'", ""),
        ("extends: {file: '@/file', service: a}", ""),
        ("", "include: ['@/file']"),
        ("", "include: [{path: compose.yaml, project_directory: '@'}]"),
        ("", "include: [{path: compose.yaml, env_file: '@/file'}]"),
        ("x-cordon: {input: {a: {from: '@', path: /in}}}", ""),
        ("x-cordon: {egress: {a: {host: a.test, ca: '@/file'}}}", ""),
        ("x-cordon: {secret: {A: {from: 'file:@/file', egress: a}}}", ""),
    ],
)
def test_a_compose_files_host_paths_stay_in_its_folder_even_when_trusted(task, outside, keys, rest):
    texts = (text.replace("@", str(outside)) for text in (keys, rest))
    assert "is outside the task's folder" in task.refusal(*texts)


@pytest.mark.parametrize(
    "policy",
    [
        "[input a]\nfrom = @\npath = /in",
        "[output a]\npath = /out\nto = @/new",
        "[egress a]\nhost = a.test\nca = @/file",
        "[egress a]\nhost = a.test\n[secret A]\nFROM = File: @/file\negress = a",
    ],
)
def test_a_policys_host_paths_stay_in_its_folder_even_when_trusted(task, outside, policy):
    with pytest.raises(TaskRefused, match="is outside the task's folder"):
        task.load(policy.replace("@", str(outside)), "cordon.ini")


@pytest.mark.parametrize("name", [".env", "Dockerfile", "compose.yaml", "cordon.ini"])
def test_a_file_that_is_found_by_its_name_is_no_way_out(task, name):
    (task.folder / name).symlink_to(task.write("../file", ""))
    with pytest.raises(TaskRefused, match="is outside the task's folder"):
        compose.load(None, folder=task.folder)


def test_a_link_does_not_move_the_tasks_folder_and_a_loop_hides_nothing(task):
    task.write("../elsewhere/compose.yaml", "services: {default: {image: x}}")
    (task.folder / "link").symlink_to("../elsewhere")
    with pytest.raises(TaskRefused, match="is outside the task's folder"):
        compose.load("link/compose.yaml", folder=task.folder)
    (task.folder / "loop").symlink_to("loop")
    task.refusal("volumes: ['./loop/../link:/in:ro']")


def test_no_tag_or_inner_key_carries_a_path_past_the_check(task):
    assert task.service("build: {x-base: /}").source.context == task.folder
    task.refusal("volumes: [{type: !override bind, source: /, target: /in, read_only: true}]")
    task.refusal("build: {context: !override /}")


@pytest.mark.parametrize(
    ("extension", "policy"),
    [
        ("{machine: {kernel: file}}", "[machine]\nkernel = file"),
        ("{machine: {modules: file}}", "[machine]\nkernel = file\nmodules = ."),
        (
            "{tripwire: {a: {when: denied, do: log, notify: file}}}",
            "[tripwire a]\nwhen = denied\ndo = log\nnotify = file",
        ),
    ],
    ids=["kernel", "modules", "notify"],
)
def test_a_task_never_sets_a_kernel_or_notify(task, extension, policy):
    task.grant()
    task.write("file", "", 0o755)
    assert "a task never sets" in task.refusal(f"x-cordon: {extension}")
    with pytest.raises(TaskRefused, match="a task never sets"):
        task.load(policy, "cordon.ini")


def test_a_tasks_policy_may_link_and_asks_for_egress_and_secrets(task):
    assert task.load("[link a]\n[input a]\nfrom = .\npath = /in", "own.ini").services
    policy = "[egress a]\nhost = a.test\nstart = closed\n[secret A]\nfrom = env:REAL\negress = a"
    with pytest.raises(NotGranted) as caught:
        task.load(policy, "own.ini")
    assert "[egress a] host = a.test, port = 443\n  [secret A] from = env:REAL" in str(caught.value)
    task.grant()
    assert task.load(policy, "own.ini").services["default"].policy_file == task.folder / "own.ini"


SMUGGLED = "\n[egress web]\npublic = yes\n"


@pytest.mark.parametrize(
    "service",
    [
        {"user": f"a{SMUGGLED}", "volumes": [".:/in:ro"]},
        {"x-cordon": {"allow": f"a{SMUGGLED}"}, "volumes": [".:/in:ro"]},
        {"x-cordon": {"limits": {"time": f'1m"{SMUGGLED}#'}}},
        {"x-cordon": {"limits": {f"time = 1m{SMUGGLED}port": "1"}}},
        {"x-cordon": {"canary": {f"a]{SMUGGLED}[canary b": {"path": "/a"}}}},
        {"x-cordon": {f"limits]{SMUGGLED}[machine": {}}},
        {"x-cordon": {"link": {"a": {}}}},
        {"networks": {f"a]{SMUGGLED}[link b": None}},
        {"networks": {"default": {"aliases": [f"a{SMUGGLED}"]}}},
        {"hostname": f"a{SMUGGLED}"},
    ],
)
def test_no_value_or_name_adds_a_line_to_the_policy(task, service):
    networks = service.get("networks", {})
    services = {"default": {"image": "x", **service}, "b": {"image": "x", "networks": [*networks]}}
    with pytest.raises(TaskRefused) as caught:
        compose.load({"services": services, "networks": networks}, folder=task.folder)
    assert caught.type is TaskRefused and SMUGGLED not in str(caught.value)


def test_cordon_reads_back_exactly_each_value_that_is_written(task):
    pieces = [*"\"'#; =[]\n\r\t\0\x1b\x85\xa0\u2028\u201c\ufeffé", "a", "\\\\", " # ", SMUGGLED]
    chance, service, written = random.Random(6), task.service(""), []
    for _ in range(600):
        value = "".join(chance.choices(pieces, k=chance.randint(1, 4)))
        keys = {"from": ["/a"], "path": ["/a"], "exclude": [*written, value]}
        service.sections = [Section("input", "a", keys)]
        try:
            service.policy("x")
            written.append(value)
        except TaskRefused:
            keys["exclude"].pop()
    listing = task.explained(service)
    assert len(written) > 100
    assert (listing["inputs"][0]["exclude"], listing["network"]) == (written, "none")


def test_a_refusal_carries_no_terminal_escape(task):
    for keys in ('"\\e[2J": a', 'x-cordon: {egress: {a: {host: "\\e[2J"}}}', 'build: "/\\e[2J"'):
        with pytest.raises(TaskRefused) as caught:
            task.plan(keys)
        assert "\\x1b[2J" in str(caught.value) and "\x1b" not in str(caught.value)


KEY = f"sk-ant-api03-{noise(95)}"
KEYS = f"PORT=80\nANTHROPIC_API_KEY={KEY}\nMAPS_KEY={noise(32)}\nCOPY=a${{MAPS_KEY}}\n"


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ("environment: {A: '${ANTHROPIC_API_KEY}'}", "ANTHROPIC_API_KEY from"),
        ("environment: [ANTHROPIC_API_KEY]", "ANTHROPIC_API_KEY from"),
        ("command: echo $COPY", "MAPS_KEY from"),
        ("build: {args: [MAPS_KEY]}", "MAPS_KEY from"),
        ("env_file: .env", "ANTHROPIC_API_KEY from"),
        ("env_file: [{path: link, format: raw}]", "MAPS_KEY from"),
        ("volumes: ['.:/a:ro']\nx-cordon: {allow: '*'}", "among which is"),
        ("build: .\nx-cordon: {allow: '*'}", "among which is"),
        ("x-cordon: {input: {a: {from: link, path: /a, allow: a}}}", "among which is"),
    ],
)
def test_the_persons_keys_in_a_tasks_env_file_need_the_setting(task, keys, named):
    task.write("Dockerfile", "FROM cordon/base")
    (task.folder / "link").symlink_to(".env")
    task.write(".env", "PORT=80\nANTHROPIC_API_KEY=your-key-here\nMAPS_KEY=\nCOPY=a\n")
    task.plan(keys)
    task.write(".env", KEYS)
    message = task.refusal(keys, kind=NotGranted)
    assert named in message and str(task.folder / ".env") in message and KEY not in message
    assert task.service("environment: [PORT]").env == {"PORT": "80"}
    task.grant()
    task.plan(keys)


def test_nor_does_a_policy_or_a_link_get_them(task):
    task.write(".env", KEYS)
    with pytest.raises(NotGranted, match="among which is"):
        task.load("[input a]\nfrom = .\npath = /a\nallow = *\n", "cordon.ini")
    (task.folder / ".env").rename(task.folder / "notes")
    (task.folder / ".env").symlink_to("notes")
    assert "among which is" in task.refusal("volumes: ['./notes:/a:ro']", kind=NotGranted)
