"""Telling how a call went: the lines of its result that report a failure or a tally, and who wrote it."""

from collections import defaultdict
from collections.abc import Sequence

from . import words
from .calls import Argument
from .entries import Entry
from .passage import Passage, indentation, is_prose
from .ranker import UnitFeatures
from .speech import is_question

LONGEST_ANSWER = 2400
"""Characters that a person may have written into a result."""

_MOST_FAILURES = 30  # in one result; more are a cascade
_FIRST_FAILURES = 4  # later ones mostly have the same cause
_BARE_VERDICT = 12  # characters: "FAIL" says less than any line that says what failed
_LONGEST_TALLY = 200
_FAILURE_BLOCK = 60  # lines under a failure, such as a test's own log
_SHORT_BLOCK = 4  # so few of them all count as its explanation


def verdict_features(entry: Entry) -> UnitFeatures:
    features: UnitFeatures = defaultdict(dict)
    if entry.is_code:
        return features
    units = entry.passage.units
    failures = 0
    for at in _suspects(entry.passage):
        unit = units[at]
        if words.LIBRARY_FRAME.search(unit):
            continue
        if len(unit) < _LONGEST_TALLY and words.TALLY.search(unit):
            features[at]["tally"] = 1
        elif reports_failure(unit):
            says_much = len(unit) > _BARE_VERDICT and failures < _FIRST_FAILURES
            features[at]["failure"] = 1 if says_much else 0.5
            for below in _explanation(units, at):
                features[below]["explains_failure"] = 1
            failures += 1
        elif not entry.is_listing and is_prose(unit) and words.FAILURE_WORD.search(unit.lower()):
            features[at]["failure_word"] = 1
        if failures >= _MOST_FAILURES:
            break
    return features


def reports_failure(unit: str) -> bool:
    return bool(words.FAILURE_REPORT.search(unit)) and not words.NO_FAILURE.search(unit)


def is_from_a_person(result: Entry) -> bool:
    """The answer to a question, or a reason for refusing a call."""
    assert result.step
    units = result.passage.units
    if result.is_listing or not units or len(result.passage.text) > LONGEST_ANSWER:
        return False
    if words.FROM_THE_USER.match(units[0]) and is_prose(units[0]):
        return True
    return any(map(_asks, result.step.arguments))


def _asks(argument: Argument) -> bool:
    has_words = " " in str(argument.value)
    return has_words and ("question" in argument.name or is_question(argument.text))


def _suspects(passage: Passage) -> list[int]:
    """The units with a word of failure or success. One search for each word is far quicker than one for each unit."""
    text = passage.text.lower()
    offsets = []
    for word in words.VERDICT_STEMS:
        at = text.find(word)
        while at >= 0:
            offsets.append(at)
            at = text.find(word, at + 1)
    units: dict[int, None] = {}
    unit = previous = 0
    for offset in sorted(offsets):
        unit += text.count("\n", previous, offset)
        previous = offset
        units[unit] = None
    return list(units)


def _explanation(units: Sequence[str], failure: int) -> list[int]:
    """Of the lines indented under a failure, the first and the last: test runners put the assertion at either end."""
    depth = indentation(units[failure])
    block = []
    for at in range(failure + 1, min(failure + _FAILURE_BLOCK, len(units))):
        if indentation(units[at]) <= depth:
            break
        if not words.LIBRARY_FRAME.search(units[at]):
            block.append(at)
    return block if len(block) <= _SHORT_BLOCK else [block[0], block[-1]]
