"""Taking picks until the room is full. Their sizes are rough, so the page is measured and their number adjusted."""

from collections.abc import Callable

from ..tokens import Counter
from .candidates import Candidates
from .picks import Pick
from .selection import Selection

_ROUGH_PER_TOKEN = 1.08  # rough sizes run high on English and code, so this goal is usually met at the first try
_FULL = 0.945  # of the room; another try would gain less than it costs
_MOST_TRIES = 3
_AIM = 0.98
_AIM_AFTER_MISSES = 0.8
_OVERSHOOT = 0.03  # of the room: a last pick may pass the goal by this much, and is then dropped or kept by measure
_SMALLEST_OVERSHOOT = 20


def fill(
    selection: Selection,
    candidates: Candidates,
    required: list[Pick],
    render: Callable[[list[Pick]], str],
    counter: Counter,
    *,
    least: int,
    room: int,
) -> tuple[str, list[Pick]]:
    """The longest run of picks that fits, and its text. `least` is the size of the required ones alone."""
    offered = selection.picks(candidates)
    picks: list[Pick] = []
    totals = [0.0]
    best: tuple[str, list[Pick]] | None = None
    free = room - least
    goal = _ROUGH_PER_TOKEN * free
    tries = 0
    while goal > 0:
        while totals[-1] <= goal:
            selection.room = goal - totals[-1] + max(_OVERSHOOT * free, _SMALLEST_OVERSHOOT)
            pick = next(offered, None)
            if pick is None:
                break
            picks.append(pick)
            totals.append(totals[-1] + pick.tokens)
        number = next(at for at in reversed(range(len(totals))) if totals[at] <= goal)
        taken = required + picks[:number]
        text = render(taken)
        tokens = counter.text(text)
        tries += 1
        fits = tokens <= room
        if fits and (best is None or len(taken) > len(best[1])):
            best = text, taken
        is_full = fits and (tokens > _FULL * room or number == len(picks))
        if is_full or number == 0 or (best and tries >= _MOST_TRIES):
            break
        aim = _AIM if tries < _MOST_TRIES else _AIM_AFTER_MISSES
        goal = aim * totals[number] * free / max(tokens - least, free / 2)
    return best or (render(required), required)
