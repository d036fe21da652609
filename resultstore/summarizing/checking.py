"""Checking a model's prose against what the model was shown. It compares strings, not meaning.

An identifier that is not there goes. A figure, a date or a person's name that is not there is marked, since it may be
a right sum or another spelling.
"""

import re
from collections.abc import Iterable, Iterator

from ..digest.facts import FactFinder, phrases
from ..text import sentences
from ..tokens import Counter
from .source import UNVERIFIED, Source

_REMOVED = "[unverified name]"
_LONGEST_TEXT = 50_000  # characters; far more than any room
_SHORTEST_REPEAT = 20  # characters; a fence or a "Done." may well stand twice

_LINE_START = re.compile(r"\s*(?:(?:[-*•>]|#+|\d{1,2}[.)])\s+)*")
_CODE_WORD = re.compile(r"`([^\W\d]\w+)(?:\(\))?`")
_NUMBER = re.compile(r"(?<![A-Za-z\d_.,:/#$€£¥-])(?:(?<![^\s(])[-−])?\d+(?:[.,:/'’-]\d+)*(?![A-Za-z\d_])")
_FIGURE = re.compile(r"[#$€£¥]?\d[\d.,:/'’+TZ-]*(?:%|[A-Za-z]{1,4}|(?:-[a-z]+)+)?")
_PLAIN_WORDS = re.compile(r"[^\W\d_]+(?:[-/+][^\W\d_]+)+|(?:[^\W\d]\.)+[^\W\d]")


def checked(text: str, source: Source, max_tokens: int, counter: Counter) -> str:
    """As far as it fits, in whole sentences."""
    lines: list[str] = []
    seen: set[str] = set()
    for line in text[:_LONGEST_TEXT].splitlines():
        start, rest = _split_start(line.rstrip())
        kept = ""
        for sentence in _unrepeated(sentences(rest), seen):
            sentence = _checked_sentence(sentence, source, is_heading="#" in start)
            if counter.text(start + kept + sentence) >= max_tokens:
                if kept:
                    lines.append(start + kept.rstrip())
                return "\n".join(lines)
            kept += sentence
        if kept.strip():
            lines.append(start + kept.rstrip())
            max_tokens -= counter.text(lines[-1]) + 1
    return "\n".join(lines)


def whole_sentences(text: str) -> str:
    """For an answer that was cut short. Half a sentence can say the opposite of the whole."""
    earlier, _, last_line = text.rpartition("\n")
    finished = "".join(sentences(last_line)[:-1])
    return f"{earlier}\n{finished}".strip()


def _unrepeated(candidates: list[str], seen: set[str]) -> Iterator[str]:
    """Adds them to `seen`. A small model may say the same until it is stopped."""
    for sentence in candidates:
        if sentence.strip() in seen:
            continue
        if len(sentence) >= _SHORTEST_REPEAT:
            seen.add(sentence.strip())
        yield sentence


def _split_start(line: str) -> tuple[str, str]:
    """A list's number is no claim."""
    start = _LINE_START.match(line)
    assert start
    return start[0], line[start.end() :]


def _checked_sentence(sentence: str, source: Source, is_heading: bool) -> str:
    facts = FactFinder().identifiers(sentence)
    names = [fact for fact in facts if not _FIGURE.fullmatch(fact) and not _PLAIN_WORDS.fullmatch(fact)]
    names += _CODE_WORD.findall(sentence)
    invented = [name for name in names if not source.has_name(name)]
    is_all_invented = len(invented) == len(names)
    if is_all_invented and any(not _may_be_stress(name) for name in invented):
        return ""
    sentence = _replaced(sentence, invented, _REMOVED)

    without_names = _replaced(sentence, names, "")
    figures = [fact for fact in facts if _FIGURE.fullmatch(fact)]
    figures += _NUMBER.findall(without_names)
    doubtful = [figure for figure in figures if not source.has_figure(figure)]
    doubtful += _doubtful_phrases(sentence, source, is_heading)
    return _replaced(sentence, doubtful, rf"\1{UNVERIFIED}")


def _may_be_stress(name: str) -> bool:
    """A word in capitals may be an error's code, or only stress."""
    return name.isupper() and name.isalpha()


def _doubtful_phrases(sentence: str, source: Source, is_heading: bool) -> Iterator[str]:
    for phrase in phrases(sentence):
        if any(map(str.isdigit, phrase)):
            if not source.has_quantity(phrase):
                yield phrase
        elif not is_heading:  # it may have capitals throughout
            words = _words_of_name(phrase, sentence)
            if not all(map(source.has_word, words)):
                yield phrase


def _words_of_name(phrase: str, sentence: str) -> list[str]:
    """Those of its words whose capitals show a name. A sentence's first word has one anyway."""
    words = re.split("[ -]", phrase)
    opens_sentence = sentence.lstrip("*_").startswith(phrase)
    if not opens_sentence or len(words) == 1:
        return words
    if len(words) == 2:  # "The English", "Die Rechnung"
        return []
    return words[1:]


def _replaced(sentence: str, pieces: Iterable[str], replacement: str) -> str:
    longest_first = sorted(set(pieces), key=len, reverse=True)
    if not longest_first:
        return sentence
    any_piece = "|".join(map(re.escape, longest_first))
    whole = rf"(?<![A-Za-z\d_])({any_piece})(?![A-Za-z\d_]|[.,]\d)(?:{re.escape(UNVERIFIED)})?"
    return re.sub(whole, replacement, sentence)
