"""Runs in cordon/debian. Tries the host's vsock ports from Linux, and counts the answers."""

import collections
import errno
import socket

answers = collections.Counter()
for port in [*range(256), 1024, 5000, 65535, 65537, 2**32 - 2]:
    with socket.socket(socket.AF_VSOCK) as attempt:
        answers[errno.errorcode.get(attempt.connect_ex((socket.VMADDR_CID_HOST, port)), port)] += 1
print(dict(answers))
