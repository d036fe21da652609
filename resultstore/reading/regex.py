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
_TO_RESPELL = re.compile(r"\\u(?P<code>[0-9a-fA-F]{4})|\\?(?P<surrogate>[\ud800-\udfff])|\\.")
_CHANGES_LITERALS = re.compile(r"\(\?[^:]|\\Q")  # flags such as (?i), and quoting
_TOO_MANY_GROUPS = 20  # for `_required`, which calls itself for each
_MOST_NEEDLES = 4  # each takes a pass over the text
_SHORTEST_NEEDLE = 3  # characters, if the literal has as many
_SHORTEST_RUN = 2048  # bytes; where hits are dense, a search for each would cost more than it saves


class Regex:
    def __init__(self, pattern: str, sample: bytes) -> None:
        """`sample` is a little of the text, which tells what is rare in it."""
        pattern = _TO_RESPELL.sub(_respell, pattern)
        pattern = _also_escaped(pattern)
        self.compiled = _compile("(?m)" + pattern)
        if self.compiled.programsize > MAX_PROGRAM:
            raise LimitExceeded("The pattern is too large. Use smaller repeat counts.")
        self._needles = _needles(pattern, sample)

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
                # A search that finds no line break gives -1, and so the edge of the range.
                run_start = data.rfind(b"\n", start, hit.start()) + 1 or start
                run_end = data.find(b"\n", hit.start() + _SHORTEST_RUN, end) + 1 or end
                runs.append((run_start, run_end))
                at = run_end
        return sorted(runs)


def _respell(match: re.Match[str]) -> str:
    """RE2's spelling of what Python and JavaScript programmers write."""
    code = match["code"]
    if match["surrogate"]:
        code = format(ord(match["surrogate"]), "x")
    if code:
        return r"\x{" + code + "}"
    return _LINE_ANCHORS.get(match[0], match[0])


def _also_escaped(pattern: str) -> str:
    r"""JSON may spell ü as \u00fc, so each such letter of the pattern matches both."""
    if pattern.isascii() or r"\Q" in pattern:
        return pattern

    may_ignore_case = "(?i" in pattern

    def either(match: re.Match[str]) -> str:
        atom, repeat = match.groups()
        if len(atom) > 1 or atom.isascii():
            return match[0]
        letters = {atom, atom.swapcase()} if may_ignore_case else {atom}
        spellings = [atom, *map(re.escape, _json_escapes(letters))]
        return "(?:" + "|".join(spellings) + ")" + repeat

    return _ATOM_AND_REPEAT.sub(either, pattern)


def _json_escapes(letters: set[str]) -> list[str]:
    """With hexadecimal digits in either case."""
    escapes = set()
    for letter in letters:
        escape = json.dumps(letter)[1:-1]
        escapes.add(escape)
        escapes.add(escape.upper().replace("U", "u"))
    return sorted(escapes)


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


def _needles(pattern: str, sample: bytes) -> list[Any]:
    """Quick patterns, one of which is in every match. Empty if none are known, or they would save no time."""
    if _CHANGES_LITERALS.search(pattern) or pattern.count("(") >= _TOO_MANY_GROUPS:
        return []
    atoms = _ATOM_AND_REPEAT.findall(pattern + ")")  # the whole pattern is read as a group
    literals = _required(iter(atoms), sample.decode(errors="replace"))
    if not all(literals) or len(literals) > _MOST_NEEDLES:
        return []
    return [_needle(literal, sample) for literal in literals]


def _required(atoms: Iterator[tuple[str, str]], sample: str) -> list[str]:
    """Rare literals, one of which is in every match of the group that `atoms` is inside. "" stands for "unknown"."""
    literals: list[str] = []
    choices = []  # for the alternative that is being read; any one of them would do
    run = ""
    for atom, repeat in atoms:
        if _LITERAL.fullmatch(atom) and not repeat:
            run += atom[-1]
            continue
        choices.append([run])
        run = ""
        if atom[0] == "(":
            choices.append(_required(atoms, sample))
        elif atom in ("|", ")"):
            literals += _rarest(choices, sample)
            choices = []
            if atom == ")":
                return [""] if repeat else literals
    return [""]


def _rarest(choices: list[list[str]], sample: str) -> list[str]:
    """Of equally rare ones, that whose shortest literal is the longest."""

    def cost(literals: list[str]) -> tuple[int, int]:
        hits = sum(map(sample.count, literals))
        shortest = min(map(len, literals))
        return hits, -shortest

    return min(choices, key=cost)


def _needle(literal: str, sample: bytes) -> Any:
    """RE2 races to a literal's first byte, so the search starts from its rarest."""
    last_start = max(len(literal) - _SHORTEST_NEEDLE, 0)
    starts = dict.fromkeys(literal[: last_start + 1])
    rarest = min(starts, key=lambda char: sample.count(char.encode()[0]))
    needle = literal[literal.index(rarest) :]
    return _compile(re2.escape(needle))
