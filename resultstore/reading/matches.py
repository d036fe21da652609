"""The lines of a stored result that match a pattern."""

import re
import time
from collections.abc import Iterator

from ..storage.blob import BLOCK, Blob
from .pages import END, excerpt, next_call, valid
from .regex import Regex

MAX_SECONDS = 5.0  # then the answer says where to go on
WINDOW_BYTES = 1 << 20  # a longer line is searched in parts, and a match in it may span a quarter of this
WINDOW_STEPS = 200 << 20  # RE2 cannot be interrupted, so a large pattern gets a smaller window
LINE_BYTES = 500  # a longer line is shown only around its matches
CONTEXT_BYTES = 100  # around a match in a long line: enough for its key and its neighbours

Place = tuple[int, int]
"""A row's line, and its offset if it is only a part of that line."""


def read_matches(blob: Blob, pattern: str, context: int, start: int, end: int, lines: str | None, room: int) -> str:
    rows: dict[Place, str] = {}
    count, resume, note = 0, None, ""
    deadline = time.monotonic() + MAX_SECONDS
    for offset, place, row in _rows(blob, pattern, start, end, min(LINE_BYTES, room - 50)):
        if row:
            added = {place: row}
            if context:
                added |= _around(blob, place[0], context, rows, room - _size(row) if count == 0 else None)
            room -= sum(_size(text) - _size(rows.get(where, "")) for where, text in added.items())
            if room < 0:
                resume, note = offset, ", and more"
                break
            rows |= added
            count += 1
        elif time.monotonic() > deadline and start < offset < end:
            resume, note = offset, f" in the {MAX_SECONDS:g} s allowed; the rest is not searched yet"
            break
    if resume is None and not rows:
        note = f". {_why_none(blob, pattern)}"
    header = f"{blob.handle}: {count} {'match' if count == 1 else 'matches'}{note}"
    arguments = {"pattern": pattern, "context": context or None, "lines": lines, "offset": resume}
    footer = END if resume is None else next_call(handle=blob.handle, **arguments)
    return "\n".join([header, *(rows[place] for place in sorted(rows)), footer])


def _size(row: str) -> int:
    return len(row.encode()) + 1 if row else 0


def _around(blob: Blob, line: int, context: int, shown: dict[Place, str], room: int | None) -> dict[Place, str]:
    """The lines around a match, marked with "-" as grep does. With `room`, only the nearest that fit in it."""
    rows = {}
    numbers = range(max(line - context, 1), min(line + context, blob.lines) + 1)
    for number in sorted(numbers, key=lambda number: abs(number - line)):
        if number == line or (number, 0) in shown:
            continue
        start = blob.line_offset(number)
        text = blob.read(start, start + LINE_BYTES + 2).partition(b"\n")[0].removesuffix(b"\r")
        row = f"{number}- {excerpt(text, 0, min(len(text), LINE_BYTES))}"
        if room is not None:
            room -= _size(row)
            if room < 0:
                break
        rows[number, 0] = row
    return rows


def _why_none(blob: Blob, pattern: str) -> str:
    """The likeliest slips."""
    if "\\|" in pattern:
        return r'"Or" is |, and \| is the character itself'
    may_be_escaped = not pattern.isascii() or re.search(r'["/<>&]|\\[\\ntsux]', pattern)
    if may_be_escaped and blob.read(0, 100).lstrip().startswith((b"{", b"[", b'"')):
        return r"JSON may escape text, as in \" \\ \n \/ \u003c: match a plainer part, or use json. (?i) ignores case"
    return r"A pattern matches within one line; (?i) ignores case; ( [ . $ + ? need a \ before them; \pL is any letter"


def _rows(blob: Blob, pattern: str, start: int, end: int, width: int) -> Iterator[tuple[int, Place, str]]:
    """A row for each matching line, or each match in a long line, with the offset from which it is found again.

    Empty rows in between say how far the search has come.
    """
    regex = Regex(pattern, blob.read(0, 8192))
    window = min(WINDOW_BYTES, WINDOW_STEPS // regex.compiled.programsize)
    shown = -1  # the offset at which the last row ends
    for base, data, at, stop, limit in _windows(blob, start, end, window, width + 2):
        runs = regex.candidates(data, at, limit)
        text = _searchable(data, blob.form, pattern) if runs else data
        line, counted = 0, -BLOCK
        for run_start, run_end in runs:
            at = max(at, run_start)
            run_stop = min(run_end, stop)
            while at < run_stop:
                match = regex.compiled.search(text, at, run_end)
                if not match or match.start() >= run_stop:
                    break
                first, last = match.span()
                at = max(last, first + 1)
                within_crlf = first and text[first - 1] == ord("\n") and data[first - 1] == ord("\r")
                if base + last > shown and not within_crlf:
                    left, right, whole = _extent(data, first, last, width)
                    near = first - counted < BLOCK // 4
                    line = line + data.count(b"\n", counted, first) if near else blob.line_at(base + first)
                    label = f"{line}" if whole else f"{line} (offset {base + first})"
                    place = (line, 0 if whole else base + first)
                    yield base + first, place, f"{label}: {excerpt(data, left, right)}"
                    shown, counted = base + max(right, last), first
                    if whole:
                        at = data.index(b"\n", right) + 1
                yield base + at, (0, 0), ""
        yield base + max(at, stop), (0, 0), ""


def _windows(blob: Blob, start: int, end: int, size: int, margin: int) -> Iterator[tuple[int, bytes, int, int, int]]:
    """An offset, the bytes from there, and three places in them: a match starts between two and ends by the third.

    A window is whole lines, or a part of one that the next window overlaps. Margins give anchors and rows context.
    """
    while blob.size:
        base = max(start - margin, 0) // BLOCK * BLOCK  # whole blocks come without a copy
        data, at = blob.read(base, ((min(start + size, end) + margin) // BLOCK + 1) * BLOCK), start - base
        if base + len(data) == blob.size and not data.endswith(b"\n"):
            data += b"\n"
        if start + size >= end:
            stop = len(data) if end == blob.size else end - base
            yield base, data, at, stop, stop
            return
        lines_end = data.rfind(b"\n", at, at + size) + 1
        stop = lines_end or at + size * 3 // 4
        yield base, data, at, stop, lines_end or at + size
        start = base + stop


def _searchable(data: bytes, form: str, pattern: str) -> bytes:
    """The same length of text, where "." matches any byte and "$" matches before CRLF."""
    if form == "bytes":
        data = valid(data)
    return data.replace(b"\r\n", b"\n\n") if b"\r" in data and r"\r" not in pattern else data


def _extent(data: bytes, first: int, last: int, width: int) -> tuple[int, int, bool]:
    """What to show for a match, and whether that is its whole line."""
    floor = max(first - width - 1, 0)
    left = data.rfind(b"\n", floor, first) + 1 or floor
    right = data.find(b"\n", first, first + width + 2)
    right = len(data) if right < 0 else right - data.endswith(b"\r", left, right)
    if right - left <= width:
        return left, right, True
    left = max(left, first - CONTEXT_BYTES)
    return left, min(right, last + CONTEXT_BYTES, left + width), False
