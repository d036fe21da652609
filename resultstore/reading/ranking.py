"""How well each passage answers a query. The index scores each term; this adds what a conversation tells."""

import heapq
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from .hits import surroundings
from .index import Index, phrase
from .passages import Text
from .terms import Query, fold, other_forms, root

MOST_HITS = 200  # past these, other words serve better than more pages

# Weights, beside 1 for a word of the query in the passage itself. They were chosen on questions about agents'
# transcripts. The optimum is flat: moving one by a third changes the share of questions answered by a point or two.
_ROOT = 0.6  # another form of the word, or another word that starts like it
_CLUE = 0.4  # two words side by side or an identifier, on top of the words themselves
_NEIGHBOUR = 0.5  # a word in the next passage or turn: an answer seldom repeats its question
_BY_KIND = {"user": 1.45, "assistant": 1.35}  # what is said is denser in facts than what tools print
_NAMED_AUTHOR = 1.5  # "What did Ana say": by her
_NEWEST = 0.3  # added for the last turn, and less for earlier ones

# Three budgets keep a search of a long history near 20 ms. Each counts the rows that hold terms, the rarest term first.
_SCORED_ROWS = 500  # these terms are scored in every row; the others only in candidates
_RANKED_ROWS = 10_000  # these choose the candidates
_USED_ROWS = 15_000  # the terms after these say the least, and are dropped
_FEWEST_TERMS = 3  # are used however many rows hold them
_CANDIDATES = 100  # four pages of hits
_WEIGHTED = 3 * MOST_HITS  # more than are shown, since who said it and when may lift a row among the hits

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
    affordable = _rarest(terms, _USED_ROWS)
    used = terms[: max(len(affordable), _FEWEST_TERMS)]
    totals = _totals(index, used)

    words = set(query.words)
    weighted = {row: totals[row] * _prior(index, row, words) for row in _best(totals, _WEIGHTED)}
    return {row: weighted[row] for row in _best(weighted, MOST_HITS)}


def _totals(index: Index, terms: list[_Term]) -> Scores:
    """The sum of the terms' scores for each row that may be among the best. `terms` come rarest first."""
    rare = _rarest(terms, _SCORED_ROWS)
    common = terms[len(rare) :]
    totals: Scores = defaultdict(float)
    for term in rare:
        _add_term(index, term, totals, among=None)
    if not common:
        return totals

    candidates = {*_best(totals, _CANDIDATES), *_candidates(index, terms)}
    among = set(candidates)
    for row in candidates:
        among.update(neighbours(index, row))
    for term in common:
        _add_term(index, term, totals, among)
    return {row: totals[row] for row in candidates}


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
    for clue in (*query.clues, *query.identifiers):
        expression = phrase(clue)
        rows = index.count(expression)
        if rows:
            yield _Term(rows, {expression: _CLUE})
    for word in query.words:
        term = _term_for_word(index, word)
        if term.spellings:
            yield term


def _term_for_word(index: Index, word: str) -> _Term:
    """With those of its spellings that find something."""
    itself = phrase(word)
    weights = {itself: 1.0}
    for form in other_forms(word):
        weights[phrase(form)] = _ROOT
    counts = {expression: index.count(expression) for expression in weights}

    start = root(word)
    if start:
        prefix = phrase(start) + "*"
        rows = index.count(prefix)
        if rows != counts[itself]:  # a root that is in as many passages as its word is in the same ones
            weights[prefix] = _ROOT
            counts[prefix] = rows

    found = {expression: weight for expression, weight in weights.items() if counts[expression]}
    return _Term(max(counts.values()), found)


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
    for number, term in enumerate(terms):
        rows -= term.rows
        if rows < 0:
            return terms[:number]
    return terms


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
    return weight * (1 + _NEWEST * _lateness(index, text))


def _lateness(index: Index, text: Text) -> float:
    """From 0 at the start of the conversation to 1 at its end."""
    if not text.turn:  # its message is still in the context
        return 1
    return text.turn / max(index.last_turn, text.turn)


def _names(text: Text) -> list[str]:
    """The words by which a question may name its author."""
    author = text.speaker or _labelled_author(text)
    return [text.kind, *fold(author).split()]


def _labelled_author(text: Text) -> str:
    label = _AUTHOR_LABEL.match(text.data)
    return label[1].decode(errors="replace") if label else ""
