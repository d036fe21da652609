"""LangChain's messages and tools as wire dicts, and the way back. Import it only where LangChain is in use."""

from operator import itemgetter
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage, convert_to_messages
from langchain_core.utils.function_calling import convert_to_openai_tool

from ..errors import InvalidInput
from ..history import Wire
from .mirror import (
    Translation,
    call_of,
    from_blocks,
    media_block,
    result_content,
    result_message,
    text_block,
    to_blocks,
)
from .wire import as_json

_ROLES = {"ai": "assistant", "AIMessageChunk": "assistant", "system": "system", "SystemMessageChunk": "system"}
_REASONING = ("reasoning_content", "thinking_blocks")
_IN_TOOL_CALLS = frozenset({"tool_use", "tool_call", "tool_call_chunk", "invalid_tool_call", "function_call"})
_CACHED_SCHEMAS = 1000  # an agent that makes its tools anew for each run must not fill the memory


class ToolSchemas:
    """Writes each tool's schema once, since that takes about a millisecond."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[Any, Wire]] = {}

    def __call__(self, tool: Any) -> Wire:
        if isinstance(tool, dict):
            return tool
        _, schema = self._known.get(id(tool)) or self._write(tool)
        return schema

    def _write(self, tool: Any) -> tuple[Any, Wire]:
        if len(self._known) >= _CACHED_SCHEMAS:
            self._known.clear()
        entry = tool, convert_to_openai_tool(tool)  # the tool is held, so no other object gets its id
        self._known[id(tool)] = entry
        return entry


def as_messages(history: list[Any]) -> list[BaseMessage]:
    """LangChain lets dicts, pairs and strings stand among its messages."""
    if all(issubclass(kind, BaseMessage) for kind in set(map(type, history))):
        return history
    try:
        return convert_to_messages(history)
    except (ValueError, TypeError, KeyError, NotImplementedError) as error:
        raise InvalidInput(f"Not all of these messages are LangChain's: {error!s:.200}") from None


def system_text(system: Any) -> Any:
    return system.text if isinstance(system, BaseMessage) else system


def _essence(message: BaseMessage) -> tuple[Any, ...]:
    fields = message.__dict__  # attributes are slower, and missing ones far slower
    if "tool_call_id" in fields:
        return fields["content"], fields["tool_call_id"], fields["status"]
    calls = fields.get("tool_calls"), fields.get("invalid_tool_calls")
    author = fields["type"], fields.get("role"), fields["name"]
    return author, fields["content"], fields["additional_kwargs"], calls


def _to_wire(message: BaseMessage) -> Wire:
    content = to_blocks(message.content, _to_block)
    if isinstance(message, ToolMessage):
        return result_message(message.tool_call_id, content, message.status == "error")
    role = _role_of(message)
    wire: Wire = {"role": role, "content": content}
    if message.name:
        wire["name"] = message.name
    if role == "assistant":
        wire["tool_calls"] = _calls_of(message)
        wire |= {key: value for key, value in message.additional_kwargs.items() if key in _REASONING}
    return wire


def _role_of(message: BaseMessage) -> str:
    """A `ChatMessage` may have any role. One that no provider knows counts as the user's."""
    role = getattr(message, "role", None) or _ROLES.get(message.type, "user")
    return role if role in ("assistant", "system", "developer") else "user"


def _calls_of(message: BaseMessage) -> list[Wire]:
    valid = getattr(message, "tool_calls", ())
    invalid = getattr(message, "invalid_tool_calls", ())
    return [call_of(call["id"], call["name"], call["args"]) for call in (*valid, *invalid)]


def _to_block(piece: str | Wire) -> Wire:
    match piece:
        case str():
            return text_block(piece)
        case {"type": kind} if kind in _IN_TOOL_CALLS:
            return text_block("")
        case {"type": "text-plain", "text": str(text)}:
            return text_block(text)
        case {"type": "json", "json": value}:
            return text_block(as_json(value))
        case {"type": "image" | "audio" | "video" | "file" as kind} if not {"source", "file", "text"} & piece.keys():
            data = piece.get("base64") or piece.get("data")
            source = piece.get("url", piece.get("file_id"))
            return media_block(kind, data, source)
        case {"type": "reasoning", "extras": {"signature": signature}}:  # Claude's thinking, as a standard block
            return {"type": "thinking", "thinking": piece.get("reasoning"), "signature": signature}
        case {"type": "reasoning_content", "reasoning_content": dict(thought)}:  # and from Bedrock
            return {"type": "thinking", "thinking": thought.get("text"), "signature": thought.get("signature")}
        case {"type": "non_standard", "value": dict(value)}:
            return value
    return piece


def _edited(message: BaseMessage, wires: list[tuple[int, Wire, Wire]]) -> BaseMessage:
    _, before, after = wires[0]
    content_of = result_content if isinstance(message, ToolMessage) else itemgetter("content")
    update = {"content": from_blocks(message.content, content_of(before), content_of(after), dict)}
    if before.get("thinking_blocks"):
        update["additional_kwargs"] = {**message.additional_kwargs, "thinking_blocks": after["thinking_blocks"]}
    return message.model_copy(update=update)


def _own_message(wire: Wire) -> BaseMessage:
    if wire["role"] == "user":
        return HumanMessage(wire["content"])
    reasoning = {key: wire[key] for key in _REASONING if key in wire}
    return AIMessage(wire["content"], additional_kwargs=reasoning)


TRANSLATION = Translation(_essence, lambda message: [_to_wire(message)], _edited, _own_message)
