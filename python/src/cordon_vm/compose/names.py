"""How a service resolves names: `hostname`, `extra_hosts` and `dns`."""

from ipaddress import IPv4Address, IPv4Interface, ip_address
from pathlib import Path
from shlex import quote

from cordon_vm.compose.mounts import HOST_NAME
from cordon_vm.compose.plan import Plan, Service
from cordon_vm.compose.policy import Section, vet
from cordon_vm.compose.values import Value
from cordon_vm.trust import Trust


def _append(lines: list[str], path: str) -> list[str]:
    return [f"printf '%s\\n' '' {' '.join(map(quote, lines))} >>{path}"] if lines else []


def _links(service: Service) -> list[Section]:
    return [section for section in service.sections if section.kind == "link"]


def _open_to_the_host(service: Service, names: list[str], place: str, trust: Trust) -> None:
    """Docker has no route to the host from internal networks, so there is nothing to ask for. A
    name that the service has a rule for is left to that rule."""
    rules = (section for section in service.sections if section.kind == "egress")
    ruled = {host.lower() for rule in rules for host in rule.keys.get("host", ())}
    hosts = [name for name in dict.fromkeys(names) if name not in ruled]
    if hosts and service.docker_gives_internet:
        keys = {"host": hosts, "port": ["any"], "protocol": ["tcp"], "address": ["127.0.0.1"]}
        service.sections.append(vet(Section("egress", "host-gateway", keys), trust, Path(), place))


def _add_extra_hosts(service: Service, written: Value, trust: Trust) -> None:
    if isinstance(written.raw, dict):
        entries = [f"{name}={one}" for name, value in written.items() for one in value.texts()]
    else:
        entries = written.texts()
    lines, of_the_host = [], []
    for entry in entries:
        found = Value(entry, written.place).matching(rf"({HOST_NAME})[=:]\[?(.*?)\]?", "NAME=IP")
        if found[2] == "host-gateway":
            of_the_host.append(found[1].lower())
            continue
        try:
            lines.append(f"{ip_address(found[2])}\t{found[1]}")
        except ValueError:
            raise written.refuse(f"Cordon cannot honour `{entry}`; give an address") from None
    service.setup += _append(lines, "/etc/hosts")
    _open_to_the_host(service, of_the_host, written.place, trust)


def _neighbours(service: Service, plan: Plan) -> dict[IPv4Address, list[str]]:
    """The fixed addresses on its links, its own too, with their names."""
    own = {link.name for link in _links(service)}
    return {
        IPv4Interface(address).ip: [*link.keys["name"], *link.keys["alias"], *link.keys["pool"]]
        for other in plan.services.values()
        for link in _links(other)
        for address in link.keys["address"]
        if link.name in own
    }


def _add_resolvers(service: Service, written: Value, plan: Plan) -> None:
    """No lookup leaves a group, so only a server inside it is asked. The gateway stands in for any
    other, and is asked last."""
    neighbours, servers = _neighbours(service, plan), []
    for entry in written["dns"].each():
        try:
            server = ip_address(entry.text())
        except ValueError:
            raise entry.refuse(f"`{entry.raw}` is not an address") from None
        if server.is_loopback or server in neighbours:
            servers.append(f"nameserver {server}")
        else:
            plan.notes.append(
                f"the `dns` server {server} is not asked, as no lookup leaves a sandbox; "
                "the names of services and of egress rules resolve without it"
            )
    form = rf"\.|({HOST_NAME})\.?", "a domain"
    domains = [
        found[1] for one in written["dns_search"].each() if (found := one.matching(*form))[1]
    ]
    options = [
        one.matching(r"[\w:-]+", "a resolver's option")[0] for one in written["dns_opt"].each()
    ]
    # As in Docker, so that a service's name is tried as it is before any domain is added.
    if domains and not any(option.startswith("ndots:") for option in options):
        options.append("ndots:0")
    lines = [
        " ".join([key, *words])
        for key, words in (("search", domains), ("options", options))
        if words
    ]
    if servers:
        # Docker answers for the services before it asks such a server.
        known = [f"{at}\t{' '.join(names)}" for at, names in neighbours.items()]
        own = {str(IPv4Interface(at).ip) for link in _links(service) for at in link.keys["address"]}
        service.setup += _append([one for one in known if one.split()[0] not in own], "/etc/hosts")
    if first := [*servers, *lines]:
        rest = '"$(cat /etc/resolv.conf 2>/dev/null)"'
        service.setup.append(
            f"printf '%s\\n' {' '.join(map(quote, first))} {rest} >/etc/resolv.conf"
        )


def add_names(service: Service, written: Value, plan: Plan, trust: Trust) -> None:
    """Once every service has its links."""
    if written["hostname"].optional():
        service.machine["hostname"] = [written["hostname"].matching(HOST_NAME, "a host name")[0]]
    _add_extra_hosts(service, written["extra_hosts"], trust)
    _add_resolvers(service, written, plan)
