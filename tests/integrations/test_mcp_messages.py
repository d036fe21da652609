"""The proxy line by line, with the test playing both client and server."""

import json
import queue
import re
import threading

import pytest

from resultstore import Policy, Session
from resultstore.integrations.mcp import Proxy

BIG = "".join(f"row {n}\n" for n in range(9000))
IMAGE = {"type": "image", "mimeType": "image/png", "data": "A" * 200_000}


class Wires:
    def __init__(self, defer=False, also=(), **options):
        self.session, self.client, self.server = Session(**options), queue.SimpleQueue(), queue.SimpleQueue()
        self.proxy = Proxy(self.session, self.client.put, self.server.put, defer=defer, also=also)

    def ask(self, method, id=1, **params):
        self.proxy.from_client(json.dumps({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).encode())

    def reply(self, **body):
        """Answers the oldest request, and returns it."""
        request = json.loads(self.server.get_nowait())
        self.proxy.from_server(json.dumps({"jsonrpc": "2.0", "id": request["id"], **body}).encode())
        return request

    def answer(self):
        return json.loads(self.client.get(timeout=30))

    def call(self, result):
        self.ask("tools/call", name="fetch")
        self.reply(result=result)
        return self.answer()["result"]

    def original(self, stub):
        return self.session.get(re.search(r"r_\w+", stub)[0])


def text(value, **more):
    return {"type": "text", "text": value, **more}


def tool(name, read_only=False):
    return {"name": name, "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": read_only}}


def names(answer):
    return [tool["name"] for tool in answer["result"]["tools"]]


@pytest.mark.parametrize(
    "line",
    [
        b'{ "id": 1, "method": "roots/list", "n": 1.10 }\r\n',
        b'{"id":"x","result":{"model":"\\ud800"}}\n',
        b'{"method":"notifications/cancelled","params":{"requestId":[]}}\n',
        b'{"id":[],"method":"tools/call","params":7}\n',
        b"starting \xff\n",
        b"[" * 100_000 + b"\n",
    ],
    ids=range(6),
)
def test_other_lines_pass_byte_for_byte_both_ways_while_a_call_is_open(line):
    wires = Wires()
    wires.ask("tools/call", name="fetch")
    wires.proxy.from_server(line)
    assert wires.client.get_nowait() == line
    wires.reply(result={"content": [text(BIG)]})
    assert wires.original(wires.answer()["result"]["content"][0]["text"]) == BIG
    wires.proxy.from_client(line)
    assert wires.server.get_nowait() == line


def test_only_text_changes():
    wires = Wires()
    resource = {"type": "resource", "resource": {"uri": "file:///a", "text": BIG + "\ud800"}}
    blocks = [text("two files"), text(BIG, annotations={"priority": 1}), IMAGE, resource, {"type": "new"}]
    given = {"content": blocks, "isError": True, "_meta": {"k": 1}, "structuredContent": {"files": 2}}
    result = wires.call(given)
    for holder in (result["content"][1], result["content"][3]["resource"]):
        assert len(holder["text"]) < 3000
        holder["text"] = wires.original(holder["text"])
    assert result == given
    assert wires.call({"content": [IMAGE, text("small")]}) == {"content": [IMAGE, text("small")]}


def test_structured_content_that_says_more_than_the_text_is_stored():
    wires, data = Wires(), {"content": [text(BIG)], "total": 9000}
    result = wires.call({"content": [text("9000 rows")], "structuredContent": data})
    summary, stub = result.pop("content")
    assert (summary, result) == (text("9000 rows"), {})
    assert json.loads(wires.original(stub["text"])) == data


def test_thousands_of_blocks_become_one_stub():
    wires = Wires()
    stub, image = wires.call({"content": [*map(text, BIG.splitlines()), IMAGE]})["content"]
    assert (wires.original(stub["text"]), image) == (BIG.strip(), IMAGE)
    files = [{"type": "resource", "resource": {"uri": f"file:///{n}", "text": "x" * 60}} for n in range(2000)]
    (stub,) = wires.call({"content": files})["content"]
    assert json.loads(wires.original(stub["text"])) == files


def test_the_result_of_a_task_is_offloaded():
    wires = Wires()
    wires.ask("tasks/result", taskId="t")
    wires.reply(result={"content": [text(BIG)]})
    assert wires.original(wires.answer()["result"]["content"][0]["text"]) == BIG


def test_a_result_stays_whole_if_it_cannot_be_stored(tmp_path):
    (tmp_path / "file").touch()
    given = {"content": [text(BIG)], "structuredContent": {"rows": BIG.split()}}
    assert Wires(root=tmp_path / "file" / "store").call(given) == given


def test_a_result_past_the_limit_fails_its_own_request():
    wires = Wires(policy=Policy(max_stored_bytes=60_000))
    wires.ask("tools/call", name="fetch")
    wires.reply(result={"content": [text(BIG)]})
    assert "max_stored_bytes" in wires.answer()["error"]["message"]
    assert wires.call({"content": []}) == {"content": []}


def test_a_slow_store_holds_up_no_other_call():
    go = threading.Event()
    wires = Wires(redact=lambda text: go.wait(30) and text)
    wires.ask("tools/call", id="slow", name="fetch")
    wires.reply(result={"content": [text(BIG)]})
    assert wires.call({"content": [text("quick")]}) == {"content": [text("quick")]}
    go.set()
    assert wires.answer()["id"] == "slow"


def test_pages_of_tools_are_joined_and_namesakes_give_way():
    wires = Wires()
    wires.ask("tools/list")
    wires.reply(result={"tools": [tool("a") | {"outputSchema": {}}, tool("read_result")], "nextCursor": "2"})
    assert wires.reply(result={"tools": [tool("server_read_result")]})["params"] == {"cursor": "2"}
    answer = wires.answer()
    assert names(answer) == ["a", "server_read_result", "server_server_read_result", "read_result", "search_history"]
    assert answer["result"]["tools"][0] == tool("a") and "nextCursor" not in answer["result"]
    wires.ask("tools/call", name="server_read_result")
    assert wires.reply(result={})["params"]["name"] == "read_result"


def test_a_server_without_tools_gains_ours():
    wires = Wires()
    wires.ask("initialize")
    wires.reply(result={"capabilities": {"prompts": {}}})
    assert wires.answer()["result"]["capabilities"] == {"prompts": {}, "tools": {}}
    wires.ask("tools/list")
    assert names(wires.answer()) == ["read_result", "search_history"] and wires.server.empty()


def test_a_failed_or_endless_listing_is_an_error():
    wires, error = Wires(), {"code": 5, "message": "Log in"}
    wires.ask("tools/list", id=7)
    wires.reply(error=error)
    assert wires.answer() == {"jsonrpc": "2.0", "id": 7, "error": error}
    wires.ask("tools/list")
    while wires.client.empty():
        wires.reply(result={"tools": [], "nextCursor": "again"})
    assert "pages" in wires.answer()["error"]["message"]


def test_the_bridge_follows_changes_and_the_list_does_not():
    wires = Wires(defer=True)
    wires.ask("tools/list")
    wires.reply(result={"tools": [tool("look", True), tool("write")]})
    first = wires.answer()
    assert names(first) == ["tool_call", "tool_search", "write", "read_result", "search_history"]

    wires.proxy.from_server(b'{"method":"notifications/tools/list_changed"}')
    assert wires.answer() == {"method": "notifications/tools/list_changed"}
    changed = {"tools": [tool("look"), tool("peek", True), tool("write")]}
    wires.ask("tools/call", name="tool_call", arguments={"name": "look", "arguments": {}})
    wires.reply(result=changed)
    assert wires.answer()["result"]["isError"] and wires.server.empty()

    wires.ask("tools/call", name="tool_call", arguments={"name": "peek", "arguments": {"a": 1}}, requestState="s")
    assert wires.reply(result={})["params"] == {"name": "peek", "arguments": {"a": 1}, "requestState": "s"}
    wires.answer()
    wires.ask("tools/list")
    wires.reply(result=changed)
    assert wires.answer() == first


def test_a_call_cancelled_while_the_tools_are_fetched_never_runs():
    wires = Wires(defer=True)
    wires.ask("tools/call", name="tool_call", arguments={"name": "look", "arguments": {}})
    wires.proxy.from_client(cancel := b'{"method":"notifications/cancelled","params":{"requestId":1}}')
    wires.reply(result={"tools": [tool("look", True)]})
    assert wires.server.get_nowait() == cancel and wires.server.empty() and wires.client.empty()


@pytest.mark.parametrize("also", [(), ("wr*",)])
def test_tool_call_is_marked_read_only_only_if_it_is(also):
    wires = Wires(defer=True, also=also)
    wires.ask("tools/list")
    wires.reply(result={"tools": [tool("look", True), tool("write")]})
    answer = wires.answer()
    assert ("annotations" in answer["result"]["tools"][0]) == ("write" in names(answer)) == (not also)


NUMBERS = "[1234567890123456.78,19.90,1e999,1E-400,0.5,123456789012345678901234567890]"


def spelled(message):
    """A line in which the string "NUMBERS" stands for numbers that no float can hold."""
    return json.dumps(message).replace('"NUMBERS"', NUMBERS).encode()


def test_numbers_keep_their_spelling_beside_a_stub_and_in_the_store():
    wires = Wires()
    wires.ask("tools/call", name="fetch")
    small = {"content": [text(BIG)], "structuredContent": {"n": "NUMBERS"}, "_meta": {"n": "NUMBERS"}}
    wires.proxy.from_server(spelled({"id": 1, "result": small}))
    assert wires.client.get(timeout=30).decode().count(NUMBERS) == 2

    large = {"n": "NUMBERS", "rows": BIG}
    rounded = json.dumps(json.loads(spelled(large)))
    wires.ask("tools/call", name="fetch")
    wires.proxy.from_server(spelled({"id": 1, "result": {"content": [text(rounded)], "structuredContent": large}}))
    assert NUMBERS in wires.original(wires.answer()["result"]["content"][1]["text"])


@pytest.mark.parametrize("arguments", [{"n": "NUMBERS"}, f'{{"n": {NUMBERS}}}'], ids=["object", "text"])
def test_numbers_keep_their_spelling_in_schemas_and_deferred_calls(arguments):
    wires = Wires(defer=True)
    wires.ask("tools/list")
    schema = {"inputSchema": {"properties": {"n": {"items": {"type": "number"}, "default": "NUMBERS"}}}}
    tools = [tool("look", True) | schema, tool("write") | schema]
    wires.proxy.from_server(spelled({"id": json.loads(wires.server.get_nowait())["id"], "result": {"tools": tools}}))
    assert NUMBERS in wires.client.get_nowait().decode()
    params = {"name": "tool_call", "arguments": {"name": "look", "arguments": arguments}}
    wires.proxy.from_client(spelled({"id": 2, "method": "tools/call", "params": params}))
    assert NUMBERS in wires.server.get_nowait().decode()


def test_a_finished_task_is_offloaded_whether_it_is_polled_or_pushed():
    wires = Wires()
    task = {"taskId": "t", "status": "completed", "ttlMs": None, "result": {"content": [text(BIG)]}}
    wires.ask("tasks/get", taskId="t")
    wires.reply(result=task)
    polled = wires.answer()["result"]
    wires.proxy.from_server(json.dumps({"method": "notifications/tasks", "params": task}).encode())
    for state in (polled, wires.answer()["params"]):
        (block,) = state["result"]["content"]
        block["text"] = wires.original(block["text"])
        assert state == task


def test_a_pushed_task_that_cannot_be_stored_passes_whole():
    wires = Wires(policy=Policy(max_stored_bytes=60_000))
    notice = {"method": "notifications/tasks", "params": {"result": {"content": [text(BIG)]}}}
    wires.proxy.from_server(json.dumps(notice).encode())
    assert wires.answer() == notice


def test_a_list_past_its_shortest_lifetime_is_fetched_again_before_a_deferred_call(monkeypatch):
    wires = Wires(defer=True)
    monkeypatch.setattr("time.time", lambda: 1000)
    wires.ask("tools/list")
    wires.reply(result={"tools": [], "ttlMs": 60_000, "cacheScope": "public", "nextCursor": "2"})
    wires.reply(result={"tools": [tool("look", True)], "ttlMs": 5000, "cacheScope": "private"})
    listing = wires.answer()["result"]
    assert (listing["ttlMs"], listing["cacheScope"]) == (5000, "private")

    wires.ask("tools/call", name="tool_call", arguments={"name": "look", "arguments": {}})
    assert wires.reply(result={})["method"] == "tools/call"
    wires.answer()

    monkeypatch.setattr("time.time", lambda: 1005)
    wires.ask("tools/call", name="tool_call", arguments={"name": "look", "arguments": {}})
    assert wires.reply(result={"tools": [tool("look")], "ttlMs": 0})["method"] == "tools/list"
    assert wires.answer()["result"]["isError"] and wires.server.empty()


@pytest.mark.parametrize(
    ("client", "policy", "is_stored"),
    [
        ("codex-mcp-client", Policy(), True),
        ("codex-mcp-client", Policy(max_result_bytes=50_000), False),
        ("claude-code", Policy(), False),
    ],
)
def test_the_default_limit_lies_below_the_clients_own(client, policy, is_stored):
    wires = Wires(policy=policy)
    wires.ask("initialize", clientInfo={"name": client})
    wires.reply(result={"capabilities": {"tools": {}}})
    wires.answer()
    [block] = wires.call({"content": [text(BIG[:45_000])]})["content"]
    assert block["text"].startswith("<persisted-output>") == is_stored
