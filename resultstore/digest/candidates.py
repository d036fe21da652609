"""All that a digest might hold, in the ranker's order: steps and units for the timeline, facts and lines for reuse."""

import heapq
from collections import deque
from collections.abc import Collection, Iterator
from itertools import chain, filterfalse
from math import exp, inf, log
from operator import itemgetter

import msgspec

from .details import topic_words
from .entries import Entry, Step
from .ledger import Ledger
from .ranker import Features, score
from .reuse import worths

LEAST_CONTEXT = 2.5
"""Times a figure's own size. Few come cheaper with their words, so none is looked up before it could win at that."""

_DETAILED_ENTRIES = 2000  # of older ones only the steps compete, which keeps a long conversation quick
# In tokens. Between these two sizes a digest is split alike between its timeline and its working set.
_SCANT_ROOM = 7000
_SPARE_ROOM = 10_000
_LEAST_ROOM_RATIO = 0.65  # even the smallest digest keeps the few names that are nearly sure to be needed
_FOCUS_WORDS = 40
_STEM = 6  # letters, so that "invoices" finds "invoice"


class Unit(msgspec.Struct, gc=False):
    entry: Entry
    at: int


class Name(msgspec.Struct, gc=False):
    """A fact that can stand on its own."""

    text: str


class Line(msgspec.Struct, gc=False):
    text: str


class Figure(msgspec.Struct, gc=False):
    """A fact that is to be quoted with the words that say what it is."""

    text: str


Candidate = Step | Unit | Figure | Name | Line

Ranked = Iterator[tuple[float, Candidate]]
"""Each candidate after its score."""

_score_of = itemgetter(0)


class Candidates:
    def __init__(self, ledger: Ledger, gone: list[Entry], focus: str | None, noted: int, room: int) -> None:
        """`gone` is what the model no longer sees, and `noted` how many messages a model's notes cover."""
        self._ledger = ledger
        self._gone = gone
        self._focus = focus or ""
        self._focus_stems = self._stems(self._focus)
        self._noted = noted
        self._room = room
        self.facts, self._lines = worths(ledger)

    def ranked(self, explained: Collection[str], excerpted: Collection[Entry]) -> Ranked:
        """`explained` are the terms to skip, and may grow. `excerpted` are the messages that may be quoted in part."""
        story = sorted(self._story(excerpted), key=_score_of, reverse=True)
        scored = heapq.merge(story, self._terms(explained), key=_score_of, reverse=True)
        return chain(scored, self._spare_units())

    # Steps and units

    def _story(self, excerpted: Collection[Entry]) -> Ranked:
        entries = self._ledger.entries
        last_word = next((entry for entry in reversed(entries) if entry.kind == "assistant"), None)
        latest_plans = {entry.step.tool: entry.step for entry in entries if entry.step and entry.step.is_plan}
        first_detailed = len(entries) - _DETAILED_ENTRIES
        offered_steps = set()
        for entry in self._gone:
            step = entry.step
            if step and step.is_plan and step is not latest_plans[step.tool]:
                continue
            age_score = self._age_score(entry)
            if step and step not in offered_steps:
                offered_steps.add(step)
                yield step.score + age_score + self._standing_of_step(step), step
            if entry.index < first_detailed or not entry.quotes:
                continue
            if not entry.is_instruction or entry in excerpted:
                standing = self._standing_of_text(entry, is_last_word=entry is last_word)
                yield from self._units(entry, age_score + standing)

    def _age_score(self, entry: Entry) -> float:
        age = self._ledger.entries[-1].request - entry.request
        return score({"log_age": log(age + 2), "before_notes": self._is_noted(entry)})

    def _standing_of_step(self, step: Step) -> float:
        """The part of its score that depends on later calls and on the focus."""
        is_polled = step.is_running and self._ledger.was_repeated(step)
        features = {
            "latest_plan": step.is_plan,
            "still_running": step.is_running and not is_polled,
            "polled_again": is_polled,
            "in_focus": self._is_in_focus(step.label),
        }
        return score(features)

    def _standing_of_text(self, entry: Entry, *, is_last_word: bool) -> float:
        """The part of its units' scores that depends on what came later."""
        features = {
            "last_word": is_last_word,
            "told_in_notes": entry.kind == "assistant" and self._is_noted(entry),
            "superseded": entry.step is not None and self._ledger.was_repeated(entry.step),
        }
        return score(features)

    def _units(self, entry: Entry, shared_score: float) -> Ranked:
        for value, at in entry.quotes:
            if self._focus_stems and self._is_in_focus(entry.passage.units[at]):
                value += score({"in_focus": 1})
            yield value + shared_score, Unit(entry, at)

    def _is_noted(self, entry: Entry) -> bool:
        return entry.note.position < self._noted

    def _spare_units(self) -> Ranked:
        """Small numbers and lone names, which nothing marks as facts, for when there is room to spare."""
        for entry in reversed(self._gone[-_DETAILED_ENTRIES:]):
            if entry.kind != "result" or entry.is_log or entry.is_listing:
                continue
            for at, unit in enumerate(entry.passage.units):
                if at not in entry.routine and _may_hold_a_fact(unit):
                    yield -inf, Unit(entry, at)

    # Facts and lines

    def _terms(self, explained: Collection[str]) -> Ranked:
        worth = self.facts | self._lines
        for term, share in self._terms_in_focus().items():
            if term in worth:
                worth[term] *= exp(score({"term_in_focus": share}))
        reuse = score(_room_features(self._room, has_notes=self._noted > 0))
        in_context = score({"in_context": 1}) - log(LEAST_CONTEXT)
        figures: deque[tuple[float, Figure]] = deque()  # each waits until the others have come down to its score
        best_first = sorted(worth, key=worth.__getitem__, reverse=True)
        for term in filterfalse(explained.__contains__, best_first):
            value = log(worth[term]) + reuse
            while figures and _score_of(figures[0]) > value:
                yield figures.popleft()
            if term in self._lines:
                yield value, Line(term)
                continue
            traits = self._ledger.terms.traits(term)
            if traits.stands_alone and self._tells_alone(term, is_code=traits.needs_context):
                yield value, Name(term)
            if traits.needs_context:
                figures.append((value + in_context, Figure(term)))
        yield from figures

    def _tells_alone(self, name: str, *, is_code: bool) -> bool:
        """Until the agent takes it up, a code is of no use without its record, nor is a log's numbered name."""
        mentions = self._ledger.mentions
        if name in mentions["used"].last or name in mentions["drafted"].last or name in mentions["said"].last:
            return True
        if is_code:
            return False
        source = self._ledger.latest_with(name, ("seen",))
        is_numbered = name[-1].isdigit() and name not in mentions["odd"].last
        return not (is_numbered and source and source.is_log)

    # The focus

    def _stems(self, text: str) -> set[str]:
        """What a text may share with the focus: the starts of its words, and its identifiers."""
        stems = {word[:_STEM] for word in topic_words(text)}
        return stems.union(self._ledger.finder.identifiers(text.lower()))

    def _is_in_focus(self, text: str) -> bool:
        return bool(self._focus_stems) and not self._focus_stems.isdisjoint(self._stems(text))

    def _terms_in_focus(self) -> dict[str, float]:
        """What stands on a line, or came from a call, that shares a word with the focus. The rarer, the higher."""
        if not self._focus:
            return {}
        shares = dict.fromkeys(self._ledger.finder.identifiers(self._focus), 1.0)
        texts = {entry: entry.passage.text.lower() for entry in self._gone[-_DETAILED_ENTRIES:]}
        for stem in sorted(self._focus_stems)[:_FOCUS_WORDS]:
            terms: set[str] = set()
            for entry, text in texts.items():
                if stem in text:
                    terms.update(self._terms_beside(stem, entry))
            facts = terms & self.facts.keys()
            rarity = 1 - len(facts) / max(len(self.facts), 1)
            for term in terms:
                shares[term] = max(shares.get(term, 0.0), rarity**2)
        return shares

    def _terms_beside(self, stem: str, entry: Entry) -> list[str]:
        lines = [unit.strip() for unit in entry.passage.units if stem in unit.lower()]
        terms = [*lines, *self._ledger.finder.identifiers("\n".join(lines))]
        if entry.step and entry.kind == "call":
            for result in entry.step.results:
                terms += result.facts
                terms += result.lines
        return terms


def _room_features(room: int, *, has_notes: bool) -> Features:
    """Notes tell the story, so what little room they leave need not."""
    room_ratio = max(room / _SCANT_ROOM, _LEAST_ROOM_RATIO)
    return {
        "reuse": 1,
        "log_spare_room": log(max(room / _SPARE_ROOM, 1)),
        "log_scant_room": 0 if has_notes else log(min(room_ratio, 1)),
    }


def _may_hold_a_fact(unit: str) -> bool:
    """A digit, a capital after the first letter, or so few words that they are a name or a label."""
    return not unit[1:].islower() or unit.count(" ") < 2 or any(map(str.isdigit, unit))
