"""How long `podman run` of `echo` takes, with cordon-oci and with its peers."""

import os
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from shared import BUILD, IMAGE, output_of

ENGINES = BUILD / "tests/engines"
NAME = "example.com/base:1"
ROUNDS = 21
ECHO = ["echo", "hello"]


def timed(command: list[str]) -> float:
    start = time.monotonic()
    printed = output_of(*command)
    seconds = time.monotonic() - start
    if "hello" not in printed:
        raise SystemExit(f"{command[0]} did not print hello: {printed!r}")
    return seconds


def compare(title: str, commands: dict[str, list[str]]) -> None:
    print(f"{title}, {ROUNDS} interleaved rounds after a warm-up:")
    rounds = [list(map(timed, commands.values())) for _ in range(1 + ROUNDS)][1:]
    medians = []
    for name, times in zip(commands, zip(*rounds, strict=True), strict=True):
        medians.append(statistics.median(times))
        ratio = f"; Cordon takes {medians[0] / medians[-1]:.2f} of that" if medians[1:] else ""
        spread = f"from {min(times) * 1000:.0f} to {max(times) * 1000:.0f}"
        print(f"  {name}: median {medians[-1] * 1000:.0f} ms ({spread}){ratio}")


def can_run(peer: str) -> bool:
    if not shutil.which(peer) or os.geteuid() != 0:
        print(f"{peer} is not measured: that needs root, and its package.")
        return False
    return True


def own_podman(folder: Path, short_folder: str) -> list[str]:
    """One that shares no settings, images or locks with a Podman that the host may have."""
    path, home = os.environ["PATH"], os.environ["CORDON_HOME"]
    settings = folder / "containers.conf"
    settings.write_text(f"""
        [network]
        network_backend = "netavark"
        network_config_dir = "{folder}/networks"
        [engine]
        conmon_path = ["{ENGINES}/conmon"]
        conmon_env_vars = ["PATH={path}", "CORDON_HOME={home}"]
        helper_binaries_dir = ["{ENGINES}"]
        cgroup_manager = "cgroupfs"
        events_logger = "none"
        lock_type = "file"
    """)
    os.environ["CONTAINERS_CONF"] = str(settings)
    places = [f"--root={folder}/root", f"--tmpdir={folder}/tmp", f"--runroot={short_folder}"]
    storage = ["--storage-driver=overlay", "--storage-opt=overlay.skip_mount_home=true"]
    return [str(ENGINES / "podman"), *storage, *places]


def measure_podman(folder: Path) -> None:
    if not (can_run("runsc") and can_run("crun")):
        return
    if not (ENGINES / "podman").exists():
        raise SystemExit("Podman is missing; run `tests/engines/fetch podman conmon netavark`")
    output_of("unsquashfs", "-d", f"{folder}/files", str(IMAGE))
    output_of("tar", "-C", f"{folder}/files", "-cf", f"{folder}/image.tar", ".")
    runtimes = {
        "Cordon": [f"--runtime={BUILD}/cordon-oci"],
        "runsc": ["--runtime=runsc", "--runtime-flag=network=none"],
        "crun": ["--runtime=crun"],
    }
    run = ["run", "--rm", "--network=none", NAME, *ECHO]
    # Podman takes no more than 50 characters for this one.
    with tempfile.TemporaryDirectory(dir="/run") as short_folder:
        podman = own_podman(folder, short_folder)
        output_of(*podman, "import", f"{folder}/image.tar", NAME)
        compare(
            "`podman run --rm`",
            {name: [*podman, *chosen, *run] for name, chosen in runtimes.items()},
        )
