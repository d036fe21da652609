"""What all kinds of table have in common."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, TypeVar

T = TypeVar("T")

BATCH_ROWS = 1000  # enough to spread Python's cost for each batch, and few enough to stay in the processor's cache

# The names of tables in a query.
RESULT = "result"
ALL_ROWS = "all_rows"

Row = list[str]
Cells = Sequence[Any]
"""One column of a batch of rows: text, numbers, booleans, None, and for JSON also lists and dicts."""


class Table(ABC):
    names: list[str]
    """Of its columns. They differ from each other even if case is ignored, as SQL demands."""
    notes: list[str]
    """Each choice made in reading it that could change an answer. Complete once it has been read to its end."""
    decimal_mark = ""
    """Set where the format leaves no doubt whether 1.234 is a fraction."""

    @abstractmethod
    def batches(self, columns: Sequence[int]) -> Iterator[list[Cells]]:
        """These columns, a batch of rows at a time."""


def batched(items: Iterable[T]) -> Iterator[list[T]]:
    iterator = iter(items)
    while batch := list(islice(iterator, BATCH_ROWS)):
        yield batch


def default_name(index: int) -> str:
    """Of a column with no title."""
    return f"column{index + 1}"


def unique_names(titles: Iterable[str]) -> list[str]:
    names: dict[str, str] = {}  # by their lower case
    for index, title in enumerate(titles):
        printable = title.encode(errors="replace").decode().replace("\0", "")
        first_choice = " ".join(printable.split()) or default_name(index)
        name = first_choice
        copies = 1
        while name.lower() in names:
            copies += 1
            name = f"{first_choice}_{copies}"
        names[name.lower()] = name
    return list(names.values())


def quoted(name: str) -> str:
    """As it is written in a query."""
    is_plain = re.fullmatch(r"[^\W\d]\w*", name) and name.lower() not in _KEYWORDS
    if is_plain:
        return name
    escaped = name.replace('"', '""')
    return f'"{escaped}"'


def listed(names: Sequence[str], room: int) -> str:
    """As many as fit in so many bytes, and a count of the rest."""
    shown: list[str] = []
    for name in map(quoted, names):
        room -= len(name.encode()) + len(", ")
        if room < 0:
            return ", ".join([*shown, f"… {len(names) - len(shown)} more"])
        shown.append(name)
    return ", ".join(shown)


# Those of SQLite's reserved words that people use as a column's name.
_RESERVED = "add all case check commit default drop from group in index limit on order primary references select set "
_KEYWORDS = frozenset((_RESERVED + "table to transaction unique update values when where").split())
