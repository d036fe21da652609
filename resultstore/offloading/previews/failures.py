"""Finds the lines of a log that tell what went wrong."""

import functools
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from ...storage import Blob
from ...storage.blob import Fetch
from .lines import Line, line_around, lines_at, shape_of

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
_COST_OF_A_NEW_SHAPE = _MOST_HITS // _MOST_DISTINCT  # in hits
_MOST_ALIKE = 4  # lines that differ only in their digits
_CHUNK = 2**20
_LONGEST_WORD = 32  # which may lie across the edge of a chunk
_AROUND = 120  # bytes on each side of a word that tell its line from others
_LONGEST_SORT = 40  # characters of a mark that tell its sort of failure
_CONTEXT_STEPS = (1, -1, 2, 3, -2, 4, 5, -3, 6, 7, -4, -5)  # in lines from a failure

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
    for line in _distinct_lines(blob, suspects):
        harmless = _HARMLESS.search(line.text)
        mark = _SURE.search(line.text)
        if mark and not _is_excused(mark, harmless):
            sorts[_sort_of(mark)].append(line)
        elif not harmless and _LIKELY.search(line.text):
            likely.append(line)
    words = [sort for sort in sorts if _is_word(sort)]
    return Failures(_in_turns(sorts.values()), likely, words)


def _distinct_lines(blob: Blob, suspects: list[Suspect]) -> Iterator[Line]:
    """A line may hold two suspects."""
    seen = set()
    for suspect in suspects:
        line = line_around(blob, suspect.offset)
        key = (blob.line_at(suspect.offset), line.text)
        if key not in seen:
            seen.add(key)
            yield line


def _is_excused(mark: re.Match[str], harmless: re.Match[str] | None) -> bool:
    """Of a line with both, whichever comes first decides."""
    return harmless is not None and harmless.start() <= mark.start()


def _sort_of(mark: re.Match[str]) -> str:
    """The mark without the punctuation and the numbers around it."""
    return mark[0].strip(" :])0123456789")[-_LONGEST_SORT:]


def _is_word(sort: str) -> bool:
    return sort.isascii() and sort.isalpha() and len(sort) > 1


def _in_turns(groups: Iterable[list[Line]]) -> list[Line]:
    """The first of each group, then the second of each, and so on."""
    lines: list[Line] = []
    for turn in itertools.zip_longest(*groups):
        lines += filter(None, turn)
    return lines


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
    for step in _CONTEXT_STEPS:
        neighbours = [number + step for number in numbers]
        for line in lines_at(blob, neighbours):
            if not _HARMLESS.search(line.text):
                yield line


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
            shape = shape_of(start + _text_around(chunk, found))
            alike = self._shapes[shape]
            self._shapes[shape] += 1
            if alike < _MOST_ALIKE:
                self.suspects.append(Suspect(alike, base + found))
            ending = endings[match.lastindex - 1]  # each has a group of its own
            self._spend(start, ending, hits=1 if alike else _COST_OF_A_NEW_SHAPE)

    def _spend(self, start: bytes, ending: bytes, hits: int) -> None:
        word = start + ending
        self._spent[word] += hits
        if self._spent[word] >= _MOST_HITS:
            self._endings[start] = tuple(other for other in self._endings[start] if other != ending)


def _text_around(chunk: bytes, offset: int) -> bytes:
    """Within its line."""
    before = chunk[max(0, offset - _AROUND) : offset].rpartition(b"\n")[2]
    after = chunk[offset : offset + _AROUND].partition(b"\n")[0]
    return before + after


@functools.cache
def _pattern(start: bytes, endings: tuple[bytes, ...]) -> Any:
    import re2

    options = re2.Options()
    options.encoding = options.Encoding.LATIN1  # bytes as they are, valid UTF-8 or not
    return re2.compile(b"%b(?:(%b))" % (start, b")|(".join(endings)), options)
