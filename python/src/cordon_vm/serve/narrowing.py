"""A caller's wishes for the network. They can close rules of the policy, and can add none."""

from contextlib import suppress
from ipaddress import IPv4Network

from pydantic import Field

from cordon_vm.errors import Record

from .wire import Asked, Refusal

EVERYWHERE = "0.0.0.0/0"


class Network(Asked):
    allow_out: list[str] = []
    deny_out: list[str] = []
    allow_internet_access: bool = Field(default=True, alias="allow_internet_access")
    allow_public_traffic: bool = False
    """No port of a sandbox is public, whatever this says."""


def _covers(wide: str, narrow: str) -> bool:
    with suppress(ValueError):
        return IPv4Network(narrow, strict=False).subnet_of(IPv4Network(wide, strict=False))
    wide, narrow = wide.lower().rstrip("."), narrow.lower().rstrip(".")
    return wide in (narrow, "*", EVERYWHERE) or (
        wide.startswith("*.") and narrow.endswith(wide[1:])
    )


def rules_kept(rules: list[Record], wish: Network) -> set[str]:
    """A rule is open or closed as a whole, so a wish for a part of one is refused."""
    if wish.allow_internet_access and not wish.deny_out:
        return {rule["name"] for rule in rules}
    if rules and wish.allow_internet_access and EVERYWHERE not in wish.deny_out:
        raise Refusal(400, f"Cordon supports `denyOut` only with {EVERYWHERE}; use `allowOut`")
    kept = set()
    for rule in rules:
        hosts = rule["hosts"] + ["*"] * rule["public"]
        covered = [any(_covers(entry, host) for entry in wish.allow_out) for host in hosts]
        if all(covered):
            kept.add(rule["name"])
        elif any(covered) or any(_covers(host, one) for host in hosts for one in wish.allow_out):
            raise Refusal(
                400,
                f"`allowOut` has only a part of [egress {rule['name']}]; list all of that rule's "
                "hosts, or ask the operator to split it",
            )
    return kept
