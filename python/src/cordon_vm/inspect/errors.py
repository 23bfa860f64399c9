"""A sandbox's end, in the type that Inspect expects for it."""

from inspect_ai.util import SandboxUnavailableError

from ..errors import SandboxEnded


class SandboxLost(SandboxEnded, SandboxUnavailableError):
    """A sample's sandbox crashed, was killed, or reached its policy's time limit."""


class TripwireFired(SandboxLost):
    """A tripwire ended a sample's sandbox."""


def lost(ended: SandboxEnded) -> SandboxLost:
    return (TripwireFired if ended.outcome == "tripwire" else SandboxLost)(ended.name, ended.result)
