"""The memory cap is never what stops a guest that keeps to its policy."""

from cgroups import Site, counters, only_in_the_emulated_host
from harness import read_until

POLICY = "[machine]\nmemory = 128M\ncpus = 2\n"


@only_in_the_emulated_host
def test_a_guest_may_fill_its_memory_and_write_several_times_the_cap_to_its_disk(space):
    script = """
        mkdir /ram; mount -t tmpfs -o size=80M ram /ram; cat /dev/zero >/ram/fill
        set -e; dd if=/dev/zero of=/big bs=1M count=1500 conv=fsync; cat /big >/dev/null
        echo done; read x
    """
    with Site() as site, space.start(script, POLICY, ["-i"], site.enter) as process:
        read_until(process.stdout, b"done\n")
        (cgroup,) = site.sandboxes()
        events = counters(cgroup / "memory.events")
        space.finish(process, b"\n").ok()
    assert events["max"] > 0, "the host's cache never filled the cap"
    assert events["oom"] == 0
