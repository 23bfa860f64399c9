"""Files in a guest, through the guest agent's errand `files`. See guest/init/files.h."""

import errno
import os
import posixpath
import stat
from urllib.parse import unquote

from cordon_vm.errors import Record
from cordon_vm.process import AsyncProcess, Result

from .fleet import Box
from .wire import Refusal, moment

LINE_MAX = 1 << 20

_LISTING_MAX = 32 << 20
_STATUSES = {
    errno.ENOENT: 404,
    errno.EEXIST: 409,
    errno.ESRCH: 401,
    errno.ENOSPC: 507,
    errno.EOVERFLOW: 507,
}


def errand(box: Box, verb: str, user: str, *words: str, stdin: bool = False) -> AsyncProcess:
    command = ["/dev/cordon-init", "files", verb, user, *words]
    try:
        return box.sandbox.stream(command, user="root", cwd="/", stdin=stdin)
    except ValueError as error:
        raise Refusal(400, str(error)) from None


def check(result: Result, path: str, complaint: bytes = b"") -> None:
    if result.truncated:
        raise Refusal(507, f"{path}: it is too large, for a listing or for the policy's `output`")
    if not result.ok:
        said = (complaint + result.stderr).decode(errors="replace")[:2000]
        cause = result.reason or said or os.strerror(result.exit_code).lower()
        raise Refusal(_STATUSES.get(result.exit_code, 400), f"{path}: {cause}")


def words_of(line: bytes) -> list[str]:
    return [unquote(word) for word in line.decode(errors="replace").split(" ")]


def entry_of(words: list[str]) -> Record:
    """As in E2B, a symlink has the type of what it leads to."""
    try:
        path, own, size, owner, group, changed, target, mode, *notes = words
        entry = {
            "name": posixpath.basename(path),
            "path": path,
            "type": "FILE_TYPE_DIRECTORY" if stat.S_ISDIR(int(mode)) else "FILE_TYPE_FILE",
            "size": str(int(size)),
            "mode": int(mode) & 0o777,
            "permissions": stat.filemode(int(own)),
            "owner": owner,
            "group": group,
            "modifiedTime": moment(min(max(float(changed), 0), 2**37)),
            "metadata": dict(zip(notes[::2], notes[1::2], strict=True)),
        }
        is_link = stat.S_ISLNK(int(own))
    except (ValueError, OverflowError):
        raise Refusal(500, "the guest's description of a file makes no sense") from None
    return entry | ({"isSymlink": True, "symlinkTarget": target or path} if is_link else {})


async def entries_from(process: AsyncProcess, path: str) -> list[Record]:
    check(result := await process.wait(_LISTING_MAX), path)
    return [entry_of(words_of(line)[1:]) for line in result.stdout.splitlines()]


async def ask(box: Box, verb: str, user: str, path: str, *more: str) -> list[Record]:
    async with errand(box, verb, user, path, *more) as process:
        return await entries_from(process, path)


def only(entries: list[Record]) -> Record:
    if len(entries) != 1:
        raise Refusal(500, "the guest's description of a file makes no sense")
    return entries[0]
