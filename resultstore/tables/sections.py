"""Several tables in one text, as in a report, a Markdown page or the output of `cat a.csv b.csv`."""

import re
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import NamedTuple

from ..storage import Blob
from ..storage.blob import CHUNK
from .delimited import Delimited, delimited_table
from .rows import Span, described, filled_cells, sample_rows
from .table import Row

# With more, blank lines or lines without a digit are how its rows are written, and part no tables.
_MOST_BREAKS = 200
_LONGEST_LINE = 4096  # that is seen across the edge of a chunk
_BLANK_LINE = re.compile(rb"\n[ \t\r,;]*\n")  # a spreadsheet fills it with delimiters
_LINE_WITHOUT_DIGITS = re.compile(rb"\n(?=[^\d\n]*+\n)")
_OPEN_CELL = re.compile(rb'(?:^|[,;\t\n]) ?"(?:[^"]|"")*+\Z')  # the mark for inches, as in 5", opens none
_LONGEST_CELL = 128 * 1024  # that the csv module reads
_EVIDENCE_WITHOUT_A_GAP = 2  # one column is too little: the row may only have "pending" where others have a number
_DIGIT = re.compile(rb"\d")
_WIDEST_PREAMBLE = 2  # "Account: ...", "Period: ..."


def delimited_tables(blob: Blob) -> list[Delimited]:
    gaps = _breaks(blob, _BLANK_LINE)
    starts = sorted({0, *gaps, *_headers_without_a_gap(blob)})
    found = _Sections()
    if len(starts) > 1:
        for start, end in pairwise([*starts, blob.size]):
            found.add(Span(blob, start, end), after_gap=start in gaps)
    tables = found.tables()
    if len(tables) < 2:
        whole = delimited_table(Span.whole(blob))
        is_among_prose = tables and _is_among_prose(tables[0], whole)
        if whole and not is_among_prose:
            tables = [whole]
    if tables and found.doubtful:
        note = f"Counted as data, but perhaps the header of another table: {described(found.doubtful)}."
        tables[0].notes.append(f"{note} If so, part them by rowid.")
    return tables


def _is_among_prose(table: Delimited, whole: Delimited | None) -> bool:
    """Alone among prose, a table may be too little of the text to show in the reading of the whole."""
    shows_in_the_whole = whole is not None and whole.names == table.names
    return table.evidence > 0 and not shows_in_the_whole


class _Section(NamedTuple):
    opening: Delimited
    """The table as its first stretch shows it."""
    span: Span
    """All of its stretches so far."""

    def extended_to(self, end: int) -> "_Section":
        return _Section(self.opening, self.span._replace(end=end))

    def table(self) -> Delimited:
        table = delimited_table(self.span) or self.opening
        blob, start, end = table.span
        table.notes.insert(0, f"Its rows are from lines {blob.line_at(start)}-{blob.line_at(end - 1)}.")
        return table


class _Sections:
    """Takes the stretches between breaks in order. Each starts a table, goes on with one, or is text between them."""

    def __init__(self) -> None:
        self.doubtful: list[Row] = []
        """Rows that may be the header of another table."""
        self._sections: list[_Section] = []
        self._text_before: Span | None = None

    def add(self, span: Span, *, after_gap: bool) -> None:
        table = delimited_table(span)
        if table and len(table.names) > 1 and self._starts_a_table(table, after_gap):
            self._drop_preamble(table)
            self._sections.append(self._new_section(table))
        elif self._continues_a_table(span):
            self._sections[-1] = self._sections[-1].extended_to(span.end)
        else:
            self._text_before = span
            return
        self._text_before = None

    def tables(self) -> list[Delimited]:
        return [section.table() for section in self._sections]

    def _new_section(self, table: Delimited) -> _Section:
        above = self._text_before
        may_lack_its_header = not self._sections and table.evidence <= 0
        if may_lack_its_header and above and _has_cells(above, table.delimiter):
            span = table.span._replace(start=above.start)  # a blank line follows its header
            return _Section(delimited_table(span) or table, span)
        return _Section(table, table.span)

    def _continues_a_table(self, span: Span) -> bool:
        if not self._sections:
            return False
        return _has_cells(span, self._sections[-1].opening.delimiter)

    def _starts_a_table(self, table: Delimited, after_gap: bool) -> bool:
        if not self._sections:
            return True
        last = self._sections[-1].opening
        if table.header is None:
            return False
        if table.names == last.names:  # joined files are one table, but January's and February's are two
            return bool(table.titles or self._text_before)
        if after_gap and (table.evidence > 0 or len(table.names) != len(last.names)):
            return True
        titles = [title for title in table.header if title.strip()]
        if len(set(titles)) < len(titles):  # titles differ, so "unknown, unknown" are none
            return False
        if table.evidence >= _EVIDENCE_WITHOUT_A_GAP:
            return True
        self.doubtful.append(table.header)
        return False

    def _drop_preamble(self, table: Delimited) -> None:
        if len(self._sections) != 1:
            return
        first = self._sections[0].opening
        is_narrow_beside_it = len(first.names) <= _WIDEST_PREAMBLE < len(table.names)
        if first.evidence <= 0 and is_narrow_beside_it:
            self._sections.clear()


def _has_cells(span: Span, delimiter: str) -> bool:
    return any(filled_cells(row) > 1 for row in sample_rows(span.first_lines(), delimiter))


def _headers_without_a_gap(blob: Blob) -> Iterator[int]:
    """Among rows with figures, a header or the title above it has none."""
    for start in _breaks(blob, _LINE_WITHOUT_DIGITS):
        line_before = blob.read(max(start - _LONGEST_LINE, 0), start - 1).rpartition(b"\n")[2]
        line = blob.read(start, start + _LONGEST_LINE).partition(b"\n")[0].decode(errors="replace")
        is_under_a_title = blob.line_at(start) <= 2
        has_letters = any(map(str.isalpha, line))
        if _DIGIT.search(line_before) and has_letters and not is_under_a_title:
            yield start


def _breaks(blob: Blob, pattern: re.Pattern[bytes]) -> set[int]:
    """Where its matches end, but for those inside a quoted cell. Empty if there are too many."""
    found = list(islice(_matches(blob, pattern), _MOST_BREAKS + 1))
    if len(found) > _MOST_BREAKS:
        return set()
    outside = set()
    quotes = 0
    for start, end in pairwise([0, *found]):
        quotes += _count_quotes(blob, start, end)
        is_in_a_cell = quotes % 2 == 1 and _has_open_cell(blob, end)
        if not is_in_a_cell and end < blob.size:
            outside.add(end)
    return outside


def _count_quotes(blob: Blob, start: int, end: int) -> int:
    return sum(chunk.count(b'"') for chunk in Span(blob, start, end).chunks())


def _has_open_cell(blob: Blob, offset: int) -> bool:
    before = blob.read(max(offset - _LONGEST_CELL, 0), offset)
    return bool(_OPEN_CELL.search(before))


def _matches(blob: Blob, pattern: re.Pattern[bytes]) -> Iterator[int]:
    for base in range(0, blob.size, CHUNK):
        for match in pattern.finditer(blob.read(base, base + CHUNK + _LONGEST_LINE)):
            if match.start() < CHUNK:
                yield base + match.end()
