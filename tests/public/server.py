"""Usage: server.py WORK ADDRESS

Serves WORK/mirror on ports 80 and 443 until its stdin ends. It runs in the emulated host.
"""

import ssl
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer


class Handler(SimpleHTTPRequestHandler):
    """A folder's listing is all that pip and uv need of an index."""

    protocol_version = "HTTP/1.1"

    def translate_path(self, path):
        return super().translate_path("/install.sh" if path.endswith("/install.sh") else path)

    def copyfile(self, source, _):
        self.connection.sendfile(source)


class Server(ThreadingHTTPServer):
    request_queue_size = 128


work, address = sys.argv[1:]
plain, secure = (
    Server((address, port), partial(Handler, directory=f"{work}/mirror")) for port in (80, 443)
)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(f"{work}/server.pem", f"{work}/server.key")
secure.socket = context.wrap_socket(secure.socket, server_side=True, do_handshake_on_connect=False)
for server in (plain, secure):
    threading.Thread(target=server.serve_forever, daemon=True).start()
print("ready", flush=True)
sys.stdin.read()
