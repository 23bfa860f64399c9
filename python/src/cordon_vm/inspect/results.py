"""A command's ending, as Inspect's contract and its Docker provider have it."""

import errno
import os

from inspect_ai.util import ExecResult, SandboxTimeoutError

from ..process import Result
from ..program import logger
from .samples import note

_CONTINUATIONS = bytes(range(0x80, 0xC0))


def _text(data: bytes, truncated: bool) -> str:
    return (data.lstrip(_CONTINUATIONS) if truncated else data).decode(errors="replace")


def not_run(status: int, reason: str) -> ExecResult[str]:
    return ExecResult(success=False, returncode=status, stdout="", stderr=f"cordon: {reason}\n")


def translate(result: Result, program: str, timeout: int | None) -> ExecResult[str]:
    stdout, stderr = (_text(data, result.truncated) for data in (result.stdout, result.stderr))
    if result.outcome == "timeout":
        raise SandboxTimeoutError(
            f"Command timed out after {timeout} seconds", stdout + stderr or None, reason="command"
        )
    if result.outcome == "out_of_memory":
        name, job = result.record["name"], result.record["job"]
        note("out_of_memory", sandbox=name, job=job, reason=result.reason)
        logger.warning("%s: %s", name, result.reason)
        stderr += "\n" * (stderr[-1:] not in "\n") + f"cordon: {result.reason}\n"
    elif result.reason and result.outcome == "exited":
        # Only a program that never ran has a reason; one that exits 126 by itself has none.
        if result.reason.endswith(os.strerror(errno.EACCES)):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), program)
        return not_run(result.exit_code, result.reason)
    for warning in result.record["warnings"]:
        note("warning", sandbox=result.record["name"], job=result.record["job"], reason=warning)
    return ExecResult(success=result.ok, returncode=result.exit_code, stdout=stdout, stderr=stderr)
