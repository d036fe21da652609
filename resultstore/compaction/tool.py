"""The opt-in tool by which the model asks for a compaction.

Calling it changes nothing. The next `prepare` sees the call in the history, so it works on any worker.
"""

import json
from collections.abc import Sequence
from typing import Any

from ..history import Part
from .slot import Slot

COMPACT_TOOL: dict[str, Any] = {
    "name": "compact_context",
    "description": "Call when a phase of work is done. Older turns become notes; all of them stay searchable.",
    "parameters": {
        "type": "object",
        "properties": {"note": {"type": "string", "description": "For yourself: where things stand, what is next."}},
        "required": ["note"],
    },
}
COMPACT_ANSWER = "Older turns are now condensed. Your note is kept; carry on from it."


def call_to_compact(slots: Sequence[Slot]) -> Part | None:
    """Only the model's latest reply counts, and only until a compaction has covered that."""
    in_reply = False
    for slot in reversed(slots):
        is_assistant = slot.message.role == "assistant"
        if slot.position is not None or (in_reply and not is_assistant):
            break
        in_reply = is_assistant
        for part in slot.message.parts:
            if part.kind == "call" and part.tool == COMPACT_TOOL["name"]:
                return part
    return None


def requested_focus(arguments: str) -> str | None:
    try:
        return str(json.loads(arguments)["note"])
    except (ValueError, TypeError, KeyError, RecursionError):
        return None
