"""A floor under the estimate: about the fewest tokens that a text can have.

o200k first cuts a text into pieces: words, numbers of up to three digits, runs of signs and runs of white space. No
token spans a cut. The fitted costs are averages, and they fall short of this where the pieces are short, as in indented
JSON with one value on each line.
"""

from itertools import product
from string import ascii_letters

_LETTER, _DIGIT, _SPACE, _TAB, _NEWLINE, _SIGN = _SORTS = range(6)
_BLANKS = (_SPACE, _TAB)

_MEMBERS = {
    _LETTER: ascii_letters.encode() + bytes(range(128, 256)),  # a sign beyond ASCII is only a cut that we miss
    _DIGIT: b"0123456789",
    _SPACE: b" ",
    _TAB: b"\t",
    _NEWLINE: b"\r\n",
    _SIGN: bytes(range(128)),  # the rest of ASCII
}
_SORT_OF_BYTE = bytes(next(sort for sort in _SORTS if byte in _MEMBERS[sort]) for byte in range(256))


def _starts_piece(before: int, sort: int, after: int) -> bool:
    if sort in _BLANKS:
        is_last_of_run = after not in (*_BLANKS, _NEWLINE)  # it goes with what follows, or stands alone
        return is_last_of_run or before not in _BLANKS
    if sort == _LETTER:
        return before in (_DIGIT, _NEWLINE)  # a word takes one blank or sign before it
    if sort == _DIGIT:
        return before != _DIGIT
    if sort == _NEWLINE:
        return before in (_LETTER, _DIGIT)  # signs and blanks take the line ends after them
    return before not in (_SIGN, _SPACE)


def _cuts(before: int, sort: int, after: int) -> int:
    """The cut between a sign and a word is counted at the sign, since it depends on what stands before that."""
    is_before_word = sort == _SIGN and after == _LETTER
    # A sign or a space takes it away from the word. After a tab it is mostly a quote, which seldom merges with one.
    stays_apart = before in (_SIGN, *_BLANKS)
    return _starts_piece(before, sort, after) + (is_before_word and stays_apart)


# Three neighbours fit in a byte, and one multiplication puts them there, as in `features`.
_CUTS = bytes(_cuts(*neighbours) for neighbours in product(_SORTS, repeat=3)).ljust(256, b"\0")
_WITH_TWO_BEFORE = 1 + (len(_SORTS) << 8) + (len(_SORTS) ** 2 << 16)


def cuts_of(text: str) -> bytes:
    """For each byte of the text, how many pieces start there. The cuts within numbers are left out."""
    sorts = text.encode("utf-8", "surrogatepass").translate(_SORT_OF_BYTE)
    neighbours = int.from_bytes(sorts, "little") * _WITH_TWO_BEFORE
    return neighbours.to_bytes(len(sorts) + 2, "little")[1:-1].translate(_CUTS)
