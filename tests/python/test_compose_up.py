"""Compose files on real guests."""

import pytest

import credentials
from compose_mock import serving
from cordon_vm import compose
from cordon_vm.compose import project as projects
from cordon_vm.errors import CordonError

pytest_plugins = ["compose_tasks"]
pytestmark = pytest.mark.anyio

APPLICATION = """
x-service: &service
  image: cordon/base
  init: true
services:
  web:
    <<: *service
    entrypoint: [sh, -c]
    command: ["wget -qO /tmp/index.html http://store:81/word && httpd -f -h /tmp"]
    networks: [front, back]
    healthcheck: {test: "wget -qO- http://web/", retries: 100, timeout: 5m}
    depends_on:
      db: {condition: service_healthy}
  agent:
    <<: *service
    x-default: true
    command: tail -f /dev/null
    networks: [front]
    depends_on: [web]
    user: nobody
    working_dir: /tmp/work
    environment: {GREETING: two words}
  db:
    <<: *service
    command: sh -c 'sleep 1; echo "$$WORD" >/tmp/word; httpd -f -p 81 -h /tmp'
    environment: [WORD=stored]
    networks:
      back: {aliases: [store]}
    healthcheck: {test: [CMD, nc, 127.0.0.1, "81"], retries: 100, timeout: 5m}
networks:
  front: {internal: true}
  back: {internal: true}
"""


@pytest.fixture(autouse=True)
def nothing_said_yet(monkeypatch):
    monkeypatch.setattr(projects, "_said", set())


async def shell(member, script):
    result = await member.sandbox.exec(script, **member.defaults)
    return (result.stdout + result.stderr).decode()


async def test_services_start_in_order_and_reach_only_their_own_networks(task, caplog):
    async with await compose.up(task.load(APPLICATION), name="application") as project:
        agent = project.members["agent"]
        assert list(project.members) == ["agent", "web", "db"]
        assert await shell(agent, "wget -qO- http://web/") == "stored\n"
        for name in ("db", "store", "elsewhere.test"):
            assert "bad address" in await shell(agent, f"wget -qO- http://{name}:81/word")
        assert (
            await shell(agent, 'echo $(id -un) $PWD "$GREETING"') == "nobody /tmp/work two words\n"
        )
        assert await project.failures() == {}
    assert not any(name.startswith("application.") for name in await task.names_running())
    assert projects.NO_INTERNET not in caplog.text


async def test_binds_and_settings_are_as_in_docker_and_the_internet_is_not(task, caplog):
    odd = "it's $(odd); #1"
    task.write(f"{odd}/given", "from the task")
    task.write("one.conf", "one file")
    plan = task.plan(
        f"""
        volumes:
          - "./{odd}:/var:ro"
          - "./one.conf:/new/{odd}:ro"
          - kept:/kept
        tmpfs: /scratch:size=1m
        shm_size: 3m
        read_only: true
        hostname: box
        extra_hosts: ["peer.test=127.0.0.9"]
        sysctls: {{net.core.somaxconn: 77}}
        mem_limit: 96m
        command: sleep infinity
        ulimits: {{nofile: {{soft: 99, hard: 199}}}}
        cap_drop: [ALL]
        cap_add: [DAC_OVERRIDE]
        security_opt: [no-new-privileges]
        pids_limit: 40
        group_add: [tty, 77]
        """.replace("$", "$$"),
        "volumes: {kept: }",
    )
    async with await compose.up(plan) as project:
        member = project.members["default"]
        assert (
            await shell(member, "ls /var; cat /var/given /new/*") == "given\nfrom the taskone file"
        )
        for path in ("/var/given", "/var/new", "/new/*", "/etc/new", "/.cordon-binds/new"):
            assert "Read-only file system" in await shell(member, f"touch {path}")
        assert await shell(member, "touch /kept/new /scratch/new; ls /.cordon-binds") == ""
        sizes = await shell(member, "df -k /scratch /dev/shm | awk 'NR > 1 { print $2 }'")
        assert sizes.split() == ["1024", "3072"]
        facts = (
            "hostname; cat /proc/sys/net/core/somaxconn; ls /sys/class/net; grep peer /etc/hosts"
        )
        assert (await shell(member, facts)).split() == ["box", "77", "lo", "127.0.0.9", "peer.test"]
        facts = """
            echo $HOSTNAME; cat /proc/1/comm /sys/fs/cgroup/pids.max; ulimit -n; id -G
            awk '/CapEff|NoNewPrivs/ { print $2 }' /proc/self/status
        """
        assert (await shell(member, facts)).splitlines() == [
            *("box", "sleep", "40", "99", "0 5 77", "0000000000000002", "1")
        ]
        assert member.sandbox.entry["memory"] == 96 << 20
    projects._say_once(plan)
    assert caplog.text.count("Cordon gives it none") == 1


async def test_a_server_that_an_entry_point_starts_late_is_there_for_the_first_command(task):
    """The entry point ends in a shell, which only a terminal keeps from ending it all."""
    slowly = "timeout 3 sh -c 'while :; do :; done'; echo $$$$ >/tmp/index.html; httpd -h /tmp"
    plan = task.plan(f"""
        entrypoint: [sh, -c, "({slowly}) & exec $$0"]
        command: sh
        tty: true
    """)
    async with await compose.up(plan) as project:
        assert await shell(project.members["default"], "wget -qO- http://localhost/") == "1\n"


async def test_a_built_images_own_command_and_health_check_run_and_it_restarts(task):
    task.add_busybox("root")
    task.write(
        "Dockerfile",
        """
        FROM scratch
        COPY root /
        ENTRYPOINT ["sh", "-c"]
        CMD ["echo run >>/runs; test $(wc -l </runs) = 2 && touch /ready"]
        HEALTHCHECK --retries=100 --timeout=5m CMD test -e /ready
        """,
    )
    async with await compose.up(task.plan("build: .\nrestart: on-failure")) as project:
        member = project.members["default"]
        assert await shell(member, "cat /runs") == "run\nrun\n"
        assert (await member.ending(wait=True))["exit_code"] == 0


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (
            "healthcheck: {test: echo not yet; false, interval: 1ms, timeout: 5m, retries: 2}",
            ["default is unhealthy", "not yet"],
        ),
        (
            "command: sh -c 'echo broken; exit 3'\nhealthcheck: {test: 'false', retries: 100}",
            ["default ended with status 3", "broken"],
        ),
        ("command: absent --flag", ["default cannot run absent: it is not in its image"]),
    ],
    ids=["unhealthy", "ended", "absent"],
)
async def test_a_service_that_fails_says_how_and_leaves_nothing(task, keys, words):
    with pytest.raises(compose.ServiceFailed) as caught:
        await compose.up(task.plan(keys), name="failing")
    assert all(word in str(caught.value) for word in words), caught.value
    assert "failing" not in await task.names_running()


async def test_a_tasks_own_policy_is_what_runs(task):
    task.write("files/note", "given")
    task.write("cordon.ini", "[machine]\nmemory = 128M\n[input files]\nfrom = files\npath = /in\n")
    async with await compose.up(compose.load(None, folder=task.folder)) as project:
        assert await shell(project.members["default"], "cat /in/note") == "given"


async def test_what_x_cordon_asks_for_and_is_granted_is_given(task, caplog):
    task.grant()
    task.write("server.key", credentials.pem())
    with serving() as mock:
        keys = f"""
            volumes: ["./server.key:/etc/tls.key:ro"]
            extra_hosts: ["host.test:host-gateway"]
            x-cordon:
              egress: {{mirror: {{host: mirror.test, port: 80, address: "{mock.address}"}}}}
        """
        with pytest.raises(CordonError, match=r"(?s)allow = /?server\.key.*under `allow` in its"):
            await compose.up(task.plan(keys))
        async with await compose.up(task.plan(keys + "      allow: server.key")) as project:
            port = mock.address.rpartition(":")[2]
            await shell(project.members["default"], f"wget -qO- host.test:{port}/b")
            script = "test -s /etc/tls.key && for h in mirror other; do wget -qO- $h.test/a; done"
            await shell(project.members["default"], script)
        assert mock.asked() == [f"host.test:{port}/b", "mirror.test/a"]
    assert projects.NO_INTERNET not in caplog.text


async def test_a_services_folder_is_made_also_with_no_command_and_no_other_is(task):
    async with await compose.up(task.plan("working_dir: /made\ncommand: []")) as project:
        member = project.members["default"]
        assert (await member.sandbox.exec("pwd", **member.defaults)).stdout == b"/made\n"
        assert (await member.sandbox.exec("pwd", cwd="/made/not")).exit_code == 126


SHARING = """
services:
  default:
    image: cordon/base
    volumes: ["./work:/work", "common:/root", "./made:/made"]
  other:
    image: cordon/base
    user: nobody
    volumes: ["./work/inner:/inner:ro", "common:/common"]
volumes: {common: }
"""


@pytest.mark.parametrize("is_trusted", [False, True])
async def test_services_share_volumes_and_binds_and_only_a_trusted_task_writes_its_own(
    task, is_trusted
):
    original = task.write("work/inner/note", "old\n")
    if is_trusted:
        task.grant()
    async with await compose.up(task.load(SHARING)) as project:
        first, second = project.members.values()
        script = "echo new >/work/inner/note; echo one >/root/one; touch /made/a; ls /made"
        assert await shell(first, script) == "a\n"
        assert (
            await shell(second, "cat /inner/note /common/one; echo two >/common/two")
            == "new\none\n"
        )
        assert "Read-only" in await shell(second, "touch /inner/note")
        assert await shell(first, "cat /root/two") == "two\n"
        assert ("not permitted" in await shell(first, "touch /work/compose.yaml")) == is_trusted
    assert original.read_text() == ("new\n" if is_trusted else "old\n")
    assert not project.own_folder.exists()


async def test_a_fork_has_the_shared_folders_where_its_parent_has_them(task):
    task.write("work/inner/note", "old\n")
    task.write("one.conf", "one\n")
    volumes = '["./work:/work", "./work/inner:/work/again:ro", "./one.conf:/one", "/work/own"]'
    async with await compose.up(task.plan(f"volumes: {volumes}\nread_only: true")) as project:
        parent = project.members["default"]
        assert await shell(parent, "echo kept >/work/own/a") == ""
        async with await project.fork() as fork, await fork.fork() as second:
            copy = second.members["default"]
            script = "cat /work/again/note /one /work/own/a; echo new >/work/inner/note"
            assert await shell(copy, script) == "old\none\nkept\n"
            assert "Read-only" in await shell(copy, "touch /work/again/note")
            assert await shell(copy, "find /.cordon-binds -name note") == ""
        assert await shell(parent, "cat /work/inner/note") == "new\n"


async def test_a_fork_that_would_lose_a_mount_is_refused(task):
    task.write("work/note", "")
    async with await compose.up(task.plan("volumes: [./work:/work]\ntmpfs: /work/t")) as project:
        with pytest.raises(CordonError, match="would lose its mount at /work/t"):
            await project.fork()
