"""Turning the ranked candidates into picks. Each pick brings all that is needed to understand it."""

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import count
from math import fsum, inf, log

import msgspec
from msgspec.structs import replace

from ..text import rough_tokens
from .candidates import LEAST_CONTEXT, Candidate, Candidates, Figure, Line, Name, Unit
from .entries import Entry, Step
from .facts import with_pieces
from .instructions import Instructions, asked
from .ledger import Ledger
from .mentions import FACT_CHANNELS, LINE_CHANNELS, STEP_CHANNELS
from .paths import Root
from .ranker import score

_LATER_STEPS = 3  # tools that have a later word on a subject
_LINE_TOKENS = 4  # a turn's number and the marks around a quotation
_NUMBER_TOKENS = 2
_LONGEST_SERIES = 20  # a longer row of numbers tells no more than their count
_HANDLE_TOKENS = 7
_REFERENCE_TOKENS = 6
_SAID_ONCE = 24  # characters; a shorter unit is quoted again, as its place is what it says


class Term(msgspec.Struct, gc=False):
    """A name or a line of the working set."""

    text: str
    entry: Entry
    is_line: bool


class Pick(msgspec.Struct, gc=False):
    tokens: float
    shows: Collection[str]
    """The facts and lines that a reader gets from it."""
    steps: Collection[Step] = ()
    units: Collection[tuple[Entry, Collection[int]]] = ()
    term: Term | None = None
    spells_out: Step | None = None
    covers: Collection[str] = ()
    """Terms that were picked before, and need no place of their own now that this shows them."""


_Waiting = tuple[float, int, Candidate | Term, str]
"""The score's negative, the order of arrival, what to pick, and the figure that this explains, if any."""


class Selection:
    def __init__(self, ledger: Ledger, gone: list[Entry], known: set[str], root: Root) -> None:
        """`gone` is what the model no longer sees, and `known` the facts and lines that it sees elsewhere."""
        self._ledger = ledger
        self._is_gone = set(gone)
        self._root = root
        self.known = known
        self.room = inf
        """The tokens that are left. A candidate that would take more is passed over, so that smaller ones get in."""
        self._explained = set(known)
        """Known facts that stand with the words around them."""
        self._units: defaultdict[Entry, set[int]] = defaultdict(set)
        self._steps: set[Step] = set()
        self._shortened: list[Step] = []
        self._outcomes: set[str] = set()
        self._files: set[str] = set()
        self._excerpted: Collection[Entry] = ()
        self._listed: dict[str, float] = {}
        """The terms of the working set, with their tokens."""

    def required(self, instructions: Instructions) -> list[Pick]:
        """The excerpts of long messages, and the questions that short ones answer."""
        self._excerpted = instructions.excerpts.keys() & instructions.kept
        picks = []
        for entry in instructions.kept:
            if entry in self._excerpted:
                picks.append(self._quote(entry, instructions.excerpts[entry]))
            else:
                self.known.update(with_pieces(entry.facts))
                self._explained.update(entry.facts)
        for reply in self._ledger.entries:
            if reply.question in self._is_gone and (reply in instructions.kept or reply not in self._is_gone):
                assert reply.question
                picks.append(self._quote(reply.question, asked(reply)))
        return picks

    def picks(self, candidates: Candidates) -> Iterator[Pick]:
        """The best first. A unit that must bring much along waits for its turn at that price."""
        waiting: list[_Waiting] = []
        order = count()
        for value, candidate in candidates.ranked(self._explained, self._excerpted):
            if waiting and -waiting[0][0] > value:
                yield from self._due(waiting, value)
            if isinstance(candidate, Name):  # most are
                if pick := self._name(candidate.text):
                    yield self._net(pick)
            elif value > -inf and isinstance(candidate, (Unit, Figure)):
                priced = self._priced(candidate)
                if priced:
                    discount, source, fact = priced
                    heapq.heappush(waiting, (-value - discount, next(order), source, fact))
            elif pick := self._pick(candidate):
                yield self._net(pick)
        yield from self._due(waiting, -inf)

    def _due(self, waiting: list[_Waiting], value: float) -> Iterator[Pick]:
        while waiting and -waiting[0][0] > value:
            _, _, candidate, fact = heapq.heappop(waiting)
            pick = self._explain(fact, candidate) if fact else self._pick(candidate)
            if pick:
                yield self._net(pick)

    def _net(self, pick: Pick) -> Pick:
        """The pick, less the price of the terms that it makes needless."""
        listed = self._listed
        if not listed.keys().isdisjoint(pick.shows):
            pick.covers = listed.keys() & pick.shows
            pick.tokens -= fsum(map(listed.pop, pick.covers))
        if pick.term:
            listed[pick.term.text] = rough_tokens(pick.term.text)
        return pick

    # Prices

    def _priced(self, candidate: Unit | Figure) -> tuple[float, Candidate | Term, str] | None:
        """What to take off the candidate's score, what to pick for it, and the figure that this explains."""
        if isinstance(candidate, Unit):
            if not self._is_new(candidate):
                return None
            own = rough_tokens(candidate.entry.passage.units[candidate.at]) + _LINE_TOKENS
            return score({"log_overhead": log(max(self._price(candidate) / own, 1))}), candidate, ""
        fact = candidate.text
        found = None if fact in self._explained else self._context_of(fact)
        if found is None:
            return None
        tokens, source = found
        return -log(max(tokens / rough_tokens(fact) / LEAST_CONTEXT, 1)), source, fact

    def _context_of(self, fact: str) -> tuple[float, Candidate | Term] | None:
        """Where a figure can be quoted with the words that say what it is, and about what that costs."""
        entry = self._ledger.latest_with(fact, FACT_CHANNELS)
        if entry is None or (entry.kind in ("user", "host") and entry not in self._excerpted):
            return None
        step = entry.step
        if step and entry.kind == "call":
            if fact in step.label and step.effect != "looks":
                return self._head_price(step), step
            for argument in step.arguments:
                if argument.text == fact:
                    return rough_tokens(argument.name + fact), Term(f"{argument.name}={fact}", entry, False)
            if fact in step.label:
                return None  # such as the range of lines to show
        at = entry.passage.find(fact)
        if at is None or at in entry.routine:
            return None
        line = entry.passage.units[at].strip()
        if line in self._ledger.replaced_lines:
            return None
        if step and step.file and line in entry.lines and not entry.passage.is_row(at):
            return rough_tokens(line), Term(line, entry, True)
        return self._price(Unit(entry, at)), Unit(entry, at)

    def _price(self, unit: Unit) -> float:
        entry = unit.entry
        texts = entry.passage.units
        new = entry.passage.with_context(unit.at) - self._units[entry]
        head = self._head_price(entry.step) if entry.step else 0.0
        return head + _LINE_TOKENS + sum(rough_tokens(texts[at]) for at in new)

    def _head_price(self, step: Step) -> float:
        return 0.0 if step in self._steps else rough_tokens(step.label + step.outcome) + _HANDLE_TOKENS

    def _is_new(self, unit: Unit) -> bool:
        entry, at = unit.entry, unit.at
        if at in self._units[entry]:
            return False
        text = entry.passage.units[at].strip()
        if entry.step and text in self._ledger.replaced_lines:
            return False
        return len(text) <= _SAID_ONCE or text not in self._explained or at - 1 in self._units[entry]

    # Picks

    def _pick(self, candidate: Candidate | Term) -> Pick | None:
        match candidate:
            case Line():
                entry = self._ledger.latest_with(candidate.text, LINE_CHANNELS)
                return self._term(Term(candidate.text, entry, True)) if entry else None
            case Unit():
                return self._unit(candidate) if self._price(candidate) <= self.room else None
            case Step():
                fits = candidate not in self._steps and self._head_price(candidate) <= self.room
                return self._step(candidate) if fits else None
            case Term():
                return self._term(candidate)
        return None

    def _explain(self, fact: str, context: Candidate | Term) -> Pick | None:
        pick = None if fact in self._explained else self._pick(context)
        if pick is None:
            return None
        self._explained.add(fact)
        return replace(pick, shows={fact, *pick.shows})

    def _name(self, name: str) -> Pick | None:
        if name in self.known:
            return None
        ledger = self._ledger
        entry = ledger.latest_with(name, STEP_CHANNELS) or ledger.latest_with(name, FACT_CHANNELS)
        if entry is None:
            return None
        traits = ledger.terms.traits(name)
        pick = self._spell_out(name) or Pick(traits.tokens, traits.shows, term=Term(name, entry, False))
        self.known.update(pick.shows)
        return pick

    def _unit(self, unit: Unit) -> Pick | None:
        entry = unit.entry
        needed = entry.passage.with_context(unit.at) if self._is_new(unit) else None
        if not needed:
            return None
        if entry.step and entry.step not in self._steps:
            return _joined([self._step(entry.step), self._quote(entry, needed)])
        return self._quote(entry, needed)

    def _quote(self, entry: Entry, indexes: Collection[int]) -> Pick:
        chosen = self._units[entry]
        heading = 0 if chosen or entry.step else _LINE_TOKENS
        lines = [entry.passage.units[at].strip() for at in indexes if at not in chosen]
        chosen.update(indexes)
        self._explained.update(lines)
        text = "\n".join(lines)
        if entry.step:
            text = self._root.shortened(text)
        return Pick(heading + rough_tokens(text) + len(lines), self._show(text), units=[(entry, indexes)])

    def _step(self, step: Step) -> Pick:
        """With the latest steps on the same subjects, so that no earlier state is left as the last word."""
        later: dict[Step, None] = {}
        for subject in step.subjects:
            latest = sorted(self._ledger.latest_steps.get(subject, {}).values(), key=lambda other: other.first.index)
            for other in latest[-_LATER_STEPS:]:
                if other.first.index > step.first.index and other not in self._steps and self._has_left(other):
                    later[other] = None
        heads = [self._head(one) for one in (step, *later)]
        return _joined([*heads, *self._rest_of_series(step)])

    def _rest_of_series(self, step: Step) -> Iterator[Pick]:
        """Those that went the same way share its line, so each costs only its number."""
        if len(step.series) > _LONGEST_SERIES or any(map(needs_handle, step.results)):
            return
        for other in step.series:
            if other not in self._steps and other.outcome == step.outcome and self._has_left(other):
                yield replace(self._head(other), tokens=_NUMBER_TOKENS)

    def _has_left(self, step: Step) -> bool:
        return not step.is_plan and any(entry in self._is_gone for entry in (step.first, *step.results))

    def _head(self, step: Step) -> Pick:
        """The call, and the gist of its results."""
        self._steps.add(step)
        label = self._root.shortened(step.label)
        if label != step.label:
            self._shortened.append(step)
        tokens = rough_tokens(label) + _LINE_TOKENS + _HANDLE_TOKENS * any(map(needs_handle, step.results))
        parts = [Pick(tokens, self._show_label(step, label), steps=[step])]
        parts += [self._quote(result, result.gist) for result in step.results]
        if step.is_plan:
            parts.append(self._quote(step.first, range(len(step.first.passage.units))))
        pick = _joined(parts)
        if step.outcome in self._outcomes:
            return replace(pick, tokens=min(pick.tokens, tokens + _REFERENCE_TOKENS))
        self._outcomes.add(step.outcome)
        return pick

    def _term(self, term: Term) -> Pick | None:
        if term.text in self.known:
            return None
        spelled_out = self._spell_out(term.text)
        if spelled_out:
            return spelled_out
        tokens = rough_tokens(term.text) + term.is_line
        file = term.entry.step.file if term.entry.step else None
        if file and term.is_line and file not in self._files:
            self._files.add(file)
            tokens += rough_tokens(self._root.shortened(file)) + _HANDLE_TOKENS
        return Pick(tokens, self._show(term.text), term=term)

    def _spell_out(self, term: str) -> Pick | None:
        """A path that is wanted whole stands whole in the timeline, which costs less than a second mention."""
        if not self._root.folder or self._root.folder not in term:
            return None
        step = next((step for step in self._shortened if term in step.label), None)
        if step is None:
            return None
        self._shortened.remove(step)
        tokens = rough_tokens(step.label) - rough_tokens(self._root.shortened(step.label))
        return Pick(tokens, self._show_label(step, step.label), spells_out=step)

    def _show_label(self, step: Step, label: str) -> set[str]:
        lines = {line for line in step.first.lines if line in label}
        self.known |= lines
        return lines.union(self._show(label))

    def _show(self, text: str) -> Collection[str]:
        shows = self._ledger.terms.shown_by(text)
        self.known.update(shows)
        self._explained.update(shows)
        return shows


def needs_handle(result: Entry) -> bool:
    """Whether some of it is left out. A file is read again rather than looked up."""
    return not result.is_whole and not result.is_listing


def _joined(picks: Iterable[Pick]) -> Pick:
    tokens = 0.0
    shows: set[str] = set()
    steps: list[Step] = []
    units: list[tuple[Entry, Collection[int]]] = []
    for pick in picks:
        tokens += pick.tokens
        shows.update(pick.shows)
        steps += pick.steps
        units += pick.units
    return Pick(tokens, shows, steps, units)
