"""The tutorial, and the how-to guides that need no framework, work as they are written."""

import os

import pytest

from guides import follow
from harness import BUILD
from mocks import Authority, Web
from served import package_index

KEY = "a-made-up-value"


@pytest.fixture
def env(space):
    space.has_boxes = True
    return space.env | {"PATH": f"{BUILD}:{os.environ['PATH']}", "API_KEY": KEY}


def test_the_tutorial(space, env):
    follow("docs/tutorial.md", space.folder, env)
    assert "Helo" in (space.folder / "project/hello.py").read_text()
    assert "second try" in (space.folder / "runs.html").read_text()


def test_catching_a_task_that_cheats(space, env):
    assert '"B"' not in follow("docs/how-to/catch-cheating.md", space.folder, env)
    assert "cheating" in (space.folder / "quiz.html").read_text()


def test_giving_a_task_an_index_and_a_key(space, env):
    context = Authority(space.folder / "tls").server_context("index.example.com", "api.example.com")
    with Web(context, {"/simple/": package_index()}) as web:
        to_the_mock = f".example.com\naddress = {web.address}\nca = tls/ca.pem\n"

        def edit(script):
            return script.replace(".example.com\n", to_the_mock)

        assert KEY not in follow("docs/how-to/packages-and-keys.md", space.folder, env, edit)
    posts = [(r.path, r.headers["x-api-key"]) for r in web.requests if r.method == "POST"]
    assert posts == [("/v1/messages", KEY)]
