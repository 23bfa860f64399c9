"""Pulling from a real registry on loopback, and building on the host with Buildah."""

import json
import re
import signal
import subprocess

import pytest

from harness import (
    OTHER_ARCHITECTURE,
    OWN_ARCHITECTURE,
    PATIENCE,
    TOOLS,
    children_of,
    is_running,
    wait_for,
    with_mounts,
)
from images.making import Layout, digest, file, layout, named, on, tar, zstd
from images.samples import SETTINGS, make_sample
from images.store import describe, needs_root

REGISTRY = """
version: 0.1
storage: {{filesystem: {{rootdirectory: {folder}}}}}
http: {{addr: "127.0.0.1:0"}}
"""

DOCKERFILE = """
FROM scratch AS first
ARG WORD=default
COPY --chown=7:8 file /first
ENV WORD=$WORD

FROM first
COPY file /second
USER 7
WORKDIR /work
ENTRYPOINT ["/second", "--flag"]
CMD ["argument"]
HEALTHCHECK --interval=1500ms --retries=7 CMD test -e /first
"""

ON_HOST = ["build", "--engine=buildah"]

HEALTH_CHECK = {
    "test": ["CMD-SHELL", "test -e /first"],
    "interval_ms": 1500,
    "timeout_ms": 0,
    "start_period_ms": 0,
    "retries": 7,
}


class Registry:
    def __init__(self, folder, host):
        self.folder, self.host = folder, host

    def push(self, source, name, *flags):
        """Returns the full name, and its manifest's digest."""
        noted = self.folder / "digest"
        copy = ["skopeo", "copy", "-q", "--dest-tls-verify=false", "--digestfile", noted, *flags]
        subprocess.run([*copy, f"oci:{source}", f"docker://{self.host}/{name}"], check=True)
        return f"{self.host}/{name}", noted.read_text()

    def blob(self, name):
        return self.folder / f"docker/registry/v2/blobs/sha256/{name[7:9]}/{name[7:]}/data"


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    folder = tmp_path_factory.mktemp("registry")
    config, log = folder / "config.yml", folder / "log"
    config.write_text(REGISTRY.format(folder=folder))
    command = [TOOLS / "registry/usr/bin/docker-registry", "serve", config]
    environment = {"OTEL_TRACES_EXPORTER": "none"}
    with (
        log.open("w") as output,
        subprocess.Popen(command, stdout=output, stderr=output, env=environment) as server,
    ):
        try:
            found = wait_for(lambda: re.search(r'listening on ([\d.:]+)"', log.read_text()))
            yield Registry(folder, found[1])
        finally:
            server.kill()


def pull(store, name):
    return json.loads(store.call("pull", "--json", name).ok().out)


def without(program):
    return with_mounts(f'mount --bind /dev/null "$(command -v {program})"')


@needs_root
@pytest.mark.parametrize("format", ["oci", "v2s2"])
def test_an_ordinary_user_pulls_the_tree_that_umoci_unpacks(
    users_store, registry, tmp_path, format
):
    source, expected = make_sample(tmp_path)
    name, _ = registry.push(source, f"team/sample:{format}", f"--format={format}")
    home = str(users_store.space.folder)
    users_store.space.env.update(HOME=home, XDG_RUNTIME_DIR=home)
    image = pull(users_store, name)
    assert describe(users_store.unpack(image)) == describe(expected)
    assert {key: image[key] for key in ("name", *SETTINGS)} == {"name": name, **SETTINGS}


def test_a_pull_follows_its_tag_and_fetches_nothing_twice(store, registry, tmp_path):
    one = layout(tar(file("file", "one")), pack=zstd).write(tmp_path / "one")
    two = layout(tar(file("file", "two"))).write(tmp_path / "two")
    name, first = registry.push(one, "moving")
    assert "Copying blob" in store.call("pull", name).ok().err
    assert "Copying blob" not in store.call("pull", name).ok().err
    registry.push(two, "moving")
    assert store.files(pull(store, name)) == {"file": "two"}
    pinned = pull(store, f"{name}:latest@{first}")
    assert store.files(pinned) == {"file": "one"}
    assert (pinned["name"], pinned["source"]) == (f"{name}@{first}", f"pulled from {name}@{first}")


def test_a_pull_takes_this_platform_and_refuses_another(store, refused, registry, tmp_path):
    made = Layout()
    other = made.image([tar(file("file", "other"))], architecture=OTHER_ARCHITECTURE)
    both = made.index(
        on(other, OTHER_ARCHITECTURE), on(made.image([tar(file("file", "own"))]), OWN_ARCHITECTURE)
    )
    source = made.listing(named(other, "other"), named(both, "both")).write(tmp_path / "layout")
    refused(store.call("pull", registry.push(f"{source}:other", "other")[0]), "wrong architecture")
    name, _ = registry.push(f"{source}:both", "both", "--all")
    assert store.files(pull(store, name)) == {"file": "own"}


def test_a_pull_that_fails_says_why(store, refused, registry, tmp_path):
    refused(store.call("pull", f"{registry.host}/absent"), "manifest unknown", "check the name")
    made = layout(tar(file("file", "to be damaged")))
    name, manifest = registry.push(made.write(tmp_path / "layout"), "damaged")
    refused(store.call("pull", name, wrapper=without("skopeo")), "pulling needs skopeo; install it")
    layer = registry.blob(made.layers[0]["digest"])
    layer.write_bytes(layer.read_bytes()[:-1] + b"!")
    refused(store.call("pull", name), "skopeo failed", "igest did not match")
    other = registry.blob(manifest).read_bytes() + b"\n"
    registry.blob(manifest).write_bytes(other)
    refused(store.call("pull", f"{name}@{manifest}"), f"wrong digest: {digest(other)}")


def test_a_build_pulls_a_base_only_if_the_store_lacks_it(store, registry, tmp_path):
    name, _ = registry.push(layout(tar(file("file", "pulled"))).write(tmp_path / "one"), "base")
    store.space.write("context/Dockerfile", f"FROM {name}\n")
    build = ["build", "--json", "context", "app"]
    assert store.files(json.loads(store.call(*build).ok().out)) == {"file": "pulled"}
    store.add(tar(file("file", "own")), name)
    assert store.files(json.loads(store.call(*build).ok().out)) == {"file": "own"}


@pytest.fixture
def context(store):
    """Buildah keeps its own images in the test's folder."""
    space = store.space
    storage = f'[storage]\ndriver="vfs"\ngraphroot="{space.folder}/g"\nrunroot="{space.folder}/r"\n'
    space.env["CONTAINERS_STORAGE_CONF"] = str(space.write("storage.conf", storage))
    space.write("context/file", "content")
    return space.write("context/Dockerfile", DOCKERFILE).parent


def build(store, *words):
    return json.loads(store.call(*ON_HOST, "--json", *words).ok().out)


@needs_root
def test_a_build_keeps_its_files_and_settings_and_is_not_converted_twice(store, context):
    image = build(store, "context", "app")
    tree = describe(store.unpack(image))
    assert (tree["first"]["owner"], tree["second"]["owner"]) == ((7, 8), (0, 0))
    assert (image["entrypoint"], image["cmd"]) == (["/second", "--flag"], ["argument"])
    assert (image["user"], image["workdir"], image["env"][-1]) == ("7", "/work", "WORD=default")
    assert image["healthcheck"] == HEALTH_CHECK
    assert "in the store already" in store.call(*ON_HOST, "context", "again").ok().err
    assert "in the store already" not in store.call(*ON_HOST, "--no-cache", "context", "x").ok().err


@needs_root
def test_a_pull_keeps_the_health_check(store, context, registry):
    name = f"{registry.host}/checked"
    buildah = ["buildah", "build", "-q", "--format=docker", "--tag", name, "context"]
    store.space.call(buildah).ok()
    store.space.call(["buildah", "push", "-q", "--tls-verify=false", name]).ok()
    assert pull(store, name)["healthcheck"] == HEALTH_CHECK


@needs_root
def test_a_build_takes_a_file_arguments_and_a_target(store, context):
    (context / "Dockerfile").rename(store.space.folder / "Other")
    flags = ["-f", "Other", "--build-arg", "WORD=two words", "--target", "first"]
    image = build(store, "context", "app", *flags)
    assert (store.files(image), image["env"][-1]) == ({"first": "content"}, "WORD=two words")


@needs_root
def test_a_build_that_fails_says_why_without_its_escapes(store, refused, context):
    (context / "Dockerfile").write_text("FROM scratch\nLABEL a=\x1b[2J\nCOPY absent /\n")
    run = store.call(*ON_HOST, "context", "app")
    refused(run, "cannot build app:latest: buildah failed", "absent")
    assert "LABEL a=\\x1b[2J" in run.err and "\x1b" not in run.err
    assert store.space.call(["buildah", "containers", "-q"]).ok().out == ""
    refused(store.call(*ON_HOST, "-p", "x.ini", "context", "app"), "leave out --engine")
    refused(store.call(*ON_HOST, "context/file", "app"), "is not a folder")
    refused(
        store.call("build", "--engine=make", "context", "app"), "write buildah, podman or docker"
    )
    run = store.call("build", "--engine=buildah", "context", "app", wrapper=without("buildah"))
    refused(run, "building needs buildah; install it")


@needs_root
def test_an_interrupted_build_ends_its_engine_and_leaves_nothing(store, context):
    # Buildah waits for a writer of this Dockerfile for ever.
    subprocess.run(["mkfifo", store.space.folder / "never"], check=True)
    with store.space.spawn(store.command(*ON_HOST, "-f", "never", "context", "app")) as process:
        engine = wait_for(lambda: children_of(process.pid))[0]
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == -signal.SIGINT
    assert not is_running(engine)
    assert not any(path.is_file() or path.parent.name == "work" for path in store.snapshot())
