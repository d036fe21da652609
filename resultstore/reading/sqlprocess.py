"""Starts `sqlworker` for one query, feeds it the tables, and takes its answer."""

import contextlib
import marshal
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any, NamedTuple

import msgspec

from ..errors import LimitExceeded

MARSHAL_VERSION = 2  # later ones look for repeated objects, which takes longer than writing them
INTERRUPTED = "interrupted"  # SQLite's error for a query that has run out of time

_KILL_SECONDS = 20  # of elapsed time, for a worker that cannot stop by itself
_SIZE_BYTES = 8  # each value is preceded by its size, as `sqlworker.receive` expects
_WORKER = Path(__file__).with_name("sqlworker.py")

Batch = list[list[Any]]
"""Some rows of a table, as one list of values for each column."""


class TableSource(NamedTuple):
    create: str
    insert: str
    """The start of a statement, to which the worker adds the rows."""
    batches: Iterable[Batch]


class Outcome(msgspec.Struct):
    titles: list[str]
    rows: list[list[Any]]
    """From the first that was asked for, at least as many as fit on the page."""
    count: int
    """Of all rows of the answer."""
    is_counted: bool
    """False if the answer has more rows than `count`."""
    table_rows: list[int]
    """How many rows each table has."""


class QueryFailed(Exception):
    """Its message is the worker's, which is mostly SQLite's own."""


def run_query(sql: str, tables: list[TableSource], *, skip: int, room: int, seconds: float) -> Outcome:
    statements = [(table.create, table.insert) for table in tables]
    job = {"sql": sql, "skip": skip, "room": room, "seconds": seconds, "tables": statements}
    output = _output_of_worker(job, tables)
    if not output:
        raise LimitExceeded("The query's process ended without an answer. Use json or pattern instead.")
    fields = marshal.loads(output)
    if "error" in fields:
        raise QueryFailed(fields["error"])
    return Outcome(**fields)


def _output_of_worker(job: dict[str, Any], tables: list[TableSource]) -> bytes:
    worker = _start_worker()
    with contextlib.suppress(BrokenPipeError), worker:
        assert worker.stdin
        try:
            _feed(worker.stdin, job, tables)
            output, _ = worker.communicate(timeout=_KILL_SECONDS)
        except subprocess.TimeoutExpired:
            output = marshal.dumps({"error": INTERRUPTED})
        finally:
            worker.kill()
    return output


def _start_worker() -> "subprocess.Popen[bytes]":
    command = [sys.executable, "-I", "-S", str(_WORKER)]
    try:
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    except OSError as error:
        raise LimitExceeded(f"sql cannot start its process here ({error.strerror}). Use json or pattern.") from None


def _feed(pipe: IO[bytes], job: dict[str, Any], tables: list[TableSource]) -> None:
    with contextlib.suppress(BrokenPipeError):  # it has stopped early, and says why
        _send(pipe, job)
        for table in tables:
            for batch in table.batches:
                _send(pipe, batch)
            _send(pipe, None)  # ends the table


def _send(pipe: IO[bytes], value: Any) -> None:
    data = marshal.dumps(value, MARSHAL_VERSION)
    pipe.write(len(data).to_bytes(_SIZE_BYTES) + data)
