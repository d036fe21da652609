"""Decoded JSON records as a table, with a column for each field."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from ..errors import InvalidInput
from .table import Cells, Table, default_name, unique_names

_MOST_COLUMNS = 1000  # half of what SQLite allows; more keys are ids, not fields
_DEEPEST_COLUMN = 3  # user_address_city; what lies deeper stays JSON text
_MOST_FIELDS = 150  # an inner object with more keys is a map by id, and stays JSON text
# An inner object is such a map too if no key recurs among so many objects and keys. Among fewer, that may be chance.
_FEW_OBJECTS = 4
_FEW_KEYS = 8

Path = tuple[str, ...]
Batches = Callable[[], Iterable[list[Any]]]


class RecordTable(Table):
    """An inner object's fields are columns of their own: {"user": {"id": 1}} gives user_id."""

    decimal_mark = "."

    def __init__(self, batches: Batches, notes: list[str], titles: Sequence[str] = ()) -> None:
        """`batches` is called anew for each pass. `titles` name the cells of rows that are arrays."""
        self.notes = notes
        self._batches = batches
        self._titles = titles
        self._is_paged = False
        root = _Field()
        for batch in self._objects():
            root.add(batch, depth=0)
        # The row's own keys come first. They matter most, and keep their name if an inner field would get the same.
        self._paths = sorted(root.paths(()), key=len)
        self.names = unique_names("_".join(path) for path in self._paths)

    def batches(self, columns: Sequence[int]) -> Iterator[list[Cells]]:
        for batch in self._objects():
            yield [_cells(batch, self._paths[column]) for column in columns]

    def _objects(self) -> Iterator[list[dict[str, Any]]]:
        """The batches, with each row as an object."""
        for number, batch in enumerate(self._batches()):
            if number == 0 and batch:
                self._detect_pages(batch[0])
            if self._is_paged:
                batch = _rows_of_pages(batch)
            yield [row if type(row) is dict else self._as_object(row) for row in batch]

    def _detect_pages(self, first_row: Any) -> None:
        if self._is_paged or self._titles:
            return
        if _is_page(first_row):
            self._is_paged = True
            self.notes.append("It has several lists of records, and the rows are the records of them all.")

    def _as_object(self, row: Any) -> dict[str, Any]:
        if not isinstance(row, list):
            return {"value": row}
        titles = list(self._titles)
        for index in range(len(titles), len(row)):
            titles.append(default_name(index))
        return dict(zip(titles, row, strict=False))


class _Field:
    """What the rows hold under one path of keys."""

    def __init__(self) -> None:
        self.children: dict[str, _Field] = {}
        self.is_column = False
        """Set once its values are known not to be split into further columns."""

    def add(self, values: list[Any], depth: int) -> None:
        if self.is_column:
            return
        objects = [value for value in values if value is not None]
        types = set(map(type, objects))
        if depth >= _DEEPEST_COLUMN or not types <= {dict}:
            self.is_column = True
            return

        key_counts = Counter(chain.from_iterable(objects))
        width = len(key_counts.keys() | self.children.keys())
        if depth == 0:
            if width > _MOST_COLUMNS:
                raise InvalidInput(f"The rows have over {_MOST_COLUMNS} different keys. Use json or pattern instead.")
        elif width > _MOST_FIELDS or _no_key_recurs(key_counts, len(objects)):
            self.is_column = True
            return

        for key in key_counts:
            child = self.children.setdefault(key, _Field())
            if not child.is_column:
                child.add([item.get(key) for item in objects], depth + 1)

    def paths(self, path: Path) -> Iterator[Path]:
        """Of the columns in this field, which itself lies at `path`."""
        if path and (self.is_column or not self.children):
            yield path
            return
        for key, child in self.children.items():
            yield from child.paths((*path, key))


def _no_key_recurs(key_counts: Counter[str], objects: int) -> bool:
    if objects <= _FEW_OBJECTS or len(key_counts) <= _FEW_KEYS:
        return False
    return max(key_counts.values()) == 1


def _is_page(row: Any) -> bool:
    """A client that follows an API's pages prints one list for each."""
    if not isinstance(row, list) or not row:
        return False
    return all(isinstance(record, dict) for record in row)


def _rows_of_pages(pages: list[Any]) -> list[Any]:
    rows = []
    for page in pages:
        if isinstance(page, list):
            rows += page
        else:
            rows.append(page)
    return rows


def _cells(rows: list[Any], path: Path) -> Cells:
    for key in path:
        rows = [None if row is None else row.get(key) for row in rows]
    return rows
