"""Putting a digest together within its budget."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from .. import budget
from ..history import Note, Summaries
from ..offloading import stub_handle
from ..text import count, sentences
from ..tokens import MESSAGE_OVERHEAD, Counter
from .candidates import Candidates
from .entries import Entry
from .facts import with_pieces
from .filling import fill
from .frame import CLOSE, defused, notes_heading, opening, quoted_notes
from .instructions import Instructions
from .ledger import Ledger
from .mentions import reusable_lines
from .paths import ROOT, Root
from .picks import Pick
from .selection import Selection
from .timeline import Timeline
from .working_set import render_working_set

_FOCUS_SHARE = 0.15
_TELLING_NOTES = 200  # tokens; a paragraph or less cannot have told what happened
_FOOTER_TOKENS = 60
_SHORT_PAST_TOKENS = 3000
_SHORT_PAST_SHARE = 0.6
_RETRY_SHARE = 0.9  # of what should fit; chance moves an estimate by about 4%, so one more try is nearly always enough


class Brief(NamedTuple):
    name: str
    instructions: str
    """The system prompt. What it says need not be repeated."""
    focus: str | None
    summaries: Summaries
    budget: int
    modest: int
    """What the digest keeps to, unless that is too little even for a short conversation."""


class Digest(NamedTuple):
    text: str = ""
    tokens: int = 0
    """Of its message, as it is worded when sent."""
    facts_kept: int = 0
    facts_archived: int = 0
    user_messages_archived: int = 0


def write_within(most: int, ledger: Ledger, in_view: Callable[[Note], bool], brief: Brief, counter: Counter) -> Digest:
    """A digest may pass its budget, as its parts are estimated apart. It passes `most` only at its smallest."""
    while True:
        digest = write_digest(ledger, in_view, brief, counter)
        excess = digest.tokens - most
        if excess <= 0 or brief.budget <= budget.SMALLEST_DIGEST:
            return digest
        smaller = int(_RETRY_SHARE * (brief.budget - excess))
        brief = brief._replace(budget=max(smaller, budget.SMALLEST_DIGEST))


def write_digest(ledger: Ledger, in_view: Callable[[Note], bool], brief: Brief, counter: Counter) -> Digest:
    """The digest of all in the ledger that is no longer in view. Empty if all of it is."""
    gone = [entry for entry in ledger.entries if not in_view(entry.note)]
    if not gone and all(map(in_view, ledger.notes())):
        return Digest()
    head = _head(brief, counter)
    room = brief.budget - counter.text(head) - _FOOTER_TOKENS
    instructions = Instructions([entry for entry in gone if entry.is_instruction], room, counter.text)
    root = Root(ledger.mentions["used"].count)
    known = _known(ledger, gone, f"{brief.instructions}\n{head}")
    selection = Selection(ledger, gone, known, root)
    timeline = Timeline(ledger, gone, instructions, root)

    def render(picks: list[Pick]) -> str:
        return _body(timeline.render(picks), render_working_set(picks, ledger, root), root)

    required = selection.required(instructions)
    least = counter.text(render(required))
    if least > room:
        timeline.counts_gaps = False
        least = counter.text(render(required))
    if brief.modest < room:
        room = min(room, max(brief.modest, least + _enough_for(gone, counter)))
    candidates = Candidates(ledger, gone, brief.focus, _told_by_notes(brief.summaries), room)
    missing = candidates.facts.keys() - known
    body, picks = fill(selection, candidates, required, render, counter, least=least, room=room)

    archived = len(missing.difference(*[pick.shows for pick in picks]))
    kept = len(missing) - archived
    archived += ledger.mentions["seen"].forgotten
    footer = _left_out(
        _calls_left_out(gone, picks) + ledger.far_past.calls_passed_over, archived, instructions.archived
    )
    text = "\n".join(filter(None, [head, body, footer, CLOSE]))
    return Digest(text, counter.own_text(text) + MESSAGE_OVERHEAD, kept, archived, instructions.archived)


def _told_by_notes(summaries: Summaries) -> int:
    """How many messages the timeline may leave to the notes. Thin ones must cost nothing but their price."""
    return summaries.noted if summaries.tokens >= _TELLING_NOTES else 0


def _enough_for(gone: list[Entry], counter: Counter) -> int:
    """Room for the facts of a short past, that still leaves the digest well below what it replaces."""
    replaced = 0
    for entry in gone:
        replaced += counter.text(entry.note.text)
        if _SHORT_PAST_SHARE * replaced >= _SHORT_PAST_TOKENS:
            return _SHORT_PAST_TOKENS
    return int(_SHORT_PAST_SHARE * replaced)


def _known(ledger: Ledger, gone: list[Entry], text: str) -> set[str]:
    """The facts and lines that the model sees outside the digest's body."""
    is_gone = set(gone)
    facts: set[str] = set()
    lines: set[str] = set()
    texts = [text]
    for entry in ledger.entries:
        if entry in is_gone:
            continue
        if stub_handle(entry.note.text):
            texts.append(entry.note.text)
        else:
            facts.update(entry.facts)
            lines.update(entry.lines)
    for shown in texts:
        facts.update(ledger.finder.identifiers(shown))
        lines.update(reusable_lines(shown.splitlines()))
    return lines.union(with_pieces(facts))


def _head(brief: Brief, counter: Counter) -> str:
    lines = [opening(brief.name)]
    notes = _newest_that_fit(brief.summaries.texts, brief.budget, counter)
    if notes:
        lines += [notes_heading(brief.summaries.noted), *notes]
    if focus := _start_of(brief.focus or "", _FOCUS_SHARE * brief.budget, counter):
        lines += ["## Focus of the next phase", f"> {defused(focus)}"]
    return "\n".join(lines)


def _start_of(text: str, room: float, counter: Counter) -> str:
    start = ""
    for sentence in sentences(" ".join(text.split())):
        room -= counter.text(sentence)
        if room < 0:
            return f"{start}…" if start else ""
        start += sentence
    return start


def _newest_that_fit(summaries: Sequence[str], digest_tokens: int, counter: Counter) -> list[str]:
    """As quoted lines. Only the newest may be cut, where the digest is smaller than was foreseen."""
    if not summaries:
        return []
    *earlier, newest = summaries
    room = budget.NOTES_SHARE * digest_tokens
    lines: list[str] = []
    for line in quoted_notes(newest):
        tokens = counter.text(line) + 1
        if tokens > room:
            start = _start_of(line, room - 1, counter)
            return [*lines, start] if start else lines
        lines.append(line)
        room -= tokens
    room = min(room, budget.NOTES_TOKENS - counter.text(newest))
    for summary in reversed(earlier):
        quoted = quoted_notes(summary)
        room -= counter.text("\n".join(quoted)) + 1
        if room < 0:
            break
        lines[:0] = quoted
    return lines


def _body(timeline: str, working_set: str, root: Root) -> str:
    sections = []
    if timeline or working_set:
        legend = (
            f" ({ROOT} stands for {defused(root.folder)})" if root.folder and ROOT in timeline + working_set else ""
        )
        sections += [f"## What happened, oldest first{legend}", timeline]
    if working_set:
        sections += ["## In play (scattered names and lines, which may have changed since)", working_set]
    return "\n".join(filter(None, sections))


def _calls_left_out(gone: list[Entry], picks: list[Pick]) -> int:
    steps = {entry.step for entry in gone if entry.step}
    return len(steps.difference(*(pick.steps for pick in picks)))


def _left_out(calls: int, facts: int, messages: int) -> str:
    counts = {"user message": messages, "call": calls, "more fact": facts}
    missing = "".join(f"{count(number, noun)}, " for noun, number in counts.items() if number)
    return (
        f"## Left out\n{missing}{'and all' if missing else 'All'} that is cut above. "
        "It is stored: find it with search_history(query), or open an r_ handle with read_result."
    )
