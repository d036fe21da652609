"""The lines that a tool wraps around most of its results, such as timings and an exit code of 0."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from .passage import Passage, ends
from .words import BOOKKEEPING, NOTHING_TO_REPORT, TROUBLE_CODE

_EDGE = 7  # units at each end of a result; no envelope that we have seen is deeper
_FEWEST_RESULTS = 3  # before which nothing can be called usual
_PAYLOAD_TO_ENVELOPE = 3  # in characters. Below this, lines from a template are what the tool has to say
_AMOUNT = re.compile(r"\d[.,]\d\d\b|[$€£¥%]")
_SURE_BOOKKEEPING = 2  # lines; a single timing beside little else may be what was measured
_RESULTS_PER_STATUS = 10  # a line that takes a new value more often than this is a measurement, not a status


class Envelope(NamedTuple):
    empty: set[int]
    """Usual units that say nothing: a bare label, or a field that is none or zero."""
    varying: set[int]
    """Bookkeeping that holds another figure each time, such as a timing."""
    other: set[int]
    """Other usual units. They may be the outcome, as a balance is, or when every payment is declined."""
    unusual: set[int]
    """Units that depart from their usual value, and any code of trouble, however often it comes."""


class ToolHabits:
    """What one tool's results have had at their ends."""

    def __init__(self) -> None:
        self._results = 0
        self._characters = 0
        self._shapes: Counter[bytes] = Counter()
        self._values: defaultdict[bytes, dict[str, int]] = defaultdict(dict)

    def learn(self, passage: Passage, shapes: Sequence[bytes]) -> None:
        self._results += 1
        self._characters += len(passage.text)
        for shape, unit in {shapes[at]: passage.units[at] for at in ends(range(len(shapes)), _EDGE)}.items():
            self._shapes[shape] += 1
            values = self._values[shape]
            values[unit] = values.get(unit, 0) + 1

    def envelope(self, passage: Passage, shapes: Sequence[bytes]) -> Envelope:
        envelope = Envelope(set(), set(), set(), set())
        wrapping = self._wrapping(passage, shapes)
        for at in wrapping:
            unit = passage.units[at]
            values = self._values[shapes[at]]
            total = self._shapes[shapes[at]]
            varies = 2 * max(values.values()) <= total or len(values) > _FEWEST_RESULTS + total / _RESULTS_PER_STATUS
            if TROUBLE_CODE.search(unit):
                envelope.unusual.add(at)
            elif varies and not _may_be_the_answer(unit, is_alone=len(wrapping) == 1):
                envelope.varying.add(at)
            elif varies:
                envelope.other.add(at)
            elif 2 * values[unit] <= total:
                envelope.unusual.add(at)
            elif NOTHING_TO_REPORT.search(unit):
                envelope.empty.add(at)
            else:
                envelope.other.add(at)
        return envelope

    def _wrapping(self, passage: Passage, shapes: Sequence[bytes]) -> list[int]:
        edges = ends(range(len(shapes)), _EDGE)
        shared = [at for at in edges if self._is_shared(shapes[at]) and shapes.count(shapes[at]) == 1]
        size = sum(len(passage.units[at]) for at in shared)
        has_payload = self._characters > (1 + _PAYLOAD_TO_ENVELOPE) * size * self._results
        bookkeeping = sum(bool(BOOKKEEPING.search(passage.units[at])) for at in shared)
        return shared if has_payload or bookkeeping >= _SURE_BOOKKEEPING else []

    def _is_shared(self, shape: bytes) -> bool:
        count = self._shapes[shape]
        return count >= _FEWEST_RESULTS and 2 * count > self._results


def _may_be_the_answer(unit: str, *, is_alone: bool) -> bool:
    """A balance or a total also ends every result, with another figure each time."""
    return not BOOKKEEPING.search(unit) and (is_alone or bool(_AMOUNT.search(unit)))
