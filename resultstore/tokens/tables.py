"""The estimator's fitted costs. `python -m benchmarks.fit_tokens` writes their file."""

import functools
import zlib
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

from .features import HASHES

FILE = Path(__file__).with_name("costs.bin")
"""The tables one after another, compressed."""

TOKEN = 64
"""The cost of one token. A character can take three, and its cost must fit in a byte."""

ZERO = 128
"""A cost that can be negative is stored above or below this."""


class Tables(NamedTuple):
    """Each has one byte for each key that `features` can give."""

    usual: bytes
    """By pair: what it costs in English and code."""
    charges: bytes
    """By pair, around `ZERO`: what it adds to that where the spelling is unknown."""
    spellings: bytes
    """By four symbols, around `ZERO`: what a known spelling takes back. A few add instead."""
    characters: bytes
    """By character beyond ASCII: what it costs among unknown neighbours."""
    sequences: bytes
    """By two to four such characters, around `ZERO`: what known neighbours take back."""


SIZES = (256, 256, HASHES, 1 << 16, HASHES)


@functools.cache
def load_tables() -> Tables:
    data = zlib.decompress(FILE.read_bytes(), bufsize=sum(SIZES))
    return Tables(*(data[start:end] for start, end in pairwise(accumulate(SIZES, initial=0))))
