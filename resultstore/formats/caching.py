"""What a request, a reply and a model's name tell of the provider's prompt cache. Lifetimes are in seconds."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from .wire import count, field

_TTL_SECONDS = {"5m": 300, "30m": 1800, "1h": 3600, "12h": 43_200, "24h": 86_400}
SHORTEST_LIFETIME = min(_TTL_SECONDS.values())
_MARKER_DEFAULT = _TTL_SECONDS["5m"]
_GPT_DEFAULT = _TTL_SECONDS["30m"]
_GPT_IN_MEMORY = _TTL_SECONDS["1h"]  # some minutes as a rule, and at most this
_GPT_WITH_TTL = re.compile(r"\bgpt-(?:5\.[6-9]|[6-9])")
_OPENAIS = re.compile(r"\b(?:gpt-|o\d)")
_MARKER_FIELDS = ("cache_control", "cachePoint")
_WORTH_A_LOOK = {*_MARKER_FIELDS, "content", "source", "system", "tools", "messages"}


class CacheUse(NamedTuple):
    """What a reply's usage says."""

    read: int | None = None
    is_on: bool = False
    """Something was read from it, or written to it."""
    lifetime: int | None = None
    """Of what was written."""

    @classmethod
    def of(cls, counts: Mapping[str, Any], read: int | None) -> "CacheUse":
        details = counts.get("prompt_tokens_details") or counts.get("input_tokens_details")
        written = count(counts, "cache_creation_input_tokens") or count(counts, "cacheWriteInputTokens")
        is_on = bool(read or written or count(details, "cache_write_tokens"))
        return cls(read, is_on, _written_lifetime(counts.get("cache_creation")))


def _written_lifetime(tokens_by_ttl: object) -> int | None:
    """The shorter of the two, since that is the one of the history's end."""
    for ttl in ("5m", "1h"):
        if count(tokens_by_ttl, f"ephemeral_{ttl}_input_tokens"):
            return _TTL_SECONDS[ttl]
    return None


def needs_markers(model: str) -> bool:
    """Whether the model caches only what a request marks."""
    return "claude" in model.lower()


def markers_in(value: Any) -> Iterator[Any]:
    """Of a request, or of its messages, tools or instructions. It runs for every request, so it does not recurse."""
    waiting = [value]
    while waiting:
        item = waiting.pop()
        if isinstance(item, dict):
            for name in item.keys() & _WORTH_A_LOOK:
                if name not in _MARKER_FIELDS:
                    waiting.append(item[name])
                elif item[name]:
                    yield item[name]
        elif isinstance(item, (list, tuple)):
            waiting += item
        elif hasattr(type(item), "model_dump"):  # an SDK's block, such as one of a reply that the caller has marked
            waiting.append(dict(item))


def marked_lifetime(markers: Iterable[Any]) -> int | None:
    """The longest. None if there is no marker."""
    return max((_TTL_SECONDS.get(field(marker, "ttl"), _MARKER_DEFAULT) for marker in markers), default=None)


def requested_lifetime(settings: Mapping[str, Any]) -> int | None:
    """What a request asks for outside its messages."""
    if settings.get("cache_control"):
        return marked_lifetime([settings["cache_control"]])
    ttl = field(settings.get("prompt_cache_options"), "ttl")
    retention = settings.get("prompt_cache_retention")
    if not ttl and retention == "in_memory":
        return _GPT_IN_MEMORY
    return _TTL_SECONDS.get(str(ttl or retention))


def lifetime(model: str, stated: int | None) -> int | None:
    """How long an unused cache lasts, given what markers, settings and usage have stated. None if it is not known."""
    if needs_markers(model):
        return stated or _MARKER_DEFAULT
    if _GPT_WITH_TTL.search(model):
        return max(stated or 0, _GPT_DEFAULT)
    if not model or _OPENAIS.search(model):
        return stated
    return None  # other providers take Anthropic's markers and ignore them
