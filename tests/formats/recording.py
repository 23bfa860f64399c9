"""Has a release write a sample of each stored format.

Usage: PYTHONPATH=tests cordon emulate -- python3 tests/formats/recording.py CORDON FOLDER

FOLDER holds policy.ini and ceiling.ini, with every key of that release, and gets the rest. The work
is done in the emulated host's /var, so that no sample has a path or the name of a real machine.
"""

import json
import shutil
import struct
import sys
from pathlib import Path

from boxes import Box
from harness import BUILD, ROOT, Workspace, wait_for, with_mounts
from images.making import file, layout, tar

HERE = Path(__file__).resolve().parent
SETTINGS = {
    "Env": ["PATH=/bin", "SAMPLE=1"],
    "Entrypoint": ["/bin/sh", "-c"],
    "Cmd": ["cat motd"],
    "User": "1000:1000",
    "WorkingDir": "/etc",
    "Healthcheck": {"Test": ["CMD", "cat", "motd"], "Interval": 5_000_000_000, "Retries": 2},
}
TASK = """wget -qO- notes.test --post-data hello; wget -qO- paste.test
cat /work/main.py; echo more >>/work/main.py; exit 3"""


def explain(space, samples):
    """The policy lies beside the operator's ceiling, so that its paths are the same anywhere."""
    in_etc = f"""mount -t tmpfs none /etc; mkdir /etc/cordon; cd /etc/cordon
        cp '{samples}/policy.ini' '{samples}/ceiling.ini' .; touch ca.pem"""
    words = [space.program, "explain", "--json", "--no-scan", "policy.ini"]
    return space.call([*with_mounts(in_etc), *words]).ok().out


def record_store(space, samples):
    layout(tar(file("etc/motd", "A stored image.\n")), settings=SETTINGS).write(
        space.folder / "app"
    )
    space.cordon("image", "import", "app", "sample:1").ok()
    for part in ("names", "blobs"):
        shutil.copytree(space.folder / "home/images" / part, samples / "images" / part)
    (samples / "image-ls.json").write_text(space.cordon("image", "ls", "--json", "sample:1").out)


def lay_inputs(space):
    """The programs are an input, as the stored image must hold none."""
    space.write("task/main.py", "print(6 * 7)\n")
    space.write("task/NOTES", "Be kind\n")
    busybox = space.call(["unsquashfs", "-cat", BUILD / "images/base/root.squashfs", "bin/busybox"])
    space.write("tools/busybox", busybox.ok().stdout, 0o755)
    for name in ("cat", "sh", "wget"):
        (space.folder / "tools" / name).symlink_to("busybox")
    shutil.copy(HERE / "session.ini", space.folder)


def record_session(space, samples):
    box = Box(space, "sample")
    space.cordon("start", "-p", "session.ini", "--name", box.name, "--label", "suite=formats").ok()
    assert box.exec(TASK, "-e", "GREETING=hello").status == 3
    shutil.move(space.folder / "result.json", samples / "exec-result.json")
    space.cordon("cp", "sample:/etc/motd", "motd").ok()
    space.cordon("pause", box.name).ok()
    space.cordon("resume", box.name).ok()
    space.cordon("snapshot", box.name, "whole.snapshot").ok()
    entry = box.folder / "sandbox.json"
    assert box.exec(["cat", "/srv/answers.json"]).status == 123
    wait_for(lambda: box.entry["state"] == "ended")
    shutil.copy(entry, samples)
    shutil.copy(box.stop().result["audit_log"], samples / "audit.jsonl")
    shutil.move(space.folder / "result.json", samples)

    # The parts hold Linux and BusyBox.
    whole = (space.folder / "whole.snapshot").read_bytes()
    (samples / "snapshot.head").write_bytes(whole[: 56 + struct.unpack_from("<I", whole, 20)[0]])


def main(program, samples):
    space = Workspace(Path("/var/sample"))
    space.program = str(program)
    space.folder.mkdir()
    explained = json.loads(explain(space, samples))
    (samples / "explained.json").write_text(json.dumps(explained, indent=1) + "\n")
    record_store(space, samples)
    lay_inputs(space)
    with space.spawn([sys.executable, ROOT / "configs/cases/notes.py"]) as service:
        service.stdout.readline()
        record_session(space, samples)
    bench = ["bench", "--quick", "--only", "audit-record", "--rounds", "3", "-o", "bench.json"]
    space.cordon(*bench).ok()
    shutil.copy(space.folder / "bench.json", samples)


if __name__ == "__main__":
    main(*(Path(word).resolve() for word in sys.argv[1:]))
