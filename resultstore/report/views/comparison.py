"""Replays in words and tables."""

from collections.abc import Sequence
from pathlib import PurePath

from ...text import count
from ..billing import Rates, Score, total
from ..replay import Replay
from .tables import Row, Table, printable

_WORTHWHILE = 0.03  # a smaller saving is within the error of the token estimates
_MEASURES = {
    "cost": "Cost",
    "cost_with_lookups": "Cost with look-ups",
    "notes_cost": "Of the cost, notes",
    "peak_tokens": "Peak context",
    "compactions": "Compactions",
    "cold_requests": "Requests on a cold cache",
    "blind_requests": "Blind requests",
    "over_window": "Requests that do not fit",
}


def totals(replays: Sequence[Replay]) -> tuple[Score, Score]:
    without = total([replay.without_resultstore for replay in replays])
    managed = total([replay.with_resultstore for replay in replays])
    return without, managed


def saving(without: Score, managed: Score) -> float:
    if not without.cost_with_lookups:
        return 0.0
    return 1 - managed.cost_with_lookups / without.cost_with_lookups


def verdict(without: Score, managed: Score) -> str:
    saved = saving(without, managed)
    rescued = without.over_window - managed.over_window
    change = _change(saved)
    if rescued > 0:
        return f"With resultstore this would cost {change}, and {count(rescued, 'more request')} would fit the window."
    if saved >= _WORTHWHILE:
        return f"With resultstore this would cost {change}."
    return f"resultstore would not help here: this would cost {change}."


def _change(saved: float) -> str:
    if abs(saved) < 0.01:
        return "about the same"
    direction = "less" if saved > 0 else "more"
    return f"about {abs(saved):.0%} {direction}"


def comparison_tables(replays: Sequence[Replay], rates: Rates) -> list[Table]:
    summary = _summary(replays, rates)
    if len(replays) == 1:
        return [summary]
    rows = [_file_row(replay) for replay in replays]
    return [Table("Cost with look-ups", rows, columns=["without", "with", "change"]), summary]


def _summary(replays: Sequence[Replay], rates: Rates) -> Table:
    without, managed = totals(replays)
    rows = []
    for field, label in _MEASURES.items():
        cells = [f"{getattr(score, field):,}" for score in (without, managed)]
        rows.append(Row(label, cells))
    requests = count(len(managed.requests), "request")
    transcripts = count(len(replays), "transcript")
    notes = [
        "These are estimates: the agent's actions are fixed, and the cache expires only where the log has times. "
        f"Cost is in plain input tokens, with cache reads at {rates.cache_read:g} and writes at {rates.cache_write:g}.",
        "A request is blind if its reply reuses an identifier or a line that is no longer in the context. "
        "Each is charged one look-up.",
    ]
    return Table(f"{requests} in {transcripts}, window {_windows(replays)}", rows, notes, ["without", "with"])


def _windows(replays: Sequence[Replay]) -> str:
    windows = {replay.window for replay in replays}
    if len(windows) == 1:
        return f"{min(windows):,}"
    return f"{min(windows):,} to {max(windows):,}"


def _file_row(replay: Replay) -> Row:
    name = printable(PurePath(replay.name).name, 48)
    without = replay.without_resultstore
    managed = replay.with_resultstore
    change = -saving(without, managed)
    return Row(name, [f"{without.cost_with_lookups:,}", f"{managed.cost_with_lookups:,}", f"{change:+.0%}"])
