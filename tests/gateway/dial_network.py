"""A network with only loopback, its own resolver files, and mock servers.

Run as a program, this is what stays in its namespaces, to make sockets there."""

import fcntl
import select
import socket
import ssl
import struct
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress

PATIENCE = 60
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
SYSTEM_BUNDLE = "/etc/ssl/certs/ca-certificates.crt"
RESOLVER = "nameserver 127.0.0.53\nsearch search.test\n"
HOSTS = "# 127.0.0.3 filed.test\n127.0.0.2\tother.test Filed.test # note\n"
A, AAAA = 1, 28


def in_background(function, *arguments):
    def run():
        with suppress(OSError):
            function(*arguments)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    return thread


def certify(folder, name, names):
    """Makes NAME.pem, which vouches for itself, and NAME.key."""
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    files = f"-subj /O={name} -out {name}.pem -keyout {name}.key -addext subjectAltName={names}"
    subprocess.run(f"{command} {files}".split(), cwd=folder, check=True, capture_output=True)


class Network:
    def __init__(self, folder, channel, pid):
        self.folder, self.channel = folder, channel
        self.enter = ["nsenter", f"--target={pid}", "-U", "-n", "-m", "--preserve-credentials"]

    def bound(self, host, port=0, kind=socket.SOCK_STREAM):
        self.channel.send(bytes([socket.AF_INET6 if ":" in host else socket.AF_INET, kind]))
        made = socket.socket(fileno=socket.recv_fds(self.channel, 1, 1)[1][0])
        made.bind((host, port))
        return made

    def certificate(self, name):
        return (self.folder / f"{name}.pem").read_text()

    def identity(self, name):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.folder / f"{name}.pem", self.folder / f"{name}.key")
        return context


@contextmanager
def own_network(folder):
    """Its system trusts the certificate `public`, and not `private`."""
    for name in ("public", "private"):
        certify(folder, name, "DNS:api.example.com,IP:127.0.0.2")
    certify(folder, "stranger", "DNS:stranger.example.com")
    (folder / "resolv.conf").write_text(RESOLVER)
    (folder / "hosts").write_text(HOSTS)
    ours, theirs = socket.socketpair()
    command = ["unshare", "--map-root-user", "--net", "--mount", sys.executable, "-B", __file__]
    with subprocess.Popen(command, stdin=theirs, cwd=folder) as keeper, ours:
        theirs.close()
        assert ours.recv(1), "the namespaces were not made"
        yield Network(folder, ours, keeper.pid)


class Server:
    """Runs `serve(stream)` for each connection."""

    def __init__(self, listener, serve, identity=None):
        self.listener, self.serve, self.identity = listener, serve, identity
        self.host, self.port = listener.getsockname()[:2]
        self.threads = []
        self.accepting = threading.Lock()
        listener.listen()
        listener.setblocking(False)
        self.watcher = in_background(self.watch)

    def watch(self):
        arrivals = select.poll()
        arrivals.register(self.listener, select.POLLIN)
        while arrivals.poll():
            self.accept()

    def accept(self):
        with self.accepting, suppress(BlockingIOError):
            while True:
                self.threads.append(in_background(self.attend, self.listener.accept()[0]))

    def attend(self, stream):
        stream.settimeout(PATIENCE)
        stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with self.identity.wrap_socket(stream, True) if self.identity else stream as plain:
            self.serve(plain)

    def settle(self):
        """Waits until every connection has ended, and says how many there were."""
        self.accept()
        for thread in self.threads:
            thread.join(PATIENCE)
        return len(self.threads)

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.watcher.join(PATIENCE)
        self.listener.close()


class NameServer:
    """`answers` has addresses for each name, or None to stay silent."""

    def __init__(self, network):
        self.socket = network.bound("127.0.0.53", 53, socket.SOCK_DGRAM)
        self.answers, self.asked = {}, []
        self.thread = in_background(self.serve)

    def serve(self):
        while (received := self.socket.recvfrom(512))[0]:
            query, sender = received
            at, labels = 12, []
            while query[at]:
                labels.append(query[at + 1 : at + 1 + query[at]].decode())
                at += query[at] + 1
            name, kind = ".".join(labels).lower(), query[at + 2]
            self.asked.append((name, kind))
            if (addresses := self.answers.get(name, [])) is None:
                continue
            family = socket.AF_INET if kind == A else socket.AF_INET6
            found = [socket.inet_pton(family, a) for a in addresses if (":" in a) == (kind == AAAA)]
            flags = 0x8180 if addresses else 0x8183
            head = query[:2] + struct.pack(">5H", flags, 1, len(found), 0, 0) + query[12 : at + 5]
            records = (struct.pack(">3HIH", 0xC00C, kind, 1, 0, len(a)) + a for a in found)
            self.socket.sendto(head + b"".join(records), sender)

    def close(self):
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)
        self.thread.join(PATIENCE)
        self.socket.close()


def keep():
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    files = {"resolv.conf": "/etc/resolv.conf", "hosts": "/etc/hosts", "public.pem": SYSTEM_BUNDLE}
    for ours, system in files.items():
        subprocess.run(["mount", "--no-mtab", "--bind", ours, system], check=True)
    channel = socket.socket(fileno=0)
    channel.send(b"!")
    while wanted := channel.recv(2):
        with socket.socket(*wanted) as made:
            socket.send_fds(channel, [b"!"], [made.fileno()])


if __name__ == "__main__":
    keep()
