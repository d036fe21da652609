"""Finds the lines of a log that tell what went wrong."""

import functools
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...storage import Blob
from ...storage.blob import Fetch
from .excerpt import Line, line_around, numbered, shape_of

# re2 skips to a literal start at the speed of memchr, so these passes together take half the time of one
# pattern with all the words. Each ending has its own allowance: noise under one cannot hide another.
_PASSES = {
    b"F": (rb"AIL(?:ED|URES?)?\b", rb"(?:ATAL|atal)\b", rb"ail(?:ed|ure)\b"),
    b"E": (rb"RR(?:OR\b|!)", rb"xception(?::|\r?\n)", rb"   +\S"),
    b"rror": (rb"(?:: |\[| [A-Z]+\d+:|\r?\n|\"[,}])", rb'": ?(?:"[^"]|\{")', rb"\b"),
    b"fa": (rb"il(?:ed|ure|ing)\b", rb"tal\b", rb'il"'),
    b"panic": (rb"(?:ked)?\b",),
    b"not ok": (rb" \d",),
    b"Segmentation": (rb" fault",),
    b"CRITICAL": (rb"\b",),
    b"\xe2": (rb"(?:\x9c[\x95-\x98]|\x9d\x8c|\x97\x8f)",),  # ✕ ✖ ✗ ✘ ❌ ●
}
_MOST_HITS = 240  # of one ending; this bounds the time on a log full of them
_MOST_DISTINCT = 20  # lines of different shapes, for one ending; a preview has room for fewer
_MOST_ALIKE = 4  # lines that differ only in their digits
_CHUNK = 2**20
_LONGEST_WORD = 32  # which may lie across the edge of a chunk
_AROUND = 120  # bytes on each side of a word that tell its line from others

_SURE = re.compile(
    r"\b(?:FAIL(?:ED|URE)?|FATAL|CRITICAL|ERROR|ERR!|panicked|Segmentation fault)(?!\w)"
    r"|(?:^\s*|[:\]] |[\d)] )(?:[Ee]rror|[Ff]atal(?: error)?|panic)(?:\[\w+\]| [A-Z]+\d+)?:"
    r"|(?<=\w)(?:Error|Exception)(?=: \S)|^[\w.]+(?:Error|Exception)$|^E {3}|^\s*(?:not ok|[✕✖✗✘❌●])"
    r"""|(?i:(?:level|severity|status|type|result|outcome|action|event|state)"?[=:] ?["]?"""
    r"""(?:error|fatal|fail(?:ed|ure)?)\b)"""
    r"""|"(?:error|exception|failure)": ?(?:"[^"]|\{")"""
)
_LIKELY = re.compile(r"\b(?:error|fail(?:ed|ure|ing)|fatal|panic)\b", re.IGNORECASE)
_HARMLESS = re.compile(
    r"^\W*(?:PASS|ok\b|RUN\b)|[✓✔]|\bPASSED\b|\.\.\. ok$|\b(?:0|no) (?:error|fail)"
    r"""|(?:rror|ailed)"?[:=] ?(?:null|None|nil|false|0\b|"")"""
)
_QUOTING = re.compile(r"""^[-+]|["'`(#=|*]|//""")
"""What stands before a failure's word in a diff, a string, a comment, a call or a table."""
_TIME_STAMP = re.compile(r"\[?(?:\w+=\"?)?(?:\d{4}[-/]\d\d[-/]\d\d[T ])?\d\d:\d\d:\d\d")


class Failures(NamedTuple):
    sure: list[Line]
    """Each sort of failure comes once before any comes twice."""
    likely: list[Line]
    words: list[str]
    """What marks the sure ones."""


class Suspect(NamedTuple):
    """A word that may tell of a failure."""

    alike_before: int
    """How many earlier lines differ from its line only in their digits."""
    offset: int


def find_failures(blob: Blob, suspects: list[Suspect] | None = None) -> Failures:
    """`suspects` are those of the blob, if they have been found already."""
    if suspects is None:
        suspects = find_suspects(blob.read, blob.size)
    sorts: dict[str, list[Line]] = defaultdict(list)
    likely = []
    seen = set()
    for suspect in suspects:
        line = line_around(blob, suspect.offset)
        number = blob.line_at(suspect.offset)
        if (number, line.text) in seen:  # a line may hold two such words
            continue
        seen.add((number, line.text))
        harmless = _HARMLESS.search(line.text)
        sure = _SURE.search(line.text)
        if sure and not (harmless and harmless.start() <= sure.start()):
            sorts[sure[0].strip(" :])0123456789")[-40:]].append(line)
        elif not harmless and _LIKELY.search(line.text):
            likely.append(line)
    mixed = [line for group in itertools.zip_longest(*sorts.values()) for line in group if line]
    return Failures(mixed, likely, [word for word in sorts if word.isascii() and word.isalpha() and len(word) > 1])


def is_reported(failure: Line) -> bool:
    """Whether a program printed it. Source code and documents have such words too, but within something else."""
    if _TIME_STAMP.match(failure.text):  # a logger's own fields may have any marks between them
        return True
    word = _SURE.search(failure.text)
    assert word
    is_statement = failure.text.endswith((";", ",", "{", "("))
    return not is_statement and not _QUOTING.search(failure.text[: word.end()])


def context(blob: Blob, failures: list[Line]) -> Iterator[Line]:
    """The lines around these, nearest first: they hold what was expected and where."""
    numbers = [blob.line_at(line.offset) for line in failures]
    around = numbered(blob, (number + step for step in (1, -1, 2, 3, -2, 4, 5, -3, 6, 7, -4, -5) for number in numbers))
    return (line for line in around if not _HARMLESS.search(line.text))


def find_suspects(read: Fetch, size: int) -> list[Suspect]:
    """The first of each shape come first."""
    search = _Search()
    for base in range(0, size, _CHUNK):
        chunk = read(base, base + _CHUNK + _LONGEST_WORD)
        for start in _PASSES:
            search.run(start, chunk, base)
    return sorted(search.suspects)


class _Search:
    def __init__(self) -> None:
        self.suspects: list[Suspect] = []
        self._endings = dict(_PASSES)
        """Those that have some of their allowance left."""
        self._spent: Counter[bytes] = Counter()
        self._shapes: Counter[bytes] = Counter()

    def run(self, start: bytes, chunk: bytes, base: int) -> None:
        at = 0
        while self._endings[start]:
            endings = self._endings[start]
            match = _pattern(start, endings).search(chunk, at)
            if not match:
                return
            found, at = match.span()
            before = chunk[max(0, found - _AROUND) : found].rpartition(b"\n")[2]
            after = chunk[found : found + _AROUND].partition(b"\n")[0]
            shape = shape_of(start + before + after)
            alike = self._shapes[shape]
            self._shapes[shape] += 1
            if alike < _MOST_ALIKE:
                self.suspects.append(Suspect(alike, base + found))

            ending = endings[match.lastindex - 1]
            self._spent[start + ending] += 1 if alike else _MOST_HITS // _MOST_DISTINCT
            if self._spent[start + ending] >= _MOST_HITS:
                self._endings[start] = tuple(other for other in endings if other != ending)


@functools.cache
def _pattern(start: bytes, endings: tuple[bytes, ...]) -> Any:
    import re2

    options = re2.Options()
    options.encoding = options.Encoding.LATIN1  # bytes as they are, valid UTF-8 or not
    return re2.compile(b"%b(?:(%b))" % (start, b")|(".join(endings)), options)
