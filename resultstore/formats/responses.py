"""OpenAI Responses. Its messages are spelled as Chat's; all its other items are read here."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ..history import Message, Part, Role, Wire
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
from .blocks import note_markers, read_media, read_result
from .calls import ToolCall, call_part, parse_arguments
from .chat import forces_tool
from .dialect import Dialect
from .media import ciphertext_tokens, image_part, media_part, opaque_part
from .wire import count, field, nested_field

_ARGUMENT_FIELDS = ("arguments", "input", "action", "actions", "operation", "code")
_NEEDED_BY_PROVIDER = frozenset({"additional_tools", "configuration_update", "mcp_list_tools", "tool_search_output"})
_OPENING_EVENTS = ("response.created", "response.queued", "response.in_progress")
_HOSTED_CALLS = ("web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call", "mcp_call")
_CLIENT_TOOLS = ("function", "custom", "local_shell", "apply_patch", "computer", "computer_use_preview")
_ADDS_TOOLS = ("additional_tools", "tool_search_output")
_HOSTED_LOOKUPS = ("web_search", "file_search", "tool_search")
_CLOSING_EVENTS = ("response.completed", "response.incomplete", "response.failed")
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
        if wire.get("type") in (None, "message"):
            return "role" not in wire and wire.keys() - {"type"} == {"id"}  # a reference may leave its type out
        if wire.get("role") in ("tool", "function"):  # a Chat result, on which some frameworks put a type
            return False
        return wire.get("role") is None or wire.get("content") is None

    def read(self, wire: Wire) -> Message:
        if wire.get("type") in (None, "message"):
            return Message("assistant", [opaque_part(wire | {"type": "item_reference"}, "openai")], wire)
        return note_markers(_read_item(wire))

    def tool_body(self, tool: Wire) -> Wire | None:
        """It also takes a plain name, description and parameters."""
        return tool if tool.get("type", "function") == "function" else None

    def write_tool(self, name: str, description: str, schema: Wire, strict: bool) -> Wire:
        # Unless told otherwise, Responses tries strict mode, in which no parameter is optional.
        return {"type": "function", "name": name, "description": description, "parameters": schema, "strict": strict}

    def read_call(self, wire: Wire) -> ToolCall | None:
        if wire.get("type") not in self.call_kinds or not isinstance(wire.get("name"), str):
            return None
        arguments = wire.get("arguments", wire.get("input"))
        if wire["type"] == "function_call":  # a custom tool takes free text
            arguments = parse_arguments(arguments)
        call_id = wire.get("call_id", wire.get("id")) or ""
        return ToolCall(call_id, wire["name"], arguments, wire["type"], wire.get("namespace") or "")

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
        hosted = list(_hosted_kinds([*self.tools(request), *_added_tools(history)]))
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
        if any(field(item, "type") in _HOSTED_CALLS for item in field(response, "output") or ()):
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
            if field(item, "name"):
                yield field(item, "call_id") or field(item, "id"), field(item, "name")

    def is_opening(self, event: object) -> bool:
        return field(event, "type") in _OPENING_EVENTS


def _added_tools(history: list[Any]) -> Iterator[object]:
    """Those that an item defines in mid-conversation."""
    for item in history:
        if field(item, "type") in _ADDS_TOOLS:
            yield from listed(field(item, "tools"))


def _hosted_kinds(tools: list[Any]) -> Iterator[str]:
    """The type of each tool that is not known to run on the client."""
    for tool in tools:
        kind = field(tool, "type") or "function"
        is_local_shell = kind == "shell" and nested_field(tool, "environment", "type") == "local"
        if kind == "namespace":
            yield from _hosted_kinds(listed(field(tool, "tools")))
        elif kind not in _CLIENT_TOOLS and not is_local_shell and field(tool, "execution") != "client":
            yield str(kind)


def drops_old_reasoning(request: Wire) -> bool:
    context = field(request.get("reasoning"), "context")
    if context in (None, "auto"):
        return bool(_DROPS_OLD_REASONING.search(str(request.get("model"))))
    return bool(context == "current_turn")


def _said(items: list[Any]) -> Said:
    messages = [item for item in items if field(item, "type") == "message"]
    blocks = [block for message in messages for block in listed(field(message, "content"))]
    has_call = any(field(item, "call_id") for item in items)
    is_refusal = any(field(block, "type") == "refusal" for block in blocks)
    return Said(text_in(blocks), has_call, "refused" if is_refusal else None)


def _response_in(event: object) -> object:
    return field(event, "response") or event


def _read_item(item: Wire) -> Message:
    kind = item["type"]
    if kind == "reasoning":
        return Message("assistant", _reasoning(item), item)
    if kind == "compaction":
        summary = _encrypted(item)
        summary.reserved = True
        return Message("user", [summary], item, provider_summary=True)
    if kind.endswith("_call_output"):
        return Message("tool", _output(item), item)
    if kind == "image_generation_call":
        return Message("assistant", [image_part(item, (), item.get("result"), "openai")], item)
    if "call_id" in item and (kind.endswith("_call") or kind == "program"):
        return Message("assistant", [_call(item)], item)
    return Message(_role_of(item), [_opaque(item)], item, is_task=_is_task(item))


def _role_of(item: Wire) -> Role:
    if item.get("role") in ("system", "developer"):
        return "system"
    return "tool" if item["type"].endswith(("_output", "_response")) else "assistant"


def _opaque(item: Wire) -> Part:
    part = opaque_part(item, "openai")
    part.call_id = item.get("call_id")
    part.reserved = item["type"] in _NEEDED_BY_PROVIDER
    # An approval that stays without the call that used it up lets the tool run again.
    approval = item.get("id") if item["type"] == "mcp_approval_request" else item.get("approval_request_id")
    part.tie = str(approval) if approval else None
    return part


def _is_task(item: Wire) -> bool:
    """Agents are named by paths, such as /root/worker. A message up that tree is a report, and any other a task."""
    if item["type"] != "agent_message":
        return False
    return not str(item.get("author")).startswith(f"{item.get('recipient')}/")


def _encrypted(item: Wire) -> Part:
    return media_part(item, (), ciphertext_tokens(item["encrypted_content"]))


def _reasoning(item: Wire) -> list[Part]:
    blocks = [*(item.get("summary") or ()), *(item.get("content") or ())]
    parts = [Part("reasoning", "\n".join(block["text"] for block in blocks))]
    if item.get("encrypted_content"):
        parts.append(_encrypted(item))
    return parts


def _call(item: Wire) -> Part:
    kind = item["type"]
    arguments = next((item[name] for name in _ARGUMENT_FIELDS if item.get(name) is not None), "")
    call = call_part(item.get("name") or kind.removesuffix("_call"), arguments, item["call_id"])
    call.running = bool(item.get("async")) or kind == "program"
    if kind == "local_shell_call":
        call.link = str(item["call_id"])
    return call


def _output(item: Wire) -> list[Part]:
    output = item.get("output")
    is_local_shell = item["type"] == "local_shell_call_output"
    call_id = item.get("id" if is_local_shell else "call_id")
    if item["type"] == "shell_call_output":
        return list(_shell_output(item["output"], call_id))
    if isinstance(output, dict):  # a screenshot or a film's frames, which the API never accepts as text
        media = read_media(output, ()) or opaque_part(output, "openai")
        media.kind = "media"
        media.call_id = call_id
        return [media]
    parts = read_result(output, ("output",), call_id)
    parts[0].failed = item.get("status") == "failed"
    if is_local_shell and item.get("call_id"):  # the API's type names its call in `id`, the Agents SDK in `call_id`
        parts[0].link = str(item["call_id"])
    return parts


def _shell_output(runs: list[Wire], call_id: str | None) -> Iterator[Part]:
    for index, run in enumerate(runs):
        failed = _has_failed(run.get("outcome") or {})
        streams = ("stdout", "stderr") if run.get("stderr") else ("stdout",)
        for stream in streams:
            at = ("output", index, stream)
            yield Part("result", run.get(stream) or "", (at,), call_id=call_id, failed=failed)


def _has_failed(outcome: Wire) -> bool:
    has_timed_out = "exit_code" not in outcome
    return has_timed_out or bool(outcome["exit_code"])
