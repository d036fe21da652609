"""Finds the table in a JSON document. Rows stay undecoded (`Raw`) until their batch is read.

An envelope is an object around the rows, as in {"total": 39, "items": [...]}.
"""

import codecs
import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import msgspec
from msgspec import Raw

from ..errors import InvalidInput
from ..storage import Blob
from .flattening import RecordTable
from .headers import header_evidence
from .records import NOT_JSON, Container, decode, is_container, mended, open_raw, opener
from .table import batched, unique_names

_SAMPLE_ROWS = 20  # for the columns that a stub lists
_DEEPEST_ENVELOPE = 5  # as in data.repository.issues.edges
_RECORDS_COMPARED = 3  # to tell a map of records from an envelope
_HEADER_KEYS = ("columns", "headers", "header", "fields")
_LIST_OF_RECORDS = re.compile(rb"\[\s*\{")
_LIST_OF_PLAIN_VALUES = re.compile(rb"\[\s*[^\s\[\]{]")
_PAGING_KEY = re.compile(r"(?i)total|more|next|cursor|truncated|incomplete")
_LONGEST_PAGING = 1000  # in bytes, of an object such as "meta": {"total": 39}

# The characters that a note quotes of the document, whose keys and values may have any length.
_QUOTED_KEYS = 80
_QUOTED_PAGING_VALUE = 20
_QUOTED_PAGING = 100

_open_list = msgspec.json.Decoder(list[Raw]).decode

Paging = dict[str, int | str]
"""The fields of an envelope that may tell of further pages."""


def document_table(blob: Blob) -> RecordTable | None:
    mark = codecs.BOM_UTF8
    has_mark = blob.read(0, len(mark)) == mark
    data = blob.read(len(mark) if has_mark else 0)
    try:
        try:
            return json_table(open_raw(data))
        except msgspec.DecodeError:
            return json_table(open_raw(mended(data, several=True)))
    except json.JSONDecodeError as error:
        raise InvalidInput(f"It is not valid JSON at line {error.lineno}: {error.msg}. Use pattern or lines.") from None
    except NOT_JSON:
        return None


def json_table(value: Container, *, sample: bool = False, least_bytes: int = 0) -> RecordTable | None:
    """The largest list in a document. With `sample`, only its first rows."""
    most_rows = _SAMPLE_ROWS if sample else None
    descent = _Descent()
    while isinstance(value, dict) and not _is_map_of_records(value):
        inner = {key: item for key, item in value.items() if is_container(item) and len(item) > least_bytes}
        if not inner or len(descent.path) == _DEEPEST_ENVELOPE:
            return None
        descent.paging |= _paging(value)
        columns = _parallel_lists(value)
        if columns:
            return _by_columns(columns, descent.notes_on_columns(), most_rows)
        descent.titles = _titles(value)
        value = descent.enter_largest(inner)

    notes = descent.notes_on_rows(len(value))
    if isinstance(value, dict):
        return _by_keys(value, notes, most_rows)
    return _by_rows(value, notes, descent.titles, most_rows)


class _Descent:
    """The way down through the envelopes, and what was seen beside it."""

    def __init__(self) -> None:
        self.path: list[str] = []
        self.paging: Paging = {}
        self.titles: list[str] = []
        """Those that the innermost envelope gives to the columns."""
        self._notes_on_other_lists: list[str] = []

    def enter_largest(self, members: dict[str, Raw]) -> Container:
        candidates = [key for key in members if key not in _HEADER_KEYS] or list(members)
        largest = max(candidates, key=lambda key: len(members[key]))
        self.path.append(largest)
        others = [key for key in candidates if key != largest and _LIST_OF_RECORDS.match(members[key])]
        if others:
            keys = ", ".join(others)[:_QUOTED_KEYS]
            self._notes_on_other_lists.append(f"Not in the table, but read by json: {keys}.")
        return open_raw(members[largest])

    def notes_on_columns(self) -> list[str]:
        place = self._place() or "the object"
        return [f"The columns are the lists in {place}.", *self._notes_on_other_lists]

    def notes_on_rows(self, rows: int) -> list[str]:
        notes = []
        if self.path:
            notes.append(f"The rows are those of {self._place()}.")
            notes += self._notes_on_other_lists
        signs = ", ".join(self._signs_of_more_pages(rows))
        if signs:
            notes.append(f"Beside them, perhaps as there are more pages: {signs[:_QUOTED_PAGING]}.")
        return notes

    def _signs_of_more_pages(self, rows: int) -> Iterator[str]:
        for key, value in self.paging.items():
            counts_these_rows = value == rows and value is not True  # True equals 1
            if not counts_these_rows:
                yield f"{key} {json.dumps(value)[:_QUOTED_PAGING_VALUE]}"

    def _place(self) -> str:
        return ".".join(self.path)[:_QUOTED_KEYS]


# What an object holds


def _is_map_of_records(members: dict[str, Raw]) -> bool:
    """{"u1": {...}, "u2": {...}} is a list in all but name."""
    if len(members) < _RECORDS_COMPARED:
        return False
    if any(opener(value) != b"{" for value in members.values()):
        return False
    records = islice(members.values(), _RECORDS_COMPARED)
    first, *others = (set(open_raw(record)) for record in records)
    return all(_share_most_keys(first, other) for other in others)


def _share_most_keys(one: set[Any], other: set[Any]) -> bool:
    return 2 * len(one & other) > len(one | other)


def _paging(envelope: dict[str, Raw]) -> Paging:
    """An API sends one page, and a count over it would pass for the count of all."""
    small = {key: decode(value) for key, value in envelope.items() if len(value) < _LONGEST_PAGING}
    fields = list(small.items())
    for value in small.values():
        if isinstance(value, dict):
            fields += value.items()
    paging: Paging = {}
    for key, value in fields:
        if _PAGING_KEY.search(key) and value and isinstance(value, int | str):
            paging[key] = value
    return paging


def _parallel_lists(members: dict[str, Raw]) -> dict[str, list[Raw]]:
    """As in {"time": ["a", "b"], "rain": [1, 2]}. Empty if the object is anything else."""
    if len(members) < 2 or not all(map(_LIST_OF_PLAIN_VALUES.match, members.values())):
        return {}
    lists = {key: _open_list(value) for key, value in members.items()}
    lengths = set(map(len, lists.values()))
    return lists if len(lengths) == 1 else {}


def _titles(envelope: dict[str, Raw]) -> list[str]:
    """As in {"columns": ["a", "b"], "rows": [[1, 2]]}. A column may also be given as {"name": "a"}."""
    for key in _HEADER_KEYS:
        if key not in envelope or opener(envelope[key]) != b"[":
            continue
        columns = decode(envelope[key])
        titles = [column.get("name") if isinstance(column, dict) else column for column in columns]
        if all(isinstance(title, str) for title in titles):
            return unique_names(map(str, titles))
    return []


# The three ways to lay out a table


def _by_rows(rows: list[Raw], notes: list[str], titles: list[str], most_rows: int | None) -> RecordTable:
    if not titles:
        evidence = _evidence_of_header(rows)
        if evidence > 0:
            titles = unique_names(decode(rows.pop(0)))
            notes.append("The first row is taken as the header.")
        elif evidence == 0:
            notes.append("The first row is taken as data. If it is a header, add: where rowid > 1.")

    def batches() -> Iterator[list[Any]]:
        for batch in batched(islice(rows, most_rows)):
            yield decode(b"[%b]" % b",".join(batch))

    return RecordTable(batches, notes, titles)


def _evidence_of_header(rows: list[Raw]) -> int:
    """Below 0 unless the rows are arrays, and the first holds only text."""
    sample = rows[:_SAMPLE_ROWS]
    if len(sample) < 2 or any(opener(row) != b"[" for row in sample):
        return -1
    first, *below = map(decode, sample)
    if not first or not all(isinstance(cell, str) for cell in first):
        return -1
    below_as_text = [list(map(str, row)) for row in below]
    return header_evidence(first, below_as_text)


def _by_keys(rows: dict[str, Raw], notes: list[str], most_rows: int | None) -> RecordTable:
    def batches() -> Iterator[list[Any]]:
        for batch in batched(islice(rows.items(), most_rows)):
            yield [{"_key": key, **decode(row)} for key, row in batch]

    return RecordTable(batches, notes)


def _by_columns(columns: dict[str, list[Raw]], notes: list[str], most_rows: int | None) -> RecordTable:
    def batches() -> Iterator[list[Any]]:
        rows = zip(*columns.values(), strict=True)
        for batch in batched(islice(rows, most_rows)):
            yield [list(map(decode, row)) for row in batch]

    return RecordTable(batches, notes, titles=list(columns))
