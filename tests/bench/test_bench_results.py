"""Saved results: their figures, targets, comparisons and forms."""

import json
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from benching import bench, cells

NASTY = '</style><script>alert("x")</script> | \x1b[2J'


def around(value):
    return [value * 0.99, value, value * 1.01]


def results(host="emulated", size=1, **workloads):
    """Each workload maps backends to their samples, or to a state."""

    def result(backend, samples):
        if isinstance(samples, str):
            return {"backend": backend, "state": samples, "reason": NASTY, "samples": []}
        return {"backend": backend, "state": "measured", "samples": samples}

    names = {name for each in workloads.values() for name in each}
    return {
        "format": 1,
        "made": "2030-01-02T03:04:05.000000Z",
        "command": ["cordon", "bench", NASTY],
        "host": {"kind": host, "cpu": NASTY},
        "backends": [
            {"name": name, "title": name, "cordon": "cordon" in name, "state": "ready"}
            for name in sorted(names)
        ],
        "workloads": [
            {
                "name": name.replace("_", "-"),
                "title": f"{name} {NASTY}",
                "unit": "MiB/s" if "disk" in name else "ms",
                "better": "more" if "disk" in name else "less",
                "size": size,
                "results": [result(*pair) for pair in each.items()],
            }
            for name, each in workloads.items()
        ],
    }


def saved(space, content, name="new.json"):
    return space.write(name, json.dumps(content)).name


def verdicts(space, **workloads):
    def words(limit):
        return limit and {True: "met", False: "missed", None: "-"}[limit["met"]] + (
            "" if limit["clear"] else "?"
        )

    targets = bench(space, "--from", saved(space, results(**workloads)))["targets"]
    return {each["against"]: (words(each["must"]), words(each["aim"])) for each in targets}


def test_figures_follow_from_the_samples_alone(space):
    content = results(start={"native": [2, 2, 2], "crun": [30, 10, 20]})
    content["workloads"][0]["results"][1]["median"] = {"value": 1, "low": 1, "high": 1}
    crun = cells(bench(space, "--from", saved(space, content)))["start", "crun"]
    assert crun["median"] == {"value": 20, "low": 10, "high": 30}
    assert crun["ratio_to_native"] == {"value": 10, "low": 5, "high": 15}


def test_each_start_target_has_its_own_peer(space):
    start = {"bubblewrap": 100, "crun": 200, "qemu": 2000, "cordon-cold": 1000, "cordon": 150}
    start |= {"firecracker-jailed": 1000, "firecracker-restored": 400}
    assert verdicts(space, start={name: around(ms) for name, ms in start.items()}) == {
        "firecracker-jailed": ("met", "missed"),
        "firecracker-restored": ("met", "met"),
        "crun": ("met", None),
        "bubblewrap": (None, "missed"),
        "qemu": ("met", "missed"),
    }


@pytest.mark.parametrize(
    ("cordon", "verdict"),
    [
        (around(90), ("missed", "missed")),
        (around(120), ("met", "missed")),
        (around(200), ("met", "met")),
        ([90, 101, 160], ("met?", "missed?")),
        ([200], ("met?", "met?")),
        ("failed", ("-?", "-?")),
    ],
)
def test_throughput_must_be_at_least_the_peers(space, cordon, verdict):
    assert verdicts(space, disk_read={"qemu": around(100), "cordon": cordon}) == {"qemu": verdict}


def test_memory_is_judged_by_itself_and_a_crowd_against_none(space):
    crowd = {"cordon": around(100), "cordon-crowded": around(130)}
    assert verdicts(space, idle={"cordon": around(4.5)}, crowd=crowd) == {
        None: ("met", "missed"),
        "cordon": ("missed", "missed"),
    }


@pytest.mark.parametrize(
    ("workload", "backend", "now", "size", "change", "status"),
    [
        ("start", "cordon", around(150), 1, "worse", 1),
        ("start", "cordon", around(50), 1, "better", 0),
        ("start", "cordon", around(105), 1, "same", 0),
        ("start", "cordon", [90, 150, 160], 1, "unclear", 0),
        ("start", "cordon", "failed", 1, "failed", 1),
        ("start", "cordon", "needs_kvm", 1, "unmeasured", 0),
        ("start", "cordon", around(150), 2, "other_size", 0),
        ("start", "crun", around(150), 1, "worse", 0),
        ("disk_read", "cordon", around(50), 1, "worse", 1),
        ("disk_read", "cordon", around(150), 1, "better", 0),
    ],
)
def test_compare_flags_cordons_regressions(space, workload, backend, now, size, change, status):
    old = saved(space, results(**{workload: {backend: around(100)}}), "old.json")
    flags = ["--from", saved(space, results(size=size, **{workload: {backend: now}}))]
    comparison = bench(space, *flags, "--compare", old, status=status)["comparison"]
    assert (comparison["changes"][0]["change"], comparison["regressions"]) == (change, status)
    assert ("REGRESSION" in space.cordon("bench", *flags, "--compare", old).out) == bool(status)


def test_kinds_of_host_are_not_compared(space):
    old = saved(space, results("hardware"), "old.json")
    run = space.cordon("bench", "--from", saved(space, results()), "--compare", old)
    assert run.status == 125 and "compare results from one host" in run.err


@pytest.mark.parametrize(
    "content",
    [
        [],
        {"format": 2, "workloads": []},
        {"format": 1},
        {"format": 1, "workloads": [7]},
        *(results(start={"crun": bad}) for bad in ([], [0], [-1], ["1"], [1e300], [1] * 1001)),
    ],
)
def test_other_files_are_refused(space, content):
    run = space.cordon("bench", "--from", saved(space, content))
    assert run.status == 125 and "is not this version's results" in run.err


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


def render(space, host="emulated"):
    start = {"native": around(5), "crun": around(200), "runsc": "failed", "cordon": around(250)}
    outputs = [f"-oout.{ending}" for ending in ("html", "md", "svg")]
    return space.cordon("bench", "--from", saved(space, results(host, start=start)), *outputs).ok()


def test_every_form_has_the_figures_and_keeps_text_as_text(space):
    terminal = render(space).out
    page, markdown = Page(space.folder / "out.html"), (space.folder / "out.md").read_text()
    chart = ElementTree.parse(space.folder / "out.svg").getroot()
    for text in (terminal, page.text, markdown, "".join(chart.itertext())):
        assert "250 ms" in text and "failed" in text and "\x1b" not in text
        assert "not hardware figures" in text
    assert "1.25 ×" in terminal and "| 1.25 × (1.23 to 1.28) | ≤ 1 × missed |" in markdown  # noqa: RUF001
    assert "<script>" in page.text and "<script>" not in markdown
    assert "script" not in page.tags and not page.attributes & {"src", "href"}
    assert page.tags.count("rect") == 3
    native, crun, cordon = (int(bar.get("width")) for bar in chart.findall("{*}rect")[1:])
    assert native < crun < cordon and crun / cordon == pytest.approx(0.8, abs=0.01)


def test_a_hardware_page_has_no_caution(space):
    render(space, "hardware")
    text = Page(space.folder / "out.html").text
    assert "Host: hardware" in text and "not hardware figures" not in text
