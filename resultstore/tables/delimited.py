"""One table in CSV, TSV or drawn with bars."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, filterfalse
from operator import itemgetter

from ..errors import InvalidInput
from .headers import header_evidence
from .numbers import evident_mark
from .rows import BARS, RULE, Span, described, filled_cells, quoting_of, read_batches, sample_rows
from .table import ALL_ROWS, Cells, Row, Table, unique_names
from .totals import Subtotals, footer_start, is_bare_total, is_statistic

FORMATS = {"\t": "TSV", ";": "CSV", ",": "CSV", "|": "text", "│": "text"}
"""Of two delimiters that fit equally, the first is rarer in a cell."""

_MOST_TITLE_ROWS = 20  # a bank statement's preamble has about ten
_MOST_FOOTER_ROWS = 5  # a total, a source and a few remarks
_LONGEST_TITLE = 60  # a longer one is a sentence of a log
_LONGEST_LONE_CELL = 80  # longer lines with no delimiter are prose or a log, not a table of one column
_LEAST_FIT = 0.5  # of the rows are as wide as the header; with fewer, the delimiter is only punctuation
_EMPHASIS = re.compile(r"^\s*(\*\*|`)(.+)\1\s*$")  # of Markdown
_REMARK = re.compile(r"# |sep=|(?:warning|note|info|notice): ", re.IGNORECASE)
_LONE_TITLE = re.compile(r"[\w.@/-]+(?: \w+)?")


class Delimited(Table):
    def __init__(self, span: Span, delimiter: str, first_lines: list[str], *, all_rows: bool = False) -> None:
        """With `all_rows`, none is taken for a title, a header or a total."""
        self.format = FORMATS[delimiter]
        self.span = span
        self.delimiter = delimiter
        self._first_lines = first_lines
        self._all_rows = all_rows
        self._quoting = quoting_of(first_lines, delimiter)

        sample = sample_rows(first_lines, delimiter)
        self.titles = [] if all_rows else sample[: _header_row(sample, _usual_width(sample))]
        """The rows above the header."""
        self._sample = sample[len(self.titles) :]
        first, *below = self._sample
        self.evidence = len(first) if self._is_ruled_off(first) else header_evidence(first, below)
        """That the first row is a header."""
        self.header = first if self.evidence >= 0 and not all_rows else None
        self.decimal_mark = "." if delimiter == "," else evident_mark(chain.from_iterable(below))

        # A delimiter at the start or the end of every line makes no column.
        width = max(_usual_width(sample), len(first))
        filled = [n for row in self._sample for n, cell in enumerate(row[:width]) if cell.strip()]
        self._kept = range(min(filled, default=0), max(filled, default=0) + 1)
        titles = [*(self.header or ()), *[""] * width]
        self.names = unique_names(_EMPHASIS.sub(r"\2", titles[n]) for n in self._kept)
        self.notes = [] if all_rows else list(self._notes_on_the_start())

    @property
    def is_surely_a_table(self) -> bool:
        """A log with a comma in each line can be queried, but should not be called a table."""
        widths = [len(row) for row in self._sample[1:]]
        is_even = len(widths) > 2 and widths.count(widths[0]) >= len(widths) - 1
        has_titles = self.header is not None and max(map(len, self.names)) < _LONGEST_TITLE
        return is_even and has_titles and len(self.names) > 1

    @property
    def has_row_per_line(self) -> bool:
        """As far as its start shows."""
        return sample_rows(self._first_lines[: len(self._sample)], self.delimiter) == self._sample

    def with_all_rows(self) -> "Delimited":
        return Delimited(self.span, self.delimiter, self._first_lines, all_rows=True)

    def batches(self, columns: Sequence[int]) -> Iterator[list[Cells]]:
        getters = [itemgetter(self._kept[column]) for column in columns]
        batches = read_batches(self.span.lines(), self.delimiter, self._quoting, skip=len(self.titles))
        try:
            for batch in batches if self._all_rows else self._data(batches):
                self._square(batch)
                yield [list(map(getter, batch)) for getter in getters]
        except csv.Error as error:
            raise InvalidInput(f"It cannot be read as {self.format}: {error}. Is a quote left open?") from None

    def _is_ruled_off(self, row: Row) -> bool:
        """As Markdown and psql mark a header. A grid, with a rule under every row, marks none."""
        lines = self._first_lines
        if self.delimiter not in BARS or self.titles:
            return False
        rules = [number for number, line in enumerate(lines[:4]) if RULE.fullmatch(line)]
        return rules[:1] == [1] and 3 not in rules and filled_cells(row) > 1

    def _notes_on_the_start(self) -> Iterator[str]:
        if self.titles:
            yield f"Left out above the header: {described(self.titles)}."
        if not self.header:
            yield "The first line is taken as data. If it is a header, add: where rowid > 1."
        elif self.evidence == 0:
            yield (
                f"The first line, {described([self.header])}, is taken as the header. "
                f"If it is data, select from {ALL_ROWS}, whose columns are column1 and so on."
            )

    def _data(self, batches: Iterator[list[Row]]) -> Iterator[list[Row]]:
        held: list[Row] = []  # only the end of the table shows which rows are its footer
        remarks: list[Row] = []
        subtotals = Subtotals(self.decimal_mark or ".")
        for batch in batches:
            if self.header in batch:  # the first batch, and where joined files repeat it
                batch = [row for row in batch if row != self.header]
            if len(self.names) > 1 and 1 in map(len, batch):
                remarks += filter(_is_lone_remark, batch)
                batch = list(filterfalse(_is_lone_remark, batch))
            held += batch
            data = held[:-_MOST_FOOTER_ROWS]
            held = held[-_MOST_FOOTER_ROWS:]
            yield subtotals.without(data)
        start = footer_start(held, len(self._kept))
        data = subtotals.without(held[:start])
        footer = held[start:]
        doubtful = subtotals.doubtful
        if len(data) > 1 and (is_statistic(data[-1]) or is_bare_total(data[-1], data[:-1])):
            doubtful.append(data[-1])
        if remarks:
            self._note(f"Left out as remarks: {described(remarks)}.")
        if footer:
            self._note(f"Left out at the end: {described(footer)}.")
        if subtotals.proven:
            self._note(f"Left out as sums of the rows above them: {described(subtotals.proven)}.")
        if remarks or footer or subtotals.proven:
            self._note(f"The table {ALL_ROWS} has every line.")
        if doubtful:
            self._note(f"Counted as data, but perhaps totals to filter out: {described(doubtful)}.")
        yield data

    def _square(self, rows: list[Row]) -> None:
        """Gives each row a cell for each column."""
        end = self._kept[-1] + 1
        if set(map(len, rows)) <= {end}:
            return
        for row in rows:
            if "".join(row[end:]).strip():
                raise InvalidInput(
                    f"A row has more cells than the table's {len(self._kept)} columns, so its values cannot be "
                    f"placed: {described([row])}. Use pattern or lines instead."
                )
            if len(row) < end:
                self._note("Some rows are short of cells; their last columns are NULL.")
                row += [""] * (end - len(row))

    def _note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)


def delimited_table(span: Span) -> Delimited | None:
    lines = span.first_lines()
    text = "".join(lines)
    samples = {delimiter: sample_rows(lines, delimiter) for delimiter in FORMATS if delimiter in text}
    fits = {delimiter: _fit(sample) for delimiter, sample in samples.items()}
    best = max(fits, key=fits.__getitem__, default=None)
    if best and fits[best][0] > _LEAST_FIT:
        return Delimited(span, best, lines)
    column = sample_rows(lines, "\t")
    is_column = all(len(row) == 1 and len(row[0]) < _LONGEST_LONE_CELL for row in column)
    if is_column and len(column) > 1 and _LONE_TITLE.fullmatch(column[0][0]):
        return Delimited(span, "\t", lines)
    return None


def _usual_width(rows: list[Row]) -> int:
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(widths, key=lambda width: (widths[width], width), default=1)


def _fit(rows: list[Row]) -> tuple[float, bool]:
    """How well a delimiter explains the sample: the share of rows as wide as the header, and whether that is first."""
    width = _usual_width(rows)
    if width == 1:
        return 0, False
    header = _header_row(rows, width)
    table = rows[header:]
    # Decimal commas also make rows of one width, but not in the header.
    if len(table) < 2 or (header and header_evidence(table[0], table[1:]) < 0):
        return 0, False
    fitting = sum(len(row) in (width, len(table[0])) for row in table)
    return fitting / len(table), header == 0


def _header_row(rows: list[Row], width: int) -> int:
    """Titles and remarks may come first. A spreadsheet pads them to the table's width with empty cells."""
    filled = list(map(filled_cells, rows))
    for number, row in enumerate(rows[:_MOST_TITLE_ROWS]):
        is_remark = _REMARK.match(row[0]) and (len(row) != width or _opens_with_a_header(rows[number + 1 :]))
        is_wide = len(row) >= width or len(row) >= max(filled)
        lacks_only_the_first = len(row) > 1 and all(row[1:])  # pandas gives its index no title
        is_filled = 2 * filled[number] > max(filled) or lacks_only_the_first
        if is_wide and is_filled and not is_remark:
            return number
    return 0


def _is_lone_remark(row: Row) -> bool:
    return len(row) == 1 and bool(_REMARK.match(row[0]))


def _opens_with_a_header(rows: list[Row]) -> bool:
    """After any further remarks. If not, what looks like a remark is the header, as NumPy writes it."""
    table = [row for row in rows if not _REMARK.match(row[0])]
    return len(table) > 1 and header_evidence(table[0], table[1:]) > 0
