"""In which order scored passages are shown: exact matches, the latest word on the matter, and then a varied rest."""

import heapq
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from .index import Index
from .passages import Passage
from .ranking import Scores
from .terms import Query, fold, spaced

# Like the weights in `ranking`, these were chosen on questions about agents' transcripts.
_SAME_TEXT = 0.92  # for each passage of the text that is already shown
_ALIKE = 0.5  # for a passage that shares most of its words with one that is already shown
_MOST_WORDS = 0.7  # of the words of both
_LATER_STATE = 0.5  # of the best score: what a later passage needs to count as being about the same thing


class _Waiting(NamedTuple):
    """A passage in the queue. A heap gives its least entry first, so the score is negated."""

    negated_score: float
    row: int
    compared: int = 0
    """How many of the shown passages its score allows for."""
    repeats: bool = False
    """Whether it is like one of those."""


def in_order(index: Index, query: Query, scores: Scores, exact: list[int]) -> Iterator[Passage]:
    """Exact matches lead. The latest word on the matter comes second, so that it is always on the first page."""
    if not exact and not scores:
        return
    if exact:
        best = exact[0]
        related = exact
    else:
        best = _best_row(index, query, scores)
        least_score = _LATER_STATE * scores[best]
        related = [row for row, score in scores.items() if score >= least_score]
    latest = max(related, key=lambda row: (index.passages[row].text.turn, row))
    rows = dict.fromkeys([best, latest, *exact])
    leading = [index.passages[row] for row in rows]
    yield from leading
    yield from _varied(index, scores, leading)


def _best_row(index: Index, query: Query, scores: Scores) -> int:
    """The best that holds the question's rarest identifier, or else the best of all."""
    holders = []
    for identifier in map(fold, query.identifiers):
        rows = [row for row in scores if identifier in index.passages[row].folded()]
        if rows:
            holders.append(rows)
    best_first = min(holders, key=len) if holders else list(scores)
    return best_first[0]


def _varied(index: Index, scores: Scores, leading: list[Passage]) -> Iterator[Passage]:
    """By score, but more of the same has to wait: agents read and print the same lines again and again."""
    words_of = cache(_words)
    shown = list(leading)
    by_text = Counter(passage.text for passage in shown)
    # Scores only fall, so one that is still the best after being brought up to date is the best.
    queue = [_Waiting(-score, row) for row, score in scores.items() if index.passages[row] not in shown]
    heapq.heapify(queue)
    while queue:
        best = heapq.heappop(queue)
        passage = index.passages[best.row]
        shown_since = shown[best.compared :]
        if not shown_since:
            shown.append(passage)
            by_text[passage.text] += 1
            yield passage
            continue

        repeats = best.repeats or _is_like_any(passage, shown_since, words_of)
        score = scores[best.row] * _SAME_TEXT ** by_text[passage.text]
        if repeats:
            score *= _ALIKE
        heapq.heappush(queue, _Waiting(-score, best.row, len(shown), repeats))


def _is_like_any(passage: Passage, others: list[Passage], words_of: Callable[[Passage], set[str]]) -> bool:
    own = words_of(passage)
    for theirs in map(words_of, others):
        shared = len(own & theirs)
        of_both = len(own) + len(theirs) - shared
        if shared > _MOST_WORDS * of_both:
            return True
    return False


def _words(passage: Passage) -> set[str]:
    text = spaced(passage.decoded(), is_json=True)
    return set(re.findall(r"\w+", text))
