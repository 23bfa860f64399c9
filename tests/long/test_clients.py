"""Real clients, with no setting of their own, through rules that have only a `host`."""

import base64
import hashlib
import importlib
import io
import json
import shutil
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from real_clients import CLIENTS, NODE, inputs, mounting

import boxes
from connected import rule
from harness import DEBIAN
from mocks import Authority, Http2Web, Mocks, Web, files, websocket_echo
from served import HELLO, apt_repository, git_project, package_index

ALL = ("python", "node", "java", "go")
PYTHON = "PYTHONPATH=$PYTHONPATH:/python python3"

GRPC = """
import grpc, queue
outbox = queue.Queue()
outbox.put(b"1")
channel = grpc.secure_channel("grpc.test", grpc.ssl_channel_credentials())
call = channel.stream_stream("/a/Double")(iter(outbox.get, None))
for reply in call:
    outbox.put(reply if len(reply) < 1 << 18 else None)
print(len(reply), call.code().name, dict(call.trailing_metadata())["turns"])
"""
WEBSOCKET = """
from websockets.sync.client import connect
with connect("wss://one.test/echo", open_timeout=300) as socket:
    socket.send("there and back")
    print(socket.recv())
"""
CERTIFI = """
import certifi, requests, ssl, urllib.request
context = ssl.create_default_context(cafile=certifi.where())
print(urllib.request.urlopen("https://one.test", context=context).status, certifi.__version__[:2], requests.get("https://one.test").status_code)
"""


def npm_registry():
    package = io.BytesIO()
    described = {"name": "@team/greeting", "version": "1.0.0"}
    with tarfile.open(fileobj=package, mode="w:gz") as archive:
        for name, text in {
            "package.json": json.dumps(described),
            "index.js": "installed\n",
        }.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    digest = base64.b64encode(hashlib.sha512(package.getvalue()).digest()).decode()
    dist = {"tarball": "https://npm.test/@team/greeting.tgz", "integrity": f"sha512-{digest}"}
    index = {"dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {**described, "dist": dist}}}
    return files(
        {"/@team%2Fgreeting": json.dumps(index).encode(), "/@team/greeting.tgz": package.getvalue()}
    )


@pytest.fixture(scope="class")
def authority(shared_space):
    return Authority(shared_space.folder / "tls")


@pytest.fixture(scope="class")
def grpc_server(authority):
    sys.path.append(str(CLIENTS))
    grpc = importlib.import_module("grpc")

    def double(requests, context):
        for turn, request in enumerate(requests, 1):
            context.set_trailing_metadata([("turns", str(turn))])
            yield request * 2

    authority.server_context("grpc.test")
    pair = [(authority.folder / f"grpc.test.{kind}").read_bytes() for kind in ("key", "pem")]
    methods = {"Double": grpc.stream_stream_rpc_method_handler(double)}
    server = grpc.server(
        ThreadPoolExecutor(2), [grpc.method_handlers_generic_handler("a", methods)]
    )
    port = server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([pair]))
    server.start()
    yield SimpleNamespace(address=f"127.0.0.1:{port}")
    server.stop(None)


@pytest.fixture(scope="class")
def mocks(shared_space, authority):
    routes = {
        "/simple/": package_index(),
        "/project.git/": git_project(shared_space),
        "/debian/": apt_repository(shared_space),
        "/@team": npm_registry(),
        "/echo": websocket_echo,
    }
    one = Web(authority.server_context("one.test", "npm.test"), routes)
    with Mocks(one=one, two=Http2Web(authority.server_context("two.test")), plain=Web()) as mocks:
        yield mocks


@pytest.fixture(scope="class")
def rules(mocks, grpc_server):
    served = {"one": mocks.one, "two": mocks.two, "grpc": grpc_server}
    text = "".join(
        rule(name, f"{name}.test", mock, "ca = tls/ca.pem") for name, mock in served.items()
    )
    text += rule(
        "npm", "npm.test", mocks.one, "ca = tls/ca.pem", "access = read", "prefix = /@team/"
    )
    return text + rule("plain", "plain.test", mocks.plain, "port = 80", "method = GET")


@pytest.fixture(scope="class")
def box(shared_space, rules):
    box = boxes.start(shared_space, f"{DEBIAN}memory = 1G\n{inputs(*ALL)}{rules}")
    box.out(mounting(*ALL))
    yield box
    assert box.records("denied") == []


BOTH = "https://one.test/ https://two.test/"
CASES = {
    "curl": (
        f"curl -sSw '%{{http_version}}\\n' {BOTH} --http2 plain.test",
        f"{HELLO}1.1\n{HELLO}2\n{HELLO}1.1\n",
    ),
    "curl with no variable": ("env -i curl -sS --http1.1 https://one.test/", HELLO),
    "git": ("env -i git clone -q https://one.test/project.git /p; cat /p/README", "cloned\n"),
    "pip": (
        "pip -q install --disable-pip-version-check --timeout 300 -t /pip -i "
        "https://one.test/simple greeting; python3 /pip/greeting.py",
        "installed\n",
    ),
    "uv": (
        "/python/bin/uv -q pip install --target /uv -i https://one.test/simple greeting; "
        "python3 /uv/greeting.py",
        "installed\n",
    ),
    "rustls with native roots": (
        "env -i /python/bin/uv -q pip install --native-tls --no-cache -p /usr/bin/python3 "
        "--target /rust -i https://one.test/simple greeting; python3 /rust/greeting.py",
        "installed\n",
    ),
    "npm": (
        f"mkdir /app; cd /app; {NODE} /node/node_modules/npm/bin/npm-cli.js install --registry "
        "https://npm.test --no-audit --no-update-notifier @team/greeting >&2; "
        "cat node_modules/@team/greeting/index.js",
        "installed\n",
    ),
    "apt": (
        "cd /tmp; rm -f /etc/apt/sources.list.d/*; "
        "echo 'deb [trusted=yes] https://one.test/debian ./' >/etc/apt/sources.list; "
        "apt-get -qq update; apt-get -qq download greeting; dpkg-deb -x greeting*.deb /; "
        "cat /usr/share/greeting",
        "unpacked\n",
    ),
    "Java": (
        f"/java/bin/java -cp /java Get {BOTH} http://plain.test/",
        f"HTTP_1_1 {HELLO}HTTP_2 {HELLO}HTTP_1_1 {HELLO}",
    ),
    "Go": (f"/go/get {BOTH}", f"HTTP/1.1 {HELLO}HTTP/2.0 {HELLO}"),
    "gRPC": (f"{PYTHON} - <<'END'{GRPC}END", f"{1 << 18} OK 18\n"),
    "a WebSocket": (f"{PYTHON} - <<'END'{WEBSOCKET}END", "there and back\n"),
    "certifi": (f"{PYTHON} - <<'END'{CERTIFI}END", "200 20 200\n"),
}


class TestThroughDefaultRules:
    @pytest.mark.parametrize("client", CASES)
    def test_a_client_works(self, box, client):
        script, printed = CASES[client]
        assert box.out(f"set -e; {script}") == printed

    def test_a_java_in_a_usual_place_has_its_own_store_added_to_and_says_nothing(
        self, shared_space, rules
    ):
        places = {"jks": "/usr/lib/jvm/old/jre/lib/security", "p12": "/opt/java/new/lib/security"}
        copies = "".join(f"COPY cacerts.{kind} {place}/cacerts\n" for kind, place in places.items())
        folder = shared_space.write("image/Dockerfile", f"FROM cordon/debian\n{copies}").parent
        for kind in places:
            shutil.copy(CLIENTS / f"cacerts.{kind}", folder)
        shared_space.cordon("image", "build", folder, "with-java").ok()
        script = mounting("java")
        for place in places.values():
            store = (
                f"-Djavax.net.ssl.trustStore={place}/cacerts "
                "-Djavax.net.ssl.trustStorePassword=changeit"
            )
            script += (
                f"/java/bin/java {store} -cp /java Get https://one.test/; "
                f"grep -ao X.509 {place}/cacerts | wc -l; "
            )
        run = shared_space.run(
            script, f"[machine]\nimage = with-java\n{inputs('java')}{rules}"
        ).ok()
        first, count, second, other_count = run.out.splitlines(keepends=True)
        assert (first, second, run.err) == (f"HTTP_1_1 {HELLO}", first, "")
        assert count == other_count and int(count) > 50


def test_what_package_managers_fetched_is_replayed_with_the_servers_gone(space):
    routes = {
        "/simple/": package_index(),
        "/project.git/": git_project(space),
        "/debian/": apt_repository(space),
        "/@team": npm_registry(),
    }
    cases = [CASES[name] for name in ("pip", "npm", "apt", "git")]
    installed = (
        "/pip/greeting.py /app/node_modules/@team /usr/share/greeting /p/README /p/.git/refs"
    )
    script = mounting("node") + "".join(f"({commands})\n" for commands, _ in cases)
    script += f"find {installed} -type f | sort | xargs sha256sum"
    context = Authority(space.folder / "tls").server_context("one.test", "npm.test")
    with Web(context, routes) as web:
        policy = f"{DEBIAN}memory = 1G\n{inputs('node')}"
        policy += rule("one", "one.test", web, "ca = tls/ca.pem")
        policy += rule("npm", "npm.test", web, "ca = tls/ca.pem", "prefix = /@team/")
        recorded = space.run(script, policy, ["--record", "net.warc"]).ok()
    assert recorded.out.startswith("".join(printed for _, printed in cases)), recorded.err
    replayed = space.run(script, policy, ["--replay", "net.warc"]).ok()
    assert (replayed.out, replayed.result["denials"]) == (recorded.out, [])
