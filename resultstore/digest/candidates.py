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
_SCANT_ROOM, _SPARE_ROOM = 7000, 10_000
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


class Candidates:
    def __init__(self, ledger: Ledger, gone: list[Entry], focus: str | None, noted: int, room: int) -> None:
        """`gone` is what the model no longer sees, and `noted` how many messages a model's notes cover."""
        self._ledger = ledger
        self._gone = gone
        self._focus = focus or ""
        self._noted = noted
        self._room = room
        self.facts, self._lines = worths(ledger)

    def ranked(self, explained: Collection[str], excerpted: Collection[Entry]) -> Ranked:
        """`explained` are the terms to skip, and may grow. `excerpted` are the messages that may be quoted in part."""
        story = sorted(self._story(excerpted), key=itemgetter(0), reverse=True)
        scored = heapq.merge(story, self._terms(explained), key=itemgetter(0), reverse=True)
        return chain(scored, self._spare_units())

    def _story(self, excerpted: Collection[Entry]) -> Ranked:
        entries = self._ledger.entries
        last_word = next((entry for entry in reversed(entries) if entry.kind == "assistant"), None)
        plans = {entry.step.tool: entry.step for entry in entries if entry.step and entry.step.is_plan}
        focus = self._focus_words(self._focus) if self._focus else set()
        in_focus = score({"in_focus": 1})
        steps = set()
        for entry in self._gone:
            step = entry.step
            if step and step.is_plan and step is not plans[step.tool]:
                continue
            is_noted = entry.note.position < self._noted
            shared = score({"log_age": log(entries[-1].request - entry.request + 2), "before_notes": is_noted})
            if step and step not in steps:
                steps.add(step)
                is_polled = step.is_running and self._ledger.was_repeated(step)
                features = {
                    "latest_plan": step.is_plan,
                    "still_running": step.is_running and not is_polled,
                    "polled_again": is_polled,
                    "in_focus": bool(focus and focus & self._focus_words(step.label)),
                }
                yield step.score + shared + score(features), step
            if entry.index < len(entries) - _DETAILED_ENTRIES or not entry.quotes:
                continue
            if entry.kind in ("user", "host") and entry not in excerpted:
                continue
            shared += score(
                {
                    "last_word": entry is last_word,
                    "told_in_notes": is_noted and entry.kind == "assistant",
                    "superseded": step is not None and self._ledger.was_repeated(step),
                }
            )
            for value, at in entry.quotes:
                if focus and focus & self._focus_words(entry.passage.units[at]):
                    value += in_focus
                yield value + shared, Unit(entry, at)

    def _focus_words(self, text: str) -> set[str]:
        return {word[:_STEM] for word in topic_words(text)}.union(self._ledger.finder.identifiers(text.lower()))

    def _terms(self, explained: Collection[str]) -> Ranked:
        worth = self.facts | self._lines
        for term, share in self._terms_in_focus().items():
            if term in worth:
                worth[term] *= exp(score({"term_in_focus": share}))
        reuse = score(_room_features(self._room, has_notes=self._noted > 0))
        in_context = score({"in_context": 1}) - log(LEAST_CONTEXT)
        figures: deque[tuple[float, Figure]] = deque()  # each waits until the others have come down to its score
        for term in filterfalse(explained.__contains__, sorted(worth, key=worth.__getitem__, reverse=True)):
            value = log(worth[term]) + reuse
            while figures and figures[0][0] > value:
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

    def _terms_in_focus(self) -> dict[str, float]:
        """What stands on a line, or came from a call, that shares a word with the focus. The rarer, the higher."""
        if not self._focus:
            return {}
        finder = self._ledger.finder
        shares = dict.fromkeys(finder.identifiers(self._focus), 1.0)
        texts = [(entry, entry.passage.text.lower()) for entry in self._gone[-_DETAILED_ENTRIES:]]
        for stem in sorted(self._focus_words(self._focus))[:_FOCUS_WORDS]:
            terms: set[str] = set()
            for entry in (entry for entry, text in texts if stem in text):
                for result in entry.step.results if entry.step and entry.kind == "call" else ():
                    terms.update(result.facts, result.lines)
                lines = [unit.strip() for unit in entry.passage.units if stem in unit.lower()]
                terms.update(lines, finder.identifiers("\n".join(lines)))
            rarity = 1 - len(terms & self.facts.keys()) / max(len(self.facts), 1)
            for term in terms:
                shares[term] = max(shares.get(term, 0.0), rarity**2)
        return shares

    def _spare_units(self) -> Ranked:
        """Small numbers and lone names, which nothing marks as facts, for when there is room to spare."""
        for entry in reversed(self._gone[-_DETAILED_ENTRIES:]):
            if entry.kind != "result" or entry.is_log or entry.is_listing:
                continue
            for at, unit in enumerate(entry.passage.units):
                if at not in entry.routine and _may_hold_a_fact(unit):
                    yield -inf, Unit(entry, at)


def _room_features(room: int, *, has_notes: bool) -> Features:
    """Notes tell the story, so what little room they leave need not."""
    scantness = 1 if has_notes else min(max(room / _SCANT_ROOM, _LEAST_ROOM_RATIO), 1)
    return {
        "reuse": 1,
        "log_spare_room": log(max(room / _SPARE_ROOM, 1)),
        "log_scant_room": log(scantness),
    }


def _may_hold_a_fact(unit: str) -> bool:
    """A digit, a capital after the first letter, or so few words that they are a name or a label."""
    return not unit[1:].islower() or unit.count(" ") < 2 or any(map(str.isdigit, unit))
