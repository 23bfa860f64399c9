"""How long `echo` takes, under Cordon and under a peer, in interleaved rounds."""

import json
import os
import shutil
import statistics
import subprocess
import time
from pathlib import Path

from shared import BUILD, CORDON, IMAGE, output_of, sandboxes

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


def kernel_arguments_of_cordon(folder: Path) -> str:
    audit = folder / "first.jsonl"
    output_of(CORDON, "run", "--cold", "--audit", str(audit), "--", "true")
    return str(json.loads(audit.read_text().splitlines()[0])["kernel"]["command_line"])


def qemu_command(kernel_arguments: str, script: str = "echo hello") -> list[str]:
    """QEMU at its leanest: no legacy devices, and the image as a read-only root with no set-up."""
    task = f'root=/dev/vda rootfstype=squashfs init=/bin/sh -c "{script}; exec reboot -nf"'
    options = {
        "-machine": "microvm,acpi=off,pit=off,pic=off,rtc=off,isa-serial=off,x-option-roms=off",
        "-accel": "kvm",
        "-cpu": "host",
        "-m": "512M",
        "-display": "none",
        "-kernel": str(BUILD / "kernel/vmlinux"),
        "-append": f"{kernel_arguments} {task}",
        "-global": "virtio-mmio.force-legacy=false",
        "-chardev": "stdio,id=console",
        "-drive": f"id=root,file={IMAGE},format=raw,if=none,readonly=on",
    }
    devices = [
        "virtio-serial-device,max_ports=1",
        "virtconsole,chardev=console",
        "virtio-blk-device,drive=root",
    ]
    return [
        *("qemu-system-x86_64", "-nodefaults", "-no-user-config", "-no-reboot"),
        *(word for option in options.items() for word in option),
        *(word for device in devices for word in ("-device", device)),
    ]


def measure_cold_start(folder: Path) -> None:
    cordon = [CORDON, "run", "--cold", "--", *ECHO]
    compare(
        "A cold start to exit",
        {"Cordon": cordon, "QEMU microvm": qemu_command(kernel_arguments_of_cordon(folder))},
    )


def make_bundle(runtime: str, folder: Path, arguments: list[str]) -> list[str]:
    """The runtime's own default container, over the files of cordon/base."""
    output_of("unsquashfs", "-d", str(folder / "rootfs"), str(IMAGE))
    output_of(runtime, "spec", "--bundle", str(folder))
    config = json.loads((folder / "config.json").read_text())
    config["process"].update(args=arguments, terminal=False)
    (folder / "config.json").write_text(json.dumps(config))
    return [runtime, "--root", str(folder / "state")]


def measure_template_start(folder: Path) -> None:
    if can_run("runsc"):
        runsc = [*make_bundle("runsc", folder, ECHO), "--network=none"]
        compare(
            "A start from a template to exit",
            {
                "Cordon": [CORDON, "run", "--", *ECHO],
                "runsc": [*runsc, "run", "--bundle", str(folder), folder.name],
            },
        )


def measure_exec(folder: Path) -> None:
    if not can_run("crun"):
        return
    crun = make_bundle("crun", folder, ["sleep", "3600"])
    quiet = subprocess.DEVNULL
    start = [*crun, "run", "--detach", "--bundle", str(folder), folder.name]
    subprocess.run(start, stdin=quiet, stdout=quiet, stderr=quiet, check=True, timeout=300)
    try:
        with sandboxes(1) as [name]:
            compare(
                "An exec",
                {
                    "Cordon": [CORDON, "exec", name, "--", *ECHO],
                    "crun": [*crun, "exec", folder.name, *ECHO],
                },
            )
    finally:
        output_of(*crun, "delete", "--force", folder.name)
