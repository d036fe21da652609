"""The order of the picks: the ranker's, but that a quotation which must bring much along waits its turn."""

import heapq
from collections.abc import Collection, Iterator
from itertools import count
from math import inf, log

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

_Waiting = tuple[float, int, _Source, str]
"""The score's negative, the order of arrival, what to pick, and the figure that this explains, if any."""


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
            if reply.question in self._is_gone and (reply in instructions.kept or reply not in self._is_gone):
                assert reply.question
                picks.append(self._picker.quote(reply.question, asked(reply)))
        return picks

    def picks(self, candidates: Candidates) -> Iterator[Pick]:
        """The best first."""
        return map(self._picker.net, filter(None, self._tries(candidates)))

    def _tries(self, candidates: Candidates) -> Iterator[Pick | None]:
        waiting: list[_Waiting] = []
        order = count()
        for value, candidate in candidates.ranked(self._picker.explained, self._excerpted):
            if waiting and -waiting[0][0] > value:
                yield from self._due(waiting, value)
            if isinstance(candidate, Name):  # most are
                yield self._picker.name(candidate.text)
            elif value == -inf or not isinstance(candidate, (Unit, Figure)):
                yield self._pick(candidate)
            elif priced := self._priced(candidate):
                discount, source, figure = priced
                heapq.heappush(waiting, (-value - discount, next(order), source, figure))
        yield from self._due(waiting, -inf)

    def _due(self, waiting: list[_Waiting], value: float) -> Iterator[Pick | None]:
        while waiting and -waiting[0][0] > value:
            _, _, source, figure = heapq.heappop(waiting)
            yield self._explain(figure, source) if figure else self._pick(source)

    def _priced(self, candidate: Unit | Figure) -> tuple[float, _Source, str] | None:
        """What to take off the candidate's score, what to pick for it, and the figure that this explains."""
        picker = self._picker
        if isinstance(candidate, Unit):
            if not picker.is_new(candidate):
                return None
            own = rough_tokens(candidate.entry.passage.units[candidate.at]) + LINE_TOKENS
            return score({"log_overhead": log(max(picker.price(candidate) / own, 1))}), candidate, ""
        figure = candidate.text
        found = None if figure in picker.explained else self._context_of(figure)
        if found is None:
            return None
        tokens, source = found
        return -log(max(tokens / rough_tokens(figure) / LEAST_CONTEXT, 1)), source, figure

    def _context_of(self, figure: str) -> tuple[float, _Source] | None:
        """Where a figure can be quoted with the words that say what it is, and about what that costs."""
        entry = self._ledger.latest_with(figure, FACT_CHANNELS)
        if entry is None or (entry.kind in ("user", "host") and entry not in self._excerpted):
            return None
        step = entry.step
        if step and entry.kind == "call":
            if figure in step.label and step.effect != "looks":
                return self._picker.head_price(step), step
            for argument in step.arguments:
                if argument.text == figure:
                    named = f"{argument.name}={figure}"
                    return rough_tokens(named), Term(named, entry, is_line=False)
            if figure in step.label:
                return None  # such as the range of lines to show
        at = entry.passage.find(figure)
        if at is None or at in entry.routine:
            return None
        line = entry.passage.units[at].strip()
        if line in self._ledger.replaced_lines or not _tells_of(figure, line):
            return None
        if entry.file and line in entry.lines and not entry.passage.is_row(at):
            return rough_tokens(line), Term(line, entry, is_line=True)
        return self._picker.price(Unit(entry, at)), Unit(entry, at)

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

    def _explain(self, figure: str, context: _Source) -> Pick | None:
        pick = None if figure in self._picker.explained else self._pick(context)
        if pick is None:
            return None
        self._picker.explained.add(figure)
        return replace(pick, shows={figure, *pick.shows})


def _tells_of(figure: str, line: str) -> bool:
    """A heading in title case reads like a person's name, and an address in a library's stack frame like an id."""
    is_title = is_heading(line) and not any(map(str.isdigit, figure))
    return not is_title and not LIBRARY_FRAME.search(line)
