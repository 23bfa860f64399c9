"""What a task was kept from reaching. That may be why it scored nothing, so it is said aloud."""

from cordon_vm.compose import Project
from cordon_vm.errors import Record
from cordon_vm.program import logger
from cordon_vm.trust import visible

_HOSTS_SHOWN = 10
# For the rest, no open rule has the host, and the remedy is one.
_CAUSES = {"lookup": "", "undeclared": "", "closed": " (its rule was closed)"}


def _described(record: Record) -> str | None:
    host = record.get("host")
    if record["event"] not in ("denied", "attempt"):
        return None
    if record["event"] == "attempt":
        return host or "an IP address"
    cause = _CAUSES.get(record["denial"], f" ({record['reason']})")
    return f"{host or 'an IP address'}{cause}"


async def warn(project: Project, whose: str, remedy: str) -> None:
    hosts: dict[str, None] = {}
    for member in project.members.values():
        async for record in member.sandbox.audit_events():
            if described := _described(record):
                hosts[described] = None
            if len(hosts) > _HOSTS_SHOWN:
                break
    if hosts:
        shown = ", ".join([*hosts][:_HOSTS_SHOWN]) + " and more" * (len(hosts) > _HOSTS_SHOWN)
        logger.warning(
            "%s was denied the network when it tried %s, which may have lowered its score. %s "
            "Its audit log is %s",
            visible(whose),
            visible(shown),
            remedy,
            member.sandbox.audit_log,
        )
