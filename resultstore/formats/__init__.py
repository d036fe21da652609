"""Wire formats to and from the neutral model: one `Dialect` for each. Nothing here keeps state."""

from .dialect import Dialect
from .dialects import FORMATS, Format, check_format, dialect_named, dialect_of_request
from .messages import (
    edited,
    fingerprint,
    is_instruction,
    own_message,
    read_instructions,
    read_message,
    spelling,
    user_message,
)
from .usage import cache_use, cached_tokens, input_tokens, output_tokens
from .wire import plain, snapshot

__all__ = [
    "FORMATS",
    "Dialect",
    "Format",
    "cache_use",
    "cached_tokens",
    "check_format",
    "dialect_named",
    "dialect_of_request",
    "edited",
    "fingerprint",
    "input_tokens",
    "is_instruction",
    "output_tokens",
    "own_message",
    "plain",
    "read_instructions",
    "read_message",
    "snapshot",
    "spelling",
    "user_message",
]
