"""One case of the soak: a task whose every byte is known, and perhaps a process to kill."""

import json
import os
import random
import select
import shutil
import signal
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from harness import CORDON, PATIENCE, Run, children_of, events, read_audit

PAGE = os.sysconf("SC_PAGESIZE")
MACHINE = "[machine]\nmemory = 96M\n[input task]\nfrom = ../../task\npath = /work\n"
FOLDER = "[output o]\npath = /out\nto = out\n"
PATCH = "[output o]\nchanges = task\nto = out\n"
EGRESS = "[egress echo]\nhost = echo.test\nport = 7\naddress = 127.0.0.1:{}\n"
# A task whose gateway has been killed says nothing more.
TALK = "echo sent | nc echo.test 7 2>/dev/null | grep -x sent || sleep 9999"

COMMON = ["supervisor", "supervisor", "monitor", "monitor"]
VICTIMS = {
    "folder": [*COMMON, "copyout"],
    "patch": [*COMMON, "patch"],
    "egress": [*COMMON, *["gateway-packets", "gateway-dial"] * 2],
    "lasting": [*COMMON, "copyout", "client", "client"],
}
KINDS = ["folder"] * 5 + ["patch", "egress", "egress", "lasting", "lasting"]


def name_of(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/cmdline").read_text().rstrip("\0").removeprefix("cordon-")


def kill_child(parent, name):
    """The descriptor keeps the signal from any later process that has the same id."""
    with suppress(OSError):
        for pid in children_of(parent):
            if name_of(pid) == name:
                with open(os.pidfd_open(pid), "rb", buffering=0) as handle:
                    if pid in children_of(parent):
                        signal.pidfd_send_signal(handle.fileno(), signal.SIGKILL)
                        return True
    return False


@contextmanager
def echo_server(received):
    def serve():
        with suppress(OSError):
            while True:
                with server.accept()[0] as connection, suppress(ConnectionError):
                    received.append(connection.makefile("rb").readline())
                    connection.sendall(received[-1])

    with socket.create_server(("127.0.0.1", 0)) as server:
        thread = threading.Thread(target=serve)
        thread.start()
        try:
            yield server.getsockname()[1]
        finally:
            server.shutdown(socket.SHUT_RDWR)
            thread.join()


class Case:
    """A seed decides the task, the victim and the moment. The scheduler decides the rest."""

    def __init__(self, space, seed, number):
        draw = random.Random(f"{seed} {number}")
        self.space, self.number = space, number
        self.folder = space.folder / f"cases/{number}"
        self.kind = draw.choice(KINDS)
        self.victim = draw.choice(VICTIMS[self.kind]) if draw.random() < 2 / 3 else None
        # The kill comes some way into the step that follows this record of the audit log.
        self.cue = draw.choice(["", "start", "boot", "boot", "exec", "exec", "exit", "output"])
        self.way_in = draw.random()
        self.cold = draw.random() < 0.01
        self.status = draw.randrange(100)
        self.lines = int(20000 ** draw.random())
        self.received = []
        self.clients = []
        self.supervisor = self.started = self.command = self.end = None
        self.killed_after = None
        self.over = threading.Event()

    def __repr__(self):
        return f"case {self.number}: {self.kind}, {self.victim} killed after {self.killed_after}"

    @property
    def script(self):
        folder = "/work" if self.kind == "patch" else "/out"
        talk = TALK if self.kind == "egress" else "echo sent"
        return (
            f"read given </work/file; echo $given; seq {self.lines} | tee {folder}/made; {talk}; "
            f"printf err{self.number} >&2; printf out{self.number}; exit {self.status}"
        )

    @property
    def made(self):
        return "".join(f"{line}\n" for line in range(1, self.lines + 1))

    @property
    def stdout(self):
        return f"given\n{self.made}sent\nout{self.number}"

    def logged(self):
        with suppress(FileNotFoundError):
            lines = (self.folder / "log").read_bytes().split(b"\n")[:-1]
            return [line.split(b'"event":"', 1)[1].split(b'"', 1)[0].decode() for line in lines]
        return []

    def try_kill(self):
        if self.victim == "client" or (self.victim == "supervisor" and self.kind != "lasting"):
            with suppress(IndexError):
                running = self.clients[-1].poll() is None
                self.clients[-1].kill()
                return running
        elif self.supervisor and self.victim == "supervisor":
            with suppress(ProcessLookupError):
                signal.pidfd_send_signal(self.supervisor[1], signal.SIGKILL)
                return True
        elif self.supervisor and not select.select([self.supervisor[1]], [], [], 0)[0]:
            return kill_child(self.supervisor[0], self.victim)
        return False

    def strike(self, pace):
        while self.cue and self.cue not in self.logged():
            if self.over.wait(pace / 50):
                return
        self.over.wait(self.way_in**2 * pace / 3)
        while not self.over.is_set():
            if self.try_kill():
                self.killed_after = ["nothing", *self.logged()][-1]
                return
            self.over.wait(pace / 50)

    def find_supervisor(self, client):
        while not self.supervisor and client.poll() is None:
            with suppress(OSError, IndexError):
                pid = children_of(client.pid)[0] if self.kind == "lasting" else client.pid
                self.supervisor = pid, os.pidfd_open(pid)
            time.sleep(0 if self.supervisor else 0.02)

    def call(self, verb, *words):
        result = self.folder / f"{verb}.json"
        flags = [] if verb == "start" else ["--result", result]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [CORDON, verb, *flags, *words]
        with subprocess.Popen(command, cwd=self.folder, env=self.space.env, **pipes) as client:
            self.clients.append(client)
            try:
                self.find_supervisor(client)
                stdout, stderr = client.communicate(timeout=PATIENCE)
            finally:
                client.kill()
        text = result.read_text() if result.exists() else ""
        return Run(client.returncode, stdout, stderr, json.loads(text) if text else {})

    def perform(self, port):
        sections = {"patch": PATCH, "egress": FOLDER + EGRESS.format(port)}.get(self.kind, FOLDER)
        (self.folder / "policy.ini").write_text(MACHINE + sections)
        start = ["-p", "policy.ini", "--audit", "log", *["--cold"] * self.cold]
        task = ["--", "sh", "-c", self.script]
        if self.kind != "lasting":
            self.command = self.end = self.call("run", *start, *task)
            return
        name = f"case-{self.number}"
        self.started = self.call("start", "--name", name, *start)
        self.command = self.call("exec", name, *task) if self.started.status == 0 else None
        self.end = self.call("stop", name)
        # Its client may have been killed before it had asked.
        if self.end.status == -signal.SIGKILL and "stop" not in self.logged():
            self.end = self.call("stop", name)

    def run(self, pace):
        """`pace` is how many seconds a case has lately taken."""
        self.folder.mkdir(parents=True)
        killer = threading.Thread(target=self.strike if self.victim else id, args=[pace])
        with echo_server(self.received) as port:
            killer.start()
            try:
                self.perform(port)
            finally:
                self.over.set()
                killer.join()
        if self.supervisor:
            with open(self.supervisor[1], "rb", buffering=0) as handle:
                assert select.select([handle], [], [], PATIENCE)[0], "its supervisor lives on"

    def records(self):
        log = self.folder / "log"
        if not log.exists():
            return []
        # Linux gives up a killed process's write between two pages.
        if self.killed_after and self.victim == "supervisor" and log.stat().st_size % PAGE == 0:
            verdict = subprocess.run(
                [CORDON, "audit", "verify", "--json", log], capture_output=True
            )
            assert json.loads(verdict.stdout)["state"] in ("unfinished", "complete")
            os.truncate(log, log.read_bytes().rfind(b"\n") + 1)
        return read_audit(log)

    def check_command(self, run, records):
        assert self.stdout.startswith(run.out)
        exits = [record for record in events(records, "exit") if record["reported_by"] == "guest"]
        if exits or run.result.get("reported_by") == "guest":
            assert [(done["outcome"], done["exit_code"]) for done in exits] == [
                ("exited", self.status)
            ]
            assert (run.out, run.err.startswith(f"err{self.number}")) == (self.stdout, True)

    def check_outputs(self, records):
        """A file that is there is whole, and one that is said to be there is."""
        name = "changes.patch" if self.kind == "patch" else "made"
        found = [path.name for path in self.folder.glob("out/*") if path.name[0] != "."]
        assert found in ([], [name])
        if not any(record["reported_by"] == "guest" for record in events(records, "exit")):
            return
        # Of what was salvaged, only a start may have reached the disk.
        if found and any(record["salvaged"] for record in events(records, "output")):
            content = (self.folder / "out" / name).read_text().rstrip("\0")
            lines = [line[1:] for line in content.splitlines()[6:] if line[0] == "+"]
            assert self.made.startswith("\n".join(lines) if self.kind == "patch" else content)
            return
        assert found or not any(record["complete"] for record in events(records, "output"))
        if found:
            added = "".join(f"+{line}" for line in self.made.splitlines(keepends=True))
            content = (self.folder / "out" / name).read_text()
            assert (
                content.endswith(f"@@\n{added}") if self.kind == "patch" else content == self.made
            )

    def check_ending(self, run, records, untouched):
        """It ends as if nothing had happened, or it names what did."""
        if run.status == -signal.SIGKILL:
            assert self.killed_after and self.victim in ("client", "supervisor")
        elif run.status == 125:
            cause = {
                "supervisor": ("supervisor was", "there is no sandbox"),
                "client": ("stopped by SIGTERM", "there is no sandbox", "hung up"),
            }.get(self.victim, (f"cordon-{self.victim} was ended by signal 9",))
            never_started = self.started and self.started.status != 0 and run is self.end
            assert self.killed_after
            assert never_started or any(words in run.err for words in cause)
            assert run is self.started or run.result["outcome"] == "error" or never_started
        elif run is self.started:
            assert run.status == 0
        else:
            assert run.ending == untouched
            assert run is not self.end or events(records, "output")[0]["complete"]

    def check(self):
        records = self.records()
        exited = (self.status, "exited", "guest")
        if self.started:
            self.check_ending(self.started, records, None)
            self.check_ending(self.end, records, (0, "stopped", "host"))
        if self.command:
            self.check_command(self.command, records)
            self.check_ending(self.command, records, exited)
        self.check_outputs(records)
        if self.end.result.get("audit_hash"):
            last = records[-1]
            assert (last["event"], last["hash"]) == ("end", self.end.result["audit_hash"])
            assert last["outcome"] == self.end.result["outcome"]
        assert len(self.received) <= len(events(records, "open")) <= (self.kind == "egress")
        assert all(b"sent\n".startswith(line) for line in self.received)

    def tidy(self):
        """A hidden file that is still there is left for the soak to find."""
        if not list(self.folder.glob("out/.*")):
            shutil.rmtree(self.folder)
