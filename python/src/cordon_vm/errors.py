"""What the client raises, apart from the OSError of a file in the guest."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .process import Result

Record = dict[str, Any]
"""A JSON object of Cordon's: a result, an entry of `cordon ls`, or an audit record."""


class CordonError(RuntimeError):
    """Cordon refused or failed. The message has the cause and the remedy."""


class CordonNotFound(CordonError):
    """The `cordon` program is missing."""


class NoSuchUser(CordonError):
    """The image has no such user or group."""


class SandboxEnded(CordonError):
    """The sandbox ended before or during a request. `result` says how, if that is known."""

    def __init__(self, name: str, result: Record) -> None:
        super().__init__(name, result)
        self.name = name
        self.result = result
        self.outcome: str = result.get("outcome", "error")

    def __str__(self) -> str:
        reason, log = self.result.get("reason"), self.result.get("audit_log")
        return (
            f"the sandbox {self.name} has ended ({self.outcome})"
            + (f": {reason}" if reason else "")
            + (f"; its audit log is {log}" if log else "")
        )

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self)!r})"


class Tripwire(SandboxEnded):
    """A tripwire ended the sandbox."""


class CommandFailed(CordonError):
    """From `Result.check`."""

    def __init__(self, result: "Result") -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        result = self.result
        detail = result.reason or repr(result.stderr[-2000:].decode(errors="replace"))
        return f"the command failed ({result.outcome}, status {result.exit_code}): {detail}"
