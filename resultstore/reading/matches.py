"""A page of the lines of a stored result that match a pattern."""

import re
import time

from ..storage.blob import Blob
from .grep import LINE_END_BYTES, Grep, Place, Row
from .pages import END, JSON_STARTS, excerpt, line_size, next_call

MAX_SECONDS = 5.0  # then the answer says where to go on
WINDOW_BYTES = 1 << 20  # a longer line is searched in parts, and a match in it may span a quarter of this
LINE_BYTES = 500  # a longer line is shown only around its matches

_LABEL_BYTES = 50  # kept for a row's line number, offset and marks of a cut, so that the first row fits
_OPENING_BYTES = 100  # of a result, in which to look past white space for the start of JSON
_ESCAPED_IN_JSON = re.compile(r'["/<>&]|\\[\\ntsux]')


def read_matches(blob: Blob, pattern: str, context: int, start: int, end: int, lines: str | None, room: int) -> str:
    deadline = time.monotonic() + MAX_SECONDS
    grep = Grep(blob, pattern, width=min(LINE_BYTES, room - _LABEL_BYTES))
    page = _Page(blob, context, room)
    resume = None
    note = ""
    for step in grep.steps(start, end, WINDOW_BYTES):
        if step.row:
            if not page.add(step.row):
                resume = step.offset
                note = ", and more"
                break
        elif time.monotonic() > deadline and start < step.offset < end:
            resume = step.offset
            note = f" in the {MAX_SECONDS:g} s allowed; the rest is not searched yet"
            break

    if resume is None:
        footer = END
        if not page.matches:
            note = f". {_why_none(blob, pattern)}"
    else:
        footer = next_call(handle=blob.handle, pattern=pattern, context=context or None, lines=lines, offset=resume)
    noun = "match" if page.matches == 1 else "matches"
    header = f"{blob.handle}: {page.matches} {noun}{note}"
    return "\n".join([header, *page.rows(), footer])


class _Page:
    """Matching rows and the `context` lines around each. No line is shown twice."""

    def __init__(self, blob: Blob, context: int, room: int) -> None:
        self.matches = 0
        self._blob = blob
        self._context = context
        self._room = room
        self._rows: dict[Place, str] = {}

    def add(self, match: Row) -> bool:
        """False if it does not fit with its context."""
        added = {match.place: match.text}
        if self._context:
            added |= self._around(match)
        cost = 0
        for place, text in added.items():
            replaced = self._rows.get(place, "")  # a match may already be there as the context of another
            cost += line_size(text) - line_size(replaced)
        if cost > self._room:
            return False
        self._room -= cost
        self._rows |= added
        self.matches += 1
        return True

    def rows(self) -> list[str]:
        return [self._rows[place] for place in sorted(self._rows)]

    def _around(self, match: Row) -> dict[Place, str]:
        """The first match gets only the nearest lines that fit, so that paging goes on."""
        rows = {}
        room = self._room - line_size(match.text)
        for line in self._nearest_first(match.place.line):
            place = Place(line)
            if place in self._rows:
                continue
            text = _context_row(self._blob, line)
            if not self.matches:
                room -= line_size(text)
                if room < 0:
                    break
            rows[place] = text
        return rows

    def _nearest_first(self, line: int) -> list[int]:
        first = max(line - self._context, 1)
        last = min(line + self._context, self._blob.lines)
        others = [other for other in range(first, last + 1) if other != line]
        return sorted(others, key=lambda other: abs(other - line))


def _context_row(blob: Blob, line: int) -> str:
    """Marked with "-", as grep does."""
    start = blob.line_offset(line)
    data = blob.read(start, start + LINE_BYTES + LINE_END_BYTES)
    text = data.partition(b"\n")[0].removesuffix(b"\r")
    end = min(len(text), LINE_BYTES)
    return f"{line}- {excerpt(text, 0, end)}"


def _why_none(blob: Blob, pattern: str) -> str:
    """The likeliest slips."""
    if "\\|" in pattern:
        return r'"Or" is |, and \| is the character itself'
    may_be_escaped = not pattern.isascii() or _ESCAPED_IN_JSON.search(pattern)
    if may_be_escaped and _looks_like_json(blob):
        return r"JSON may escape text, as in \" \\ \n \/ \u003c: match a plainer part, or use json. (?i) ignores case"
    return r"A pattern matches within one line; (?i) ignores case; ( [ . $ + ? need a \ before them; \pL is any letter"


def _looks_like_json(blob: Blob) -> bool:
    opening = blob.read(0, _OPENING_BYTES)
    return opening.lstrip().startswith(JSON_STARTS)
