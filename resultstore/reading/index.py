"""A full-text index of passages, on SQLite's FTS5. It lives in memory, so it leaves no file to protect or delete."""

import contextlib
import sqlite3
from collections.abc import Collection, Iterable, Iterator

from .pages import JSON_STARTS
from .passages import Passage
from .terms import spaced

_SCHEMA = """
pragma temp_store = memory;
create virtual table passages using fts5(
    words, content = '', tokenize = "porter unicode61 remove_diacritics 2 categories 'L* N* Co M*'"
);
insert into passages(passages, rank) values ('hashsize', 16000000);  -- fewer, larger segments are quicker to build
"""


class Index:
    """A passage's row is its place in `passages`, so neighbours in a conversation are neighbours here."""

    def __init__(self) -> None:
        self.passages: list[Passage] = []
        self.last_turn = 0
        self._database = sqlite3.connect(":memory:", check_same_thread=False, cached_statements=8)
        self._database.executescript(_SCHEMA)

    def __del__(self) -> None:
        self._database.close()

    def add(self, passages: list[Passage]) -> None:
        with self._database:
            self._insert(passages)
        self.last_turn = max([self.last_turn, *(passage.text.turn for passage in passages)])

    @contextlib.contextmanager
    def including(self, passages: Iterable[Passage]) -> Iterator[None]:
        """Holds these passages too, for one search."""
        count = len(self.passages)
        try:
            self._insert(passages)
            yield
        finally:
            self._database.rollback()
            del self.passages[count:]

    def count(self, expression: str) -> int:
        found = self._database.execute("select count(*) from passages(?)", [expression])
        return int(found.fetchone()[0])

    def newest(self, expression: str, most: int) -> list[int]:
        found = self._database.execute("select rowid from passages(?) order by rowid desc limit ?", [expression, most])
        return [row for (row,) in found]

    def best(self, expression: str, most: int) -> list[int]:
        found = self._database.execute("select rowid from passages(?) order by rank limit ?", [expression, most])
        return [row for (row,) in found]

    def scores(self, expression: str, among: Collection[int] | None = None) -> dict[int, float]:
        """The BM25 score of each row that matches."""
        query = "select rowid, -bm25(passages) from passages(?)"
        if among is not None:
            # The plus keeps this a filter. As look-ups, each row would work out the term's rarity again.
            query += f" where +rowid in ({','.join(map(str, among))})"
        return dict(self._database.execute(query, [expression]))

    def _insert(self, passages: Iterable[Passage]) -> None:
        first = len(self.passages)
        for row, passage in enumerate(passages, first):
            passage.row = row
            self.passages.append(passage)
        rows = enumerate(map(_words, self.passages[first:]), first)
        self._database.executemany("insert into passages(rowid, words) values (?, ?)", rows)


def phrase(text: str) -> str:
    """The expression that matches these words in this order. No character in them is an operator."""
    return '"' + spaced(text).replace('"', " ").replace("\0", " ") + '"'


def _words(passage: Passage) -> str:
    text = passage.text
    is_json = text.large is not None or text.data.startswith(JSON_STARTS)
    return spaced(f"{text.speaker} {text.tool} {passage.decoded()}", is_json=is_json)
