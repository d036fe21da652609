"""A model's regular expression, compiled for linear time, with a quick way to skip text that cannot match."""

import json
import re
from collections.abc import Iterator
from typing import Any

import re2

from ..errors import InvalidInput, LimitExceeded

MAX_PROGRAM = 20_000  # RE2 instructions; ".{0,200}" takes about 2,000

_ESCAPE = r"\\[pPx]\{[^{}]*\}|\\x..|\\[pP].|\\\d+|\\."
_CLASS = r"\[\^?+\]?+(?:\[:\^?\w+:\]|\\.|[^\]])*+\]?"
_ATOM_AND_REPEAT = re.compile(rf"({_ESCAPE}|{_CLASS}|\(\?:|.)((?:[*+?]|\{{[\d,]*\}})*)", re.DOTALL)
_LITERAL = re.compile(r"[^\\.^$|()\[]|\\\W")
_LINE_ANCHORS = {r"\A": "^", r"\Z": "$", r"\z": "$"}
_SHORTEST_RUN = 2048  # bytes; where hits are dense, a search for each would cost more than it saves


class Regex:
    def __init__(self, pattern: str, sample: bytes) -> None:
        """`sample` is a little of the text, which tells what is rare in it."""
        pattern = re.sub(r"\\u([0-9a-fA-F]{4})|\\?([\ud800-\udfff])|\\.", _respell, pattern)
        pattern = _also_escaped(pattern)
        self.compiled = _compile("(?m)" + pattern)
        if self.compiled.programsize > MAX_PROGRAM:
            raise LimitExceeded("The pattern is too large. Use smaller repeat counts.")
        literals = [""]
        if not re.search(r"\(\?[^:]|\\Q", pattern) and pattern.count("(") < 20:
            literals = _required(iter(_ATOM_AND_REPEAT.findall(pattern + ")")), sample.decode(errors="replace"))
        worthwhile = all(literals) and len(literals) <= 4
        self._needles = [_needle(literal, sample) for literal in literals] if worthwhile else []

    def candidates(self, data: bytes, start: int, end: int) -> list[tuple[int, int]]:
        """Runs of lines that hold all matches, in order of their start. They may overlap."""
        if not self._needles:
            return [(start, end)]
        runs = []
        for needle in self._needles:
            at = start
            while at < end:
                hit = needle.search(data, at, end)
                if not hit:
                    break
                at = data.find(b"\n", hit.start() + _SHORTEST_RUN, end) + 1 or end
                runs.append((data.rfind(b"\n", start, hit.start()) + 1 or start, at))
        return sorted(runs)


def _respell(match: re.Match[str]) -> str:
    """RE2's spelling of what Python and JavaScript programmers write."""
    if match[1] or match[2]:
        return rf"\x{{{match[1] or format(ord(match[2]), 'x')}}}"
    return _LINE_ANCHORS.get(match[0], match[0])


def _also_escaped(pattern: str) -> str:
    r"""JSON may spell ü as \u00fc, so each such letter of the pattern matches both."""
    if pattern.isascii() or r"\Q" in pattern:
        return pattern

    def either(atom: re.Match[str]) -> str:
        if len(atom[1]) > 1 or atom[1].isascii():
            return atom[0]
        letters = {atom[1], atom[1].swapcase()} if "(?i" in pattern else {atom[1]}
        escapes = {json.dumps(letter)[1:-1] for letter in letters}
        escapes |= {escape.upper().replace("U", "u") for escape in escapes}
        return f"(?:{'|'.join([atom[1], *map(re.escape, sorted(escapes))])}){atom[2]}"

    return _ATOM_AND_REPEAT.sub(either, pattern)


def _compile(pattern: str) -> Any:
    options = re2.Options()
    options.never_nl = options.never_capture = True
    options.log_errors = False
    options.max_mem = 2 << 20  # re2 keeps the last 128 patterns
    try:
        return re2.compile(pattern.encode(errors="replace"), options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace").partition(":")[0]
        raise InvalidInput(
            f"Invalid pattern: {reason}. The syntax is RE2, without lookaround or backreferences. "
            r"To match one of .*+?()[]{}|^$\ itself, put \ before it."
        ) from None


def _required(atoms: Iterator[tuple[str, str]], sample: str) -> list[str]:
    """Rare literals, one of which is in every match of the group that `atoms` is inside. "" stands for "unknown"."""
    literals: list[str] = []
    choices, run = [], ""
    for atom, repeat in atoms:
        if _LITERAL.fullmatch(atom) and not repeat:
            run += atom[-1]
            continue
        choices.append([run])
        run = ""
        if atom[0] == "(":
            choices.append(_required(atoms, sample))
        elif atom in ("|", ")"):
            literals += min(choices, key=lambda choice: (sum(map(sample.count, choice)), -min(map(len, choice))))
            choices = []
            if atom == ")":
                return [""] if repeat else literals
    return [""]


def _needle(literal: str, sample: bytes) -> Any:
    """RE2 races to a literal's first byte, so the search starts from its rarest."""
    rarest = min(dict.fromkeys(literal[:-2] or literal[0]), key=lambda char: sample.count(char.encode()[0]))
    return _compile(re2.escape(literal[literal.index(rarest) :]))
