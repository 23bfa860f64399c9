"""The report, in a real browser."""

import pytest

from report.browser import chromium
from report.logs import MARKUP, Log, audit, ordinary

OURS = """html head meta title style body header main footer section h1 h2 h3 p ul ol li b a br
    small span code div details summary table thead tbody tr th td dl dt dd
    figure figcaption svg rect"""
OVERFLOW = "document.documentElement.scrollWidth - document.documentElement.clientWidth"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as browser:
        yield browser


def page_of(space, *logs):
    for log in logs:
        log.save(space)
    audit(space, "report", "-o", "page.html").ok()
    return space.folder / "page.html"


def hostile(space):
    """Two runs with markup wherever a log has text."""
    for number in range(2):
        log = Log(number)
        log.id = f"{number}{MARKUP}"
        rule = {"name": MARKUP, "hosts": [MARKUP]}
        log.start(name=MARKUP, labels={MARKUP: MARKUP}, egress=[rule], time=MARKUP)
        log.exec(argv=["echo", MARKUP, "\u202egnp.exe"]).read(input="repo", path=MARKUP)
        log.denied(MARKUP, reason=MARKUP).send(MARKUP, 1).canary(canary=MARKUP, path="x" * 900)
        log.add(MARKUP, sandbox=MARKUP, **{MARKUP: MARKUP})
        log.end(outcome=MARKUP, reported_by=MARKUP, kernel_log=[MARKUP])
        log.save(space, f"home/audit/{number}<img src=x>.jsonl")
    return page_of(space)


def test_markup_in_a_command_a_path_and_a_host_name_stays_text(space, browser):
    page = browser.open(hostile(space))
    quoted = "'" + MARKUP.replace("'", "'\\''") + "'"
    rows = page.texts("ol li code")
    assert f"echo {quoted} \\xe2\\x80\\xaegnp.exe" in rows
    assert f"input repo was read, first at {quoted}" in rows
    assert f"{quoted}:443 (undeclared): {MARKUP}" in rows
    assert page.texts("#denied_hosts td code") == page.texts("#sent_to td code") == [MARKUP]
    assert page.element("#canaries a").get_attribute("title") == f"1{MARKUP}"

    elements = "[...document.querySelectorAll('*')]"
    assert set(page.value(f"{elements}.map(e => e.localName)")) <= set(OURS.split())
    attributes = page.value(f"{elements}.flatMap(e => e.getAttributeNames())")
    assert not [name for name in attributes if name.startswith("on") or name in ("src", "style")]
    assert page.value("document.title") == "Cordon audit report: 2 runs"
    assert page.value("performance.getEntriesByType('resource').length") == 0
    assert page.complaints() == []


def test_markup_that_got_past_the_escaping_could_still_do_nothing(space, browser):
    path = page_of(space, ordinary())
    space.write("more.css", "h1 { display: none }")
    planted = """<script>document.title = 'owned'</script><style>h1 { display: none }</style>
        <link rel=stylesheet href=more.css><img src=x onerror="document.title = 'owned'">"""
    path.write_text(path.read_text().replace("<main>", planted + "<main>"))
    page = browser.open(path)
    assert page.value("document.title") == "Cordon audit report: 1 run"
    assert page.element("h1").is_displayed()


@pytest.mark.parametrize("width", [360, 1280])
def test_long_text_wraps_at_any_width(space, browser, width):
    page = browser.open(hostile(space), width)
    assert page.value(OVERFLOW) == 0
    cells = "[...document.querySelectorAll('li, td')]"
    assert page.value(f"{cells}.filter(e => e.scrollWidth > e.clientWidth + 1).length") == 0


def test_it_follows_the_colour_scheme(space, browser):
    def red(scheme, part):
        colour = browser.open(path, scheme=scheme).element("body").value_of_css_property(part)
        return int(colour.partition("(")[2].split(",")[0])

    path = page_of(space, ordinary())
    assert red("light", "background-color") > 200 > 60 > red("light", "color")
    assert red("dark", "color") > 200 > 60 > red("dark", "background-color")


def test_each_run_shows_its_chain_and_the_guests_word_is_marked(space, browser):
    edited = ordinary(0)
    edited.lines[2] = edited.lines[2].replace(b"echo", b"true")
    tried = Log(2).start().attempt(protocol="tcp", host="a.test", count=1, reported_by="guest")
    page = browser.open(page_of(space, edited, Log(1).start(), tried.end(reported_by="host")))
    assert page.texts(".chip.chain") == ["log broken", "log unfinished", "log verified"]
    assert page.texts(".fault") == ["record 2 (line 3) was edited: it does not match its hash"]
    assert page.texts("#run-1 li .chip.alarm") == ["edited"]
    assert page.texts("#run-3 li:has(.guest) > b") == ["attempt"]


def test_what_recurs_leads_to_its_runs_timeline(space, browser):
    logs = [Log(n).start(name=f"box{n}").send("notes.test", 5).end() for n in range(2)]
    page = browser.open(page_of(space, *logs))
    assert page.texts("details[open]") == []
    page.element("#sent_to a:last-of-type").click()
    assert page.texts("details[open] .who b") == ["box0"]


def test_thousands_of_runs_make_a_page_of_bounded_size_that_says_what_it_left_out(space, browser):
    busy = Log().start()
    for number in range(3000):
        busy.send(f"{number}.test", 1)
    busy.tripwire(tripwire="leak", when="budget:web", do=["kill"]).end(outcome="tripwire")
    others = (Log(number).start().denied("a.test").end() for number in range(1, 2000))
    page = browser.open(page_of(space, busy, *others))
    assert page.value("document.querySelectorAll('*').length") < 20_000
    assert page.texts("#run-1 li > b")[-2:] == ["tripwire", "end"]
    assert page.texts("#run-1 .gap") == ["5,968 records not drawn"]
    assert "5,968 records of traffic" in page.texts("#run-1 .note")[0]
    assert "Left out: 1,000 more runs" in page.texts("#unlisted")[0]
    assert page.texts("#denied_hosts td")[1] == "1,999"
