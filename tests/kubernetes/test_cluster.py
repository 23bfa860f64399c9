"""configs/kubernetes, and pods like its own, under a real API server and kubelet."""

import json
from contextlib import contextmanager
from urllib.request import urlopen
from xmlrpc.client import ServerProxy

import pytest
from cluster import (
    DEFAULT,
    FOLDER,
    KUBECONFIG,
    NODE,
    SECOND,
    SECOND_ADDRESS,
    cluster,
    conditions,
    get,
    kubectl,
    listens,
)

from engines.node import (
    CONFIGS,
    IMAGE,
    Site,
    audit_logs,
    daemon,
    install,
    mirror_rule,
    processes,
    wait_idly,
)
from harness import PATIENCE
from mocks import Mocks

ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"


@pytest.fixture(scope="module", autouse=True)
def sites():
    with Mocks(mirror=Site(), other=Site()) as sites, cluster():
        rule = mirror_rule(sites.mirror)
        ceiling = (CONFIGS / "kubernetes/ceiling.ini").read_text()
        install("/etc/cordon/ceiling.ini", ceiling + rule.replace("mirror]", "mock]"))
        install(
            "/etc/cordon/policies/mirror.ini", f"{rule}[input t]\npath = {ACCOUNT}\nallow = *\n"
        )
        kubectl("label", "node", NODE, "dev.cordon.runtime=true").ok()
        create(CONFIGS / "kubernetes/runtime-class.yaml")
        yield sites


def create(path, **options):
    kubectl("create", "--validate=false", "--filename", path, **options).ok()


@contextmanager
def pod(name, **annotations):
    """Yields its status once each container has been started, or could not be."""
    script = "trap exit TERM; echo up; sleep 9999 & wait"
    task = {"image": IMAGE, "command": ["sh", "-c", script]}
    manifest = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "annotations": annotations},
        "spec": {
            "runtimeClassName": "cordon",
            "restartPolicy": "Never",
            "containers": [{"name": "task", **task}],
        },
    }

    def settled():
        status = get(f"{DEFAULT}/pods/{name}").get("status", {})
        states = [each["state"] for each in status.get("containerStatuses", [])]
        return states and not any("waiting" in state for state in states) and status

    create("-", input=json.dumps(manifest).encode())
    try:
        yield wait_idly(settled)
    finally:
        kubectl("delete", "pod", name).ok()
    assert not processes("cordon-monitor")


def in_pod(name, script, *flags, **options):
    return kubectl("exec", *flags, name, "--", "sh", "-c", script, **options)


def test_the_indexed_job_completes_with_a_vm_and_an_audit_log_for_each_task():
    create(CONFIGS / "kubernetes/indexed-job.yaml")
    job = "/apis/batch/v1/namespaces/default/jobs/tasks"
    for count in (1, 2, 3):
        wait_idly(
            lambda n=count: sum(get(job)["status"].get(k, 0) for k in ("succeeded", "failed")) >= n
        )
    assert wait_idly(lambda: conditions(job)) == {"Complete"}

    pods = get(f"{DEFAULT}/pods?labelSelector=job-name%3Dtasks")["items"]
    names = sorted(each["metadata"]["name"] for each in pods)
    assert [kubectl("logs", name).ok().out for name in names] == [
        "the sum is 42\n",
        "the network devices are lo\n",
        "the service account's files are []\n",
    ]
    kubectl("delete", "pods", *names).ok()
    assert [len(audit_logs(pod=name, namespace="default")) for name in names] == [1, 1, 1]


def test_exec_runs_in_the_pods_one_vm_which_has_no_network_or_token(sites):
    with pod("plain") as status:
        assert "running" in status["containerStatuses"][0]["state"], status
        assert len(processes("cordon-monitor")) == 1
        script = f"cat; hostname; cat /proc/1/comm; ls /sys/class/net; cat {ACCOUNT}/token; exit 6"
        done = in_pod("plain", script, "--stdin", input=b"piped\n")
        assert (done.status, done.out) == (6, "piped\nplain\nsh\nlo\n")
        assert kubectl("logs", "plain").ok().out == "up\n"


def test_a_policy_lets_in_the_token_and_reaches_its_mock_from_the_pods_address(sites):
    with pod("connected", **{"dev.cordon.policy": "mirror"}) as status:
        assert "running" in status["containerStatuses"][0]["state"], status
        script = f"""cut -c 1-3 {ACCOUNT}/token; wget -qO- http://mirror.example.com/
            wget -qO- http://{sites.other.address}/ || echo unreachable"""
        printed = in_pod("connected", script).ok().out
        assert printed == "eyJ\nhello from the mock\nunreachable\n"
        assert (sites.mirror.callers, sites.other.connections) == ([status["podIP"]], 0)


def test_a_pod_with_a_sidecar_a_volume_and_a_probe_is_ready_and_can_be_reached(tmp_path):
    install("/etc/cordon/policies/web.ini", "[expose web]\nport = 8080\n")
    common = {"image": IMAGE, "volumeMounts": [{"name": "pages", "mountPath": "/pages"}]}
    idle = "trap exit TERM; sleep 9999 & wait"
    probe = {"httpGet": {"port": 8080, "path": "/ready"}, "timeoutSeconds": 60, "periodSeconds": 5}
    writer = f"until wget -qO /pages/ready 127.0.0.1:8080/first; do sleep 1; done; {idle}"
    spec = {
        "runtimeClassName": "cordon",
        "volumes": [{"name": "pages", "emptyDir": {}}],
        "initContainers": [
            {"name": "first", "command": ["sh", "-c", "echo one >/pages/first"], **common}
        ],
        "containers": [
            {
                "name": "web",
                "command": ["sh", "-c", f"httpd -p 8080 -h /pages; {idle}"],
                "readinessProbe": probe,
                **common,
            },
            {"name": "sidecar", "command": ["sh", "-c", writer], **common},
        ],
    }
    metadata = {"name": "web", "annotations": {"dev.cordon.policy": "web"}}
    create(
        "-",
        input=json.dumps(
            {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
        ).encode(),
    )
    wait_idly(lambda: "Ready" in conditions(f"{DEFAULT}/pods/web"))
    assert len(processes("cordon-monitor")) == 1

    (tmp_path / "sent").write_text("two\n")
    kubectl("cp", "-c", "sidecar", tmp_path / "sent", "web:/pages/sent").ok()
    kubectl("cp", "-c", "web", "web:/pages/ready", tmp_path / "got").ok()
    assert (tmp_path / "got").read_text() == "one\n"
    with daemon(
        "kubectl", KUBECONFIG, "port-forward", "web", "18080:8080", ready=lambda: listens(18080)
    ):
        assert urlopen("http://127.0.0.1:18080/sent", timeout=PATIENCE).read() == b"two\n"
    kubectl("delete", "pod", "web").ok()
    assert not processes("cordon-monitor")


def test_the_installer_prepares_a_second_node_and_a_job_outlives_that_node():
    second = ServerProxy(f"http://{SECOND_ADDRESS}:7000", allow_none=True)
    second.join(
        {name: (FOLDER / name).read_text() for name in ("kubeconfig", "apiserver.crt", "tokens")}
    )
    kubectl("label", "node", NODE, "dev.cordon.runtime-").ok()
    kubectl("label", "node", SECOND, "dev.cordon.runtime=true").ok()
    create(CONFIGS / "kubernetes/installer.yaml")
    installer = "/apis/apps/v1/namespaces/kube-system/daemonsets/cordon-installer"
    wait_idly(lambda: get(installer).get("status", {}).get("numberReady"))
    kubectl("--namespace=kube-system", "delete", "daemonset", "cordon-installer").ok()
    kubectl("label", "node", NODE, "dev.cordon.runtime=true").ok()

    listed = ["--dry-run=client", "--output=jsonpath={.spec}", "--validate=false"]
    spec = json.loads(
        kubectl("create", *listed, "-f", CONFIGS / "kubernetes/indexed-job.yaml").ok().out
    )
    task = spec["template"]["spec"]["containers"][0]
    task["env"] = [{"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}]
    task["command"] = ["sh", "-c", f"ls /sys/class/net; [ $NODE = {NODE} ] || sleep 9999"]
    spec["template"]["spec"]["volumes"] = [{"name": "tasks", "emptyDir": {}}]
    spec["template"]["spec"]["topologySpreadConstraints"][0]["labelSelector"] = {
        "matchLabels": {"batch.kubernetes.io/job-name": "spread"}
    }
    manifest = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "spread"}}
    create("-", input=json.dumps({**manifest, "spec": spec}).encode())

    def pods(node, phase):
        chosen = f"fieldSelector=spec.nodeName%3D{node},status.phase%3D{phase}"
        found = get(f"{DEFAULT}/pods?labelSelector=job-name%3Dspread&{chosen}").get("items", [])
        return [each["metadata"]["name"] for each in found]

    doomed = wait_idly(lambda: pods(SECOND, "Running"))[0]
    assert wait_idly(lambda: kubectl("logs", doomed).out) == "lo\n"
    wait_idly(lambda: pods(NODE, "Succeeded"))
    second.lose_power()
    kubectl("delete", "node", SECOND).ok()
    job = "/apis/batch/v1/namespaces/default/jobs/spread"
    for count in (2, 3):
        wait_idly(lambda n=count: get(job)["status"].get("succeeded", 0) >= n)
    assert wait_idly(lambda: conditions(job)) == {"Complete"}
    assert [kubectl("logs", name).ok().out for name in pods(NODE, "Succeeded")] == ["lo\n"] * 3
