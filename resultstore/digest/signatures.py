"""Finding the functions that a piece of source code defines, each with its parameters."""

import re
from collections.abc import Iterator

# The bounds keep the search linear. A longer signature would not be quoted anyway.
_SIGNATURE = re.compile(
    r"""(?:def|func|function|fn)\ (?:\([^)\n]*\)\ )?  # Go puts a receiver before the name
    (?P<name>\w+)[^\s(]{0,40}  # type parameters may follow it
    \((?:[^()]|\([^()]{0,80}\)){0,240}\)[^\n]*  # the parameters may take several lines""",
    re.VERBOSE,
)
_BEFORE_A_SIGNATURE = re.compile(r"(?:\S*\d[:-])?[ \t+]*(?P<modifiers>(?:(?:export|pub|public|async|default) )*)")
"""A search's file and line number, or a patch's mark, and then the signature's own modifiers."""

_FALSE_ON_ONE_LINE = re.compile(r"(?:#|//).*\n|\n(?:-|\S*\d[:-])")
"""A comment would swallow what follows it, a patch's old line would seem to stay, and so would a line number."""


def signatures(code: str) -> Iterator[tuple[str, str]]:
    """Each function's name, and its signature on one line."""
    for found in _SIGNATURE.finditer(code):
        line_start = code.rfind("\n", 0, found.start()) + 1
        before = _BEFORE_A_SIGNATURE.fullmatch(code, line_start, found.start())
        if before and not _FALSE_ON_ONE_LINE.search(found[0]):
            lines = (before["modifiers"] + found[0]).splitlines()
            yield found["name"], " ".join(line.lstrip("+").strip() for line in lines)
