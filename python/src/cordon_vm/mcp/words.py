"""What a model is told of its sandbox. None of it names a path on the host, or a canary."""

from cordon_vm.errors import Record

OUTPUT_MAX = 30_000
_NEWS_MAX = 10
_ADVICE = (
    "The operator's policy decides this, and nothing in the sandbox can change it. Do not retry or "
    "look for another way out. Go on without it, or tell the user what you need. The tool "
    "`describe_sandbox` lists what is allowed."
)


class Clipped:
    """The start and the end of an output."""

    def __init__(self) -> None:
        self._start, self._end, self._total = b"", b"", 0

    def add(self, data: bytes) -> None:
        room = OUTPUT_MAX // 2 - len(self._start)
        self._start += data[:room]
        self._end = (self._end + data[room:])[-OUTPUT_MAX // 2 :]
        self._total += len(data)

    def __str__(self) -> str:
        cut = self._total - len(self._start) - len(self._end)
        note = f"\n[{cut} bytes are left out here. To see them, send the output to a file.]\n"
        return (self._start + note.encode() * bool(cut) + self._end).decode(errors="replace")


def _sentence(record: Record) -> str | None:
    host = record.get("host") or "an IP address"
    if record["event"] == "attempt":
        return f"Cordon denied a connection to {host}, because this sandbox has no network."
    if record["event"] == "denied":
        return f"Cordon denied a connection to {host}: {record['reason']}."
    if record["event"] == "tripwire":
        rules = [action[6:] for action in record["do"] if action.startswith("close:")]
        closed = f" The rule {', '.join(rules)} is now closed for good." if rules else ""
        return f"A tripwire fired, because {record['reason']}.{closed}"
    return None


def news(records: list[Record]) -> str:
    sentences = list(dict.fromkeys(filter(None, map(_sentence, records))))
    more = ["There were more."] * (len(sentences) > _NEWS_MAX)
    return "\n".join([*sentences[-_NEWS_MAX:], *more, _ADVICE]) if sentences else ""


def ending(result: Record) -> str:
    cause = {
        "tripwire": "a tripwire stopped it",
        "timeout": "it reached its time limit",
        "guest_crash": "its kernel crashed",
        "out_of_memory": "it ran out of memory",
    }.get(result["outcome"], "it was stopped")
    return (
        f"The sandbox has ended, because {cause}. No tool can bring it back. Stop, and tell the "
        "user what you were doing."
    )


def _rule(rule: Record, is_closed: bool) -> str:
    hosts = ", ".join(rule["hosts"] + ["any public host"] * rule["public"])
    ports = rule["ports"] if isinstance(rule["ports"], list) else []
    parts = [f"{hosts}, on port {', '.join(map(str, ports)) or 'any'}"]
    parts += [f"only {', '.join(rule['methods'])}"] * bool(rule["methods"])
    parts += [f"only under {', '.join(rule['prefixes'])}"] * bool(rule["prefixes"])
    parts += ["for cloning with git"] * rule["git_clone"]
    parts += [f"sending at most {rule['send']} bytes"] * bool(rule["send"])
    return f"- {rule['name']}: {'; '.join(parts)}{' (closed)' * is_closed}"


def reach(start: Record, closed: set[str]) -> str:
    machine, rules = start["machine"], start["egress"]
    lines = [
        f"This is a Linux virtual machine with the image {start['image']['name']}, "
        f"{machine['cpus']} CPUs and {machine['memory'] >> 20} MiB of memory.",
        "It can reach only these hosts:" if rules else "It has no network.",
        *(_rule(rule, rule["name"] in closed) for rule in rules),
        *(
            f"${secret['name']} is a placeholder. Send it under the rule {secret['egress']}, and "
            "Cordon puts the real key in its place. Send it nowhere else."
            for secret in start["secrets"]
        ),
        *(f"{each['path']} is a copy of the user's `{each['name']}`." for each in start["inputs"]),
        *(
            f"The user gets what you leave in {each['path']}."
            if each["path"]
            else f"The user gets your changes to `{each['changes']}`, as a patch."
            for each in start["outputs"]
        ),
        "Everything else is thrown away when the session ends.",
    ]
    if limit := start["limits"]["time_ms"]:
        lines.append(f"It ends {limit // 1000} seconds after it started.")
    return "\n".join(lines)
