"""Previews of what is read by lines: logs, tables, JSON Lines, diffs, code and prose."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from ...errors import InvalidInput
from ...storage import Blob
from ...tables.delimited import Delimited, delimited_table
from ...tables.jsonlines import is_json_lines, json_lines_table
from ...tables.rows import Span
from ...tables.table import Table
from .columns import columns_line, with_columns
from .common import Preview, page_from, size
from .excerpt import Shares, excerpt
from .failures import Failures, Suspect, context, find_failures, is_reported
from .lines import Line, lines_at
from .outline import outline, outline_kind

_SAMPLE_LINES = 100  # of JSON Lines, for its columns
_FAILURES_OF_A_LOG = 3  # with so many it is a log, however much code or how many headings it quotes
_FIRST_FAILURES = 6  # that go before any other line from the middle
_FAILURES_IN_A_TABLE = 4
_FAILURES_WITH_CONTEXT = 3
_LIKELY_IN_A_LOG = 3  # lines that may be failures, after all the sure ones
_WORDS_IN_A_PATTERN = 3
_SAMPLED_FIFTHS = (2, 3, 1, 4)  # of the way through the text; those furthest from its ends come first

# The page that the stub suggests, around the line of interest.
_LINES_BEFORE = 10
_LINES_AFTER = 50


class _Plan(NamedTuple):
    kind: str
    picks: Iterator[Line]
    """Lines from the middle, best first."""
    shares: Shares
    failure: Line | None = None
    """Where to read on."""
    pattern: str = "regex"
    table: Table | None = None
    """Whose columns are listed."""


def text_preview(blob: Blob, head: bytes, room: int, suspects: list[Suspect] | None) -> Preview:
    plan = _plan(blob, head, find_failures(blob, suspects))
    columns = columns_line(plan.table, room)
    text = excerpt(blob, head, room - size(columns), plan.picks, plan.shares)
    focus = blob.line_at(plan.failure.offset) if plan.failure else blob.lines // 2
    page = page_from(blob, max(1, focus - _LINES_BEFORE), focus + _LINES_AFTER)
    arguments = f'{page} or pattern="{plan.pattern}"'
    return with_columns(Preview(plan.kind, text, arguments), columns)


def _plan(blob: Blob, head: bytes, failures: Failures) -> _Plan:
    if is_json_lines(head):
        return _json_lines_plan(blob, head, failures)
    table = delimited_table(Span.whole(blob))
    if table and table.is_surely_a_table:
        return _table_plan(blob, _table_kind(blob, table), table, failures)
    return _text_plan(blob, head, failures)


def _json_lines_plan(blob: Blob, head: bytes, failures: Failures) -> _Plan:
    table = _json_lines_sample(head)
    sure = failures.sure
    if not sure:
        return _table_plan(blob, "JSON Lines", table, failures)
    picks = chain(sure[:_FIRST_FAILURES], context(blob, sure[:1]), _samples(blob))
    return _Plan("JSON Lines", picks, Shares(start=0.2, end=0.15), failure=sure[0], table=table)


def _table_plan(blob: Blob, kind: str, table: Table | None, failures: Failures) -> _Plan:
    picks = chain(failures.sure[:_FAILURES_IN_A_TABLE], _samples(blob))
    return _Plan(kind, picks, Shares(start=0.4, end=0.15), table=table)


def _text_plan(blob: Blob, head: bytes, failures: Failures) -> _Plan:
    kind = outline_kind(head)
    reported = list(filter(is_reported, failures.sure))
    if kind and len(reported) < _FAILURES_OF_A_LOG:
        picks = chain(reported, outline(blob, kind))
        start = 0.2 if kind == "code" else 0.35  # a source file opens with its licence and imports
        return _Plan(kind, picks, Shares(start, end=0.1))
    if failures.sure:
        return _log_plan(blob, failures)
    picks = chain(failures.likely[:_FIRST_FAILURES], _samples(blob))
    return _Plan("text", picks, Shares(start=0.35, end=0.25))


def _log_plan(blob: Blob, failures: Failures) -> _Plan:
    sure = failures.sure
    picks = chain(
        sure[:_FIRST_FAILURES],
        context(blob, sure[:_FAILURES_WITH_CONTEXT]),
        sure[_FIRST_FAILURES:],
        failures.likely[:_LIKELY_IN_A_LOG],
    )
    shares = Shares(start=0.12, end=0.23)  # a log's verdict is at its end
    pattern = "|".join(failures.words[:_WORDS_IN_A_PATTERN])
    return _Plan("log", picks, shares, failure=sure[0], pattern=pattern or "regex")


def _samples(blob: Blob) -> Iterator[Line]:
    numbers = [1 + blob.lines * fifth // 5 for fifth in _SAMPLED_FIFTHS]
    return lines_at(blob, numbers)


def _json_lines_sample(head: bytes) -> Table | None:
    *whole_lines, _ = head.split(b"\n", _SAMPLE_LINES)
    sample = b"\n".join(whole_lines)
    try:
        return json_lines_table(lambda: [sample])
    except InvalidInput:
        return None


def _table_kind(blob: Blob, table: Delimited) -> str:
    # Only the start is parsed, so rows are counted as lines, and only where the start has a row on each.
    rows = f"{blob.lines - 1:,} rows of " if table.has_row_per_line else ""
    return f"{table.format} table, {rows}{len(table.names)} columns"
