"""Searches a stored result of any size for a pattern, a window at a time."""

from collections.abc import Iterator

import msgspec

from ..storage.blob import BLOCK, Blob
from .pages import excerpt, valid
from .regex import Regex

WINDOW_STEPS = 200 << 20  # RE2 cannot be interrupted, so a large pattern gets a smaller window
CONTEXT_BYTES = 100  # around a match in a long line: enough for its key and its neighbours
LINE_END_BYTES = len(b"\r\n")

_SAMPLE_BYTES = 8192  # of the start, to tell which literals of the pattern are rare
_NEAR_BYTES = BLOCK // 4  # the blob counts lines from the start of a block, so only a short way is quicker here
_CR = ord("\r")
_LF = ord("\n")


# Several of these are made for each match, and a struct is quicker to make than a named tuple.


class Place(msgspec.Struct, frozen=True, order=True):
    line: int
    offset: int = 0
    """Set for a row that is only a part of its line."""


class Row(msgspec.Struct):
    """A matching line, or one match in a long line, as it is shown."""

    place: Place
    text: str


class Step(msgspec.Struct):
    offset: int
    """A search that starts here finds the row again, and all that follows."""
    row: Row | None = None
    """Without one, the step only says how far the search has come."""


class _Window(msgspec.Struct):
    """Whole lines, or a part of one that the next window overlaps. Margins give anchors and rows context."""

    base: int
    """The offset of `data` in the result. The other numbers are places in `data`."""
    data: bytes
    start: int
    stop: int
    """A match starts from `start` on, and before this."""
    limit: int
    """A match ends by this."""


class _Extent(msgspec.Struct):
    """What is shown for a match."""

    start: int
    end: int
    is_whole_line: bool


class Grep:
    """One search. A line longer than `width` bytes is shown only around its matches."""

    def __init__(self, blob: Blob, pattern: str, width: int) -> None:
        self._blob = blob
        self._pattern = pattern
        self._width = width
        self._regex = Regex(pattern, blob.read(0, _SAMPLE_BYTES))
        self._shown_until = -1  # the offset at which the last row ends

    def steps(self, start: int, end: int, window_bytes: int) -> Iterator[Step]:
        size = min(window_bytes, WINDOW_STEPS // self._regex.compiled.programsize)
        margin = self._width + LINE_END_BYTES
        for window in _windows(self._blob, start, end, size, margin):
            yield from self._steps_in(window)

    def _steps_in(self, window: _Window) -> Iterator[Step]:
        base, data = window.base, window.data
        runs = self._regex.candidates(data, window.start, window.limit)
        text = self._searchable(data) if runs else data
        lines = _LineCounter(self._blob, window)
        at = window.start
        for run_start, run_end in runs:
            at = max(at, run_start)
            run_stop = min(run_end, window.stop)
            while at < run_stop:
                match = self._regex.compiled.search(text, at, run_end)
                if not match or match.start() >= run_stop:
                    break
                first, last = match.span()
                at = max(last, first + 1)  # a match may be empty
                is_new = base + last > self._shown_until
                if is_new and not _splits_crlf(text, data, first):
                    extent = _extent(data, first, last, self._width)
                    row = _row(data, extent, lines.line_at(first), base + first)
                    yield Step(base + first, row)
                    self._shown_until = base + max(extent.end, last)
                    if extent.is_whole_line:
                        at = data.index(b"\n", extent.end) + 1
                yield Step(base + at)
        yield Step(base + max(at, window.stop))

    def _searchable(self, data: bytes) -> bytes:
        """The same length of text, where "." matches any byte and "$" matches before CRLF."""
        if self._blob.form == "bytes":
            data = valid(data)
        if b"\r" in data and r"\r" not in self._pattern:
            data = data.replace(b"\r\n", b"\n\n")
        return data


class _LineCounter:
    """Numbers the lines of a window. Ask for places in rising order."""

    def __init__(self, blob: Blob, window: _Window) -> None:
        self._blob = blob
        self._window = window
        self._line = 0
        self._counted_to: int | None = None

    def line_at(self, at: int) -> int:
        if self._counted_to is not None and at - self._counted_to < _NEAR_BYTES:
            self._line += self._window.data.count(b"\n", self._counted_to, at)
        else:
            self._line = self._blob.line_at(self._window.base + at)
        self._counted_to = at
        return self._line


def _windows(blob: Blob, start: int, end: int, size: int, margin: int) -> Iterator[_Window]:
    if not blob.size:
        return
    while True:
        base, data = _read_around(blob, start, min(start + size, end), margin)
        at = start - base
        if start + size >= end:
            stop = len(data) if end == blob.size else end - base
            yield _Window(base, data, at, stop, limit=stop)
            return
        last_newline = data.rfind(b"\n", at, at + size)
        if last_newline >= 0:
            stop = limit = last_newline + 1
        else:  # inside a long line, the last quarter is searched again by the next window
            stop = at + size * 3 // 4
            limit = at + size
        yield _Window(base, data, at, stop, limit)
        start = base + stop


def _read_around(blob: Blob, start: int, end: int, margin: int) -> tuple[int, bytes]:
    """An offset, and the whole blocks from there, which come without a copy. The last line always ends."""
    first_block = max(start - margin, 0) // BLOCK
    last_block = (end + margin) // BLOCK
    base = first_block * BLOCK
    data = blob.read(base, (last_block + 1) * BLOCK)
    if base + len(data) == blob.size and not data.endswith(b"\n"):
        data += b"\n"
    return base, data


def _splits_crlf(searchable: bytes, data: bytes, at: int) -> bool:
    """Where CRLF is searched as two line breaks, the empty line between them is none of the result's."""
    return at > 0 and searchable[at - 1] == _LF and data[at - 1] == _CR


def _extent(data: bytes, first: int, last: int, width: int) -> _Extent:
    # The line's ends are sought only as far as it takes to tell that it is too long.
    earliest = max(first - width - 1, 0)
    newline_before = data.rfind(b"\n", earliest, first)
    start = earliest if newline_before < 0 else newline_before + 1
    end = data.find(b"\n", first, first + width + LINE_END_BYTES)
    if end < 0:
        end = len(data)
    elif data.endswith(b"\r", start, end):
        end -= 1
    if end - start <= width:
        return _Extent(start, end, is_whole_line=True)

    start = max(start, first - CONTEXT_BYTES)
    end = min(end, last + CONTEXT_BYTES, start + width)
    return _Extent(start, end, is_whole_line=False)


def _row(data: bytes, extent: _Extent, line: int, offset: int) -> Row:
    text = excerpt(data, extent.start, extent.end)
    if extent.is_whole_line:
        return Row(Place(line), f"{line}: {text}")
    return Row(Place(line, offset), f"{line} (offset {offset}): {text}")
