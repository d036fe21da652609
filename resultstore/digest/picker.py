"""Making picks. Each brings all that is needed to understand it, and costs only what earlier ones have not paid."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from math import fsum

from msgspec.structs import replace

from ..text import rough_tokens
from .candidates import Unit
from .entries import Entry, Step
from .facts import with_pieces
from .ledger import Ledger
from .mentions import FACT_CHANNELS, LINE_CHANNELS, STEP_CHANNELS
from .paths import Root
from .picks import Pick, Term, joined

LINE_TOKENS = 4
"""A turn's number and the marks around a quotation."""

_LATER_STEPS = 3  # tools that have a later word on a subject
_SERIES_TOKENS = 2  # for each further step, towards the count in front of their line
_LONGEST_SERIES = 50  # which bounds the time for one pick
_HANDLE_TOKENS = 7
_REFERENCE_TOKENS = 6
_SAID_ONCE = 24  # characters; a shorter unit is quoted again, as its place is what it says


class Picker:
    def __init__(self, ledger: Ledger, gone: Collection[Entry], known: set[str], root: Root) -> None:
        """`gone` is what the model no longer sees, and `known` the facts and lines that it sees elsewhere."""
        self._ledger = ledger
        self._is_gone = gone
        self._root = root
        self.known = known
        self.explained = set(known)
        """Known facts that stand with the words around them."""
        self._units: defaultdict[Entry, set[int]] = defaultdict(set)
        self._steps: set[Step] = set()
        self._shortened: list[Step] = []
        """Steps whose labels have a sign in place of the root."""
        self._outcomes: set[str] = set()
        self._files: set[str] = set()
        """Those whose heading in the working set is paid for."""
        self._listed: dict[str, float] = {}
        """The terms of the working set, with their tokens."""

    def has(self, step: Step) -> bool:
        return step in self._steps

    def note_whole(self, message: Entry) -> None:
        """A message that stays word for word needs no pick."""
        self.known.update(with_pieces(message.facts))
        self.explained.update(message.facts)

    # Prices

    def price(self, unit: Unit) -> float:
        entry = unit.entry
        texts = entry.passage.units
        new = entry.passage.with_context(unit.at) - self._units[entry]
        head = self.head_price(entry.step) if entry.step else 0.0
        return head + LINE_TOKENS + sum(rough_tokens(texts[at]) for at in new)

    def head_price(self, step: Step) -> float:
        if step in self._steps:
            return 0.0
        return rough_tokens(step.label + step.outcome) + _HANDLE_TOKENS

    def is_new(self, unit: Unit) -> bool:
        entry, at = unit.entry, unit.at
        if at in self._units[entry]:
            return False
        text = entry.passage.units[at].strip()
        if entry.step and text in self._ledger.replaced_lines:
            return False
        is_said_already = len(text) > _SAID_ONCE and text in self.explained
        extends_a_quotation = at - 1 in self._units[entry]
        return extends_a_quotation or not is_said_already

    def net(self, pick: Pick) -> Pick:
        """The pick, less the price of the terms that it makes needless."""
        listed = self._listed
        if not listed.keys().isdisjoint(pick.shows):
            pick.covers = listed.keys() & pick.shows
            pick.tokens -= fsum(map(listed.pop, pick.covers))
        if pick.term:
            listed[pick.term.text] = rough_tokens(pick.term.text)
        return pick

    # Picks

    def name(self, name: str) -> Pick | None:
        if name in self.known:
            return None
        ledger = self._ledger
        entry = ledger.latest_with(name, STEP_CHANNELS) or ledger.latest_with(name, FACT_CHANNELS)
        if entry is None:
            return None
        traits = ledger.terms.traits(name)
        pick = self._spell_out(name)
        if pick is None:
            pick = Pick(traits.tokens, traits.shows, term=Term(name, entry, is_line=False))
        self.known.update(pick.shows)
        return pick

    def line(self, line: str) -> Pick | None:
        entry = self._ledger.latest_with(line, LINE_CHANNELS)
        if entry is None:
            return None
        step = entry.step
        if step and step.effect == "changes" and line in step.label and self._can_add(step):
            return self._whole_step(step, line)
        return self.term(Term(line, entry, is_line=True))

    def _whole_step(self, step: Step, line: str) -> Pick:
        """A line of a change's label costs most of its step, and says more there, with its outcome."""
        pick = self.step(step)
        spelled_out = self._spell_out(line) if line not in self.known else None
        if spelled_out is None:
            return pick
        return replace(joined([pick, spelled_out]), spells_out=spelled_out.spells_out)

    def unit(self, unit: Unit) -> Pick | None:
        if not self.is_new(unit):
            return None
        entry = unit.entry
        needed = entry.passage.with_context(unit.at)
        if not needed:
            return None
        if entry.step and entry.step not in self._steps:
            return joined([self.step(entry.step), self.quote(entry, needed)])
        return self.quote(entry, needed)

    def quote(self, entry: Entry, indexes: Collection[int]) -> Pick:
        chosen = self._units[entry]
        heading = 0 if chosen or entry.step else LINE_TOKENS
        lines = [entry.passage.units[at].strip() for at in indexes if at not in chosen]
        chosen.update(indexes)
        self.explained.update(lines)
        text = "\n".join(lines)
        if entry.step:
            text = self._root.shortened(text)
        tokens = heading + rough_tokens(text) + len(lines)
        return Pick(tokens, self._show(text), units=[(entry, indexes)])

    def step(self, step: Step) -> Pick:
        """With the latest steps on the same subjects, so that no earlier state is left as the last word."""
        heads = [self._head(one) for one in (step, *self._later_steps(step))]
        return joined([*heads, *self._rest_of_series(step)])

    def _later_steps(self, step: Step) -> Collection[Step]:
        later = []
        for subject in step.subjects:
            latest_by_tool = self._ledger.latest_steps.get(subject, {})
            in_order = sorted(latest_by_tool.values(), key=lambda other: other.first.index)
            for other in in_order[-_LATER_STEPS:]:
                if other.first.index > step.first.index and self._can_add(other):
                    later.append(other)
        return dict.fromkeys(later)

    def _rest_of_series(self, step: Step) -> Iterator[Pick]:
        """Those that went the same way share its line, so they cost next to nothing."""
        if len(step.series) > _LONGEST_SERIES or step.needs_handle:
            return
        for other in step.series:
            if other.outcome == step.outcome and self._can_add(other):
                yield replace(self._head(other), tokens=_SERIES_TOKENS)

    def _can_add(self, step: Step) -> bool:
        """Whether it has left the view and is not picked yet. A plan never comes along with another pick."""
        if step in self._steps or step.is_plan:
            return False
        return any(entry in self._is_gone for entry in (step.first, *step.results))

    def _head(self, step: Step) -> Pick:
        """The call, and the gist of its results."""
        self._steps.add(step)
        label = self._root.shortened(step.label)
        if label != step.label:
            self._shortened.append(step)
        tokens = rough_tokens(label) + LINE_TOKENS
        if step.needs_handle:
            tokens += _HANDLE_TOKENS
        parts = [Pick(tokens, self._show_label(step, label), steps=[step])]
        parts += [self.quote(result, result.gist) for result in step.results]
        if step.is_plan:
            whole_plan = range(len(step.first.passage.units))
            parts.append(self.quote(step.first, whole_plan))
        pick = joined(parts)
        if step.outcome in self._outcomes:  # the timeline may refer to the earlier step
            return replace(pick, tokens=min(pick.tokens, tokens + _REFERENCE_TOKENS))
        self._outcomes.add(step.outcome)
        return pick

    def term(self, term: Term) -> Pick | None:
        if term.text in self.known:
            return None
        spelled_out = self._spell_out(term.text)
        if spelled_out:
            return spelled_out
        tokens = rough_tokens(term.text)
        if term.is_line:
            tokens += 1  # the mark in front of it
        file = term.entry.file
        if file and term.is_line and file not in self._files:
            self._files.add(file)
            tokens += rough_tokens(self._root.shortened(file)) + _HANDLE_TOKENS
        return Pick(tokens, self._show(term.text), term=term)

    def _spell_out(self, term: str) -> Pick | None:
        """A path that is wanted whole stands whole in the timeline, which costs less than a second mention."""
        if not self._root.is_in(term):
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
        self.explained.update(shows)
        return shows
