"""Cordon's microVM sandboxes, from Python. docs/python.md is the manual."""

from .blocking import Group, Job, Process, Sandbox
from .errors import CommandFailed, CordonError, CordonNotFound, NoSuchUser, SandboxEnded, Tripwire
from .group import AsyncGroup
from .jobs import AsyncJob
from .process import AsyncProcess, Chunk, Result, ServiceOptions
from .program import Program
from .sandbox import AsyncSandbox

__all__ = [
    "AsyncGroup",
    "AsyncJob",
    "AsyncProcess",
    "AsyncSandbox",
    "Chunk",
    "CommandFailed",
    "CordonError",
    "CordonNotFound",
    "Group",
    "Job",
    "NoSuchUser",
    "Process",
    "Program",
    "Result",
    "Sandbox",
    "SandboxEnded",
    "ServiceOptions",
    "Tripwire",
]
