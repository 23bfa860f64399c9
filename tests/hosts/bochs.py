"""Usage: bochs.py FOLDER MODEL WORDS

Boots FOLDER's vmlinuz and initramfs in Bochs, whose software CPU has Intel's VMX, and leaves what
the serial port said in FOLDER/console.
"""

import os
import pty
import select
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

PATIENCE = 1500

folder, model, words = Path(sys.argv[1]), *sys.argv[2:]
disc = folder / "disc"
disc.mkdir()
for name in ("vmlinuz", "initramfs"):
    (folder / name).rename(disc / name)
for loader in ("/usr/lib/ISOLINUX/isolinux.bin", "/usr/lib/syslinux/modules/bios/ldlinux.c32"):
    shutil.copy(loader, disc)
(disc / "isolinux.cfg").write_text(
    f"default host\nlabel host\nkernel vmlinuz\nappend initrd=initramfs {words}\n"
)
booting = "-b isolinux.bin -no-emul-boot -boot-load-size 4 -boot-info-table"
subprocess.run(
    f"xorriso -as mkisofs -quiet -o disc.iso {booting} disc".split(),
    cwd=folder,
    check=True,
    stderr=subprocess.DEVNULL,
)

(folder / "settings").write_text(f"""
cpu: model={model}, count=1, ips=100000000, ignore_bad_msrs=1
megs: 1500
clock: sync=none
display_library: term
ata0-master: type=cdrom, path=disc.iso, status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev=console
speaker: enabled=0
sound: driver=dummy
log: /dev/null
panic: action=fatal
""")
# Debian's build starts in its debugger.
(folder / "commands").write_text("c\nq\n")

ours, theirs = pty.openpty()
command = ["bochs", "-q", "-f", "settings", "-rc", "commands"]
streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
with subprocess.Popen(command, cwd=folder, env={**os.environ, "TERM": "vt100"}, **streams) as bochs:
    # It blocks unless its own terminal is read, and also the one that it opens as its screen.
    screens, said, deadline = [ours], b"", time.monotonic() + PATIENCE
    while bochs.poll() is None and time.monotonic() < deadline:
        for screen in select.select(screens, [], [], 1)[0]:
            with suppress(OSError):
                said = said[-4096:] + os.read(screen, 65536)
        if len(screens) == 1 and b'screen "' in said and b'"' in said.partition(b'screen "')[2]:
            screens.append(
                os.open(said.partition(b'screen "')[2].partition(b'"')[0], os.O_RDWR | os.O_NOCTTY)
            )
    bochs.kill()
if not (folder / "console").exists():
    sys.exit(said.decode(errors="replace"))
