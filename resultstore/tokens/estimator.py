"""An estimate of the o200k token count that needs no vocabulary. It is close for English and code, and else leans high.

Whether a token starts at an ASCII character depends mostly on its kind and on the kind before it: seldom between
a vowel and an "s", nearly always between a letter and a digit. So the usual cost is a sum over pairs of neighbours,
plus a cost by script for each character beyond ASCII. Odd signs and odd spelling cost extra.
Costs are in hundredths of a token.
"""

import functools
import re
from collections.abc import Callable
from string import ascii_letters, digits

from .kinds import pairs_of
from .scripts import script_of
from .signs import odd_signs_cost
from .spelling import odd_spelling_cost
from .sums import byte_sum
from .weights import PAIRS, RUN_LENGTHS, SCRIPT_COSTS, SHAPE_COSTS, SHAPES

SHAPE_OF_BYTE = bytes.maketrans((ascii_letters + digits).encode(), b"a" * len(ascii_letters) + b"0" * len(digits))
_COST_OF_PAIR = bytes(cost for row in PAIRS.values() for cost in row)
_COST_OF_SHAPE = [(shape, SHAPE_COSTS[name]) for name, shape in SHAPES.items()]
_ASCII = bytes(range(128))

_RUN = re.compile(r"([\t\n -~])\1\1\1\1\1\1\1+")  # spelt out, since \1{7,} searches far more slowly
_RUN_STRIDE = 16  # a run is looked for in every 16th character
_SHORTEST_WITH_RUNS = 8 * _RUN_STRIDE  # and must show there 8 times

# One place in each 64th of a text. Steps of the golden ratio keep them from falling in line with a table's rows.
_PLACES = [(n + n * 0.618034 % 1) / 64 for n in range(64)]
_TEXT_WINDOW = 128  # characters at each place; twice as many are hardly more accurate
_SCRIPT_WINDOW = 4  # a character's script is slow to find, and tells more

# Names and Romance words share so many of English's spellings that they earn more discount than they deserve.
# So other text than English in Latin letters pays a least amount for its spelling. Both are shares of the usual cost.
_NOT_ENGLISH = 0.1  # about one text of English or code in forty pays more
_LEAST_FOR_LATIN = 0.3  # what lists of Italian or Indian names need
_MOST_BYTES_OF_LATIN = 1.2  # per character; Czech and Turkish have about 1.1


def estimate(text: str) -> int:
    if not text:
        return 0
    is_short = len(text) < _SHORTEST_WITH_RUNS  # most calls and many results
    cost = _cost_without_runs(text) if is_short else _sampled(_text_cost, text, _TEXT_WINDOW)
    return (cost + 50) // 100 or 1


def _sampled(cost: Callable[[str], int], text: str, window: int) -> int:
    """The cost of a long text, scaled up from windows spread all over it."""
    skipped = len(text) - len(_PLACES) * window
    if skipped <= 0:
        return cost(text)
    starts = [number * window + int(place * skipped) for number, place in enumerate(_PLACES)]
    sample = "".join([text[start : start + window] for start in starts])
    return cost(sample) * len(text) // len(sample)


def _text_cost(text: str) -> int:
    text, run_cost = without_long_runs(text)
    return run_cost + _cost_without_runs(text)


def _cost_without_runs(text: str) -> int:
    data = text.encode("utf-8", "surrogatepass")
    pairs = pairs_of(data)
    usual = usual_cost(data, pairs)
    spelling = odd_spelling_cost(text, data, pairs)
    if spelling > _NOT_ENGLISH * usual and len(data) < _MOST_BYTES_OF_LATIN * len(text):
        spelling = max(spelling, int(_LEAST_FOR_LATIN * usual))
    return usual + spelling + odd_signs_cost(data)


def usual_cost(data: bytes, pairs: bytes) -> int:
    total = byte_sum(pairs.translate(_COST_OF_PAIR))
    shapes = data.translate(SHAPE_OF_BYTE)
    for shape, cost in _COST_OF_SHAPE:
        total += cost * shapes.count(shape)
    if not data.isascii():
        beyond_ascii = data.translate(None, _ASCII).decode("utf-8", "surrogatepass")
        total += _sampled(_script_cost, beyond_ascii, _SCRIPT_WINDOW)
    return total


def without_long_runs(text: str) -> tuple[str, int]:
    """Take out long repeats of one character, which pairs misjudge. Returns the rest, and the repeats' cost."""
    if len(text) < _SHORTEST_WITH_RUNS or not _RUN.search(text[::_RUN_STRIDE]):
        return text, 0
    cost = 0
    for run in _RUN.finditer(text):
        taken_out = len(run[0]) - 2  # two stay, to be counted with their neighbours
        cost += 100 * taken_out // RUN_LENGTHS.get(run[1], 2)
    return _RUN.sub(r"\1\1", text), cost


def _script_cost(characters: str) -> int:
    return sum(map(_character_cost, characters))


@functools.lru_cache(maxsize=16384)
def _character_cost(character: str) -> int:
    return SCRIPT_COSTS[script_of(character)]
