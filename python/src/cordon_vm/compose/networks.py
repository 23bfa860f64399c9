"""Compose's networks as links. No network gives the internet: only an `[egress]` section does."""

import re
from collections import Counter

from cordon_vm.compose.mounts import HOST_NAME
from cordon_vm.compose.plan import Service
from cordon_vm.compose.policy import NAME, Section
from cordon_vm.compose.subnets import addresses_on
from cordon_vm.compose.values import Value


def _joined(written: Value) -> dict[str, Value]:
    if not written["network_mode"].optional():
        return dict(written["networks"].items()) or {"default": written["networks"]["default"]}
    if written["networks"].mapping():
        raise written["network_mode"].refuse("this cannot go with `networks`; keep one")
    written["network_mode"].choice("none", "bridge", "default")
    return {}


def _is_internal(networks: Value, name: str, user: Value) -> bool:
    if name != "default" and name not in networks.mapping():
        raise user.refuse(f"the network `{name}` is not under the top-level `networks`")
    network = networks[name].only(
        "driver", "internal", "name", "labels", "attachable", "external", "enable_ipv6", "ipam"
    )
    if network["driver"]:
        network["driver"].choice("bridge")
    for key in ("external", "enable_ipv6"):
        if isinstance(network[key].raw, dict) or network[key].flag():
            raise network[key].refuse(f"Cordon cannot honour `{key}`")
    return network["internal"].flag()


def _names(name: str, original: str, document: Value, joining: Value) -> list[str]:
    written = document["services"][name]
    names = [name, original, written["container_name"].optional(), written["hostname"].optional()]
    names += joining.only("aliases", "priority", "ipv4_address")["aliases"].texts()
    for _, other in document["services"].items():
        pairs = (link.partition(":") for link in other["links"].texts())
        names += [alias for target, _, alias in pairs if target == original]
    unique = dict.fromkeys(one.lower() for one in names if one and one.lower() != "localhost")
    return [Value(one, joining.place).matching(HOST_NAME, "a host name")[0] for one in unique]


def _link(network: str, names: list[str], pools: set[str]) -> Section:
    """A name that several services have resolves to them all, and each still needs its own."""
    own = [name for name in names if name not in pools]
    first, *aliases = [f"{names[0]}-1", *own] if names[0] in pools else own
    shared = [name for name in names if name in pools]
    return Section("link", network, {"name": [first], "alias": aliases, "pool": shared})


def add_links(services: dict[str, Service], document: Value, originals: dict[str, str]) -> None:
    """A network with one member makes no link, so that its machine needs no network device, unless
    that has a fixed address. `originals` has the service that each is a replica of."""
    members: dict[str, dict[str, Value]] = {}
    names = {}
    for name, written in document["services"].items():
        service = services[name]
        mode = written["network_mode"].optional()
        if mode == "none" and service.has_egress:
            raise written["network_mode"].refuse("`none` cannot go with egress; keep one")
        service.docker_gives_internet = mode not in (None, "none")
        for network, joining in _joined(written).items():
            members.setdefault(network, {})[name] = joining
            names[name, network] = _names(name, originals[name], document, joining)
            service.docker_gives_internet |= not _is_internal(
                document["networks"], network, written["networks"]
            )
    held = {(name, one) for (name, _), each in names.items() for one in each}
    pools = {one for one, count in Counter(one for _, one in held).items() if count > 1}
    for network, joinings in members.items():
        if not re.fullmatch(NAME, network):
            raise document["networks"][network].refuse("this is not a network's name")
        addresses = addresses_on(document["networks"][network], joinings)
        for name, joining in joinings.items():
            if len(joinings) > 1 or joining["ipv4_address"]:
                link = _link(network, names[name, network] or [f"{name}-1"], pools)
                link.keys["address"] = [str(addresses[name])] if addresses else []
                services[name].sections.append(link)


def _guest_ports(entry: Value) -> range:
    """The TCP ports of an entry of `expose` or `ports`."""
    if isinstance(entry.raw, dict):
        entry.only("target", "published", "host_ip", "protocol", "app_protocol", "mode", "name")
        protocol = entry["protocol"].optional() or "tcp"
        entry = Value(f"{entry['target'].text()}/{protocol}", entry.place)
    found = entry.matching(r"(?:.*:)?([0-9]{1,5})(?:-([0-9]{1,5}))?(?:/(tcp|udp))?", "a port")
    first, last = int(found[1]), int(found[2] or found[1])
    if not 0 < first <= last < 65536:
        raise entry.refuse(f"`{entry.raw}` is not a port from 1 to 65535")
    return range(0) if found[3] == "udp" else range(first, last + 1)


def add_exposes(service: Service, written: Value) -> None:
    """Peers reach every port anyway, so a wide range loses only `cordon forward`."""
    ranges = [_guest_ports(entry) for key in ("expose", "ports") for entry in written[key].each()]
    service.ports = list(dict.fromkeys(port for ports in ranges for port in ports[:64]))[:64]
    service.sections += [Section("expose", str(n), {"port": [str(n)]}) for n in service.ports]
