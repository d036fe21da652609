"""Finding what must stay verbatim: identifiers, numbers, dates, amounts and proper names."""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import chain

from ..storage import decode, encode
from .locales import measure_at_start, precedes_numbers

UNSPACED = "\u3040-\u30ff\u3400-\u9fff\u0e00-\u0e7f"
"""Kana, Han and Thai: scripts that put no spaces between words."""

_LETTER = rf"[^\W{UNSPACED}]"
_URL = rf"[a-z][a-z0-9+]{{1,15}}://[^\s，。；、）》{UNSPACED}]+"
_SIGIL = r"[$€£¥#@]|~?/|\.{1,2}/|(?<!\.)\.|--?"
_JOINT = r"[-./:@+\\]{1,2}|(?<=\d)[,'’](?=\d)"
_CANDIDATE = re.compile(rf"{_URL}|(?:{_SIGIL})?{_LETTER}+(?:(?:{_JOINT}){_LETTER}+)*%?")
_UNSPACED_PATH = re.compile(rf"[A-Za-z0-9_.~-]*/[\w./-]*[{UNSPACED}][\w./-]*\.[a-z0-9]{{1,5}}(?![a-z0-9])")
_NOT_PROSE = re.compile(r"[\d_./@\\]|[a-z][A-Z]|^--\w|[A-Z]{4}|[A-Z]{2}[a-z]{2}|-\w+-")
_ESCAPE = re.compile(r"\\[a-z]?")
_WINDOWS_PATH = re.compile(r"[A-Za-z]:\\[\w\\]{2}|\\\\\w+\\|\w\\[A-Z]|\\\w+\.\w")
_SOURCE_LOCATION = re.compile(r"(?P<file>.*\.[A-Za-z]{1,5})[:-]\d+(?:[:-].*)?")
_TWO_LETTERS = re.compile("[A-Za-z].*[A-Za-z]")
_NO_DIGITS = str.maketrans("", "", "0123456789")
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT|[\d.]+[a-zA-Z]{1,3}$")
_EASY_TO_GUESS = re.compile(r"[A-Z]+|--?[a-z-]+|[.$]?[A-Za-z_.]{1,5}|\$?[A-Za-z_]\w{0,4}|_+")
_SEPARATORS = bytes.maketrans(b'"`()[]{}<>|;*\0', b" " * 14)

_NUMBER = r"\d(?<![A-Za-z\d_.,:/-]\d)(?:[\d.,:\u00a0\u202f]{0,24}\d)?"
_ORDINAL = r"\.|º|st|nd|rd|th|er"
_MEASURE = r"""[^\s\d.,;:!?()\[\]{}<>"'`*|/\\=，。；、）]{1,20}"""
_NUMBER_THEN_WORD = re.compile(rf"({_NUMBER}(?:(?:{_ORDINAL})?[ \u00a0\u202f](?:of |de )?)?)({_MEASURE})")
_WORD_THEN_NUMBER = re.compile(rf"[ \n(](({_MEASURE})\.? \d[\d.,]*(?<!\D))")
_CAPITAL = "[A-ZÀ-ÖØ-ÞА-Я]"
_SMALL_LETTERS = "[a-zß-öø-ÿа-я]{1,30}"
_PROPER_NAME = re.compile(
    rf"{_CAPITAL}(?<!\w.){_SMALL_LETTERS}(?:(?:-| (?:von |van |de |der )?){_CAPITAL}{_SMALL_LETTERS}){{1,4}}\b"
)
_HAN_FACT = re.compile(
    r"《[^《》\n]{1,30}》"
    r"|[零〇一二两三四五六七八九十百千万亿]{2,16}[年月日号元点岁天]"
    r"|[㐀-鿿]{2,10}(?:公司|集团|银行|大学|医院|先生|女士|经理|教授|博士|工程师)"
)

_SHORTEST = 4  # a bare number or a name of fewer characters is no fact on its own
_LONGEST = 600  # signed URLs come close; anything longer is data
_MOST_WORDS = 200_000  # about 30 MB
# With a digit in every so many characters, a word is a code. One that is joined from parts may have more of them.
_CHARACTERS_PER_DIGIT = 3
_JOINED_CHARACTERS_PER_DIGIT = 2


class FactFinder(dict[bytes, tuple[str, ...]]):
    """Word -> the identifiers in it. Words recur so often that remembering them saves most of the work.

    It holds pieces of a conversation, so it belongs to that conversation and is never global.
    """

    def identifiers(self, text: str) -> Collection[str]:
        """Ids, paths, addresses, symbols and long numbers. Each is a whole, unchanged piece of the text."""
        by_word = map(self.__getitem__, words_of(text))
        return dict.fromkeys(chain.from_iterable(by_word))

    def __missing__(self, word: bytes) -> tuple[str, ...]:
        if len(self) > _MOST_WORDS:
            self.clear()
        found: tuple[str, ...] = ()
        bare = word.rstrip(b",.:")
        if not bare.isalpha():
            found = _identifiers_in(decode(word))
        elif len(bare) >= _SHORTEST and not bare[1:].islower() and _NOT_PROSE.search(bare.decode()):
            found = (bare.decode(),)
        if len(word) <= _LONGEST:
            self[word] = found
        return found


def words_of(text: str) -> list[bytes]:
    """No identifier reaches across two of them."""
    return encode(text).replace(b").", b" ").translate(_SEPARATORS).split()


def phrases(text: str) -> Iterator[str]:
    """The facts that take more than one word: dates, amounts and proper names."""
    for number, word in _NUMBER_THEN_WORD.findall(text):
        measure = measure_at_start(word)
        if measure:
            yield number + measure
    for phrase, word in _WORD_THEN_NUMBER.findall(f" {text}"):
        if precedes_numbers(word):
            yield phrase
    yield from _PROPER_NAME.findall(text)
    if not text.isascii():
        yield from _HAN_FACT.findall(text)


def needs_context(fact: str) -> bool:
    """A path, an address or a symbol says what it is. A figure, a code or a person's name does not."""
    if _is_phrase(fact):
        return True
    is_hexadecimal = not fact.lower().strip("0123456789abcdef-")
    if is_hexadecimal:
        return True
    digits = len(fact) - len(fact.translate(_NO_DIGITS))
    if "/" in fact or "_" in fact or "-" in fact:
        return digits * _JOINED_CHARACTERS_PER_DIGIT >= len(fact)
    return digits * _CHARACTERS_PER_DIGIT >= len(fact)


def is_easy_to_guess(fact: str) -> bool:
    """In source code, a word in capitals, a flag or a name of a few letters is spelled right without a reminder."""
    return bool(_EASY_TO_GUESS.fullmatch(fact))


def is_figure(fact: str) -> bool:
    """A number, a date, an amount or a name of several words. On its own it says nothing, and may mislead."""
    return _is_phrase(fact) or not _TWO_LETTERS.search(fact) or bool(_TIMESTAMP.match(fact))


def _is_phrase(fact: str) -> bool:
    """Outside ASCII, several words need no space between them."""
    return " " in fact or not fact.isascii()


def with_pieces(facts: Iterable[str]) -> Iterator[str]:
    """These facts, and the shorter paths and names that can be read off them."""
    for fact in facts:
        yield fact
        if fact[0].isdigit() or not ("/" in fact or "." in fact):
            continue
        pieces = fact.replace("/", ".").split(".")
        separator = -1
        for piece in pieces[:-1]:
            separator += len(piece) + 1
            yield fact[:separator]
            yield fact[separator + 1 :]


def _identifiers_in(word: str) -> tuple[str, ...]:
    found = []
    if "/" in word and not word.isascii() and len(word) <= _LONGEST:
        found = _UNSPACED_PATH.findall(word)
    if "\\" in word and not _WINDOWS_PATH.search(word):
        word = _ESCAPE.sub(" ", word)
    for candidate in _CANDIDATE.findall(word):
        if len(candidate) > _LONGEST:
            continue
        if "://" in candidate:
            candidate = candidate.rstrip(".,:!?'\\")
        else:
            location = _SOURCE_LOCATION.fullmatch(candidate)
            candidate = location["file"] if location else candidate
        has_sign = candidate[0] in "$€£¥#" or candidate[-1] == "%"
        if (has_sign or len(candidate) >= _SHORTEST) and _NOT_PROSE.search(candidate):
            found.append(candidate)
    return tuple(found)
