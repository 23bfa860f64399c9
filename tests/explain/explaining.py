"""Runs `cordon explain` on policies that are given as text."""

import json


def files_of(space, policies):
    return [space.write(f"{name}.ini", text).name for name, text in policies.items()]


def explain(space, *flags, **policies):
    return space.cordon("explain", *flags, *files_of(space, policies))


def explained(space, *flags, **policies):
    return json.loads(explain(space, "--json", *flags, **policies).ok().out)


def subjects(space, id, *flags, **policies):
    warnings = explained(space, *flags, **policies)["warnings"]
    return sorted(warning["subject"] for warning in warnings if warning["id"] == id)


def section(header, *lines):
    return "\n".join([f"[{header}]", *lines, ""])
