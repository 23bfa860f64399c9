"""The command that a service runs."""

from cordon_vm.compose.plan import Service
from cordon_vm.errors import Record

# These only keep a container alive, which a sandbox does not need.
_IDLE = (["sleep", "infinity"], ["tail", "-f", "/dev/null"])

# In the guest, so that it holds for a sandbox that outlives this process. -1 left is no limit.
_RESTARTER = """
when=$1 left=$2; shift 2
while :; do
    "$@"; status=$?
    [ "$when" = on-failure ] && [ "$status" = 0 ] && exit
    [ "$left" = 0 ] && exit "$status"
    left=$((left - 1)); sleep 1
done
"""


def command_of(service: Service, image: Record) -> list[str]:
    """As in Docker, an `entrypoint` also drops the image's CMD. Empty if there is nothing to do."""
    if service.entrypoint is not None:
        words = [*service.entrypoint, *(service.command or ())]
    else:
        words = [
            *image["entrypoint"],
            *(image["cmd"] if service.command is None else service.command),
        ]
    is_script = len(words) == 3 and words[:2] in (["sh", "-c"], ["/bin/sh", "-c"])
    return [] if (words[2].split() if is_script else words) in _IDLE else words


def restarting(words: list[str], policy: str) -> list[str]:
    when, _, limit = policy.partition(":")
    return ["/bin/sh", "-c", _RESTARTER, "restart", when, str(int(limit or 0) or -1), *words]
