"""The command that a service runs, and the settings that it runs under."""

from cordon_vm.compose.plan import Service
from cordon_vm.compose.values import Value
from cordon_vm.errors import Record
from cordon_vm.process import ServiceOptions

_IDLE = (["sleep", "infinity"], ["tail", "-f", "/dev/null"])
_ULIMITS = """
    as core cpu data fsize locks memlock msgqueue nice nofile nproc rss rtprio rttime sigpending
    stack
"""
# A guest has none of these filters to begin with.
_UNCONFINED = "(?:seccomp|apparmor|systempaths)[=:]unconfined|label[=:]disable"


def command_of(service: Service, image: Record) -> list[str]:
    """As in Docker, an `entrypoint` also drops the image's CMD. Empty if there is none."""
    if service.entrypoint is not None:
        return [*service.entrypoint, *(service.command or ())]
    return [*image["entrypoint"], *(image["cmd"] if service.command is None else service.command)]


def idle_program(words: list[str]) -> str | None:
    """The program of a command that only keeps a container alive."""
    is_script = len(words) == 3 and words[:2] in (["sh", "-c"], ["/bin/sh", "-c"])
    words = words[2].split() if is_script else words
    return words[0] if words in _IDLE else None


def confines(options: ServiceOptions) -> bool:
    """Whether later commands would differ without them."""
    return bool(options.keys() - {"init", "restart", "restarts"})


def _limit(value: Value) -> int:
    return int(value.matching("-1|[0-9]{1,18}", "a whole number, or -1 for no limit")[0])


def _ulimits(written: Value) -> dict[str, list[int]]:
    limits = {}
    for name, value in written.only(*_ULIMITS.split()).items():
        has_both = isinstance(value.raw, dict)
        pair = (value.only("soft", "hard")["soft"], value["hard"]) if has_both else (value, value)
        soft, hard = limits[name] = [_limit(one) for one in pair]
        if hard != -1 and not 0 <= soft <= hard:
            raise value.refuse("`soft` is above `hard`; lower it")
    return limits


def _capabilities(written: Value) -> list[str]:
    form = "(?i)(?:CAP_)?([A-Z_]{1,40})", "a capability, like NET_RAW"
    return [one.matching(*form)[1].upper() for one in written.each()]


def _forbids_new_privileges(written: Value) -> bool:
    forbids = False
    for entry in written.each():
        form = f"{_UNCONFINED}|(no-new-privileges)(?:[=:](.+))?"
        found = entry.matching(
            form, "no-new-privileges or `unconfined`, all that Cordon can honour"
        )
        forbids = Value(found[2], entry.place).flag(True) if found[1] else forbids
    return forbids


def options_of(written: Value) -> ServiceOptions:
    options = ServiceOptions()
    if written["init"].flag():
        options["init"] = True
    if written["restart"].optional() not in (None, "no", "false"):
        policies = "always|unless-stopped|(on-failure)(?::([0-9]{1,9}))?"
        found = written["restart"].matching(policies, "a restart policy")
        options["restart"] = "on-failure" if found[1] else "always"
        options["restarts"] = int(found[2] or 0)
    if ulimits := _ulimits(written["ulimits"]):
        options["ulimits"] = ulimits
    dropped, added = _capabilities(written["cap_drop"]), _capabilities(written["cap_add"])
    if not written["privileged"].flag() and dropped:
        options["cap_drop"], options["cap_add"] = dropped, added
    if groups := written["group_add"].texts():
        options["groups"] = groups
    if _forbids_new_privileges(written["security_opt"]):
        options["no_new_privileges"] = True
    pids = written["deploy"]["resources"]["limits"]["pids"] or written["pids_limit"]
    if pids and _limit(pids) > 0:
        options["pids"] = _limit(pids)
    return options
