"""configs/kubernetes, and pods like its own, under a real API server and kubelet."""

import json
from contextlib import contextmanager

import pytest
from cluster import DEFAULT, NODE, cluster, conditions, get, kubectl

from engines.node import (
    CONFIGS,
    IMAGE,
    Site,
    audit_logs,
    install,
    mirror_rule,
    processes,
    wait_idly,
)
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
def pod(name, containers=1, **annotations):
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
            "containers": [{"name": f"task-{number}", **task} for number in range(containers)],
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


def test_a_second_workload_container_is_refused():
    with pod("crowded", containers=2) as status:
        first, second = (each["state"] for each in status["containerStatuses"])
        assert "running" in first
        assert "several workload containers" in second["terminated"]["message"]
