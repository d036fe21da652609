"""Pydantic AI's messages as wire dicts, and the way back."""

from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

from pydantic_ai import messages as m
from pydantic_core import to_jsonable_python

from ..formats.mirror import (
    Translation,
    call_of,
    from_blocks,
    media_block,
    result_content,
    result_message,
    text_block,
    to_blocks,
)
from ..history import Wire

_EPOCH = datetime.fromtimestamp(0, UTC)
_FOLDABLE = frozenset({"retry-prompt", "retry-feedback", "speech"})
_NEVER_EDITED = (m.TextPart, m.ToolCallPart)
_LOADERS = (m.ToolSearchReturnPart, m.LoadCapabilityReturnPart)


def _essence(message: m.ModelMessage) -> list[dict[str, Any]]:
    return list(map(vars, message.parts))


def _to_wires(message: m.ModelMessage) -> list[Wire]:
    """On the wire, each part of a request is a message, and so is a whole response."""
    if message.kind == "response":
        return [_response_wire(message)]
    if not message.parts:  # instructions alone
        return [{"role": "user", "content": []}]
    return [_to_wire(part) for part in message.parts]


def _response_wire(response: m.ModelResponse) -> Wire:
    is_claude = response.provider_name in ("anthropic", "bedrock") or "claude" in (response.model_name or "")
    is_plain = all(isinstance(part, _NEVER_EDITED) for part in response.parts)
    pieces = (response.text or "") if is_plain else response.parts
    return {
        "role": "assistant",
        "content": to_blocks(pieces, partial(_response_block, claude=is_claude)),
        "tool_calls": [call_of(call.tool_call_id, call.tool_name, call.args or {}) for call in response.tool_calls],
    }


def _to_wire(part: Any) -> Wire:
    match part:
        case m.SystemPromptPart():
            return {"role": "system", "content": part.content}
        case m.UserPromptPart():
            return {"role": "user", "content": to_blocks(part.content, _content_block)}
        case m.ToolReturnPart() if isinstance(part, _LOADERS):  # tools stay loaded only while this is in the request
            return result_message(part.tool_call_id, [_opaque("tool_reference", part)], False)
        case m.ToolReturnPart():
            text = part.model_response_str(wrap_if_error=False)
            pieces = [text, *part.files] if part.files else text
            content = to_blocks(pieces, _content_block)
            return result_message(part.tool_call_id, content, part.outcome != "success")
        case m.RetryPromptPart() if part.tool_name:
            text = part.content if isinstance(part.content, str) else part.model_response()
            return result_message(part.tool_call_id, text, True)
        case m.CompactionPart():
            return {"role": "user", "content": [_opaque("compaction", part)]}
    # No words of the user's. Most record a change of tools, settings or instructions, and must never be folded away.
    is_data = isinstance(part, m.DataCapabilityPart) and part.compaction_survival is None
    kind = part.part_kind if is_data or part.part_kind in _FOLDABLE else "tool_addition"
    return {"role": "user", "content": [_opaque(kind, part)]}


def _response_block(part: Any, claude: bool) -> Wire:
    match part:
        case m.TextPart():
            return text_block(part.content)
        case m.ThinkingPart():  # other providers' signatures are not bound to the earlier history
            return {"type": "thinking", "thinking": part.content, "signature": claude and part.signature}
        case m.ToolCallPart():
            return text_block("")
        case m.FilePart():
            return _content_block(part.content)
    return _opaque("tool_reference" if isinstance(part, m.NativeToolSearchReturnPart) else part.part_kind, part)


def _content_block(piece: Any) -> Wire:
    match piece:
        case str():
            return text_block(piece)
        case m.TextContent():
            return text_block(piece.content)
        case m.BinaryContent():
            return media_block(piece.media_type, piece.base64, None)
        case m.ImageUrl() | m.AudioUrl() | m.DocumentUrl() | m.VideoUrl():
            return media_block(piece.kind, None, piece.url)
        case m.UploadedFile():
            return media_block(piece.media_type, None, piece.file_id)
    return text_block("")


def _opaque(kind: str, part: Any) -> Wire:
    content = getattr(part, "content", None) or getattr(part, "args", None)
    return {"type": kind, "value": to_jsonable_python(content, bytes_mode="base64", fallback=str)}


def _edited(message: m.ModelMessage, wires: list[tuple[int, Wire, Wire]]) -> m.ModelMessage:
    if message.kind == "response":
        _, before, after = wires[0]
        parts = from_blocks(message.parts, before["content"], after["content"], _text_part)
    else:
        parts = [_edited_part(message.parts[nth], before, after) for nth, before, after in wires]
    return replace(message, parts=parts)


def _text_part(block: Wire) -> m.TextPart:
    return m.TextPart(block["text"])


def _edited_part(part: Any, before: Wire, after: Wire) -> Any:
    if before == after:
        return part
    if isinstance(part, m.UserPromptPart):
        old = before["content"]
        new = after["content"]
        pieces = part.content
    else:
        old = result_content(before)
        new = result_content(after)
        pieces = [] if isinstance(old, str) else [old[0]["text"], *part.files]
    content = from_blocks(pieces, old, new, lambda block: block["text"])
    if isinstance(content, list):
        content = [piece for piece in content if piece != ""]
    return replace(part, content=content)


def _own_message(wire: Wire) -> m.ModelMessage:
    """With a fixed time, so that it is the same in every request."""
    if wire["role"] == "assistant":
        return m.ModelResponse([m.TextPart(wire["content"])], timestamp=_EPOCH)
    return m.ModelRequest([m.UserPromptPart(wire["content"], timestamp=_EPOCH)])


TRANSLATION = Translation(_essence, _to_wires, _edited, _own_message)
