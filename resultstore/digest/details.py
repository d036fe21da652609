"""The features of the units in a long result or argument."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from math import log

from ..text import sentences
from . import words
from .entries import Entry
from .facts import UNSPACED
from .passage import ends, indentation, is_prose
from .ranker import UnitFeatures
from .speech import leads_in, names_a_fact

_SCAN = 120  # units at each end of a text, which bounds the time that a huge one takes
_MOST_ECHOES = 10
_FEW_FACTS = 40  # a message or call with more is not about any one of them
_SHORTEST_EDGE = 12  # characters; a bracket or a tag says nothing

_TOPIC_WORD = re.compile(rf"[{UNSPACED}]{{2}}|[^\W\d_]{{5,}}")
_COMMENT = re.compile(r"\s*(?://|#|--|/?\*|\"\"\") ?\w")
_MEASUREMENT = re.compile(r" *[^\W\d][\w ()/-]{2,50}[:=] +-?\d+[.,/]\d+%?(?: .{1,20})?")
_TAG_OR_PROMPT = re.compile(r"\s*</?[\w-]+>|(?:\(\S+\) )?\S+@\S+[$#] ?")


def topic_words(text: str) -> set[str]:
    return set(_TOPIC_WORD.findall(text.lower()))


def argument_features(call: Entry, later: Sequence[Entry], seen: Mapping[str, int]) -> UnitFeatures:
    """`later` are the next replies of the model, and `seen` counts the results that hold each fact."""
    assert call.step
    features: UnitFeatures = defaultdict(dict)
    if call.step.is_plan or not call.step.has_long_argument:
        return features
    units = call.passage.units
    is_prompt = call.step.delegates and call.step.effect != "changes"
    is_document = not is_prompt and not words.CODE_FILE.search(call.step.label)
    old = {line.strip() for line in call.step.replaces.splitlines()}
    new = [at for at in ends(range(len(units)), _SCAN) if indentation(units[at]) and units[at].strip() not in old]
    for at in new:
        unit = units[at]
        if unit.strip() in call.step.label:
            continue
        if _COMMENT.match(unit):
            features[at]["comment"] = is_prose(unit)
        elif words.DEFINITION.match(unit):
            features[at]["definition"] = 1
        elif is_prose(unit):
            features[at] |= {
                "prose": 1,
                "authored": is_document,
                "fragment": leads_in(unit),
                "names_a_fact": names_a_fact(unit),
            }
        if old:
            features[at]["changed"] = 1
    _mark_echoes(call, later, seen, features)
    return {at: features[at] for at in new if at in features}


def add_result_features(
    result: Entry, content: list[int], later: Sequence[Entry], seen: Mapping[str, int], features: UnitFeatures
) -> None:
    """`content` are the units that say something."""
    assert result.step
    units = result.passage.units
    if not result.is_listing:
        telling = [at for at in ends(content, 4) if _says_something(units[at])]
        for name, edge in (("opening", telling[:1]), ("closing", telling[-1:])):
            for at in edge:
                features[at][name] = 1
        _mark_measurements(result, content, features)
    _mark_prose(result, content, later, features)
    _mark_echoes(result, later, seen, features)
    for fact in result.step.sought:
        place = result.passage.find(fact) if fact in result.facts else None
        if place is not None:
            features[place]["sought"] = 1


def _says_something(edge: str) -> bool:
    """A sub-agent's report often opens by announcing itself."""
    is_announcement = words.ANNOUNCEMENT.match(sentences(edge)[-1])
    return len(edge) >= _SHORTEST_EDGE and not is_announcement and not _TAG_OR_PROMPT.fullmatch(edge)


def add_rarity(result: Entry, features: UnitFeatures) -> None:
    shapes = result.shapes
    if result.is_log:
        counts = Counter(shapes)
        odd = [at for at, shape in enumerate(shapes) if counts[shape] == 1 and at not in result.routine]
        for at in odd:
            features[at]["stands_out"] = len(odd) ** -0.5
    so_far: Counter[bytes] = Counter()
    for at in sorted(features):
        so_far[shapes[at]] += 1
        features[at] |= {"log_repeats": log(so_far[shapes[at]]), "in_listing": result.is_listing or result.is_code}


def _mark_measurements(result: Entry, content: list[int], features: UnitFeatures) -> None:
    """What a script prints under a label is what it was run to find out."""
    assert result.step
    if result.step.effect == "looks" or not result.step.command:
        return
    for at in ends(content, _SCAN):
        if _MEASUREMENT.fullmatch(result.passage.units[at]):
            features[at]["measurement"] = 1


def _mark_prose(result: Entry, content: list[int], later: Sequence[Entry], features: UnitFeatures) -> None:
    assert result.step
    step = result.step
    units = result.passage.units
    if result.is_code or (result.is_listing and not (step.file or "").endswith(words.PROSE_FILES)):
        return
    scanned = ends(content, _SCAN)
    prose = [at for at in scanned if is_prose(units[at]) and not _COMMENT.match(units[at])]
    is_report = (step.delegates or step.call is None) and not result.is_listing and 4 * len(prose) > len(scanned)
    said = [entry.passage.text[:2000] for entry in later if entry.kind == "assistant"]
    topic = topic_words("\n".join([step.label, *said])) if prose else set()
    for at in prose:
        own = topic_words(units[at])
        signs = {
            "report": is_report,
            "on_topic": len(own & topic) / (1 + len(own)) ** 0.5,
            "names_a_fact": names_a_fact(units[at]),
        }
        if any(signs.values()):  # without one, any sentence of the text is as good as the next
            features[at] |= {"prose": 1, "fragment": leads_in(units[at]), **signs}


def _mark_echoes(entry: Entry, later: Iterable[Entry], seen: Mapping[str, int], features: UnitFeatures) -> None:
    """What the agent went on to talk about, or to use, is what it took from this text. The rarer, the surer."""
    assert entry.step
    echoes = {fact for other in later if len(other.facts) < _FEW_FACTS for fact in other.facts if fact in entry.facts}
    for fact in sorted(echoes, key=lambda fact: (seen[fact], fact))[:_MOST_ECHOES]:
        at = None if fact in entry.step.label else entry.passage.find(fact)
        if at is not None:
            strength = 1 / (1 + log(seen[fact] or 1) / 2)
            features[at]["echoed"] = max(features[at].get("echoed", 0), strength)
