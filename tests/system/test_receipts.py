"""Signed logs, and receipts."""

import base64
import hashlib
import json
import shutil
from pathlib import Path

import pytest

import boxes
from harness import read_audit, tripwire, wait_for

POLICY = "[output made]\npath = /out\nto = made\n"


def rechained(records, keep_signatures):
    previous, lines = "0" * 64, []
    for record in records:
        tail = {key: record.pop(key) for key in ("key", "signature") if key in record}
        del record["hash"]
        start = json.dumps({**record, "prev": previous}, separators=(",", ":"))[:-1]
        previous = hashlib.sha256(start.encode()).hexdigest()
        rest = json.dumps(
            {"hash": previous, **(tail if keep_signatures else {})}, separators=(",", ":")
        )
        lines.append(f"{start},{rest[1:]}\n")
    return "".join(lines)


@pytest.fixture(scope="class")
def signed(shared_space):
    space = shared_space
    space.run("mkdir /out/d; echo 1 >/out/d/a; ln -s d/a /out/l", POLICY, ["--audit", "log"]).ok()
    space.write("eval.json", '{"scores": [0], "gradings": [{"mode": "clean-room", "flagged": []}]}')
    space.cordon("receipt", "./log", "--eval", "eval.json", "-o", "r.intoto.jsonl").ok()
    space.write("key.pem", space.cordon("receipt", "--public-key").ok().out)
    return space


class TestOneRun:
    VERIFY = ("receipt", "--verify", "--key", "key.pem")

    def test_the_receipt_names_the_log_the_policy_and_the_output(self, signed):
        named = [f"--with={name}" for name in ("log", "policy.ini", "made")]
        needs = [
            f"--require={one}" for one in ("no-egress", "no-tripwire", "clean-room", "unflagged")
        ]
        done = signed.cordon(*self.VERIFY, "--json", *named, *needs, ".").ok()
        [sandbox] = json.loads(done.out)["statement"]["predicate"]["sandboxes"]
        assert sandbox["audit_hash"] == read_audit(signed.folder / "log")[-1]["hash"]
        assert (sandbox["policy"]["text"], sandbox["reach"]["network"]) == (POLICY, "none")

    def test_openssl_verifies_it_and_only_the_owner_can_read_the_key(self, signed):
        envelope = json.loads((signed.folder / "r.intoto.jsonl").read_text())
        kind, payload = envelope["payloadType"].encode(), base64.b64decode(envelope["payload"])
        signed.write("message", b"DSSEv1 %d %b %d %b" % (len(kind), kind, len(payload), payload))
        signed.write("signature", base64.b64decode(envelope["signatures"][0]["sig"]))
        words = "pkeyutl -verify -pubin -inkey key.pem -rawin -in message -sigfile signature"
        signed.call(["openssl", *words.split()]).ok()
        assert (signed.folder / "home/signing-key.pem").stat().st_mode & 0o077 == 0

    @pytest.mark.parametrize("name", ["log", "policy.ini", "made/d/a"])
    def test_a_changed_byte_is_found(self, signed, name, tmp_path):
        shutil.copytree(signed.folder / "made", tmp_path / "made", symlinks=True)
        (tmp_path / name).write_bytes(b"0" + (signed.folder / name).read_bytes()[1:])
        done = signed.cordon(
            *self.VERIFY, "--with", tmp_path / Path(name).parts[0], "r.intoto.jsonl"
        )
        assert (done.status, "has changed" in done.err) == (1, True)

    def test_a_changed_score_is_found(self, signed):
        envelope = json.loads((signed.folder / "r.intoto.jsonl").read_text())
        payload = base64.b64decode(envelope["payload"]).replace(b'"scores":[0]', b'"scores":[1]')
        signed.write(
            "forged", json.dumps(envelope | {"payload": base64.b64encode(payload).decode()})
        )
        done = signed.cordon(*self.VERIFY, "forged")
        assert (done.status, "was changed" in done.out) == (1, True)

    @pytest.mark.parametrize("keep_signatures", [True, False])
    def test_a_log_that_was_chained_afresh_gets_no_receipt(self, signed, keep_signatures):
        records = read_audit(signed.folder / "log")
        records[-1]["exit_code"] = 7
        signed.write("fresh", rechained(records, keep_signatures))
        plain = signed.cordon("audit", "verify", "./fresh")
        expected = (1, "chained afresh") if keep_signatures else (0, "UNSIGNED")
        assert (plain.status, expected[1] in plain.out) == (expected[0], True)
        assert signed.cordon("audit", "verify", "--key", "key.pem", "./fresh").status == 1
        assert "no receipt" in signed.cordon("receipt", "./fresh").err
        signed.cordon("audit", "verify", "--key", "key.pem", "./log").ok()


def test_an_operators_key_signs_and_another_does_not_verify(space):
    space.write("first.pem", space.cordon("receipt", "--public-key").ok().out)
    key = "home/signing-key.pem"
    space.call(["openssl", "genpkey", "-algorithm", "ed25519", "-out", key]).ok()
    space.call(["openssl", "pkey", "-in", key, "-pubout", "-out", "second.pem"]).ok()
    policy = "[egress a]\nhost = a.test\n[canary c]\npath = /c\n" + tripwire("canary", "do = log")
    space.run("cat /c", policy, ["--audit", "log"]).ok()
    checks = [
        space.cordon("audit", "verify", "--key", f"{n}.pem", "./log") for n in ("first", "second")
    ]
    assert [check.status for check in checks] == [1, 0]
    space.cordon("receipt", "./log", "-o", "receipt").ok()
    assert space.cordon("receipt", "--verify", "--key", "first.pem", "receipt").status == 1
    for need in ("no-egress", "no-tripwire", "clean-room"):
        done = space.cordon("receipt", "--verify", "--require", need, "receipt")
        assert (done.status, f"  {need}: " in done.out) == (1, True)

    space.write(key, "not a key")
    assert "no Ed25519 private key" in space.run("true").err


def test_a_long_run_is_signed_as_it_goes_and_its_guest_cannot_read_the_key(space):
    box = boxes.start(space, "[share all]\nfrom = .\npath = /all\n")
    assert box.out("find /all -name 'signing*'") == ""
    wait_for(
        lambda: box.out("sleep 1")
        or any("signature" in one for one in box.records("exec") + box.records("exit"))
    )
