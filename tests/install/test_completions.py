"""The completions, typed into real shells."""

import os
import re
from pathlib import Path

import pytest

from harness import BUILD, ROOT, on_terminal, read_until
from images.making import file, tar
from images.store import Store

COMPLETIONS = ROOT / "configs/completions"
SHELLS = {
    "bash": (["bash", "--norc"], f". '{COMPLETIONS}/cordon.bash'"),
    "zsh": (
        ["zsh", "-f"],
        f"fpath+=('{COMPLETIONS}'); autoload compinit; compinit -uD; bindkey -e",
    ),
}
LINES = {
    "cordon snap": "cordon snapshot",
    "cordon --emu": "cordon --emulate",
    "cordon --emulate audit rep": "cordon --emulate audit report",
    "cordon run --time": "cordon run --timeout",
    "cordon run -ip my": "cordon run -ip my task.ini",
    "cordon run --policy=my": "cordon run --policy=my task.ini",
    "cordon run --input repo=my": "cordon run --input repo=my task.ini",
    "cordon run --image team/": "cordon run --image team/app:1.2",
    "cordon run --image=team/app:": "cordon run --image=team/app:1.2",
    "cordon run -- --time": "cordon run -- --time",
    "cordon exec -w /work bo": "cordon exec -w /work box",
    "cordon exec box bo": "cordon exec box bo",
    "cordon stop other bo": "cordon stop other box",
    "cordon cp file bo": "cordon cp file box:",
    "cordon egress box cl": "cordon egress box close",
    "cordon explain my": "cordon explain my task.ini",
    "cordon nonsense bo": "cordon nonsense bo",
}


@pytest.mark.parametrize("shell", SHELLS)
def test_a_tab_finishes_commands_flags_files_images_and_sandboxes(space, shell):
    Store(space).add(tar(file("a")), "team/app:1.2")
    space.cordon("ls").ok()
    (Path(space.env["CORDON_HOME"]) / "sandboxes/box").mkdir()
    space.write("my task.ini", "")
    space.env |= {"PATH": f"{BUILD}:{os.environ['PATH']}", "HOME": str(space.folder)}
    space.env |= {"TERM": "dumb", "INPUTRC": os.devnull}
    command, setup = SHELLS[shell]
    finished = {}
    with on_terminal(space, command, 24, 200) as (_, terminal):
        os.write(terminal, f"{setup}; say() {{ echo \"<<$*>>\"; }}; PS1=re''ady%\\ \n".encode())
        read_until(terminal, b"ready")
        for line in LINES:
            os.write(terminal, f"{line}\t\x01say \n".encode())
            finished[line] = re.search("<<(.*)>>", read_until(terminal, b">>").decode())[1]
            read_until(terminal, b"ready")
    assert finished == LINES


def test_completing_starts_no_emulated_host_and_reports_no_error(space):
    run = space.cordon("__complete", "--emulate", "stop", "").ok()
    assert (run.out, run.err) == ("", "")
    assert not list(space.folder.glob("home/emulated-host/*"))
    space.env["CORDON_HOME"] = "/proc/nowhere"
    assert space.cordon("__complete", "stop", "").ok().err == ""
