"""Writes audit logs as docs/audit.md describes them, with no guest."""

import fcntl
import hashlib
import json
from contextlib import contextmanager
from datetime import datetime, timedelta

MARKUP = (
    "</code></title></style><script>document.title='owned'</script><img src=x onerror=a()>\"'&lt;"
)
CONTROLS = "\x1b]0;owned\x07\x1b[2J\r\n\x7f\x9b\u202e"


def seal(record):
    """A record's line, with the hash that its other fields call for."""
    fields = {key: value for key, value in record.items() if key != "hash"}
    hashed = json.dumps(fields, separators=(",", ":")).encode()[:-1]
    return b'%s,"hash":"%s"}\n' % (hashed, hashlib.sha256(hashed).hexdigest().encode())


def hash_of(line):
    return line[-67:-3].decode()


class Log:
    """Each event is a method, which adds a record and returns the log."""

    def __init__(self, number=0):
        self.time = datetime(2030, 1, 2, 3, 4, 5) + timedelta(minutes=number)
        self.id = f"{self.time:%Y%m%d-%H%M%S}-{hashlib.sha256(b'%d' % number).hexdigest()[:10]}"
        self.lines = []
        self.count = 0
        self.head = "0" * 64

    def __getattr__(self, event):
        return lambda **fields: self.add(event, **fields)

    def add(self, event, after_ms=10, **fields):
        self.time += timedelta(milliseconds=after_ms)
        time = self.time.isoformat(timespec="microseconds") + "Z"
        usual = {"format": 1, "seq": self.count, "time": time, "run": self.id, "event": event}
        self.lines.append(seal({**usual, **fields, "prev": self.head}))
        self.count += 1
        self.head = hash_of(self.lines[-1])
        return self

    def start(self, **fields):
        usual = {"name": None, "labels": {}, "image": {"name": "cordon/base"}, "network": "none"}
        return self.add("start", **{**usual, **fields})

    def denied(self, host, **fields):
        usual = {"denial": "undeclared", "rule": None, "port": 443, "reason": "no rule allows it"}
        return self.add("denied", host=host, **{**usual, **fields})

    def send(self, host, sent):
        place = {"connection": self.count, "rule": "web", "host": host, "port": 443}
        return self.add("open", **place).add("close", **place, sent=sent, received=9, reason=None)

    def end(self, **fields):
        usual = {"outcome": "exited", "exit_code": 0, "reported_by": "guest", "reason": None}
        return self.add("end", **{**usual, **fields})

    def flush(self, file):
        file.writelines(self.lines)
        file.flush()
        self.lines.clear()

    def save(self, space, name=None):
        return space.write(name or f"home/audit/{self.id}.jsonl", b"".join(self.lines))


def ordinary(number=0, **start):
    """Ten records."""
    log = Log(number).start(**start).add("boot", **{"from": "cold"})
    for job in (1, 2, 3):
        log.exec(job=job, argv=["echo", str(job)])
        log.exit(job=job, outcome="exited", exit_code=0, reported_by="guest")
    return log.stop().end()


@contextmanager
def being_written(path, locked=True):
    """Holds a log as its supervisor does; or, with no lock, as the emulated host's file server."""
    with open(path, "ab") as file:
        if locked:
            fcntl.flock(file, fcntl.LOCK_EX)
        yield file


def audit(space, *words, **options):
    return space.cordon("audit", *map(str, words), **options)


def audit_json(space, *words):
    return json.loads(audit(space, *words, "--json").ok().out)


def assert_harmless(output):
    assert all(character == "\n" or character.isprintable() for character in output.decode())
