"""Ten times the usual number of checkpoints, input files and sandboxes."""

import os
import subprocess

import boxes
from boxes import SMALL
from harness import MIB
from scaling import Stopwatch, packed_disks, report, space_taken


def test_a_thousand_checkpoints_take_ten_times_the_space_of_a_hundred(space):
    box, checkpoints = boxes.start(space, SMALL), Stopwatch("checkpoints")
    space.cordon("checkpoint", box.name, "root").ok()
    taken = [space_taken(space, "checkpoints")]
    for step in range(1, 1001):
        box.out(f"echo {step} | tee -a /path >>/dev/shm/path")
        with checkpoints:
            space.cordon("checkpoint", box.name, f"s{step}").ok()
        if step in (100, 1000):
            taken.append(space_taken(space, "checkpoints") - taken[0])
    checkpoints.report()
    print(f"they took {taken[2] / MIB:.0f} MiB, which is {taken[2] / taken[1]:.1f} times")
    assert taken[2] < 12 * taken[1]

    for step in (1, 1000, 33, 999, 500):
        space.cordon("rollback", box.name, f"s{step}").ok()
        seen = box.out("echo 3 >/proc/sys/vm/drop_caches; cat /path /dev/shm/path").split()
        assert seen == [str(number) for number in range(1, step + 1)] * 2
    box.stop()
    space.cordon("prune", "--checkpoints").ok()
    assert space_taken(space, "checkpoints") < MIB


def fill(top, count):
    for first in range(0, count, 100):
        (top / str(first)).mkdir(parents=True)
        folder = os.open(top / str(first), os.O_PATH)
        for number in range(first, first + 100):
            file = os.open(str(number), os.O_WRONLY | os.O_CREAT, 0o644, dir_fd=folder)
            os.write(file, b"%d\n" % number)
            os.close(file)
        os.close(folder)


def test_an_input_of_half_a_million_files_is_packed_once_and_is_never_stale(space):
    space.run(["true"], "[input files]\nfrom = policy.ini\npath = /in/policy.ini\n").ok()
    watches = {count: Stopwatch("starts") for count in (50_000, 500_000)}
    for count in watches:
        fill(space.folder / str(count), count)
    for count, watch in watches.items():
        policy, last = f"[input files]\nfrom = {count}\npath = /in\n", f"{count - 100}/{count - 1}"
        script = f"cat /in/0/0 /in/{last}; ls /in | wc -l"
        earlier, packed = len(packed_disks(space)), []
        for _ in range(2):
            with watch:
                run = space.run(script, policy).ok()
            assert run.out.split() == ["0", str(count - 1), str(count // 100)]
            packed.append(packed_disks(space))
        assert len(packed[0]) == earlier + 1 and packed[0] == packed[1]

    changed = space.folder / "500000/0/0"
    before = changed.stat()
    changed.write_text("x\n")
    os.utime(changed, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert space.run("cat /in/0/0", policy).ok().out == "x\n"
    for index, which in enumerate(["first", "second"]):
        report(f"a {which} start with 500000 files", *(w.times[index] for w in watches.values()))
    subprocess.run(["rm", "-r", *map(str, watches)], cwd=space.folder, check=True)


def test_five_hundred_idle_sandboxes_run_at_once(space, leaves_nothing):
    boxes.start(space).stop()
    starts, alive = Stopwatch("starts that last"), []
    for _ in range(500):
        with starts:
            alive.append(boxes.start(space))
    starts.report()
    assert {entry["name"] for entry in boxes.listed(space)} == {box.name for box in alive}
    boots = {box.out("cat /proc/sys/kernel/random/uuid") for box in alive}
    assert len(boots) == 500
