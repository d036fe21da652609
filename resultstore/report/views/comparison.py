"""Replays in words and tables."""

from collections.abc import Sequence
from pathlib import PurePath

from ...text import count
from ..replay import Rates, Replay, Score, total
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
    return total([each.without_resultstore for each in replays]), total([each.with_resultstore for each in replays])


def saving(without: Score, managed: Score) -> float:
    return 1 - managed.cost_with_lookups / without.cost_with_lookups if without.cost_with_lookups else 0.0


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
    without, managed = totals(replays)
    rows = [
        Row(label, [f"{getattr(without, field):,}", f"{getattr(managed, field):,}"])
        for field, label in _MEASURES.items()
    ]
    sizes = [each.window for each in replays]
    windows = " to ".join(f"{window:,}" for window in sorted({min(sizes), max(sizes)}))
    title = f"{count(len(managed.requests), 'request')} in {count(len(replays), 'transcript')}, window {windows}"
    notes = [
        "These are estimates: the agent's actions are fixed, and the cache expires only where the log has times. "
        "Cost is in plain input "
        f"tokens, with cache reads at {rates.cache_read:g} and writes at {rates.cache_write:g}.",
        "A request is blind if its reply reuses an identifier or a line that is no longer in the context. "
        "Each is charged one look-up.",
    ]
    summary = Table(title, rows, notes, ["without", "with"])
    files = Table("Cost with look-ups", [_file_row(each) for each in replays], (), ["without", "with", "change"])
    return [files, summary] if len(replays) > 1 else [summary]


def _file_row(replay: Replay) -> Row:
    scores = replay.without_resultstore, replay.with_resultstore
    costs = [f"{score.cost_with_lookups:,}" for score in scores]
    return Row(printable(PurePath(replay.name).name, 48), [*costs, f"{-saving(*scores):+.0%}"])
