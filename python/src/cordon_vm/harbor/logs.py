"""Harbor's console, trial log and job log hear only its own loggers, so Cordon's words go there."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from cordon_vm.program import logger

REMEDY = (
    "`network_mode` and `allowed_hosts` in task.toml decide what it may reach. You can add a host "
    "with --allow-environment-host, --allow-agent-host or --allow-verifier-host, and lead one to a "
    "server of your own with `--ek addresses`."
)

_trial: ContextVar[logging.Logger | None] = ContextVar("trial", default=None)


def _divert(record: logging.LogRecord) -> bool:
    if trial := _trial.get():
        trial.log(record.levelno, "cordon: %s", record.getMessage())
    return trial is None


logger.addFilter(_divert)


@contextmanager
def logging_to(trial: logging.Logger) -> Iterator[None]:
    token = _trial.set(trial)
    try:
        yield
    finally:
        _trial.reset(token)
