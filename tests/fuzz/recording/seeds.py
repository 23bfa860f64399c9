"""Recordings, whole and damaged."""


def record(key, length=None):
    message = "HTTP/1.1 200 OK\r\n\r\nbody"
    head = f"WARC/1.1\r\nCordon-Request-Key: {key * 64}\r\nContent-Length: {length or len(message)}"
    return f"{head}\r\n\r\n{message}\r\n\r\n".encode()


def seeds():
    yield record("b") + record("a") + record("b") + record("")
    yield record("a")[:-1]
    for length in (-1, 2**64 - 1, 2**64):
        yield record("a", length)
