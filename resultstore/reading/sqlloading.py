"""Reads as much of a table as a query can reach, and turns it into statements and values for SQLite."""

import marshal
from collections.abc import Iterator

from ..errors import InvalidInput
from ..tables.columns import Column
from ..tables.opening import other_readings
from ..tables.table import ALL_ROWS, RESULT, Table, quoted
from .sqlprocess import MARSHAL_VERSION, Batch, TableSource
from .sqlslips import first_example, holds_text
from .sqltext import Statement, backquoted


class LoadedTable:
    """What a query can reach of one table. Settle its columns before asking for its source."""

    def __init__(self, name: str, table: Table, statement: Statement) -> None:
        self.name = name
        self.table = table
        self._statement = statement

        numbers = _reachable_columns(table, statement)
        titles = [table.names[number] for number in numbers]
        self.columns = [Column(title, statement.compared_texts(title)) for title in titles]
        self._packed: list[bytes] = []  # the cells wait here until each column's type is known
        for batch in table.batches(numbers):
            for column, cells in zip(self.columns, batch, strict=True):
                column.observe(cells)
            self._packed.append(marshal.dumps(batch, MARSHAL_VERSION))

    def settle(self) -> list[str]:
        """Fixes how each column is read. Returns the notes on those that the query names."""
        notes = []
        for column in self.columns:
            about = list(column.settle(self.table.decimal_mark))
            if self._statement.adds_up(column.name) and holds_text(column):
                reason = " ".join(about) or f"{quoted(column.name)} is text, such as {first_example(column)!r}."
                raise InvalidInput(f"{reason} Filter or clean it, and add up cast(... as real).")
            if self._statement.mentions(column.name):
                notes += about
        return notes

    def source(self) -> TableSource:
        """Every column is declared, but only the reachable ones are filled."""
        types = {column.name: column.sql_type for column in self.columns}
        declared = ", ".join(f"{backquoted(name)} {types.get(name, 'text')}" for name in self.table.names)
        filled = ", ".join(map(backquoted, types))
        return TableSource(
            create=f"create table {self.name}({declared})",
            insert=f"insert into {self.name}({filled}) values",
            batches=self._batches(),
        )

    def _batches(self) -> Iterator[Batch]:
        """Each is let go of once the worker has it."""
        while self._packed:
            batch = marshal.loads(self._packed.pop(0))
            yield [column.values(cells) for column, cells in zip(self.columns, batch, strict=True)]


def load_tables(tables: dict[str, Table], statement: Statement) -> list[LoadedTable]:
    """Those that the query names, or else the first."""
    if any(word.startswith(ALL_ROWS) for word in statement.words):
        tables = tables | other_readings(tables)
    names = [name for name in tables if statement.mentions(name)] or [RESULT]
    return [LoadedTable(name, tables[name], statement) for name in names]


def _reachable_columns(table: Table, statement: Statement) -> list[int]:
    reaches_all = statement.reaches_all_columns()
    named = {word.strip("'") for word in statement.words}  # SQLite also takes result.'name'
    numbers = [number for number, title in enumerate(table.names) if reaches_all or title.lower() in named]
    return numbers or [0]  # count(*) names no column, but needs the rows
