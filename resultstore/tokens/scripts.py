"""Which script a character beyond ASCII belongs to."""

from .weights import SCRIPTS


def script_of(character: str) -> str:
    code = ord(character)
    script = next(name for name, first, last in SCRIPTS if first <= code <= last)
    if script == "Hangul" and len(character.encode("euc_kr", "ignore")) != 2:
        return "rare Hangul"
    return _kind_of_han(character) if script == "Han" else script


def _kind_of_han(character: str) -> str:
    """Common characters are far cheaper than rare ones. The first level of each national encoding holds them."""
    in_china = b"\xb0" <= character.encode("gb2312", "ignore") < b"\xd8"
    in_taiwan = b"\xa4" <= character.encode("big5", "ignore") < b"\xc7"
    in_japan = b"\x88" <= character.encode("shift_jis", "ignore") < b"\x99"
    if in_china:
        return "shared Han" if in_taiwan else "simplified Han"
    if in_taiwan and in_japan:
        return "traditional Han"
    return "uncommon Han" if in_taiwan or in_japan else "rare Han"
