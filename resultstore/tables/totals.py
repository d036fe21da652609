"""A report's rows of totals and remarks, which would be counted as data."""

import math
import re
from collections import deque
from collections.abc import Sequence

from .numbers import fitting_marks, is_number, value_of
from .table import Row

_WORD = (
    r"(?:grand |sub[- ]?|sous-)?(?:totals?|totale|totaal)"
    r"|sum|(?:gesamt|zwischen)?summe|(?:ins)?gesamt|итого|[合总小][计計]"
)
_LABEL = re.compile(rf"(?i)(?:{_WORD})\s?:?")
_IN_LABEL = re.compile(rf"(?i)(?:{_WORD})(?:\W.*)?|.*\W(?:{_WORD})\W*")  # "Total North", "North Total"
_STATISTIC = re.compile(r"(?i)(?:average|avg|mean|median|min(?:imum)?|max(?:imum)?|count)\s?:?")
_STEMS = ("tota", "sum", "gesamt", "итого", "计", "計")  # a quick test for a whole batch of rows
_LABEL_COLUMNS = 3  # a label stands in one of the first columns
_LONGEST_LABEL = 40  # a longer cell is a description
_LARGEST_GROUP = 3000  # rows that are kept to check a subtotal; one over more is only pointed out
_ROUNDING = 0.011  # a cent
_PADDING = "* \t"  # Markdown sets a total in bold


def footer_start(rows: Sequence[Row], width: int) -> int:
    """Where these last rows of a table stop being data."""
    start = len(rows)
    for number in range(len(rows) - 1, 0, -1):
        row = rows[number]
        label, *others = _filled_texts(row)
        is_total = _LABEL.fullmatch(label) and all(map(is_number, others))
        is_short_remark = not others and len(row) < width and start == number + 1
        if is_total or is_short_remark:
            start = number
        elif (others or width == 1) and not is_statistic(row):
            # A statistic, or a remark that is padded with empty cells, goes only with a total above it.
            break
    return start


class Subtotals:
    """A label alone proves nothing, since a company may be called Total. Its figure must also be the sum."""

    def __init__(self, decimal_mark: str) -> None:
        self.proven: list[Row] = []
        self.doubtful: list[Row] = []
        self._mark = decimal_mark
        self._group: deque[Row] = deque(maxlen=_LARGEST_GROUP)

    def without(self, rows: list[Row]) -> list[Row]:
        """Show it all rows in order. Returns those that are not proven to be subtotals."""
        if not _may_have_labels(rows):
            self._group += rows
            return rows
        data = []
        for row in rows:
            if not any(map(_is_label, row[:_LABEL_COLUMNS])):
                self._group.append(row)
                data.append(row)
                continue
            if self._adds_up(row, self._group):
                self.proven.append(row)
            else:
                self.doubtful.append(row)
                data.append(row)
            self._group.clear()
        return data

    def _adds_up(self, total: Row, group: Sequence[Row]) -> bool:
        """One figure is proof, as others may be averages. Over a single row all must agree, or a year would do."""
        agreements = []
        for column, cell in enumerate(total):
            figure = self._value(cell)
            if figure:
                added = sum(self._value(row[column]) for row in group if len(row) > column)
                agreements.append(math.isclose(figure, added, abs_tol=_ROUNDING))
        if len(group) > 1:
            return any(agreements)
        return bool(agreements) and all(agreements)

    def _value(self, cell: str) -> float:
        number = cell.strip(_PADDING)
        is_figure = len(number) <= _LONGEST_LABEL and self._mark in fitting_marks(number)
        return value_of(number, self._mark) if is_figure else 0


def is_statistic(row: Row) -> bool:
    """Alone it proves nothing, since "Average" may be a grade."""
    label, *others = _filled_texts(row)
    return bool(_STATISTIC.fullmatch(label)) and all(map(is_number, others))


def is_bare_total(last: Row, others: Sequence[Row]) -> bool:
    """Only numbers, and nothing where the other rows have their name."""
    numbers = [cell.strip() for cell in last if cell.strip()]
    if last[0].strip() or not all(map(is_number, numbers)):
        return False
    return all(row[0].strip() for row in others)


def _filled_texts(row: Row) -> list[str]:
    return [cell.strip(_PADDING) for cell in row if cell.strip()]


def _may_have_labels(rows: list[Row]) -> bool:
    starts = ["\n".join(row[:_LABEL_COLUMNS]) for row in rows]
    text = "\n".join(starts).lower()
    return any(stem in text for stem in _STEMS)


def _is_label(cell: str) -> bool:
    return len(cell) <= _LONGEST_LABEL and bool(_IN_LABEL.fullmatch(cell.strip(_PADDING)))
