"""All that a model was shown, as what vouches for the names and figures in its prose."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from ..digest.readable import readable_lines

UNVERIFIED = " (unverified)"

_MARKED_EARLIER = re.compile(rf"(?<!\S)\S{{1,40}}{re.escape(UNVERIFIED)}")

# Each matches at a place where a piece may not start or end, because the token or number goes on there.
_WORD = "[0-9a-zà-ɏ]"
_INSIDE_A_TOKEN = re.compile(rf"(?<={_WORD})(?!t\d\d:){_WORD}|(?<=\d)[.,'’]\d|(?<=\d[.,'’])\d")
_INSIDE_A_NUMBER = re.compile(r"(?<=\d)[.,'’]?\d|(?<=\d[.,'’])\d")
_INSIDE_A_DECIMAL = re.compile(r"(?<=\d)\.?\d|(?<=\d\.)\d")

_NUMBER = re.compile(r"[-−]?\d+(?:[.,:/'’-]\d+)*")
_THOUSANDS = re.compile(r"(?<=\d)[,'’](?=\d{3}\b)")
_RANGE_OR_LIST = re.compile(r"\d+[-/]\d+|\d{1,2}(?:,\d{1,2})+")
_DECIMAL = re.compile(r"\d+(?:\.\d+)?")
_JOINT = re.compile(r"::|[/.\\+:]")

_LONGEST_EXTENSION = 4  # of a file's name, as in .json
_NEARBY = 60  # characters; a record keeps an amount and its unit in neighbouring fields
_MOST_PLACES = 1000  # of one number, to look for its unit


class Source:
    """Case counts for nothing. A piece must occur whole: neither 3120 nor 12.5 vouches for 12."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._text = "\n".join(map(_as_read, texts)).lower()

    def has_word(self, word: str) -> bool:
        return word.lower() in self._text

    def has_name(self, name: str) -> bool:
        """Also if it is joined from two that are there, as a folder and its file or a class and its method are."""
        name = name.lower()
        if self._has(name) or self._has(name.lstrip("@#$~./-")):
            return True
        for joint in _JOINT.finditer(name, 1):
            first = name[: joint.start()]
            second = name[joint.end() :]
            if joint[0] == "." and _may_end_a_file_name(second):
                continue
            if self._has(first) and self._has(second):
                return True
        return False

    def has_figure(self, figure: str) -> bool:
        numbers = _NUMBER.findall(figure.replace("T", " "))  # a timestamp's day and time count apart
        return all(map(self._has_number, numbers))

    def has_quantity(self, phrase: str) -> bool:
        """A date or an amount, whose number and word must be there together."""
        phrase = phrase.lower()
        if self._has(phrase):
            return True
        number = _NUMBER.search(phrase)
        if number is None:
            return False
        other_words = phrase.replace(number[0], " ").split()
        word = max(other_words, key=len, default="").strip(".")
        places = self._places(_ungrouped(number[0]), _INSIDE_A_NUMBER)
        return any(word in self._text_near(at) for at in islice(places, _MOST_PLACES))

    def _text_near(self, at: int) -> str:
        start = max(at - _NEARBY, 0)
        return self._text[start : at + _NEARBY]

    def _has_number(self, number: str) -> bool:
        if self._has(number, _INSIDE_A_NUMBER) or self._has(_ungrouped(number), _INSIDE_A_NUMBER):
            return True
        if _RANGE_OR_LIST.fullmatch(number):
            members = re.split("[-/,]", number)
            return all(self._has(member, _INSIDE_A_DECIMAL) for member in members)
        return self._has_more_decimals(number)

    def _has_more_decimals(self, number: str) -> bool:
        """0.58 is vouched for by 0.5771, and 12 by 12.00."""
        if not _DECIMAL.fullmatch(number):
            return False
        whole, _, decimals = number.partition(".")
        longer = re.finditer(rf"{whole}(?<![\d.]{whole})\.\d+", self._text)
        values = (float(found[0]) for found in longer)
        if not decimals:
            return float(number) in values
        digits = len(decimals)
        return any(f"{value:.{digits}f}" == number for value in values)

    def _has(self, piece: str, inside: re.Pattern[str] = _INSIDE_A_TOKEN) -> bool:
        if not piece:
            return False
        first_place = next(self._places(piece, inside), None)
        return first_place is not None

    def _places(self, piece: str, inside: re.Pattern[str]) -> Iterator[int]:
        text = self._text
        at = text.find(piece)
        while at >= 0:
            if not inside.match(text, at) and not inside.match(text, at + len(piece)):
                yield at
            at = text.find(piece, at + 1)


def _may_end_a_file_name(after_dot: str) -> bool:
    """An extension or a version. That "app" and "py" are both there does not vouch for app.py."""
    return len(after_dot) <= _LONGEST_EXTENSION or after_dot[0].isdigit()


def _ungrouped(number: str) -> str:
    return _THOUSANDS.sub("", number)


def _as_read(text: str) -> str:
    """As it is, and as a model reads it through JSON's and a terminal's escapes."""
    if UNVERIFIED in text:  # earlier notes must not vouch for their own doubtful figures
        text = _MARKED_EARLIER.sub("", text)
    if "\\" in text or "\x1b" in text:
        return "\n".join([text, *readable_lines(text)])
    return text
