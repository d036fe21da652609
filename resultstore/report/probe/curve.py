"""From answers to hit rates, and the largest size that holds."""

import math
from collections.abc import Mapping, Sequence
from itertools import takewhile
from statistics import median_low

import msgspec

from .journal import Answer
from .plan import Plan, Trial
from .prompts import POSITIONS
from .sizing import Sizer

_SHARE_OF_BARE = 0.85  # a choice: one miss in seven may be blamed on length before a size is given up
_LEAST_RATE = 0.5  # a model that is mostly wrong is of no use, however evenly so
_LEAST_COUNTED = 0.9  # sizes are met within a few percent, so a count below this share means a cut prompt
_Z = 1.96  # for 95% intervals


class Rate(msgspec.Struct):
    hits: int
    asked: int
    rate: float
    low: float
    high: float
    """With `low`, the 95% Wilson interval."""

    def may_be(self, rate: float) -> bool:
        return self.low < rate < self.high


class Point(msgspec.Struct):
    size: int
    reported_tokens: int | None
    """The median of the server's counts."""
    cut: bool
    """The server counted far fewer tokens than were sent, so this size was not really tried."""
    holds: bool
    overall: Rate
    positions: dict[str, Rate]
    kinds: dict[str, Rate]


class Curve(msgspec.Struct, kw_only=True):
    model: str
    effective_tokens: int | None
    """The largest size that holds, as do all below it. None if the smallest does not."""
    needed_rate: float
    bare: Rate
    bare_kinds: dict[str, Rate]
    sizes: list[Point]
    refused_size: int | None
    calibrated: bool
    """Sizes are by the server's count, not by our estimate."""
    answers: list[Answer]


def build_curve(model: str, plan: Plan, answers: Mapping[Trial, Answer], refused_size: int | None) -> Curve:
    calibrated = Sizer(plan, answers).is_calibrated
    bare = [answers[trial] for trial in plan.bare()]
    needed = max(_SHARE_OF_BARE * _rate(bare).rate, _LEAST_RATE)
    accepted = takewhile(lambda size: size != refused_size, plan.sizes)
    points = [_point(size, plan, answers, needed, calibrated) for size in accepted]
    holding = [point.size for point in takewhile(lambda point: point.holds, points)]
    return Curve(
        model=model,
        effective_tokens=max(holding, default=None),
        needed_rate=needed,
        bare=_rate(bare),
        bare_kinds=_by_kind(bare, plan),
        sizes=points,
        refused_size=refused_size,
        calibrated=calibrated,
        answers=[answers[trial] for trial in plan.trials() if trial in answers],
    )


def _point(size: int, plan: Plan, answers: Mapping[Trial, Answer], needed: float, calibrated: bool) -> Point:
    answered = [answers[trial] for trial in plan.at(size)]
    counts = [answer.reported_tokens for answer in answered if answer.reported_tokens]
    reported = median_low(counts) if calibrated and counts else None
    is_cut = reported is not None and reported < _LEAST_COUNTED * size
    overall = _rate(answered)
    return Point(
        size=size,
        reported_tokens=reported,
        cut=is_cut,
        holds=overall.rate >= needed and not is_cut,
        overall=overall,
        positions=_by_position(answered),
        kinds=_by_kind(answered, plan),
    )


def _by_position(answers: Sequence[Answer]) -> dict[str, Rate]:
    return {name: _rate([answer for answer in answers if answer.trial.position == name]) for name in POSITIONS}


def _by_kind(answers: Sequence[Answer], plan: Plan) -> dict[str, Rate]:
    groups: dict[str, list[Answer]] = {}
    for answer in answers:
        groups.setdefault(plan.cases[answer.trial.case].kind, []).append(answer)
    return {kind: _rate(group) for kind, group in groups.items()}


def _rate(answers: Sequence[Answer]) -> Rate:
    """Wilson's interval, unlike the usual one, keeps its width at 0% and 100%."""
    asked = len(answers)
    hits = sum(answer.hit for answer in answers)
    misses = asked - hits
    z_squared = _Z**2
    centre = (hits + z_squared / 2) / (asked + z_squared)
    spread = math.sqrt(hits * misses / asked + z_squared / 4)
    margin = _Z * spread / (asked + z_squared)
    low = max(0.0, centre - margin)
    high = min(1.0, centre + margin)
    return Rate(hits, asked, hits / asked, low, high)
