"""Successive requests compared: how large each is, and where it stops extending the one before."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..engine.prefix import tool_tokens
from ..formats import is_instruction, read_instructions, read_message
from ..formats.wire import block_json
from ..history import Wire
from ..text import count
from ..tokens import Counter
from .figures import Finding, Request
from .views.tables import printable

_CAUSES = {
    "a timestamp": re.compile(
        r"\d{4}-\d\d-\d\d(?:[T ][\d:.]+)?|\d\d?:\d\d[\d:.]*|\d\d?[./]\d\d?[./]\d{4}|\b1\d{9,12}\b"
    ),
    "an id": re.compile(r"(?<![\w-])(?=(?:[A-Za-z_-]*\d){2})[\w-]{8,}"),
}
_ADVICE = {
    "a timestamp": "Put the time in the newest message.",
    "an id": "Put per-request ids in the newest message, or in the request's metadata.",
    "tool order": "Sort the tools, or declare them through ToolCatalog.",
    "other tools": "Declare the same tools every time; ToolCatalog finds more without changing the list.",
    "an edit": "Only append between compactions, as session.prepare does.",
}
_TOOLS = "the tools"
_SYSTEM = "the system prompt"
_HISTORY = "the history"
_FIRST_MESSAGE = 2  # among a request's pieces, after the tools and the system prompt
_SEARCHED = 40  # characters on each side of a change: a UUID or a full timestamp fits
_QUOTED_BEFORE = 30
_QUOTED_AFTER = 20  # with the above, within what `printable` shows whole


class Body(NamedTuple):
    messages: list[Wire]
    tools: Sequence[Any] = ()
    system: Any = None


class _Piece(NamedTuple):
    where: str
    source: Any
    text: str
    """What the model sees, so that a moved cache marker is no change."""
    tokens: int


class _Change(NamedTuple):
    where: str
    cause: str
    place: str
    lost_tokens: int


def compare(bodies: Sequence[Body], counter: Counter) -> tuple[list[Request], list[Finding]]:
    requests = []
    changes: dict[tuple[str, str], list[_Change]] = defaultdict(list)  # by where and cause
    before: list[_Piece] = []
    for number, body in enumerate(bodies, 1):
        pieces = _pieces(body, before, counter)
        requests.append(Request(_tokens(pieces), compacted=len(pieces) < len(before)))
        change = _change(before, pieces, number)
        if change:
            changes[change.where, change.cause].append(change)
        before = pieces
    return requests, [_finding(alike) for alike in changes.values()]


def shared_length(one: Sequence[object], other: Sequence[object]) -> int:
    """How many leading items are equal."""
    for at, (old, new) in enumerate(zip(one, other, strict=False)):
        if old != new:
            return at
    return min(len(one), len(other))


def _change(before: list[_Piece], now: list[_Piece], number: int) -> _Change | None:
    """Where request `number` stops extending the one before it, if that is a fault."""
    at = shared_length(_texts(before), _texts(now))
    if at == min(len(before), len(now)):
        return None
    where = now[at].where
    if len(now) < len(before) and where == _HISTORY:  # a compaction is meant to change it
        return None
    cause, quote = _cause(before[at], now[at])
    place = f"request {number}"
    if at >= _FIRST_MESSAGE:
        place += f", message {at - _FIRST_MESSAGE}"
    lost = min(_tokens(before[at:]), _tokens(now[at:]))
    return _Change(where, cause, place + quote, lost)


def _finding(changes: list[_Change]) -> Finding:
    first = changes[0]
    times = count(len(changes), "time")
    problem = (
        f"The prefix changed {times} in {first.where}, by {first.cause} (first at {first.place}), "
        "so all that follows missed the cache."
    )
    lost = sum(change.lost_tokens for change in changes)
    return Finding("prefix_changes", lost, problem, _ADVICE[first.cause])


def _pieces(body: Body, known: list[_Piece], counter: Counter) -> list[_Piece]:
    """In the order in which providers cache them."""
    pieces = []
    sources: list[Any] = [list(body.tools), body.system, *body.messages]
    for at, source in enumerate(sources):
        if at < len(known) and known[at].source == source:
            pieces.append(known[at])
        else:
            pieces.append(_read_piece(source, at, counter))
    return pieces


def _read_piece(source: Any, at: int, counter: Counter) -> _Piece:
    if at == 0:
        text = "\n".join(map(block_json, source))
        return _Piece(_TOOLS, source, text, tool_tokens(source, counter))
    index = at - _FIRST_MESSAGE
    message = read_instructions(source) if index < 0 else read_message(source, index)
    return _Piece(
        where=_SYSTEM if is_instruction(message.wire) else _HISTORY,
        source=source,
        text="\n".join(part.text for part in message.parts),
        tokens=counter.message(message) if source else 0,
    )


def _texts(pieces: list[_Piece]) -> list[str]:
    return [piece.text for piece in pieces]


def _tokens(pieces: list[_Piece]) -> int:
    return sum(piece.tokens for piece in pieces)


def _cause(old: _Piece, new: _Piece) -> tuple[str, str]:
    """The cause, and a quote of the place if that helps."""
    if new.where == _TOOLS:
        if sorted(old.text.split("\n")) == sorted(new.text.split("\n")):
            return "tool order", ""
        if len(old.source) != len(new.source):
            return "other tools", ""
    at = shared_length(old.text, new.text)
    near = new.text[max(at - _QUOTED_BEFORE, 0) : at + _QUOTED_AFTER]
    quote = f', near "{printable(near)}"'
    for cause, pattern in _CAUSES.items():
        if _covers(pattern, old.text, at) and _covers(pattern, new.text, at):
            return cause, quote
    return "other tools" if new.where == _TOOLS else "an edit", quote


def _covers(pattern: re.Pattern[str], text: str, at: int) -> bool:
    matches = pattern.finditer(text, max(at - _SEARCHED, 0), at + _SEARCHED)
    return any(match.start() <= at < match.end() for match in matches)
