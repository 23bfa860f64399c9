"""Cordon's microVM sandboxes, from Python. docs/python.md is the manual."""

from .blocking import Group, Process, Sandbox
from .errors import CommandFailed, CordonError, CordonNotFound, NoSuchUser, SandboxEnded, Tripwire
from .group import AsyncGroup
from .process import AsyncProcess, Chunk, Result, ServiceOptions
from .program import Program
from .sandbox import AsyncSandbox

__all__ = [
    "AsyncGroup",
    "AsyncProcess",
    "AsyncSandbox",
    "Chunk",
    "CommandFailed",
    "CordonError",
    "CordonNotFound",
    "Group",
    "NoSuchUser",
    "Process",
    "Program",
    "Result",
    "Sandbox",
    "SandboxEnded",
    "ServiceOptions",
    "Tripwire",
]
