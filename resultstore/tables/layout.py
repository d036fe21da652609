"""What a sample of delimited text shows: which delimiter it has, and where its table starts."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from .headers import header_evidence
from .rows import filled_cells, sample_rows
from .table import Row

_MOST_TITLE_ROWS = 20  # a bank statement's preamble has about ten
_LONGEST_LONE_CELL = 80  # longer lines with no delimiter are prose or a log, not a table of one column
_LEAST_FIT = 0.5  # of the rows are as wide as the header; with fewer, the delimiter is only punctuation
_REMARK = re.compile(r"# |sep=|(?:warning|note|info|notice): ", re.IGNORECASE)
_LONE_TITLE = re.compile(r"[\w.@/-]+(?: \w+)?")


class _Fit(NamedTuple):
    """How well a delimiter explains the sample. The greater is the better."""

    share: float
    """Of the rows that are as wide as the header, or as most rows."""
    has_header_first: bool


_NO_FIT = _Fit(share=0, has_header_first=False)


def find_delimiter(lines: list[str], delimiters: Iterable[str]) -> str | None:
    """The first of those that fit best. A table of one column is read as TSV."""
    text = "".join(lines)
    fits = {}
    for delimiter in delimiters:
        if delimiter in text:
            fits[delimiter] = _fit(sample_rows(lines, delimiter))
    best = max(fits, key=fits.__getitem__, default=None)
    if best and fits[best].share > _LEAST_FIT:
        return best
    if _is_one_column(sample_rows(lines, "\t")):
        return "\t"
    return None


def usual_width(rows: list[Row]) -> int:
    """Of the rows with a delimiter. Of two widths that are equally common, the greater."""
    counts = Counter(len(row) for row in rows if len(row) > 1)
    return max(counts, key=lambda width: (counts[width], width), default=1)


def table_start(rows: list[Row], width: int) -> int:
    """Titles and remarks may come first. A spreadsheet pads them to the table's width with empty cells."""
    most_filled = max(map(filled_cells, rows), default=0)
    for number, row in enumerate(rows[:_MOST_TITLE_ROWS]):
        is_wide = len(row) >= width or len(row) >= most_filled
        lacks_only_the_first = len(row) > 1 and all(row[1:])  # pandas gives its index no title
        is_filled = 2 * filled_cells(row) > most_filled or lacks_only_the_first
        if is_wide and is_filled and not _is_remark_above(row, rows[number + 1 :], width):
            return number
    return 0


def is_lone_remark(row: Row) -> bool:
    return len(row) == 1 and bool(_REMARK.match(row[0]))


def _is_remark_above(row: Row, below: list[Row], width: int) -> bool:
    """What looks like a remark may be the header, as NumPy writes it. Then it is as wide, and no other follows."""
    if not _REMARK.match(row[0]):
        return False
    if len(row) != width:
        return True
    table = [other for other in below if not _REMARK.match(other[0])]
    return len(table) > 1 and header_evidence(table[0], table[1:]) > 0


def _fit(rows: list[Row]) -> _Fit:
    width = usual_width(rows)
    if width == 1:
        return _NO_FIT
    start = table_start(rows, width)
    table = rows[start:]
    if len(table) < 2:
        return _NO_FIT
    header, *below = table
    # Decimal commas also make rows of one width, but not in the header.
    if start > 0 and header_evidence(header, below) < 0:
        return _NO_FIT
    fitting = sum(len(row) in (width, len(header)) for row in table)
    return _Fit(share=fitting / len(table), has_header_first=start == 0)


def _is_one_column(rows: list[Row]) -> bool:
    if len(rows) < 2 or any(len(row) != 1 for row in rows):
        return False
    cells = [row[0] for row in rows]
    are_short = max(map(len, cells)) < _LONGEST_LONE_CELL
    return are_short and bool(_LONE_TITLE.fullmatch(cells[0]))
