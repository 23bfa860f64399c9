"""A task's compose file, Dockerfile or policy as a group of sandboxes: `load`, then `up`."""

from cordon_vm.compose.loading import CONFIG_FILES, load
from cordon_vm.compose.member import Member, ServiceFailed
from cordon_vm.compose.plan import Plan, Service
from cordon_vm.compose.project import Project, prepare, up

__all__ = [
    "CONFIG_FILES",
    "Member",
    "Plan",
    "Project",
    "Service",
    "ServiceFailed",
    "load",
    "prepare",
    "up",
]
