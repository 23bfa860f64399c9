"""Servers on loopback that remember what reached them."""

import base64
import hashlib
import os
import socket
import socketserver
import ssl
import struct
import subprocess
import threading
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler
from pathlib import Path

from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.events import RequestReceived

from harness import PATIENCE


class Authority:
    """A CA of the tests' own."""

    def __init__(self, folder):
        folder.mkdir(parents=True)
        self.folder = folder
        self.path = self.make("ca", "-addext", "keyUsage=keyCertSign")

    def make(self, name, *options):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-keyout", f"{name}.key"]
        request = ["req", "-x509", "-nodes", "-subj", f"/CN={name}", "-out", f"{name}.pem"]
        command = ["openssl", *request, *key, *options]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True)
        return self.folder / f"{name}.pem"

    def server_context(self, *names):
        alternatives = ",".join(f"DNS:{name}" for name in names)
        certificate = self.make(
            names[0],
            *("-CA", "ca.pem", "-CAkey", "ca.key"),
            *("-addext", f"subjectAltName={alternatives}"),
            *("-addext", "basicConstraints=CA:FALSE"),
        )
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, certificate.with_suffix(".key"))
        return context


class Served:
    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.2,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Connections are cut on purpose here."""


class TcpMock(Served, socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.port = self.server_address[1]
        self.address = f"127.0.0.1:{self.port}"
        self.forget()

    def forget(self):
        self.connections = 0
        self.received = bytearray()
        self.ended = threading.Event()

    def verify_request(self, request, client_address):
        self.connections += 1
        return True


class EchoHandler(socketserver.BaseRequestHandler):
    def handle(self):
        received, ended = self.server.received, self.server.ended
        with suppress(OSError):
            while data := self.request.recv(1 << 16):
                received += data
                self.request.sendall(data)
            self.request.sendall(b"bye")
        ended.set()


class Echo(TcpMock):
    """Sends back what it gets, and `bye` once its client has no more to say."""

    def __init__(self):
        super().__init__(EchoHandler)


class Bystander(Echo):
    """What no rule names, on a TCP port and the same UDP port."""

    def __init__(self):
        super().__init__()
        self.datagrams = socket.socket(type=socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        self.datagrams.bind(self.server_address)

    def server_close(self):
        super().server_close()
        self.datagrams.close()

    @property
    def is_untouched(self):
        with suppress(BlockingIOError):
            self.datagrams.recv(1, socket.MSG_PEEK)
            return False
        return self.connections == 0


@dataclass
class Request:
    method: str
    path: str
    headers: Message
    body: bytes


class WebHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def setup(self):
        if self.server.context:
            self.request = self.server.context.wrap_socket(self.request, server_side=True)
        super().setup()

    def finish(self):
        super().finish()
        self.request.close()

    def log_message(self, *_):
        pass

    def parse_request(self):
        self.server.received += self.raw_requestline
        return super().parse_request()

    def read_body(self):
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while not chunks or chunks[-1]:
            chunks.append(self.rfile.read(int(self.rfile.readline(), 16)))
            self.rfile.readline()
        return b"".join(chunks)

    def serve(self):
        self.body = self.read_body()
        self.server.requests.append(Request(self.command, self.path, self.headers, self.body))
        self.server.received += self.headers.as_bytes() + self.body
        for prefix, route in self.server.routes.items():
            if self.path.startswith(prefix):
                return route(self)
        return self.reply(b"hello from the mock\n")

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = do_CONNECT = serve

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def reply(self, body, status=200, headers=None):
        self.begin(status, {**(headers or {}), "Content-Length": len(body)})
        if self.command != "HEAD":
            self.wfile.write(body)

    def stream(self, chunks):
        self.begin(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        for chunk in chunks:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")


class Web(TcpMock):
    """HTTP, or HTTPS if it has a context. `routes` has a function for the start of a path."""

    def __init__(self, context=None, routes=None):
        super().__init__(WebHandler)
        self.context = context
        self.routes = {"/events": self.send_events, **(routes or {})}

    def forget(self):
        super().forget()
        self.requests = []
        self.go_on = threading.Event()

    @property
    def asked(self):
        return [f"{request.method} {request.path}" for request in self.requests]

    def send_events(self, handler):
        """Only a reply that is passed on as it comes can get past its first event."""

        def events():
            yield b"data: first\n\n"
            self.go_on.wait(PATIENCE)
            yield b"data: second\n\n"

        handler.stream(events())


class Http2Handler(socketserver.BaseRequestHandler):
    def handle(self):
        session = H2Connection(H2Configuration(False, "utf-8"))
        session.initiate_connection()
        with self.server.context.wrap_socket(self.request, server_side=True) as stream:
            while data := stream.recv(1 << 16):
                for event in session.receive_data(data):
                    if isinstance(event, RequestReceived):
                        self.server.authorities.append(dict(event.headers)[":authority"])
                        session.send_headers(event.stream_id, [(":status", "200")])
                        session.send_data(event.stream_id, b"hello from the mock\n", True)
                stream.sendall(session.data_to_send())


class Http2Web(TcpMock):
    def __init__(self, context):
        super().__init__(Http2Handler)
        self.context = context
        context.set_alpn_protocols(["h2"])

    def forget(self):
        super().forget()
        self.authorities = []


def websocket_echo(handler):
    """A route that sends back short frames, until one that closes."""
    key = handler.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
    proof = base64.b64encode(hashlib.sha1(key.encode()).digest()).decode()
    handler.begin(
        101, {"Upgrade": "websocket", "Connection": "Upgrade", "Sec-WebSocket-Accept": proof}
    )
    handler.close_connection, first = True, 0
    while first != 0x88:
        first, size, *mask = handler.rfile.read(6)
        payload = [byte ^ mask[at % 4] for at, byte in enumerate(handler.rfile.read(size & 0x7F))]
        handler.wfile.write(bytes([first, len(payload), *payload]))


def files(contents):
    """A route that serves a dictionary of paths."""

    def route(handler):
        content = contents.get(handler.path.replace("/./", "/"))
        kind = "text/html" if handler.path.endswith("/") else "application/octet-stream"
        handler.reply(content or b"", 200 if content else 404, {"Content-Type": kind})

    return route


def git_repositories(folder):
    """A route that speaks git's smart protocol."""

    def route(handler):
        path, _, query = handler.path.partition("?")
        variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": handler.headers.get("Git-Protocol", ""),
            "CONTENT_TYPE": handler.headers.get("Content-Type", ""),
            "REQUEST_METHOD": handler.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
        }
        answer = subprocess.check_output(["git", "http-backend"], input=handler.body, env=variables)
        head, _, body = answer.partition(b"\r\n\r\n")
        handler.reply(body, 200, dict(line.split(": ", 1) for line in head.decode().splitlines()))

    return route


class ResolverHandler(socketserver.BaseRequestHandler):
    def handle(self):
        query, server = self.request
        labels, end = [], 12
        while length := query[end]:
            labels.append(query[end + 1 : end + 1 + length].decode("latin-1").lower())
            end += 1 + length
        self.server.names.append(".".join(labels))
        wants_ipv4 = query[end + 1 : end + 3] == b"\0\1"
        header = query[:2] + struct.pack("!5H", 0x8180, 1, wants_ipv4, 0, 0)
        answer = struct.pack("!3HIH4B", 0xC00C, 1, 1, 0, 4, 127, 0, 0, 1) * wants_ipv4
        server.sendto(header + query[12 : end + 5] + answer, self.client_address)


class Resolver(Served, socketserver.UDPServer):
    """A DNS server that has every name at 127.0.0.1. Its port needs root."""

    HOST = "127.0.53.1"

    def __init__(self):
        super().__init__((self.HOST, 53), ResolverHandler)
        self.forget()

    def forget(self):
        self.names = []


class Mocks(ExitStack):
    """Servers that start and end together. Each is an attribute."""

    def __init__(self, **servers):
        super().__init__()
        self.servers = [self.enter_context(server) for server in servers.values()]
        vars(self).update(servers)

    def forget(self):
        for server in self.servers:
            server.forget()


def host_has_uplink():
    routes = Path("/proc/net/route").read_text().splitlines()[1:]
    with suppress(FileNotFoundError):
        routes += Path("/proc/net/ipv6_route").read_text().splitlines()
    return any("lo" not in route.split() for route in routes)
