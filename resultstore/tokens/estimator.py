"""An estimate of the o200k token count that needs no vocabulary. It is close for English and code, and else leans high.

Whether a token starts at a character depends mostly on its kind and on the kind before it: seldom between a vowel and
an "s", nearly always between a letter and a digit. So the usual cost is a sum over pairs of neighbours.

That takes letters to spell words that the tokenizer knows. Ciphers, names and small languages cost up to three times
as much, and nothing here tries to recognise them. Every letter is charged as if it stood in random order, and earns
that back only where it and its neighbours are a known spelling. So words that nobody foresaw lean high.
English and code earn back a little more than they are charged, and pay the usual cost. Where layout makes up most
of a text, the count of its pieces keeps the estimate from falling short.
"""

import re
from collections.abc import Sequence
from operator import itemgetter
from typing import Any
from zlib import adler32

from .features import (
    CONTEXT,
    CUT_IN_NUMBER,
    beyond_ascii,
    character_keys,
    pair_keys,
    sequence_keys,
    spelling_keys,
    symbols_of,
)
from .pieces import cuts_of
from .tables import TOKEN, ZERO, Tables, load_tables

# A long text is judged by windows spread all over it.
_WINDOW = 128  # characters; twice as many are hardly more accurate
_MOST_WINDOWS = 64
# A spelling takes five times as long to look up as a pair, so those are judged by fewer and smaller windows.
_SPELLING_WINDOW = 32
_FEWEST_SPELLING_WINDOWS = 16  # chance then moves a count by about 4%
_CHARACTERS_PER_SPELLING_WINDOW = 96  # a longer text gets more, since its error takes more of the context
_GOLDEN_STEP = 0.618034  # of a stretch; no table's rows stay in line with windows that move on by this much

_LEAST_BEYOND_ASCII = TOKEN // 16  # per character, as in a ruled line

_REPEATS = r"\1\1\1\1\1\1\1+"  # spelt out, since \1{7,} searches far more slowly
_RUN = re.compile(rf"([\0-~─━═]){_REPEATS}")
_RUN_BEYOND_ASCII = re.compile(rf"([^\0-\x7f]){_REPEATS}")
_RUN_STRIDE = 16  # a run is looked for in every 16th character
_SHORTEST_WITH_RUNS = 8 * _RUN_STRIDE  # and must show there 8 times
# How much of a run of one character fits in a token of o200k.
_RUN_LENGTHS = {
    character: length
    for length, characters in {
        128: " ",
        64: "#*-./=_",
        32: "%+~",
        16: "\t\n!:;X─—…□\u3000",
        8: "<>?@AF^aflox━═\xa0\ufffd",
        4: "\"$'(),BCEILMOY\\bcdehikmrsvy|–█★ー\u200b",
        3: "0123456789",
        2: "\0\r&DGHJKNPQRSTUVWZ[]`gjnpqtuwz{}·•■▄⭐哈ㅋ\u2800",
    }.items()
    for character in characters
}

# The low half of an Adler checksum is the sum of the bytes modulo 65,521, which so many cannot reach.
_ADLER_BLOCK = 256


# A new `Session` for each request counts the whole view again, which would be most of its time.
_costs: dict[int, float] = {}
"""By the hash of a sample, so that no text outlives its session."""
_MOST_COSTS = 50_000  # some 6 MB, for the views of several hundred conversations


def estimate(text: str) -> int:
    if not text:
        return 0
    sample = _sample(text)
    # A subclass, such as an enum, may hash otherwise. And a wide text has the bytes of a narrow one twice as long.
    key = str.__hash__(sample) + len(sample)
    cost = _costs.get(key)
    if cost is None:
        if len(_costs) >= _MOST_COSTS:
            forget_costs()
        cost = _costs[key] = _cost_of(sample)
    return round(cost * len(text) / len(sample) / TOKEN) or 1


def forget_costs() -> None:
    """The counts stay the same, and only take longer."""
    _costs.clear()


def _cost_of(sample: str) -> float:
    tables = load_tables()
    rest, cost_of_runs = without_long_runs(sample)
    symbols = symbols_of(rest)
    pairs = pair_keys(symbols)
    cost: float = _byte_sum(pairs.translate(tables.usual))
    cost += _surcharge(symbols, pairs, tables)
    if not rest.isascii():
        cost += _cost_beyond_ascii(rest, tables)
    pieces = _byte_sum(cuts_of(rest)) + symbols.count(CUT_IN_NUMBER)
    return cost_of_runs + max(cost, pieces * TOKEN)


def without_long_runs(text: str) -> tuple[str, float]:
    """Take out long repeats of one character, which pairs misjudge. Returns the rest, and the repeats' cost."""
    if len(text) < _SHORTEST_WITH_RUNS or not _RUN.search(text[::_RUN_STRIDE]):
        return text, 0
    return _without_runs(text, _RUN)


def _without_runs(text: str, runs: re.Pattern[str]) -> tuple[str, float]:
    cost = 0.0
    for run in runs.finditer(text):
        taken_out = len(run[0]) - 2  # two stay, to be counted with their neighbours
        cost += taken_out * _cost_in_run(run[1])
    return runs.sub(r"\1\1", text) if cost else text, cost


def _cost_in_run(character: str) -> float:
    if character in _RUN_LENGTHS:
        return TOKEN / _RUN_LENGTHS[character]
    if character.isascii():
        return TOKEN
    # Its fitted cost may be less than a token, since it merges with other characters. With itself it does not.
    costs = load_tables().characters
    return sum(max(costs[key], TOKEN) for key in character_keys(character))


def _surcharge(symbols: bytes, pairs: bytes, tables: Tables) -> float:
    """What is left of the charges once the known spellings have taken theirs back."""
    length = len(symbols)
    if length <= CONTEXT:
        return 0
    windows = length // _CHARACTERS_PER_SPELLING_WINDOW
    windows = min(max(windows, _FEWEST_SPELLING_WINDOWS), _MOST_WINDOWS)
    if length > windows * _SPELLING_WINDOW:
        take_windows = _spread(length, windows, _SPELLING_WINDOW)
        symbols = b"".join(take_windows(symbols))
        pairs = b"".join(take_windows(pairs))
    charges = pairs.translate(tables.charges)
    earned = _look_up(spelling_keys(symbols), tables.spellings)
    return max(_scaled_up(charges, length) + _scaled_up(earned, length), 0)


def _cost_beyond_ascii(text: str, tables: Tables) -> float:
    """Read whole. A character's cost and what its neighbours take back are both large, so a sample of them errs."""
    # A run has the same few keys throughout. If one is taken for a known sequence, the whole run would be nearly free.
    characters, cost_of_runs = _without_runs(beyond_ascii(text), _RUN_BEYOND_ASCII)
    length = len(characters)
    cost: float = sum(_look_up(character_keys(characters), tables.characters))
    for keys in sequence_keys(characters):
        cost += _scaled_up(_look_up(keys, tables.sequences), length)
    return cost_of_runs + max(cost, _LEAST_BEYOND_ASCII * length)


# Samples


def _sample(text: str) -> str:
    if len(text) <= _MOST_WINDOWS * _WINDOW:
        return text
    take_windows = _spread(len(text), _MOST_WINDOWS, _WINDOW)
    return "".join(take_windows(text))


def _spread(length: int, windows: int, width: int) -> "itemgetter[Any]":
    """What takes a window from each stretch of a text. It may start anywhere in it, so that no column is favoured."""
    stretch = (length - width) / windows
    starts = [int(stretch * (number + number * _GOLDEN_STEP % 1)) for number in range(windows)]
    return itemgetter(*[slice(start, start + width) for start in starts])


def _scaled_up(costs: Sequence[int], length: int) -> float:
    """The sum for a text of this length, from its sample's costs. A window's first characters are only context."""
    if len(costs) == length:
        return sum(costs[CONTEXT:]) - ZERO * (length - CONTEXT)
    total = sum(costs)
    for place in range(CONTEXT):
        total -= sum(costs[place::_SPELLING_WINDOW])
    counted = len(costs) * (1 - CONTEXT / _SPELLING_WINDOW)
    return (total / counted - ZERO) * (length - CONTEXT)


# Sums with no loop over the characters in Python


def _look_up(keys: Sequence[int], table: bytes) -> tuple[int, ...]:
    """There must be several keys."""
    costs: tuple[int, ...] = itemgetter(*keys)(table)
    return costs


def _byte_sum(data: bytes) -> int:
    if len(data) <= _ADLER_BLOCK:
        return adler32(data, 0) & 0xFFFF
    total = 0
    for start in range(0, len(data), _ADLER_BLOCK):
        total += adler32(data[start : start + _ADLER_BLOCK], 0) & 0xFFFF
    return total
