"""Each request, and an agent that answers it. The numbers are those of main.c and wire.h."""

from seeding import line, piece, script, string, u16, u32, u64

HELLO, STARTED, FINISHED, DATA, END, CREDIT, REFUSE, ATTEMPT = 1, 2, 3, 17, 18, 19, 20, 21
TURN, READ, LEAVE, WAIT = script(9), script(3, 0), script(5, 0), script(12, 100)


def frame(message, body=b"", stream=0, job=1):
    return script(6, job, message, stream, piece(body))


def ask(request, descriptors=0, client=0, **fields):
    return script(0, client, descriptors, line({"version": 1, "request": request, **fields})) + TURN


def finished(end=0, code=0, kills=0, reason="why"):
    return frame(FINISHED, u32(end, code, kills) + string(reason)) + TURN


def event(half, kind, rule=0, ticket=0, text=b"why"):
    head = u32(kind, 1, rule, 0) + u64(ticket, 1, 2, 3) + u16(443) + b"a.test"
    return script(13, half, piece(head), piece(text)) + TURN


def conversations():
    output = frame(STARTED) + frame(DATA, b"out", 1) + frame(END, stream=1) + READ
    options = {"env": ["A=b"], "workdir": "/", "user": {"hex": "ff"}, "timeout_ms": 9000}
    command = ask("exec", 3, argv=["a"], stdin=True, tty=True, size=[24, 80], **options)
    for end in (finished(), finished(1, 9, 1), finished(2), finished(4), LEAVE + WAIT, WAIT * 2):
        yield command + output + end
    yield command + frame(STARTED) + (script(7, 1, DATA, 2, u16(65535)) + READ) * 6 + finished()
    yield command + frame(STARTED) + script(2, 0, u16(99)) + frame(CREDIT, u32(9)) + frame(REFUSE)
    yield command + script(1, 0, line({"signal": 15, "size": [1, 2]})) * 3 + script(4, 0) + output
    yield ask("exec", argv=["a"], detach=True) + output + finished(3) + ask("logs", client=1)
    record = ask("record", client=1, job=1, sha256="0" * 64, files=1, bytes=1)
    yield ask("copy_in", 1, path="/a", name="b", owner="c", host_path="d") + finished() + record
    yield ask("copy_out", 1, path="/a") + output + finished(code=1)
    for expose in ("site", "other"):
        yield ask("forward", expose=expose, address="a") + ask("connect", 1, expose=expose) + output
    yield ask("pause") + ask("exec", 3, argv=["a"]) + ask("resume") + ask("stop")
    for pause in (False, True):
        yield ask("expire", after_ms=0, pause=pause) + ask("expire", after_ms=None)
    for signal in (0, 9, 15):
        asking = ask("job", job=1, signal=signal, **{"from": 1})
        yield ask("exec", argv=["a"], detach=True) + output + asking + finished() + asking
    yield ask("egress", rule="a", open=True) + ask("snapshot", forks=["a"]) + finished()
    yield frame(ATTEMPT, string("a.test") + u32(600)) * 2 + script(8, piece(bytes(5)))
    yield ask("exec", 3, 2, argv=["a"]) + (script(7, 1, DATA, 1, u16(65535)) + TURN) * 6
    for kind in range(12):
        ready = event(0, 0) + event(1, 0)
        yield ready + ask("egress", rule="a", open=False) + event(1, kind, ticket=1)
        yield ready + event(0, kind, rule=-1, text=b"")
    # Neither an agent nor a monitor can make a failure go unexplained.
    yield command + finished(4, reason="")
    yield ask("exec", argv=["a"], detach=True) + finished(reason="")
    for kind in range(5):
        yield ask("copy_out", 1, path="/a") + script(11, piece(u32(kind)))
        report = u32(kind, 1) + u64(0, 9, 5) + b"text"
        yield command + script(10, piece(b"panic\x1b\n"), 9) + script(11, piece(report))


def seeds():
    return (frame(HELLO, u32(1), job=0) + rest for rest in conversations())
