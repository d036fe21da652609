"""A model's SQL query on a stored table: read-only, bounded, and with a note on whatever could make it wrong."""

import contextlib
import marshal
import math
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from pathlib import Path
from typing import IO, Any, NamedTuple

from ..errors import InvalidInput, LimitExceeded
from ..storage import Blob
from ..tables.columns import Column
from ..tables.opening import open_tables, other_readings
from ..tables.table import ALL_ROWS, RESULT, Table, listed, quoted
from ..text import count
from .pages import END, fit, next_call, shortened
from .sqlslips import ADDING, compared_texts, doubts, is_added

MAX_SECONDS = 5.0  # of CPU time, so that a busy machine does not fail a fair query

_KILL_SECONDS = 20  # of elapsed time, for a worker that cannot stop by itself
_MARSHAL_VERSION = 2  # later ones look for repeated objects, which takes longer than writing them
_MOST_TABLES_LISTED = 8  # the others' names follow from these
_WORKER = Path(__file__).with_name("sqlworker.py")
_TOKEN = re.compile(
    r"""'(?:[^']|'')*'|"(?:[^"]|"")*"|`(?:[^`]|``)*`|\[[^\]]*\]|--[^\n]*|/\*.*?\*/"""
    r"|\d+\.\d*|[<>!=]=|<>|[\w$\x80-\U0010ffff]+|\S",
    re.DOTALL,
)
_BEFORE_ALL_COLUMNS = ("select", "distinct", "all", ",", ".")
_TRUE_DIVISION = "*1e0/"
"""Stands for `/`, whose precedence it has. Nobody writes it so, which lets it be taken out of a title again."""
_ROUNDS_DOWN = re.compile(r"/\s*(\d+)[\s)]*\*\s*\1(?![\w.])")  # age / 10 * 10, which makes sense only so
_MAY_MEAN_WHOLE = re.compile(re.escape(_TRUE_DIVISION) + r"\s*\d+\b(?!\.|\s+as\s+int)", re.IGNORECASE)
"""As in seconds / 3600, or a median's (n + 1) / 2. Its author may count on SQLite to drop the fraction."""
_KEEPS_THE_FRACTION = "Here 7 / 2 is 3.5. For a bucket or a row's number, write cast(a / b as integer)."
_CELL_ESCAPES = str.maketrans({"\t": "\\t", "\n": "\\n", "\r": "\\r"})


class _Loaded(NamedTuple):
    """What a query can reach of one table."""

    name: str
    table: Table
    columns: list[Column]
    batches: list[bytes]
    """Their cells, which are packed until each column's type is known."""


def read_sql(blob: Blob, sql: str, skip: int, room: int) -> str:
    tokens = [token for token in _TOKEN.findall(sql) if not token.startswith(("--", "/*"))]
    words = [_unquoted(token).lower() for token in tokens]
    if words[:1] not in (["select"], ["with"], ["values"]):
        raise InvalidInput("sql takes one SELECT from the table result. For its columns: select * from result limit 1")
    tables = open_tables(blob)
    loaded = [_load(name, table, tokens, words) for name, table in _named_tables(tables, words).items()]
    column_notes = [note for each in loaded for note in _settle(each, words)]

    meant = _as_meant(sql)
    on_division = [_KEEPS_THE_FRACTION] if _MAY_MEAN_WHOLE.search(meant) else []

    job = {"sql": meant, "skip": skip, "room": room, "seconds": MAX_SECONDS}
    outcome = _run(job | {"tables": list(map(_statements, loaded))}, chain.from_iterable(map(_values, loaded)))
    if on_division and outcome.get("error") == "datatype mismatch":  # a fraction as a limit or an offset
        raise InvalidInput(f"limit and offset take whole numbers. {_KEEPS_THE_FRACTION}")
    if "error" in outcome:
        raise _explained(outcome["error"], tables | {each.name: each.table for each in loaded}, tokens, room)
    if skip and skip >= outcome["count"]:
        raise InvalidInput(f"With sql, offset counts rows of the answer, which has only {outcome['count']}.")

    columns = [column for each in loaded for column in each.columns]
    notes = [*doubts(outcome["rows"], columns, words), *on_division, *column_notes, *_notes_on_tables(loaded)]
    if len(tables) > 1:
        notes.insert(0, f"It holds {len(tables)} tables: {_tables_listed(tables, room // 4)}.")
    if not ADDING.isdisjoint(words):
        outcome["rows"] = [list(map(_without_drift, row)) for row in outcome["rows"]]
    return _page(blob.handle, sql, outcome, shortened(" ".join(notes), room // 2), skip, room)


def _page(handle: str, sql: str, outcome: dict[str, Any], note: str, skip: int, room: int) -> str:
    total = outcome["count"]
    titles = [title.replace(_TRUE_DIVISION, "/") for title in outcome["titles"]]
    lines = _lines(titles, outcome["rows"], room - len(note.encode()))
    stop = skip + len(lines) - 1
    shown = count(total, "row")
    if skip or stop < total:
        shown = f"rows {skip + 1}-{stop} of {'' if outcome['is_counted'] else 'over '}{total:,}"
    sizes = outcome["table_rows"]
    source = f"a table of {sizes[0]:,}" if len(sizes) == 1 else f"{len(sizes)} tables of {sum(sizes):,} in all"
    header = f"{handle}: {shown}, from {source}. {note}".rstrip()
    footer = END if stop >= total else next_call(handle=handle, sql=sql, offset=stop)
    return "\n".join([header, *lines, footer])


def _named_tables(tables: dict[str, Table], words: list[str]) -> dict[str, Table]:
    if any(word.startswith(ALL_ROWS) for word in words):
        tables = tables | other_readings(tables)
    return {name: table for name, table in tables.items() if name in words} or {RESULT: tables[RESULT]}


def _notes_on_tables(loaded: list[_Loaded]) -> Iterator[str]:
    for each in loaded:
        if len(loaded) > 1 and each.table.notes:
            yield f"In {each.name}:"
        for note in each.table.notes:
            yield note.replace(ALL_ROWS, each.name.replace(RESULT, ALL_ROWS))


def _tables_listed(tables: dict[str, Table], room: int) -> str:
    shown = list(tables.items())[:_MOST_TABLES_LISTED]
    entries = [f"{name}({listed(table.names, room // len(shown))})" for name, table in shown]
    more = ", and so on" if len(tables) > len(shown) else ""
    return ", ".join(entries) + more


def _unquoted(token: str) -> str:
    return token[1:-1].replace(token[0] * 2, token[0]) if token[0] in '"`[' and len(token) > 1 else token


def _backquoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def _as_meant(sql: str) -> str:
    """Without the two habits of SQLite that give a wrong figure and no error."""
    sql = sql.encode(errors="replace").decode()

    def rewritten(match: re.Match[str]) -> str:
        token = match[0]
        # It takes a "name" that no column has for text, so a misspelt one adds up to 0. A `name` must exist.
        if token.startswith('"') and len(token) > 1:
            return _backquoted(_unquoted(token))
        # It makes 3 of 7 / 2.
        if token == "/" and not _ROUNDS_DOWN.match(sql, match.start()):
            return _TRUE_DIVISION
        return token

    return _TOKEN.sub(rewritten, sql)


def _load(name: str, table: Table, tokens: list[str], words: list[str]) -> _Loaded:
    reaches_all = "natural" in words or any(
        word == "*" and before in _BEFORE_ALL_COLUMNS for before, word in pairwise(words)
    )
    named = {word.strip("'") for word in words}  # SQLite also takes result.'name'
    numbers = [n for n, title in enumerate(table.names) if reaches_all or title.lower() in named]
    numbers = numbers or [0]  # count(*) names no column, but needs the rows
    columns = [Column(table.names[n], compared_texts(table.names[n], tokens, words)) for n in numbers]
    batches = []
    for batch in table.batches(numbers):
        for column, cells in zip(columns, batch, strict=True):
            column.observe(cells)
        batches.append(marshal.dumps(batch, _MARSHAL_VERSION))
    return _Loaded(name, table, columns, batches)


def _settle(loaded: _Loaded, words: list[str]) -> list[str]:
    """Fixes how each column is read. Returns the notes on those that the query names."""
    notes = []
    for column in loaded.columns:
        about = list(column.settle(loaded.table.decimal_mark))
        if is_added(column, words) and column.examples and not column.is_numeric:
            reason = " ".join(about) or f"{quoted(column.name)} is text, such as {column.examples[0][:30]!r}."
            raise InvalidInput(f"{reason} Filter or clean it, and add up cast(... as real).")
        if column.name.lower() in words:
            notes += about
    return notes


def _statements(loaded: _Loaded) -> tuple[str, str]:
    """One that creates the table, and the start of one that inserts rows."""
    types = {column.name: column.sql_type for column in loaded.columns}
    declared = ", ".join(f"{_backquoted(name)} {types.get(name, 'text')}" for name in loaded.table.names)
    filled = ", ".join(map(_backquoted, types))
    return f"create table {loaded.name}({declared})", f"insert into {loaded.name}({filled}) values"


def _values(loaded: _Loaded) -> Iterator[list[list[Any]] | None]:
    """Each batch is let go of once the worker has it. None ends the table."""
    while loaded.batches:
        batch = marshal.loads(loaded.batches.pop(0))
        yield [column.values(cells) for column, cells in zip(loaded.columns, batch, strict=True)]
    yield None


def _run(job: dict[str, Any], batches: Iterable[list[list[Any]] | None]) -> dict[str, Any]:
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    try:
        worker = subprocess.Popen([sys.executable, "-I", "-S", _WORKER], **pipes)
    except OSError as error:
        raise LimitExceeded(f"sql cannot start its process here ({error.strerror}). Use json or pattern.") from None
    with contextlib.suppress(BrokenPipeError), worker:
        assert worker.stdin
        try:
            with contextlib.suppress(BrokenPipeError):  # it has stopped early, and says why
                for message in chain([job], batches):
                    _send(worker.stdin, message)
            output, _ = worker.communicate(timeout=_KILL_SECONDS)
        except subprocess.TimeoutExpired:
            output = marshal.dumps({"error": "interrupted"})
        finally:
            worker.kill()
    if not output:
        raise LimitExceeded("The query's process ended without an answer. Use json or pattern instead.")
    return dict(marshal.loads(output))


def _send(pipe: IO[bytes], value: Any) -> None:
    data = marshal.dumps(value, _MARSHAL_VERSION)
    pipe.write(len(data).to_bytes(8) + data)


def _explained(error: str, tables: dict[str, Table], tokens: list[str], room: int) -> Exception:
    if error == "interrupted":
        return LimitExceeded(f"The query takes over {MAX_SECONDS:g} s. Filter sooner, or join less.")
    if error == "out of memory" or "too big" in error:
        return LimitExceeded("The query needs too much memory. Name fewer columns, or join less.")
    if "not authorized" in error:
        return InvalidInput("sql can only read the table result.")
    if "user-defined function" in error:
        return InvalidInput("The pattern of regexp, or the escape of like, is not valid.")
    hint = ""
    if f'"{error.removeprefix("no such column: ")}"' in tokens:
        hint = " Text takes 'single quotes'."
    room -= 200  # for the error and the words around it
    if len(tables) > 1:
        hint += f" The tables are {_tables_listed(tables, room // 2)}."
    else:
        hint += f" The table is result, with columns {listed(tables[RESULT].names, room)}."
    return InvalidInput(f"SQLite: {error[:150].rstrip('.')}.{hint}")


def _lines(titles: list[str], rows: Iterable[list[Any]], room: int) -> list[str]:
    """The titles, and as many rows as fit, with tabs between cells. A first row that is too long is cut."""
    lines = [shortened("\t".join(map(_cell, titles)), room // 2)]
    room -= len(lines[0].encode()) + 1
    for row in rows:
        line = "\t".join(map(_cell, row))
        if len(line.encode()) >= room:
            if len(lines) == 1:
                cut = "… [row cut: select fewer columns, or use substr]"
                lines.append(fit(line.encode(), room - len(cut.encode()) - 1).decode() + cut)
            break
        lines.append(line)
        room -= len(line.encode()) + 1
    return lines


def _without_drift(value: Any) -> Any:
    """SQLite before 3.43 lets rounding errors pile up in a sum, so that 902.7 comes out as 902.699999999999."""
    if not isinstance(value, float):
        return value
    rounded = float(f"{value:.11g}")
    return rounded if math.isclose(rounded, value, rel_tol=1e-13) else value


def _cell(value: Any) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, float):
        return f"{value:.15g}"  # the digits after these are the noise of binary fractions
    return str(value).translate(_CELL_ESCAPES)
