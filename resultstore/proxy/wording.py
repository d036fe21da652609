"""Stubs and digests name our tools as the client shows them to the model, and none that it does not show."""

import json
import re
from collections.abc import Iterator
from typing import Any, Literal

import msgspec

from ..digest.frame import digest_id
from ..engine.hints import DIGEST_HINT, SHORT_STUB_HINT, STUB_HINT, is_short_stub, without_hints
from ..formats.tools import tool_name
from ..formats.wire import field
from ..offloading import is_own_tool, stub_handle
from ..reading.tools import READ, SEARCH
from .identity import Identity
from .scopes import placeholder

_PATH = re.compile(r"\A(.*\n.*?, saved in full) at .*")
_ARGUMENT = re.compile(r'(\w+)=("(?:\\.|[^"\\])*"|\d+)')

# Codex's instructions list only the namespaces of MCP tools. Some models call those from JavaScript, and others load
# them by a search.
_SEARCH_TOOL = "tool_search"
_SCRIPT_TOOL = "functions.exec"
_OUR_NAMESPACE = "mcp__resultstore"
_LISTED_NAMESPACE = re.compile(rf"^- {_OUR_NAMESPACE}\b", re.MULTILINE)


class Wording(msgspec.Struct, frozen=True):
    identity: Identity
    read: str = ""
    """The name under which the request declares `read_result`; empty if it does not."""
    search: str = ""
    reached_by: Literal["name", "script", "search"] = "name"

    @classmethod
    def of(cls, identity: Identity, tools: list[Any], history: list[Any]) -> "Wording":
        if history and field(history[0], "type") == "additional_tools":
            tools = [*tools, *history[0].get("tools", ())]
        declared = list(_names(tools))
        if _SCRIPT_TOOL in declared and _lists_our_namespace(history):
            return cls(identity, f"tools.{_OUR_NAMESPACE}__{READ}", f"tools.{_OUR_NAMESPACE}__{SEARCH}", "script")
        if any(field(tool, "type") == _SEARCH_TOOL for tool in tools) and _lists_our_namespace(history):
            return cls(identity, f"{_OUR_NAMESPACE}.{READ}", f"{_OUR_NAMESPACE}.{SEARCH}", "search")
        # A server that `resultstore mcp` stands in front of has these tools too, but for a session of its own.
        names = sorted(filter(is_own_tool, declared), key=lambda name: "resultstore" not in name)
        read = next((name for name in names if name.endswith(READ)), "")
        search = next((name for name in names if name.endswith(SEARCH)), "")
        return cls(identity, read, search)

    def __call__(self, text: str, compaction: str) -> str:
        """A text that the engine has put in the view."""
        if digest_id(text):
            if not self.read and not self.search:
                return without_hints(text)
            return DIGEST_HINT.sub(lambda _: self._how_to_read(self._id(compaction, "")), text)
        handle = stub_handle(text)
        if not handle:
            return text
        id = self._id(compaction, handle)
        if self.identity.is_shared:  # the folder holds the results of other conversations too
            text = _PATH.sub(r"\1", text)
        if not self.read:
            return without_hints(text)
        if is_short_stub(text):
            return text.replace(SHORT_STUB_HINT, f", see {self._call(self.read, {}, id)}", 1)
        return STUB_HINT.sub(lambda call: self._hint(call, id), text, count=1)

    def _id(self, compaction: str, handle: str) -> str:
        return placeholder(self.identity, compaction, handle) if self.identity.is_shared else self.identity.session

    def _hint(self, call: re.Match[str], id: str) -> str:
        handle, first, *others = [{name: value} for name, value in _ARGUMENT.findall(call[1])]
        choices = "".join(f", or with {self._arguments(other)}" for other in others)
        return f" For more: {self._call(self.read, handle | first, id)}{choices}"

    def _how_to_read(self, id: str) -> str:
        ways = []
        if self.search:
            ways.append(f"find it with {self._call(self.search, {'query': json.dumps('...')}, id)}")
        if self.read:
            ways.append(f"open an r_ handle with {self._call(self.read, {'handle': json.dumps('r_...')}, id)}")
        return f"It is stored: {', or '.join(ways)}."

    def _call(self, tool: str, arguments: dict[str, str], id: str) -> str:
        written = self._arguments(arguments | {"conversation": json.dumps(id)})
        if self.reached_by == "script":
            return f"text(await {tool}({{{written}}})) in exec"
        if self.reached_by == "search":
            return f"{tool}({written}), which {_SEARCH_TOOL} loads"
        return f"{tool}({written})"

    def _arguments(self, arguments: dict[str, str]) -> str:
        between = ": " if self.reached_by == "script" else "="
        return ", ".join(f"{name}{between}{value}" for name, value in arguments.items())


def _names(tools: list[Any], namespace: str = "") -> Iterator[str]:
    for tool in tools:
        if field(tool, "type") == "namespace":
            yield from _names(tool.get("tools") or [], f"{tool.get('name')}.")
        else:
            yield namespace + tool_name(tool)


def _lists_our_namespace(history: list[Any]) -> bool:
    instructions = (message.get("content") for message in history if field(message, "role") == "developer")
    texts = (field(block, "text") or "" for blocks in instructions if isinstance(blocks, list) for block in blocks)
    return any(_LISTED_NAMESPACE.search(text) for text in texts)
