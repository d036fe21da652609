"""search_history: the passages of all that is stored that best answer a query."""

import re
import threading
from collections.abc import Iterable, Iterator
from itertools import islice

from ..errors import StorageError
from ..storage import Store
from . import ranking, scanning
from .hits import Page, surroundings, with_context
from .index import phrase
from .library import Library
from .pages import END, next_call
from .passages import Passage
from .ranking import MOST_HITS
from .terms import Query, as_whole, fold, parse_query

ANSWER_CHARS = 6000  # some 1,500 tokens; a search should cost less than a page of reading

_TURNS = re.compile(r"turns? (\d{1,9})(?: ?[-–] ?(\d{1,9}))?")
_EXACT_LOOKS = 2000  # rows with a query's words in order that are checked for its very characters
_EXACT_IN_PROSE = 5  # so many exact matches of plain words lead; the others take their chances by score
_SHORTEST_PART = 6  # a shorter word is inside others by chance


class Searcher:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._library = Library(store)
        self._lock = threading.Lock()

    def search(self, text: str, skip: int, answer_bytes: int) -> str:
        query = parse_query(text)
        with self._lock:
            library = self._current_library()
            with library.index.including(_from_large_results(library, query)):
                header, hits = _find(library, query)
                if library.damaged:
                    header += f" Skipped {len(library.damaged)} damaged or unreadable, such as {min(library.damaged)}."
                frame = f"{header}\n{next_call(query=text, offset=skip + MOST_HITS)}"
                page = Page(
                    min(answer_bytes, ANSWER_CHARS) - len(frame.encode()), query.words[0] if query.words else ""
                )
                stop = _fill(page, _distinct(library, hits, wide=query.is_identifier), skip)
        sections = list(page.sections())
        if hits and skip and not sections:
            return f"Found no more hits at offset {skip}.\n{END}"
        footer = END if stop is None else next_call(query=text, offset=stop)
        return "\n".join([header, *sections, footer])

    def _current_library(self) -> Library:
        sources = set(self._store.sources())
        if not self._library.sources <= sources:  # the session was deleted, perhaps by another process
            self._library = Library(self._store)
        self._library.update(sources)
        return self._library


def _from_large_results(library: Library, query: Query) -> list[Passage]:
    passages = []
    for text in library.texts:
        if text.large:
            try:
                passages += scanning.promising(text, text.large, query)
            except StorageError:
                library.damaged.add(text.handle)
    return passages


def _find(library: Library, query: Query) -> tuple[str, Iterable[Passage]]:
    """The answer's first line, and the hits in order."""
    index = library.index
    turns = _TURNS.fullmatch(query.exact)
    if turns:
        wanted = range(max(int(turns[1]), 1), int(turns[2] or turns[1]) + 1)
        passages = [passage for passage in index.passages if passage.text.turn in wanted]
        if passages:
            return "Found these turns.", passages
        _, hits = _find_words(library, query)
        return "Found no such turn among those that left the conversation. Any hits only share its words.", hits
    return _find_words(library, query)


def _find_words(library: Library, query: Query) -> tuple[str, Iterable[Passage]]:
    index = library.index
    scores = ranking.score(index, query)
    exact = _exact_rows(library, query, scores)
    if query.is_identifier and exact:
        return _about_exact(library, query, exact), ranking.in_order(index, query, {}, exact)
    if not scores and not exact:
        inside = _inside_longer_words(library, query)
        if inside:
            return "Found only inside something longer.", inside
        return f"Found nothing in {len(library.texts)} stored texts. Try other words.", ()
    header = "No exact match. These hold parts of it." if query.is_identifier else "Found these, best first."
    return header, ranking.in_order(index, query, scores, exact[:_EXACT_IN_PROSE] if scores else exact)


def _inside_longer_words(library: Library, query: Query) -> list[Passage]:
    """German, Dutch and Finnish join words: Versicherung is in Haftpflichtversicherung."""
    word = max(query.words, key=len, default="")
    if len(word) < _SHORTEST_PART or query.is_one_word:
        return []
    return [library.index.passages[row] for row in islice(scanning.holding(library, word), MOST_HITS)]


def _about_exact(library: Library, query: Query, rows: list[int]) -> str:
    passages = [library.index.passages[row] for row in rows]
    best = passages[0]
    around = best.text.data[best.start : best.end + len(query.exact.encode())] or best.data
    is_whole = as_whole(query.exact).search(fold(around.decode(errors="replace")))
    header = "Found exactly." if is_whole else "Found only inside something longer."
    if len(rows) == MOST_HITS or any(passage.text.large for passage in passages):
        header += " There may be more places than are listed: a pattern on a handle finds all of its own."
    return header


def _exact_rows(library: Library, query: Query, scores: ranking.Scores) -> list[int]:
    """Where the whole query stands as it was given: first on its own, then inside something longer."""
    index = library.index

    def folded(row: int) -> str:
        return fold(index.passages[row].decoded())

    whole = as_whole(query.exact)
    expression = phrase(query.exact)
    rows = index.newest(expression, _EXACT_LOOKS)
    if query.is_identifier:
        rows += index.newest(expression + "*", MOST_HITS)
    rows = [row for row in dict.fromkeys([*scores, *rows]) if query.exact in folded(row)]
    if not rows and (query.is_one_word or not scores):
        rows = list(islice(scanning.holding(library, query.exact), MOST_HITS))
    rows.sort(key=lambda row: not whole.search(folded(row)))
    return rows[:MOST_HITS]


def _fill(page: Page, hits: Iterable[tuple[Passage, list[Passage]]], skip: int) -> int | None:
    """Returns the number of the first hit that is left for the next page."""
    for number, (hit, context) in enumerate(hits):
        if number >= skip and not page.add(hit, context):
            return number
    return None


def _distinct(library: Library, hits: Iterable[Passage], *, wide: bool) -> Iterator[tuple[Passage, list[Passage]]]:
    """Each with its context, unless an earlier one has shown that. If `wide`, the first gets more on both sides."""
    shown: set[Passage] = set()
    for hit in hits:
        context = with_context(library.index, hit)
        if wide and not shown:
            context += surroundings(library.index, hit)
        if not shown.issuperset(context):
            shown.update(context)
            yield hit, context
