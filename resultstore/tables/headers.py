"""Whether a table's first row holds titles or data. No format says so, and the rows below it are the evidence."""

import re
from collections.abc import Callable, Sequence

from .numbers import MISSING, is_number
from .table import Row

_MOST_CELLS = 0.8  # of a column; a few may be remarks or slips
_YEAR = re.compile(r"(?:19|20)\d\d")
_DATE_OR_TIME = re.compile(r"\d{4}-\d\d-\d\d|\d:\d\d")
_DIGITS = re.compile(r"\d+")
_USUAL_TITLE = re.compile(
    r"(?:\w+_|(?:first|last|full|user|file) ?)?"
    r"(?:name|id|key|value|type|status|title|description|category|email|city|country|path|url|date|text|label)",
    re.IGNORECASE,
)


def header_evidence(row: Row, below: Sequence[Row]) -> int:
    """Above 0 for titles, below 0 for data, and 0 if nothing tells. Each column has one vote."""
    others = [other for other in below if other != row]  # joined files repeat their header
    votes = 0
    for column, cell in enumerate(row):
        title = cell.strip()
        cells = _values_in(column, others)
        if _is_surely_data(title, cells):
            return -len(row)
        if title:
            votes += _vote(title, cells)
    return votes


def _values_in(column: int, rows: list[Row]) -> list[str]:
    cells = [row[column].strip() for row in rows if len(row) > column]
    return [cell for cell in cells if cell.lower() not in MISSING]


def _is_surely_data(title: str, cells: list[str]) -> bool:
    """Titles are no numbers or times, but for years over other figures."""
    if _YEAR.fullmatch(title):
        return _most(cells, _YEAR.fullmatch)
    if _DATE_OR_TIME.search(title):
        return any(map(_DATE_OR_TIME.search, cells))
    return is_number(title)


def _vote(title: str, cells: list[str]) -> int:
    """1 if it stands out from the cells below it, -1 if it is like them, and 0 if nothing tells."""
    if _USUAL_TITLE.fullmatch(title):
        return 1
    if title in cells:
        return -1
    if _most(cells, is_number):
        return 0 if title.lower() in MISSING else 1
    if _DIGITS.search(title):  # as in a column of ids
        shape = _DIGITS.sub("0", title)
        return -1 if _most(cells, lambda cell: _DIGITS.sub("0", cell) == shape) else 0
    if _most(cells, _is_address):
        return -1 if _is_address(title) else 1
    if _most(cells, _DIGITS.search):
        return 1
    if title.islower() and _most(cells, lambda cell: cell[0].isupper()):
        return 1
    return 0


def _is_address(cell: str) -> bool:
    """Of a mailbox, a page or a file."""
    return ("@" in cell or "/" in cell) and " " not in cell


def _most(cells: list[str], holds: Callable[[str], object]) -> bool:
    if not cells:
        return False
    matching = sum(bool(holds(cell)) for cell in cells)
    return matching >= _MOST_CELLS * len(cells)
