"""Amazon Bedrock's Converse. A block has no `type`: its one key says what it is."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..history import Kind, Location, Message, Part, Wire
from .anthropic import drops_old_thinking
from .asking import (
    CannotAsk,
    Question,
    Said,
    changed,
    listed,
    output_limit,
    require_cached_turn,
    require_plain_answer,
    stop_of,
    text_in,
)
from .blocks import ROLES
from .calls import ToolCall, call_part, parse_arguments, result_parts
from .dialect import Dialect
from .media import (
    audio_tokens,
    ciphertext_tokens,
    document_tokens,
    image_part,
    media_part,
    opaque_part,
    thinking_part,
    video_tokens,
)
from .wire import as_json, count, field, in_base64, nested_field

_NEEDED_BY_PROVIDER = frozenset({"toolAddition", "toolRemoval"})
_BLOCKS = _NEEDED_BY_PROVIDER | {
    *("text", "image", "document", "video", "audio", "toolUse", "toolResult"),
    *("guardContent", "cachePoint", "reasoningContent", "citationsContent", "searchResult"),
}


class Converse(Dialect):
    name = "converse"
    schema_field = "inputSchema"
    call_kinds = ("toolUse",)
    overflow_wordings = (r"input is too long", r"too many total text bytes")

    def claims(self, wire: Wire) -> bool:
        content = wire.get("content")
        if not isinstance(content, list) or wire.get("role") not in ROLES or "tool_calls" in wire:
            return False
        if not all(isinstance(block, dict) and "type" not in block for block in content):
            return False
        return any(block.keys() & _BLOCKS for block in content)

    def read(self, wire: Wire) -> Message:
        role, speaker = ROLES[wire["role"]]
        parts = _read_blocks(wire["content"], ("content",), speaker)
        if any(part.kind == "result" for part in parts):
            role = "tool"
        marker = next((block["cachePoint"] for block in wire["content"] if "cachePoint" in block), None)
        return Message(role, parts, wire, cache_marker=marker)

    def text_message(self, role: str, text: str, cache_marker: Wire | None = None, in_blocks: bool = False) -> Wire:
        content: list[Wire] = [{"text": text}]
        if cache_marker:
            content.append({"cachePoint": cache_marker})
        return {"role": role, "content": content}

    def replacement(self, old: list[Wire], text: str, holder: Any) -> Wire:
        if "searchResult" in old[0]:  # Claude wants all blocks of a result to be search results, or none
            return {"searchResult": {**old[0]["searchResult"], "content": [{"text": text}]}}
        if "guardContent" in old[0]:  # it stays subject to the guardrail
            return {"guardContent": {"text": {**old[0]["guardContent"]["text"], "text": text}}}
        return {"text": text}

    def tool_body(self, tool: Wire) -> Wire | None:
        if "toolSpec" not in tool:
            return None
        spec = tool["toolSpec"]
        return {**spec, "inputSchema": field(spec.get("inputSchema"), "json")}

    def write_tool(self, name: str, description: str, schema: Wire, strict: bool) -> Wire:
        spec: Wire = {"name": name, "inputSchema": {"json": schema}}
        if description:  # it may not be empty
            spec["description"] = description
        if strict:
            spec["strict"] = True
        return {"toolSpec": spec}

    def read_call(self, wire: Wire) -> ToolCall | None:
        use = wire.get("toolUse", wire)
        if not field(use, "toolUseId") or not isinstance(use.get("name"), str):
            return None
        return ToolCall(use["toolUseId"], use["name"], parse_arguments(use.get("input")), "toolUse")

    def write_result(self, call: ToolCall, text: str, failed: bool) -> Wire:
        result: Wire = {"toolUseId": call.id, "content": [{"text": text if text.strip() else "(empty)"}]}
        if failed:
            result["status"] = "error"
        return {"toolResult": result}

    def model(self, request: Wire) -> object:
        return request.get("modelId")

    def max_output(self, request: Wire) -> int:
        return count(request.get("inferenceConfig"), "maxTokens")

    def tools(self, request: Wire) -> list[Any]:
        return list(field(request.get("toolConfig"), "tools") or ())

    def output_schema(self, request: Wire) -> Any:
        native = nested_field(request, "additionalModelRequestFields", "output_config", "format")
        return nested_field(request, "outputConfig", "textFormat") or native

    def takes_tools(self, request: Wire) -> bool:
        """A managed prompt brings its tools, and refuses others."""
        return ":prompt/" not in str(request.get("modelId"))

    def with_tools(self, request: Wire, ours: Sequence[Any]) -> Wire:
        config = request.get("toolConfig") or {}
        return {**request, "toolConfig": {**config, "tools": self.all_tools(request, ours)}}

    def changes_for(self, request: Wire, question: Question) -> Wire:
        if not self.takes_tools(request):
            raise CannotAsk("a managed prompt may force a tool, or have one that the provider runs itself")
        native = request.get("additionalModelRequestFields") or {}  # in the words of the model's own API
        choice = field(request.get("toolConfig"), "toolChoice") or {}
        has_system_tool = any(tool.keys() - {"toolSpec", "cachePoint"} for tool in self.tools(request))
        require_plain_answer(
            forces_tool=choice.keys() - {"auto"} or field(native.get("tool_choice"), "type") in ("any", "tool"),
            requires_format=self.output_schema(request),
            has_hosted_tool=has_system_tool or native.get("tools"),
        )
        model = self.model(request)
        if drops_old_thinking(model):
            require_cached_turn(self.history(request))

        inference = request.get("inferenceConfig") or {}
        thinking = native.get("thinking") or native.get("reasoning_config") or native.get("reasoningConfig")
        limit = output_limit(inference.get("maxTokens"), question, model, thinking)
        inference = changed(inference, {"maxTokens": limit, "stopSequences": None})
        return {"inferenceConfig": inference or None}

    def needs_reply_before_question(self, request: Wire) -> bool:
        return bool(self.history(request)[-1]["role"] != "assistant")

    def said_in(self, event: object) -> Said:
        piece = field(event, "contentBlockDelta")
        if piece:
            return Said(text_in([field(piece, "delta")]))
        blocks = listed(nested_field(event, "output", "message", "content"))
        reason = field(field(event, "messageStop") or event, "stopReason")
        stop = stop_of(
            reason,
            cut_short=("max_tokens", "model_context_window_exceeded"),
            refused=("guardrail_intervened", "content_filtered"),
        )
        return Said(text_in(blocks), reason == "tool_use", stop)

    def usage(self, event: object, so_far: Wire) -> Wire:
        return super().usage(field(event, "metadata") or event, so_far)

    def input_tokens(self, usage: object) -> int:
        tokens = count(usage, "inputTokens")
        if tokens + count(usage, "outputTokens") == count(usage, "totalTokens"):  # this model includes the cache
            return tokens
        return tokens + count(usage, "cacheReadInputTokens") + count(usage, "cacheWriteInputTokens")

    def cached_tokens(self, usage: Mapping[str, Any]) -> int | None:
        return usage.get("cacheReadInputTokens")

    def error_in(self, event: object) -> Any:
        return field(event, "validationException")


def _read_blocks(blocks: list[Wire], at: Location, speaker: Kind) -> list[Part]:
    parts = []
    for index, block in enumerate(blocks):
        parts += _read_block(block, (*at, index), speaker)
    return parts


def _read_block(block: Wire, at: Location, speaker: Kind) -> list[Part]:
    match block:
        case {"cachePoint": _} | {"text": ""}:  # a marker may move, and the message is still the same
            return []
        case {"text": text} | {"guardContent": {"text": {"text": text}}}:
            return [Part(speaker, text, (at,))]
        case {"json": value}:
            return [Part(speaker, as_json(value), (at,))]
        case {"citationsContent": {"content": list(pieces)}}:
            return [Part(speaker, "".join(piece.get("text", "") for piece in pieces), (at,), cites=True)]
        case {"toolUse": use}:
            return [call_part(use["name"], use.get("input"), use["toolUseId"])]
        case {"toolResult": result}:
            blocks = _read_blocks(result.get("content") or [], (*at, "toolResult", "content"), "result")
            parts = result_parts(blocks, result["toolUseId"])
            parts[0].failed = result.get("status") == "error"
            return parts
        case {"reasoningContent": {"reasoningText": thought}}:
            return [thinking_part(thought.get("text") or "", thought.get("signature") or "", at)]
    return [_read_attachment(in_base64(block), at)]


def _read_attachment(block: Wire, at: Location) -> Part:
    match block:
        case {"reasoningContent": {"redactedContent": sealed}}:
            part = media_part(block, at, ciphertext_tokens(sealed))
            part.bound = True
        case {"image": {"source": source}}:
            part = image_part(block, at, source.get("bytes"), "anthropic")
        case {"audio": {"source": source}}:
            part = media_part(block, at, audio_tokens(source.get("bytes")))
        case {"video": {"source": source}}:
            part = media_part(block, at, video_tokens(source.get("bytes")))
        case {"document": {"source": source}} if not source.keys() & {"text", "content"}:
            part = media_part(block, at, document_tokens(source.get("bytes"), "anthropic"))
            part.citable = True
        case {"document": _} | {"searchResult": _}:
            part = opaque_part(block, "anthropic")
            part.at, part.citable = (at,), True
        case _:
            part = opaque_part(block, "anthropic")
            part.reserved = bool(block.keys() & _NEEDED_BY_PROVIDER)
    return part
