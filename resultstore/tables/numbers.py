"""Numbers as people write them: 1,234.50 and 1.234,50 and $12 and (12) and 12%."""

import re
from collections.abc import Iterable

MISSING = frozenset(["", "-", "–", "—", "n/a", "#n/a", "na", "nan", "null", "none", "nil", "\\n"])
"""What stands in a column of numbers for no value, in lower case."""

_UNIT = r"(?:[$€£¥₹%]|US\$|R\$|USD|EUR|GBP|CHF)"
UNITS = re.compile(_UNIT)
_GAPS = " '’\u00a0\u202f"  # between thousands
_WITHOUT_GAPS = str.maketrans("", "", _GAPS)
_DIGITS = re.compile(r"[\d.,]+(?:[eE][+-]?\d+)?")
_MINUS = re.compile(r"(?<![eE])[-−(]")
MOST_DIGITS = 19  # of a whole number in 64 bits


def _number_pattern(mark: str, thousands: str) -> re.Pattern[str]:
    """Leading zeros make an id, so they do not match."""
    separator = f"[{thousands}{_GAPS}]"
    grouped = rf"[1-9][0-9]{{0,2}}(?:{separator}[0-9]{{2,3}})*{separator}[0-9]{{3}}"  # 1,234,567 and 12,34,567
    whole = rf"(?:0|[1-9][0-9]*|{grouped})"
    fraction = rf"{whole}?[{mark}][0-9]+"
    exponent = r"(?:[eE][+-]?[0-9]{1,3})"
    signed_exponent = r"(?:[eE][+-][0-9]{1,3})"  # 12e345 is a hash
    digits = rf"(?:{fraction}{exponent}?|{whole}{signed_exponent}?)"
    unit_before = rf"(?:{_UNIT}\s?)"
    unit_after = rf"(?:\s?{_UNIT})"
    amount = rf"{unit_before}?[-−+]?{digits}{unit_after}?"
    # The sign may also stand before the unit or at the end, or be a pair of brackets: -$12, 12- and $(12).
    return re.compile(rf"[-−+]?{amount}|{amount}-|{unit_before}?\({amount}\)")


_NUMBER_BY_MARK = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
DECIMAL_MARKS = frozenset(_NUMBER_BY_MARK)


def is_number(cell: str) -> bool:
    return any(pattern.fullmatch(cell) for pattern in _NUMBER_BY_MARK.values())


def fitting_marks(cell: str) -> set[str]:
    """The decimal marks under which it is a number."""
    return {mark for mark, pattern in _NUMBER_BY_MARK.items() if pattern.fullmatch(cell)}


def evident_mark(cells: Iterable[str]) -> str:
    """The decimal mark, if some of these numbers show it and none contradicts it."""
    marks: set[str] = set()
    for cell in cells:
        fitting = fitting_marks(cell.strip())
        if len(fitting) == 1:
            marks |= fitting
    return marks.pop() if len(marks) == 1 else ""


def value_of(number: str, mark: str) -> int | float:
    """It must be a number under that decimal mark."""
    digits = _DIGITS.findall(number.translate(_WITHOUT_GAPS))[0]
    thousands = "," if mark == "." else "."
    digits = digits.replace(thousands, "").replace(",", ".")
    is_integer = digits.isdecimal() and len(digits) <= MOST_DIGITS
    value = int(digits) if is_integer else float(digits)
    return -value if _MINUS.search(number) else value
