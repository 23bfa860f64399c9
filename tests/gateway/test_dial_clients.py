"""Real TLS clients accept the sandbox's certificates. Each runs where it is installed."""

import shutil
import subprocess

import pytest
from dial_network import PATIENCE
from dial_rig import API, bridged, network_fixture, rig_fixture, rule  # noqa: F401

NODE = """const [port, host] = process.argv.slice(1);
const options = {port, host: '127.0.0.2', headers: {host}};
require('https').get(options, response => response.pipe(process.stdout));"""
REPLY = b"HTTP/1.1 200 OK\r\nContent-Length: 8\r\nConnection: close\r\n\r\nthe body"


def command_of(client, host, port):
    return {
        "curl": f"-q -sS --connect-to ::127.0.0.2:{port} --cacert ca.pem https://{host}/".split(),
        "node": ["-e", NODE, str(port), host],
    }[client]


@pytest.mark.parametrize("host", [API, "127.0.0.2"])
@pytest.mark.parametrize("client", ["curl", "node"])
def test_a_client_accepts_the_certificates(rig, tmp_path, client, host):
    program = shutil.which(client) or pytest.skip(f"{client} is not installed")
    server = rig.recorder(REPLY, identity="public")
    dialler = rig.start(rule("api", "*.example.com", "127.0.0.2", to=server, methods=["GET"]))
    (tmp_path / "ca.pem").write_text(dialler.greeting.text)

    port = bridged(rig, dialler, host)
    enter = [*rig.network.enter, f"--wd={tmp_path}", "env", "-i", "NODE_EXTRA_CA_CERTS=ca.pem"]
    command = [*enter, program, *command_of(client, host, port)]
    assert subprocess.check_output(command, timeout=PATIENCE) == b"the body"
