"""One HTML page that needs nothing else. It has no script, and all text goes through `escape`."""

from collections.abc import Mapping, Sequence
from html import escape
from importlib.resources import files
from pathlib import PurePath

from ...text import count
from ..billing import Rates
from ..figures import Finding, Report, Request
from ..replay import Replay
from .chart import chart
from .comparison import comparison_tables, saving, totals, verdict
from .tables import Row, Table, budget_tables, detail_tables, idle_table, parts_table, printable

_LEGEND = {
    "context": "context",
    "uncached": "not read from the cache",
    "without": "without resultstore",
    "with": "with resultstore",
    "compaction": "compaction",
}


def report_page(report: Report, name: str, notes: Sequence[str] = ()) -> str:
    cards = []
    if len(report.requests) > 1:
        cards.append(_chart("Context size per request", {"context": report.requests}, report.window))
    cards.append(_parts_card(report))
    cards.append(_card("Health", _findings(report.findings)))
    cards += map(_table, budget_tables(report))
    cards += map(_table, detail_tables(report))
    subtitle = " ".join([_short(name), *notes])
    return _page("Where the context goes", subtitle, _report_figures(report), cards)


def _report_figures(report: Report) -> dict[str, str]:
    """By their labels."""
    share = report.total_tokens / report.window
    compactions = sum(request.compacted for request in report.requests)
    figures = {
        f"tokens, {share:.0%} of the window": f"{report.total_tokens:,}",
        "tokens of fixed prefix": f"{report.idle.prefix_tokens:,}",
        f"requests, {count(compactions, 'compaction')}": f"{len(report.requests):,}",
    }
    if report.cache_hit_rate is not None:
        figures["cache hit rate"] = f"{report.cache_hit_rate:.1%}"
    return figures


def _parts_card(report: Report) -> str:
    parts = parts_table(report)
    notes = [*parts.notes, *idle_table(report).notes]
    return _table(Table("Tokens by kind", parts.rows, notes))


def replay_page(replays: Sequence[Replay], rates: Rates) -> str:
    without, managed = totals(replays)
    change = -saving(without, managed)
    figures = {
        "estimated cost, with look-ups": f"{change:+.0%}",
        f"peak context, from {without.peak_tokens:,}": f"{managed.peak_tokens:,}",
        f"compactions, from {without.compactions:,}": f"{managed.compactions:,}",
        f"blind requests of {len(managed.requests):,}": f"{managed.blind_requests:,}",
    }
    charts = [_replay_chart(replay) for replay in replays]
    tables = [_table(table) for table in comparison_tables(replays, rates)]
    cards = charts + tables if len(replays) == 1 else tables + charts
    return _page("With and without resultstore", verdict(without, managed), figures, cards)


def _replay_chart(replay: Replay) -> str:
    series = {
        "without": replay.without_resultstore.requests,
        "with": replay.with_resultstore.requests,
    }
    return _chart(_short(replay.name), series, replay.window)


def _findings(findings: Sequence[Finding]) -> str:
    if not findings:
        return _notes(["Nothing found."])
    return _tag("ul", *map(_finding, findings))


def _finding(finding: Finding) -> str:
    size = f"<b>{finding.tokens:,}<small>tokens</small></b>"
    words = _tag("div", escape(finding.problem), _notes([finding.advice]))
    return _tag("li", size, words)


def _short(name: str) -> str:
    return printable(PurePath(name).name, 80)


def _page(title: str, subtitle: str, figures: Mapping[str, str], cards: Sequence[str]) -> str:
    tiles = ""
    for label, value in figures.items():
        tiles += _tag("div", _text("b", value), escape(label))
    style = files(__package__).joinpath("page.css").read_text()
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{escape(title)}</title>
<style>{style}</style>
<header><h1>{escape(title)}</h1>{_notes([subtitle])}</header>
<div class="figures">{tiles}</div>
<main>{"".join(cards)}</main>
</html>
"""


def _card(title: str, body: str, style: str = "") -> str:
    return f'<section class="{style}"><h2>{escape(title)}</h2>{body}</section>\n'


def _notes(notes: Sequence[str]) -> str:
    return "".join(_text("p", note) for note in notes)


def _chart(title: str, series: Mapping[str, Sequence[Request]], window: int) -> str:
    svg = chart(series, window)
    legend = ""
    for key, label in _LEGEND.items():
        if f'class="{key}"' in svg:
            legend += f'<span class="{key}">{label}</span>'
    return _card(title, f'<div class="legend">{legend}</div>{svg}', "wide")


def _table(table: Table) -> str:
    rows = [_row(row) for row in table.rows]
    if table.columns:
        headings = [_text("th", name) for name in ("", *table.columns)]
        rows.insert(0, _tag("tr", *headings))
    return _card(table.title, _tag("table", *rows) + _notes(table.notes))


def _row(row: Row) -> str:
    cells = [_text("td", cell) for cell in (row.label, *row.cells)]
    if row.bar is not None:
        cells.append(f'<td class="bar {row.key}"><i style="width:{row.bar:.1%}"></i></td>')
    return _tag("tr", *cells)


def _text(tag: str, text: str) -> str:
    return _tag(tag, escape(text))


def _tag(tag: str, *markup: str) -> str:
    return f"<{tag}>{''.join(markup)}</{tag}>"
