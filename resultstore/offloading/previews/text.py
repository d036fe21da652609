"""Previews of what is read by lines: logs, tables, JSON Lines, diffs, code and prose."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator

from ...errors import InvalidInput
from ...storage import Blob
from ...tables.delimited import delimited_table
from ...tables.records import is_json_lines, json_lines_table
from ...tables.rows import Span
from ...tables.table import Table
from .columns import columns_line, with_columns
from .excerpt import Line, Preview, excerpt, line_around, numbered, size, spread
from .failures import context, find_failures

# Group 1 is longer for a deeper level. Each pattern starts at the newline before its line, which is quick to find.
_OUTLINES = {
    "diff": re.compile(rb"\n()(?:diff --git |--- [^\n]{1,300}\n\+\+\+ (?!b/))"),
    "code": re.compile(
        rb"\n([ \t]{0,4})(?:(?:export|default|pub|async|static|abstract|final) ){0,3}"
        rb"(?:def|class|fn|func|function|impl|struct|enum|trait|interface|public|private|CREATE) "
        rb"[\w(][^\n]{0,200}[:({,]"
    ),
    "Markdown": re.compile(rb"\n\r?\n(#{1,4}) \S"),
}
_SAMPLE_LINES = 100
_OUTLINE_WINDOWS, _OUTLINE_BYTES = 8, 2**17


def text_preview(blob: Blob, head: bytes, room: int) -> Preview:
    failures = find_failures(blob)
    samples = numbered(blob, (1 + blob.lines * n // 5 for n in (2, 3, 1, 4)))
    pattern, focus = "regex", blob.lines // 2
    picks: Iterator[Line]
    kind, table = _table_kind(blob, head)
    columns = columns_line(table, room)
    if kind == "JSON Lines" and failures.sure:
        focus = blob.line_at(failures.sure[0].offset)
        picks, ends = itertools.chain(failures.sure[:6], context(blob, failures.sure[:1]), samples), (0.2, 0.15)
    elif kind:
        picks, ends = itertools.chain(failures.sure[:4], samples), (0.4, 0.15)
    elif kind := _outline_kind(head):
        picks, ends = itertools.chain(failures.sure[:2], _outline(blob, _OUTLINES[kind])), (0.35, 0.1)
    elif failures.sure:
        kind, pattern = "log", "|".join(failures.words[:3]) or pattern
        focus = blob.line_at(failures.sure[0].offset)
        sure, likely = failures.sure, failures.likely
        picks, ends = itertools.chain(sure[:6], context(blob, sure[:3]), sure[6:], likely[:3]), (0.12, 0.23)
    else:
        kind, picks, ends = "text", itertools.chain(failures.likely[:6], samples), (0.35, 0.25)
    page = f'lines="{max(1, focus - 10)}-{min(blob.lines, focus + 50)}"' if blob.lines > 10 else "offset=0"
    text = excerpt(blob, head, room - size(columns), picks, ends=ends)
    return with_columns(Preview(kind, text, f'{page} or pattern="{pattern}"'), columns)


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


def _outline_kind(head: bytes) -> str:
    levels = {kind: pattern.findall(b"\n\n" + head) for kind, pattern in _OUTLINES.items()}
    if levels["diff"] and head.startswith((b"diff ", b"commit ", b"From ", b"--- ")):
        return "diff"
    if b"" not in levels["code"]:  # a traceback quotes functions too, but indented
        levels["code"] = []
    kind = max(levels, key=lambda kind: len(levels[kind]))
    return kind if len(levels[kind]) >= 3 else ""


def _outline(blob: Blob, heading: re.Pattern[bytes]) -> Iterator[Line]:
    """Level by level. Of a very large text, only evenly spaced windows are looked at."""
    levels = defaultdict(list)
    for base in range(0, blob.size, max(_OUTLINE_BYTES, blob.size // _OUTLINE_WINDOWS)):
        for match in heading.finditer(blob.read(base, base + _OUTLINE_BYTES)):
            levels[len(match[1])].append(base + match.end(1))
    return (line_around(blob, offset) for level in sorted(levels) for offset in spread(levels[level]))
