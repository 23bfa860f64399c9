"""Runs in a guest, with its python3: starts one Jupyter kernel, and relays to it.

Each line of stdin is a cell, as JSON. Its answer is lines in the form that E2B's SDK reads, and
then an empty line. SIGINT interrupts the cell.
"""

from __future__ import annotations

import json
import re
import signal
import sys
import time
from typing import Any

from jupyter_client import KernelManager  # type: ignore[import-not-found]

FORMATS = {
    "text/plain": "text",
    "text/html": "html",
    "text/markdown": "markdown",
    "text/latex": "latex",
    "image/svg+xml": "svg",
    "image/png": "png",
    "image/jpeg": "jpeg",
    "application/pdf": "pdf",
    "application/json": "json",
    "application/javascript": "javascript",
    "e2b/chart": "chart",
    "e2b/data": "data",
}

# Gives a table's data, and a chart's if the image has the package e2b-charts.
ADD_FORMATS = """
def _add_formats():
    import importlib.util, json
    from IPython.core.formatters import BaseFormatter

    def chart(figure):
        import e2b_charts
        return e2b_charts.chart_figure_to_dict(figure)

    def add(mime, kind, convert):
        class Formatter(BaseFormatter):
            def __call__(self, value):
                if (type(value).__module__.partition(".")[0], type(value).__name__) == kind:
                    plain = lambda other: other.tolist() if hasattr(other, "tolist") else str(other)
                    text = json.dumps(convert(value), default=plain)
                    return json.loads(text, parse_constant=lambda _: None)

        shown = get_ipython().display_formatter
        shown.formatters[mime] = Formatter(parent=shown)

    add("e2b/data", ("pandas", "DataFrame"), lambda table: table.to_dict("list"))
    if importlib.util.find_spec("e2b_charts"):
        add("e2b/chart", ("matplotlib", "Figure"), chart)
_add_formats()
del _add_formats
"""
SET_VARIABLES = """
_cordon_before = dict(__import__("os").environ)
__import__("os").environ.update({!r})
"""
RESET_VARIABLES = """
[__import__("os").environ.pop(name, None) for name in {0!r}]
__import__("os").environ.update({{k: v for k, v in _cordon_before.items() if k in {0!r}}})
del _cordon_before
"""


def say(kind: str, **fields: Any) -> None:
    print(json.dumps({"type": kind, **fields}), flush=True)


def relay(message: dict[str, Any]) -> None:
    kind, content = message["msg_type"], message["content"]
    if kind == "stream":
        say(content["name"], text=content["text"], timestamp=time.time_ns())
    elif kind == "execute_input":
        say("number_of_executions", execution_count=content["execution_count"])
    elif kind == "error":
        trace = re.sub(r"\x1b\[[0-9;]*m", "", "\n".join(content["traceback"]))
        say("error", name=content["ename"], value=content["evalue"], traceback=trace)
    elif kind in ("display_data", "execute_result"):
        data = content["data"]
        known = {FORMATS[mime]: data[mime] for mime in data if mime in FORMATS}
        extra = {mime: data[mime] for mime in data if mime not in FORMATS}
        # The SDK's users expect a string's value, and not its spelling.
        text = known.get("text", "")
        if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
            known["text"] = text[1:-1]
        say("result", is_main_result=kind == "execute_result", extra=extra, **known)


def execute(manager: Any, client: Any, code: str, silent: bool) -> None:
    sent = client.execute(code, silent=silent, allow_stdin=False, stop_on_error=False)
    while True:
        if not client.iopub_channel.socket.poll(1000):
            if not manager.is_alive():
                sys.exit("the kernel has died, perhaps for lack of memory")
            continue
        message = client.get_iopub_msg()
        if message["parent_header"].get("msg_id") != sent:
            continue
        if message["content"].get("execution_state") == "idle":
            client.get_shell_msg()
            return
        if not silent:
            relay(message)


def main(language: str) -> None:
    manager = KernelManager(kernel_name="python3" if language == "python" else language)
    manager.start_kernel(stdout=sys.stderr)
    signal.signal(signal.SIGINT, lambda *_: manager.interrupt_kernel())
    client = manager.client()
    client.start_channels(hb=False)
    try:
        client.wait_for_ready()
        if language == "python":
            execute(manager, client, ADD_FORMATS, True)
        print(flush=True)
        for cell in map(json.loads, sys.stdin):
            if cell["env"]:
                execute(manager, client, SET_VARIABLES.format(cell["env"]), True)
            execute(manager, client, cell["code"], False)
            if cell["env"]:
                execute(manager, client, RESET_VARIABLES.format(list(cell["env"])), True)
            print(flush=True)
    finally:
        manager.shutdown_kernel(now=True)


if __name__ == "__main__":
    main(sys.argv[1])
