"""A group of the most members that there may be."""

import boxes
from harness import read_audit


def test_sixty_four_members_reach_each_other_and_each_record_has_its_own_channels(space):
    stems = [f"m{number}" for number in range(64)]
    group = boxes.start_group(space, "big", **dict.fromkeys(stems, "[link l]\npool = all\n"))
    script = f"for name in all {' '.join(stems)}; do ping -c 1 -W 300 $name; done"
    assert group["m63"].out(script).count(" 1 packets received") == 65
    log = read_audit(group["m0"].entry["audit_log"])
    [start] = [one for one in log if (one["event"], one["sandbox"]) == ("start", "big.m7")]
    links = [one for one in start["explain"]["channels"] if one["kind"] == "link"]
    assert len(start["links"]["peers"]) == len(links) == 63
    assert all("m7" in (one["from"], one["to"]) for one in links)
