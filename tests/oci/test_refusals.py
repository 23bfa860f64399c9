"""What cordon-oci refuses, and all that it does without a VM. None of this needs KVM."""

import copy
import json
import os
import random
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from bundles import ID, bind, engine_in, mount, namespaces, process

PAUSE = {"io.kubernetes.cri.container-type": "sandbox"}


@pytest.fixture
def engine(tmp_path):
    (tmp_path / "root").mkdir()
    with engine_in(tmp_path, tmp_path / "root") as engine:
        yield engine


def refusal(engine, config, *flags):
    run = engine.oci("create", "--bundle", engine.bundle(config), *flags, "c")
    assert (run.status, run.out) == (1, "")
    engine.assert_nothing_left()
    assert not engine.home.exists()
    return run.err


def changed(config, path, value):
    config = copy.deepcopy(config)
    *above, last = path.split(".")
    inner = config
    for key in above:
        inner = inner.setdefault(key, {})
    inner[last] = value
    return config


def shell(script, **fields):
    return {"path": "/bin/sh", "args": ["sh", "-c", script], **fields}


@pytest.mark.parametrize(
    "text", ["", "{", "[]", "null", '{"a": 1, "a": 2}', '{"a": "\\u0000"}', b"\xff", "[" * 100_000]
)
def test_a_config_that_is_not_a_json_object_is_refused(engine, text):
    assert "config.json is malformed" in refusal(engine, text)


@pytest.mark.parametrize(
    ("path", "value", "words"),
    [
        ("ociVersion", None, "`ociVersion` is missing"),
        ("ociVersion", "2.0.0", "version 1"),
        ("root", None, "`root` is missing"),
        ("root.path", "absent", "`root.path` is not a folder"),
        ("root.path", "", "`root.path` is not a folder"),
        ("process", None, "`process` is missing"),
        ("process.args", [], "`process.args` is empty"),
        ("process.args", ["a", 1], "`process.args[1]` is malformed"),
        ("process.cwd", "relative", "an absolute path"),
        ("process.env", ["A=1", "B"], "`process.env[1]` is malformed"),
        ("process.user.uid", -1, "`process.user.uid` is malformed"),
        ("process.user.uid", 2**32, "`process.user.uid` is malformed"),
        ("process.user.gid", 1.5, "`process.user.gid` is malformed"),
        ("process.user.additionalGids", [1] * 1025, "more than 1024 groups"),
        ("process.oomScoreAdj", 1001, "-1000 to 1000"),
        ("process.rlimits", [{"type": "RLIMIT_NONE"}], "RLIMIT_NONE, which is no limit"),
        ("process.rlimits", [{"type": "RLIMIT_CPU"}] * 2, "RLIMIT_CPU twice"),
        ("process.rlimits", [{"type": "RLIMIT_CPU", "soft": 2, "hard": 1}], "above the hard"),
        ("hostname", "h" * 65, "`hostname` is too long"),
        ("mounts", [{"type": "tmpfs"}], "`mounts[0].destination` is missing"),
        ("hooks.prestart", [{"path": "relative"}], "`hooks.prestart[0].path` is malformed"),
        ("annotations", {"a": 1}, "`annotations.a` is malformed"),
        ("linux.sysctl", {"net/../../x": "1"}, "no setting"),
        ("linux.resources.cpu.cpus", "3-1", "like 0-3,6"),
        ("linux.namespaces", namespaces({"type": "pid"}), "pid twice"),
    ],
)
def test_a_malformed_field_is_named(engine, path, value, words):
    assert words in refusal(engine, changed(engine.config("true"), path, value))


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("linux.devices", [{"path": "/dev/kvm"}]),
        ("linux.netDevices", {"eth0": {}}),
        ("linux.uidMappings", [{"size": 1}]),
        ("linux.timeOffsets", {"monotonic": {"secs": 1}}),
        ("linux.seccomp.listenerPath", "/socket"),
        ("linux.resources.blockIO", {"weight": 10}),
        ("linux.resources.cpu.realtimeRuntime", 1),
        ("linux.resources.memory.disableOOMKiller", True),
        ("process.scheduler", {"policy": "SCHED_FIFO"}),
        ("hooks.createContainer", [{"path": "/bin/true"}]),
        ("hooks.startContainer", [{"path": "/bin/true"}]),
        ("vm", {"kernel": {"path": "/vmlinuz"}}),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(engine, path, value):
    assert f"`{path}` is refused" in refusal(engine, changed(engine.config("true"), path, value))


@pytest.mark.parametrize("kind", ["pid", "ipc", "uts", "mount"])
def test_a_namespace_of_the_host_or_of_another_container_is_refused(engine, kind):
    others = [each for each in namespaces({"type": "network"}) if each["type"] != kind]
    config = engine.config("true", linux={"namespaces": others})
    assert f"the host's {kind} namespace is refused" in refusal(engine, config)
    others.append({"type": kind, "path": "/proc/1/ns/any"})
    assert f"joining the {kind} namespace /proc/1/ns/any is refused" in refusal(engine, config)


@pytest.mark.parametrize(
    ("mounted", "words"),
    [
        (mount("nfs", "/a"), 'type "nfs" is refused'),
        (mount("tmpfs", "/a", "rshared"), "option rshared is refused"),
        (mount("tmpfs", "/a/.."), "nothing can be mounted there"),
        (bind("/dev/null", "/a"), "a device cannot be shared"),
        (bind("absent", "/a"), "cannot be found"),
    ],
)
def test_a_mount_that_cannot_be_made_is_refused(engine, mounted, words):
    assert words in refusal(engine, engine.config("true", [mounted]))


def test_a_bind_must_lie_beneath_an_operators_folder_wherever_its_links_lead(engine):
    allowed = engine.write("allowed/file", "").parent
    secret = engine.write("allowed-not/hosts", "")
    (allowed / "link").symlink_to(secret.parent)
    engine.install([allowed])
    for source in (secret, allowed / "link", allowed / "link/hosts", f"{allowed}/../allowed-not"):
        for destination in ("/a", "/etc/hosts", "/run/podman-init", "/dev/shm"):
            config = engine.config("true", [bind(source, destination, "ro")])
            assert "beneath none of the operator's folders" in refusal(engine, config)


def test_a_container_has_a_limit_on_binds(engine):
    engine.install([engine.root])
    mounts = [bind(engine.root, f"/{number}", "ro") for number in range(65)]
    assert "/64: a container has at most 64" in refusal(engine, engine.config("true", mounts))


def test_a_link_does_not_pass_for_an_engines_own_file(engine):
    engine.write(f"{ID}/other", "").with_name("hosts").symlink_to(engine.write("secret", ""))
    private = engine.write("catatonit", "", 0o700)
    engine.install()
    for mounted in (bind(engine.folder / ID / "hosts", "/etc/hosts"), bind(private, "/dev/init")):
        assert "beneath none" in refusal(engine, engine.config("true", [mounted]))


def test_a_socket_and_cordons_own_folders_cannot_be_bound(engine):
    engine.install(["/"])
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"/proc/self/fd/{os.open(engine.folder, os.O_PATH)}/socket")
        config = engine.config("true", [bind(engine.folder / "socket", "/a")])
        assert "a socket cannot be shared" in refusal(engine, config)
    for mounted in (bind(engine.folder, "/a"), bind("/etc/cordon", "/a", "ro")):
        assert "is Cordon's own" in refusal(engine, engine.config("true", [mounted]))


@pytest.mark.parametrize(
    ("annotations", "flags", "words"),
    [
        ({"dev.cordon.policy": "absent"}, [], "there is no policy named absent"),
        ({"dev.cordon.policy": "../ceiling"}, [], "not a policy's name"),
        ({"dev.cordon.policy": "[egress all]\npublic = yes"}, [], "a bundle can carry no policy"),
        ({"dev.cordon.policy": ""}, [], "not a policy's name"),
        ({"dev.cordon.polciy": "empty"}, [], "dev.cordon.polciy is not known"),
        ({"dev.cordon.policy": "wants"}, ["--policy", "empty"], "has --policy empty"),
        ({}, ["--policy=wants"], "the container has no bind at /data"),
        ({}, ["--policy=patch"], "which only the engine knows"),
    ],
)
def test_only_an_installed_policy_can_be_picked(engine, annotations, flags, words):
    engine.install(empty="", wants="[input data]\npath = /data")
    engine.install(patch="[output fix]\nchanges = /app\nto = /srv/fix.patch")
    engine.flags = flags
    assert words in refusal(engine, engine.config("true", annotations=annotations))


@pytest.mark.parametrize(
    "fields",
    [
        {"annotations": {"dev.cordon.policy": "web"}},
        {"linux": {"resources": {"memory": {"limit": 1 << 30}}}},
        {"linux": {"resources": {"cpu": {"quota": 200_001, "period": 100_000}}}},
    ],
)
def test_the_ceiling_stands_above_policies_and_resources(engine, fields):
    engine.install(ceiling="[machine]\nmemory = 1G\ncpus = 2", web="[egress a]\nhost = a.test")
    run = engine.run("true", **fields)
    assert (run.status, "/etc/cordon/ceiling.ini" in run.err) == (1, True)
    engine.assert_nothing_left()


def test_no_value_in_any_place_crashes_it(engine):
    """The policy is above the ceiling, so even a sound bundle starts no VM."""

    def places(value):
        for key in range(len(value)) if isinstance(value, list) else value:
            yield value, key
            if isinstance(value[key], list | dict):
                yield from places(value[key])

    task = process(
        "true",
        user={"uid": 1, "additionalGids": [1]},
        capabilities={"bounding": ["CAP_KILL"]},
        rlimits=[{"type": "RLIMIT_CPU", "soft": 1, "hard": 1}],
    )
    resources = {"cpu": {"quota": 1, "period": 1, "cpus": "0"}, "memory": {"limit": 1}}
    linux = {"resources": resources, "sysctl": {"a.b": "1"}, "maskedPaths": ["/a"]}
    sound = json.dumps(engine.config(task, linux=linux, annotations={"a": "b"}))
    engine.install(web="[egress a]\nhost = a.test")
    engine.flags = ["--policy", "web"]
    chance = random.Random(7)
    for _ in range(150):
        config = json.loads(sound)
        holder, key = chance.choice(list(places(config)))
        holder[key] = chance.choice([None, True, -1, 0, 2**63, 1e300, "", "-", [], [[]], {"a": {}}])
        run = engine.oci("create", "--bundle", engine.bundle(config), "c")
        assert (run.status, run.err.count("\n")) == (1, 1), config
        assert "not running" not in run.err, config
    engine.assert_nothing_left()


@pytest.mark.parametrize("name", ["", ".", "..", "a/b", "a b", "a" * 256])
def test_an_id_cannot_lead_out_of_the_root(engine, name):
    bundle = engine.bundle(engine.config("true", annotations=PAUSE))
    for words in (["create", "-b", bundle], ["delete", "--force"], ["state"]):
        assert "invalid container id" in engine.oci(*words, name).err


@pytest.mark.parametrize(
    "verb", ["start", "state", "kill", "delete", "pause", "resume", "ps", "exec"]
)
def test_a_container_that_is_not_there_does_not_exist(engine, verb):
    run = engine.oci(verb, "c")
    assert (run.status, "container c does not exist" in run.err) == (1, True)
    engine.oci("delete", "--force", "c").ok()


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["checkpoint", "c"], '"checkpoint" is not supported'),
        (["kill", "--nope", "c"], "--nope is not known"),
        (["kill", "c", "NOPE"], "unknown signal"),
        (["create"], "cordon-oci create [FLAGS] ID"),
        (["create", "--preserve-fds", "1", "c"], "--preserve-fds is refused"),
    ],
)
def test_a_bad_command_line_is_refused_in_the_engines_log_too(engine, words, said):
    engine.flags = ["--log", "log", "--log-format=json", "--debug", "--systemd-cgroup"]
    assert said in engine.oci(*words).err
    assert said in json.loads((engine.folder / "log").read_text())["msg"]


def test_it_tells_its_version_and_features_as_engines_read_them(engine):
    assert engine.oci("--version").ok().out.startswith("cordon-oci version ")
    features = json.loads(engine.oci("features").ok().out)
    assert "CAP_BPF" in features["linux"]["capabilities"]
    assert "createContainer" not in features["hooks"]
    assert json.loads(engine.oci("list", "--format=json").ok().out) == []


def test_a_detached_terminal_needs_a_console_socket(engine):
    config = engine.config(process("true", terminal=True))
    assert "give --console-socket" in refusal(engine, config)


def test_a_pause_container_is_one_idle_process(engine):
    pause = engine.launch("p", ["/pause"], annotations=PAUSE)
    assert (engine.processes(), engine.status("p")) == ([pause.pid], "running")
    assert "has no VM" in engine.oci("exec", "p", "true").err
    engine.oci("kill", "p", "SIGKILL").ok()
    assert (pause.wait(), engine.status("p")) == (-signal.SIGKILL, "stopped")
    assert not engine.home.exists()


def test_of_many_creates_with_one_id_one_wins(engine):
    bundle = engine.bundle(engine.config("true", annotations=PAUSE))
    callers = [engine.begin("create", "--bundle", bundle, "c") for _ in range(8)]
    losers = [caller for caller in callers if caller.wait() != 0]
    assert [b"already exists" in loser.stderr.read() for loser in losers] == [True] * 7
    assert engine.processes() == [engine.state("c")["pid"]]


def test_hooks_get_the_state_in_their_order(engine):
    told = engine.folder / "told"
    kinds = ("prestart", "createRuntime", "poststart", "poststop")
    hooks = {kind: [shell(f'echo "$KIND $(cat)" >>{told}', env=[f"KIND={kind}"])] for kind in kinds}
    pid = engine.launch("c", "true", annotations=PAUSE, hooks=hooks).pid
    with ThreadPoolExecutor() as pool:
        for run in pool.map(lambda _: engine.oci("delete", "--force", "c"), range(4)):
            run.ok()
    lines = [line.split(" ", 1) for line in told.read_text().splitlines()]
    assert [
        (kind, json.loads(state)["status"], json.loads(state)["pid"]) for kind, state in lines
    ] == [
        ("prestart", "creating", pid),
        ("createRuntime", "creating", pid),
        ("poststart", "running", pid),
        ("poststop", "stopped", 0),
    ]


@pytest.mark.parametrize(
    ("hook", "words"),
    [
        (shell("echo no network >&2; exit 1"), "it failed: no network"),
        (shell("exec sleep 1000", timeout=1), "ran past its timeout"),
    ],
)
def test_a_hook_that_fails_undoes_the_container(engine, hook, words):
    config = engine.config("true", annotations=PAUSE, hooks={"prestart": [hook]})
    assert words in refusal(engine, config)
