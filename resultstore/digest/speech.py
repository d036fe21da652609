"""The features of the sentences in a message."""

import re
from collections.abc import Sequence
from math import log

from . import words
from .entries import Entry
from .passage import ends_in_colon, is_heading, is_list_item, is_prose
from .ranker import UnitFeatures

SHORT_REPLY = 60
"""Characters. So short a message is not understood without the one before it."""

_LAST_WORDS = 2  # units that a short reply takes up, if nothing was asked
_QUESTION_REACH = 14  # units from the end of a message: a question and its options
_SHORT_ANSWER = 300  # characters; a longer one explains itself
_PLEASANTRY = 30  # characters
_VERDICT_UNITS = 2  # at the start of a message to the user
_REQUEST_REACH = 3  # units: a greeting, a title, and then "Do the following:", which is the request itself
_END_OF_TEXT = 20  # characters that are searched for a question mark, so that a long text takes no longer

_QUESTION_END = re.compile(r"[?？؟][\s*)\"]*$")
_NAMES_A_FACT = re.compile(r"`|\d\d|\w[_./]\w")
_ONLY_MARKUP = re.compile(r"```.*|</?\w+>|[\s|:=_*-]*")


def is_question(text: str) -> bool:
    return bool(_QUESTION_END.search(text[-_END_OF_TEXT:]))


def questions_in(entry: Entry) -> list[int]:
    """The questions near the end of a message."""
    units = entry.passage.units
    start = max(len(units) - _QUESTION_REACH, 0)
    return [at for at in range(start, len(units)) if is_question(units[at])]


def ends_turn(following: Entry | None) -> bool:
    """Whether the assistant's message before this entry hands back to the user."""
    return following is None or following.is_instruction


def names_a_fact(unit: str) -> bool:
    return bool(_NAMES_A_FACT.search(unit))


def leads_in(unit: str) -> bool:
    """It means little without what follows, and comes with that anyway."""
    return ends_in_colon(unit) or is_heading(unit)


def paste_features(entry: Entry, repeats: list[int]) -> UnitFeatures:
    """Of a message from the user or the host. `repeats` counts each unit's wording so far."""
    units = entry.passage.units
    request = next((at for at, unit in enumerate(units[:_REQUEST_REACH]) if ends_in_colon(unit)), None)
    return {
        at: {
            "paste": 1,
            "log_repeats": log(repeats[at]),
            "rule": bool(words.RULE.search(unit.lower())),
            "prose": is_prose(unit),
            "message_edge": at in (0, request, len(units) - 1),
            "fragment": at != request and leads_in(unit),
        }
        for at, unit in enumerate(units)
    }


def assistant_features(entry: Entry, repeats: list[int], following: Entry | None) -> UnitFeatures:
    """Also marks the units that are only markup as silent."""
    units = entry.passage.units
    hands_back = ends_turn(following)
    questions = questions_in(entry) if _is_reply_within(_SHORT_ANSWER, following) else []
    answered: Sequence[int] = questions
    if not questions and _is_reply_within(SHORT_REPLY, following):
        answered = range(len(units) - _LAST_WORDS, len(units))
    features: UnitFeatures = {}
    entry.silent = silent = set()
    in_code = False
    for at, unit in enumerate(units):
        if _ONLY_MARKUP.fullmatch(unit.lstrip()):
            if unit.lstrip().startswith("```"):
                in_code = not in_code
            silent.add(at)
            continue
        is_last = at == len(units) - 1
        has_fact = names_a_fact(unit)
        features[at] = {
            "assistant": 1,
            "log_repeats": log(repeats[at]),
            "hands_back": hands_back,
            "verdict": hands_back and at < _VERDICT_UNITS,
            "answered": at in answered,
            "option": bool(questions) and at >= len(units) - _QUESTION_REACH and is_list_item(unit),
            "announcement": not hands_back and _announces(unit, is_last=is_last),
            "fragment": leads_in(unit) and not is_last,
            "pleasantry": len(unit) < _PLEASANTRY and len(units) > 1 and not has_fact and not is_list_item(unit),
            "code_block": in_code,
            "failure_word": bool(words.FAILURE_WORD.search(unit.lower())),
            "names_a_fact": has_fact,
        }
    return features


def _is_reply_within(characters: int, entry: Entry | None) -> bool:
    return entry is not None and entry.kind == "user" and len(entry.said) <= characters


def _announces(unit: str, *, is_last: bool) -> bool:
    """A lead-in that ends a message introduces the call after it."""
    return bool(words.ANNOUNCEMENT.match(unit)) or (is_last and leads_in(unit))
