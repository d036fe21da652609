"""An MCP proxy over lines of JSON-RPC. A line that it has no reason to change goes on byte for byte."""

import os
import time
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple, Protocol

from ..errors import InvalidInput, ResultStoreError
from ..events import log
from ..history import Wire
from ..policy import is_default
from ..session import Session
from . import mcp_protocol as protocol
from .mcp_json import parse, parse_line, write_line
from .mcp_results import shorten, shorten_task, text_block
from .mcp_tools import ToolList

Send = Callable[[bytes], object]
OnResponse = Callable[[Wire, bytes], object]
Shorten = Callable[[Wire, str, Session, int], Wire]

MAX_PAGES = 1000  # only a server whose cursors run in a circle gets this far
_WORKERS = 32  # they mostly wait for the store, so more than the cores

_LIMIT_OF_CLIENT = {"codex-mcp-client": 20_000}
"""Codex cuts the middle out of a result of over 40,000 bytes. Text and structured content may each take the limit."""


class OwnTools(Protocol):
    """What answers the model's two tools. A `Session` is one."""

    def tools(self, format: str) -> list[Wire]: ...
    def call_tool(self, name: str, arguments: Any) -> str: ...


class _Awaited(NamedTuple):
    request: Wire
    """The client's, which fails if `on_response` does."""
    on_response: OnResponse


class Proxy:
    """Give it each side's lines. It never waits for a reply or for the store. With no server it serves our tools."""

    def __init__(
        self,
        session: Session,
        to_client: Send,
        to_server: Send | None,
        *,
        defer: bool,
        also: Collection[str],
        own_tools: OwnTools | None = None,
    ) -> None:
        self._session = session
        self._limit = session.policy.max_result_bytes
        self._own_tools = own_tools or session
        self._to_client = to_client
        self._to_server = to_server or self._serve_alone
        self._tools = ToolList(self._own_tools.tools("mcp"), defer, also)
        self._awaited: dict[str | int, _Awaited] = {}
        self._workers = ThreadPoolExecutor(_WORKERS)
        self._server_has_tools = True
        self._changes_announced = 0
        self._changes_listed = 0
        self._listing_expires = 0.0

    def from_client(self, line: bytes) -> None:
        request = parse_line(line)
        match request:
            case {"id": str() | int(), "method": "initialize" | "server/discover"}:
                self._fit_limit_to(protocol.client_name(request))
                self._ask(request, line, self._add_capability)
            case {"id": str() | int(), "method": "tools/list"}:
                self._guard(request, self._list, request, partial(self._reply, request))
            case {"id": str() | int(), "method": "tools/call", "params": {"name": str()}}:
                self._guard(request, self._call, request, line)
            case {"id": str() | int(), "method": "tasks/result"}:
                self._ask(request, line, partial(self._on_result, request, shorten, "task"))
            case {"id": str() | int(), "method": "tasks/get"}:
                self._ask(request, line, partial(self._on_result, request, shorten_task, "task"))
            case {"method": "notifications/cancelled", "params": {"requestId": str(id) | int(id)}}:
                self._awaited.pop(id, None)
                self._to_server(line)
            case _:
                self._to_server(line)

    def from_server(self, line: bytes) -> None:
        message = parse_line(line)
        match message:
            case {"method": "notifications/tools/list_changed"}:
                self._changes_announced += 1
                self._to_client(line)
            case {"method": "notifications/tasks", "params": dict()} if self._is_large(line):
                self._workers.submit(self._pass_task_notice, message, line)
            case {"method": _}:  # its own requests have ids too, which may equal the client's
                self._to_client(line)
            case {"id": str(id) | int(id)} if awaited := self._awaited.pop(id, None):
                self._guard(awaited.request, awaited.on_response, message, line)
            case _:
                self._to_client(line)

    def close(self) -> None:
        """Sends the answers that are still being worked on."""
        self._workers.shutdown()

    # The list of tools

    def _add_capability(self, response: Wire, line: bytes) -> None:
        match response:
            case {"result": {"capabilities": dict(capabilities)}} if capabilities.get("tools") is None:
                self._server_has_tools = False
                capabilities["tools"] = {}
                line = write_line(response)
        self._to_client(line)

    def _list(self, request: Wire, done: Callable[[Wire], object]) -> None:
        """Fetches every page of the server's tools, and gives `done` one page with ours added."""
        changes = self._changes_announced
        asked_at = time.time()
        meta = protocol.repeated_meta(request)
        params = {"_meta": meta} if meta else {}
        pages: list[Wire] = []

        def fetch(**cursor: str) -> None:
            id = f"resultstore-{os.urandom(8).hex()}"
            self._awaited[id] = _Awaited(request, on_page)
            self._to_server(write_line({"id": id, "method": "tools/list", "params": params | cursor}))

        def on_page(response: Wire, line: bytes = b"") -> None:
            error = response.get("error")
            if error and error.get("code") != protocol.METHOD_NOT_FOUND:
                self._to_client(write_line({**response, "id": request["id"]}))
                return
            pages.append(response.get("result") or protocol.complete(request, protocol.UNCACHED))
            cursor = pages[-1].get("nextCursor")
            if not cursor:
                finish(protocol.join_pages(pages))
            elif len(pages) < MAX_PAGES:
                fetch(cursor=cursor)
            else:
                raise InvalidInput(f"the server's list of tools has more than {MAX_PAGES} pages")

        def finish(listing: Wire) -> None:
            tools = self._tools.update(listing["tools"])
            self._changes_listed = changes
            self._listing_expires = asked_at + protocol.seconds_fresh(request, listing)
            done(listing | {"tools": tools})

        if self._server_has_tools:
            fetch()
        else:
            on_page({})

    def _listing_is_fresh(self) -> bool:
        return self._changes_listed == self._changes_announced and time.time() < self._listing_expires

    # Calls

    def _call(self, request: Wire, line: bytes) -> None:
        name = request["params"]["name"]
        if name in self._tools.own:
            self._in_background(request, partial(self._call_own, request))
        elif name not in self._tools.bridge:
            self._forward(request, line if self._tools.real_name(name) == name else None)
        elif self._listing_is_fresh():
            self._call_deferred(request)
        else:
            self._list_then_call(request)

    def _call_own(self, request: Wire) -> None:
        params = request["params"]
        self._answer(request, self._own_tools.call_tool(params["name"], params.get("arguments")))

    def _list_then_call(self, request: Wire) -> None:
        """What was read-only may no longer be."""

        def call_unless_cancelled(listing: Wire) -> None:
            if self._awaited.pop(request["id"], None):
                self._call_deferred(request)

        self._awaited[request["id"]] = _Awaited(request, lambda *_: None)  # a cancellation removes this
        self._list(request, call_unless_cancelled)

    def _call_deferred(self, request: Wire) -> None:
        assert self._tools.catalog
        params = request["params"]
        match params:
            case {"arguments": {"arguments": str(text)} as outer}:  # the catalog would parse it too, but into floats
                outer["arguments"] = parse(text) or text
        try:
            call = self._tools.catalog.resolve(params)
        except InvalidInput as refusal:
            self._answer(request, f"Error: {refusal}")
            return
        if call.answer is not None:
            self._answer(request, call.answer)
        else:
            self._forward({**request, "params": params | {"name": call.name, "arguments": call.arguments}})

    def _forward(self, request: Wire, unchanged: bytes | None = None) -> None:
        name = self._tools.real_name(request["params"]["name"])
        line = unchanged or write_line({**request, "params": request["params"] | {"name": name}})
        self._ask(request, line, partial(self._on_result, request, shorten, name))

    # Results

    def _on_result(self, request: Wire, shorten: Shorten, tool: str, response: Wire, line: bytes) -> None:
        def send() -> None:
            result = shorten(response["result"], tool, self._session, self._limit)
            self._to_client(_with_field(response, line, "result", result))

        if self._is_large(line) and isinstance(response.get("result"), dict):
            self._in_background(request, send)
        else:
            self._to_client(line)

    def _pass_task_notice(self, notice: Wire, line: bytes) -> None:
        try:
            task = shorten_task(notice["params"], "task", self._session, self._limit)
            line = _with_field(notice, line, "params", task)
        except Exception as error:  # there is no request to fail, and the client may be waiting for it
            log.warning("A task's result passes whole: %s", _cause(error))
        self._to_client(line)

    def _fit_limit_to(self, client: str) -> None:
        if is_default(self._limit):
            self._limit = _LIMIT_OF_CLIENT.get(client, self._limit)

    def _is_large(self, line: bytes) -> bool:
        return len(line) > self._limit

    # Sending

    def _serve_alone(self, line: bytes) -> None:
        request = parse_line(line)
        if "id" in request and "method" in request:
            self.from_server(write_line({"id": request["id"], **protocol.empty_server(request)}))

    def _ask(self, request: Wire, line: bytes, on_response: OnResponse) -> None:
        self._awaited[request["id"]] = _Awaited(request, on_response)
        self._to_server(line)

    def _answer(self, request: Wire, text: str) -> None:
        result = {"content": [text_block(text)], "isError": text.startswith("Error: ")}
        self._reply(request, protocol.complete(request, result))

    def _reply(self, request: Wire, result: Wire) -> None:
        self._to_client(write_line({"id": request["id"], "result": result}))

    def _in_background(self, request: Wire, job: Callable[[], None]) -> None:
        self._workers.submit(self._guard, request, job)

    def _guard(self, request: Wire, job: Callable[..., object], *arguments: Any) -> None:
        """One bad message fails its own request, not the connection."""
        try:
            job(*arguments)
        except Exception as error:
            failure = {"code": protocol.INTERNAL_ERROR, "message": f"resultstore: {_cause(error)}"}
            self._to_client(write_line({"id": request["id"], "error": failure}))


def _with_field(message: Wire, line: bytes, field: str, value: Wire) -> bytes:
    """The message's own line, unless `value` is a change."""
    return line if value == message[field] else write_line({**message, field: value})


def _cause(error: Exception) -> str:
    """Another library's message might quote the result."""
    return str(error) if isinstance(error, ResultStoreError) else f"cannot handle this ({type(error).__name__})"
