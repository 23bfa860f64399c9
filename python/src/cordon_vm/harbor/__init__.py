"""Cordon as a Harbor environment: `harbor run --env cordon_vm.harbor:CordonEnvironment`."""

from cordon_vm.harbor.environment import CordonEnvironment, CordonOptions

__all__ = ["CordonEnvironment", "CordonOptions"]
