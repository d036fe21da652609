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

Terms = tuple[str, ...]


def holding(library: Library, exact: str) -> Iterator[int]:
    """The rows in which this folded text starts, the newest first."""
    passages = library.index.passages
    for text in reversed(library.texts):
        if exact not in fold(text.data.decode(errors="replace")):
            continue
        for row in text.rows:
            passage = passages[row]
            reach = text.data[passage.start : passage.end + 6 * len(exact)]  # an escaped character takes six bytes
            if 0 <= fold(reach.decode(errors="replace")).find(exact) < len(fold(passage.decoded())):
                yield row


def promising(text: Text, blob: Blob, query: Query) -> list[Passage]:
    """The passages of a large result that are worth ranking: those near the most and the rarest of the terms."""
    needles = list(dict.fromkeys([query.exact, *map(fold, query.identifiers), *(root(w) or w for w in query.words)]))
    whole = as_whole(query.exact)
    first: dict[Terms, list[Passage]] = defaultdict(list)
    last: dict[Terms, deque[Passage]] = defaultdict(lambda: deque(maxlen=_ALIKE_WINDOWS))
    counts: Counter[Terms] = Counter()
    for window in _windows(text, blob):
        folded = fold(window.decoded())
        terms = tuple([needle for needle in needles if needle in folded])
        if not terms:
            continue
        if terms[0] == query.exact and whole.search(folded):
            terms += ("",)  # a term of its own, so that look-alikes cannot crowd it out
        counts[terms] += 1
        kept = first if counts[terms] <= _ALIKE_WINDOWS else last
        kept[terms].append(window)

    frequency: Counter[str] = Counter()
    for terms, count in counts.items():
        frequency.update(dict.fromkeys(terms, count))

    def rarity(terms: Terms) -> float:
        return sum(math.log(1 + blob.size / _WINDOW_BYTES / frequency[term]) for term in terms)

    best = [window for terms in sorted(counts, key=rarity, reverse=True) for window in (*first[terms], *last[terms])]
    in_order = sorted(best[:_MOST_WINDOWS], key=lambda window: window.start)
    return [passage for window in in_order for passage in split(text, window.data, window.start)]


def _windows(text: Text, blob: Blob) -> Iterator[Passage]:
    start = 0
    while start < blob.size:
        windows = list(split(text, blob.read(start, start + CHUNK), start, _WINDOW_BYTES))
        if windows[-1].end < blob.size:
            windows.pop()  # it ends where the chunk does, perhaps inside a word
        yield from windows
        start = windows[-1].end
