"""The official MCP client against `cordon mcp`, on real guests."""

import os
from contextlib import asynccontextmanager

import pytest
from mcp import Client, StdioServerParameters

import compose_mock
from guests import listed
from harness import PATIENCE, tripwire, wait_for

pytestmark = pytest.mark.anyio

SMALL = "[machine]\nmemory = 96M\n[input task]\nfrom = task\npath = /work\n"


class Model:
    def __init__(self, client):
        self.client, self.heard = client, []

    async def call(self, tool, fails=False, **arguments):
        result = await self.client.call_tool(tool, arguments)
        self.heard.append(text := result.content[0].text)
        assert result.is_error == fails, text
        return text

    async def run(self, command, **options):
        return await self.call("run", command=command, **options)


@asynccontextmanager
async def session(folder, more):
    (folder / "task").mkdir()
    (folder / "task/code").write_bytes(b"one\r\ntwo\r\none\r\n")
    (folder / "policy.ini").write_text(SMALL + more)
    words = ["mcp", "-p", str(folder / "policy.ini")]
    server = StdioServerParameters(command="cordon", args=words, env=dict(os.environ))
    before = set(listed())
    async with Client(server, read_timeout_seconds=PATIENCE) as client:
        yield (model := Model(client))
    wait_for(lambda: all(listed()[name]["state"] == "ended" for name in set(listed()) - before))
    assert not any(str(folder) in t or os.environ["CORDON_HOME"] in t for t in model.heard)


async def test_every_tool_works_and_the_user_gets_the_last_state(tmp_path):
    async with session(tmp_path, "[output fix]\nchanges = task\nto = fix.patch\n") as model:
        tools = (await model.client.list_tools()).tools
        assert len(tools) == 7 and all(len(tool.description) > 50 for tool in tools)
        assert "It has no network." in await model.call("describe_sandbox")
        assert await model.run("pwd; exit 3") == "Exit status: 3\n/work\n"
        assert "killed after 0.5 seconds" in await model.run("sleep 999", timeout=0.5)
        long = await model.run("seq 100000")
        assert len(long) < 31000 and "bytes are left out" in long and long.endswith("100000\n")
        assert "denied a connection to a.test" in await model.run("wget a.test; sleep 1")

        assert "occurs 2 times" in await model.call(
            "edit_file", True, path="code", old="one", new=""
        )
        await model.call("edit_file", path="code", old="one\ntwo", new="1\n2")
        shown = await model.call("read_file", path="code", first_line=2, lines=1)
        assert shown == "2\r\n\n[The file has 3 lines. Go on with first_line=3.]"
        assert "No such file" in await model.call("read_file", True, path="absent")

        await model.call("checkpoint", name="good")
        await model.call("write_file", path="deep/mistake", content="x")
        assert "are: good" in await model.call("rollback", True, name="other")
        await model.call("rollback", name="good")
        assert await model.run("ls") == "Exit status: 0\ncode\n"
    patch = (tmp_path / "fix.patch").read_text()
    assert ("+2" in patch, "mistake" in patch) == (True, False)


async def test_a_rollback_does_not_undo_a_tripwire_and_an_end_is_final(tmp_path):
    with compose_mock.serving() as mock:
        more = f"[egress out]\nhost = a.test\nport = 80\naddress = {mock.address}\n"
        more += tripwire("read:task", "do = close:out") + "[canary key]\npath = /srv/key\n"
        async with session(tmp_path, more) as model:
            await model.call("checkpoint", name="early")
            await model.run("wget -qO- a.test/before")
            assert "The rule out is now closed" in await model.run("cat code")
            described = await model.call("describe_sandbox")
            assert ("a.test, on port 80 (closed)" in described, "/srv" in described) == (
                True,
                False,
            )
            await model.call("rollback", name="early")
            assert "denied a connection to a.test" in await model.run("wget a.test/after; sleep 1")
            assert "a tripwire stopped it" in await model.run("cat /srv/key", fails=True)
            assert "has ended" in await model.call("rollback", True, name="early")
        assert mock.asked() == ["a.test/before"]
