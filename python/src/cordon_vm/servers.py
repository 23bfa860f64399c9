"""The programs behind `cordon serve` and `cordon mcp`. Each needs the extra of its name."""

import argparse
import functools
import importlib
import sys

import anyio

from .errors import CordonError

FAILED = 125


def _run(name: str) -> None:
    parser = argparse.ArgumentParser(f"cordon {name}")
    parser.add_argument("-p", "--policy")
    parser.add_argument("--ceiling", action="append", default=[])
    try:
        command = importlib.import_module(f"cordon_vm.{name}.command")
        command.add_flags(parser)
        anyio.run(functools.partial(command.run, parser.parse_args()))
        return
    except ModuleNotFoundError as error:
        cause = f"{error.name} is missing; run `pip install './python[{name}]'` in the checkout"
    except (CordonError, OSError) as error:
        cause = str(error)
    except KeyboardInterrupt:
        sys.exit(130)
    print(f"cordon: {cause}", file=sys.stderr)
    sys.exit(FAILED)


def serve() -> None:
    _run("serve")


def mcp() -> None:
    _run("mcp")
