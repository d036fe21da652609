"""One table in CSV, TSV or drawn with bars."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import chain, filterfalse
from operator import itemgetter

from ..errors import InvalidInput
from .headers import header_evidence
from .layout import find_delimiter, is_lone_remark, table_start, usual_width
from .numbers import evident_mark
from .rows import BARS, RULE, Span, described, filled_cells, quoting_of, read_batches, sample_rows
from .table import ALL_ROWS, Cells, Row, Table, unique_names
from .totals import Subtotals, footer_start, is_bare_total, is_statistic

FORMATS = {"\t": "TSV", ";": "CSV", ",": "CSV", "|": "text", "│": "text"}
"""Of two delimiters that fit equally, the first is rarer in a cell."""

_MOST_FOOTER_ROWS = 5  # a total, a source and a few remarks
_LONGEST_TITLE = 60  # a longer one is a sentence of a log
_FEWEST_EVEN_ROWS = 3  # below the header, to be sure of a table
_EMPHASIS = re.compile(r"^\s*(\*\*|`)(.+)\1\s*$")  # of Markdown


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
        width = usual_width(sample)
        start = 0 if all_rows else table_start(sample, width)
        self.titles = sample[:start]
        """The rows above the header."""
        self._sample = sample[start:]
        first, *below = self._sample
        self.evidence = len(first) if self._is_ruled_off(first) else header_evidence(first, below)
        """That the first row is a header."""
        self.header = first if self.evidence >= 0 and not all_rows else None
        self.decimal_mark = "." if delimiter == "," else evident_mark(chain.from_iterable(below))

        self._kept = _filled_columns(self._sample, max(width, len(first)))
        self.names = unique_names(map(self._title_of, self._kept))
        self.notes = [] if all_rows else list(self._notes_on_the_start())

    @property
    def is_surely_a_table(self) -> bool:
        """A log with a comma in each line can be queried, but should not be called a table."""
        if self.header is None or len(self.names) < 2:
            return False
        widths = [len(row) for row in self._sample[1:]]
        if len(widths) < _FEWEST_EVEN_ROWS:
            return False
        uneven_rows = len(widths) - widths.count(widths[0])
        longest_title = max(map(len, self.names))
        return uneven_rows <= 1 and longest_title < _LONGEST_TITLE

    @property
    def has_row_per_line(self) -> bool:
        """As far as its start shows."""
        as_many_lines = self._first_lines[: len(self._sample)]
        return sample_rows(as_many_lines, self.delimiter) == self._sample

    def with_all_rows(self) -> "Delimited":
        return Delimited(self.span, self.delimiter, self._first_lines, all_rows=True)

    def batches(self, columns: Sequence[int]) -> Iterator[list[Cells]]:
        getters = [itemgetter(self._kept[column]) for column in columns]
        batches = read_batches(self.span.lines(), self.delimiter, self._quoting, skip=len(self.titles))
        if not self._all_rows:
            batches = self._data(batches)
        try:
            for batch in batches:
                self._square(batch)
                yield [list(map(getter, batch)) for getter in getters]
        except csv.Error as error:
            raise InvalidInput(f"It cannot be read as {self.format}: {error}. Is a quote left open?") from None

    def _title_of(self, column: int) -> str:
        if self.header is None or column >= len(self.header):
            return ""
        return _EMPHASIS.sub(r"\2", self.header[column])

    def _is_ruled_off(self, row: Row) -> bool:
        """As Markdown and psql mark a header. A grid, with a rule under every row, marks none."""
        if self.delimiter not in BARS or self.titles:
            return False
        rules = [number for number, line in enumerate(self._first_lines[:4]) if RULE.fullmatch(line)]
        is_first_rule_under_it = rules[:1] == [1]
        is_next_row_ruled = 3 in rules
        return is_first_rule_under_it and not is_next_row_ruled and filled_cells(row) > 1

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
        """Without the header, remarks, subtotals and the footer."""
        held: list[Row] = []  # only the end of the table shows which rows are its footer
        remarks: list[Row] = []
        subtotals = Subtotals(self.decimal_mark or ".")
        for batch in batches:
            if self.header in batch:  # the first batch, and where joined files repeat it
                batch = [row for row in batch if row != self.header]
            if len(self.names) > 1 and 1 in map(len, batch):  # a quick test for a row of one cell
                remarks += filter(is_lone_remark, batch)
                batch = list(filterfalse(is_lone_remark, batch))
            held += batch
            data = held[:-_MOST_FOOTER_ROWS]
            held = held[-_MOST_FOOTER_ROWS:]
            yield subtotals.without(data)

        start = footer_start(held, len(self._kept))
        data = subtotals.without(held[:start])
        doubtful = subtotals.doubtful
        if _may_end_with_a_total(data):
            doubtful.append(data[-1])
        self._note_left_out(remarks, footer=held[start:], subtotals=subtotals.proven)
        if doubtful:
            self._note(f"Counted as data, but perhaps totals to filter out: {described(doubtful)}.")
        yield data

    def _note_left_out(self, remarks: list[Row], footer: list[Row], subtotals: list[Row]) -> None:
        if remarks:
            self._note(f"Left out as remarks: {described(remarks)}.")
        if footer:
            self._note(f"Left out at the end: {described(footer)}.")
        if subtotals:
            self._note(f"Left out as sums of the rows above them: {described(subtotals)}.")
        if remarks or footer or subtotals:
            self._note(f"The table {ALL_ROWS} has every line.")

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
    delimiter = find_delimiter(lines, FORMATS)
    return Delimited(span, delimiter, lines) if delimiter else None


def _filled_columns(rows: list[Row], width: int) -> range:
    """From the first to the last that holds anything. A delimiter at an end of every line makes no column."""
    filled = set()
    for row in rows:
        for column, cell in enumerate(row[:width]):
            if cell.strip():
                filled.add(column)
    return range(min(filled, default=0), max(filled, default=0) + 1)


def _may_end_with_a_total(rows: list[Row]) -> bool:
    if len(rows) < 2:
        return False
    *others, last = rows
    return is_statistic(last) or is_bare_total(last, others)
