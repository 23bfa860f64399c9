"""Runs the built `cordon` as a user would, and watches it from outside."""

import hashlib
import json
import os
import pty
import re
import select
import struct
import subprocess
import termios
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fcntl import ioctl
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("CORDON_TESTED_BUILD", ROOT / "build"))
CORDON = str(BUILD / "cordon")
TOOLS = BUILD / "tests"
MIB = 1 << 20
ON_ARM64 = os.uname().machine == "aarch64"
OWN_KERNEL = BUILD / "kernel" / ("Image" if ON_ARM64 else "vmlinux")
# As images name them.
OWN_ARCHITECTURE, OTHER_ARCHITECTURE = ("arm64", "amd64") if ON_ARM64 else ("amd64", "arm64")

# Only a hang takes this long. No test asserts how fast anything is.
PATIENCE = 400

DEBIAN = "[machine]\nimage = cordon/debian\n"
INVENTORY = f"[machine]\nkernel = {BUILD}/firmware/inventory.elf\n"
EXERCISES = f"[machine]\nkernel = {BUILD}/firmware/exercises.elf\n"


def read_audit(path):
    """The records of a log, with its chain checked as docs/audit.md says to."""
    records, previous = [], "0" * 64
    for line in Path(path).read_bytes().splitlines():
        record = json.loads(line)
        assert record["hash"] == hashlib.sha256(line.rpartition(b',"hash":')[0]).hexdigest()
        assert (record["prev"], record["seq"]) == (previous, len(records))
        previous = record["hash"]
        records.append(record)
    return records


def events(records, event):
    return [record for record in records if record["event"] == event]


def tripwire(when, *lines, name="wire"):
    return "\n".join([f"[tripwire {name}]", f"when = {when}", *lines, ""])


@dataclass
class Run:
    status: int
    stdout: bytes
    stderr: bytes
    result: dict

    @property
    def out(self):
        return self.stdout.decode(errors="replace")

    @property
    def err(self):
        return self.stderr.decode(errors="replace")

    @property
    def ending(self):
        assert self.result["exit_code"] == self.status, self.err
        return self.status, self.result["outcome"], self.result["reported_by"]

    @property
    def audit(self):
        return read_audit(self.result["audit_log"])

    def ok(self):
        assert self.status == 0, self.out + self.err
        return self


class Workspace:
    """A folder to run Cordon in, with a state folder of its own."""

    def __init__(self, folder):
        self.folder = folder
        self.program = CORDON
        self.has_boxes = False
        self.env = {**os.environ, "CORDON_HOME": str(folder / "home")}
        self.env.pop("CORDON_EMULATE", None)

    def write(self, name, content, mode=0o644):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        path.chmod(mode)
        return path

    def chosen(self, policy):
        return [] if policy is None else ["-p", self.write("policy.ini", policy).name]

    def cordon(self, *words, **options):
        return self.call([self.program, *words], **options)

    def command(self, task, policy=None, flags=(), wrapper=()):
        """A task is a shell script, or a list of words."""
        words = ["sh", "-c", task] if isinstance(task, str) else task
        run = [self.program, "run", "--result", "result.json", *self.chosen(policy), *flags]
        return [*wrapper, *run, "--", *words]

    def finished(self, status, stdout, stderr):
        path = self.folder / "result.json"
        text = path.read_text() if path.exists() else ""
        return Run(status, stdout or b"", stderr or b"", json.loads(text) if text else {})

    def call(self, command, input=None, **options):
        with self.spawn(command, **options) as process:
            return self.finish(process, input)

    def run(self, task, policy=None, flags=(), wrapper=(), **options):
        return self.call(self.command(task, policy, flags, wrapper), **options)

    @contextmanager
    def spawn(self, command, **options):
        self.has_boxes |= any(re.search(r"\b(start|restore)\b", str(word)) for word in command)
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        options = {**pipes, "cwd": self.folder, "env": self.env, "bufsize": 0, **options}
        with subprocess.Popen(command, **options) as process:
            try:
                yield process
            finally:
                process.kill()

    def start(self, task, policy=None, flags=(), wrapper=(), **options):
        return self.spawn(self.command(task, policy, flags, wrapper), **options)

    def finish(self, process, input=None):
        stdout, stderr = process.communicate(input, timeout=PATIENCE)
        return self.finished(process.returncode, stdout, stderr)


def read_until(source, marker):
    fd = source if isinstance(source, int) else source.fileno()
    seen = b""
    while not seen.endswith(marker):
        assert select.select([fd], [], [], PATIENCE)[0], f"no {marker} after {seen}"
        byte = os.read(fd, 1)
        assert byte, f"no {marker} in {seen}"
        seen += byte
    return seen


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


def status_of(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}


def is_running(pid):
    with suppress(FileNotFoundError, ProcessLookupError):
        return not status_of(pid)["State"].startswith("Z")
    return False


def children_of(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def helper_of(process, name="cordon-monitor"):
    def find():
        for child in children_of(process.pid):
            with suppress(OSError):
                if Path(f"/proc/{child}/cmdline").read_text() == f"{name}\0":
                    return child

    return wait_for(find)


def resident(pid):
    """Resident bytes: of guest memory, which alone is mapped with no reserve, and of the rest."""
    smaps = Path(f"/proc/{pid}/smaps").read_text()
    sizes = [0, 0]
    for kilobytes, flags in re.findall(r"^Rss: +(\d+).*?^VmFlags:(.*?)$", smaps, re.M | re.S):
        sizes["nr" not in flags.split()] += int(kilobytes) * 1024
    return sizes


def resize(terminal, rows, columns):
    ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))


@contextmanager
def on_terminal(workspace, command, rows, columns):
    """Yields the process and the user's side of its controlling terminal."""
    master, slave = pty.openpty()
    resize(master, rows, columns)
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), slave)
    try:
        with workspace.spawn(["setsid", "--ctty", *command], **streams) as process:
            yield process, master
    finally:
        os.close(master)
        os.close(slave)


def with_mounts(script):
    """A wrapper that runs a script of mounts first, which only its command sees."""
    namespaces = "-m" if os.geteuid() == 0 else "-rm"
    return ["unshare", namespaces, "sh", "-ec", f'{script}\nexec "$@"', "sh"]
