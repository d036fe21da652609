"""A report as titled tables of words and figures, which the text and the HTML view both draw."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ...text import count

if TYPE_CHECKING:
    from ..figures import Allowance, Item, Report, ToolUse

KINDS = {
    "system": "System prompt",
    "tool_schemas": "Tool schemas",
    "user": "User",
    "assistant": "Assistant",
    "reasoning": "Reasoning",
    "tool_calls": "Tool calls",
    "tool_results": "Tool results",
    "local_commands": "Local command output",
    "media": "Media",
    "remainder": "Remainder",
}
BAR = "█"
# In characters, so that a table fits a terminal of 100.
_BAR_WIDTH = 24
_LONGEST_TOOL_NAME = 40
_WIDTH = 96


class Row(NamedTuple):
    label: str
    cells: Sequence[str]
    bar: float | None = None
    """From 0 to 1."""
    key: str = ""
    """The CSS class that colours its bar."""


class Table(NamedTuple):
    title: str
    rows: Sequence[Row] = ()
    notes: Sequence[str] = ()
    columns: Sequence[str] = ()


def printable(text: str, length: int = 60) -> str:
    """One short line that cannot steer a terminal. A long one loses its middle."""
    if len(text) > length:
        head = length // 3  # the end of a path or a command says more than its start
        tail = length - head - len("...")
        text = f"{text[:head]}...{text[-tail:]}"
    return "".join(char if char.isprintable() else "?" for char in " ".join(text.split()))


def report_tables(report: "Report", detail: bool) -> list[Table]:
    tables = [parts_table(report), idle_table(report), *budget_tables(report), _health_table(report)]
    if detail:
        tables += detail_tables(report)
    return tables


def _health_table(report: "Report") -> Table:
    notes = [f"{found.tokens:,} tokens: {found.problem} {found.advice}" for found in report.findings]
    return Table("Health", notes=notes or ["Nothing found."])


def parts_table(report: "Report") -> Table:
    rows = []
    for kind, tokens in report.parts.items():
        if tokens:
            share = tokens / (report.total_tokens or 1)
            rows.append(Row(KINDS[kind], [f"{tokens:,}", f"{share:.1%}"], share, kind))

    notes = [_origin_of_total(report)]
    if report.cache_hit_rate is not None:
        requests = count(len(report.requests), "request")
        notes.append(f"Cache hit rate: {report.cache_hit_rate:.1%} over {requests}.")

    used = report.total_tokens / report.window
    title = f"Context: {report.total_tokens:,} tokens, {used:.0%} of a {report.window:,} window"
    return Table(title, rows, notes)


def _origin_of_total(report: "Report") -> str:
    if not report.from_provider:
        return "Counted without a figure from the provider."
    note = (
        "The total is the provider's figure for the last request; the parts are estimates. "
        "The remainder is what the log does not record, plus any error in the estimates."
    )
    if report.tokens_since:
        note += f" About {report.tokens_since:,} tokens came after that request."
    return note


def idle_table(report: "Report") -> Table:
    idle = report.idle
    if not idle.prefix_tokens:
        return Table("Idle cost", notes=["No system prompt or tool schemas are recorded."])
    share = idle.prefix_tokens / (idle.prefix_tokens + idle.question_tokens)
    note = f"A one-question request pays {idle.prefix_tokens:,} tokens for the fixed prefix, {share:.1%} of its input."
    if idle.unlogged_tokens:
        note += f" Of these, {idle.unlogged_tokens:,} are inferred from the first request's usage."
    if idle.outgrown_after is not None:
        note += f" The conversation outgrows it after about {count(idle.outgrown_after, 'turn')}."
    return Table("Idle cost", notes=[note])


def budget_tables(report: "Report") -> list[Table]:
    if not report.budget:
        return []
    rows = [_budget_row(allowance) for allowance in report.budget]
    return [Table("Budget", rows, columns=["used", "limit", ""])]


def _budget_row(allowance: "Allowance") -> Row:
    used = allowance.used
    limit = allowance.limit
    remark = "over" if used > limit else ""
    share = used / (limit or 1)
    return Row(allowance.name, [f"{used:,}", f"{limit:,}", remark], min(share, 1))


def detail_tables(report: "Report") -> list[Table]:
    most = _most_tokens(report.tools)
    tools = [_tool_row(tool, most) for tool in report.tools]
    tables = [
        Table("Tools", tools, columns=["calls", "schema", "arguments", "results"]),
        Table("System prompt", _ranked(report.system_sections, "system")),
        Table("Largest results", _ranked(report.largest_results, "tool_results")),
    ]
    return [table for table in tables if table.rows]


def _tool_row(tool: "ToolUse", most: int) -> Row:
    figures = tool.calls, tool.schema_tokens, tool.call_tokens, tool.result_tokens
    cells = [f"{figure:,}" for figure in figures]
    return Row(printable(tool.name, _LONGEST_TOOL_NAME), cells, tool.tokens / most, "tool_calls")


def _ranked(items: "list[Item]", key: str) -> list[Row]:
    most = _most_tokens(items)
    return [Row(item.name, [f"{item.tokens:,}"], item.tokens / most, key) for item in items]


def _most_tokens(items: "Sequence[Item | ToolUse]") -> int:
    """What a full bar stands for."""
    return max([1, *(item.tokens for item in items)])


def as_text(tables: Sequence[Table]) -> str:
    blocks = []
    for table in tables:
        lines = [table.title, *_grid_lines(table), *_note_lines(table)]
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks)


def aligned(rows: Sequence[Sequence[str]]) -> list[list[str]]:
    """The first column to the left, and the others to the right."""
    columns = zip(*rows, strict=True)
    widths = [max(map(len, column)) for column in columns]
    return [[label.ljust(widths[0]), *map(str.rjust, cells, widths[1:])] for label, *cells in rows]


def _grid_lines(table: Table) -> Iterator[str]:
    rows = list(table.rows)
    if table.columns:
        rows.insert(0, Row("", table.columns))
    grid = aligned([[row.label, *row.cells] for row in rows])
    for row, cells in zip(rows, grid, strict=True):
        bar = BAR * round((row.bar or 0) * _BAR_WIDTH)
        yield "  ".join(["", *cells, bar]).rstrip()


def _note_lines(table: Table) -> Iterator[str]:
    hanging = "    " if len(table.notes) > 1 else "  "
    for note in table.notes:
        yield textwrap.fill(note, _WIDTH, initial_indent="  ", subsequent_indent=hanging)
