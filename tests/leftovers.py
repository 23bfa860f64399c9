"""All that Cordon could leave on a host."""

import os
import time
from contextlib import suppress
from pathlib import Path

from harness import CORDON, PATIENCE, status_of

EMULATED = Path("/run/cordon-emulated")


def processes():
    found = set()
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            if Path(f"/proc/{pid}/cmdline").read_text().startswith(("cordon-", CORDON)):
                found.add(int(pid))
    return found


def cache_of(space):
    return EMULATED / f"cache-{os.geteuid()}" if EMULATED.exists() else space.folder / "home/cache"


def leftovers(space):
    """Blank disks and templates are a cache, and audit logs are kept. The store of checkpoints
    counts by what is in it."""
    kept, cache = ("blank-", "templates", "checkpoints"), cache_of(space)
    files = [path for path in cache.glob("*") if not path.name.startswith(kept)]
    files += [*cache.glob("checkpoints/*/*"), *space.folder.rglob(".cordon-partial-*")]
    return {
        "processes": processes(),
        "mounts": Path("/proc/self/mountinfo").read_text(),
        "cgroups": set(Path("/sys/fs/cgroup").rglob("cordon-sandbox-*")),
        "files": set(files),
    }


def new_leftovers(space, before):
    now = leftovers(space)
    mounts = now.pop("mounts")
    new = {kind: found - before[kind] for kind, found in now.items() if found - before[kind]}
    return new if mounts == before["mounts"] else {**new, "mounts": mounts}


def memory_held():
    """Bytes that the host could not take back, in the kernel and in processes other than this."""
    kinds = ("AnonPages", "Shmem", "SUnreclaim", "PageTables", "SecPageTables", "VmallocUsed")
    sizes = dict(line.split()[:2] for line in Path("/proc/meminfo").read_text().splitlines())
    own = int(status_of("self")["RssAnon"].split()[0])
    return 1024 * (sum(int(sizes[f"{kind}:"]) for kind in kinds) - own)


def open_files():
    return int(Path("/proc/sys/fs/file-nr").read_text().split()[0])


def disk_used(folder):
    """This counts files with no name too."""
    os.sync()
    status = os.statvfs(folder)
    return (status.f_blocks - status.f_bfree) * status.f_frsize


def settled(find):
    """What `find` still finds, when there has been time for it to go."""
    deadline = time.monotonic() + PATIENCE / 10
    while (found := find()) and time.monotonic() < deadline:
        time.sleep(0.1)
    return found
