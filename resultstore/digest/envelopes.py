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
        """A shape -> the results that had it at an end."""
        self._values: defaultdict[bytes, dict[str, int]] = defaultdict(dict)
        """A shape -> a unit of that shape -> the results that had it at an end."""

    def learn(self, passage: Passage, shapes: Sequence[bytes]) -> None:
        self._results += 1
        self._characters += len(passage.text)
        last_of_shape = {shapes[at]: passage.units[at] for at in _edges(shapes)}
        for shape, unit in last_of_shape.items():
            self._shapes[shape] += 1
            values = self._values[shape]
            values[unit] = values.get(unit, 0) + 1

    def envelope(self, passage: Passage, shapes: Sequence[bytes]) -> Envelope:
        envelope = Envelope(empty=set(), varying=set(), other=set(), unusual=set())
        wrapping = self._wrapping(passage, shapes)
        for at in wrapping:
            unit = passage.units[at]
            shape = shapes[at]
            varies = self._varies(shape)
            if TROUBLE_CODE.search(unit):
                envelope.unusual.add(at)
            elif varies and not _may_be_the_answer(unit, is_alone=len(wrapping) == 1):
                envelope.varying.add(at)
            elif varies:
                envelope.other.add(at)
            elif not _is_majority(self._values[shape][unit], self._shapes[shape]):
                envelope.unusual.add(at)
            elif NOTHING_TO_REPORT.search(unit):
                envelope.empty.add(at)
            else:
                envelope.other.add(at)
        return envelope

    def _varies(self, shape: bytes) -> bool:
        values = self._values[shape]
        total = self._shapes[shape]
        has_usual_value = _is_majority(max(values.values()), total)
        most_statuses = _FEWEST_RESULTS + total / _RESULTS_PER_STATUS
        return not has_usual_value or len(values) > most_statuses

    def _wrapping(self, passage: Passage, shapes: Sequence[bytes]) -> list[int]:
        shared = [at for at in _edges(shapes) if self._is_shared(shapes[at]) and shapes.count(shapes[at]) == 1]
        size = passage.length_of(shared)
        has_payload = self._characters > (1 + _PAYLOAD_TO_ENVELOPE) * size * self._results
        bookkeeping = sum(bool(BOOKKEEPING.search(passage.units[at])) for at in shared)
        return shared if has_payload or bookkeeping >= _SURE_BOOKKEEPING else []

    def _is_shared(self, shape: bytes) -> bool:
        count = self._shapes[shape]
        return count >= _FEWEST_RESULTS and _is_majority(count, self._results)


def _edges(shapes: Sequence[bytes]) -> Sequence[int]:
    return ends(range(len(shapes)), _EDGE)


def _is_majority(count: int, total: int) -> bool:
    return 2 * count > total


def _may_be_the_answer(unit: str, *, is_alone: bool) -> bool:
    """A balance or a total also ends every result, with another figure each time."""
    return not BOOKKEEPING.search(unit) and (is_alone or bool(_AMOUNT.search(unit)))
