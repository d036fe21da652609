"""Recognising a provider's refusal of a request that is too large, and the figures that it gives."""

import re
from typing import NamedTuple

from ..errors import ResultStoreError
from .dialects import DIALECTS
from .wire import field

_SEARCHED = 4000  # characters of an error; one that echoes the request can be huge
_MOST_CAUSES = 10  # a chain of causes can be a loop
_LEAST_INPUT = 1000  # if the output asked for leaves less than this, the output is at fault, and not the history

# Gateways pass on the words of any provider behind them, so all wordings apply to every error.
_PAST_THE_WINDOW = re.compile("|".join(each for dialect in DIALECTS.values() for each in dialect.overflow_wordings))
_TOO_BULKY = re.compile(
    r"request_too_large|request entity too large|payload too large|request payload size exceeds"  # bytes
    r"|too much media|too many (?:images|documents)|many-image requests|\d+ images?, exceeding the maximum"
    r"|at most \d+ image|maximum (?:number )?of (?:\d+ )?(?:images|pdf pages)|more than \d+ documents"
)
_THROTTLED = re.compile(r"rate[ _]?limit|throttlingexception")

_NUMBER = r"(?<![\d,])(\d{1,3}(?:,\d{3}){1,3}|\d{1,12})"


def _figure(*wordings: str) -> re.Pattern[str]:
    """A pattern for any of these wordings, in which # stands for the figure."""
    return re.compile("|".join(wording.replace("#", _NUMBER) for wording in wordings))


_LIMIT = _figure(
    r"(?:context|prompt) length is #",
    r"(?:configured|exceeds the) limit of #",
    r"(?:tokens allowed|context size|context length|model maximum) \(#",
    r"n_ctx\W{1,4}#",
    r"> # maximum",
    r"context limit: \d+ \+ \d+ > #",
    r"maximum model length of #",
    r"must be <= #",
    r"only supports up to #",
    r"model token limit: #",
    r"too large for model with #",
)
_SIZE = _figure(
    r"(?:resulted in|too long:|context limit:|request has|request contains|token count of|token count is|given:) #",
    r"(?:token count|request|input|prompt tokens) \(#",
    r"prompt \(length #",
    r"prompt contains #",
    r"n_prompt_tokens\W{1,4}#",
)
_OUTPUT = _figure(
    r"# (?:in the completion|in the output|output tokens|`max_new_tokens`)",
    r"is too large: #",
    r"limit: \d+ \+ #",
)
_TOTAL = _figure(r"you requested (?:about )?# tokens")


class Overflow(NamedTuple):
    limit: int | None = None
    """The input tokens that would have been accepted."""
    size: int | None = None
    """The input tokens that were sent."""
    in_bytes: bool = False
    """The body had too many bytes, images or pages, which says nothing about the window."""
    output: int = 0
    """The tokens that the request asked to have for its reply, which `limit` is lower by."""


def read_overflow(error: object) -> Overflow | None:
    """`error` is an exception, whose causes count too, or an error object from inside a response."""
    if isinstance(error, ResultStoreError):
        return None
    chain = _with_causes(error)
    statuses = [_status(each) for each in chain]
    text = "\n".join(_text(each) for each in chain).lower()
    if 429 in statuses or _THROTTLED.search(text):
        return None
    if _PAST_THE_WINDOW.search(text):
        return _figures(text)
    if 413 in statuses or _TOO_BULKY.search(text):
        return Overflow(in_bytes=True)
    return None


def input_limit(total: int, output: int) -> int:
    """What is left for the input, where it shares `total` tokens with the output that is asked for."""
    return total - output if total - output >= _LEAST_INPUT else total


def _figures(text: str) -> Overflow:
    limit = _find(_LIMIT, text)
    output = _find(_OUTPUT, text)
    total_less_output = max(_find(_TOTAL, text) - output, 0)
    size = _find(_SIZE, text) or total_less_output
    room = input_limit(limit, output)
    return Overflow(room or None, size or None, output=limit - room)


def _with_causes(error: object) -> list[object]:
    chain = [error]
    while len(chain) < _MOST_CAUSES and getattr(chain[-1], "__cause__", None):
        chain.append(field(chain[-1], "__cause__"))
    return chain


def _text(error: object) -> str:
    pieces = (type(error).__name__, error, getattr(error, "code", ""), getattr(error, "body", ""))
    return "\n".join(str(piece)[:_SEARCHED] for piece in pieces)


def _status(error: object) -> object:
    response = getattr(error, "response", None)
    return (
        getattr(error, "status_code", None)  # openai and anthropic
        or getattr(response, "status_code", None)  # httpx
        or field(field(response, "ResponseMetadata"), "HTTPStatusCode")  # boto3
        or getattr(error, "code", None)  # google-genai
    )


def _find(pattern: re.Pattern[str], text: str) -> int:
    """0 if the text gives no such figure."""
    found = pattern.search(text)
    if not found:
        return 0
    figure = found[found.lastindex or 0]  # each wording has a group of its own
    return int(figure.replace(",", ""))
