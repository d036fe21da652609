"""Scoring each step and unit once, when it is archived. After that only its age changes."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import filterfalse
from math import log
from operator import itemgetter
from typing import NamedTuple

from ..host import split_host_text
from ..text import rough_tokens
from . import words
from .details import add_rarity, add_result_features, argument_features
from .entries import Entry, Step
from .envelopes import Envelope, ToolHabits
from .outcomes import LONGEST_ANSWER, is_from_a_person, reports_failure, verdict_features
from .passage import LONGEST_UNIT, Passage, is_prose, without_digits
from .ranker import Features, UnitFeatures, score
from .readable import first_echo, is_echo
from .speech import SHORT_REPLY, assistant_features, ends_turn, is_question, paste_features, questions_in

_SHORT_RESULT = 320  # characters; cutting so short a result would save less than its handle costs
_PROSE_RESULT = 900  # a few sentences are whole too, as they may be all that a sub-agent had to say
_MOST_UNITS_WHOLE = 40
_HINDSIGHT = 3  # replies of the model
_MOST_QUOTES = 60  # of one result or argument
_USUAL_STEP = 30  # tokens
_QUOTE_TOKENS = 8  # a cut's marks, and the heading or key that a unit often brings along
_RANKS_AS_ONE = 3  # the first few units of a text lose little by their rank


class _Asides(NamedTuple):
    """The units that a host has appended to a result."""

    reminders: set[int]
    others: set[int]
    """Such as what the user typed meanwhile."""


class Appraiser:
    def __init__(self, entries: list[Entry], seen: Mapping[str, int]) -> None:
        """Both are the ledger's own, and grow. `seen` counts the results that hold each fact."""
        self._entries = entries
        self._seen = seen
        self._learned = 0
        """How many entries have been counted."""
        self._settled = 0
        """How many entries have their final scores."""
        self._repeats: dict[Entry, list[int]] = {}
        """A message -> how often the wording of each of its units had come by then."""
        self._wordings: Counter[bytes] = Counter()
        self._habits: defaultdict[str, ToolHabits] = defaultdict(ToolHabits)
        self._calls: Counter[str] = Counter()
        self._labels: Counter[str] = Counter()
        self._asides: Counter[str] = Counter()

    def catch_up(self) -> None:
        """Score what is new. What follows the newest reply is not known yet, so that one is scored again next time."""
        entries = self._entries
        for entry in entries[self._learned :]:
            self._learn(entry)
        self._learned = len(entries)
        unsettled = entries[self._settled :]
        for entry in unsettled:
            self._appraise(entry)
        for entry in unsettled:
            if entry.step and entry.step.first is entry:
                self._appraise_step(entry.step)
            if entry.request < entries[-1].request:
                self._settle(entry)

    def _settle(self, entry: Entry) -> None:
        """Let go of what only its scoring needed."""
        self._settled = entry.index + 1
        entry.shapes = ()
        self._repeats.pop(entry, None)

    # Counting what is usual

    def _learn(self, entry: Entry) -> None:
        step = entry.step
        if step is None:
            self._learn_wordings(entry)
            return
        if step.first is entry:
            self._calls[step.tool] += 1
            self._labels[without_digits(step.label)] += 1
        if entry.kind == "result":
            self._habits[step.tool].learn(entry.passage, entry.shapes)
            self._asides.update(without_digits(aside) for aside in _asides(entry.passage))

    def _learn_wordings(self, message: Entry) -> None:
        repeats = []
        for shape in message.shapes:
            self._wordings[shape] += 1
            repeats.append(self._wordings[shape])
        self._repeats[message] = repeats

    # Scoring

    def _appraise(self, entry: Entry) -> None:
        if entry.kind == "result":
            self._appraise_result(entry)
        elif entry.kind == "call":
            features = argument_features(entry, self._replies_after(entry), self._seen)
            entry.quotes = _ranked(features, entry.passage)[:_MOST_QUOTES]
        elif entry.kind == "assistant":
            features = assistant_features(entry, self._repeats[entry], self._next(entry))
            entry.quotes = _ranked(features, entry.passage)
        else:
            features = paste_features(entry, self._repeats[entry])
            entry.quotes = _ranked(features, entry.passage)
            entry.question = self._question_before(entry)

    def _appraise_result(self, result: Entry) -> None:
        assert result.step
        passage = result.passage
        envelope = self._habits[result.step.tool].envelope(passage, result.shapes)
        asides = self._split_asides(passage)
        features = verdict_features(result)
        verdicts = {at for at, found in features.items() if "failure" in found or "tally" in found}
        silent = envelope.empty | asides.reminders
        routine = silent | (envelope.varying - verdicts)
        result.silent = tuple(silent)
        result.routine = tuple(routine)
        content = _without(routine, range(len(passage.units)))

        result.is_whole = _is_quoted_whole(result, content)
        if result.is_whole:
            result.quotes = ()
            result.gist = tuple(content or _gist_of_bare_envelope(passage, envelope))
            return

        if not result.is_code:
            content = _first_copies(passage, content)
        body = _without(envelope.unusual | envelope.other, content) or content
        add_result_features(result, body, self._replies_after(result), self._seen, features)
        add_rarity(result, features)
        quotable = _quotable(features, passage, content)
        result.quotes = _ranked(quotable, passage)[:_MOST_QUOTES]
        if not result.is_listing and passage.length_of(content) <= _SHORT_RESULT:
            result.gist = tuple(content)  # it is long only because it repeats itself
        else:
            result.gist = tuple({*envelope.unusual, *asides.others, *_gist(result, body, quotable)})

    def _split_asides(self, passage: Passage) -> _Asides:
        """A host may append a reminder to a result, or what the user typed meanwhile. Only reminders recur."""
        reminders: set[int] = set()
        others: set[int] = set()
        for aside in _asides(passage):
            first = passage.unit_at(passage.text.rfind(aside))
            units = range(first, first + aside.count("\n") + 1)
            if self._asides[without_digits(aside)] > 1:
                reminders.update(units)
            elif len(aside) <= LONGEST_ANSWER:
                others.update(units)
        return _Asides(reminders, others)

    def _appraise_step(self, step: Step) -> None:
        gist = []
        for result in step.results:
            gist += [result.passage.units[at].strip() for at in sorted(result.gist)]
        said = "\n".join(gist)
        step.outcome = said.replace(step.file, "\0") if step.file else said
        step.is_running = step.is_whole and step.effect != "looks" and bool(words.STILL_RUNNING.search(said))
        step.score = score(self._step_features(step, gist, said))

    def _step_features(self, step: Step, gist: list[str], said: str) -> Features:
        """`said` is the gist as one text."""
        only_looks = step.effect == "looks"
        is_flagged = any(result.note.failed for result in step.results)
        failed = is_flagged or any(map(reports_failure, gist))
        replies = self._replies_after(step.first)
        _, asides = split_host_text(said)
        return {
            "step": 1,
            "log_step_tokens": log(rough_tokens(step.label + said) / _USUAL_STEP),
            "log_tool_share": log(self._calls[step.tool] / self._calls.total()),
            "log_repeats": log(self._labels[without_digits(step.label)]) / 2,
            "failed": failed,
            "changes": step.effect == "changes",
            "acts": not only_looks and (step.has_long_argument or step.is_whole),
            "only_looks": only_looks and not failed,
            "delegates": step.delegates and not step.is_plan and any(map(is_prose, gist)),
            "ends_request": bool(replies) and self._hands_back(replies[0]),
            "asks": step.is_whole and is_question(said) and is_prose(said),
            "from_a_person": bool(asides) or any(map(is_from_a_person, step.results)),
        }

    # What stands around an entry

    def _next(self, entry: Entry) -> Entry | None:
        index = entry.index + 1
        return self._entries[index] if index < len(self._entries) else None

    def _hands_back(self, entry: Entry) -> bool:
        return entry.kind == "assistant" and ends_turn(self._next(entry))

    def _replies_after(self, entry: Entry) -> list[Entry]:
        replies = []
        for index in range(entry.index + 1, len(self._entries)):
            other = self._entries[index]
            if other.request > entry.request + _HINDSIGHT:
                break
            if other.request > entry.request and other.kind != "result":
                replies.append(other)
        return replies

    def _question_before(self, entry: Entry) -> Entry | None:
        if entry.kind != "user" or len(entry.said) > SHORT_REPLY:
            return None
        for index in reversed(range(entry.index)):
            previous = self._entries[index]
            if previous.kind == "assistant" and questions_in(previous):
                return previous
            if previous.kind != "host":
                break
        return None


def _quotable(features: UnitFeatures, passage: Passage, content: list[int]) -> UnitFeatures:
    """The features of the content, less a library's own stack frames."""
    featured = features.keys() & content
    return {at: features[at] for at in featured if not words.LIBRARY_FRAME.search(passage.units[at])}


def _ranked(features: UnitFeatures, passage: Passage) -> tuple[tuple[float, int], ...]:
    """The units with their scores, the best first. Of equal ones, the earlier."""
    scores = []
    for at in sorted(features):
        unit = passage.units[at]
        if len(unit) <= LONGEST_UNIT:
            features[at]["log_tokens"] = log(rough_tokens(unit) + _QUOTE_TOKENS)
            scores.append((score(features[at]), at))
    scores.sort(key=itemgetter(0), reverse=True)

    rank_weight = score({"log_rank": 1})
    ranked = []
    for rank, (value, at) in enumerate(scores):
        log_rank = log(1 + rank / _RANKS_AS_ONE)
        ranked.append((value + rank_weight * log_rank, at))
    return tuple(ranked)


def _gist_of_bare_envelope(passage: Passage, envelope: Envelope) -> Sequence[int]:
    """In a result without content, the envelope is all that there is to say."""
    return [min(envelope.empty)] if envelope.empty else range(len(passage.units))


def _gist(result: Entry, content: list[int], features: UnitFeatures) -> Collection[int]:
    """The one line that best says how a long result went. A file's text has none, but a change to it has."""
    step = result.step
    assert step
    with_context = result.passage.with_context
    if result.is_listing:
        has_outcome = step.has_long_argument or result.note.failed
        return with_context(content[0]) if has_outcome else set()
    if step.delegates:  # a report may open with the host's preamble, and ends on its findings
        edges = [at for at in content if at in features and _has_any(features[at], ("opening", "closing"))]
        if any(features[at].get("report") for at in edges):
            return set().union(*map(with_context, edges))
    printed = _printed_by_the_call(result, step.command)
    for signs in _signs_of_a_gist(step):
        for at in printed:
            if _has_any(features[at], signs):
                return with_context(at)
    return set()


def _signs_of_a_gist(step: Step) -> Iterator[tuple[str, ...]]:
    """Groups of features that may mark the gist of its result, the surest first."""
    yield ("sought",) if step.is_search else ("failure", "tally")
    # A command ends on its outcome. What it was asked for may stand in any line, as a test's name does.
    if step.runs_something:
        yield ("closing",)
    edge = "closing" if step.command else "opening"
    yield ("sought", "stands_out", edge, "report")


def _has_any(features: Features, names: Iterable[str]) -> bool:
    return any(map(features.get, names))


def _printed_by_the_call(result: Entry, command: str) -> list[int]:
    """Its quotable units, less a terminal's echo, all that precedes that, and a banner that the command spells out."""
    units = result.passage.units
    start = first_echo(units, command) or 0
    printed = []
    for _, at in result.quotes:
        unit = units[at]
        if at >= start and unit.strip() not in command and not is_echo(unit, command):
            printed.append(at)
    return printed


def _is_quoted_whole(result: Entry, content: list[int]) -> bool:
    if len(content) > _MOST_UNITS_WHOLE:
        return False
    size = result.passage.length_of(content)
    if size <= _SHORT_RESULT or is_from_a_person(result):
        return True
    if size > _PROSE_RESULT or result.is_listing:
        return False
    units = [result.passage.units[at] for at in content]
    has_repeats = len(set(units)) < len(units)
    return not has_repeats and all(map(is_prose, units))


def _asides(passage: Passage) -> list[str]:
    if not passage.text.endswith(">"):
        return []
    _, asides = split_host_text(passage.text)
    return asides


def _without(unwanted: set[int], indexes: Iterable[int]) -> list[int]:
    return list(filterfalse(unwanted.__contains__, indexes))


def _first_copies(passage: Passage, indexes: list[int]) -> list[int]:
    """These units less their repeats. One that comes again after another unit may be said of another thing."""
    firsts: dict[tuple[str, str], int] = {}
    before = ""
    for at, unit in enumerate(passage.units):
        if unit != before:
            firsts.setdefault((before, unit), at)
        before = unit
    kept = set(firsts.values())
    return [at for at in indexes if at in kept]
