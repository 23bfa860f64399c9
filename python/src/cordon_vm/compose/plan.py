"""A task's sandboxes, checked and ready to start."""

from dataclasses import dataclass, field
from pathlib import Path

from cordon_vm.compose.folders import Folders, settled
from cordon_vm.compose.policy import Section, render
from cordon_vm.images import Source
from cordon_vm.process import ServiceOptions


def _settled(section: Section, own_folder: Path | None) -> Section:
    if section.kind != "share":
        return section
    source = settled(Path(section.keys["from"][0]), own_folder)
    return Section(section.kind, section.name, {**section.keys, "from": [str(source)]})


@dataclass(frozen=True)
class Health:
    """Times are in seconds. None leaves a field to the image, and then to Docker's default."""

    test: tuple[str, ...] | None = None
    interval: float | None = None
    timeout: float | None = None
    start_period: float | None = None
    retries: int | None = None


@dataclass
class Service:
    name: str
    source: Source
    memory: int
    cpus: int = 1
    entrypoint: tuple[str, ...] | None = None
    command: tuple[str, ...] | None = None
    env: dict[str, str] = field(default_factory=dict)
    user: str | None = None
    workdir: str | None = None
    health: Health = Health()
    tty: bool = False
    options: ServiceOptions = field(default_factory=ServiceOptions)
    depends_on: dict[str, str] = field(default_factory=dict)
    """The condition that each of those services must meet."""
    ports: list[int] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    setup: list[str] = field(default_factory=list)
    """Lines of shell, for root to run in the guest before anything else."""
    fork_setup: list[str] = field(default_factory=list)
    """Likewise, in a fork of it."""
    lost_in_fork: list[str] = field(default_factory=list)
    """The targets of the mounts that a fork could not keep."""
    machine: dict[str, list[str]] = field(default_factory=dict)
    sections: list[Section] = field(default_factory=list)
    policy_file: Path | None = None
    """The task's own policy, in place of a generated one."""
    docker_gives_internet: bool = False

    def policy(self, image: str, own_folder: Path | None = None) -> str:
        size = {"cpus": [str(self.cpus)], "memory": [f"{self.memory >> 20}M"]}
        machine = Section("machine", None, {"image": [image], **size, **self.machine})
        return render([machine, *(_settled(section, own_folder) for section in self.sections)])

    @property
    def has_egress(self) -> bool:
        return any(section.kind == "egress" for section in self.sections)


@dataclass
class Plan:
    origin: str
    """The file that it came from, for messages."""
    services: dict[str, Service]
    """The default one is first."""
    notes: list[str] = field(default_factory=list)
    """Where it differs from Docker, to be said once."""
    folders: Folders = field(default_factory=Folders)

    @property
    def memory(self) -> int:
        return sum(service.memory for service in self.services.values())
