"""Finds what the index cannot: a part of a word, and anything in a result that is too large to index."""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Iterator

from ..storage import Blob
from ..storage.blob import CHUNK
from .library import Library
from .passages import Passage, Text, split
from .terms import Query, as_whole, fold, root

_WINDOW_BYTES = 4096  # about a page, within which words count as near each other
_ALIKE_WINDOWS = 8  # of those that hold the same terms, so many of the first and of the last are kept
_MOST_WINDOWS = 48  # of one result
_ESCAPE_BYTES = len(r"\u00fc")  # what one character may take in JSON
_AS_WHOLE = ""  # stands among the terms of a window that holds the query as a whole word

Terms = tuple[str, ...]


class _Alike:
    """The windows that hold the same terms. All are counted, and the first and the last few are kept."""

    def __init__(self) -> None:
        self.count = 0
        self._first: list[Passage] = []
        self._last: deque[Passage] = deque(maxlen=_ALIKE_WINDOWS)

    def add(self, window: Passage) -> None:
        self.count += 1
        if self.count <= _ALIKE_WINDOWS:
            self._first.append(window)
        else:
            self._last.append(window)

    def kept(self) -> list[Passage]:
        return [*self._first, *self._last]


def holding(library: Library, exact: str) -> Iterator[int]:
    """The rows in which this folded text starts, the newest first."""
    passages = library.index.passages
    for text in reversed(library.texts):
        if exact not in fold(text.data.decode(errors="replace")):
            continue
        for row in text.rows:
            if _starts_in(passages[row], exact):
                yield row


def _starts_in(passage: Passage, exact: str) -> bool:
    """It may end in the next passage."""
    end = passage.end + _ESCAPE_BYTES * len(exact)
    reach = passage.text.data[passage.start : end].decode(errors="replace")
    at = fold(reach).find(exact)
    return 0 <= at < len(passage.folded())


def promising(text: Text, blob: Blob, query: Query) -> list[Passage]:
    """The passages of a large result that are worth ranking: those near the most and the rarest of the terms."""
    groups = _grouped_by_terms(_windows(text, blob), query)
    frequency: Counter[str] = Counter()
    for terms, group in groups.items():
        for term in set(terms):
            frequency[term] += group.count
    all_windows = blob.size / _WINDOW_BYTES

    def rarity(terms: Terms) -> float:
        return sum(math.log(1 + all_windows / frequency[term]) for term in terms)

    best_first: list[Passage] = []
    for terms in sorted(groups, key=rarity, reverse=True):
        best_first += groups[terms].kept()

    passages: list[Passage] = []
    for window in sorted(best_first[:_MOST_WINDOWS], key=lambda window: window.start):
        passages += split(text, window.data, window.start)
    return passages


def _grouped_by_terms(windows: Iterator[Passage], query: Query) -> dict[Terms, _Alike]:
    needles = _needles(query)
    whole = as_whole(query.exact)
    groups: dict[Terms, _Alike] = defaultdict(_Alike)
    for window in windows:
        folded = window.folded()
        terms = [needle for needle in needles if needle in folded]
        if not terms:
            continue
        if terms[0] == query.exact and whole.search(folded):
            terms.append(_AS_WHOLE)  # a term of its own, so that look-alikes cannot crowd it out
        groups[tuple(terms)].add(window)
    return groups


def _needles(query: Query) -> list[str]:
    """What to look for in folded text. The whole query comes first."""
    identifiers = [fold(identifier) for identifier in query.identifiers]
    roots = [root(word) or word for word in query.words]
    return list(dict.fromkeys([query.exact, *identifiers, *roots]))


def _windows(text: Text, blob: Blob) -> Iterator[Passage]:
    start = 0
    while start < blob.size:
        chunk = blob.read(start, start + CHUNK)
        windows = list(split(text, chunk, start, _WINDOW_BYTES))
        if windows[-1].end < blob.size:
            windows.pop()  # it ends where the chunk does, perhaps inside a word
        yield from windows
        start = windows[-1].end
