"""A text as a row of units, which are the only places where it may be cut: sentences, lines and records."""

import re
from collections.abc import Iterable, Iterator, Sequence

import msgspec

from ..storage import encode
from ..text import sentences
from .facts import UNSPACED
from .records import LONGEST_RECORD

LONGEST_UNIT = 700
"""Characters. A longer run without a sentence's end is data, and is left to the archive."""

LONG_LINE = LONGEST_RECORD + 100
"""Up to here a tool's line stays one unit. It leaves room for the keys in front of a record."""

LOG_LINES_PER_TEMPLATE = 3
_SHORTEST_LOG = 12  # units; fewer may be alike by chance

_BETWEEN_RECORDS = re.compile(r"(?<=[})\]],) (?=\w*[{(\[])")
_LIST_MARK = re.compile(r"\s*(?:[-*•+]|\d{1,2}[.)]|[A-Za-z][.)]) ")
_HEADING = re.compile(r"#{2,6} |\*\*[^*]{1,80}\*\*:?$")
_SENTENCE_MARK = re.compile(r"[.!?。！？][\"'”)]?(?: |$)")
_CODE_MARK = re.compile(r"[{};=\t]|\w\([^)]|  \S|^\S+:\d+[:-]")
_HAS_UNSPACED = re.compile(f"[{UNSPACED}]{{4}}")
_WORD = re.compile(r"[^\W\d]{2}")
_TABLE_RULE = re.compile(r"[\s|+:=-]+")
_DIGITS = re.compile(r"\d+")
_HEX_DIGITS = b"0123456789abcdef"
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
_LETTERS_PER_DIGIT = 4  # a row with fewer holds figures, and is no header


class _Columns(msgspec.Struct, gc=False):
    """What the rows of one table have in common."""

    delimiter: str
    delimiters: int | None = None
    """How many a row has. None where that may vary, as a quoted cell may hold more."""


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

    def length_of(self, indexes: Iterable[int]) -> int:
        return sum(len(self.units[at]) for at in indexes)

    def find(self, term: str) -> int | None:
        """The first unit in which the term stands as a whole."""
        text = self.text
        at = text.find(term)
        while at >= 0:
            end = at + len(term)
            before = text[at - 1 : at]
            after = text[end : end + 1]
            if not _joins(before, term[0]) and not _joins(term[-1], after):
                return self.unit_at(at)
            at = text.find(term, end)
        return None

    def shapes(self) -> list[bytes]:
        """Each unit less its digits, so that lines from one template are equal."""
        if not self.units:
            return []
        return encode(self.text).translate(None, _HEX_DIGITS).split(b"\n")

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
        if first < last and any(map(_SENTENCE_MARK.search, nearby)):
            return range(first, last + 1)
        return range(index, index + 1)

    def _continues(self, index: int) -> bool:
        """A sentence that starts at the end of a full line may have only a word or two there."""
        whole_line = self._lines_by_end.get(index, self.units[index])
        return _runs_on(whole_line, self.units[index + 1])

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
        """The units before this one, the nearest first."""
        return range(index - 1, max(index - reach, 0) - 1, -1)

    def _table_header(self, index: int) -> int | None:
        columns = _columns(self.units[index])
        if columns is None:
            return None
        first_row = self._first_row_above(index, columns)
        if first_row is None or not _names_columns(self.units[first_row]):
            return None
        return first_row

    def _first_row_above(self, index: int, columns: _Columns) -> int | None:
        first_row = None
        for at in reversed(range(index)):
            unit = self.units[at]
            if _TABLE_RULE.fullmatch(unit):
                continue
            if _columns(unit) != columns:
                break
            if index - at > _LOOK_BACK:  # a long table is most of its text
                return next(row for row, line in enumerate(self.units) if _columns(line) == columns)
            first_row = at
        return first_row

    def _label(self, index: int) -> int | None:
        is_lone_figure = not _WORD.search(self.units[index])
        above = self.units[index - 1]
        if is_lone_figure and len(above) <= _LONGEST_LABEL and _WORD.search(above):
            return index - 1
        return None

    def _around_status(self, index: int) -> set[int]:
        """In a list of names that each have their status on a line of its own, every other line repeats itself.

        Its name may stand on either side. So both come with it, and the start of the list, which tells which.
        """
        start = max(index - _STATUS_REACH, index % 2)  # an even number of units back
        statuses = self.units[start : index + _STATUS_REACH + 1 : 2]
        names = self.units[start + 1 : index + _STATUS_REACH : 2]
        if _repeats_in(statuses) < _FEWEST_REPEATS or _repeats_in(names):
            return set()
        usual_status = max(statuses, key=statuses.count)
        start_of_list = self.units.index(usual_status)
        return {*self._with_neighbours(start_of_list), *self._with_neighbours(index)}

    def _with_neighbours(self, index: int) -> range:
        return range(max(index - 1, 0), min(index + 2, len(self.units)))

    def _less_indented(self, index: int) -> int | None:
        depth = indentation(self.units[index])
        if not depth:
            return None
        for at in self._above(index):
            if not self.units[at][:depth].isspace():
                return at
        return None

    def _lead_in(self, index: int) -> int | None:
        if not _LIST_MARK.match(self.units[index]):
            return None
        for at in self._above(index, _HEADING_REACH):
            unit = self.units[at]
            if ends_in_colon(unit) and not _LIST_MARK.match(unit):
                return at
            if _HEADING.match(unit):
                break
        return None

    def _heading(self, index: int) -> int | None:
        for at in self._above(index, _HEADING_REACH):
            unit = self.units[at]
            if unit[0] in "#*" and _HEADING.match(unit):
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


def ends_in_colon(unit: str) -> bool:
    """Also inside Markdown's emphasis."""
    return unit.rstrip("*").endswith((":", "："))


def ends(indexes: Sequence[int], reach: int) -> Sequence[int]:
    """The first and the last `reach` of them."""
    return indexes if len(indexes) <= 2 * reach else [*indexes[:reach], *indexes[-reach:]]


def is_log(shapes: Sequence[bytes]) -> bool:
    """Whether most units follow a few templates."""
    return len(shapes) >= _SHORTEST_LOG and len(set(shapes)) * LOG_LINES_PER_TEMPLATE <= len(shapes)


def without_digits(text: str) -> str:
    """Its wording, which is equal for texts that differ only in their figures."""
    return _DIGITS.sub("", text)


def runs(indexes: Iterable[int]) -> list[range]:
    """These units as unbroken stretches, in order."""
    stretches: list[range] = []
    for at in sorted(indexes):
        if stretches and stretches[-1].stop == at:
            stretches[-1] = range(stretches[-1].start, at + 1)
        else:
            stretches.append(range(at, at + 1))
    return stretches


def _repeats_in(units: Sequence[str]) -> int:
    return len(units) - len(set(units))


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
    if len(line) < _WRAPPED_AT:
        return False
    ends_open = line[-1].isalnum() or line[-1] in ",，"
    if not ends_open or not is_prose(line) or is_heading(line):
        return False
    return not is_list_item(following) and not is_heading(following)


def _columns(unit: str) -> _Columns | None:
    """None if the unit cannot be a table's row."""
    row = unit.strip()
    for delimiter in "\t|":
        if delimiter in row:
            return _Columns(delimiter, row.count(delimiter))
    for delimiter in ";,":
        if delimiter in row and f"{delimiter} " not in row:  # in prose, a space follows
            return _Columns(delimiter)
    is_aligned = len(_CELL_GAP.findall(row)) > 1
    return _Columns("  ") if is_aligned else None


def _names_columns(row: str) -> bool:
    digits = sum(map(str.isdigit, row))
    letters = sum(map(str.isalpha, row))
    return letters > _LETTERS_PER_DIGIT * digits
