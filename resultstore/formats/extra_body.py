"""The SDKs of OpenAI and Anthropic lay `extra_body` over their other keywords, so any setting may stand there."""

from collections.abc import Mapping

from ..history import Wire


def flattened(request: Wire) -> Wire:
    """The request as the server will see it."""
    return {**request, **_extra_body(request)}


def nested(flat: Wire, like: Wire) -> Wire:
    """The inverse of `flattened` after a change: each setting goes back to where the request `like` has it."""
    extra = _extra_body(like)
    if not extra:
        return flat
    keywords = {name: value for name, value in flat.items() if name in like or name not in extra}
    keywords["extra_body"] = {name: flat[name] for name in extra if name in flat}
    return keywords


def _extra_body(request: Wire) -> Mapping[str, object]:
    extra = request.get("extra_body")
    return extra if isinstance(extra, Mapping) else {}
