"""Turning Anthropic's prompt cache on for a caller that has not. Without it, there is no cache to keep."""

from typing import Any

from ..formats.caching import markers_in
from ..formats.wire import field, nested_field
from ..history import Wire

_MARKER = {"type": "ephemeral"}
_TAKE_NO_MARKER = ("thinking", "redacted_thinking")


class CacheControl:
    """For one wrapped method. The marker goes at the top of a request, which leaves its messages as they are."""

    def __init__(self, create: Any) -> None:
        client = type(nested_field(create, "__self__", "_client")).__name__
        self.may_mark_top = not ("Bedrock" in client or "Vertex" in client)
        """False where the server is known to refuse a marker there."""

    def is_wanted(self, request: Wire) -> bool:
        """A write costs more than plain input, and a first request may well be the only one."""
        messages = request.get("messages")
        if "cache_control" in request or not isinstance(messages, list | tuple):
            return False
        has_reply = any(field(message, "role") == "assistant" for message in messages[:-1])
        return has_reply and not any(markers_in(request))

    def added(self, request: Wire, *, at_top: bool) -> Wire:
        if at_top:
            return {**request, "cache_control": dict(_MARKER)}
        messages = list(request["messages"])
        for index in reversed(range(len(messages))):
            marked = _marked(messages[index])
            if marked:
                messages[index] = marked
                break
        return {**request, "messages": messages}


def _marked(message: Wire) -> Wire | None:
    """The message with a marker on its last block. None if that takes none."""
    content = message.get("content")
    if not content or message["role"] == "system":
        return None
    if isinstance(content, str):
        content = [{"type": "text", "text": content}]
    *earlier, last = content
    if last.get("type") in _TAKE_NO_MARKER or last.get("text") == "":
        return None
    return {**message, "content": [*earlier, {**last, "cache_control": dict(_MARKER)}]}
