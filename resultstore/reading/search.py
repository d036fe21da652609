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
from .ordering import in_order
from .pages import END, next_call
from .passages import Passage
from .ranking import MOST_HITS
from .terms import Query, as_whole, fold, parse_query

ANSWER_CHARS = 6000  # some 1,500 tokens; a search should cost less than a page of reading

_TURNS = re.compile(r"turns? (?P<first>\d{1,9})(?: ?[-–] ?(?P<last>\d{1,9}))?")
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
                page = _empty_page(text, query, header, skip, answer_bytes)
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


def _empty_page(text: str, query: Query, header: str, skip: int, answer_bytes: int) -> Page:
    longest_footer = next_call(query=text, offset=skip + MOST_HITS)
    frame = f"{header}\n{longest_footer}"
    room = min(answer_bytes, ANSWER_CHARS) - len(frame.encode())
    focus = query.words[0] if query.words else ""
    return Page(room, focus)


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
    turns = _turns_asked_for(query)
    if turns is None:
        return _find_words(library, query)
    passages = [passage for passage in library.index.passages if passage.text.turn in turns]
    if passages:
        return "Found these turns.", passages
    _, hits = _find_words(library, query)
    return "Found no such turn among those that left the conversation. Any hits only share its words.", hits


def _turns_asked_for(query: Query) -> range | None:
    """As in "turn 12" or "turns 3-5"."""
    match = _TURNS.fullmatch(query.exact)
    if not match:
        return None
    first = int(match["first"])
    last = int(match["last"] or first)
    return range(max(first, 1), last + 1)  # 0 marks a text that has no turn yet


def _find_words(library: Library, query: Query) -> tuple[str, Iterable[Passage]]:
    index = library.index
    scores = ranking.score(index, query)
    exact = _exact_rows(library, query, scores)
    if query.is_identifier and exact:
        return _about_exact(library, query, exact), in_order(index, query, {}, exact)
    if not scores and not exact:
        inside = _inside_longer_words(library, query)
        if inside:
            return "Found only inside something longer.", inside
        return f"Found nothing in {len(library.texts)} stored texts. Try other words.", ()
    header = "No exact match. These hold parts of it." if query.is_identifier else "Found these, best first."
    leading = exact[:_EXACT_IN_PROSE] if scores else exact
    return header, in_order(index, query, scores, leading)


def _inside_longer_words(library: Library, query: Query) -> list[Passage]:
    """German, Dutch and Finnish join words: Versicherung is in Haftpflichtversicherung."""
    word = max(query.words, key=len, default="")
    if len(word) < _SHORTEST_PART or query.is_one_word:
        return []
    return [library.index.passages[row] for row in _scanned_rows(library, word)]


def _scanned_rows(library: Library, exact: str) -> list[int]:
    return list(islice(scanning.holding(library, exact), MOST_HITS))


def _about_exact(library: Library, query: Query, rows: list[int]) -> str:
    passages = [library.index.passages[row] for row in rows]
    best = passages[0]
    end = best.end + len(query.exact.encode())  # the match may end in the next passage
    around = best.text.data[best.start : end] or best.data  # a large text has no data in memory
    is_whole = as_whole(query.exact).search(fold(around.decode(errors="replace")))
    header = "Found exactly." if is_whole else "Found only inside something longer."
    if len(rows) == MOST_HITS or any(passage.text.large for passage in passages):
        header += " There may be more places than are listed: a pattern on a handle finds all of its own."
    return header


def _exact_rows(library: Library, query: Query, scores: ranking.Scores) -> list[int]:
    """Where the whole query stands as it was given: first on its own, then inside something longer."""
    index = library.index
    expression = phrase(query.exact)
    candidates = [*scores, *index.newest(expression, _EXACT_LOOKS)]
    if query.is_identifier:
        candidates += index.newest(expression + "*", MOST_HITS)
    rows = [row for row in dict.fromkeys(candidates) if query.exact in index.passages[row].folded()]
    if not rows and (query.is_one_word or not scores):
        rows = _scanned_rows(library, query.exact)

    whole = as_whole(query.exact)
    rows.sort(key=lambda row: not whole.search(index.passages[row].folded()))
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
