"""Messages of a `role` and a `content` of typed blocks, as Chat Completions, Responses and Anthropic all write them.

Gateways and frameworks carry the blocks of one of these formats in the messages of another, so one reader serves all.
"""

from collections.abc import Iterator
from typing import Any

from ..history import Kind, Location, Message, Part, Role, Wire
from .calls import call_part, result_parts
from .media import (
    audio_tokens,
    ciphertext_tokens,
    document_tokens,
    image_part,
    media_part,
    opaque_part,
    thinking_part,
)
from .wire import CACHE_MARKERS

ROLES: dict[str, tuple[Role, Kind]] = {
    "system": ("system", "instruction"),
    "developer": ("system", "instruction"),
    "user": ("user", "user"),
    "assistant": ("assistant", "assistant"),
}
"""A role on the wire -> the neutral role, and the kind of its text."""

_TEXT = frozenset({"text", "input_text", "output_text"})
_RESPONSES_MEDIA = ("input_image", "input_file", "computer_screenshot")
_CITABLE = ("document", "search_result")
_NEEDED_BY_PROVIDER = frozenset(
    {
        "compaction",
        "container_upload",
        "mcp_tool_listing",
        "tool_addition",
        "tool_reference",
        "tool_removal",
        "tool_search_tool_result",
    }
)


# Reading


def read_speech(wire: Wire) -> Message:
    """A message whose role is one of `ROLES`."""
    role, speaker = ROLES[wire["role"]]
    parts = read_content(wire.get("content"), ("content",), speaker)
    if role != "assistant" and any(part.kind == "result" for part in parts):
        role = "tool"
    name = str(wire.get("name") or "").encode(errors="replace").decode()  # a lone surrogate could not be stored
    return Message(role, parts, wire, speaker=name)


def read_content(content: Any, at: Location, speaker: Kind) -> list[Part]:
    if content is None or content == "":  # both spellings have the same parts
        return []
    if isinstance(content, str):
        return [Part(speaker, content, (at,))]
    if not isinstance(content, list) or not all(isinstance(block, dict) for block in content):
        raise TypeError("its content must be text or a list of blocks")
    parts = []
    for index, block in enumerate(content):
        parts += _read_block(block, (*at, index), speaker)
    return parts


def read_result(content: Any, at: Location, call_id: str | None) -> list[Part]:
    if isinstance(content, str):
        return [Part("result", content, (at,), call_id=call_id)]
    return result_parts(read_content(content, at, "result"), call_id)


def read_media(block: Wire, at: Location) -> Part | None:
    """None for a block that is no image, file or sound."""
    match block:
        case {"type": "image"}:
            return image_part(block, at, block.get("source", {}).get("data"), "anthropic")
        case {"type": "image_url", "image_url": dict(image)}:
            return image_part(block, at, image.get("url"), "openai", image.get("detail"))
        case {"type": "image_url" | "input_image" | "computer_screenshot"}:
            return image_part(block, at, block.get("image_url"), "openai", block.get("detail"))
        case {"type": "document", "source": dict(source)} if source.get("type") not in ("text", "content"):
            return media_part(block, at, document_tokens(source.get("data"), "anthropic"))
        case {"type": "file" | "input_file"}:
            return media_part(block, at, document_tokens(block.get("file", block).get("file_data"), "openai"))
        case {"type": "input_audio"}:
            sound = block.get("input_audio", block)
            return media_part(block, at, audio_tokens(sound.get("data") or sound.get("audio_url")))
    return None


def note_markers(message: Message) -> Message:
    """The message, with its first cache marker and whether it holds the provider's own summary."""
    wire = message.wire
    if isinstance(wire.get("content"), list) or "cache_control" in wire:
        blocks = list(_all_blocks(wire.get("content")))
        markers = (block.get("cache_control") for block in (*blocks, wire))
        message.cache_marker = next(filter(None, markers), None)
        message.provider_summary = any(block.get("type") == "compaction" for block in blocks)
    return message


def _all_blocks(content: Any) -> Iterator[Wire]:
    for block in content if isinstance(content, list) else ():
        if isinstance(block, dict):
            yield from _all_blocks(block.get("content"))
            yield block


def _read_block(block: Wire, at: Location, speaker: Kind) -> list[Part]:
    kind = block.get("type") or ""
    if kind in _TEXT:
        return [Part(speaker, block["text"], (at,), cites=_cites_by_number(block))] if block["text"] else []
    if kind == "tool_result":
        return _tool_result(block, at)
    if kind.endswith("tool_use"):
        call = call_part(block.get("name"), block.get("input"), block.get("id"))
        call.running = kind != "tool_use"  # a server's own tool may answer in a later message
        return [call]
    if kind == "thinking":
        return [thinking_part(_thinking_text(block), block.get("signature") or "", at)]
    if kind == "redacted_thinking":
        sealed = media_part(block, at, ciphertext_tokens(block["data"]))
        sealed.bound = True
        return [sealed]
    if not kind and block.keys() & {"toolUse", "toolResult"}:
        raise TypeError("it mixes blocks of Bedrock Converse with those of another format")
    part = read_media(block, at) or _opaque(block, at)
    part.citable = kind in _CITABLE
    return [part]


def _tool_result(block: Wire, at: Location) -> list[Part]:
    parts = read_result(block.get("content"), (*at, "content"), block.get("tool_use_id"))
    result = parts[0]
    result.failed = bool(block.get("is_error")) or block.get("status") == "failed"
    result.running = block.get("status") == "running"
    return parts


def _thinking_text(block: Wire) -> Any:
    thinking = block.get("thinking") or ""
    if isinstance(thinking, list):  # Mistral's comes in chunks
        return "".join(chunk.get("text", "") for chunk in thinking)
    return thinking


def _opaque(block: Wire, at: Location) -> Part:
    kind = block.get("type")
    part = opaque_part(block, "anthropic")
    part.call_id = block.get("tool_use_id")
    part.reserved = kind in _NEEDED_BY_PROVIDER
    if kind in _CITABLE:
        part.at = (at,)
    return part


def _cites_by_number(block: Wire) -> bool:
    citations = block.get("citations")
    if not isinstance(citations, list):
        return False
    return any("document_index" in citation or "search_result_index" in citation for citation in citations)


# Writing


def text_in_place_of(old: list[Wire], text: str) -> Wire:
    """A block of text to stand for the `old` ones. It takes over their first cache marker."""
    first = old[0]
    if "text" in first:
        block = {**first, "text": text}
        if _cites_by_number(block):
            del block["citations"]
    else:
        block = {"type": "input_text" if first.get("type") in _RESPONSES_MEDIA else "text", "text": text}
    return block | _first_marker(old)


def _first_marker(blocks: list[Wire]) -> Wire:
    for block in blocks:
        for name in CACHE_MARKERS:
            if block.get(name):
                return {name: block[name]}
    return {}
