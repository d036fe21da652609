"""Scoring each step and unit once, when it is archived. After that only its age changes."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from itertools import filterfalse, pairwise
from math import log

from ..host import split_host_text
from ..text import rough_tokens
from . import words
from .details import add_rarity, add_result_features, argument_features
from .entries import Entry, Step
from .envelopes import ToolHabits
from .outcomes import LONGEST_ANSWER, is_from_a_person, reports_failure, verdict_features
from .passage import LONGEST_UNIT, Passage, is_prose, without_digits
from .ranker import UnitFeatures, score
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


class Appraiser:
    def __init__(self, entries: list[Entry], seen: Mapping[str, int]) -> None:
        """Both are the ledger's own, and grow. `seen` counts the results that hold each fact."""
        self._entries = entries
        self._seen = seen
        self._learned = 0
        self._settled = 0
        self._repeats: dict[Entry, list[int]] = {}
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
                self._settled = entry.index + 1
                entry.shapes = ()
                self._repeats.pop(entry, None)

    def _learn(self, entry: Entry) -> None:
        """Count what is usual."""
        shapes = entry.shapes
        step = entry.step
        if step is None:
            self._repeats[entry] = []
            for shape in shapes:
                self._wordings[shape] += 1
                self._repeats[entry].append(self._wordings[shape])
            return
        if step.first is entry:
            self._calls[step.tool] += 1
            self._labels[without_digits(step.label)] += 1
        if entry.kind == "result":
            self._habits[step.tool].learn(entry.passage, shapes)
            self._asides.update(without_digits(aside) for aside in _asides(entry.passage))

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
            entry.quotes = _ranked(paste_features(entry, self._repeats[entry]), entry.passage)
            entry.question = self._question_before(entry)

    def _appraise_result(self, result: Entry) -> None:
        assert result.step
        passage = result.passage
        shapes = result.shapes
        envelope = self._habits[result.step.tool].envelope(passage, shapes)
        features = verdict_features(result)
        verdicts = {at for at, found in features.items() if "failure" in found or "tally" in found}
        reminders, asides = self._split_asides(passage)
        silent = envelope.empty | reminders
        routine = silent | (envelope.varying - verdicts)
        result.silent = tuple(silent)
        result.routine = tuple(routine)
        result.quotes = ()
        result.is_whole = _is_quoted_whole(result)
        if result.is_whole:
            told = [at for at in range(len(passage.units)) if at not in routine]
            # Failing that, the envelope is all that there is to say.
            result.gist = tuple(told or sorted(envelope.empty)[:1] or range(len(passage.units)))
            return

        content = list(filterfalse(routine.__contains__, range(len(passage.units))))
        if not result.is_code:
            content = _first_copies(passage, content)
        wrapping = envelope.unusual | envelope.other
        body = list(filterfalse(wrapping.__contains__, content)) or content
        add_result_features(result, body, self._replies_after(result), self._seen, features)
        add_rarity(result, features)
        own = (at for at in features.keys() & content if not words.LIBRARY_FRAME.search(passage.units[at]))
        wanted = {at: features[at] for at in own}
        result.quotes = _ranked(wanted, passage)[:_MOST_QUOTES]
        if not result.is_listing and sum(len(passage.units[at]) for at in content) <= _SHORT_RESULT:
            result.gist = tuple(content)  # it is long only because it repeats itself
        else:
            result.gist = tuple({*envelope.unusual, *asides, *_gist(result, body, wanted)})

    def _split_asides(self, passage: Passage) -> tuple[set[int], set[int]]:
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
        return reminders, others

    def _appraise_step(self, step: Step) -> None:
        gist = [result.passage.units[at].strip() for result in step.results for at in sorted(result.gist)]
        said = "\n".join(gist)
        step.outcome = said.replace(step.file, "\0") if step.file else said
        is_short = all(result.is_whole for result in step.results)
        only_looks = step.effect == "looks"
        failed = any(result.note.failed for result in step.results) or any(map(reports_failure, gist))
        step.is_running = is_short and not only_looks and bool(words.STILL_RUNNING.search(said))
        next_reply = self._replies_after(step.first)[:1]
        step.score = score(
            {
                "step": 1,
                "log_step_tokens": log(rough_tokens(step.label + said) / _USUAL_STEP),
                "log_tool_share": log(self._calls[step.tool] / self._calls.total()),
                "log_repeats": log(self._labels[without_digits(step.label)]) / 2,
                "failed": failed,
                "changes": step.effect == "changes",
                "acts": not only_looks and (step.has_long_argument or is_short),
                "only_looks": only_looks and not failed,
                "delegates": step.delegates and not step.is_plan and any(map(is_prose, gist)),
                "ends_request": any(self._hands_back(reply) for reply in next_reply),
                "asks": is_short and is_question(said) and is_prose(said),
                "from_a_person": any(map(is_from_a_person, step.results)) or bool(split_host_text(said)[1]),
            }
        )

    # What stands around an entry

    def _next(self, entry: Entry) -> Entry | None:
        return self._entries[entry.index + 1] if entry.index + 1 < len(self._entries) else None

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
        earlier = (self._entries[index] for index in range(entry.index - 1, -1, -1))
        previous = next((other for other in earlier if other.kind != "host"), None)
        return previous if previous and previous.kind == "assistant" and questions_in(previous) else None


def _ranked(features: UnitFeatures, passage: Passage) -> tuple[tuple[float, int], ...]:
    """The units with their scores, the best first."""
    scores = []
    for at, found in features.items():
        if len(passage.units[at]) <= LONGEST_UNIT:
            found["log_tokens"] = log(rough_tokens(passage.units[at]) + _QUOTE_TOKENS)
            scores.append((score(found), at))
    scores.sort(key=lambda pair: (-pair[0], pair[1]))
    per_rank = score({"log_rank": 1})
    return tuple([(value + per_rank * log(1 + rank / _RANKS_AS_ONE), at) for rank, (value, at) in enumerate(scores)])


def _gist(result: Entry, content: list[int], features: UnitFeatures) -> Collection[int]:
    """The one line that best says how a long result went. A file's text has none, but a change to it has."""
    step = result.step
    assert step
    if result.is_listing and (step.has_long_argument or result.note.failed):
        return result.passage.with_context(content[0])
    if result.is_listing:
        return set()
    if step.delegates:  # a report may open with the host's preamble, and ends on its findings
        ends = [at for at in content if features.get(at, {}).keys() & {"opening", "closing"}]
        if any(features[at].get("report") for at in ends):
            return set().union(*map(result.passage.with_context, ends))
    telling = ("sought",) if step.is_search else ("failure", "tally")
    # A command ends on its outcome. What it was asked for may stand in any line, as a test's name does.
    ending = ("closing",) if step.command and step.effect != "looks" else ()
    edge = "closing" if step.command else "opening"
    own = _printed_by_the_call(result, step.command)
    for names in (telling, ending, ("sought", "stands_out", edge, "report")):
        for at in own:
            if any(features[at].get(name) for name in names):
                return result.passage.with_context(at)
    return set()


def _printed_by_the_call(result: Entry, command: str) -> list[int]:
    """Its quotable units, less a terminal's echo, all that precedes that, and a banner that the command spells out."""
    units = result.passage.units
    start = first_echo(units, command) or 0
    quotable = (at for _, at in result.quotes if at >= start)
    return [at for at in quotable if units[at].strip() not in command and not is_echo(units[at], command)]


def _is_quoted_whole(result: Entry) -> bool:
    if len(result.passage.units) - len(result.routine) > _MOST_UNITS_WHOLE:
        return False
    units = [unit for at, unit in enumerate(result.passage.units) if at not in result.routine]
    size = sum(map(len, units))
    if size <= _SHORT_RESULT or is_from_a_person(result):
        return True
    if size > _PROSE_RESULT or result.is_listing:
        return False
    return len(set(units)) == len(units) and all(map(is_prose, units))


def _asides(passage: Passage) -> list[str]:
    return split_host_text(passage.text)[1] if passage.text.endswith(">") else []


def _first_copies(passage: Passage, indexes: list[int]) -> list[int]:
    """These units less their repeats. One that comes again after another unit may be said of another thing."""
    pairs = list(pairwise(["", *passage.units]))
    firsts = dict(zip(reversed(pairs), reversed(range(len(pairs))), strict=True))
    kept = {at for (before, unit), at in firsts.items() if unit != before}
    return list(filter(kept.__contains__, indexes))
