"""What letters cost extra when they do not spell common words.

The usual cost takes letters to spell words that the tokenizer knows. Ciphers, names, reversed text and small languages
cost up to three times as much. Nothing here tries to recognise those. Every letter is charged as if it stood in random
order, and earns a discount only where it and its neighbours are common in a large language. So a kind of text that
nobody foresaw leans high, and short, repeated or mixed text is judged like any other. The price is that real text in
other languages than English is counted high too, until a reported usage corrects that.

English and code earn back more than they are charged, and pay nothing. Costs are in hundredths of a token.
"""

import functools
import re
from codecs import utf_16_le_decode
from itertools import product, repeat
from pathlib import Path
from string import ascii_letters, ascii_lowercase
from typing import NamedTuple

from .scripts import script_of
from .spelling_weights import PAIR_CHARGES, SCRIPT_CHARGES, UNCOMMON_LETTER, WIDE_GAP
from .sums import signed_sum, signed_table

COMMON_SPELLINGS = Path(__file__).with_name("common_spellings.txt")
_FEWEST_EXTRA_BYTES = 0.005  # per character; with fewer, what is beyond ASCII cannot add more than a few per cent
_CHARGE_OF_PAIR = signed_table([charge for row in PAIR_CHARGES.values() for charge in row])


def odd_spelling_cost(text: str, data: bytes, pairs: bytes) -> int:
    """`data` is the text in UTF-8, and `pairs` are the kinds of its neighbours."""
    total = signed_sum(pairs, _CHARGE_OF_PAIR) + UNCOMMON_LETTER * uncommon_letters(data)
    if b"  " in data:
        total += WIDE_GAP * wide_gaps(data)
    if len(data) - len(text) > _FEWEST_EXTRA_BYTES * len(text):
        total += _cost_beyond_ascii(text)
    return total if total > 0 else 0


@functools.cache
def common_spellings() -> list[str]:
    """Of one to three characters. The file's first lines explain the notation."""
    lines = COMMON_SPELLINGS.read_text("utf-8").splitlines()
    return [spelling for line in lines if not line.startswith("#") for spelling in line.split()]


def judged_character(spelling: str) -> str:
    """The one whose charge a common spelling lowers."""
    return spelling[0] if len(spelling) == 1 else spelling[1]


# ASCII letters. This runs on every text, so nothing loops over its characters in Python.

_SYMBOLS = "_" + ascii_lowercase + "?"
_BASE = len(_SYMBOLS)
# Times this, each 16-bit place of a number holds its own symbol and the two before it, as one number in that base.
_JOIN_THREE = 1 + (_BASE << 16) + (_BASE**2 << 32)
_LETTERS_AS_A = bytes.maketrans(ascii_letters.encode(), b"a" * len(ascii_letters))


def ascii_symbol(byte: int) -> str:
    if byte > 127:
        return "?"
    return chr(byte).lower() if chr(byte).isalpha() else "_"


_NUMBER_OF_BYTE = bytes(_SYMBOLS.index(ascii_symbol(byte)) for byte in range(256))


def uncommon_letters(data: bytes) -> int:
    """How many ASCII letters are not common between their neighbours."""
    places = bytearray(2 * len(data))
    places[::2] = data.translate(_NUMBER_OF_BYTE)
    triples = int.from_bytes(places, "little") * _JOIN_THREE
    as_characters, _ = utf_16_le_decode(triples.to_bytes(len(places) + 4, "little"))  # decode() would look it up
    return len(_uncommon_triple().findall(as_characters))


@functools.cache
def _uncommon_triple() -> re.Pattern[str]:
    common = [spelling for spelling in common_spellings() if judged_character(spelling).isascii()]
    without_a_letter = product(_SYMBOLS, "_?", _SYMBOLS)
    characters = []
    for triple in (*common, *without_a_letter):
        before, letter, after = map(_SYMBOLS.index, triple)
        characters.append(chr((before * _BASE + letter) * _BASE + after))
    return re.compile(f"[^{re.escape(''.join(characters))}]")


def wide_gaps(data: bytes) -> int:
    """Two spaces after a word take a token, where one takes none."""
    return data.translate(_LETTERS_AS_A).count(b"a  ")


# Characters beyond ASCII

_MOST_PLACES = 320  # of one text, to bound the time; chance then moves the count of prose by about 3%
_SIGN = "."  # stands for every ASCII character but the letters and the space
_SIGNS = bytes(byte for byte in range(128) if chr(byte) not in ascii_letters + " ")
_SIGNS_AS_ONE = bytes.maketrans(_SIGNS, _SIGN.encode() * len(_SIGNS))


class Charges(NamedTuple):
    """For a character of one script."""

    always: int = 0
    if_capital: int = 0
    if_rare: int = 0
    pair_discount: int = 0
    """If it is common after the character before it."""
    triple_discount: int = 0
    """If it is common between its neighbours."""


def _cost_beyond_ascii(text: str) -> int:
    sample = sample_of(text)
    total = sum(map(_charge, sample.characters))
    if not total:  # only signs, such as arrows and dashes
        return 0
    before, characters, after = map(folded, sample)
    discount = discounts().get
    total -= sum(map(discount, zip(before, characters, strict=True), repeat(0)))
    total -= sum(map(discount, zip(before, characters, after, strict=True), repeat(0)))
    return total * len(text) // len(characters)


class Sample(NamedTuple):
    """Characters from all over a text, and the neighbours of each."""

    before: str
    characters: str
    after: str


def sample_of(text: str) -> Sample:
    stride = (len(text) // _MOST_PLACES + 1) | 1  # odd, so that it seldom falls in line with a table's columns
    padded = f" {text} "
    return Sample(padded[:-2:stride], text[::stride], padded[2::stride])


def folded(text: str) -> str:
    """In lower case, and with one sign for all."""
    lower = text.replace("İ", "i").lower()  # the only capital whose lower case is two characters
    return lower.encode("utf-8", "surrogatepass").translate(_SIGNS_AS_ONE).decode("utf-8", "surrogatepass")


@functools.lru_cache(maxsize=16384)
def _charge(character: str) -> int:
    if character.isascii():
        return 0
    charges = _charges_of(character)
    is_rare = (folded(character),) not in discounts()
    return charges.always + charges.if_capital * character.isupper() + charges.if_rare * is_rare


@functools.lru_cache(maxsize=4096)
def _charges_of(character: str) -> Charges:
    return Charges(*SCRIPT_CHARGES.get(script_of(character), ()))


@functools.cache
def discounts() -> dict[tuple[str, ...], int]:
    """For each common spelling, as the folded characters that match it."""
    found: dict[tuple[str, ...], int] = {}
    for spelling in common_spellings():
        character = judged_character(spelling)
        if character.isascii():
            continue
        charges = _charges_of(character)
        discount = (0, charges.pair_discount, charges.triple_discount)[len(spelling) - 1]
        # The tokenizer knows these words after a space, and before anything.
        first = spelling[0].replace("_", " ")
        rest = [each.replace("_", " " + _SIGN) for each in spelling[1:]]
        found.update(dict.fromkeys(product(first, *rest), discount))
    return found
