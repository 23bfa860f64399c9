"""A task's own policy. Cordon reads it, so that what is vetted is what it would enforce."""

import json
import subprocess
from pathlib import Path

from cordon_vm.compose import env_keys
from cordon_vm.compose.plan import Plan, Service
from cordon_vm.errors import Record
from cordon_vm.images import Reference
from cordon_vm.program import Program, own_words
from cordon_vm.trust import TaskRefused, Trust, read_file


def _explain(path: Path) -> Record:
    read_file(path)
    program = Program()
    words = [program.path, "explain", "--json", "--no-scan", str(path)]
    done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, env=program.env)
    if done.returncode != 0:
        raise TaskRefused(own_words(done.stderr))
    listing: Record = json.loads(done.stdout)["sandboxes"][0]
    return listing


def _is_limited(rule: Record) -> bool:
    return bool(rule["methods"] or rule["prefixes"] or rule["git_clone"])


def _rule_text(rule: Record) -> str:
    entries = [f"host = {host}" for host in rule["hosts"]] or ["public = yes"]
    entries += [f"port = {one}" for one in (["any"] if rule["ports"] == "any" else rule["ports"])]
    entries += ["anyone = yes"] * (rule["anyone"] and not rule["public"])
    if rule["dial_host"]:
        port = f":{rule['dial_port']}" if rule["dial_port"] else ""
        entries.append(f"address = {rule['dial_host']}{port}")
    entries += [f"method = {method}" for method in rule["methods"]]
    entries += [f"prefix = {prefix}" for prefix in rule["prefixes"]]
    entries += ["access = git-clone"] * rule["git_clone"]
    entries += ["websocket = yes"] * (rule["websocket"] and _is_limited(rule))
    entries += ["protocol = sni"] * (rule["protocol"] == "sni")
    return f"[egress {rule['name']}] {', '.join(entries)}"


def plan_of_policy(path: Path, trust: Trust) -> Plan:
    listing = _explain(path)
    if listing["proxy"] and not listing["proxy"]["imposed"]:
        raise TaskRefused(f"{path}: a task never sets [proxy]; move it to /etc/cordon/ceiling.ini")
    for use in listing["host_paths"]:
        header = " ".join(filter(None, (use["section"], use["name"])))
        place = f"{path}: [{header}] {use['key']}"
        if use["section"] == "share":
            trust.confine(use["path"], trust.folder, place)
            trust.ask(f"[{header}] from = {use['path']}, to {use['access']} while it runs")
        elif use["section"] in ("input", "output", "egress", "secret"):
            trust.confine(use["path"], trust.folder, place)
        elif use["section"] != "ceiling":
            raise TaskRefused(
                f"{place}: a task never sets `{use['key']}`, whatever it is granted; remove it"
            )
    files = [*listing["inputs"], *listing["shares"]]
    env_keys.ask_about_files((one for each in files for one in each["allow"]), trust)
    for rule in listing["egress"]:
        trust.ask(_rule_text(rule))
    for secret in listing["secrets"]:
        source = f"env:{secret['variable']}" if secret["variable"] else f"file:{secret['file']}"
        trust.ask(f"[secret {secret['name']}] from = {source}, egress = {secret['egress']}")
    machine = listing["machine"]
    service = Service("default", Reference(listing["image"]), machine["memory"], machine["cpus"])
    service.policy_file = path
    service.ports = [expose["port"] for expose in listing["exposes"]]
    service.outputs = [output["name"] for output in listing["outputs"]]
    return Plan(str(path), {"default": service})
