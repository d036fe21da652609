"""Taking picks until the room is full. Their sizes are rough, so the page is measured and their number adjusted."""

from collections.abc import Callable
from typing import NamedTuple

from ..tokens import Counter
from .candidates import Candidates
from .picks import Pick
from .selection import Selection

_ROUGH_PER_TOKEN = 1.08  # rough sizes run high on English and code, so this goal is usually met at the first try
_FULL = 0.945  # of the room; another try would gain less than it costs
_MOST_TRIES = 3
_AIM = 0.98  # of the free room
_AIM_AFTER_MISSES = 0.8  # no try has fitted yet, so it errs well on the short side
_OVERSHOOT = 0.03  # of the room: a last pick may pass the goal by this much, and is then dropped or kept by measure
_SMALLEST_OVERSHOOT = 20  # tokens


class Filled(NamedTuple):
    text: str
    picks: list[Pick]


class _Run:
    """The picks in their order, made only as far as a goal calls for."""

    def __init__(self, selection: Selection, candidates: Candidates, overshoot: float) -> None:
        self._selection = selection
        self._offered = selection.picks(candidates)
        self._overshoot = overshoot
        self.picks: list[Pick] = []
        self.totals = [0.0]
        """A number of picks -> their rough size."""

    def extend_past(self, goal: float) -> None:
        while self.totals[-1] <= goal:
            self._selection.room = goal - self.totals[-1] + self._overshoot
            pick = next(self._offered, None)
            if pick is None:
                return
            self.picks.append(pick)
            self.totals.append(self.totals[-1] + pick.tokens)

    def most_within(self, goal: float) -> int:
        """Sought from the end, since a pick that makes others needless can lower the total."""
        number = len(self.picks)
        while self.totals[number] > goal:
            number -= 1
        return number


def fill(
    selection: Selection,
    candidates: Candidates,
    required: list[Pick],
    render: Callable[[list[Pick]], str],
    counter: Counter,
    *,
    least: int,
    room: int,
) -> Filled:
    """The longest run of picks that fits, and its text. `least` is the size of the required ones alone."""
    free = room - least
    run = _Run(selection, candidates, overshoot=max(_OVERSHOOT * free, _SMALLEST_OVERSHOOT))
    best: Filled | None = None
    goal = _ROUGH_PER_TOKEN * free
    tries = 0
    while goal > 0:
        run.extend_past(goal)
        number = run.most_within(goal)
        taken = required + run.picks[:number]
        text = render(taken)
        tokens = counter.text(text)
        tries += 1

        fits = tokens <= room
        if fits and (best is None or len(taken) > len(best.picks)):
            best = Filled(text, taken)
        is_full = fits and (tokens > _FULL * room or number == len(run.picks))
        if is_full or number == 0 or (best and tries >= _MOST_TRIES):
            break

        aim = _AIM if tries < _MOST_TRIES else _AIM_AFTER_MISSES
        measured = max(tokens - least, free / 2)  # so that the next run is at most twice this one
        goal = aim * run.totals[number] * free / measured
    return best or Filled(render(required), required)
