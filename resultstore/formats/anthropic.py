"""Anthropic Messages. Its blocks are read in `blocks`, since gateways carry them in Chat messages too."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ..history import Edits, Message, Wire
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
from .blocks import note_markers, read_speech
from .calls import ToolCall, parse_arguments
from .dialect import Dialect
from .wire import count, field, nested_field, plain

_INPUT = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_SERVER_CALLS = ("server_tool_use", "mcp_tool_use")
_CLIENT_TOOL = re.compile(r"custom|(?:bash|text_editor|memory|computer|computer_toolset|browser_toolset)_\d+")
_DROPS_OLD_THINKING = re.compile(r"claude-(?:3|(?:haiku|sonnet)-4-5|opus-4-1\b|(?:opus|sonnet)-4(?:-0|[-@]20|$))")
_RAN_SERVER_TOOLS = "ran_server_tools"
"""Our mark on a usage, for the server tools that Anthropic's own does not count."""


class Anthropic(Dialect):
    name = "anthropic"
    schema_field = "input_schema"
    call_kinds = ("tool_use",)
    overflow_wordings = (r"prompt is too long", r"exceeds? (?:the )?context limit")

    def claims(self, wire: Wire) -> bool:
        if wire.get("role") == "system":
            return "clear_at" in wire or "output_config" in wire
        content = wire.get("content")
        if wire.get("role") != "user" or not isinstance(content, list):
            return False
        return any(field(block, "type") == "tool_result" for block in content)

    def read(self, wire: Wire) -> Message:
        message = note_markers(read_speech(wire))
        message.expires = wire.get("clear_at") == "next_user_message"
        if message.expires:  # nearly all of them have expired; those in force are counted for each request
            for part in message.parts:
                part.tokens = 0
        return message

    def edited(self, message: Message, edits: Edits) -> Wire:
        wire = super().edited(message, edits)
        if message.role == "tool":
            for before, after in zip(_results(message.wire), _results(wire), strict=True):
                _keep_search_results_uniform(before["content"], after["content"])
        return wire

    def tool_body(self, tool: Wire) -> Wire | None:
        return tool if "input_schema" in tool else None

    def write_tool(self, name: str, description: str, schema: Wire, strict: bool) -> Wire:
        tool: Wire = {"name": name, "description": description, "input_schema": schema}
        if strict:
            tool["strict"] = True
        return tool

    def read_call(self, wire: Wire) -> ToolCall | None:
        if wire.get("type") != "tool_use" or not isinstance(wire.get("name"), str):
            return None
        arguments = parse_arguments(wire.get("input"))
        return ToolCall(wire.get("id") or "", wire["name"], arguments, "tool_use", wire.get("toolset_name") or "")

    def write_result(self, call: ToolCall, text: str, failed: bool) -> Wire:
        block: Wire = {"type": "tool_result", "tool_use_id": call.id, "content": text}
        if call.namespace:
            block["toolset_name"] = call.namespace
        if failed:
            block["is_error"] = True
        return block

    def output_schema(self, request: Wire) -> Any:
        return request.get("output_format") or field(request.get("output_config"), "format")

    def continues_on_server(self, request: Wire) -> bool:
        return bool(field(request.get("thread"), "type") == "continue")

    def changes_for(self, request: Wire, question: Question) -> Wire:
        if request.get("thread") or request.get("compaction"):
            raise CannotAsk("the provider keeps or compacts this conversation itself")
        history = self.history(request)
        tools = [*self.tools(request), *_added_tools(history)]
        has_server = request.get("mcp_servers") or request.get("container")
        require_plain_answer(
            forces_tool=field(request.get("tool_choice"), "type") in ("any", "tool"),
            requires_format=self.output_schema(request),
            has_hosted_tool=has_server or not all(map(_is_client_tool, tools)),
        )
        model = self.model(request)
        if drops_old_thinking(model) and not _keeps_all_thinking(request):
            require_cached_turn(history)
        limit = output_limit(request.get("max_tokens"), question, model, request.get("thinking"))
        return {"max_tokens": limit, "stop_sequences": None, "fallback_credit_token": None}

    def needs_reply_before_question(self, request: Wire) -> bool:
        return bool(field(self.history(request)[-1], "role") == "system")

    def said_in(self, event: object) -> Said:
        kind = field(event, "type")
        if kind == "content_block_delta":
            return Said(text_in([field(event, "delta")]))
        if kind == "content_block_stop":  # the SDK's helper repeats the whole block here
            return Said()
        blocks = _blocks_in(event)
        reason = field(field(event, "delta") or event, "stop_reason")
        stop = stop_of(reason, cut_short=("max_tokens", "model_context_window_exceeded"), refused=("refusal",))
        return Said(text_in(blocks), reason in ("tool_use", "pause_turn"), stop)

    def usage(self, event: object, so_far: Wire) -> Wire:
        usage = dict(so_far)
        reported = plain(field(_reply_in(event), "usage"))
        if isinstance(reported, dict):  # a stream's last event repeats only the counts that have changed
            usage |= {name: value for name, value in reported.items() if value is not None}
        if any(field(block, "type") in _SERVER_CALLS for block in _blocks_in(event)):
            usage[_RAN_SERVER_TOOLS] = True
        return usage

    def input_tokens(self, usage: object) -> int:
        if field(usage, "input_tokens_details"):  # it is from Responses, which has `input_tokens` too
            return 0
        last = _last_pass(usage)
        if last is usage and _ran_server_tools(usage):
            return 0  # the sum of several passes is no size of the context
        return sum(count(last, name) for name in _INPUT)

    def cached_tokens(self, usage: Mapping[str, Any]) -> int | None:
        cached: int | None = field(_last_pass(usage), "cache_read_input_tokens")
        return cached

    def calls_in(self, event: object) -> Iterator[tuple[str, str]]:
        for block in _blocks_in(event):
            if field(block, "name"):
                yield field(block, "id"), field(block, "name")


def drops_old_thinking(model: object) -> bool:
    """Whether it keeps only the thinking of the turn in progress."""
    return bool(_DROPS_OLD_THINKING.search(str(model)))


def _keeps_all_thinking(request: Wire) -> bool:
    for edit in listed(field(request.get("context_management"), "edits")):
        if str(field(edit, "type")).startswith("clear_thinking") and field(edit, "keep") == "all":
            return True
    return False


def _is_client_tool(tool: object) -> bool:
    return bool(_CLIENT_TOOL.fullmatch(field(tool, "type") or "custom"))


def _added_tools(history: list[Any]) -> Iterator[object]:
    """Those that a message defines in mid-conversation."""
    for message in history:
        for block in listed(field(message, "content")):
            definition = nested_field(block, "tool", "definition")
            if definition:
                yield definition


def _results(wire: Wire) -> list[Wire]:
    """The results that are made of blocks."""
    results = (block for block in wire["content"] if block.get("type") == "tool_result")
    return [result for result in results if isinstance(result.get("content"), list)]


def _keep_search_results_uniform(before: list[Wire], after: list[Wire]) -> None:
    """If one block of a result is a search result, all must be. So the text that replaces one is wrapped as one."""
    if len(before) != len(after) or not any(block.get("type") == "search_result" for block in after):
        return
    for index, (old, new) in enumerate(zip(before, after, strict=True)):
        if old.get("type") == "search_result" and new.get("type") == "text":
            after[index] = {**plain(old), "content": [{"type": "text", "text": new["text"]}]}


def _reply_in(event: object) -> object:
    return field(event, "message") if field(event, "type") == "message_start" else event


def _blocks_in(event: object) -> list[object]:
    single = field(event, "content_block")
    return [single] if single else listed(field(_reply_in(event), "content"))


def _last_pass(usage: object) -> object:
    """The usage of the model's last pass over the context, if the passes are listed. Else the whole usage."""
    for entry in reversed(listed(field(usage, "iterations"))):
        if field(entry, "type") in ("message", "fallback_message"):
            return entry
    return usage


def _ran_server_tools(usage: object) -> bool:
    requests = plain(field(usage, "server_tool_use"))
    counted = isinstance(requests, dict) and any(count(requests, name) for name in requests)
    return counted or bool(field(usage, _RAN_SERVER_TOOLS))
