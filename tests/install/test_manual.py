"""The man pages, and the manual's own consistency."""

import re

import pytest

from harness import ROOT

PAGES = [ROOT / "README.md", ROOT / "SECURITY.md", *sorted(ROOT.glob("docs/**/*.md"))]


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    for name, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", prose_of(page)):
        yield (page.parent / name).resolve() if name else page, anchor


def helps(space, *words):
    """The help of each command, by its words."""
    text = space.cordon(*words, "--help").ok().out
    yield words, text
    for word in re.findall(r"^  ([a-z]+)  ", text, re.M):
        yield from helps(space, *words, word)


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links_of(page)
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) - {target for target, _ in links_of(PAGES[0])} == set()


def test_the_manual_names_every_flag(space):
    manual = "".join(page.read_text() for page in PAGES)
    missing = [
        (*words, flag)
        for words, text in helps(space)
        for letter, flag in re.findall(r"^  (-\w|  ),? +(--[\w-]+)", text, re.M)
        if not re.search(rf"({flag}|(?<![\w-]){letter.strip() or flag})(?![\w-])", manual)
    ]
    assert missing == []


def test_the_programs_and_the_python_package_have_one_version(space):
    [version] = re.findall(r'^version = "(.*)"', (ROOT / "python/pyproject.toml").read_text(), re.M)
    assert space.cordon("--version").ok().out == f"cordon {version}\n"
    assert version in space.call([f"{space.program}-oci", "--version"]).ok().out


@pytest.fixture(scope="class")
def man(shared_space):
    shared_space.call([ROOT / "scripts/packaging/man-pages", shared_space.folder]).ok()

    def read(page):
        text = shared_space.call(["mandoc", "-Tascii", "-Owidth=999", page]).ok().out
        return re.sub(".\b", "", text)

    return read


class TestManPages:
    def test_each_command_has_one_with_all_its_flags(self, man, shared_space):
        for words, text in helps(shared_space):
            page = man(f"man1/{'-'.join(('cordon', *words))}.1")
            assert text.splitlines()[0].removeprefix("Usage: ") in page
            for flag in re.findall(r"^ +((?:-\w, )?--\S+(?: \S+)?)  ", text, re.M):
                assert flag in page

    def test_they_give_the_statuses_the_variables_and_the_policys_keys(self, man):
        assert "guest_crash" in man("man1/cordon-run.1")
        assert "CORDON_EMULATE=1" in man("man1/cordon.1")
        assert "--console-socket" in man("man1/cordon-oci.1")
        assert re.search(r"memory\s+64M to 256G.*default: 512M", man("man5/cordon-policy.5"))

    def test_they_are_well_formed(self, man, shared_space):
        run = shared_space.call(
            ["mandoc", "-Tlint", "-Werror", *shared_space.folder.glob("man?/*")]
        )
        assert (run.status, run.out) == (0, "")
