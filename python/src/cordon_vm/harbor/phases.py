"""Harbor's network policies, one for each phase, as rules that are declared once and then switched.

The most specific rule decides even when it is closed. So a host cannot have a rule for each phase:
hosts share a rule when the same phases take them in, and a phase opens every rule that it takes in.
"""

from collections.abc import Mapping, Sequence
from ipaddress import IPv4Network

from harbor.models.task.config import NetworkMode, NetworkPolicy

from cordon_vm.compose.policy import Section
from cordon_vm.errors import CordonError

PUBLIC = "*"
_HOSTS_PER_RULE = 256


def entries_of(policy: NetworkPolicy) -> list[str]:
    return [PUBLIC] if policy.network_mode == NetworkMode.PUBLIC else list(policy.allowed_hosts)


def _range(entry: str) -> IPv4Network | None:
    try:
        return IPv4Network(entry)
    except ValueError:
        return None


def _takes_in(wide: str, entry: str) -> bool:
    """As one rule would. No range reaches the host itself, and `public` nothing that is special."""
    outer, inner = _range(wide), _range(entry)
    if inner is None:
        return wide in (entry, PUBLIC) or (wide.startswith("*.") and entry.endswith(wide[1:]))
    if outer is None:
        return wide == PUBLIC and inner.is_global
    if inner.is_global:
        return inner.subnet_of(outer)
    is_the_hosts = inner.is_loopback or inner.is_link_local
    return inner == outer or (inner.subnet_of(outer) and not outer.is_global and not is_the_hosts)


def _allows(policy: NetworkPolicy, entry: str) -> bool:
    return any(_takes_in(wide, entry) for wide in entries_of(policy))


def _canonical(entry: str) -> str:
    return entry.removesuffix("/32")


class Phases:
    """`addresses` gives the person's own server for some of the hosts, and allows none."""

    def __init__(self, policies: Sequence[NetworkPolicy], addresses: Mapping[str, str]) -> None:
        alike: dict[object, list[str]] = {}
        entries = [entry for policy in policies for entry in entries_of(policy)]
        entries += [host for host in addresses if any(_allows(one, host) for one in policies)]
        for entry in dict.fromkeys(map(_canonical, entries)):
            allowing = tuple(_allows(policy, entry) for policy in policies)
            alike.setdefault((entry == PUBLIC, addresses.get(entry), allowing), []).append(entry)
        self._addresses = addresses
        self._rules: dict[str, list[str]] = {}
        if [PUBLIC] in alike.values():
            self._rules["public"] = [PUBLIC]
        chunks = (
            hosts[at : at + _HOSTS_PER_RULE]
            for hosts in alike.values()
            for at in range(0, len(hosts), _HOSTS_PER_RULE)
            if hosts != [PUBLIC]
        )
        self._rules |= {f"allowed-{number}": hosts for number, hosts in enumerate(chunks, 1)}

    def states(self, policy: NetworkPolicy) -> dict[str, bool]:
        """Whether each rule is open under a policy."""
        states = {
            name: all(_allows(policy, host) for host in hosts)
            for name, hosts in self._rules.items()
        }
        given = {host for name, hosts in self._rules.items() if states[name] for host in hosts}
        if missing := set(map(_canonical, entries_of(policy))) - given:
            raise CordonError(
                f"no rule of this sandbox is for just {', '.join(sorted(missing))}, and none can "
                "be added once it has started; give the policy in `phase_network_policies`"
            )
        return states

    def sections(self, first: NetworkPolicy) -> list[Section]:
        sections = []
        for name, is_open in self.states(first).items():
            hosts = self._rules[name]
            keys = {"public": ["yes"]} if hosts == [PUBLIC] else {"host": hosts}
            keys |= {"port": ["any"], "start": ["open" if is_open else "closed"]}
            # task.toml has no way to say this, and its wildcards need the person's trust anyway.
            if any(host.startswith("*.") for host in hosts):
                keys["anyone"] = ["yes"]
            if hosts[0] in self._addresses:
                keys["address"] = [self._addresses[hosts[0]]]
            sections.append(Section("egress", name, keys))
        return sections
