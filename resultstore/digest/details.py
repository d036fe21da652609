"""The features of the units in a long result or argument."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from math import log

from ..text import sentences
from . import words
from .entries import Entry, Step
from .facts import UNSPACED
from .passage import ends, indentation, is_prose
from .ranker import UnitFeatures
from .speech import leads_in, names_a_fact

_SCAN = 120  # units at each end of a text, which bounds the time that a huge one takes
_MOST_ECHOES = 10
_FEW_FACTS = 40  # a message or call with more is not about any one of them
_SHORTEST_EDGE = 12  # characters; a bracket or a tag says nothing
_EDGE_REACH = 4  # units at each end of a result, among which its opening and its closing are sought
_UNITS_PER_SENTENCE = 4  # in a report, more than one unit in so many is prose
_START_OF_REPLY = 2000  # characters that are searched for its topic

_TOPIC_WORD = re.compile(rf"[{UNSPACED}]{{2}}|[^\W\d_]{{5,}}")
_COMMENT = re.compile(r"\s*(?://|#|--|/?\*|\"\"\") ?\w")
_MEASUREMENT = re.compile(r" *[^\W\d][\w ()/-]{2,50}[:=] +-?\d+[.,/]\d+%?(?: .{1,20})?")
_TAG_OR_PROMPT = re.compile(r"\s*</?[\w-]+>|(?:\(\S+\) )?\S+@\S+[$#] ?")


def topic_words(text: str) -> set[str]:
    return set(_TOPIC_WORD.findall(text.lower()))


def argument_features(call: Entry, later: Sequence[Entry], seen: Mapping[str, int]) -> UnitFeatures:
    """`later` are the next replies of the model, and `seen` counts the results that hold each fact."""
    step = call.step
    assert step
    features: UnitFeatures = defaultdict(dict)
    if step.is_plan or not step.has_long_argument:
        return features
    units = call.passage.units
    is_prompt = step.delegates and step.effect != "changes"
    is_document = not is_prompt and not words.CODE_FILE.search(step.label)
    old_lines = {line.strip() for line in step.replaces.splitlines()}
    scanned = ends(range(len(units)), _SCAN)
    # The lines of a long argument are indented under its name.
    new = [at for at in scanned if indentation(units[at]) and units[at].strip() not in old_lines]
    for at in new:
        if units[at].strip() in step.label:
            continue
        found = _features_of_written(units[at], is_document=is_document)
        if old_lines:
            found["changed"] = 1
        if found:
            features[at] = found
    _mark_echoes(call, later, seen, features)
    return {at: features[at] for at in new if at in features}


def _features_of_written(unit: str, *, is_document: bool) -> dict[str, float]:
    if _COMMENT.match(unit):
        return {"comment": is_prose(unit)}
    if words.DEFINITION.match(unit):
        return {"definition": 1}
    if is_prose(unit):
        return {"prose": 1, "authored": is_document, "fragment": leads_in(unit), "names_a_fact": names_a_fact(unit)}
    return {}


def add_result_features(
    result: Entry, content: list[int], later: Sequence[Entry], seen: Mapping[str, int], features: UnitFeatures
) -> None:
    """`content` are the units that say something."""
    if not result.is_listing:
        _mark_edges(result, content, features)
        _mark_measurements(result, content, features)
    _mark_prose(result, content, later, features)
    _mark_echoes(result, later, seen, features)
    _mark_sought(result, features)


def _mark_edges(result: Entry, content: list[int], features: UnitFeatures) -> None:
    units = result.passage.units
    telling = [at for at in ends(content, _EDGE_REACH) if _says_something(units[at])]
    if telling:
        features[telling[0]]["opening"] = 1
        features[telling[-1]]["closing"] = 1


def _says_something(edge: str) -> bool:
    """A sub-agent's report often opens by announcing itself."""
    is_announcement = words.ANNOUNCEMENT.match(sentences(edge)[-1])
    return len(edge) >= _SHORTEST_EDGE and not is_announcement and not _TAG_OR_PROMPT.fullmatch(edge)


def add_rarity(result: Entry, features: UnitFeatures) -> None:
    """Marks a log's odd lines, and gives each unit that has features the count of its like so far."""
    shapes = result.shapes
    if result.is_log:
        counts = Counter(shapes)
        odd = [at for at, shape in enumerate(shapes) if counts[shape] == 1 and at not in result.routine]
        for at in odd:
            features[at]["stands_out"] = len(odd) ** -0.5
    so_far: Counter[bytes] = Counter()
    for at in sorted(features):
        shape = shapes[at]
        so_far[shape] += 1
        features[at]["log_repeats"] = log(so_far[shape])
        features[at]["in_listing"] = result.is_listing or result.is_code


def _mark_measurements(result: Entry, content: list[int], features: UnitFeatures) -> None:
    """What a script prints under a label is what it was run to find out."""
    assert result.step
    if not result.step.runs_something:
        return
    for at in ends(content, _SCAN):
        if _MEASUREMENT.fullmatch(result.passage.units[at]):
            features[at]["measurement"] = 1


def _mark_prose(result: Entry, content: list[int], later: Sequence[Entry], features: UnitFeatures) -> None:
    assert result.step
    step = result.step
    units = result.passage.units
    is_prose_file = step.file is not None and step.file.endswith(words.PROSE_FILES)
    if result.is_code or (result.is_listing and not is_prose_file):
        return
    scanned = ends(content, _SCAN)
    prose = [at for at in scanned if is_prose(units[at]) and not _COMMENT.match(units[at])]
    if not prose:
        return
    may_be_report = (step.delegates or step.call is None) and not result.is_listing
    is_report = may_be_report and _UNITS_PER_SENTENCE * len(prose) > len(scanned)
    topic = _topic_of(step, later)
    for at in prose:
        own = topic_words(units[at])
        signs = {
            "report": is_report,
            "on_topic": len(own & topic) / (1 + len(own)) ** 0.5,
            "names_a_fact": names_a_fact(units[at]),
        }
        if any(signs.values()):  # without one, any sentence of the text is as good as the next
            features[at] |= {"prose": 1, "fragment": leads_in(units[at]), **signs}


def _topic_of(step: Step, later: Sequence[Entry]) -> set[str]:
    said = [entry.passage.text[:_START_OF_REPLY] for entry in later if entry.kind == "assistant"]
    return topic_words("\n".join([step.label, *said]))


def _mark_echoes(entry: Entry, later: Iterable[Entry], seen: Mapping[str, int], features: UnitFeatures) -> None:
    """What the agent went on to talk about, or to use, is what it took from this text. The rarer, the surer."""
    assert entry.step
    echoes: set[str] = set()
    for reply in later:
        if len(reply.facts) < _FEW_FACTS:
            echoes.update(fact for fact in reply.facts if fact in entry.facts)
    rarest_first = sorted(echoes, key=lambda fact: (seen[fact], fact))
    for fact in rarest_first[:_MOST_ECHOES]:
        if fact in entry.step.label:
            continue
        at = entry.passage.find(fact)
        if at is not None:
            strength = 1 / (1 + log(seen[fact] or 1) / 2)
            features[at]["echoed"] = max(features[at].get("echoed", 0), strength)


def _mark_sought(result: Entry, features: UnitFeatures) -> None:
    assert result.step
    for fact in result.step.sought:
        at = result.passage.find(fact) if fact in result.facts else None
        if at is not None:
            features[at]["sought"] = 1
