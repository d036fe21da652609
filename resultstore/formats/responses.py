"""OpenAI Responses. Its messages are spelled as Chat's; all its other items are read in `responses_items`."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ..history import Message, Wire
from .asking import (
    CannotAsk,
    Question,
    Said,
    listed,
    output_limit,
    require_cached_turn,
    require_plain_answer,
    stop_of,
    text_in,
)
from .blocks import note_markers
from .calls import ToolCall, parse_arguments
from .chat import forces_tool
from .dialect import Dialect
from .media import opaque_part
from .responses_items import read_item
from .wire import count, field, nested_field

_OPENING_EVENTS = ("response.created", "response.queued", "response.in_progress")
_CLOSING_EVENTS = ("response.completed", "response.incomplete", "response.failed")
_HOSTED_CALLS = ("web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call", "mcp_call")
_CLIENT_TOOLS = ("function", "custom", "local_shell", "apply_patch", "computer", "computer_use_preview")
_ADDS_TOOLS = ("additional_tools", "tool_search_output")
_HOSTED_LOOKUPS = ("web_search", "file_search", "tool_search")
_DROPS_OLD_REASONING = re.compile(r"\b(?:o\d|gpt-5(?!\.[6-9]))")


class Responses(Dialect):
    name = "responses"
    history_field = "input"
    system_field = "instructions"
    call_kinds = ("function_call", "custom_tool_call")
    overflow_wordings = (
        r"exceeds? (?:the )?context (?:window|size)",
        r"input tokens exceed",
        r"exceed model maximum",  # Bedrock's Responses endpoint
    )

    def text_message(self, role: str, text: str, cache_marker: Wire | None = None, in_blocks: bool = False) -> Wire:
        if role == "assistant":  # llama.cpp refuses the short form of a reply
            return {
                "type": "message",
                "role": role,
                "content": [{"type": "output_text", "text": text, "annotations": []}],
            }
        return super().text_message(role, text, cache_marker, in_blocks)

    def claims(self, wire: Wire) -> bool:
        if _is_typed_as_message(wire):
            return "role" not in wire and wire.keys() - {"type"} == {"id"}  # a reference may leave its type out
        if wire.get("role") in ("tool", "function"):  # a Chat result, on which some frameworks put a type
            return False
        return wire.get("role") is None or wire.get("content") is None

    def read(self, wire: Wire) -> Message:
        if _is_typed_as_message(wire):
            reference = opaque_part(wire | {"type": "item_reference"}, "openai")  # the only such item that it claims
            return Message("assistant", [reference], wire)
        return note_markers(read_item(wire))

    def tool_body(self, tool: Wire) -> Wire | None:
        """It also takes a plain name, description and parameters."""
        return tool if tool.get("type", "function") == "function" else None

    def write_tool(self, name: str, description: str, schema: Wire, strict: bool) -> Wire:
        # Unless told otherwise, Responses tries strict mode, in which no parameter is optional.
        return {"type": "function", "name": name, "description": description, "parameters": schema, "strict": strict}

    def read_call(self, wire: Wire) -> ToolCall | None:
        kind = wire.get("type")
        name = wire.get("name")
        if kind not in self.call_kinds or not isinstance(name, str):
            return None
        arguments = wire.get("arguments", wire.get("input"))
        if kind == "function_call":  # a custom tool takes free text
            arguments = parse_arguments(arguments)
        call_id = wire.get("call_id", wire.get("id")) or ""
        return ToolCall(call_id, name, arguments, kind, namespace=wire.get("namespace") or "")

    def write_result(self, call: ToolCall, text: str, failed: bool) -> Wire:
        return {"type": f"{call.kind}_output", "call_id": call.id, "output": text}

    def history(self, request: Wire) -> Any:
        items = request.get("input")
        return [self.text_message("user", items)] if isinstance(items, str) else items

    def with_history(self, request: Wire, view: list[Any]) -> Wire:
        if isinstance(request.get("input"), str) and view == self.history(request):
            return request
        return super().with_history(request, view)

    def output_schema(self, request: Wire) -> Any:
        output = request.get("text_format") or nested_field(request, "text", "format")
        return None if field(output, "type") == "text" else output

    def takes_tools(self, request: Wire) -> bool:
        """Any list of tools would replace a stored prompt's own."""
        return bool(request.get("tools")) or not request.get("prompt")

    def max_output(self, request: Wire) -> int:
        return count(request, "max_output_tokens")

    def continues_on_server(self, request: Wire) -> bool:
        return bool(request.get("previous_response_id") or request.get("conversation"))

    def changes_for(self, request: Wire, question: Question) -> Wire:
        if self.continues_on_server(request):
            raise CannotAsk("the provider keeps this conversation itself")
        if request.get("prompt"):
            raise CannotAsk("a stored prompt may have tools that the provider runs itself")
        history = self.history(request)
        tools = [*self.tools(request), *_added_tools(history)]
        hosted = list(_hosted_kinds(tools))
        only_look_up = all(kind.startswith(_HOSTED_LOOKUPS) for kind in hosted)
        require_plain_answer(
            forces_tool=forces_tool(request.get("tool_choice")),
            requires_format=self.output_schema(request),
            has_hosted_tool=not only_look_up or nested_field(request, "multi_agent", "enabled"),
        )
        if drops_old_reasoning(request):
            require_cached_turn(history)
        limit = output_limit(request.get("max_output_tokens"), question, self.model(request), request.get("reasoning"))
        changes = {"max_output_tokens": limit, "store": False, "background": None, "background_options": None}
        if hosted:  # OpenAI's way to turn tools off and keep the cache
            return {**changes, "tool_choice": "none"}
        return changes

    def said_in(self, event: object) -> Said:
        """A stream gives each item when it is finished. Most servers repeat them all at the end."""
        kind = field(event, "type")
        if kind == "response.output_item.done":
            return _said([field(event, "item")])
        if kind and kind not in _CLOSING_EVENTS:
            return Said()
        response = _response_in(event)
        said = _said(listed(field(response, "output")))
        reason = nested_field(response, "incomplete_details", "reason") or "completed"
        stop = said.stop or stop_of(reason, cut_short=("max_output_tokens",), refused=("content_filter",))
        return Said(said.text, said.has_call, stop, is_whole=True)

    def usage(self, event: object, so_far: Wire) -> Wire:
        response = _response_in(event)
        items = field(response, "output") or ()
        if any(field(item, "type") in _HOSTED_CALLS for item in items):
            return {}  # it adds up the passes between those calls, which is no size of the context
        return super().usage(response, so_far)

    def input_tokens(self, usage: object) -> int:
        return count(usage, "input_tokens") if field(usage, "input_tokens_details") else 0

    def cached_tokens(self, usage: Mapping[str, Any]) -> int | None:
        cached: int | None = field(usage.get("input_tokens_details"), "cached_tokens")
        return usage.get("cached_input_tokens") if cached is None else cached  # as Codex logs it

    def error_in(self, event: object) -> Any:
        return super().error_in(event) or field(_response_in(event), "error")

    def calls_in(self, event: object) -> Iterator[tuple[str, str]]:
        single = field(event, "item")
        items = [single] if single else field(_response_in(event), "output")
        for item in items or ():
            name = field(item, "name")
            if name:
                call_id = field(item, "call_id") or field(item, "id")
                yield call_id, name

    def is_opening(self, event: object) -> bool:
        return field(event, "type") in _OPENING_EVENTS


def _is_typed_as_message(wire: Wire) -> bool:
    return wire.get("type") in (None, "message")


def _added_tools(history: list[Any]) -> Iterator[object]:
    """Those that an item defines in mid-conversation."""
    for item in history:
        if field(item, "type") in _ADDS_TOOLS:
            yield from listed(field(item, "tools"))


def _hosted_kinds(tools: list[Any]) -> Iterator[str]:
    """The type of each tool that is not known to run on the client."""
    for tool in tools:
        kind = field(tool, "type") or "function"
        if kind == "namespace":
            yield from _hosted_kinds(listed(field(tool, "tools")))
        elif not _runs_on_client(tool, kind):
            yield str(kind)


def _runs_on_client(tool: object, kind: object) -> bool:
    if kind in _CLIENT_TOOLS or field(tool, "execution") == "client":
        return True
    return kind == "shell" and nested_field(tool, "environment", "type") == "local"


def drops_old_reasoning(request: Wire) -> bool:
    context = field(request.get("reasoning"), "context")
    if context in (None, "auto"):
        return bool(_DROPS_OLD_REASONING.search(str(request.get("model"))))
    return bool(context == "current_turn")


def _said(items: list[Any]) -> Said:
    blocks = []
    for item in items:
        if field(item, "type") == "message":
            blocks += listed(field(item, "content"))
    has_call = any(field(item, "call_id") for item in items)
    is_refusal = any(field(block, "type") == "refusal" for block in blocks)
    return Said(text_in(blocks), has_call, "refused" if is_refusal else None)


def _response_in(event: object) -> object:
    return field(event, "response") or event
