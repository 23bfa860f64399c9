"""The Harbor environment, by its interface. long/test_harbor_runs.py has whole runs."""

import json
import logging
import random

import pytest
from harbor.models.task.config import NetworkPolicy, TaskConfig
from harbor.models.trial.paths import TrialPaths

from compose_mock import serving
from cordon_vm.errors import CordonError, SandboxEnded
from cordon_vm.harbor import CordonEnvironment
from cordon_vm.harbor.phases import Phases
from cordon_vm.images import Build, Reference
from cordon_vm.trust import NotGranted, TaskRefused
from harness import read_audit

pytest_plugins = ["compose_tasks"]

PUBLIC = NetworkPolicy()
NONE = NetworkPolicy(network_mode="no-network")
IMAGE = '[environment]\ndocker_image = "cordon/base"\n'
OFFLINE = IMAGE + 'network_mode = "no-network"\n'


def allowing(*hosts):
    return NetworkPolicy(network_mode="allowlist", allowed_hosts=list(hosts))


def environment(task, toml, folder="environment", **options):
    """With the phases of task.toml, as a trial would give them."""
    config = TaskConfig.model_validate_toml(task.write("task.toml", toml).read_text())
    phases = (config.agent.explicit_phase_policy(), config.verifier.explicit_phase_policy())
    paths = TrialPaths(task.folder.parent / "trial")
    defaults = {
        "network_policy": config.environment.resolve_baseline(),
        "phase_network_policies": [phase for phase in phases if phase],
        "auto_mounts": [
            {"type": "bind", "source": str(paths.verifier_dir), "target": "/logs/verifier"}
        ],
    }
    arguments = task.folder / folder, "sample", "sample__env", paths, config.environment
    return CordonEnvironment(*arguments, **defaults | options)


def test_a_task_with_no_network_has_no_network_device_and_needs_no_grant(task):
    toml = OFFLINE + "cpus = 2\nmemory_mb = 300\nstorage_mb = 100\n"
    listing = task.explained(environment(task, toml).plan().services["main"])
    assert listing["network"] == "none"
    sizes = {"cpus": 2, "memory": 300 << 20, "disk": 100 << 20}
    assert listing["machine"] == {**sizes, "cpu": "host"}


@pytest.mark.parametrize(
    ("toml", "asked"),
    [
        (IMAGE, "public = yes"),
        (IMAGE + 'network_mode = "public"', "public = yes"),
        (OFFLINE + '[verifier]\nnetwork_mode = "public"', "public = yes"),
        (IMAGE + 'network_mode = "allowlist"\nallowed_hosts = ["A.test."]', "host = a.test"),
        (OFFLINE + 'env = {A = "${HOSTS_OWN}"}', "variable HOSTS_OWN"),
        (OFFLINE + '[verifier.env]\nA = "${HOSTS_OWN:-default}"', "variable HOSTS_OWN"),
        (OFFLINE + '[solution.env]\nA = "${HOSTS_OWN}"', "variable HOSTS_OWN"),
        (OFFLINE + '[[steps]]\nname = "a"\nverifier.env.A = "${HOSTS_OWN}"', "variable HOSTS_OWN"),
        (
            OFFLINE + '[[environment.mcp_servers]]\nname = "a"\nurl = "http://a.test"\n'
            'headers.Authorization = "Bearer ${HOSTS_OWN}"',
            "variable HOSTS_OWN",
        ),
    ],
)
def test_what_task_toml_asks_for_needs_the_setting(task, toml, asked):
    task.monkeypatch.setenv("HOSTS_OWN", "private")
    with pytest.raises(NotGranted, match=f"(?s){asked}.*CORDON_TRUST_TASKS={task.folder}"):
        environment(task, toml).plan()
    task.grant()
    rules = task.explained(environment(task, toml).plan().services["main"])["egress"]
    assert [rule["public"] for rule in rules] == {"p": [True], "h": [False], "v": []}[asked[0]]


def test_the_persons_own_hosts_files_and_variables_need_no_grant(task):
    task.monkeypatch.setenv("HOSTS_OWN", "private")
    extra = task.write("../extra.yaml", "services: {main: {user: $HOSTS_OWN}}")
    mount = {"type": "bind", "source": str(extra), "target": "/extra", "read_only": True}
    options = {"phase_network_policies": [allowing("model.test")], "persistent_env": {"A": "$b"}}
    given = environment(task, OFFLINE, extra_docker_compose=[extra], mounts=[mount], **options)
    main = given.plan().services["main"]
    listing = task.explained(main)
    assert (main.user, main.env) == ("private", {"A": "$b"})
    assert listing["inputs"][0]["from"] == str(extra.resolve())
    assert [(rule["hosts"], rule["open"]) for rule in listing["egress"]] == [
        (["model.test"], False)
    ]


def test_a_decoy_task_toml_does_not_pass_the_tasks_hosts_off_as_the_persons(task):
    task.write("steps/a/task.toml", "")
    toml = IMAGE + 'network_mode = "allowlist"\nallowed_hosts = ["a.test"]'
    with pytest.raises(NotGranted, match=r"host = a\.test"):
        environment(task, toml, "steps/a/tests").plan()


def test_the_compose_file_is_laid_over_harbors_own(task):
    task.grant()
    dockerfile = task.write("environment/Dockerfile", "")
    task.write(
        "environment/docker-compose.yaml",
        """
        services:
          main:
            environment: {A: compose, B: "$A $MEMORY"}
            volumes: ["${HOST_VERIFIER_LOGS_PATH}:${ENV_VERIFIER_LOGS_PATH}"]
            networks: [default, inner]
          side: {image: x}
          hidden: {image: x, networks: [inner]}
        networks: {inner: {internal: true}}
        """,
    )
    given = environment(task, IMAGE + 'memory_mb = 100\nenv = {A = "toml"}')
    services = given.plan().services
    assert {name: service.has_egress for name, service in services.items()} == {
        "main": True,
        "side": True,
        "hidden": False,
    }
    main = services["main"]
    assert (main.env, main.setup) == ({"A": "toml", "B": "toml 100M"}, [])
    assert main.source == Reference("cordon/base")
    assert given.plan(force_build=True).services["main"].source == Build(
        dockerfile.parent, dockerfile, why_offline=None
    )


@pytest.mark.parametrize(
    ("services", "message"),
    [
        ("main: {x-cordon: {egress: {a: {host: a.test}}}}", "task.toml decides"),
        ("main: !reset null", "main: give it an `image`"),
    ],
)
def test_what_a_harbor_tasks_compose_file_cannot_have(task, services, message):
    task.grant()
    task.write("environment/docker-compose.yaml", f"services:\n  {services}")
    with pytest.raises(TaskRefused, match=message):
        environment(task, OFFLINE).plan()


def test_an_environment_folder_that_is_a_link_stays_in_the_task(task):
    (task.folder / "environment").symlink_to(task.write("../other/Dockerfile", "").parent)
    with pytest.raises(TaskRefused, match="outside the task's folder"):
        environment(task, OFFLINE).plan()


def test_in_each_phase_the_rule_that_decides_is_open_just_for_its_hosts():
    """The model is the policy's: the name, then the longest suffix, then `public`."""
    entries = ["a.x.test", "b.x.test", "a.b.x.test", "*.x.test", "*.b.x.test", "ax.test", "x.test"]
    names = [entry.replace("*", "other") for entry in entries] + ["else.test"]

    def patterns(name):
        labels = name.split(".")
        return [name, *("*." + ".".join(labels[at:]) for at in range(1, len(labels))), "public"]

    chance = random.Random(6)
    for _ in range(200):
        choices = [PUBLIC, NONE, *(allowing(*chance.sample(entries, 2)) for _ in range(4))]
        policies = chance.sample(choices, 3)
        for policy in policies:
            rules = Phases(policies, {}).sections(policy)
            pairs = [(host, one) for one in rules for host in one.keys.get("host", ["public"])]
            assert len(dict(pairs)) == len(pairs)
            for name in names:
                rule = next(
                    (dict(pairs)[one] for one in patterns(name) if one in dict(pairs)), None
                )
                wanted = policy == PUBLIC or bool({*patterns(name)} & {*policy.allowed_hosts})
                assert (rule is not None and rule.keys["start"] == ["open"]) == wanted


def test_no_wider_phase_opens_a_special_address_and_no_phase_is_added_later():
    special, inner = allowing("127.0.0.1", "10.1.2.3"), allowing("10.0.0.0/8", "127.0.0.0/8")
    phases = Phases([PUBLIC, special, inner], {})

    def opened(policy):
        rules = [one.keys for one in phases.sections(policy) if one.keys["start"] == ["open"]]
        return {host for keys in rules for host in keys.get("host", ["public"])}

    assert opened(PUBLIC) == {"public"}
    assert opened(inner) == {"10.0.0.0/8", "127.0.0.0/8", "10.1.2.3"}
    with pytest.raises(CordonError, match=r"no rule of this sandbox is for just new\.test"):
        phases.states(allowing("new.test"))


def test_the_persons_address_leads_a_host_under_public_and_allows_none_by_itself():
    def led(*policies):
        rules = Phases(policies, {"mirror.test": "127.0.0.1"}).sections(policies[0])
        return [(one.keys["host"], one.keys["start"]) for one in rules if "address" in one.keys]

    assert led(PUBLIC) == [(["mirror.test"], ["open"])]
    assert led(NONE, PUBLIC) == [(["mirror.test"], ["closed"])]
    assert led(NONE, allowing("other.test")) == []


@pytest.mark.anyio
async def test_commands_files_and_services(task, tmp_path):
    task.write(
        "environment/docker-compose.yaml",
        "services: {side: {image: cordon/base, environment: {WHO: side}}}",
    )
    given = environment(task, OFFLINE + 'workdir = "/app"\nenv = {WHO = "main"}')
    await given.start(force_build=False)
    try:
        heard = []

        async def hear(text, stream):
            heard.append((stream, text))

        with given.scoped_output_callback(hear), given.with_default_user("nobody"):
            result = await given.exec(
                "echo $WHO $MORE $PWD $(id -un); echo é >&2; exit 3", env={"MORE": "more"}
            )
        assert (result.stdout, result.stderr, result.return_code) == (
            "main more /app nobody\n",
            "é\n",
            3,
        )
        assert sorted(heard) == [("stderr", "é\n"), ("stdout", result.stdout)]
        with pytest.raises(RuntimeError, match="Command timed out after 1 seconds"):
            await given.exec("sleep 1000", timeout_sec=1)

        tool = task.write("tests/inner/tool", "#!/bin/sh\necho ran", 0o755)
        await given.upload_dir(task.folder / "tests", "/new/tests")
        await given.upload_file(tool, "/other/renamed")
        script = "/new/tests/inner/tool >/logs/verifier/a && /other/renamed >/logs/verifier/b"
        assert (await given.exec(script, user=65534)).return_code == 0
        task.write("../out/a", "old")
        await given.download_dir("/logs/verifier", tmp_path / "out")
        assert [path.read_text() for path in (tmp_path / "out").iterdir()] == ["ran\n"] * 2
        with pytest.raises(RuntimeError, match="absent"):
            await given.download_file("/absent", tmp_path / "absent")
        (task.folder / "solution").symlink_to(tmp_path / "out")
        with pytest.raises(TaskRefused, match="outside the task's folder"):
            await given.upload_dir(task.folder / "solution", "/solution")

        await given.stop_service("main")
        with pytest.raises(SandboxEnded):
            await given.exec("true")
        await given.service_exec("echo $WHO $PWD >/note", service="side")
        await given.service_download_file("/note", tmp_path / "deep/note", service="side")
        assert (tmp_path / "deep/note").read_text() == "side /\n"
    finally:
        await given.stop(delete=True)
    record = json.loads((tmp_path / "trial/cordon/sample__env.json").read_text())
    assert record["side"]["audit_hash"] == read_audit(record["side"]["audit_log"])[-1]["hash"]


@pytest.mark.anyio
async def test_each_phase_reaches_its_own_hosts_and_the_others_are_named(task, caplog):
    task.grant()
    phases = {
        "agent": allowing("agent.test", "both.test"),
        "public": PUBLIC,
        "verifier": allowing("*.x.test", "both.test"),
    }
    with serving() as mock:
        addresses = dict.fromkeys(("agent.test", "both.test", "*.x.test"), mock.address)
        options = {"phase_network_policies": list(phases.values()), "addresses": addresses}
        given = environment(task, OFFLINE, logger=logging.getLogger("trial"), **options)
        await given.start(force_build=False)
        try:
            for name, policy in {"start": NONE, **phases, "end": NONE}.items():
                await given.set_network_policy(policy)
                # Under `public`, a name with no address of its own would be looked up for real.
                hosts = "agent.test both.test tests.x.test" + " other.test" * (policy != PUBLIC)
                await given.exec(f"for host in {hosts}; do wget -qO- http://$host/{name}; done")
        finally:
            await given.stop(delete=True)
        assert mock.asked() == [
            *("agent.test/agent", "both.test/agent"),
            *("agent.test/public", "both.test/public", "tests.x.test/public"),
            *("both.test/verifier", "tests.x.test/verifier"),
        ]
    (warning,) = (record for record in caplog.records if record.levelname == "WARNING")
    assert warning.name.startswith("trial")
    for words in ("agent.test (its rule was closed)", "other.test", "--allow-verifier-host"):
        assert words in warning.message


@pytest.mark.anyio
@pytest.mark.parametrize("auto_mounting", [False, True])
async def test_logs_are_live_if_they_are_mounted_or_another_service_has_them(task, auto_mounting):
    reader = "{image: cordon/base, volumes: ['${HOST_VERIFIER_LOGS_PATH}:/seen:ro']}"
    if not auto_mounting:
        task.write("environment/docker-compose.yaml", f"services: {{reader: {reader}}}")
    (task.folder / "environment").mkdir(exist_ok=True)
    given = environment(task, OFFLINE, auto_mounting=auto_mounting)
    await given.start(False)
    try:
        await given.exec("echo live >/logs/verifier/note")
        assert (given.trial_paths.verifier_dir / "note").read_text() == "live\n"
        if not auto_mounting:
            assert (await given.service_exec("cat /seen/note", service="reader")).stdout == "live\n"
    finally:
        await given.stop(True)


@pytest.mark.anyio
async def test_a_service_that_has_died_is_an_error_and_no_reward(task):
    task.write("environment/docker-compose.yaml", "services: {side: {image: cordon/base}}")
    given = environment(task, OFFLINE)
    await given.start(force_build=False)
    try:
        with pytest.raises(SandboxEnded):
            await given.service_exec("reboot -f", service="side")
        with pytest.raises(SandboxEnded, match=r"side.*guest_crash"):
            await given.exec("echo 0 >/logs/verifier/reward.txt")
    finally:
        await given.stop(delete=True)
