"""The benchmark under backends that need KVM or root. No test looks at how fast anything was."""

import json
import signal
from contextlib import suppress
from pathlib import Path

from benching import DRIVER, assert_all_measured, cells, descendants, measure, stand_in
from harness import is_running, wait_for

# It reads its configuration as Firecracker's documents describe it, and does on the host what the
# guest would do. So the guest's side of this backend is not tested.
FIRECRACKER = f"""
import json, os, socket
assert sys.argv[1:3] == ["--no-api", "--config-file"]
config = json.load(open(sys.argv[3]))
assert set(config) == {{"boot-source", "drives", "machine-config", "vsock"}}
assert config["machine-config"] == {{"vcpu_count": 1, "mem_size_mib": 512}}
boot = config["boot-source"]
assert open(boot["kernel_image_path"], "rb").read(4) == b"\\x7fELF"
assert b"home/driver" in open(boot["initrd_path"], "rb").read()
serving = "bench_task=serve" in boot["boot_args"].split()
assert [drive["is_read_only"] for drive in config["drives"]] == [True, *[False] * serving]
for drive in config["drives"]:
    open(drive["path_on_host"], "rb" if drive["is_read_only"] else "r+b")
channel = socket.socket(socket.AF_UNIX)
channel.connect(config["vsock"]["uds_path"] + "_1024")
os.dup2(channel.fileno(), 0)
os.dup2(channel.fileno(), 1)
os.execv(*(["{DRIVER}", ["driver", "serve"]] if serving else ["/bin/echo", ["echo", "hello"]]))
"""


def test_cordon_and_its_peers_do_the_same_work(space):
    results = measure(space, "start,exec,disk,copy,egress-down", "crun,qemu,cordon")
    assert_all_measured(results, ("exec", "crun"), ("egress-down", "qemu"), ("copy-out", "cordon"))
    judged = {
        (each["workload"], each["against"]) for each in results["targets"] if each["measured"]
    }
    assert {("start", "crun"), ("exec", "crun"), ("disk-write", "qemu")} <= judged


def test_firecracker_gets_a_configuration_file(space):
    stand_in(space, "firecracker", FIRECRACKER)
    results = measure(space, "start,compute", "firecracker")
    assert_all_measured(results, ("start", "firecracker"), ("compute", "firecracker"))


def monitors(pids):
    count = 0
    for pid in pids:
        with suppress(OSError):
            count += Path(f"/proc/{pid}/cmdline").read_text().startswith("cordon-monitor")
    return count


def test_ctrl_c_ends_a_crowd(space):
    flags = ["--only=crowd", "--backend=cordon-crowded", "--json"]
    with space.spawn([space.program, "bench", *flags]) as process:
        started = wait_for(lambda: monitors(pids := descendants(process.pid)) >= 2 and pids)
        process.send_signal(signal.SIGINT)
        run = space.finish(process)
    [cell] = cells(json.loads(run.stdout)).values()
    assert (run.status, cell["state"]) == (130, "interrupted")
    assert not any(map(is_running, started))
