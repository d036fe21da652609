"""All that a conversation has said so far, cut into units and indexed. It grows by one archive at a time."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain, filterfalse

from ..history import Note
from ..host import is_command_output, is_relayed, split_user_message
from ..text import without_colours
from .appraiser import Appraiser
from .calls import (
    Labeller,
    argument_lines,
    new_text,
    read_arguments,
    rewrites_file,
    strings_in,
    writes_file,
)
from .entries import Entry, Kind, Step
from .facts import FactFinder, is_easy_to_guess, phrases
from .far_past import FarPast, without_text
from .frame import digest_id, plain_name, take_apart
from .mentions import CHANNELS, Channel, Mentions, reusable_lines
from .passage import LOG_LINES_PER_TEMPLATE, Passage, is_log
from .readable import readable_lines, without_echoed_input
from .signatures import signatures
from .steps import mentions_in, read_step
from .terms import Terms
from .words import CODE_FILE, LOG_FILE

_SHORTEST_LISTING = 6  # lines; a refusal to show a file is shorter
_EARLIER_VERSIONS = 20  # of a file that is written anew; older ones have been counted before, or rank low
_IDS_OF_A_RECEIPT = 4  # a result with so few facts is about them, as a booking is about its number
_SHORT_OUTPUT = 2000  # characters; a longer output of the user's own command is cut like any result


class Ledger:
    def __init__(self, whole_text: Callable[[Note], str]) -> None:
        """`whole_text` gives what a note stands for, which for a stub is more than it says."""
        self.positions = 0
        self.entries: list[Entry] = []
        self.finder = FactFinder()
        self.far_past = FarPast(self.finder)
        self.mentions = {channel: Mentions() for channel in CHANNELS}
        self.replaced_lines: set[str] = set()
        """Lines that a call asked to replace, and that have not come up since."""
        self.signatures: dict[str, str] = {}
        """A function's name -> its latest signature."""
        self.latest_steps: dict[str, dict[str, Step]] = {}
        """A subject -> a tool -> its latest call about that subject."""
        self.steps_on: dict[str, list[Step]] = {}
        """A file -> the calls about it."""
        self.facts_shown: Counter[str] = Counter()
        self.facts_taken_up: Counter[str] = Counter()
        """A tool -> how many facts its results were the first to show, and how many of them a call then used."""
        self.terms = Terms(self.finder)
        self._whole_text = whole_text
        self._notes: dict[int, list[Note]] = {}
        self._steps: dict[tuple[int, int], Step] = {}
        """By `Note.call`, which a call shares with its results."""
        self._series: list[Step] = []
        self._labeller = Labeller()
        self._appraiser = Appraiser(self.entries, self.mentions["seen"].count)

    def at(self, position: int) -> list[Note]:
        return self._notes.get(position, [])

    def notes(self) -> Iterator[Note]:
        return chain.from_iterable(self._notes.values())

    def latest_with(self, term: str, channels: Iterable[Channel]) -> Entry | None:
        """The entry that tells a term's latest state."""
        latest = -1
        for channel in channels:
            index = self.mentions[channel].last.get(term, -1)
            if index > latest:
                latest = index
        return self.entries[latest] if latest >= 0 else None

    def was_repeated(self, step: Step) -> bool:
        """Whether the same call was made again later."""
        if not step.subjects:
            return False
        whole_call = step.subjects[0]
        return self.latest_steps[whole_call][step.tool] is not step

    def add_far_past(self, notes: Sequence[Note]) -> None:
        """Take in only what people said. The rest of so old an archive is seldom chosen, and is slow to read.

        `add` must follow.
        """
        self._keep([without_text(note) for note in notes])
        self._read(self.far_past.sift(notes))

    def add(self, notes: Sequence[Note]) -> None:
        self._keep(notes)
        self._read(notes)
        self._appraiser.catch_up()

    def _keep(self, notes: Sequence[Note]) -> None:
        for note in notes:
            self._notes.setdefault(note.position, []).append(note)

    def _read(self, notes: Sequence[Note]) -> None:
        for note in notes:
            if note.kind == "user":
                self._add_user_message(note)
            elif note.kind == "assistant":
                self._add_speech("assistant", note, note.text, note.speaker)
            elif note.kind == "call":
                self._add_call(note)
            elif note.kind in ("result", "opaque"):
                self._add_result(note, self._whole_text(note))
            elif note.kind == "media" and self.at(note.position)[0].kind in ("user", "result"):
                self._add_result(note, "", label=f"An attachment, stored as {note.handle}")

    def _add_user_message(self, note: Note) -> None:
        text = self._whole_text(note)
        if digest_id(text):
            self._add_earlier_digest(note, text)
            return
        own, blocks = split_user_message(text)
        for block in blocks:
            if is_relayed(block) or (is_command_output(block) and len(block) > _SHORT_OUTPUT):
                self._add_result(note, block, label="Passed on by the host")
            else:
                self._add_speech("host", note, block, "")
        self._add_speech("user", note, own, note.speaker)

    def _add_earlier_digest(self, note: Note, text: str) -> None:
        for tag, speaker, stretch in take_apart(text):
            if tag:
                self._add_speech("user" if tag == "user" else "host", note, stretch, speaker)
            elif stretch.strip():
                self._add_result(note, stretch, label="From an earlier digest")

    def _add_speech(self, kind: Kind, note: Note, text: str, speaker: str) -> None:
        if not text.strip():
            return
        passage = Passage(without_colours(text).splitlines(), split_above=0)
        entry = self._enter(kind, note, passage, self._facts_in(passage.text))
        entry.shapes = passage.shapes()
        entry.speaker = speaker
        entry.said = "" if kind == "assistant" else text
        self.mentions["said"].add(entry.facts, entry.index)

    def _add_call(self, note: Note) -> None:
        arguments = read_arguments(note.text)
        passage = Passage(argument_lines(arguments))
        names = {argument.name for argument in arguments}
        facts = filterfalse(names.__contains__, self.finder.identifiers(passage.text))
        entry = self._enter("call", note, passage, facts)
        step = entry.step = read_step(entry, arguments, self._labeller, self.finder)
        texts = list(strings_in([argument.value for argument in arguments]))
        lines = "\n".join(texts).splitlines()
        entry.lines = reusable_lines([*lines, *self._signatures_in(entry)])
        self._index(step)
        self._count_uptake(entry)
        for channel, terms in mentions_in(step, texts):
            self.mentions[channel].add(terms, entry.index)
        self._note_replaced_lines(step)

    def _index(self, step: Step) -> None:
        if step.first.note.call:
            self._steps[step.first.note.call] = step
        if step.file:
            self.steps_on.setdefault(step.file, []).append(step)
        for subject in step.subjects:
            self.latest_steps.setdefault(subject, {})[step.tool] = step
        if step.effect == "changes":
            if not self._series or self._series[-1].label != step.label:
                self._series = []
            self._series.append(step)
            step.series = self._series

    def _note_replaced_lines(self, step: Step) -> None:
        self.replaced_lines.update(reusable_lines(step.replaces.splitlines()))
        if step.file and rewrites_file(step.arguments):
            earlier_steps = self.steps_on[step.file][-_EARLIER_VERSIONS - 1 : -1]  # the last is this one
            for earlier in earlier_steps:
                for version in (earlier.first, *earlier.results):
                    self.replaced_lines.update(version.lines)
        written = step.first.lines
        if step.replaces:
            written = reusable_lines(new_text(step.arguments).splitlines())
        self.replaced_lines.difference_update(written)

    def _count_uptake(self, call: Entry) -> None:
        seen = self.mentions["seen"].last
        used = self.mentions["used"].last
        drafted = self.mentions["drafted"].last
        for fact in call.facts:
            if fact in seen and fact not in used and fact not in drafted:
                result = self.entries[seen[fact]]
                self.facts_taken_up[result.note.tool] += 1

    def _add_result(self, note: Note, text: str, label: str = "") -> None:
        """`label` names a text that answers no call, and so becomes a step of its own."""
        step = self._steps.get(note.call) if note.call and not label else None
        lines = readable_lines(text, step.file if step else None)
        if step and step.command:
            lines = without_echoed_input(lines, step.command)
        passage = Passage(lines)
        entry = self._enter("result", note, passage, ())
        if step:
            _tell_from_call(entry, step)
        entry.shapes = passage.shapes()
        odd_lines = None if entry.is_listing else _odd_lines(entry)
        entry.is_log = odd_lines is not None
        entry.facts = self._facts_of_result(entry, odd_lines)
        self._attach(entry, step, label)

        self.facts_shown[note.tool] += self.mentions["seen"].add(entry.facts, entry.index)
        if odd_lines is not None:
            self.mentions["odd"].add(list(self._facts_in(odd_lines)), entry.index)
        self._note_lines_read(entry)

    def _note_lines_read(self, result: Entry) -> None:
        units = result.passage.units
        may_show_file = bool(result.file) and len(units) >= _SHORTEST_LISTING
        if not may_show_file and not result.is_code:
            return
        lines = units if may_show_file else ()
        result.lines = reusable_lines([*lines, *self._signatures_in(result)])
        self.mentions["read"].add(result.lines, result.index)
        self.replaced_lines.difference_update(result.lines)

    def _signatures_in(self, entry: Entry) -> Iterable[str]:
        """Also notes each as the latest of its function."""
        assert entry.step
        if not CODE_FILE.search(entry.step.label):
            return ()
        code = new_text(entry.step.arguments) if entry.kind == "call" else entry.passage.text
        found = dict(signatures(code))
        self.signatures |= found
        return found.values()

    def _facts_of_result(self, result: Entry, odd_lines: str | None) -> Collection[str]:
        """Dates, amounts and people are not sought in code, nor in the lines that a log repeats."""
        text = result.passage.text
        identifiers = self.finder.identifiers(text)
        if result.is_code:
            return dict.fromkeys(filterfalse(is_easy_to_guess, identifiers))
        prose = text if odd_lines is None else odd_lines
        return dict.fromkeys(chain(identifiers, phrases(prose)))

    def _facts_in(self, prose: str) -> Iterator[str]:
        return chain(self.finder.identifiers(prose), phrases(prose))

    def _attach(self, result: Entry, step: Step | None, label: str) -> None:
        """`step` is that of the result's call, if it has one."""
        tool = plain_name(result.note.tool)
        if step is None:
            step = Step(tool, label or tool or "A provider's block", result, [])
        elif step.first.request != result.request:  # it stands where it came, so that the order holds
            step = Step(step.tool, f"Later, from {step.label}", result, [])
        step.results.append(result)
        result.step = step
        if step.call and len(result.facts) <= _IDS_OF_A_RECEIPT:
            step.subjects += result.facts
        if step.effect == "unknown":
            self._series = []

    def _enter(self, kind: Kind, note: Note, passage: Passage, facts: Iterable[str]) -> Entry:
        request = 0
        if self.entries:
            previous = self.entries[-1]
            starts_reply = kind in ("assistant", "call") and previous.kind not in ("assistant", "call")
            request = previous.request + 1 if starts_reply else previous.request
        entry = Entry(kind, note, len(self.entries), request, passage, dict.fromkeys(facts).keys())
        self.entries.append(entry)
        return entry


def _tell_from_call(result: Entry, step: Step) -> None:
    """Sets whether the result is a listing, and whether it is code."""
    if len(result.passage.units) < _SHORTEST_LISTING:
        return
    # A call that names a file may also run it or hand it in, and then its result is an outcome.
    # An editor shows what it has written. A shell does not, and shows what the commands after that print.
    is_edit = writes_file(step.arguments, step.file) and not step.command
    shows_files = step.effect == "looks" or is_edit
    result.is_listing = shows_files and bool(step.file)
    result.is_code = shows_files and bool(CODE_FILE.search(step.label)) and not LOG_FILE.search(step.label)


def _odd_lines(result: Entry) -> str | None:
    """If most lines follow a few templates, the others. None for any other text."""
    shapes = result.shapes
    if not is_log(shapes):
        return None
    counts = Counter(shapes)
    pairs = zip(result.passage.units, shapes, strict=True)
    return "\n".join(unit for unit, shape in pairs if counts[shape] < LOG_LINES_PER_TEMPLATE)
