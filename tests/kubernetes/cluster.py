"""A cluster and its first node, patient enough for one slow CPU."""

import json
import os
import secrets
import shutil
import socket
import ssl
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.request import Request, urlopen

from engines.node import (
    ADDRESS,
    PROGRAMS,
    call,
    containerd,
    daemon,
    image_archive,
    install,
    task_image,
)
from harness import BUILD, PATIENCE
from images import making

FOLDER = Path("/var/lib/kubelet/cluster")
KUBECONFIG = f"--kubeconfig={FOLDER}/kubeconfig"
NODE = "node"
PAUSE = "example.com/pause:1"
SERVER = f"https://{ADDRESS}:6443"
SECOND, SECOND_ADDRESS = "second", "192.0.2.2"
CRI = f'[plugins."io.containerd.grpc.v1.cri"]\nsandbox_image = "{PAUSE}"\n'
DEFAULT = "/api/v1/namespaces/default"


def kubectl(*words, **options):
    return call("kubectl", KUBECONFIG, *words, **options)


def get(path):
    """Nothing if it is not there yet. Polling with kubectl would starve what it waits for."""
    with suppress(OSError):
        trust = ssl.create_default_context(cafile=FOLDER / "apiserver.crt")
        token = (FOLDER / "tokens").read_text().partition(",")[0]
        request = Request(SERVER + path, headers={"Authorization": f"Bearer {token}"})
        with urlopen(request, context=trust, timeout=PATIENCE) as answer:
            return json.load(answer)
    return {}


def conditions(path):
    status = get(path).get("status", {})
    return {each["type"] for each in status.get("conditions", []) if each["status"] == "True"}


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def etcd():
    return daemon(
        "etcd",
        f"--data-dir={FOLDER}/etcd",
        "--listen-client-urls=http://127.0.0.1:2379",
        "--advertise-client-urls=http://127.0.0.1:2379",
        "--listen-peer-urls=http://127.0.0.1:2380",
        "--heartbeat-interval=1000",
        "--election-timeout=10000",
        ready=lambda: listens(2379),
    )


def api_server():
    key, token = FOLDER / "accounts.key", secrets.token_hex()
    install(FOLDER / "tokens", f"{token},admin,admin,system:masters\n")
    call("openssl", "ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", key).ok()
    server = {"server": SERVER, "certificate-authority": "apiserver.crt"}
    kubeconfig = {
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    install(FOLDER / "kubeconfig", {"apiVersion": "v1", "kind": "Config", **kubeconfig})
    return daemon(
        "kube-apiserver",
        "--etcd-servers=http://127.0.0.1:2379",
        f"--cert-dir={FOLDER}",
        f"--advertise-address={ADDRESS}",
        f"--token-auth-file={FOLDER}/tokens",
        f"--service-account-key-file={key}",
        f"--service-account-signing-key-file={key}",
        "--service-account-issuer=https://cluster.test",
        "--service-cluster-ip-range=203.0.113.0/24",
        "--kubelet-preferred-address-types=InternalIP",
        "--allow-privileged",
        # The controller that would lift its taint does not run.
        "--disable-admission-plugins=TaintNodesByCondition",
        "--enable-priority-and-fairness=false",
        "--watch-cache=false",
        "--etcd-count-metric-poll-period=0",
        "--etcd-db-metric-poll-interval=0",
        "--endpoint-reconciler-type=none",
        "--feature-gates=APIServerIdentity=false",
        f"--request-timeout={PATIENCE}s",
        f"--kubelet-timeout={PATIENCE}s",
        ready=lambda: get(f"{DEFAULT}/services/kubernetes"),
    )


def controllers():
    return daemon(
        "kube-controller-manager",
        *(KUBECONFIG, "--leader-elect=false", "--secure-port=0"),
        "--controllers=job,daemonset,podgc,serviceaccount,root-ca-cert-publisher",
        f"--root-ca-file={FOLDER}/apiserver.crt",
        ready=lambda: get(f"{DEFAULT}/serviceaccounts/default"),
    )


def scheduler():
    return daemon("kube-scheduler", KUBECONFIG, "--leader-elect=false", "--secure-port=0")


def kubelet(name=NODE, address=ADDRESS):
    settings = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
        "runtimeRequestTimeout": f"{PATIENCE}s",
        "nodeStatusUpdateFrequency": "30s",
        "nodeLeaseDurationSeconds": 2000,
        "makeIPTablesUtilChains": False,
        "localStorageCapacityIsolation": False,
        "imageGCHighThresholdPercent": 100,
    }
    return daemon(
        "kubelet",
        KUBECONFIG,
        f"--config={install(FOLDER / 'kubelet.json', settings)}",
        f"--hostname-override={name}",
        f"--node-ip={address}",
        "--housekeeping-interval=1m",
        f"--volume-plugin-dir={FOLDER}/plugins",
        ready=lambda: "Ready" in conditions(f"/api/v1/nodes/{name}"),
    )


def load_images(*more):
    program = making.file("pause", (PROGRAMS / "catatonit").read_bytes(), mode=0o755)
    pause = image_archive(PAUSE, [making.tar(program)], Entrypoint=["/pause", "-P"], User="65535")
    for archive in (pause, task_image(), *more):
        call("ctr", "--namespace=k8s.io", "images", "import", archive).ok()


def install_programs():
    shutil.copytree(BUILD / "tests/kubernetes", PROGRAMS, dirs_exist_ok=True)
    os.environ["GOGC"] = "800"


@contextmanager
def cluster():
    install_programs()
    with ExitStack() as running:
        running.enter_context(containerd(CRI))
        load_images()
        for start in (etcd, api_server, controllers, scheduler, kubelet):
            running.enter_context(start())
        yield
