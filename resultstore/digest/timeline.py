"""The timeline's text: each message and step that was picked, with a mark at each cut."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from ..text import count
from .entries import Entry, Step
from .frame import defused, plain_name, speech
from .instructions import Instructions
from .ledger import Ledger
from .page import Page
from .passage import indentation, runs
from .paths import Root
from .picks import Pick

_WORTH_A_HANDLE = 1000  # characters left out of the assistant's message
_WORTH_A_REFERENCE = 40  # characters of a result that an earlier one has said


class Timeline:
    def __init__(self, ledger: Ledger, gone: list[Entry], instructions: Instructions, root: Root) -> None:
        """`gone` are the entries that the model no longer sees."""
        self._far_past = ledger.far_past
        self._instructions = instructions
        self._root = root
        self._is_gone = set(gone)
        self._events = _events(ledger, gone)
        self._steps_in_turn = Counter(event.first.turn for event in self._events if isinstance(event, Step))
        self._quotations: dict[tuple[Entry, frozenset[int]], list[str]] = {}
        self._units: defaultdict[Entry, set[int]] = defaultdict(set)
        """The units that are picked."""
        self._spelled_out: set[Step | None] = set()
        self._first_with: dict[tuple[str, str], Step] = {}
        """A tool and an outcome -> the step that later ones refer to."""
        self.counts_gaps = True
        """Whether it says where calls are left out. The smallest digests give only their total."""

    def render(self, picks: Sequence[Pick]) -> str:
        self._units.clear()
        self._first_with.clear()
        for pick in picks:
            for entry, indexes in pick.units:
                self._units[entry].update(indexes)
        self._spelled_out = {pick.spells_out for pick in picks}
        steps = {step for pick in picks for step in pick.steps}
        return "\n".join(self._lines(steps))

    def _lines(self, steps: set[Step]) -> Iterator[str]:
        page = Page()
        if self._far_past.calls_passed_over:
            calls = count(self._far_past.calls_passed_over, "call")
            page.add_message(f"Left out all through 1-{self._far_past.turns}: {calls}", is_assistants=False)
        for event in self._events:
            if isinstance(event, Entry):
                page.add_message(self._message(event), is_assistants=event.kind == "assistant")
            elif event in steps:
                page.add_step(self._step(event), event)
            elif self.counts_gaps:
                page.leave_out(event)
        return page.lines()

    # Messages

    def _message(self, entry: Entry) -> str:
        if entry.kind == "assistant":
            return self._assistant(entry) if entry in self._units else ""
        if entry not in self._is_gone:
            return f"{entry.turn} (the user's message that follows this digest)"
        if entry not in self._instructions.kept:
            return ""
        return speech(entry.kind, entry.turn, entry.speaker, self._words_of(entry))

    def _words_of(self, message: Entry) -> str:
        first_copy = self._instructions.repeats.get(message)
        if first_copy:
            return f"(as in turn {first_copy.turn})"
        if self._instructions.is_shown_whole(message, self._units[message]):
            return message.said
        return "\n".join([*self._quoted(message), f"(whole message: {message.note.handle})"])

    def _assistant(self, entry: Entry) -> str:
        """On one line, so that nothing in it can pass for a line of ours."""
        text = " ".join(unit.strip() for unit in self._quoted(entry))
        if len(entry.passage.text) - len(text) > _WORTH_A_HANDLE:
            text += f" {entry.note.handle}"
        name = f" {plain_name(entry.speaker)}" if entry.speaker else ""
        return defused(f"{entry.turn} Assistant{name}: {text}")

    # Steps

    def _step(self, step: Step) -> str:
        label = step.label if step in self._spelled_out else self._root.shortened(step.label)
        remarks = list(_remarks(step))
        arguments = [f"< {unit}" for unit in self._quoted(step.call)] if step.call else []
        results = [f"> {unit}" for result in step.results for unit in self._quoted(result)]
        earlier = self._earlier_alike(step, results)
        if earlier:
            remarks.append(f"(result as in {earlier.first.turn})")
            results = []
        heading = " ".join([label, *remarks])
        is_on_one_line = len(results) == 1 and not arguments
        separator = " " if is_on_one_line else "\n"
        quotations = "".join(separator + line for line in arguments + results)
        return defused(heading + self._root.shortened(quotations))

    def _earlier_alike(self, step: Step, quoted: list[str]) -> Step | None:
        """A step whose result says the same, but for the file or id. Its number must stand for it alone."""
        if sum(map(len, quoted)) <= _WORTH_A_REFERENCE or not step.is_whole:
            return None
        earlier = self._first_with.get((step.tool, step.outcome))
        if earlier:
            is_same_call = earlier.first.note.text == step.first.note.text
            return None if is_same_call else earlier
        if self._steps_in_turn[step.first.turn] == 1:
            self._first_with[step.tool, step.outcome] = step
        return None

    def _quoted(self, entry: Entry) -> list[str]:
        """A digest is laid out several times before it fits, and few quotations change between."""
        chosen = frozenset(self._units.get(entry, ()))
        if (entry, chosen) not in self._quotations:
            self._quotations[entry, chosen] = list(_with_cuts(entry, chosen))
        return self._quotations[entry, chosen]


def _events(ledger: Ledger, gone: list[Entry]) -> list[Entry | Step]:
    """The messages and steps that are gone, in order. A user's message among them has its place even if it stays."""
    if not gone:
        return []
    is_gone = set(gone)
    covered = ledger.entries[: gone[-1].index + 1]
    events = [entry.step or entry for entry in covered if entry in is_gone or entry.kind == "user"]
    return list(dict.fromkeys(events))


def _remarks(step: Step) -> Iterator[str]:
    if not step.results:
        yield "(no result)"
    for result in step.results:
        if result.note.failed:
            yield "(flagged as an error)"
        if result.needs_handle:
            yield result.note.handle
        elif not result.passage.units and result.note.kind != "media":
            yield "(empty result)"


def _with_cuts(entry: Entry, chosen: frozenset[int]) -> Iterator[str]:
    """The chosen units, with a mark at each cut."""
    units = entry.passage.units
    margin = min((indentation(units[at]) for at in chosen), default=0)
    stretches = runs(chosen)
    previous_end = 0
    for stretch in stretches:
        lines = [units[at][margin:] for at in stretch]
        if _is_a_cut(entry, range(previous_end, stretch.start)):
            lines[0] = f"… {lines[0]}"
        if stretch is stretches[-1] and _is_a_cut(entry, range(stretch.stop, len(units))):
            lines[-1] += " …"
        yield from lines
        previous_end = stretch.stop


def _is_a_cut(entry: Entry, left_out: range) -> bool:
    return any(at not in entry.silent for at in left_out)
