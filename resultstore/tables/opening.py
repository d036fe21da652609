"""Which tables a stored result holds."""

from collections.abc import Sequence

from ..errors import InvalidInput, LimitExceeded
from ..storage import Blob
from .delimited import Delimited
from .documents import document_table
from .jsonlines import is_json_lines, json_lines_table
from .records import looks_like_json
from .sections import delimited_tables
from .table import ALL_ROWS, RESULT, Table

LARGEST_TABLE = 128 << 20  # JSON is held in memory while it is read

_HEAD_BYTES = 1 << 20  # holds the first records of JSON Lines, however large


def open_tables(blob: Blob) -> dict[str, Table]:
    """By their names in a query: result, result2 and so on."""
    if blob.size > LARGEST_TABLE:
        raise LimitExceeded(f"sql reads up to {LARGEST_TABLE >> 20} MiB. Use pattern instead.")
    tables = [table for table in _tables_in(blob) if table and table.names]
    if not tables:
        raise InvalidInput(
            "sql needs CSV, TSV, JSON Lines or valid JSON with a list in it. Use json, pattern or lines instead."
        )
    later = {f"{RESULT}{number}": table for number, table in enumerate(tables[1:], 2)}
    return {RESULT: tables[0], **later}


def other_readings(tables: dict[str, Table]) -> dict[str, Table]:
    """For whoever knows better which rows are data."""
    return {
        name.replace(RESULT, ALL_ROWS): table.with_all_rows()
        for name, table in tables.items()
        if isinstance(table, Delimited)
    }


def _tables_in(blob: Blob) -> Sequence[Table | None]:
    head = blob.read(0, _HEAD_BYTES)
    if is_json_lines(head):
        return [json_lines_table(blob.chunks)]
    if looks_like_json(head):
        return [document_table(blob)]
    return delimited_tables(blob)
