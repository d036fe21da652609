"""The order of the picks: the ranker's, but that a quotation which must bring much along waits its turn."""

import heapq
from collections.abc import Collection, Iterator
from itertools import count
from math import inf, log

import msgspec
from msgspec.structs import replace

from ..text import rough_tokens
from .candidates import LEAST_CONTEXT, Candidate, Candidates, Figure, Line, Name, Unit
from .entries import Entry, Step
from .instructions import Instructions, asked
from .ledger import Ledger
from .mentions import FACT_CHANNELS
from .passage import is_heading
from .paths import Root
from .picker import LINE_TOKENS, Picker
from .picks import Pick, Term
from .ranker import score
from .words import LIBRARY_FRAME

_Source = Candidate | Term


class _Context(msgspec.Struct, gc=False):
    """Where a figure can be quoted with the words that say what it is, and about what that costs."""

    source: _Source
    tokens: float


class _Waiting(msgspec.Struct, gc=False):
    """A quotation whose score is lowered by what it must bring along."""

    score: float
    source: _Source
    figure: str = ""
    """The figure that it explains, if any."""


class _Queue:
    """Quotations that wait until the other candidates have come down to their score."""

    def __init__(self) -> None:
        self._heap: list[tuple[float, int, _Waiting]] = []
        self._arrivals = count()
        self.best_score = -inf

    def add(self, waiting: _Waiting) -> None:
        # A heap gives its least item first. Of equal scores, that is the one that came first.
        heapq.heappush(self._heap, (-waiting.score, next(self._arrivals), waiting))
        self.best_score = max(self.best_score, waiting.score)

    def pop_best(self) -> _Waiting:
        _, _, best = heapq.heappop(self._heap)
        self.best_score = -inf
        if self._heap:
            _, _, runner_up = self._heap[0]
            self.best_score = runner_up.score
        return best


class Selection:
    def __init__(self, ledger: Ledger, gone: list[Entry], known: set[str], root: Root) -> None:
        """`gone` is what the model no longer sees. `known` are the terms that it sees elsewhere, and grows."""
        self._ledger = ledger
        self._is_gone = set(gone)
        self._picker = Picker(ledger, self._is_gone, known, root)
        self._excerpted: Collection[Entry] = ()
        self.room = inf
        """The tokens that are left. A candidate that would take more is passed over, so that smaller ones get in."""

    def required(self, instructions: Instructions) -> list[Pick]:
        """The excerpts of long messages, and the questions that short ones answer."""
        self._excerpted = instructions.excerpts.keys() & instructions.kept
        picks = []
        for entry in instructions.kept:
            if entry in self._excerpted:
                picks.append(self._picker.quote(entry, instructions.excerpts[entry]))
            else:
                self._picker.note_whole(entry)
        for reply in self._ledger.entries:
            question = reply.question
            if question is None or question not in self._is_gone:
                continue
            if reply in instructions.kept or reply not in self._is_gone:
                picks.append(self._picker.quote(question, asked(reply)))
        return picks

    def picks(self, candidates: Candidates) -> Iterator[Pick]:
        """The best first."""
        picks = filter(None, self._tries(candidates))
        return map(self._picker.net, picks)

    def _tries(self, candidates: Candidates) -> Iterator[Pick | None]:
        queue = _Queue()
        for value, candidate in candidates.ranked(self._picker.explained, self._excerpted):
            while queue.best_score > value:
                yield self._pick_waiting(queue.pop_best())
            if isinstance(candidate, Name):  # most are
                yield self._picker.name(candidate.text)
            elif value == -inf or not isinstance(candidate, (Unit, Figure)):
                yield self._pick(candidate)
            else:
                waiting = self._priced(candidate, value)
                if waiting:
                    queue.add(waiting)
        while queue.best_score > -inf:
            yield self._pick_waiting(queue.pop_best())

    # What a quotation brings along

    def _priced(self, candidate: Unit | Figure, value: float) -> _Waiting | None:
        """None if there is nothing new to quote."""
        if isinstance(candidate, Unit):
            return self._priced_unit(candidate, value)
        return self._priced_figure(candidate.text, value)

    def _priced_unit(self, unit: Unit, value: float) -> _Waiting | None:
        if not self._picker.is_new(unit):
            return None
        own_tokens = rough_tokens(unit.entry.passage.units[unit.at]) + LINE_TOKENS
        overhead = max(self._picker.price(unit) / own_tokens, 1)
        return _Waiting(value + score({"log_overhead": log(overhead)}), unit)

    def _priced_figure(self, figure: str, value: float) -> _Waiting | None:
        if figure in self._picker.explained:
            return None
        context = self._context_of(figure)
        if context is None:
            return None
        overhead = max(context.tokens / rough_tokens(figure) / LEAST_CONTEXT, 1)
        return _Waiting(value - log(overhead), context.source, figure)

    def _context_of(self, figure: str) -> _Context | None:
        entry = self._ledger.latest_with(figure, FACT_CHANNELS)
        if entry is None or (entry.is_instruction and entry not in self._excerpted):
            return None
        step = entry.step
        if step and entry.kind == "call":
            if figure in step.label and step.effect != "looks":
                return _Context(step, self._picker.head_price(step))
            for argument in step.arguments:
                if argument.text == figure:
                    named = f"{argument.name}={figure}"
                    return _Context(Term(named, entry, is_line=False), rough_tokens(named))
            if figure in step.label:
                return None  # such as the range of lines to show
        return self._context_in_text(figure, entry)

    def _context_in_text(self, figure: str, entry: Entry) -> _Context | None:
        at = entry.passage.find(figure)
        if at is None or at in entry.routine:
            return None
        line = entry.passage.units[at].strip()
        if line in self._ledger.replaced_lines or not _tells_of(figure, line):
            return None
        if entry.file and line in entry.lines and not entry.passage.is_row(at):
            return _Context(Term(line, entry, is_line=True), rough_tokens(line))
        unit = Unit(entry, at)
        return _Context(unit, self._picker.price(unit))

    # Picking

    def _pick(self, source: _Source) -> Pick | None:
        picker = self._picker
        match source:
            case Line():
                return picker.line(source.text)
            case Unit() if picker.price(source) <= self.room:
                return picker.unit(source)
            case Step() if not picker.has(source) and picker.head_price(source) <= self.room:
                return picker.step(source)
            case Term():
                return picker.term(source)
        return None

    def _pick_waiting(self, waiting: _Waiting) -> Pick | None:
        figure = waiting.figure
        if not figure:
            return self._pick(waiting.source)
        if figure in self._picker.explained:  # by a pick that was made while it waited
            return None
        pick = self._pick(waiting.source)
        if pick is None:
            return None
        self._picker.explained.add(figure)
        return replace(pick, shows={figure, *pick.shows})


def _tells_of(figure: str, line: str) -> bool:
    """A heading in title case reads like a person's name, and an address in a library's stack frame like an id."""
    is_title = is_heading(line) and not any(map(str.isdigit, figure))
    return not is_title and not LIBRARY_FRAME.search(line)
