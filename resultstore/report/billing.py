"""What the requests of a replay cost, at a provider with a prefix cache."""

import math
from collections.abc import Sequence
from itertools import product

import msgspec

from .. import budget
from ..calling import Answer, Question
from ..errors import InvalidInput
from ..formats import read_message
from ..history import Wire
from ..tokens import Counter
from .figures import Request
from .prefix_changes import shared_length
from .recall import readable
from .steps import Step
from .transcripts.transcript import Moment

# A look-up is one more round trip: the context read again, a short call written, and its answer.
_LOOKUP_CALL_TOKENS = 100
_LOOKUP_ANSWER_TOKENS = 1000
_OUTPUT_RATE = 5  # Claude's price of an output token, in plain input tokens


class Rates(msgspec.Struct, frozen=True):
    """Prices, as multiples of the price of a plain input token."""

    cache_read: float = 0.1
    cache_write: float = 1.25

    def __post_init__(self) -> None:
        if not all(0 <= rate < math.inf for rate in (self.cache_read, self.cache_write)):
            raise InvalidInput("A cache rate must be a number, zero or more.")


class Score(msgspec.Struct):
    cost: int = 0
    """In plain input tokens."""
    cost_with_lookups: int = 0
    notes_cost: int = 0
    """The part of the cost that the model's notes take."""
    peak_tokens: int = 0
    compactions: int = 0
    cold_requests: int = 0
    """They came after the cache had expired."""
    blind_requests: int = 0
    over_window: int = 0
    requests: list[Request] = []


def total(scores: Sequence[Score]) -> Score:
    sums = ("cost", "cost_with_lookups", "notes_cost", "compactions", "cold_requests", "blind_requests", "over_window")
    return Score(
        peak_tokens=max(score.peak_tokens for score in scores),
        requests=[request for score in scores for request in score.requests],
        **{field: sum(getattr(score, field) for score in scores) for field in sums},
    )


class Provider:
    """Bills each request as a provider with a prefix cache would, and keeps the score."""

    def __init__(self, prefix: int, window: int, rates: Rates, counter: Counter) -> None:
        self.score = Score()
        self._window = window
        self._rates = rates
        self._counter = counter
        self._last = Moment()
        self._sent: list[Wire] = []
        self._texts: list[str] = []
        self._sizes = [prefix]  # of the last request, up to each of its messages

    def send(self, messages: list[Wire], step: Step, compacted: bool, refused: bool = False) -> Request:
        cached = self._receive(messages)
        is_cold = _has_expired(self._last, step.moment)
        self._last = step.moment
        if is_cold:
            cached = 0
        size = self._sizes[-1]
        blind = not all(map(self._is_in_view, step.needs))
        cost = self._price(cached, size - cached)
        lookup = self._price(size, _LOOKUP_ANSWER_TOKENS) + _OUTPUT_RATE * _LOOKUP_CALL_TOKENS

        score = self.score
        score.cost += cost
        score.cost_with_lookups += cost + blind * lookup
        score.peak_tokens = max(score.peak_tokens, size)
        score.compactions += compacted
        score.cold_requests += is_cold
        score.blind_requests += blind
        score.over_window += refused or size > self._window
        score.requests.append(Request(size, cached, compacted=compacted))
        return score.requests[-1]

    def write_notes(self, question: Question) -> Answer:
        """After the last request, all of which is in the cache."""
        text = stand_in_notes(question.max_tokens, self._counter)
        asked = self._counter.text(question.text)
        written = self._counter.text(text)
        cost = self._price(self._sizes[-1], asked) + _OUTPUT_RATE * written
        self.score.cost += cost
        self.score.cost_with_lookups += cost
        self.score.notes_cost += cost
        return Answer(text)

    def _receive(self, messages: list[Wire]) -> int:
        """Make `messages` the last request. Returns the tokens that it found in the cache."""
        shared = shared_length(self._sent, messages)
        cached = self._sizes[shared] if self.score.requests else 0
        del self._texts[shared:]
        del self._sizes[shared + 1 :]
        for index, wire in enumerate(messages[shared:], shared):
            message = read_message(wire, index)
            self._texts.append(readable(message))
            self._sizes.append(self._sizes[-1] + self._counter.message(message))
        self._sent = list(messages)
        return cached

    def _is_in_view(self, need: str) -> bool:
        return any(need in text for text in reversed(self._texts))  # it is usually recent

    def _price(self, cached: int, fresh: int) -> int:
        return round(self._rates.cache_read * cached + self._rates.cache_write * fresh)


def _has_expired(last: Moment, now: Moment) -> bool:
    if last.time is None or now.time is None or last.cache_lifetime is None:
        return False
    return now.time - last.time > last.cache_lifetime


def stand_in_notes(max_output: int, counter: Counter) -> str:
    """Text that fills the room of the notes and tells nothing, so that a replay has their price and not their use."""
    tokens = int(max_output / budget.OUTPUT_PER_NOTES_TOKEN)
    lines = []
    for words in product(("first", "next", "other", "last", "same"), repeat=4):
        line = "Notes on the {} step, the {} file, the {} test and the {} result would stand here.".format(*words)
        tokens -= counter.text(line) + 1
        if tokens < 0:
            break
        lines.append(line)
    return "\n".join(lines)
