"""The example policies, each kind of section alone, and bundles as engines write them."""

from pathlib import Path

from seeding import line

RULES = [
    "[egress a]\nhost = A.test.\nhost = *.b.test\nport = 80\nport = 443\nsend = 1 MB\n",
    "[egress a]\nhost = 10.0.0.0/8\nhost = 192.0.2.1\nport = any\nprotocol = tcp\nstart = closed\n",
    "[egress a]\npublic = yes\n[egress b]\nhost = a.test\naddress = [::1]:8443\nca = ca.pem\n",
    "[egress a]\nhost = a.test\nmethod = get\nprefix = /a/%7e/\n",
]
SECTIONS = [
    "\ufeff[Machine]\r\n\timage = 'a/b' # note\r\ncpus = 2\nmemory = 0.5G\ndisk = 20GiB\n",
    "[machine]\nkernel = ./k\nsharing = none\n[limits]\ntime = 10 min\noutput = 64M\n",
    "[input a]\nfrom = ~/a\npath = /a\nowner = 1:2\nexclude = *.o\nallow = k\n"
    "[output b]\nchanges = a\nto = b.patch\nsize = 1M\n[output c]\npath = /c\nto = c\n",
    "[link a]\nname = app\n[expose a]\nport = 3000\n",
    RULES[3] + "[secret KEY]\nfrom = file:k\negress = a\nheader = X-Key\n",
    RULES[0] + "[canary c]\npath = /c\n[tripwire t]\nwhen = canary:c\ncount = 1\ndo = close:a\n"
    "[tripwire u]\nwhen = budget:a\ndo = freeze\nnotify = ./n\n",
]
CEILING = "[host]\nwaive = landlock\nbind = /a\n[machine]\ncpus = 2\nmemory = 1G\ndisk = 9G\n"
ID = "0123456789abcdef" * 4


def bind(source, destination, *options):
    return {"destination": destination, "source": source, "options": ["rbind", *options]}


def bundle(process=(), linux=(), **fields):
    namespaces = [{"type": kind} for kind in ("pid", "ipc", "mount")]
    usual = {"ociVersion": "1.0", "root": {"path": "root", "readonly": True}}
    process = {"args": ["a"], "cwd": "/", **dict(process)}
    return line(
        {**usual, "process": process, "linux": {"namespaces": namespaces, **dict(linux)}} | fields
    )


def bundles():
    user = {"uid": 1, "gid": 2, "umask": 18, "additionalGids": [3]}
    limit = {"type": "RLIMIT_NOFILE", "soft": 1, "hard": 2}
    yield bundle({"user": user, "rlimits": [limit], "capabilities": {"ambient": ["CAP_KILL"]}})
    yield bundle({"env": ["A=b"], "terminal": True, "consoleSize": {"height": 1}, "oomScoreAdj": 9})
    cpu = {"quota": 150000, "period": 100000, "cpus": "0-3,6"}
    resources = {"memory": {"limit": 2**28}, "cpu": cpu, "unified": {"pids.max": "9"}}
    yield bundle(
        linux={"resources": resources, "cgroupsPath": "a-b.slice:c:d", "seccomp": {"a": 1}}
    )
    paths = {"maskedPaths": ["/a", "/proc/b"], "readonlyPaths": ["/c"], "sysctl": {"net.a": "1"}}
    yield bundle(linux=paths, hostname="a", hooks={"prestart": [{"path": "/a", "args": ["a"]}]})
    kinds = {"/dev": "tmpfs", "/sys": "sysfs", "/proc": "proc", "/c": "cgroup"}
    options = ["ro", "size=1", "tmpcopyup"]
    yield bundle(
        mounts=[{"destination": d, "type": t, "options": options} for d, t in kinds.items()]
    )
    yield bundle(mounts=[bind(f"{ID}/hosts", "/etc/hosts"), bind(f"{ID}/shm", "/dev/shm")])
    for source in ("data", "pipe", "out"):
        yield bundle(mounts=[bind(f"allowed/{source}", "/a"), bind("allowed", "/b", "rro")])
    yield bundle(mounts=[bind("", "/a")])
    pod = {"io.kubernetes.cri.container-type": "container", "io.kubernetes.cri.sandbox-id": "a"}
    yield bundle(annotations=pod)
    yield bundle(annotations={"dev.cordon.policy": "a", "io.container.manager": "other"})


def seeds():
    examples = sorted(Path(__file__).parents[3].glob("configs/**/*.ini"))
    yield from (example.read_bytes() for example in examples)
    yield from (text.encode() for text in RULES + SECTIONS)
    yield from (f"{rule}\f{most}".encode() for rule in RULES for most in RULES)
    yield f"{SECTIONS[0]}\f{CEILING}[tripwire t]\nwhen = denied\ndo = kill\n".encode()
    yield from bundles()
