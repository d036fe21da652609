"""What the estimator looks at in a text, as keys to its tables. The fit reads a text through the same functions.

This runs on every text, so nothing loops over characters in Python. The text is read as one long number, with a place
for each character. One multiplication then adds to each place a multiple of each of the places before it.
"""

import functools
import re
import sys
from array import array
from collections.abc import Sequence
from string import ascii_letters

CONTEXT = 3
"""How many characters before its own a key may depend on."""

HASHES = 1 << 19
"""Ten times as many as a table has figures, so that an unknown spelling is seldom taken for a known one."""

# Symbols: one byte for each character

_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))
_DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"000000000")

CUT_IN_NUMBER = b"10"
"""The symbols where a number's next three digits begin."""


def symbols_of(text: str) -> bytes:
    """Beyond ASCII a character is its first byte in UTF-8, which roughly tells its script. All digits are alike."""
    symbols = text.encode("utf-8", "surrogatepass").translate(_DIGITS_AS_ZERO, _CONTINUATION_BYTES)
    symbols = symbols.replace(b"000", b"011")  # o200k cuts numbers into threes
    return symbols.replace(b"  0", b" ~0")  # and the last space before a padded number is a token, as a sign is


# Pairs: the kinds of two neighbours

# Letters and signs are grouped by how readily they merge with their neighbours. There are 16, so a pair fits in a byte.
KINDS = (
    b"\n\r\t",  # the first, so that a text starts as a line does
    b" ",
    b"aeilno",
    b"crs",
    b"hmptu",
    b"bdfgvwxy",
    b"jkqz",
    b"ABEHILNOPRST",
    b"CDFGJKMQUVWXYZ",
    b"0",
    b"1",
    b"#'(*-.;<=_",
    b'"),:`',
    b"/\\",
    bytes(range(128)),  # the rest of ASCII
    bytes(range(256)),
)
_KIND_OF_SYMBOL = bytes(next(kind for kind, members in enumerate(KINDS) if symbol in members) for symbol in range(256))
_WITH_KIND_BEFORE = 1 + (len(KINDS) << 8)


def pair_keys(symbols: bytes) -> bytes:
    """One for each symbol: 16 times the kind before it, plus its own."""
    pairs = int.from_bytes(symbols.translate(_KIND_OF_SYMBOL), "little") * _WITH_KIND_BEFORE
    return pairs.to_bytes(len(symbols) + 1, "little")[:-1]


# Spellings: hashes of a few neighbours. A place has 32 bits.
# The factors are arbitrary, but so small that a place does not overflow into the next.

_FOUR_SYMBOLS = 0x000C2B2B_0005A7C1_0009E3D5_000379B9
_TWO_THREE_AND_FOUR_CHARACTERS = (
    0x00000139_00001EEF,
    0x00002A1B_00000D2B_00000061,
    0x00001C09_000003F1_000031A5_00000B57,
)
_SIGNS = bytes(code for code in range(128) if chr(code) not in ascii_letters + " ")
_ASCII_BY_SORT = bytes.maketrans(ascii_letters.encode() + _SIGNS, b"a" * len(ascii_letters) + b"." * len(_SIGNS))
_INSIDE_ASCII = re.compile(rb"(?<=[a .])[a .]+(?=[a .])")


def spelling_keys(symbols: bytes) -> Sequence[int]:
    """One for each symbol."""
    places = bytearray(4 * len(symbols))
    places[::4] = symbols
    return _hashes(places, _FOUR_SYMBOLS)


def beyond_ascii(text: str) -> str:
    """A stretch of ASCII keeps only its ends, each as a letter, a space or a sign. Spaces are the first context."""
    data = text.encode("utf-8", "surrogatepass").translate(_ASCII_BY_SORT)
    return " " * CONTEXT + _INSIDE_ASCII.sub(b"", data).decode("utf-8", "surrogatepass")


def character_keys(text: str) -> Sequence[int]:
    """Its units in UTF-16."""
    return _numbers("H", text.encode("utf-16-le", "surrogatepass"))


def sequence_keys(text: str) -> list[Sequence[int]]:
    """For each length of sequence, one for each character."""
    places = text.encode("utf-32-le", "surrogatepass")
    return [_hashes(places, factors) for factors in _TWO_THREE_AND_FOUR_CHARACTERS]


def _hashes(places: bytes | bytearray, factors: int) -> Sequence[int]:
    size = len(places)
    hashes = int.from_bytes(places, "little") * factors & _low_bits(size.bit_length())
    return _numbers("I", hashes.to_bytes(size + 4 * CONTEXT + 4, "little")[:size])


@functools.cache
def _low_bits(magnitude: int) -> int:
    """A mask that leaves a hash in each place, for any length below 2 to this power."""
    return int.from_bytes((HASHES - 1).to_bytes(4, "little") * (2**magnitude // 4), "little")


def _numbers(width: str, little_endian: bytes) -> Sequence[int]:
    numbers = array(width, little_endian)
    if sys.byteorder == "big":
        numbers.byteswap()
    return numbers
