"""Receipts and recordings, as libraries that we did not write read them."""

import json

import pytest
from cryptography.hazmat.primitives.serialization import load_pem_public_key
from securesystemslib.dsse import Envelope
from securesystemslib.exceptions import VerificationError
from securesystemslib.signer import SSlibKey
from warcio.archiveiterator import ArchiveIterator

import compose_mock
from cordon_vm import Sandbox
from guests import cordon


def test_a_receipt_is_verified_by_in_totos_own_library(tmp_path):
    with Sandbox() as box:
        log = box.audit_log
    cordon("receipt", log, "-o", tmp_path / "receipt")
    envelope = Envelope.from_dict(json.loads((tmp_path / "receipt").read_text()))
    public = load_pem_public_key(cordon("receipt", "--public-key").encode())
    key = SSlibKey.from_crypto(public, next(iter(envelope.signatures)))
    assert envelope.verify([key], 1)
    assert json.loads(envelope.payload)["_type"] == "https://in-toto.io/Statement/v1"
    envelope.payload += b" "
    with pytest.raises(VerificationError):
        envelope.verify([key], 1)


def test_a_recording_is_read_by_a_warc_library(tmp_path):
    policy, file = tmp_path / "policy.ini", tmp_path / "network.warc"
    with compose_mock.serving() as mock:
        policy.write_text(f"[egress a]\nhost = a.test\nport = 80\naddress = {mock.address}\n")
        with Sandbox(policy, record=file) as box:
            body = box.exec(["wget", "-qO-", "a.test/page"]).check().stdout
    with file.open("rb") as stream:
        [(address, kept)] = [
            (record.rec_headers["WARC-Target-URI"], record.content_stream().read())
            for record in ArchiveIterator(stream, check_digests="raise")
            if record.rec_type == "response"
        ]
    assert (address.startswith("http://a.test"), address.endswith("/page")) == (True, True)
    assert kept == body
