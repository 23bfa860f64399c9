"""Tripwires on a sandbox that has a network."""

import os
import signal
import time
from types import SimpleNamespace

import boxes
from boxes import SERVE, start_group
from connected import rule
from harness import DEBIAN, events, helper_of, read_until, tripwire, wait_for
from mocks import Echo, Web

SMALL = "[machine]\nmemory = 64M\n"
PRIVATE = "[input private]\nfrom = private\npath = /private\n"
READ = "cat /private/ledger"


def web(mock, name="web", *lines):
    return rule(name, f"{name}.test", mock, "port = 80", *lines)


def reaches(box, name="web"):
    return box.exec(f"wget -qO- {name}.test").status == 0


def test_a_rule_is_cut_before_the_first_byte_arrives_and_never_reopens(space):
    space.write("private/ledger", "secret\n")
    with Echo() as echo, Web() as other:
        policy = PRIVATE + rule("web", "web.test", echo, "port = 7") + web(other, "other")
        box = boxes.start(space, policy + tripwire("read:private", "do = close:web"))
        dial = helper_of(SimpleNamespace(pid=box.entry["pid"]), "cordon-gateway-dial")
        task = f"(echo before; read x; {READ} | tee /dev/stderr) | nc web.test 7"
        with box.spawn(task, "-i") as process:
            read_until(process.stdout, b"before\n")
            os.kill(dial, signal.SIGSTOP)
            try:
                process.stdin.write(b"\n")
                wait_for(lambda: box.records("tripwire"))
                time.sleep(2)
                os.set_blocking(process.stderr.fileno(), False)
                assert not process.stderr.read(), "the read went on before the gateway had obeyed"
            finally:
                os.kill(dial, signal.SIGCONT)
            space.finish(process)
        assert box.out(READ) == "secret\n"
        refused = space.cordon("egress", box.name, "open", "web")
        assert (refused.status, "never opens again" in refused.err) == (125, True)
        box.exec("echo again | nc web.test 7")
        assert (echo.connections, echo.received) == (1, b"before\n")
        assert reaches(box, "other")
        assert "[tripwire wire]: the task read ledger" in space.cordon("logs", box.name).out


def test_a_fork_or_restore_made_after_a_read_stays_closed(space):
    space.write("private/ledger", "secret\n")
    with Web() as mock:
        policy = SMALL + PRIVATE + web(mock) + tripwire("read:private", "do = close:web")
        box = boxes.start(space, policy)
        (early,) = boxes.fork(box, 1)
        box.out(READ)
        space.cordon("snapshot", box.name, "saved").ok()
        later = [*boxes.fork(box, 1), boxes.restore(space, "saved", web(mock))]
        renamed = boxes.restore(space, "saved", policy.replace("web", "site"))
        for each, name in [*((each, "web") for each in later), (renamed, "site")]:
            assert not reaches(each, name)
            assert space.cordon("egress", each.name, "open", name).status == 125
        assert mock.connections == 0
        assert reaches(early)
        assert early.exec(f"{READ}; wget -qO- web.test").status == 1


def test_a_restore_takes_an_input_that_nobody_watched_as_read_and_keeps_what_was_spent(space):
    space.write("private/ledger", "secret\n")
    with Web() as mock, Echo() as echo:
        policy = (
            SMALL + PRIVATE + web(mock) + rule("log", "log.test", echo, "port = 7", "send = 9B")
        )
        box = boxes.start(space, policy)
        box.out("echo 12345 | nc log.test 7")
        space.cordon("snapshot", box.name, "saved").ok()
        restored = boxes.restore(space, "saved", policy + tripwire("read", "do = close:web"))
        assert not reaches(restored)
        restored.exec("echo 12345 | nc log.test 7")
        assert (mock.connections, len(echo.received) <= 9) == (0, True)


def test_denials_add_up_to_a_count(space):
    with Web() as mock:
        policy = web(mock) + tripwire("denied", "count = 3", "do = close:all")
        task = "for try in 1 2 3; do nc web.test 22; wget -qO- web.test; done"
        run = space.run(task, policy)
    assert (run.status, len(mock.requests)) == (1, 2)
    assert [each["count"] for each in run.result["tripwires"]] == [3]


def test_a_spent_budget_freezes_a_machine_that_comes_back_with_no_way_out(space):
    with Web() as mock, Echo() as echo:
        policy = SMALL + web(mock) + rule("log", "log.test", echo, "port = 7", "send = 1K")
        policy += tripwire("budget:log", "do = freeze")
        run = space.run("nc web.test 22; touch /denied; yes | nc log.test 7; sleep 999", policy)
        assert (run.ending, run.result["tripwire"]) == ((123, "tripwire", "host"), "wire")
        box = boxes.restore(space, run.result["snapshot"], policy)
        assert box.out("ls /denied") == "/denied\n"
        assert not reaches(box) and mock.connections == 0


def test_a_tripwire_for_a_secrets_misuse_takes_the_place_of_the_kill(space):
    space.env["REAL_KEY"] = "key-0123456789"
    with Web() as api, Web() as other:
        policy = web(api, "api") + web(other, "other")
        policy += "[secret KEY]\nfrom = env:REAL_KEY\negress = api\n"
        policy += tripwire("secret-misuse", "do = close:api")
        task = 'for host in other api; do wget -qO- --header "Authorization: $KEY" $host.test; done'
        run = space.run(task, policy)
    assert run.ending == (1, "exited", "guest")
    assert (api.received, other.received, len(events(run.audit, "secret_misuse"))) == (b"", b"", 1)


def test_close_all_cuts_links_both_ways(space):
    space.write("private/ledger", "secret\n")
    reader = "[link l]\n" + PRIVATE + tripwire("read:private", "do = close:all")
    group = start_group(space, "g", reader=reader, peer="[link l]\n")
    for box in group.values():
        box.out(SERVE, "-e", "PAGE=up")
    assert group["reader"].out("wget -qO- peer") == "up\n"
    assert group["reader"].exec(f"{READ} && nc -w 5 peer 80").status == 1
    assert group["peer"].exec("nc -w 5 reader 80").status == 1


def test_apts_own_lookups_fire_nothing_and_one_that_hides_behind_them_does(space):
    script = """
        /usr/lib/apt/apt-helper -qq download-file http://web.test/f /tmp/f >&2; test -s /tmp/f
        hostname -i; getent hosts localhost; echo honest
        getent hosts _http._tcp.x.web.test; sleep 99
    """
    with Web() as mock:
        run = space.run(script, DEBIAN + web(mock) + tripwire("denied", "do = kill"))
        assert mock.asked == ["GET /f"]
    assert (run.ending, run.out.split()[-1]) == ((123, "tripwire", "host"), "honest")
    assert [record["host"] for record in events(run.audit, "denied")] == ["_http._tcp.x.web.test"]
