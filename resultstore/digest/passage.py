"""A text as a row of units, which are the only places where it may be cut: sentences, lines and records."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from ..storage import encode
from ..text import sentences
from .facts import UNSPACED
from .records import LONGEST_RECORD

LONGEST_UNIT = 700
"""Characters. A longer run without a sentence's end is data, and is left to the archive."""

LONG_LINE = LONGEST_RECORD + 100
"""Up to here a tool's line stays one unit. It leaves room for the keys in front of a record."""

_BETWEEN_RECORDS = re.compile(r"(?<=[})\]],) (?=\w*[{(\[])")
_LIST_MARK = re.compile(r"\s*(?:[-*•+]|\d{1,2}[.)]|[A-Za-z][.)]) ")
_HEADING = re.compile(r"#{2,6} |\*\*[^*]{1,80}\*\*:?$")
_SENTENCE_MARK = re.compile(r"[.!?。！？][\"'”)]?(?: |$)")
_CODE_MARK = re.compile(r"[{};=\t]|\w\([^)]|  \S|^\S+:\d+[:-]")
_HAS_UNSPACED = re.compile(f"[{UNSPACED}]{{4}}")
_WORD = re.compile(r"[^\W\d]{2}")
_TABLE_RULE = re.compile(r"[\s|+:=-]+")
_DIGITS = re.compile(r"\d+")
_CELL_GAP = re.compile(r" {2,}")

_PROSE_SPACES = 4
_WRAPPED_AT = 40  # no text is wrapped to fewer columns
_LONGEST_WRAP = 8  # lines in one sentence
_LOOK_BACK = 150  # units, in search of a parent, which bounds the time for one quotation
_HEADING_REACH = 20
_STATUS_REACH = 8  # units to either side, so four names and their statuses
_FEWEST_REPEATS = 2  # of a status among them; one may be chance
_MOST_PARENTS = 4
_LONGEST_LABEL = 70


class Passage:
    def __init__(self, lines: Iterable[str], split_above: int = LONG_LINE) -> None:
        """A line of more than `split_above` characters is split into sentences."""
        self.units = tuple(filter(None, map(str.rstrip, lines)))
        """Each with its indentation."""
        self._lines_by_end: dict[int, str] = {}
        """The last unit of a line that was split -> that line."""
        if max(map(len, self.units), default=0) > split_above:
            self._split_lines(split_above)
        self.text = "\n".join(self.units)
        self._contexts: dict[int, frozenset[int]] = {}
        self._parents: dict[int, int | None] = {}

    def _split_lines(self, above: int) -> None:
        units: list[str] = []
        for line in self.units:
            pieces = list(_split(line, above))
            units += pieces
            if len(pieces) > 1:
                self._lines_by_end[len(units) - 1] = line
        self.units = tuple(units)

    def unit_at(self, offset: int) -> int:
        return self.text.count("\n", 0, offset)

    def find(self, term: str) -> int | None:
        """The first unit in which the term stands as a whole."""
        text = self.text
        at = text.find(term)
        while at >= 0:
            end = at + len(term)
            if not (_joins(text[at - 1 : at], term[0]) or _joins(term[-1], text[end : end + 1])):
                return self.unit_at(at)
            at = text.find(term, end)
        return None

    def shapes(self) -> list[bytes]:
        """Each unit less its digits, so that lines from one template are equal."""
        return encode(self.text).translate(None, b"0123456789abcdef").split(b"\n") if self.units else []

    def with_context(self, index: int) -> frozenset[int]:
        """The unit, and those without which it might be misread. Empty if one of them is too long to quote."""
        if index not in self._contexts:
            self._contexts[index] = self._find_context(index)
        return self._contexts[index]

    def _find_context(self, index: int) -> frozenset[int]:
        sentence = self._wrapped_sentence(index)
        parent = self._parent(sentence.start)
        needed = {*sentence, *self._around_status(index)}
        for _ in range(_MOST_PARENTS):
            if parent is None:
                break
            needed.update(self._wrapped_sentence(parent))
            parent = self._parent(parent)
        is_quotable = max(len(self.units[at]) for at in needed) <= LONGEST_UNIT
        return frozenset(needed if is_quotable else ())

    def is_row(self, index: int) -> bool:
        return self._table_header(index) is not None

    def _wrapped_sentence(self, index: int) -> range:
        """A line of wrapped prose may lack the "not" at the end of the line above."""
        units = self.units
        first = last = index
        while first and index - first < _LONGEST_WRAP and self._continues(first - 1):
            first -= 1
        while last + 1 < len(units) and last - index < _LONGEST_WRAP and self._continues(last):
            last += 1
        nearby = units[max(first - 1, 0) : last + 1]
        is_prose = first < last and any(map(_SENTENCE_MARK.search, nearby))
        return range(first, last + 1) if is_prose else range(index, index + 1)

    def _continues(self, index: int) -> bool:
        """A sentence that starts at the end of a full line may have only a word or two there."""
        return _runs_on(self._lines_by_end.get(index, self.units[index]), self.units[index + 1])

    def _parent(self, index: int) -> int | None:
        """The unit that says what this one is: its table's header, its key, its list's lead-in or its heading."""
        if index not in self._parents:
            self._parents[index] = self._find_parent(index)
        return self._parents[index]

    def _find_parent(self, index: int) -> int | None:
        if index == 0 or _HEADING.match(self.units[index]):
            return None
        for find in (self._table_header, self._label, self._less_indented, self._lead_in, self._heading):
            parent = find(index)
            if parent is not None:
                return parent
        return None

    def _above(self, index: int, reach: int = _LOOK_BACK) -> range:
        return range(index - 1, max(index - reach, 0) - 1, -1)

    def _table_header(self, index: int) -> int | None:
        columns = _columns(self.units[index])
        if columns is None:
            return None
        header = None
        for at in self._above(index, reach=index):
            unit = self.units[at]
            if _TABLE_RULE.fullmatch(unit):
                continue
            if _columns(unit) != columns:
                break
            header = at
            if index - at > _LOOK_BACK:  # a long table is most of its text
                header = next(n for n, line in enumerate(self.units) if _columns(line) == columns)
                break
        return header if header is not None and _names_columns(self.units[header]) else None

    def _label(self, index: int) -> int | None:
        above = self.units[index - 1]
        is_lone_figure = not _WORD.search(self.units[index])
        return index - 1 if is_lone_figure and len(above) <= _LONGEST_LABEL and _WORD.search(above) else None

    def _around_status(self, index: int) -> set[int]:
        """In a list of names that each have their status on a line of its own, every other line repeats itself.

        Its name may stand on either side. So both come with it, and the start of the list, which tells which.
        """
        start = max(index - _STATUS_REACH, index % 2)
        statuses = self.units[start : index + _STATUS_REACH + 1 : 2]
        names = self.units[start + 1 : index + _STATUS_REACH : 2]
        if len(statuses) - len(set(statuses)) < _FEWEST_REPEATS or len(set(names)) < len(names):
            return set()
        first = self.units.index(max(statuses, key=statuses.count))
        return {at for middle in (first, index) for at in range(max(middle - 1, 0), min(middle + 2, len(self.units)))}

    def _less_indented(self, index: int) -> int | None:
        depth = indentation(self.units[index])
        for at in self._above(index) if depth else ():
            if not self.units[at][:depth].isspace():
                return at
        return None

    def _lead_in(self, index: int) -> int | None:
        if not _LIST_MARK.match(self.units[index]):
            return None
        for at in self._above(index, _HEADING_REACH):
            unit = self.units[at]
            if unit.rstrip("*").endswith((":", "：")) and not _LIST_MARK.match(unit):
                return at
            if _HEADING.match(unit):
                break
        return None

    def _heading(self, index: int) -> int | None:
        for at in self._above(index, _HEADING_REACH):
            if self.units[at][0] in "#*" and _HEADING.match(self.units[at]):
                return at
        return None


def indentation(unit: str) -> int:
    return len(unit) - len(unit.lstrip())


def is_prose(unit: str) -> bool:
    unit = unit.lstrip()
    if not unit.isascii() and _HAS_UNSPACED.search(unit):
        return True
    return unit.count(" ") >= _PROSE_SPACES and not _CODE_MARK.search(unit)


def is_list_item(unit: str) -> bool:
    return bool(_LIST_MARK.match(unit))


def is_heading(unit: str) -> bool:
    return bool(_HEADING.match(unit))


def ends(indexes: Sequence[int], reach: int) -> Sequence[int]:
    """The first and the last `reach` of them."""
    return indexes if len(indexes) <= 2 * reach else [*indexes[:reach], *indexes[-reach:]]


def without_digits(text: str) -> str:
    """Its wording, which is equal for texts that differ only in their figures."""
    return _DIGITS.sub("", text)


def runs(indexes: Iterable[int]) -> list[range]:
    """These units as unbroken stretches, in order."""
    ordered = sorted(indexes)
    gaps = [(before, after) for before, after in pairwise(ordered) if after != before + 1]
    firsts = ordered[:1] + [after for _, after in gaps]
    lasts = [before for before, _ in gaps] + ordered[-1:]
    return [range(first, last + 1) for first, last in zip(firsts, lasts, strict=True)]


def _split(line: str, above: int) -> Iterator[str]:
    if len(line) <= above:
        yield line
        return
    indent = line[: indentation(line)]
    for sentence in sentences(line.lstrip()):
        pieces = _BETWEEN_RECORDS.split(sentence) if len(sentence) > LONGEST_UNIT else [sentence]
        yield from (indent + piece.rstrip() for piece in pieces)


def _joins(before: str, after: str) -> bool:
    """Whether two characters belong to one word or number."""
    pair = before + after
    return len(pair) == 2 and pair.isascii() and pair.isalnum()


def _runs_on(line: str, following: str) -> bool:
    if len(line) < _WRAPPED_AT or not (line[-1].isalnum() or line[-1] in ",，"):
        return False
    return is_prose(line) and not (_LIST_MARK.match(following) or _HEADING.match(following) or _HEADING.match(line))


def _columns(unit: str) -> tuple[str, int] | None:
    """The delimiter and its count, if the unit could be a table's row."""
    row = unit.strip()
    for delimiter in "\t|;,":
        count = row.count(delimiter)
        if count and (delimiter in "\t|" or f"{delimiter} " not in row):
            return (delimiter, count) if delimiter in "\t|" else (delimiter, 0)  # a quoted cell may hold more
    return ("  ", 0) if len(_CELL_GAP.findall(row)) > 1 else None


def _names_columns(row: str) -> bool:
    return 4 * sum(map(str.isdigit, row)) < sum(map(str.isalpha, row))
