"""The addresses of a network that has an `ipam` subnet."""

from collections.abc import Callable
from ipaddress import IPv4Address, IPv4Interface, IPv4Network
from typing import TypeVar

from cordon_vm.compose.values import Value

_Parsed = TypeVar("_Parsed")


def _parse(value: Value, kind: Callable[[str], _Parsed], example: str) -> _Parsed:
    try:
        return kind(value.text())
    except ValueError:
        raise value.refuse(f"`{value.raw}` is not like {example}") from None


def _address(value: Value) -> IPv4Address:
    return _parse(value, IPv4Address, "172.20.0.5")


def _range(value: Value) -> IPv4Network:
    return _parse(value, lambda text: IPv4Network(text, strict=False), "172.20.0.0/24")


def _config(ipam: Value) -> Value | None:
    if ipam.only("driver", "config")["driver"]:
        ipam["driver"].choice("default")
    # Docker uses an IPv6 subnet only with `enable_ipv6`.
    configs = [one for one in ipam["config"].each() if ":" not in one["subnet"].text()]
    if len(configs) > 1:
        raise ipam["config"].refuse("Cordon cannot honour several subnets; keep one")
    return configs[0].only("subnet", "ip_range", "gateway", "aux_addresses") if configs else None


def addresses_on(network: Value, joinings: dict[str, Value]) -> dict[str, IPv4Interface]:
    """Each member's `ipv4_address`, or else the first that is free. None without a subnet."""
    asked = {name: one["ipv4_address"] for name, one in joinings.items() if one["ipv4_address"]}
    if not (config := _config(network["ipam"])):
        for value in asked.values():
            raise value.refuse("its network has no subnet; give that one under `ipam.config`")
        return {}
    subnet = _range(config["subnet"])
    if not 8 <= subnet.prefixlen <= 30:
        raise config["subnet"].refuse("give a subnet from /8 to /30")
    taken = {subnet[0], subnet[-1], _address(config["gateway"]) if config["gateway"] else subnet[1]}
    taken |= {_address(one) for _, one in config["aux_addresses"].items()}
    given = {}
    for name, value in asked.items():
        given[name] = _address(value)
        if given[name] not in subnet:
            raise value.refuse(f"{given[name]} is not in its network's subnet, {subnet}")
        if given[name] in taken:
            raise value.refuse(f"{given[name]} is reserved, or another service's; choose another")
        taken.add(given[name])
    pool = _range(config["ip_range"]) if config["ip_range"] else subnet
    if not pool.subnet_of(subnet):
        raise config["ip_range"].refuse(f"{pool} is not in the subnet, {subnet}")
    free = (one for one in pool if one not in taken)
    given |= dict(zip([name for name in joinings if name not in given], free, strict=False))
    if len(given) < len(joinings):
        raise config.refuse(f"{pool} has too few addresses for {len(joinings)} services")
    return {name: IPv4Interface((one, subnet.prefixlen)) for name, one in given.items()}
