"""Compose files mean what the specification says, or are refused by name. No guest is needed."""

import random
import re

import pytest

from cordon_vm import compose
from cordon_vm.compose.command import command_of
from cordon_vm.compose.health import effective_health
from cordon_vm.compose.plan import Health
from cordon_vm.images import Build, Reference
from cordon_vm.trust import NotGranted, TaskRefused
from harness import OTHER_ARCHITECTURE, OWN_ARCHITECTURE

pytest_plugins = ["compose_tasks"]

MIB = 1 << 20
AT = "networks: {{a: {{ipv4_address: {}}}}}"
SUBNET = "networks: {{a: {{ipam: {{config: [{{subnet: 192.0.2.0/29, {}}}]}}}}}}"


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("$SET ${SET}x $SET-x", "set setx set-x"),
        ("$$SET $${SET} $$$SET", "$SET ${SET} $set"),
        ("5$ $1 $(date) a$", "5$ $1 $(date) a$"),
        ("${SET:-d} ${EMPTY:-d} ${UNSET:-d}", "set d d"),
        ("${SET-d} ${EMPTY-d} ${UNSET-d}", "set  d"),
        ("${SET:+r} ${EMPTY:+r} ${EMPTY+r} ${UNSET+r}", "r  r "),
        ("${UNSET:-${UNSET:-${SET}}}!", "set!"),
        ('${UNSET:-{"a": {}}} ${SET:-${UNSET?never}}', '{"a": {}} set'),
        ("${SET:?why} ${EMPTY?why}", "set "),
        ("$DOLLARS", "$SET"),
        ("${SAMPLE_METADATA_ABSENT}", ""),
    ],
)
def test_interpolation(task, written, value):
    given = {"SET": "set", "EMPTY": "", "DOLLARS": "$SET"}
    assert task.service(f"environment: {{V: '{written}'}}", variables=given).env == {"V": value}


def test_env_files_are_read_by_composes_rules(task):
    lines = r"""
        # a comment
        PLAIN=one two # a comment
        HASH=a#b
        export SPACED = padded
        COLON: value
        DOUBLE="a # b\t\"c\" $PLAIN \$PLAIN" # a comment
        SINGLE='Let\'s $PLAIN\t'
        BACKSLASH=a\tb
        EMPTY=
        LINES="one
        two"
        PROJECT
    """
    task.write(".env", "PROJECT=from the project")
    expected = {
        "PLAIN": "one two",
        "HASH": "a#b",
        "SPACED": "padded",
        "COLON": "value",
        "DOUBLE": 'a # b\t"c" one two $PLAIN',
        "SINGLE": "Let's $PLAIN\\t",
        "BACKSLASH": "a\\tb",
        "EMPTY": "",
        "LINES": "one\ntwo",
        "PROJECT": "from the project",
    }
    path = task.write("a.env", lines)
    assert task.service("env_file: a.env").env == expected
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert task.service("env_file: a.env").env == expected
    path.write_bytes(path.read_bytes().replace(b"\r\n", b"\r"))
    assert task.service("env_file: a.env").env == expected


def test_environment_wins_over_env_files_and_a_later_file_over_an_earlier(task):
    task.write("a.env", "A=a\nB=a\nC=a\n")
    task.write("b.env", 'B="$A"b\n')
    service = task.service("""
        env_file: [a.env, {path: b.env, format: raw}, {path: absent, required: false}]
        environment: [C=c=d, D=]
    """)
    assert service.env == {"A": "a", "B": '"$A"b', "C": "c=d", "D": ""}


def test_scalars_keep_their_text(task):
    service = task.service(
        "environment: {A: no, B: 22:22, C: 1.10, D: True, E: 2001-01-01, F: 'null'}"
    )
    assert list(service.env.values()) == ["no", "22:22", "1.10", "true", "2001-01-01", "null"]


@pytest.mark.parametrize(
    ("keys", "memory", "cpus"),
    [
        ("mem_limit: 0.5gb\ncpus: 0.5", 512, 1),
        ("mem_limit: 2G\ncpus: '2.0'", 2048, 2),
        ("mem_limit: 268435456\ncpus: 2.5", 256, 3),
        ("mem_limit: 6m", 64, 1),
        ("mem_limit: 0\ncpus: 0", 128, 1),
        ("deploy: {resources: {limits: {memory: 300 MiB, cpus: '4'}}}", 300, 4),
        ("deploy: {resources: {reservations: {memory: 1g, cpus: 2}}}", 1024, 2),
    ],
)
def test_sizes_reach_the_machine(task, keys, memory, cpus):
    machine = task.explained(task.service(keys))["machine"]
    assert (machine["memory"], machine["cpus"]) == (memory * MIB, cpus)


@pytest.mark.parametrize(
    ("keys", "command"),
    [
        ("", ["entry", "cmd"]),
        ("command: a 'b c' d\\ e #f", ["entry", "a", "b c", "d e"]),
        ("command: [a, 1]", ["entry", "a", "1"]),
        ("command: []", ["entry"]),
        ("entrypoint: other", ["other"]),
        ("entrypoint: ''\ncommand: a", ["a"]),
        ("command: sleep infinity", ["entry", "sleep", "infinity"]),
        ("entrypoint: []\ncommand: [sh, -c, sleep infinity]", ["sh", "-c", "sleep infinity"]),
    ],
)
def test_the_command_is_made_as_docker_makes_it(task, keys, command):
    assert command_of(task.service(keys), {"entrypoint": ["entry"], "cmd": ["cmd"]}) == command


def test_a_health_check_is_laid_over_the_images(task):
    def health(block):
        image = {"healthcheck": {"test": ["CMD", "own"], "interval_ms": 500, "retries": 9}}
        return effective_health(task.service(f"healthcheck: {block}").health, image)

    assert health("{timeout: 1m30s}") == Health(("CMD", "own"), 0.5, 90, 0, 9)
    assert health("{test: a b, start_period: 1.5h}") == Health(
        ("CMD-SHELL", "a b"), 0.5, 0, 5400, 9
    )
    assert health("{disable: true}") is health("{test: [NONE]}") is None


def test_anchors_extends_include_and_later_documents_merge(task):
    task.write("parts/.env", "WHO=included")
    task.write("parts/db.yaml", "services: {db: {build: ., environment: [WHO]}}")
    task.write("parts/base.yaml", "services: {base: {build: ctx, environment: [A=base, B=base]}}")
    plan = task.load("""
        include: [parts/db.yaml]
        x-first: &first {user: first, expose: [1]}
        x-second: &second {user: second, working_dir: /second, command: dropped}
        services:
          default:
            <<: [*first, *second]
            extends: {file: parts/base.yaml, service: base}
            environment: {B: own, C: own}
            tmpfs: [/dropped]
          unused: {image: x, profiles: [debug], privileged: true}
        ---
        services:
          default:
            expose: [2]
            environment: {C: !reset null}
            command: !reset null
            tmpfs: !override [/kept]
    """)
    default, db = plan.services.values()
    assert (default.user, default.workdir, default.command) == ("first", "/second", None)
    assert (default.env, default.ports) == ({"A": "base", "B": "own"}, [1, 2])
    assert "/kept" in default.setup[0] and len(default.setup) == 1
    assert default.source.context == task.folder / "parts/ctx"
    assert (db.source.context, db.env) == (task.folder / "parts", {"WHO": "included"})


def test_images_and_builds(task):
    task.grant()
    plan = task.load(f"""
        services:
          default: {{image: made, build: {{context: a, dockerfile: ../B, args: [K=v], target: t}}}}
          twin: {{image: made}}
          local: {{image: mine, x-local: true, platform: linux/{OWN_ARCHITECTURE}}}
          fresh: {{image: theirs, pull_policy: always}}
    """)
    built = Build(
        task.folder / "a", task.folder / "B", (("K", "v"),), "t", image="made", why_offline=None
    )
    sources = [built, built, Reference("mine", "never"), Reference("theirs", "always")]
    assert [service.source for service in plan.services.values()] == sources


def test_each_kind_of_config(task):
    def source(config):
        return compose.load(config, folder=task.folder).services["default"].source

    task.grant()
    assert source(None) == Reference("cordon/debian")
    for name in ("$x.Dockerfile", "Dockerfile.gpu", "Dockerfile"):
        assert source(task.write(name, "")) == Build(
            task.folder, task.folder / name, why_offline=None
        )
    assert source(None) == Build(task.folder, task.folder / "Dockerfile", why_offline=None)
    parsed = {"services": {"default": {"image": "x", "cpus": 1.5, "init": True, "expose": [80]}}}
    assert source(parsed) == Reference("x")


def test_networks_become_links_and_only_where_there_is_a_peer(task):
    plan = task.load("""
        services:
          web:
            image: x
            container_name: site
            networks: {a: {aliases: [www]}, b: }
            ports: ["8:80"]
          default: {image: x, networks: [a], links: ["web:linked"]}
          lone: {image: x}
          off: {image: x, network_mode: none}
        networks: {a: {internal: true}, b: {driver: bridge}}
    """)
    listings = {name: task.explained(service) for name, service in plan.services.items()}
    assert {name: one["network"] for name, one in listings.items() if one["network"] == "none"} == {
        "lone": "none",
        "off": "none",
    }
    assert not any(one["egress"] for one in listings.values())
    assert [name for name, one in plan.services.items() if one.docker_gives_internet] == [
        "web",
        "lone",
    ]
    (link,) = (one for one in plan.services["web"].sections if one.kind == "link")
    assert (link.name, link.keys) == (
        "a",
        {"name": ["web"], "alias": ["site", "www", "linked"], "pool": [], "address": []},
    )
    assert listings["web"]["exposes"] == [{"name": "80", "port": 80}]
    assert "`ports` of web are not published" in plan.notes[0]


@pytest.mark.parametrize(
    ("keys", "options"),
    [
        ("restart: 'no'\npids_limit: -1\ncap_add: [NET_ADMIN]\ninit: false\nulimits: {}", {}),
        ("restart: unless-stopped\ninit: true", {"restart": "always", "restarts": 0, "init": True}),
        ("restart: on-failure:3", {"restart": "on-failure", "restarts": 3}),
        (
            "ulimits: {stack: -1, nofile: {soft: '9', hard: 99}}",
            {"ulimits": {"stack": [-1, -1], "nofile": [9, 99]}},
        ),
        ("cap_drop: [all]\ncap_add: [CAP_KILL]", {"cap_drop": ["ALL"], "cap_add": ["KILL"]}),
        ("cap_drop: [ALL]\nprivileged: true", {}),
        ("security_opt: ['no-new-privileges:true', label=disable]", {"no_new_privileges": True}),
        ("security_opt: [no-new-privileges=false]", {}),
        ("pids_limit: 9\ngroup_add: [mail, 7]", {"pids": 9, "groups": ["mail", "7"]}),
        ("deploy: {resources: {limits: {pids: 8}}}", {"pids": 8}),
    ],
)
def test_limits_and_privileges_go_with_the_command(task, keys, options):
    assert task.service(keys).options == options


def test_replicas_share_their_services_names_and_a_subnet_gives_each_an_address(task):
    plan = task.load("""
        services:
          web: {image: x, scale: 2, networks: {a: {aliases: [www]}}}
          default: {image: x, depends_on: [web, none], networks: {a: {ipv4_address: 192.0.2.130}}}
          none: {image: x, deploy: {replicas: 0}}
        networks:
          a:
            ipam:
              config:
                - {subnet: "2001:db8::/64"}
                - {subnet: 192.0.2.0/24, ip_range: 192.0.2.128/25, gateway: 192.0.2.128}
    """)
    links = {name: task.explained(one)["links"][0] for name, one in plan.services.items()}
    assert {
        name: (one["host_name"], one["pools"], one["address"]) for name, one in links.items()
    } == {
        "default": ("default", [], "192.0.2.130/24"),
        "web": ("web-1", ["web", "www"], "192.0.2.129/24"),
        "web-2": ("web-2", ["web", "www"], "192.0.2.131/24"),
    }
    assert list(plan.services["default"].depends_on) == ["web", "web-2"]


def test_host_gateway_is_a_rule_that_needs_the_grant_and_only_where_docker_has_a_route(task):
    keys = "extra_hosts: ['Host.test:host-gateway']\n"
    asked = (
        "[egress host-gateway] host = host.test, port = any, protocol = tcp, address = 127.0.0.1"
    )
    assert asked in task.refusal(keys, kind=NotGranted)
    assert not task.service(keys + "networks: [a]", "networks: {a: {internal: true}}").has_egress
    assert not task.service(keys + "network_mode: none").has_egress
    task.grant()
    [rule] = task.explained(task.service(keys))["egress"]
    assert (rule["hosts"], rule["dial_host"]) == (["host.test"], "127.0.0.1")
    narrow = "x-cordon: {egress: {own: {host: host.test, port: 80, address: 127.0.0.1}}}"
    assert [one["name"] for one in task.explained(task.service(keys + narrow))["egress"]] == ["own"]


def test_a_resolver_outside_the_group_gets_a_note_and_no_way_out(task):
    plan = task.plan("dns: [192.0.2.53, '2001:db8::53']")
    assert task.explained(plan.services["default"])["network"] == "none"
    assert plan.services["default"].setup == []
    assert "`dns` server 192.0.2.53 is not asked" in plan.notes[0]


def test_x_cordon_and_binds_reach_the_policy(task):
    task.write("data/key.pem", "")
    service = task.service("""
        user: dev
        volumes: [{type: bind, source: data, target: /data, read_only: true}]
        x-cordon:
          allow: key.pem
          machine: {disk: 1G}
          limits: {time: 90s}
          input: {copy: {from: data, path: /copy, allow: ["*.pem"]}}
          canary: {answers: {path: /answers}}
          tripwire: {peek: {when: "canary:answers", do: log}}
    """)
    listing = task.explained(service)
    assert (listing["machine"]["disk"], listing["limits"]["time_ms"]) == (1 << 30, 90_000)
    assert [(one["from"], one["owner"], one["allow"]) for one in listing["inputs"]] == [
        (str(task.folder / "data"), None, ["*.pem"]),
        (str(task.folder / "data"), "dev", ["key.pem"]),
    ]
    assert listing["tripwires"][0]["when"] == "canary:answers"


@pytest.mark.parametrize(
    ("keys", "rest", "message"),
    [
        ("ipc: host", "", "services.default.ipc: Cordon cannot honour"),
        ("devices: [/dev/kvm]\npid: host", "", "honour `devices`\n.*honour `pid`"),
        ("security_opt: [seccomp=own.json]", "", "`seccomp=own.json` is not no-new-privileges"),
        ("ulimits: {nofiles: 9}", "", "did you mean `nofile`?"),
        ("ulimits: {nofile: {soft: -1, hard: 9}}", "", "`soft` is above `hard`"),
        ("ulimits: {nofile: {soft: 9}}", "", "nofile.hard: this needs a value"),
        ("cap_drop: [net raw]", "", "is not a capability"),
        ("dns: resolver.test", "", "is not an address"),
        ('dns_search: "a\\nnameserver b"', "", "is not a domain"),
        ("scale: 2\ndeploy: {replicas: 3}", "", "differs from `deploy.replicas`"),
        ("scale: 2\ncontainer_name: one", "", "several replicas cannot share"),
        ("scale: 65", "", "from 1 to 64 services"),
        (AT.format("192.0.2.9"), SUBNET.format(""), "not in its network's subnet"),
        (AT.format("192.0.2.1"), SUBNET.format(""), "is reserved"),
        (AT.format("192.0.2.2") + "\nscale: 2", SUBNET.format(""), "another service's"),
        ("networks: [a]\nscale: 6", SUBNET.format(""), "too few addresses for 6"),
        ("networks: [a]", SUBNET.format("ip_range: 192.0.2.8/29"), "not in the subnet"),
        ("comand: x", "", "did you mean `command`?"),
        ("network_mode: host", "", "network_mode: Cordon cannot honour `host`"),
        ("network_mode: none\nnetworks: [a]", "", "cannot go with `networks`"),
        ("networks: [a]", "", "`a` is not under the top-level `networks`"),
        ("networks: [a]", "networks: {a: {external: true}}", "cannot honour `external`"),
        ("networks: {a: {ipv4_address: x}}", "networks: {a: }", "its network has no subnet"),
        (f"platform: linux/{OTHER_ARCHITECTURE}", "", f"is not linux/{OWN_ARCHITECTURE}"),
        ("extra_hosts: ['a:b']", "", "cannot honour `a:b`"),
        ("deploy: {resources: {reservations: {devices: []}}}", "", "cannot honour `devices`"),
        ("deploy: {mode: global}", "", "mode: Cordon cannot honour `global`"),
        ("volumes: ['./absent:/work:ro']", "", "absent is missing"),
        ("volumes: ['v:/a']", "volumes: {v: {driver_opts: {}}}", "cannot honour `driver_opts`"),
        ("build: {network: own}", "", "build.network: Cordon cannot honour"),
        ("build: https://example.com/x.git", "", "builds only from a folder"),
        ("", "secrets: {}", "cannot honour `secrets`"),
        ("", "x-cordon: {}", "put this block in the service"),
        ("x-cordon: {egres: {}}", "", "did you mean `egress`?"),
        ("x-cordon: {egress: {a: {host: []}}}", "", "host: this needs a value"),
        ("mem_limit: lots", "", "`lots` is not a size"),
        ("healthcheck: {interval: 5}", "", "`5` is not a duration"),
        ("healthcheck: {test: [curl, x]}", "", "write CMD or CMD-SHELL"),
        ("command: echo 'open", "", "no closing quotation"),
        ("working_dir: relative", "", "not an absolute path"),
        ("expose: [70000]", "", "not a port"),
        ("depends_on: [absent]", "", "there is no service `absent`"),
        ("depends_on: [default]", "", "goes in a circle"),
        ("extends: default", "", "in a circle"),
        ("", "include: [compose.yaml]", "in a circle"),
        ("user: a\nuser: b", "", r"compose.yaml:5: 'user' is there twice"),
        ("user: [a", "", r"compose.yaml:\d+: this is not YAML"),
        ("\tuser: a\ninit: true", "", "indent with spaces"),
        ("user:\xa0a\ninit: true", "", "no-break spaces"),
        ("user: !!python/name:os.system x", "", "is not one of Compose's"),
        ("user: ${A", "", "is malformed"),
        ("user: ${SAMPLE_METADATA_A:?say who}", "", "SAMPLE_METADATA_A is required: say who"),
        ("user: " + "[" * 99 + "]" * 99, "", "50 levels"),
        ("env_file: absent", "", "absent is missing"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(task, keys, rest, message):
    assert re.search(message, task.refusal(keys, rest))


def test_the_default_service_is_marked_named_or_alone(task):
    def first(services):
        return next(iter(task.load(f"services: {{{services}}}").services))

    assert first("a: {image: x}") == "a"
    assert first("a: {image: x}, default: {image: x}") == "default"
    assert first("default: {image: x}, b: {image: x, x-default: true}") == "b"
    with pytest.raises(TaskRefused, match="name one service `default`"):
        first("a: {image: x}, b: {image: x}")
    with pytest.raises(TaskRefused, match="from 1 to 64 services"):
        first(", ".join(f"s{n}: {{image: x}}" for n in range(65)))
    with pytest.raises(TaskRefused, match="default service needs a replica"):
        first("default: {image: x, scale: 0}, b: {image: x}")
    with pytest.raises(TaskRefused, match="a replica of default has this name"):
        first("default: {image: x, scale: 2}, default-2: {image: x}")


def test_a_file_that_multiplies_itself_is_refused(task):
    aliases = "".join(f"x-{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
    with pytest.raises(TaskRefused, match="over 100000 values"):
        task.load(f"x-0: &a0 x\n{aliases}")
    task.write(".env", "GROWN=x\n" + "GROWN=$GROWN$GROWN\n" * 60)
    assert "grows past 1 MiB" in task.refusal("")


WHOLE = {
    "include": [],
    "services": {
        "default": {
            "build": {"context": ".", "args": {"A": "b"}, "dockerfile": "D", "platforms": []},
            "command": ["a"],
            "depends_on": {"b": {"condition": "service_started", "required": True}},
            "deploy": {"resources": {"limits": {"cpus": 1}, "reservations": {"memory": "1g"}}},
            "dns": ["127.0.0.1"],
            "dns_opt": ["a"],
            "dns_search": ["a"],
            "env_file": [{"path": "absent", "required": False}],
            "environment": {"A": "b"},
            "extends": {"service": "b"},
            "extra_hosts": {"a": "127.0.0.1"},
            "healthcheck": {"test": "a", "retries": 1, "interval": "1s"},
            "links": ["b:c"],
            "networks": {"n": {"aliases": ["c"], "ipv4_address": "192.0.2.5"}},
            "ports": [{"target": 80}],
            "sysctls": {"a.b": 1},
            "ulimits": {"nofile": {"soft": 1, "hard": 2}},
            "volumes": [{"type": "tmpfs", "target": "/a", "tmpfs": {"size": 1}}, "v:/v"],
            "x-cordon": {"input": {"a": {"from": ".", "path": "/a"}}, "allow": ["a"]},
        },
        "b": {
            "image": "x",
            "restart": "always",
            "security_opt": ["no-new-privileges"],
            "profiles": [],
        },
        "many": {"image": "x", "scale": 2},
    },
    "networks": {
        "n": {
            "internal": True,
            "ipam": {"config": [{"subnet": "192.0.2.0/24", "aux_addresses": {"a": "192.0.2.9"}}]},
        }
    },
    "volumes": {"v": {"driver": "local"}},
}


def test_a_value_of_any_other_shape_is_taken_or_refused_and_never_crashes(task):
    shapes = [
        None,
        "",
        "x",
        "\0",
        "\n",
        -1,
        [],
        [None],
        [[]],
        [{}],
        {},
        {"x": None},
        {"x": {"y": []}},
    ]

    def changed(value):
        yield from random.Random(repr(value)).sample(shapes, 8)
        if isinstance(value, dict):
            yield from ({**value, k: new} for k in value for new in changed(value[k]))
        elif isinstance(value, list) and value:
            yield from ([new, *value[1:]] for new in changed(value[0]))

    def is_taken(document):
        try:
            return bool(compose.load(document, folder=task.folder))
        except TaskRefused:
            return False

    assert is_taken(WHOLE)
    assert {is_taken(one) for one in changed(WHOLE) if isinstance(one, dict)} == {True, False}
