"""The 16 kinds of byte. Each is written as a hex digit, so that `unhexlify` packs two neighbours into one byte."""

from binascii import unhexlify

from .sums import all_pairs
from .weights import KINDS

_HEX_DIGITS = {kind: b"%x" % number for number, kind in enumerate(KINDS)}
_NEWLINE = _HEX_DIGITS["newline"]
_THREE_DIGITS_APART = _HEX_DIGITS["digit"] * 3
_THREE_DIGITS = _HEX_DIGITS["3 digits"]


def _kind_of(byte: int) -> str:
    if byte > 127:
        return "non-ASCII"
    return next((kind for kind, members in KINDS.items() if chr(byte) in members), "symbol")


KIND_OF_BYTE = b"".join(_HEX_DIGITS[_kind_of(byte)] for byte in range(256))


def pairs_of(data: bytes) -> bytes:
    """One byte for the kinds of each two neighbours. The text is taken to start a line."""
    kinds = data.translate(KIND_OF_BYTE).replace(_THREE_DIGITS_APART, _THREE_DIGITS)  # o200k cuts numbers into threes
    return unhexlify(all_pairs(_NEWLINE + kinds))
