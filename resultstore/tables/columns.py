"""Whether a column holds numbers, judged by all of its cells, and their values."""

import json
import re
from collections.abc import Iterable
from typing import Any

from .numbers import DECIMAL_MARKS, MISSING, MOST_DIGITS, UNITS, fitting_marks, is_number, value_of
from .table import Cells, quoted

_LARGEST_INTEGER = 2**63 - 1  # SQLite's. A longer number is an id, and only text keeps all its digits
_PLAIN = re.compile(r"(?:-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?\n)*+")
_PHONE = re.compile(r"\+[\d ]{8,}")
_IP_ADDRESS = re.compile(r"[1-9]\d{0,2}(?:\.[12]\d\d){3}")  # these would pass for German billions
_LOCAL_DATE = re.compile(
    r"\d\d?[./-]\d\d?[./-]\d\d(?:\d\d)?\b|\d{4}/\d\d?/|\d\d?[ -]\w{3,9}[ -]\d{2,4}|\w{3,9} \d\d?, \d{4}"
)
_CODE_TITLE = re.compile(r"(?i)version|release|(?:^|[\W_])(?:code|id|sku|section)$")  # 3.10 is not 3.1
_LARGEST_EXACT_FLOAT = 10**15  # a double holds 15 digits
_EXAMPLES = 4  # enough to show the spelling of values in one line
_CELLS_FOR_EXAMPLES = 200  # of a batch, so that a column with few values is not read whole
_CELLS_FOR_A_NUMBER = 20  # of a batch of text; finding a number there only earns the column a note


class Column:
    """Show it all of its cells, then ask for their values."""

    def __init__(self, name: str, sought: set[str]) -> None:
        self.name = name
        self.sought = sought
        """The texts that the query compares it with."""
        self.unseen = set(sought)
        self.has_nulls = False
        self.examples: list[Any] = []
        self.marks = set(DECIMAL_MARKS)
        """The decimal marks under which every cell so far is a number."""
        self._units: set[str] = set()
        self._has_only_texts = True
        self._has_numbers = False
        self._has_fractions = False
        self._has_long_numbers = False
        self._has_lost_letters = False
        self._is_plain = True  # Python reads each cell as it stands
        self._no_number: str | None = None
        self._either_way = ""  # a cell such as 1,234
        self._with_comma = ""  # a cell such as 1,2

    @property
    def is_numeric(self) -> bool:
        is_addresses = bool(self.examples) and all(map(_IP_ADDRESS.fullmatch, self.examples))
        return self._has_numbers and bool(self.marks) and len(self._units) < 2 and not is_addresses

    @property
    def sql_type(self) -> str:
        """In a numeric column SQLite turns 1.0 into 1, so some cells would be whole. A real one rounds long ids."""
        if not self.is_numeric:
            return "text"
        return "real" if self._has_fractions and not self._has_long_numbers else "numeric"

    def observe(self, cells: Cells) -> None:
        types = set(map(type, cells))
        self.has_nulls = self.has_nulls or type(None) in types
        self._has_fractions = self._has_fractions or float in types
        self._has_only_texts = self._has_only_texts and types <= {str}
        if len(self.examples) < 2:
            first = (_as_text(cell) for cell in cells[:_CELLS_FOR_EXAMPLES] if cell not in (None, ""))
            self.examples = list(dict.fromkeys(first))[:_EXAMPLES] or self.examples
        if self.unseen:
            self.unseen -= {_as_text(cell).strip() for cell in cells if cell is not None and type(cell) is not bool}
        if types & {list, dict}:
            self.marks.clear()
        if types & {int, float, bool}:
            self._has_numbers = True
            largest = max((abs(cell) for cell in cells if type(cell) is int), default=0)
            self._has_long_numbers = self._has_long_numbers or largest >= _LARGEST_EXACT_FLOAT
            if largest > _LARGEST_INTEGER:
                self._refuse(str(largest))
        if str in types:
            texts = cells if types == {str} else [cell for cell in cells if type(cell) is str]
            self._observe_texts(set(texts))

    def _observe_texts(self, texts: set[str]) -> None:
        self.has_nulls = self.has_nulls or "" in texts
        texts.discard("")
        joined = "\n".join(texts) + "\n"
        self._has_lost_letters = self._has_lost_letters or "\ufffd" in joined
        if not self.marks:
            self._has_numbers = self._has_numbers or any(map(is_number, list(texts)[:_CELLS_FOR_A_NUMBER]))
            return
        self._has_fractions = self._has_fractions or "." in joined
        if _PLAIN.fullmatch(joined) and joined.count("\n") == len(texts):  # most columns: one quick test for all cells
            self._has_numbers = True
            # A fraction shows which decimal mark it is, or that this is a column of versions.
            may_tell_more = "," in self.marks and "." in joined
            texts = {text for text in texts if "." in text} if may_tell_more else set()
        else:
            self._is_plain = self._is_plain and not texts
        for text in sorted(texts):
            self._observe_text(text.strip())
            if not self.marks and self._has_numbers:
                break

    def _observe_text(self, text: str) -> None:
        if text.lower() in MISSING:
            return
        fitting = fitting_marks(text)
        is_too_long = text.isdecimal() and (len(text) > MOST_DIGITS or int(text) > _LARGEST_INTEGER)
        is_id = is_too_long or _PHONE.fullmatch(text)
        is_code = "." in text and _CODE_TITLE.search(self.name)
        if is_id or is_code or not fitting & self.marks:
            self._has_numbers = self._has_numbers or bool(fitting)
            self._refuse(text)
            return
        self._has_numbers = True
        self.marks &= fitting
        if fitting == {","}:
            self._has_fractions = True
            self._with_comma = text
        self._has_long_numbers = self._has_long_numbers or (text.isdecimal() and int(text) >= _LARGEST_EXACT_FLOAT)
        self._units.update(UNITS.findall(text))
        if len(fitting) == 2 and ("," in text or "." in text):
            self._either_way = text

    def _refuse(self, text: str) -> None:
        self.marks.clear()
        if self._no_number is None:
            self._no_number = text

    def settle(self, usual_mark: str) -> Iterable[str]:
        """Chooses between the readings that are left, and tells what a query's author needs to know of the column."""
        name = quoted(self.name)
        if self._has_lost_letters:
            yield f"{name} is not all UTF-8: \ufffd stands for letters that cannot be read, so values may look alike."
        if self.is_numeric and len(self.marks) == 2:
            self.marks = {usual_mark or "."}
            is_sure = usual_mark == "." and "," not in self._either_way
            if self._either_way and not is_sure:
                yield f"In {name}, {self._either_way} is read as {self._number(self._either_way)}."
        if self.is_numeric and self._with_comma and usual_mark == ".":  # it may be a list of two
            yield f"In {name}, {self._with_comma} is read as {self._number(self._with_comma)}."
        if self._has_numbers and len(self._units) > 1:
            yield f"{name} is text, as it mixes {' and '.join(sorted(self._units))}: sums and < > on it are wrong."
        elif self._has_numbers and not self.is_numeric and self._no_number is not None:
            yield f"{name} is text because of {self._no_number[:30]!r}: sums and < > on it are not numeric."
        elif not self.is_numeric and self.examples and all(map(_LOCAL_DATE.match, self.examples)):
            yield f"{name} is text like {self.examples[0][:30]!r}: date(), order and < > need YYYY-MM-DD; use substr."

    def values(self, cells: Cells) -> list[Any]:
        """An empty cell is NULL."""
        if not self.is_numeric:
            texts = cells if self._has_only_texts else [_as_text(cell) or "" for cell in cells]
            return _with_nulls(list(map(str.strip, texts)))
        if self._is_plain and self.marks == {"."}:
            # SQLite converts these itself.
            return _with_nulls(list(cells))
        return [self._number(cell.strip()) if type(cell) is str else cell for cell in cells]

    def _number(self, text: str) -> int | float | None:
        if text.lower() in MISSING:
            return None
        return value_of(text, "." if "." in self.marks else ",")


def _with_nulls(cells: list[Any]) -> list[Any]:
    return [None if cell == "" else cell for cell in cells] if "" in cells else cells


def _as_text(cell: Any) -> Any:
    if cell is None or isinstance(cell, str):
        return cell
    return json.dumps(cell, ensure_ascii=False, separators=(",", ":"))
