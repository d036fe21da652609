"""Previews of what is read by lines: logs, tables, JSON Lines, diffs, code and prose."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from ...errors import InvalidInput
from ...storage import Blob
from ...tables.delimited import delimited_table
from ...tables.jsonlines import is_json_lines, json_lines_table
from ...tables.rows import Span
from ...tables.table import Table
from .columns import columns_line, with_columns
from .excerpt import Line, Preview, excerpt, numbered, page_from, size
from .failures import Failures, Suspect, context, find_failures, is_reported
from .outline import outline, outline_kind

_SAMPLE_LINES = 100  # of JSON Lines, for its columns
_FAILURES_OF_A_LOG = 3  # with so many it is a log, however much code or how many headings it quotes


class _Plan(NamedTuple):
    kind: str
    picks: Iterator[Line]
    """Lines from the middle, best first."""
    ends: tuple[float, float]
    """The shares of the room that the start and the end keep. A log's verdict is at its end."""
    failure: Line | None = None
    """Where to read on."""
    pattern: str = "regex"


def text_preview(blob: Blob, head: bytes, room: int, suspects: list[Suspect] | None) -> Preview:
    table_kind, table = _table_kind(blob, head)
    columns = columns_line(table, room)
    plan = _plan(blob, head, table_kind, find_failures(blob, suspects))
    text = excerpt(blob, head, room - size(columns), plan.picks, ends=plan.ends)
    focus = blob.line_at(plan.failure.offset) if plan.failure else blob.lines // 2
    arguments = f'{page_from(blob, max(1, focus - 10), focus + 50)} or pattern="{plan.pattern}"'
    return with_columns(Preview(plan.kind, text, arguments), columns)


def _plan(blob: Blob, head: bytes, table_kind: str, failures: Failures) -> _Plan:
    sure, likely, words = failures
    samples = numbered(blob, (1 + blob.lines * fifth // 5 for fifth in (2, 3, 1, 4)))
    if table_kind == "JSON Lines" and sure:
        return _Plan(table_kind, chain(sure[:6], context(blob, sure[:1]), samples), (0.2, 0.15), sure[0])
    if table_kind:
        return _Plan(table_kind, chain(sure[:4], samples), (0.4, 0.15))
    kind = outline_kind(head)
    reported = list(filter(is_reported, sure))
    if kind and len(reported) < _FAILURES_OF_A_LOG:
        start = 0.2 if kind == "code" else 0.35  # a source file opens with its licence and imports
        return _Plan(kind, chain(reported, outline(blob, kind)), (start, 0.1))
    if sure:
        picks = chain(sure[:6], context(blob, sure[:3]), sure[6:], likely[:3])
        return _Plan("log", picks, (0.12, 0.23), sure[0], "|".join(words[:3]) or "regex")
    return _Plan("text", chain(likely[:6], samples), (0.35, 0.25))


def _table_kind(blob: Blob, head: bytes) -> tuple[str, Table | None]:
    if is_json_lines(head):
        first_lines = b"\n".join(head.split(b"\n", _SAMPLE_LINES)[:-1])
        try:
            return "JSON Lines", json_lines_table(lambda: [first_lines])
        except InvalidInput:
            return "JSON Lines", None
    table = delimited_table(Span.whole(blob))
    if table is None or not table.is_surely_a_table:
        return "", None
    # Only the start is parsed, so rows are counted as lines, and only where the start has a row on each.
    count = f"{blob.lines - 1:,} rows of " if table.has_row_per_line else ""
    return f"{table.format} table, {count}{len(table.names)} columns", table
