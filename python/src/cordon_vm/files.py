"""Reads and writes one file in a guest, with the rights of one of its users."""

import errno
import os
from collections.abc import Callable
from dataclasses import replace

from .errors import CommandFailed
from .process import AsyncProcess, Result

FILE_LIMIT = 1 << 30
FILE_TIMEOUT = 600

# The user may be root, so nothing comes from the image's own PATH.
ENV = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL": "C"}

# A pipe or a device could keep either waiting for ever.
PRELUDE = """
case $1 in /*) file=$1 ;; *) file=./$1 ;; esac
if [ -e "$file" ] && [ ! -f "$file" ] && [ ! -d "$file" ] && [ "$file" != /dev/null ]; then
    echo ': Invalid argument' >&2; exit 1
fi
"""
READ_BIT = """
case $(stat -Lc %A "$file" 2>/dev/null) in
--??-??-??) echo ': Permission denied' >&2; exit 1 ;;
esac
"""
READ = 'exec cat "$file"'
WRITE = '[ -d "${file%/*}/" ] || mkdir -p "${file%/*}/" && exec cat >"$file"'

CAUSES = {os.strerror(number): number for number in errno.errorcode}

Stream = Callable[..., AsyncProcess]


def _check(result: Result, path: str) -> None:
    if result.outcome == "timeout":
        raise TimeoutError(errno.ETIMEDOUT, f"Not done after {FILE_TIMEOUT} s", path)
    if not result.ok:
        cause = result.stderr.decode(errors="replace").strip().rpartition(": ")[2]
        raise OSError(CAUSES[cause], cause, path) if cause in CAUSES else CommandFailed(result)


def _run(stream: Stream, script: str, path: str, **options: object) -> AsyncProcess:
    folder = "/" if path.startswith("/") else None
    words = ["/bin/sh", "-c", PRELUDE + script, "sh", path]
    return stream(words, cwd=folder, env=ENV, timeout=FILE_TIMEOUT, **options)


async def read(
    stream: Stream, path: str, user: str | int | None, limit: int, needs_read_bit: bool = False
) -> bytes:
    """With `needs_read_bit`, even root is refused a file that nobody may read."""
    content, complaint = bytearray(), b""
    async with _run(stream, READ_BIT * needs_read_bit + READ, path, user=user) as process:
        async for source, data in process:
            if source == "stderr":
                complaint = (complaint + data)[-4096:]
            elif len(content) + len(data) > limit:
                raise OSError(errno.EFBIG, f"File larger than the limit of {limit} bytes", path)
            else:
                content += data
        result = await process.wait()
    _check(replace(result, stderr=complaint), path)
    if result.truncated:
        raise OSError(errno.EFBIG, "File larger than `output` under [limits]", path)
    return bytes(content)


async def write(stream: Stream, path: str, content: str | bytes, user: str | int | None) -> None:
    async with _run(stream, WRITE, path, user=user, input=content) as process:
        _check(await process.wait(limit=4096), path)
