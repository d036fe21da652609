"""The proxy between the real client and real servers. Run as a script, this file is one of the servers."""

import asyncio
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import mcp
import pytest

BIG = "".join(f"row {n} of the report\n" for n in range(9000))
both_eras = pytest.mark.parametrize("mode", ["legacy", "auto"])


def serve():
    from mcp.server.mcpserver import Context, MCPServer
    from mcp.types import ToolAnnotations

    server, released = MCPServer("sample"), asyncio.Event()
    read_only = server.tool(annotations=ToolAnnotations(read_only_hint=True))

    @read_only
    def report(rows: int) -> str:
        """Fetch the sales report."""
        return "".join(BIG.splitlines(keepends=True)[:rows])

    @server.tool()
    def records() -> dict[str, list[int]]:
        return {"ids": list(range(30000))}

    @server.tool()
    async def wait(context: Context) -> str:
        await context.report_progress(1, 2)
        await released.wait()
        return "released"

    @server.tool()
    async def release() -> str:
        released.set()
        return os.environ["GREETING"]

    @server.tool()
    def search_history(site: str) -> str:
        return f"visited {site}"

    @server.resource("note://big")
    def note() -> str:
        return BIG

    @server.prompt()
    def greet() -> str:
        return "Say hello"

    server.run()


def connect(*arguments, mode="auto"):
    command = ["-m", "resultstore", "mcp", *map(str, arguments)]
    environment = os.environ | {"GREETING": "hello"}
    return mcp.Client(mcp.StdioServerParameters(command=sys.executable, args=command, env=environment), mode=mode)


async def call(client, name, /, **arguments):
    result = await client.call_tool(name, arguments)
    assert not result.is_error and len(result.model_dump_json()) < 20_000
    (block,) = result.content
    return block.text


async def names(client):
    return [tool.name for tool in (await client.list_tools()).tools]


def handle_in(stub):
    assert stub.startswith("<persisted-output>")
    return re.search(r"r_\w+", stub)[0]


@both_eras
def test_large_results_are_offloaded_and_the_rest_passes(mode):
    async def use():
        async with connect("--", sys.executable, __file__, mode=mode) as client:
            assert (client.protocol_version == "2026-07-28") == (mode == "auto")
            assert (await names(client))[-3:] == ["server_search_history", "read_result", "search_history"]
            small = await client.call_tool("report", {"rows": 1})
            assert small.structured_content == {"result": "row 0 of the report\n"}

            report = handle_in(await call(client, "report", rows=9000))
            assert "row 4321 of" in await call(client, "read_result", handle=report, lines="4322")
            assert "Next:" in await call(client, "read_result", handle=report)
            assert report in await call(client, "search_history", query="row 8765")
            records = handle_in(await call(client, "records"))
            assert "29999" in await call(client, "read_result", handle=records, json="ids[-1]")
            assert (await client.call_tool("read_result", {"handle": "r_aaaaaaaa"})).is_error

            assert await call(client, "server_search_history", site="home") == "visited home"
            assert (await client.read_resource("note://big")).contents[0].text == BIG
            assert (await client.get_prompt("greet")).messages[0].content.text == "Say hello"

            started = asyncio.Event()

            async def on_progress(*_):
                started.set()

            waiting = asyncio.create_task(client.call_tool("wait", {}, progress_callback=on_progress))
            await started.wait()
            assert await call(client, "release") == "hello"
            assert (await waiting).content[0].text == "released"

    asyncio.run(asyncio.wait_for(use(), 60))


@both_eras
def test_alone_it_serves_a_named_session(mode):
    from resultstore import Session

    handle = handle_in(Session("shared").offload(BIG))

    async def use():
        async with connect("--session", "shared", mode=mode) as client:
            assert (client.protocol_version == "2026-07-28") == (mode == "auto")
            assert await names(client) == ["read_result", "search_history"]
            assert "row 77 of" in await call(client, "read_result", handle=handle, pattern="row 77 ")

    asyncio.run(asyncio.wait_for(use(), 60))


def test_the_git_server_with_deferred_tools(tmp_path):
    from resultstore.storage import Store

    (tmp_path / "report.txt").write_text(BIG)
    for step in ("init -q", "add report.txt", "-c user.name=t -c user.email=t@example.com commit -qm Add"):
        subprocess.run(["git", *step.split()], cwd=tmp_path, check=True)

    async def use():
        async with connect("--defer", "--session", "s", "--", sys.executable, "-m", "mcp_server_git") as client:
            listed = await names(client)
            assert {"git_commit", "tool_search", "tool_call", "read_result"} <= set(listed) and "git_show" not in listed
            found = await call(client, "tool_search", query="show the contents of a commit")
            assert json.loads(found.splitlines()[1])["name"] == "git_show"
            arguments = {"repo_path": str(tmp_path), "revision": "HEAD"}
            handle = handle_in(await call(client, "tool_call", name="git_show", arguments=arguments))
            assert "+row 8999 of" in await call(client, "read_result", handle=handle, lines="-3")
            assert Store(None, "s").open(handle).label == "git_show"
            refused = await client.call_tool("tool_call", {"name": "git_reset", "arguments": arguments})
            assert refused.is_error and "directly" in refused.content[0].text

    asyncio.run(asyncio.wait_for(use(), 60))


def test_the_example():
    example = Path(__file__).parents[2] / "examples" / "mcp_client.py"
    shown = subprocess.check_output([sys.executable, example], text=True, timeout=60)
    assert "<persisted-output>" in shown and "+class ArgumentParser(" in shown


if __name__ == "__main__":
    serve()
