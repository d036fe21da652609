"""Results that are lists of content blocks, as dicts or as an SDK's objects."""

from typing import Any

_TEXT_TYPES = ("text", "input_text", "output_text")
_MEDIA_TYPES = (
    *("image", "input_image", "image_url", "audio", "input_audio", "video", "file", "input_file", "document"),
    *("resource", "resource_link", "search_result", "tool_reference"),
)
_TEXT_KEYS = {"type", "text", "annotations", "cache_control", "citations", "logprobs", "meta", "_meta", "extras"}
_PAYLOAD_KEYS = {"source", "data", "base64", "image_url", "input_audio", "file", "file_data", "file_id", "file_url"}
_PAYLOAD_KEYS |= {"resource", "uri", "tool_name"}
_MEDIA_KEYS = _TEXT_KEYS | _PAYLOAD_KEYS | {"mimeType", "mime_type", "detail", "filename", "title", "context"}
_MEDIA_KEYS |= {"id", "name", "description", "size", "content", "icons"}
_ENVELOPE_KEYS = {"content", "isError", "is_error", "structuredContent", "_meta"}


def are_blocks(items: object) -> bool:
    """Records can have a "type" too, so one item at least must have a known block's type and fields."""
    if not isinstance(items, list):
        return False
    if any(isinstance(item, dict) and "type" not in item for item in items):
        return False
    return any(map(_is_known_block, items))


def is_envelope(result: object) -> bool:
    """MCP's `{"content": [blocks], "isError": ...}`."""
    return isinstance(result, dict) and result.keys() <= _ENVELOPE_KEYS and are_blocks(result.get("content"))


def text_of(block: Any) -> str | None:
    if isinstance(block, str):
        return block
    fields = _fields(block)
    text = fields.get("text")
    return text if isinstance(text, str) and fields.get("type") in _TEXT_TYPES else None


def with_text(block: Any, text: str) -> Any:
    if isinstance(block, str):
        return text
    if isinstance(block, dict):
        return {**block, "text": text}
    return block.model_copy(update={"text": text})


def join_texts(blocks: list[Any]) -> list[Any]:
    """Moves the text of all blocks that hold nothing else into the first of them."""
    texts = {}
    for index, block in enumerate(blocks):
        text = text_of(block)
        if text is not None and not _has_more_than_text(block):
            texts[index] = text
    first = min(texts, default=None)
    joined = []
    for index, block in enumerate(blocks):
        if index == first:
            joined.append(with_text(block, "\n".join(texts.values())))
        elif index not in texts:
            joined.append(block)
    return joined


def _has_more_than_text(block: object) -> bool:
    return any(value for key, value in _fields(block).items() if key not in ("type", "text"))


def _is_known_block(item: object) -> bool:
    fields = _fields(item)
    kind = fields.get("type")
    if not isinstance(kind, str):
        return False
    if kind in _TEXT_TYPES:
        return text_of(item) is not None and fields.keys() <= _TEXT_KEYS
    keys = {key for key, value in fields.items() if value is not None}
    has_payload = bool(keys & _PAYLOAD_KEYS)
    return kind in _MEDIA_TYPES and keys <= _MEDIA_KEYS and has_payload


def _fields(block: object) -> dict[str, Any]:
    if isinstance(block, dict):
        return block
    return vars(block) if hasattr(type(block), "model_copy") else {}
