"""Whether a column holds numbers, judged by all of its cells, and their values."""

import json
import re
from collections.abc import Iterator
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
_QUOTED_CHARACTERS = 30  # of a cell, in a note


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
        self._no_number: str | None = None  # the first cell that made it text
        self._either_way = ""  # a cell such as 1,234
        self._with_comma = ""  # a cell such as 1,2

    @property
    def is_numeric(self) -> bool:
        is_addresses = bool(self.examples) and all(map(_IP_ADDRESS.fullmatch, self.examples))
        return self._has_numbers and bool(self.marks) and not self._mixes_units and not is_addresses

    @property
    def _mixes_units(self) -> bool:
        return len(self._units) > 1

    @property
    def sql_type(self) -> str:
        """In a numeric column SQLite turns 1.0 into 1, so some cells would be whole. A real one rounds long ids."""
        if not self.is_numeric:
            return "text"
        return "real" if self._has_fractions and not self._has_long_numbers else "numeric"

    def observe(self, cells: Cells) -> None:
        types = set(map(type, cells))
        self.has_nulls |= type(None) in types
        self._has_fractions |= float in types
        self._has_only_texts &= types <= {str}
        if len(self.examples) < 2:
            self.examples = _examples(cells) or self.examples
        if self.unseen:
            self.unseen -= _comparable_texts(cells)
        if types & {list, dict}:
            self.marks.clear()
        if types & {int, float, bool}:
            self._observe_numbers(cells)
        if str in types:
            texts = cells if types == {str} else [cell for cell in cells if type(cell) is str]
            self._observe_texts(set(texts))

    def _observe_numbers(self, cells: Cells) -> None:
        """Those that JSON gives as numbers."""
        self._has_numbers = True
        largest = max((abs(cell) for cell in cells if type(cell) is int), default=0)
        if largest >= _LARGEST_EXACT_FLOAT:
            self._has_long_numbers = True
        if largest > _LARGEST_INTEGER:
            self._refuse(str(largest))

    def _observe_texts(self, texts: set[str]) -> None:
        self.has_nulls |= "" in texts
        texts.discard("")
        joined = "\n".join(texts) + "\n"
        self._has_lost_letters |= "\ufffd" in joined
        if not self.marks:  # it is text already
            if not self._has_numbers:
                sample = list(texts)[:_CELLS_FOR_A_NUMBER]
                self._has_numbers = any(map(is_number, sample))
            return

        has_point = "." in joined
        self._has_fractions |= has_point
        # Most columns pass one quick test for all cells. The count shows that no cell has a line break of its own.
        are_plain = _PLAIN.fullmatch(joined) and joined.count("\n") == len(texts)
        if are_plain:
            self._has_numbers = True
            # A fraction shows which decimal mark it is, or that this is a column of versions.
            if has_point and "," in self.marks:
                self._observe_each({text for text in texts if "." in text})
        elif texts:
            self._is_plain = False
            self._observe_each(texts)

    def _observe_each(self, texts: set[str]) -> None:
        for text in sorted(texts):
            self._observe_text(text.strip())
            if not self.marks and self._has_numbers:  # no further cell can change the verdict
                break

    def _observe_text(self, text: str) -> None:
        if text.lower() in MISSING:
            return
        fitting = fitting_marks(text)
        if fitting:
            self._has_numbers = True
        is_code = "." in text and _CODE_TITLE.search(self.name)
        if is_code or _is_id(text) or not fitting & self.marks:
            self._refuse(text)
            return

        self.marks &= fitting
        self._units.update(UNITS.findall(text))
        if fitting == {","}:
            self._has_fractions = True
            self._with_comma = text
        if fitting == DECIMAL_MARKS and ("," in text or "." in text):
            self._either_way = text
        if text.isdecimal() and int(text) >= _LARGEST_EXACT_FLOAT:
            self._has_long_numbers = True

    def _refuse(self, text: str) -> None:
        """Makes it a column of text, because of this cell."""
        self.marks.clear()
        if self._no_number is None:
            self._no_number = text

    def settle(self, usual_mark: str) -> Iterator[str]:
        """Chooses between the readings that are left, and tells what a query's author needs to know of the column."""
        name = quoted(self.name)
        if self._has_lost_letters:
            yield f"{name} is not all UTF-8: \ufffd stands for letters that cannot be read, so values may look alike."
        if self.is_numeric:
            yield from self._settle_mark(name, usual_mark)
        else:
            yield from self._notes_on_text(name)

    def _settle_mark(self, name: str, usual_mark: str) -> Iterator[str]:
        if self.marks == DECIMAL_MARKS:
            self.marks = {usual_mark or "."}
            is_sure = usual_mark == "." and "," not in self._either_way
            if self._either_way and not is_sure:
                yield self._note_on_reading(name, self._either_way)
        if self._with_comma and usual_mark == ".":  # it may be a list of two
            yield self._note_on_reading(name, self._with_comma)

    def _note_on_reading(self, name: str, cell: str) -> str:
        return f"In {name}, {cell} is read as {self._number(cell)}."

    def _notes_on_text(self, name: str) -> Iterator[str]:
        """Only where it may be taken for numbers or dates."""
        if self._has_numbers and self._mixes_units:
            units = " and ".join(sorted(self._units))
            yield f"{name} is text, as it mixes {units}: sums and < > on it are wrong."
        elif self._has_numbers and self._no_number is not None:
            cell = self._no_number[:_QUOTED_CHARACTERS]
            yield f"{name} is text because of {cell!r}: sums and < > on it are not numeric."
        elif self.examples and all(map(_LOCAL_DATE.match, self.examples)):
            cell = self.examples[0][:_QUOTED_CHARACTERS]
            yield f"{name} is text like {cell!r}: date(), order and < > need YYYY-MM-DD; use substr."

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


def _is_id(text: str) -> bool:
    """A phone number, or more digits than an integer holds."""
    if text.isdecimal():
        return len(text) > MOST_DIGITS or int(text) > _LARGEST_INTEGER
    return bool(_PHONE.fullmatch(text))


def _examples(cells: Cells) -> list[Any]:
    texts = [_as_text(cell) for cell in cells[:_CELLS_FOR_EXAMPLES] if cell not in (None, "")]
    distinct = list(dict.fromkeys(texts))
    return distinct[:_EXAMPLES]


def _comparable_texts(cells: Cells) -> set[str]:
    """What a text in a query can be equal to."""
    return {_as_text(cell).strip() for cell in cells if cell is not None and type(cell) is not bool}


def _with_nulls(cells: list[Any]) -> list[Any]:
    if "" not in cells:
        return cells
    return [None if cell == "" else cell for cell in cells]


def _as_text(cell: Any) -> Any:
    if cell is None or isinstance(cell, str):
        return cell
    return json.dumps(cell, ensure_ascii=False, separators=(",", ":"))
