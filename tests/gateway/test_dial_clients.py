"""Real TLS clients accept the sandbox's certificates. Each runs where it is installed."""

import shutil
import socket
import subprocess

import pytest
from dial_network import PATIENCE, in_background
from dial_rig import API, network_fixture, rig_fixture, rule  # noqa: F401

NODE = """const [port, host] = process.argv.slice(1);
const options = {port, host: '127.0.0.2', headers: {host}};
require('https').get(options, response => response.pipe(process.stdout));"""
REPLY = b"HTTP/1.1 200 OK\r\nContent-Length: 8\r\nConnection: close\r\n\r\nthe body"


def command_of(client, host, port):
    return {
        "curl": f"-q -sS --connect-to ::127.0.0.2:{port} --cacert ca.pem https://{host}/".split(),
        "node": ["-e", NODE, str(port), host],
    }[client]


def copy(source, target):
    while piece := source.recv(65536):
        target.sendall(piece)
    target.shutdown(socket.SHUT_WR)


@pytest.mark.parametrize("host", [API, "127.0.0.2"])
@pytest.mark.parametrize("client", ["curl", "node"])
def test_a_client_accepts_the_certificates(rig, tmp_path, client, host):
    program = shutil.which(client) or pytest.skip(f"{client} is not installed")
    server = rig.recorder(REPLY, identity="public")
    dialler = rig.start(rule("api", "*.example.com", "127.0.0.2", to=server, methods=["GET"]))
    (tmp_path / "ca.pem").write_text(dialler.greeting.text)

    def bridge(outer):
        inner = dialler.dial(host, 443)
        in_background(copy, inner, outer)
        copy(outer, inner)

    port = rig.server(bridge, host="127.0.0.2").port
    enter = [*rig.network.enter, f"--wd={tmp_path}", "env", "-i", "NODE_EXTRA_CA_CERTS=ca.pem"]
    command = [*enter, program, *command_of(client, host, port)]
    assert subprocess.check_output(command, timeout=PATIENCE) == b"the body"
