"""How long `podman run` of `echo` takes, with cordon-oci and with its peers."""

import os
from pathlib import Path

from shared import BUILD, IMAGE, output_of
from speed import ECHO, can_run, compare

ENGINES = BUILD / "tests/engines"
NAME = "example.com/base:1"


def own_podman(folder: Path) -> list[str]:
    """One that shares no settings, images or locks with a Podman that the host may have."""
    settings = folder / "containers.conf"
    settings.write_text(f"""
        [network]
        network_backend = "netavark"
        network_config_dir = "{folder}/networks"
        [engine]
        conmon_path = ["{ENGINES}/conmon"]
        helper_binaries_dir = ["{ENGINES}"]
        cgroup_manager = "cgroupfs"
        events_logger = "none"
        lock_type = "file"
    """)
    os.environ["CONTAINERS_CONF"] = str(settings)
    places = [f"--{place}={folder}/{place}" for place in ("root", "runroot", "tmpdir")]
    return [str(ENGINES / "podman"), "--storage-driver=overlay", *places]


def measure_podman(folder: Path) -> None:
    if not (can_run("runsc") and can_run("crun")):
        return
    if not (ENGINES / "podman").exists():
        raise SystemExit("Podman is missing; run `tests/engines/fetch podman conmon netavark`")
    podman = own_podman(folder)
    output_of("unsquashfs", "-d", f"{folder}/files", str(IMAGE))
    output_of("tar", "-C", f"{folder}/files", "-cf", f"{folder}/image.tar", ".")
    output_of(*podman, "import", f"{folder}/image.tar", NAME)
    runtimes = {"Cordon": str(BUILD / "cordon-oci"), "runsc": "runsc", "crun": "crun"}
    run = ["run", "--rm", "--network=none", NAME, *ECHO]
    compare(
        "`podman run --rm`",
        {name: [*podman, f"--runtime={program}", *run] for name, program in runtimes.items()},
    )
