"""Which passages answer a query, in which order. The index scores each term; this adds what a conversation tells."""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import accumulate
from typing import NamedTuple

from .hits import surroundings
from .index import Index, phrase
from .passages import Passage, Text
from .terms import Query, fold, other_forms, root, spaced

MOST_HITS = 200  # past these, other words serve better than more pages

# Weights, beside 1 for a word of the query in the passage itself. They were chosen on questions about agents'
# transcripts. The optimum is flat: moving one by a third changes the share of questions answered by a point or two.
_ROOT = 0.6  # another form of the word, or another word that starts like it
_CLUE = 0.4  # two words side by side or an identifier, on top of the words themselves
_NEIGHBOUR = 0.5  # a word in the next passage or turn: an answer seldom repeats its question
_BY_KIND = {"user": 1.45, "assistant": 1.35}  # what is said is denser in facts than what tools print
_NAMED_AUTHOR = 1.5  # "What did Ana say": by her
_NEWEST = 0.3  # added for the last turn, and less for earlier ones
_SAME_TEXT = 0.92  # for each passage of the text that is already shown
_ALIKE = 0.5  # for a passage that shares most of its words with one that is already shown
_MOST_WORDS = 0.7  # of the words of both
_LATER_STATE = 0.5  # of the best score: what a later passage needs to count as being about the same thing

# Three budgets keep a search of a long history near 20 ms. Each counts the rows that hold terms, the rarest term first.
_SCORED_ROWS = 500  # these terms are scored in every row; the others only in candidates
_RANKED_ROWS = 10_000  # these choose the candidates
_USED_ROWS = 15_000  # the terms after these say the least, and are dropped
_FEWEST_TERMS = 3
_CANDIDATES = 100  # four pages of hits
_AUTHOR_LABEL = re.compile(rb"(?:[\[(][^\n]{1,50}?[\])] ?)?([^\s:]{2,30}):")  # "Ana: hi", "[8 May] Ana: hi"

Scores = dict[int, float]


class _Term(NamedTuple):
    rows: int
    """How many passages hold it."""
    spellings: dict[str, float]
    """Expressions for the index, and their weights."""

    @property
    def expression(self) -> str:
        return f"({' OR '.join(self.spellings)})"


def score(index: Index, query: Query) -> Scores:
    """The best rows, the best first."""
    terms = sorted(_terms(index, query), key=lambda term: term.rows)
    terms = terms[: max(len(_rarest(terms, _USED_ROWS)), _FEWEST_TERMS)]
    totals: Scores = defaultdict(float)
    rare = _rarest(terms, _SCORED_ROWS)
    common = terms[len(rare) :]
    for term in rare:
        _add_term(index, term, totals, among=None)
    if common:
        candidates = {*_best(totals, _CANDIDATES), *_candidates(index, terms)}
        among = {near for row in candidates for near in (row, *neighbours(index, row))}
        for term in common:
            _add_term(index, term, totals, among)
        totals = {row: totals[row] for row in candidates}
    words = set(query.words)
    weighted = {row: totals[row] * _prior(index, row, words) for row in _best(totals, 3 * MOST_HITS)}
    return {row: weighted[row] for row in _best(weighted, MOST_HITS)}


def in_order(index: Index, query: Query, scores: Scores, exact: list[int]) -> Iterator[Passage]:
    """Exact matches lead. The latest word on the matter comes second, so that it is always on the first page."""
    rows = exact or _with_identifier(index, query, scores)
    best = rows[:1] or list(scores)[:1]
    if not best:
        return
    related = exact or [row for row in scores if scores[row] >= _LATER_STATE * scores[best[0]]]
    latest = max(related, key=lambda row: (index.passages[row].text.turn, row))
    leading = [index.passages[row] for row in dict.fromkeys([*best, latest, *rows])]
    yield from leading
    yield from _varied(index, scores, leading)


def neighbours(index: Index, row: int) -> list[int]:
    """The passages before and after, and for speech also the nearest speech."""
    passages = index.passages
    passage = passages[row]
    text = passage.text
    if not text.turn or text.large:  # what lies beside it in the index is there by chance
        return [other.row for other in surroundings(index, passage)]
    rows = []
    if row and passages[row - 1].text.turn:
        rows.append(row - 1)
    if row + 1 < len(passages) and passages[row + 1].text.turn:
        rows.append(row + 1)
    if text.before and row == text.rows[0]:
        rows.append(text.before.rows[-1])
    if text.after and row == text.rows[-1]:
        rows.append(text.after.rows[0])
    return rows


def _terms(index: Index, query: Query) -> Iterator[_Term]:
    terms: list[dict[str, float]] = [{phrase(words): _CLUE} for words in (*query.clues, *query.identifiers)]
    for word in query.words:
        spellings = {phrase(word): 1.0}
        spellings |= {phrase(form): _ROOT for form in other_forms(word)}
        if root(word):
            spellings[phrase(root(word)) + "*"] = _ROOT
        terms.append(spellings)
    for spellings in terms:
        counts = {expression: index.count(expression) for expression in spellings}
        word, *others = spellings
        # A root that is in as many passages as its word is in the same ones.
        useless = [other for other in others if other.endswith("*") and counts[other] == counts[word]]
        useful = {each: weight for each, weight in spellings.items() if counts[each] and each not in useless}
        if useful:
            yield _Term(max(counts.values()), useful)


def _add_term(index: Index, term: _Term, totals: Scores, among: set[int] | None) -> None:
    """A term counts once for a passage, in the strongest way in which it is there."""
    own: Scores = {}
    for expression, weight in term.spellings.items():
        for row, value in index.scores(expression, among).items():
            own[row] = max(own.get(row, 0), weight * value)
    strongest = dict(own)
    for row, value in own.items():
        for near in neighbours(index, row):
            if strongest.get(near, 0) < _NEIGHBOUR * value:
                strongest[near] = _NEIGHBOUR * value
    for row, value in strongest.items():
        totals[row] += value


def _rarest(terms: list[_Term], rows: int) -> list[_Term]:
    """The first terms, as many as are in so many rows together."""
    return [term for term, total in zip(terms, accumulate(term.rows for term in terms), strict=True) if total <= rows]


def _candidates(index: Index, terms: list[_Term]) -> list[int]:
    """The index's own best rows. If every term is too common for that, the newest rows that hold most of them."""
    ranked = _rarest(terms, _RANKED_ROWS)
    if ranked:
        return index.best(" OR ".join(term.expression for term in ranked), _CANDIDATES)
    found: list[int] = []
    required: list[str] = []
    for term in terms:
        rows = index.newest(" AND ".join([*required, term.expression]), _CANDIDATES)
        if rows:
            found = rows
            required.append(term.expression)
    return found


def _best(scores: Scores, most: int) -> list[int]:
    return heapq.nlargest(most, scores, key=scores.__getitem__)


def _prior(index: Index, row: int, words: set[str]) -> float:
    text = index.passages[row].text
    weight = _BY_KIND.get(text.kind, 1)
    if text.is_speech and not words.isdisjoint(_names(text)):
        weight *= _NAMED_AUTHOR
    lateness = text.turn / max(index.last_turn, text.turn) if text.turn else 1
    return weight * (1 + _NEWEST * lateness)


def _names(text: Text) -> list[str]:
    label = _AUTHOR_LABEL.match(text.data)
    author = text.speaker or (label[1].decode(errors="replace") if label else "")
    return [text.kind, *fold(author).split()]


def _with_identifier(index: Index, query: Query, scores: Scores) -> list[int]:
    """The best row that holds the question's rarest identifier, if there is one."""
    holders = []
    for identifier in map(fold, query.identifiers):
        rows = [row for row in scores if identifier in fold(index.passages[row].decoded())]
        if rows:
            holders.append(rows)
    return min(holders, key=len, default=[])[:1]


def _varied(index: Index, scores: Scores, leading: Iterable[Passage]) -> Iterator[Passage]:
    """By score, but more of the same has to wait: agents read and print the same lines again and again."""

    @cache
    def words(passage: Passage) -> set[str]:
        return set(re.findall(r"\w+", spaced(passage.decoded(), is_json=True)))

    def is_alike(one: Passage, other: Passage) -> bool:
        shared = len(words(one) & words(other))
        return shared > _MOST_WORDS * (len(words(one)) + len(words(other)) - shared)

    shown = list(leading)
    by_text = Counter(passage.text for passage in shown)
    # Scores only fall, so one that is still the best after being brought up to date is the best.
    queue = [(-value, row, -1, False) for row, value in scores.items() if index.passages[row] not in shown]
    heapq.heapify(queue)
    while queue:
        _, row, compared, repeats = heapq.heappop(queue)
        passage = index.passages[row]
        if compared == len(shown):
            shown.append(passage)
            by_text[passage.text] += 1
            yield passage
            continue
        repeats = repeats or any(is_alike(passage, other) for other in shown[max(compared, 0) :])
        value = scores[row] * _SAME_TEXT ** by_text[passage.text] * (_ALIKE if repeats else 1)
        heapq.heappush(queue, (-value, row, len(shown), repeats))
