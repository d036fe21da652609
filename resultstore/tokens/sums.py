"""Sums over the neighbouring bytes of a text, with no loop over them in Python."""

from collections.abc import Sequence
from zlib import adler32

_SAFE = 256  # the low half of an Adler checksum is the sum of the bytes modulo 65,521, which so many cannot reach
_ZERO = 128  # a weight with a sign is stored in a byte, above or below this


def all_pairs(data: bytes) -> bytes:
    """Each two neighbours side by side: those that start at even places, then those at odd ones."""
    return data[:-1] + data[1:] if len(data) % 2 else data + data[1:-1]


def byte_sum(data: bytes) -> int:
    if len(data) <= _SAFE:
        return adler32(data, 0) & 0xFFFF
    total = 0
    for start in range(0, len(data), _SAFE):
        total += adler32(data[start : start + _SAFE], 0) & 0xFFFF
    return total


def signed_table(weights: Sequence[int]) -> bytes:
    """For `signed_sum`, from the weight of each of the 256 bytes."""
    return bytes(_ZERO + weight for weight in weights)


def signed_sum(data: bytes, table: bytes) -> int:
    return byte_sum(data.translate(table)) - _ZERO * len(data)
