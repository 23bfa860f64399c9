"""Sample credentials, made when a test runs so that none lies in the repository."""

import base64
import random
import string
import textwrap


def noise(length, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(alphabet, k=length))


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def pem(kind="PRIVATE KEY", headers=""):
    body = "\n".join(textwrap.wrap(noise(256), 64))
    return f"-----BEGIN {kind}-----\n{headers}{body}\n-----END {kind}-----\n"


def web_token(claims):
    parts = [encoded(part).rstrip("=") for part in ('{"alg":"RS256"}', claims)]
    return ".".join([*parts, noise(86)])
