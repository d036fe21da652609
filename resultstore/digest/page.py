"""The timeline's layout: lines in their order, equal ones joined, and a count of the calls that are left out."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from .entries import Step

_MOST_TOOLS_NAMED = 4  # in one gap; they make up most of any, and more would fill a second line


class _Line(NamedTuple):
    text: str
    step: Step | None = None
    """A step's number is written once equal lines are joined."""


class Page:
    """Gaps are few, since each costs a line. One runs on past the assistant's words. If it holds only looks, which
    change nothing, it also runs on past steps. It stands where it ends, so that nothing older passes for the last word.
    """

    def __init__(self) -> None:
        self._lines: list[_Line] = []
        self._gap: list[Step] = []
        self._gap_end = 0
        """How many lines came before its last step."""
        self._gap_may_act = False
        self._gap_passed_a_step = False

    def add_message(self, text: str, *, is_assistants: bool) -> None:
        if not text:
            return
        if not is_assistants:
            self._close_gap()
        self._lines.append(_Line(text))

    def add_step(self, text: str, step: Step) -> None:
        if self._gap_may_act:
            self._close_gap()
        self._gap_passed_a_step = bool(self._gap)
        self._lines.append(_Line(text, step))

    def leave_out(self, step: Step) -> None:
        if step.effect != "looks":
            if self._gap_passed_a_step:
                self._close_gap()
            self._gap_may_act = True
        self._gap.append(step)
        self._gap_end = len(self._lines)

    def _close_gap(self) -> None:
        if self._gap:
            self._lines.insert(self._gap_end, _Line(_counted(self._gap)))
        self._gap = []
        self._gap_may_act = self._gap_passed_a_step = False

    def lines(self) -> Iterator[str]:
        self._close_gap()
        for text, group in groupby(self._lines, lambda line: line.text):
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
    """Steps that read the same are counted. Those that differ in what is cut are not called equal."""
    if len(steps) == 1:
        return _span(steps)
    versions = {_whole_text(step) for step in steps}
    noun = "times" if len(versions) == 1 else "different calls"
    return f"{_span(steps)} {len(steps)} {noun}:"


def _whole_text(step: Step) -> tuple[str, ...]:
    return tuple(entry.note.text for entry in (step.first, *step.results))


def _span(steps: list[Step]) -> str:
    first, last = steps[0].first.turn, steps[-1].first.turn
    return str(first) if first == last else f"{first}-{last}"
