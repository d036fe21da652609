"""What signs cost extra when they follow one another as they do not in prose and code: art, mazes, control characters.

Ordinary text sums to well below zero, and pays nothing. A sum above zero is what the usual cost misses, in hundredths
of a token.
"""

from binascii import unhexlify

from .sign_weights import SIGNS
from .sums import all_pairs, signed_sum, signed_table

ALLOWANCE = 200  # what a few odd spots in ordinary text may add up to
_BLOCK = 1536  # bytes; in smaller ones chance would make ordinary text pay
_CLEAR = -1.5  # per byte of a glance; ordinary text lies about twice as far below zero
_GLANCE = 512  # bytes; enough to clear nearly all ordinary text, in a microsecond


def _kind_of(byte: int) -> int:
    """The last kind is all the others."""
    return next((kind for kind, members in enumerate(SIGNS) if byte in members), len(SIGNS) - 1)


_HEX_DIGIT_OF_BYTE = b"".join(b"%x" % _kind_of(byte) for byte in range(256))
_WEIGHT_OF_PAIR = signed_table([weight for row in SIGNS.values() for weight in row])


def odd_signs_cost(data: bytes) -> int:
    if len(data) <= _GLANCE:
        return _block_cost(data)
    if _is_ordinary_at_a_glance(data):
        return 0
    # Each block pays for itself, so that ordinary text does not make up for the unusual text beside it.
    return sum(_block_cost(data[start : start + _BLOCK]) for start in range(0, len(data), _BLOCK))


def kinds_of_pairs(pairs: bytes) -> bytes:
    """One byte for each two."""
    return unhexlify(pairs.translate(_HEX_DIGIT_OF_BYTE))


def _block_cost(data: bytes) -> int:
    excess = signed_sum(kinds_of_pairs(all_pairs(data)), _WEIGHT_OF_PAIR) - ALLOWANCE
    return excess if excess > 0 else 0


def _is_ordinary_at_a_glance(data: bytes) -> bool:
    """A sample that is not well below zero may have missed something by chance, or be of a mixture."""
    stride = (len(data) // _GLANCE + 1) | 1  # odd, so that it seldom falls in line with a table's columns
    even_length = len(data) & ~1
    glance = memoryview(data)[:even_length].cast("H")[::stride].tobytes()
    return signed_sum(kinds_of_pairs(glance), _WEIGHT_OF_PAIR) <= _CLEAR * len(glance)
