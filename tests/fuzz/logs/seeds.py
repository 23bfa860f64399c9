"""The records of a released log, and those of the network."""

import json
from pathlib import Path

from seeding import line

RELEASED = Path(__file__).resolve().parents[2] / "formats/0.1.0/audit.jsonl"
OWN = ("format", "seq", "time", "run", "prev", "hash", "explain", "policy")
WHERE = {"host": "a.test", "port": 443, "rule": None, "connection": 1}
NETWORK = [
    {"event": "denied", "denial": "lookup", "reason": "<marquee>\x1b", **WHERE},
    {"event": "request", "method": "GET", "path": "/a/b", **WHERE},
    {"event": "attempt", "count": 2, "reported_by": "guest", **WHERE},
    {"event": "flood", "of": "denied", "count": 9, "first": WHERE},
]


def seeds():
    records = map(json.loads, RELEASED.read_text().splitlines())
    start, *rest, end = (
        line({key: value for key, value in record.items() if key not in OWN}) for record in records
    )
    for record in (*rest, *map(line, NETWORK), b"not a record\n"):
        yield start + record + end
