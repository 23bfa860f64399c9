"""An image with one of everything, made by umoci."""

import os
import random
import shutil
import subprocess
import tarfile

from images.making import NET_RAW, entry, file, folder, hard_link, symlink, tar

SETTINGS = {
    "env": ["PATH=/bin", "GREETING=grüß dich"],
    "cmd": ["sh", "-c", "echo $GREETING"],
    "user": "dev:staff",
    "workdir": "/home/dev",
}


def umoci(*words):
    subprocess.run(["umoci", "--log=error", *map(str, words)], check=True)


def base_layer(programs):
    noise = random.Random(1).randbytes
    return tar(
        *map(folder, ("usr", "usr/bin", "usr/lib", "etc", "home", "opt", "opt/app", "opt/app/sub")),
        *(symlink("bin", "usr/bin"), symlink("lib", "/usr/lib"), folder("tmp", 0o1777)),
        *programs,
        file("etc/passwd", "root:x:0:0::/:/bin/sh\ndev:x:1000:50::/home/dev:/bin/sh\n"),
        file("etc/group", "root:x:0:\nstaff:x:50:\n"),
        *(file("etc/doomed", "x"), file("etc/shadow", "x", mode=0o640, gid=42)),
        *(file("opt/app/old", "old"), file("opt/app/sub/old", "old")),
        folder("home/dev", 0o2750, uid=1000, gid=50, attributes={"user.folder": b"yes"}),
        file("home/dev/naïve name", "text", uid=1000, gid=50, attributes={"user.note": b"\0\xff"}),
        file("usr/bin/ping", "ping", mode=0o755, attributes={"security.capability": NET_RAW}),
        *(file("usr/lib/one", "linked"), hard_link("usr/lib/two", "usr/lib/one")),
        *(file("usr/lib/kept", "first"), hard_link("usr/lib/replaced", "usr/lib/kept")),
        *(file(f"usr/lib/size{size}", noise(size)) for size in (0, 1, 65535, 65536, 200_001)),
        file("usr/lib/holes", bytes(200_000) + b"middle" + bytes(200_000), uid=3_000_000_000),
        file("usr/lib/" + "long" * 60, "text " * 40_000),
        entry("usr/lib/pipe", tarfile.FIFOTYPE, attributes={"trusted.mark": b"1"}),
        entry("usr/lib/device", tarfile.CHRTYPE, devmajor=300, devminor=70_000),
        symlink("usr/lib/dangling", "nowhere", uid=7, gid=8),
    )


def last_layer():
    return tar(
        file("lib/through-a-link", "arrived"),
        hard_link("usr/lib/three", "lib/one"),
        file("usr/lib/.wh.one"),
        file("usr/lib/replaced", "second"),
    )


def make_sample(work, programs=()):
    """Returns the layout, and the root that `umoci unpack` makes of it."""
    layout, bundle, opaque = work / "layout", work / "bundle", work / "opaque"
    image = f"{layout}:sample"

    def add_layer(data):
        (work / "layer.tar").write_bytes(data)
        umoci("raw", "add-layer", "--image", image, work / "layer.tar")

    umoci("init", "--layout", layout)
    umoci("new", "--image", image)
    add_layer(base_layer(programs))

    umoci("unpack", "--image", image, bundle)
    (bundle / "rootfs/etc/doomed").unlink()
    (bundle / "rootfs/etc/added").write_text("added")
    os.link(bundle / "rootfs/etc/added", bundle / "rootfs/tmp/added-too")
    umoci("repack", "--image", image, bundle)
    shutil.rmtree(bundle)

    (opaque / "sub").mkdir(parents=True)
    (opaque / "sub/new").write_text("new")
    umoci("insert", "--image", image, "--opaque", opaque, "/opt/app")
    add_layer(last_layer())

    flags = [f"--config.{key}={word}" for key in ("env", "cmd") for word in SETTINGS[key]]
    flags += [f"--config.user={SETTINGS['user']}", f"--config.workingdir={SETTINGS['workdir']}"]
    umoci("config", "--image", image, *flags)
    umoci("unpack", "--image", image, bundle)
    return layout, bundle / "rootfs"
