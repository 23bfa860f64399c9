"""A merged compose document into a plan. A key that no table here has is refused by name."""

import math
import os
import re
from graphlib import CycleError, TopologicalSorter

from cordon_vm.compose import env_keys, mounts, networks
from cordon_vm.compose.command import options_of
from cordon_vm.compose.names import add_names
from cordon_vm.compose.plan import Health, Plan, Service
from cordon_vm.compose.policy import NAME, extension_sections
from cordon_vm.compose.replicas import replicas_of
from cordon_vm.compose.sources import source_of
from cordon_vm.compose.values import Value, suggestion, variables_of
from cordon_vm.trust import TaskRefused, Trust

CONDITIONS = ("service_started", "service_healthy", "service_completed_successfully")

_HONOURED = """
    build cap_add cap_drop command container_name cpu_count cpus depends_on deploy dns dns_opt
    dns_search entrypoint env_file environment expose extra_hosts group_add healthcheck hostname
    image init links mem_limit network_mode networks pids_limit platform ports privileged profiles
    pull_policy read_only restart scale security_opt shm_size stdin_open storage_opt sysctls tmpfs
    tty ulimits user volumes working_dir
"""
# A machine of one's own has these already, or they concern only Docker's own bookkeeping.
_WITHOUT_EFFECT = """
    annotations attach cpu_shares labels logging mem_reservation mem_swappiness memswap_limit
    stop_grace_period stop_signal
"""
_TAKEN = (_HONOURED + _WITHOUT_EFFECT).split()
# These are taken with the values that describe a guest as it is.
_ONLY_AS = {"cgroup": "private", "ipc": "private|shareable", "runtime": "runc|crun|runsc|cordon"}


def _unhonoured(written: Value) -> list[str]:
    refusals = []
    for key, value in written.items():
        if key in _ONLY_AS:
            if not all(re.fullmatch(_ONLY_AS[key], text) for text in value.texts()):
                cause = f"Cordon cannot honour `{key}: {', '.join(value.texts())}`"
                refusals.append(value.refuse(cause))
        elif key not in _TAKEN and not key.startswith("x-"):
            hint = suggestion(key, _TAKEN)
            refusals.append(value.refuse(f"Cordon cannot honour `{key}`{hint}"))
    return list(map(str, refusals))


def _health(written: Value) -> Health:
    times = ("interval", "timeout", "start_period")
    written.only("test", "retries", "disable", "start_interval", *times)
    test = written["test"].texts()
    if written["disable"].flag():
        test = ["NONE"]
    elif isinstance(written["test"].raw, str):
        test = ["CMD-SHELL", *test]
    elif test and test[0] != "NONE" and (test[0] not in ("CMD", "CMD-SHELL") or len(test) < 2):
        raise written["test"].refuse("write CMD or CMD-SHELL and a command, or NONE")
    interval, timeout, start = (written[key].duration() if written[key] else None for key in times)
    retries = written["retries"].count() if written["retries"] else None
    return Health(tuple(test) or None, interval, timeout, start, retries)


def default_size() -> tuple[int, int]:
    """Memory and CPUs for a service with no limit, to which Docker would give the whole host."""
    memory, cpus = (
        Value(os.environ.get(name) or default, name)
        for name, default in (("CORDON_TASK_MEMORY", "2g"), ("CORDON_TASK_CPUS", "1"))
    )
    return memory.size(), cpus.count()


def _size(written: Value) -> tuple[int, int]:
    deploy = written["deploy"].only("resources", "mode", "replicas", "labels")
    if deploy["mode"]:
        deploy["mode"].choice("replicated")
    limits = deploy["resources"].only("limits", "reservations")["limits"]
    limits.only("cpus", "memory", "pids")
    reserved = deploy["resources"]["reservations"].only("cpus", "memory")

    def first(values: list[float]) -> float:
        return next(filter(None, values), 0)

    memory = first([one.size() for one in (limits["memory"], written["mem_limit"]) if one])
    counts = (limits["cpus"], written["cpus"], written["cpu_count"])
    cpus = first([one.number() for one in counts if one])
    least_memory = [one.size() for one in (reserved["memory"], written["mem_reservation"]) if one]
    least_cpus = [one.number() for one in reserved["cpus"].each()]
    usual_memory, usual_cpus = default_size()
    return (
        max(int(memory or max([usual_memory, *least_memory])), 64 << 20),
        math.ceil(cpus or max([usual_cpus, *least_cpus])),
    )


def _dependencies(written: Value, replicas: dict[str, list[str]]) -> dict[str, str]:
    conditions = {link.partition(":")[0]: CONDITIONS[0] for link in written["links"].texts()}
    for name, entry in written["depends_on"].items():
        condition = entry.only("condition", "required", "restart")["condition"]
        if entry["required"].flag(True) or name in replicas:
            conditions[name] = condition.choice(*CONDITIONS) if condition else CONDITIONS[0]
    for name in conditions.keys() - replicas.keys():
        raise written["depends_on"].refuse(f"there is no service `{name}`")
    return {one: condition for name, condition in conditions.items() for one in replicas[name]}


def _service(name: str, services: Value, replicas: dict[str, list[str]], trust: Trust) -> Service:
    written = services[name]
    if not re.fullmatch(NAME, name):
        raise written.refuse("name it with up to 64 letters, digits, dots, dashes and underscores")
    service = Service(
        name,
        source_of(written, services, trust),
        *_size(written),
        entrypoint=written["entrypoint"].words(),
        command=written["command"].words(),
        env=variables_of(written["env_file"], written["environment"]),
        user=written["user"].optional(),
        workdir=written["working_dir"].optional() and written["working_dir"].guest_path(),
        health=_health(written["healthcheck"]),
        # Either keeps a shell waiting for input, and with it all that its entry point has started.
        tty=written["tty"].flag() or written["stdin_open"].flag(),
        options=options_of(written),
        depends_on=_dependencies(written, replicas),
    )
    if disk := written["storage_opt"].only("size")["size"]:
        service.machine["disk"] = [f"{disk.size() >> 20}M"]
    for section in extension_sections(written["x-cordon"]):
        if section.kind == "machine":
            service.machine |= section.keys
        else:
            service.sections.append(section)
    networks.add_exposes(service, written)
    return service


def _default_name(services: Value) -> str:
    marked = [name for name, written in services.items() if written["x-default"].flag()]
    if len(marked) > 1:
        raise services.refuse(f"{' and '.join(marked)} all have `x-default`; keep one")
    names = list(services.mapping())
    if not marked and "default" not in names and len(names) > 1:
        raise services.refuse("name one service `default`, or give it `x-default: true`")
    return marked[0] if marked else "default" if "default" in names else names[0]


def make_plan(merged: object, origin: str, trust: Trust, default: str | None = None) -> Plan:
    document = Value(merged, f"{origin}:")
    active = {
        name: one.raw for name, one in document["services"].items() if not one["profiles"].raw
    }
    written = Value(active, document["services"].place)
    replicas = replicas_of(written)
    if refusals := [line for _, one in written.items() for line in _unhonoured(one)]:
        raise TaskRefused("\n".join(refusals))
    default = default or _default_name(written)
    if replicas.get(default) == []:
        raise written[default].refuse("the default service needs a replica; give it one")

    originals = {one: name for name, each in replicas.items() for one in each}
    services = {one: active[name] for one, name in originals.items()}
    document = Value(document.mapping() | {"services": services}, document.place)
    written = document["services"]
    names = dict.fromkeys([default, *services])
    plan = Plan(origin, {name: _service(name, written, replicas, trust) for name in names})
    networks.add_links(plan.services, document, originals)
    sharing = mounts.sharing_of(document, plan.folders, trust)
    for name, service in plan.services.items():
        add_names(service, written[name], plan, trust)
        mounts.add_sysctls(service, written[name])
        mounts.add_mounts(service, written[name], sharing)
        service.policy("image")
        if written[name]["ports"].raw:
            plan.notes.append(
                f"the `ports` of {name} are not published on the host; `cordon forward` does that"
            )
        inputs = (one for one in service.sections if mounts.holds_tasks_files(one))
        allowed = [pattern for section in inputs for pattern in section.keys.get("allow", ())]
        env_keys.ask_about_files([*allowed, *getattr(service.source, "allow", ())], trust)
    try:
        TopologicalSorter({name: one.depends_on for name, one in plan.services.items()}).prepare()
    except CycleError as error:
        raise written.refuse(f"`depends_on` goes in a circle: {', '.join(error.args[1])}") from None
    return plan
