"""A service with `scale` or `deploy.replicas` as that many services."""

from cordon_vm.compose.values import Value

SANDBOXES_MAX = 64


def _count(written: Value) -> int:
    counts = {one.count() for one in (written["scale"], written["deploy"]["replicas"]) if one}
    if len(counts) > 1:
        raise written["scale"].refuse("this differs from `deploy.replicas`; keep one")
    count = next(iter(counts), 1)
    if count > 1 and written["container_name"]:
        raise written["container_name"].refuse("several replicas cannot share this; remove it")
    return count


def replicas_of(services: Value) -> dict[str, list[str]]:
    """The sandboxes of each service: the first has its name, and the others NAME-2 and so on."""
    counts = {name: _count(written) for name, written in services.items()}
    if not 0 < sum(counts.values()) <= SANDBOXES_MAX:
        raise services.refuse(f"there must be from 1 to {SANDBOXES_MAX} services, replicas counted")
    replicas = {}
    for name, count in counts.items():
        others = [f"{name}-{number}" for number in range(2, count + 1)]
        for taken in counts.keys() & others:
            raise services[taken].refuse(f"a replica of {name} has this name; choose another")
        replicas[name] = [name, *others][:count]
    return replicas
