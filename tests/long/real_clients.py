"""The clients that clients/fetch gets, as a policy's inputs."""

from harness import BUILD

CLIENTS = BUILD / "tests/clients"
NODE = "LD_LIBRARY_PATH=/node/lib /node/node"


def inputs(*names):
    return f"[input busybox]\nfrom = {CLIENTS}/busybox\npath = /busybox\n" + "".join(
        f"[input {name}]\nfrom = {CLIENTS}/{name}.squashfs\npath = /{name}.squashfs\nallow = *\n"
        for name in names
    )


def mounting(*names):
    """A script that puts each at /NAME."""
    script = "".join(
        f"mkdir /{name}; /busybox mount -o loop,ro /{name}.squashfs /{name}; " for name in names
    )
    return script + "ln -s /node/share /usr/share/nodejs; " * ("node" in names)
