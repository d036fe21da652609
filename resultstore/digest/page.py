"""The timeline's layout: lines in their order, equal ones joined, and a count of the calls that are left out."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from .entries import Step

_MOST_TOOLS_NAMED = 4


class _Line(NamedTuple):
    text: str
    step: Step | None = None
    """A step's number is written once equal lines are joined."""


class Page:
    """One gap runs on past the assistant's words. If it holds only looks, which change nothing, it also runs on past
    other steps. Any other call that is left out keeps its place among the steps that are shown."""

    def __init__(self) -> None:
        self._rows: list[_Line | list[Step]] = []
        self._gap_for_looks: list[Step] | None = None
        self._gap_for_any: list[Step] | None = None

    def add_message(self, text: str, *, is_assistants: bool) -> None:
        if not text:
            return
        self._rows.append(_Line(text))
        if not is_assistants:
            self._gap_for_looks = self._gap_for_any = None

    def add_step(self, text: str, step: Step) -> None:
        self._rows.append(_Line(text, step))
        if self._gap_for_any and any(other.effect != "looks" for other in self._gap_for_any):
            self._gap_for_looks = None
        self._gap_for_any = None

    def leave_out(self, step: Step) -> None:
        gap = self._gap_for_looks if step.effect == "looks" else self._gap_for_any
        if gap is None:
            gap = self._gap_for_looks = self._gap_for_any = []
            self._rows.append(gap)
        gap.append(step)

    def lines(self) -> Iterator[str]:
        lines = (row if isinstance(row, _Line) else _Line(_counted(row)) for row in self._rows)
        for text, group in groupby(lines, lambda line: line.text):
            alike = list(group)
            steps = [line.step for line in alike if line.step]
            if steps:
                yield f"{_numbers(steps)} {text}"
            else:
                yield from (line.text for line in alike)


def _counted(gap: list[Step]) -> str:
    named = Counter(step.tool or "other" for step in gap).most_common(_MOST_TOOLS_NAMED)
    counts = [f"{count} {tool}" for tool, count in named]
    others = len(gap) - sum(count for _, count in named)
    if others:
        counts.append(f"{others} more")
    return f"{_span(gap)} left out: {', '.join(counts)}"


def _numbers(steps: list[Step]) -> str:
    """Equal steps are counted. Steps that differ in what is cut are not equal, and each keeps its number."""
    if len(steps) == 1:
        return _span(steps)
    if len(set(map(_whole_text, steps))) == 1:
        return f"{_span(steps)} {len(steps)} times:"
    return f"{','.join(str(step.first.turn) for step in steps)} each:"


def _whole_text(step: Step) -> tuple[str, ...]:
    return tuple(entry.note.text for entry in (step.first, *step.results))


def _span(steps: list[Step]) -> str:
    first, last = steps[0].first.turn, steps[-1].first.turn
    return str(first) if first == last else f"{first}-{last}"
