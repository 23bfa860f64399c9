"""The sandbox provider `cordon`, for Inspect AI. docs/inspect.md is the manual."""

from .environment import CordonSandboxEnvironment
from .errors import SandboxLost, TripwireFired

__all__ = ["CordonSandboxEnvironment", "SandboxLost", "TripwireFired"]
