"""Shortens the result of an MCP tool call."""

import contextlib
import json
from decimal import Decimal
from typing import Any

from ..history import Wire
from ..offloading.values import json_lines
from ..session import Session
from ..storage import encode
from . import mcp_json

_FEW_BLOCKS = 8  # a stub takes over 2 KB, so more than these would fill much of the limit by themselves


def shorten(result: Wire, tool: str, session: Session, limit: int) -> Wire:
    """Text and structured content over the limit become stubs. All else is kept."""
    shortened = dict(result)
    original_blocks = list(result.get("content") or ())
    blocks = _shorten_text(original_blocks, tool, session, limit)

    structured = result.get("structuredContent")
    whole = _as_stored(structured)
    if structured is not None and len(encode(whole)) > limit:
        if any(_repeats(text, structured, whole) for text in _texts(original_blocks).values()):
            del shortened["structuredContent"]
        else:
            stub = str(session.offload(whole, tool, max_bytes=limit))
            if stub != whole:
                del shortened["structuredContent"]
                blocks.append(text_block(stub))

    if blocks:
        shortened["content"] = blocks
    return shortened


def shorten_task(task: Wire, tool: str, session: Session, limit: int) -> Wire:
    """Since protocol 2026-07-28, the state of a finished task holds its call's result."""
    if not isinstance(task.get("result"), dict):
        return task
    return task | {"result": shorten(task["result"], tool, session, limit)}


def text_block(text: str) -> Wire:
    return {"type": "text", "text": text}


def _shorten_text(blocks: list[Any], tool: str, session: Session, limit: int) -> list[Any]:
    texts = _texts(blocks)
    blocks = list(blocks)
    if sum(len(encode(text)) for text in texts.values()) <= limit:
        return blocks

    if len(texts) <= _FEW_BLOCKS:
        for at, text in texts.items():
            shown = session.offload(text, tool, max_bytes=limit // len(texts))
            blocks[at] = _with_text(blocks[at], str(shown))
        return blocks

    if all(blocks[at] == text_block(text) for at, text in texts.items()):
        whole = "\n".join(texts.values())
    else:  # JSON keeps their URIs and annotations
        whole = _as_stored([blocks[at] for at in texts])
    stub = str(session.offload(whole, tool, max_bytes=limit))
    if stub == whole:
        return blocks
    others = [block for at, block in enumerate(blocks) if at not in texts]
    others.insert(min(texts), text_block(stub))
    return others


def _as_stored(value: object) -> str:
    return mcp_json.write(value, lambda value: "".join(json_lines(value)))


def _texts(blocks: list[Any]) -> dict[int, str]:
    """The text of each block that has some, by the block's position."""
    texts = {}
    for at, block in enumerate(blocks):
        match block:
            case {"type": "text", "text": str(text)} | {"type": "resource", "resource": {"text": str(text)}}:
                texts[at] = text
    return texts


def _with_text(block: Wire, text: str) -> Wire:
    if block["type"] == "resource":
        return {**block, "resource": {**block["resource"], "text": text}}
    return {**block, "text": text}


def _repeats(text: str, structured: object, structured_json: str) -> bool:
    """Servers send the same thing twice: as `{"result": text}`, or with the text as its JSON."""
    if isinstance(structured, dict) and list(structured.values()) == [text]:
        return True
    with contextlib.suppress(ValueError, RecursionError, ArithmeticError):
        # As floats, a rounded copy would pass for the same.
        return bool(json.loads(text, parse_float=Decimal) == json.loads(structured_json, parse_float=Decimal))
    return False
