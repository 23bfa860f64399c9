"""Fixed addresses, replicas and a resolver among the services; and images with little in them."""

import pytest

from cordon_vm import compose

pytest_plugins = ["compose_tasks"]
pytestmark = pytest.mark.anyio

PROJECT = """
services:
  default:
    image: cordon/debian
    command: sleep infinity
    networks: [lab]
    dns: [192.0.2.53, 198.51.100.53]
    dns_search: zone.test
    depends_on: [web, resolver]
  web:
    image: cordon/base
    command: sh -c 'hostname >/tmp/index.html; exec httpd -f -p $$(hostname -i):80 -h /tmp'
    deploy: {replicas: 2}
    networks: [lab]
  resolver:
    image: cordon/debian
    command: python3 /resolver.py
    x-cordon: {input: {code: {from: resolver.py, path: /resolver.py}}}
    networks: {lab: {ipv4_address: 192.0.2.53}}
networks:
  lab: {internal: true, ipam: {config: [{subnet: 192.0.2.0/24}]}}
"""
RESOLVER = """
import socket
server = socket.socket(type=socket.SOCK_DGRAM)
server.bind(("192.0.2.53", 53))
while True:
    query, client = server.recvfrom(512)
    is_known = b"wiki\\4zone" in query
    record = bytes.fromhex("c00c00010001000000050004c0000204") * (is_known and query[-3] == 1)
    head = bytes([0x85, 0x80 if is_known else 0x83, 0, 1, 0, bool(record), 0, 0, 0, 0])
    server.sendto(query[:2] + head + query[12:] + record, client)
"""


async def test_services_are_found_by_address_by_a_peers_resolver_and_as_replicas(task):
    task.write("resolver.py", RESOLVER)
    async with await compose.up(task.load(PROJECT)) as project:
        assert list(project.members) == ["default", "web", "web-2", "resolver"]
        script = """
            curl -sS 192.0.2.3 wiki.zone.test wiki web-1
            getent ahostsv4 web | awk '/STREAM/ { print $1 }' | sort
        """
        result = await project.members["default"].sandbox.exec(script)
        found = ["web-1", "web-2", "web-2", "web-1", "192.0.2.3", "192.0.2.4"]
        assert result.text.split() == found, result.stderr


@pytest.mark.parametrize("command", ["sleep infinity", "sh -c 'sleep infinity'"])
async def test_an_absent_idle_program_is_left_out_unless_limits_depend_on_it(task, command):
    keys = f"command: {command}\nenvironment: [PATH=/nowhere]\n"
    async with await compose.up(task.plan(keys)) as project:
        assert project.members["default"].job is None
    with pytest.raises(compose.ServiceFailed, match="it is not in its image"):
        await compose.up(task.plan(keys + "cap_drop: [ALL]"))


async def test_limits_are_never_dropped_for_want_of_a_command(task):
    with pytest.raises(compose.ServiceFailed, match="no command to carry them"):
        await compose.up(task.plan("entrypoint: []\npids_limit: 9"))
