"""Runs in cordon/debian, as root. Calls the function that each line of stdin names, and prints what
came of it. Bytes travel as Latin-1."""

import errno
import json
import resource
import socket
import ssl
import struct
import subprocess
import sys
import time
from contextlib import suppress

GATEWAY = "198.18.0.1"
socket.setdefaulttimeout(90)
held = {}
contexts = {}


def context_for(trust):
    """`trust` is a CA's file, "usual" or "anyone"."""
    if trust not in contexts:
        usual = trust == "usual"
        context = ssl.create_default_context() if usual else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if trust == "anyone":
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        elif not usual:
            context.load_verify_locations(trust)
        contexts[trust] = context
    return contexts[trust]


def shell(script):
    done = subprocess.run(["sh", "-ec", script], stdin=subprocess.DEVNULL, capture_output=True)
    return (done.stdout + done.stderr).decode("latin-1")


def resolve(name):
    return socket.gethostbyname(name)


def connect(host, port):
    return socket.create_connection((socket.gethostbyname(host), port))


def exchange(host, port, *parts, trust=None, sni=True, half_close=False):
    """Sends the parts, in a segment each, and returns all that comes back."""
    connection, reply = connect(host, port), b""
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if trust:
        name = host if sni is True else sni
        connection = context_for(trust).wrap_socket(connection, server_hostname=name)
    with connection:
        with suppress(ConnectionError):
            for part in parts:
                connection.sendall(part.encode("latin-1"))
                time.sleep(0.1 * (len(parts) > 1))
        if half_close:
            connection.shutdown(socket.SHUT_WR)
        try:
            while data := connection.recv(1 << 16):
                reply += data
        except ConnectionResetError:
            if not reply:
                raise
    return reply.decode("latin-1")


def split_hello(host, sni):
    """Sends a ClientHello as many records, in segments that end inside them. Returns the type of
    the first record of the answer."""
    outgoing = ssl.MemoryBIO()
    with suppress(ssl.SSLWantReadError):
        context_for("anyone").wrap_bio(ssl.MemoryBIO(), outgoing, False, sni).do_handshake()
    hello = outgoing.read()[5:]
    pieces = (hello[start : start + 50] for start in range(0, len(hello), 50))
    records = b"".join(struct.pack("!BHH", 22, 0x0301, len(piece)) + piece for piece in pieces)
    with connect(host, 443) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for start in range(0, len(records), 112):
            connection.sendall(records[start : start + 112])
            time.sleep(0.1)
        return {21: "alert", 22: "handshake"}[connection.recv(1)[0]]


def hold(host, port):
    held[host] = connect(host, port)


def talk(host, text):
    held[host].sendall(text.encode())
    return held[host].recv(1 << 16).decode()


def crowd(host, port, first, count):
    """Opens that many connections together, and holds them by number. Returns how many echo."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
    server, numbers = (socket.gethostbyname(host), port), range(first, first + count)
    for number in numbers:
        held[number] = socket.socket()
        held[number].setblocking(False)
        held[number].connect_ex(server)
    for number in numbers:
        held[number].settimeout(socket.getdefaulttimeout())
        held[number].sendall(b"x")
    return sum(held[number].recv(1) == b"x" for number in numbers)


def release(key):
    held.pop(key).close()


def datagram(host, port, size=10):
    with socket.socket(type=socket.SOCK_DGRAM) as connection:
        connection.connect((host, port))
        connection.send(b"x" * size)
        return connection.recv(1 << 16).decode("latin-1")


def ask_dns(labels, kind=1, server=GATEWAY):
    """The response code, and the number of answers."""
    name = b"".join(bytes([len(label)]) + label.encode("latin-1") for label in labels)
    with socket.socket(type=socket.SOCK_DGRAM) as connection:
        connection.connect((server, 53))
        connection.send(
            struct.pack("!6H", 7, 256, 1, 0, 0, 0) + name + struct.pack("!xHH", kind, 1)
        )
        _, flags, _, answers = struct.unpack_from("!4H", connection.recv(512))
    return flags & 15, answers


def checksum(data):
    total = sum(struct.unpack(f"!{len(data) // 2}H", data)) % 0xFFFF
    return struct.pack("!H", 0xFFFF - total)


def ping(host):
    """The type of the ICMP message that answers."""
    with socket.socket(type=socket.SOCK_RAW, proto=socket.IPPROTO_ICMP) as connection:
        body = b"\0\1\0\1tunnel"
        connection.sendto(b"\x08\0" + checksum(b"\x08\0" + body) + body, (host, 0))
        return connection.recv(1 << 16)[20]


def send_syn(source, host, port, fragmented=False):
    """Makes the packet by hand, so that the guest's kernel has no say."""
    ends = socket.inet_aton(source) + socket.inet_aton(socket.gethostbyname(host))
    segment = struct.pack("!HHIIBBH", 40000, port, 1, 0, 5 << 4, 2, 1024)
    segment += checksum(ends + struct.pack("!HH", 6, 20) + segment) + b"\0\0"
    pieces = [(0x2000, segment[:16]), (2, segment[16:])] if fragmented else [(0, segment)]
    with socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM) as wire:
        for offset, piece in pieces:
            start = struct.pack("!BBHHHBB", 0x45, 0, 20 + len(piece), 9, offset, 64, 6)
            packet = start + checksum(start + ends) + ends + piece
            wire.sendto(packet, ("eth0", 0x0800, 0, 0, b"\2CRDN\1"))


def failure(error):
    if isinstance(error, ssl.SSLError):
        return f"TLS: {error.reason}"
    if isinstance(error, socket.gaierror):
        return "no such name" if error.errno == socket.EAI_NONAME else "no resolver"
    return errno.errorcode.get(error.errno, repr(error))


for line in sys.stdin:
    function, arguments, options = json.loads(line)
    try:
        result = globals()[function](*arguments, **options)
    except OSError as error:
        result = failure(error)
    print(json.dumps(result), flush=True)
