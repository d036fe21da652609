"""A model's SQL query on a stored table: read-only, bounded, and with a note on whatever could make it wrong."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

from ..errors import InvalidInput, LimitExceeded
from ..storage import Blob
from ..tables.opening import open_tables
from ..tables.table import ALL_ROWS, RESULT, Table, listed
from ..text import count
from .pages import END, fit, next_call, shortened
from .sqlloading import LoadedTable, load_tables
from .sqlprocess import INTERRUPTED, Outcome, QueryFailed, run_query
from .sqlslips import doubts
from .sqltext import Statement, with_plain_division

MAX_SECONDS = 5.0  # of CPU time, so that a busy machine does not fail a fair query

_MOST_TABLES_LISTED = 8  # the others' names follow from these
_ERROR_CHARS = 150  # SQLite's message may quote any length of the query
_ERROR_FRAME_BYTES = 200  # that message and the words around it
_KEEPS_THE_FRACTION = "Here 7 / 2 is 3.5. For a bucket or a row's number, write cast(a / b as integer)."
_ROW_CUT = "… [row cut: select fewer columns, or use substr]"
_CELL_ESCAPES = str.maketrans({"\t": "\\t", "\n": "\\n", "\r": "\\r"})


def read_sql(blob: Blob, sql: str, skip: int, room: int) -> str:
    statement = Statement(sql)
    if not statement.is_select():
        raise InvalidInput("sql takes one SELECT from the table result. For its columns: select * from result limit 1")

    tables = open_tables(blob)
    loaded = load_tables(tables, statement)
    column_notes = []
    for table in loaded:
        column_notes += table.settle()

    sources = [table.source() for table in loaded]
    try:
        outcome = run_query(statement.as_meant, sources, skip=skip, room=room, seconds=MAX_SECONDS)
    except QueryFailed as error:
        known = tables | {each.name: each.table for each in loaded}
        raise _explained(str(error), statement, known, room) from None
    if skip and skip >= outcome.count:
        raise InvalidInput(f"With sql, offset counts rows of the answer, which has only {outcome.count}.")

    notes = []
    if len(tables) > 1:
        notes.append(f"It holds {len(tables)} tables: {_tables_listed(tables, room // 4)}.")
    notes += _notes_on_query(statement, loaded, outcome)
    notes += column_notes
    notes += _notes_on_tables(loaded)
    note = shortened(" ".join(notes), room // 2)

    if statement.has_adding():
        outcome.rows = [list(map(_without_drift, row)) for row in outcome.rows]
    return _page(blob.handle, sql, outcome, note, skip, room)


# Notes and errors


def _notes_on_query(statement: Statement, loaded: list[LoadedTable], outcome: Outcome) -> Iterator[str]:
    columns = [column for table in loaded for column in table.columns]
    yield from doubts(outcome.rows, columns, statement)
    if statement.may_mean_whole_division():
        yield _KEEPS_THE_FRACTION


def _notes_on_tables(loaded: list[LoadedTable]) -> Iterator[str]:
    for each in loaded:
        if len(loaded) > 1 and each.table.notes:
            yield f"In {each.name}:"
        other_reading = each.name.replace(RESULT, ALL_ROWS)
        for note in each.table.notes:
            yield note.replace(ALL_ROWS, other_reading)


def _tables_listed(tables: dict[str, Table], room: int) -> str:
    shown = list(tables)[:_MOST_TABLES_LISTED]
    room_for_each = room // len(shown)
    entries = []
    for name in shown:
        columns = listed(tables[name].names, room_for_each)
        entries.append(f"{name}({columns})")
    if len(tables) > len(shown):
        entries.append("and so on")
    return ", ".join(entries)


def _explained(error: str, statement: Statement, tables: dict[str, Table], room: int) -> Exception:
    if error == "datatype mismatch" and statement.may_mean_whole_division():
        return InvalidInput(f"limit and offset take whole numbers. {_KEEPS_THE_FRACTION}")
    if error == INTERRUPTED:
        return LimitExceeded(f"The query takes over {MAX_SECONDS:g} s. Filter sooner, or join less.")
    if error == "out of memory" or "too big" in error:
        return LimitExceeded("The query needs too much memory. Name fewer columns, or join less.")
    if "not authorized" in error:
        return InvalidInput("sql can only read the table result.")
    if "user-defined function" in error:
        return InvalidInput("The pattern of regexp, or the escape of like, is not valid.")

    reason = error[:_ERROR_CHARS].rstrip(".")
    unknown_column = error.removeprefix("no such column: ")
    hint = " Text takes 'single quotes'." if f'"{unknown_column}"' in statement.tokens else ""
    schema = _schema(tables, room - _ERROR_FRAME_BYTES)
    return InvalidInput(f"SQLite: {reason}.{hint} {schema}")


def _schema(tables: dict[str, Table], room: int) -> str:
    if len(tables) > 1:
        return f"The tables are {_tables_listed(tables, room // 2)}."
    return f"The table is result, with columns {listed(tables[RESULT].names, room)}."


# The page


def _page(handle: str, sql: str, outcome: Outcome, note: str, skip: int, room: int) -> str:
    room -= len(note.encode())
    titles = _line(map(with_plain_division, outcome.titles))
    titles = shortened(titles, room // 2)
    room -= len(titles.encode()) + 1
    lines = _lines_that_fit(outcome.rows, room)

    stop = skip + len(lines)
    header = f"{handle}: {_rows_shown(outcome, skip, stop)}, from {_rows_read(outcome.table_rows)}. {note}"
    footer = END if stop >= outcome.count else next_call(handle=handle, sql=sql, offset=stop)
    return "\n".join([header.rstrip(), titles, *lines, footer])


def _rows_shown(outcome: Outcome, skip: int, stop: int) -> str:
    if skip == 0 and stop >= outcome.count:
        return count(outcome.count, "row")
    over = "" if outcome.is_counted else "over "
    return f"rows {skip + 1}-{stop} of {over}{outcome.count:,}"


def _rows_read(table_rows: list[int]) -> str:
    total = sum(table_rows)
    if len(table_rows) == 1:
        return f"a table of {total:,}"
    return f"{len(table_rows)} tables of {total:,} in all"


def _lines_that_fit(rows: list[list[Any]], room: int) -> list[str]:
    """A first row that is too long is cut, so that paging goes on."""
    lines: list[str] = []
    for row in rows:
        line = _line(row)
        size = len(line.encode()) + 1
        if size > room:
            return lines or [_cut(line, room)]
        lines.append(line)
        room -= size
    return lines


def _cut(line: str, room: int) -> str:
    room -= len(_ROW_CUT.encode()) + 1
    return fit(line.encode(), room).decode() + _ROW_CUT


def _line(cells: Iterable[Any]) -> str:
    return "\t".join(map(_cell, cells))


def _cell(value: Any) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, float):
        return f"{value:.15g}"  # the digits after these are the noise of binary fractions
    return str(value).translate(_CELL_ESCAPES)


def _without_drift(value: Any) -> Any:
    """SQLite before 3.43 lets rounding errors pile up in a sum, so that 902.7 comes out as 902.699999999999."""
    if not isinstance(value, float):
        return value
    rounded = float(f"{value:.11g}")
    return rounded if math.isclose(rounded, value, rel_tol=1e-13) else value
