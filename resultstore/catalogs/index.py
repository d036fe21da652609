"""Ranks tools by BM25F, over word stems and word fragments."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from heapq import nlargest
from itertools import combinations
from typing import Any

from .words import fragments, stems, value_kinds, words

Spec = dict[str, Any]
Fields = list[list[str]]
"""A tool's terms, in the order of `_FIELD_WEIGHTS`."""
Scores = dict[int, float]
"""By tool."""
Postings = dict[str, Scores]
"""By term."""

# benchmarks/tool_search.py measures the effect of these weights.
_FIELD_WEIGHTS = (5.0, 2.0, 1.0, 1.0)  # name, description, parameters, their allowed values
_SATURATION = 2.0  # BM25's k1
_LENGTH_PENALTY = 0.6  # BM25's b
_FRAGMENT_WEIGHT = 0.3  # a word has several fragments, which together should not outweigh its stem
_NAME_BONUS = 0.5  # for a query that holds every word of a tool's name
_NEIGHBOUR_WEIGHT = 0.6  # for the mean score of similar tools
_SHORTLIST = 20  # the most that a search returns; comparing tools in pairs is quadratic
_QUERY_ENDS = 500  # characters; what a long query asks for stands before or after what it quotes
_PIECE = re.compile(r"[^\s,;\"'`()]+")


class Index:
    """A fixed set of tools. The first search does the indexing."""

    def __init__(self, specs: Mapping[str, Spec]) -> None:
        self.specs = specs

    def search(self, query: str, limit: int) -> list[str]:
        """The tools that the query names, then the best matches. A query of identifiers alone gives only those."""
        if len(query) > 2 * _QUERY_ENDS:
            query = f"{query[:_QUERY_ENDS]} {query[-_QUERY_ENDS:]}"
        pieces = [query] if query in self.specs else _distinct(_PIECE.findall(query))
        named = [piece for piece in pieces if piece in self.specs]
        identifiers = [name for name in named if not _is_plain_word(name)]
        if identifiers == pieces:
            return identifiers[:limit]
        first = named if named == pieces else identifiers
        ranked = self._ranker.rank(query, limit)
        return _distinct(first + ranked)[:limit]

    @cached_property
    def _ranker(self) -> "_Ranker":
        return _Ranker([self.specs[name] for name in sorted(self.specs)])


class _Ranker:
    """A tool is known here by its place in `specs`."""

    def __init__(self, specs: list[Spec]) -> None:
        tools = [_fields(spec) for spec in specs]
        stemmed = [_convert(fields, stems) for fields in tools]
        self._names: list[str] = [spec["name"] for spec in specs]
        self._name_stems = [set(name) for name, *_ in stemmed]
        self._by_stem = _postings(stemmed)
        self._by_fragment = _postings([_convert(fields, fragments) for fields in tools])
        self._vectors = _vectors(self._by_stem, len(specs))
        self._norms = [math.hypot(*vector.values()) or 1.0 for vector in self._vectors]

    def rank(self, query: str, limit: int) -> list[str]:
        asked = _distinct(words(query))
        asked_stems = stems(asked + value_kinds(query))
        scores: Scores = defaultdict(float)
        _add(scores, self._by_stem, asked_stems, 1.0)
        _add(scores, self._by_fragment, fragments(asked), _FRAGMENT_WEIGHT)
        self._lift_names(scores, set(asked_stems))
        self._lift_neighbours(scores)
        return [self._names[tool] for tool in _best(scores, limit)]

    def _lift_names(self, scores: Scores, asked: set[str]) -> None:
        """A name that the query spells out beats one that it only touches."""
        for tool in scores:
            name = self._name_stems[tool]
            if name:
                scores[tool] *= 1 + _NAME_BONUS * len(name & asked) / len(name)

    def _lift_neighbours(self, scores: Scores) -> None:
        """A tool that resembles other good matches is likelier than one that shares a word by chance."""
        best = _best(scores, _SHORTLIST)
        support = dict.fromkeys(best, 0.0)
        weight = dict.fromkeys(best, 1.0)
        for pair in combinations(best, 2):
            likeness = self._cosine(*pair)
            for tool, neighbour in (pair, pair[::-1]):
                support[tool] += likeness * scores[neighbour]
                weight[tool] += likeness
        for tool in best:
            scores[tool] += _NEIGHBOUR_WEIGHT * support[tool] / weight[tool]

    def _cosine(self, tool: int, other: int) -> float:
        vector = self._vectors[tool]
        others_vector = self._vectors[other]
        shared = vector.keys() & others_vector.keys()
        product = math.fsum([vector[stem] * others_vector[stem] for stem in shared])
        return product / (self._norms[tool] * self._norms[other])


def _distinct(terms: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(terms))


def _is_plain_word(name: str) -> bool:
    """A query may mean "search" as a word, even if a tool is called that."""
    return name.isalpha() and name[1:].islower()


def _best(scores: Scores, limit: int) -> list[int]:
    return nlargest(limit, scores, key=scores.__getitem__)


def _add(scores: Scores, postings: Postings, terms: Iterable[str], weight: float) -> None:
    for term in _distinct(terms):
        for tool, score in postings.get(term, {}).items():
            scores[tool] += weight * score


def _convert(fields: Fields, to_terms: Callable[[list[str]], list[str]]) -> Fields:
    return [to_terms(field) for field in fields]


def _vectors(postings: Postings, tools: int) -> list[dict[str, float]]:
    """The same scores, by tool and then by term."""
    vectors: list[dict[str, float]] = [{} for _ in range(tools)]
    for term, scores in postings.items():
        for tool, score in scores.items():
            vectors[tool][term] = score
    return vectors


def _postings(tools: list[Fields]) -> Postings:
    """What each term adds to the score of the tools that hold it."""
    postings = {}
    for term, holders in _frequencies(tools).items():
        others = len(tools) - len(holders)
        rarity = math.log(1 + (others + 0.5) / (len(holders) + 0.5))  # BM25's IDF
        postings[term] = {tool: rarity * seen / (seen + _SATURATION) for tool, seen in holders.items()}
    return postings


def _frequencies(tools: list[Fields]) -> Postings:
    """How often each tool has each term, weighted by its field and by that field's length."""
    frequencies: Postings = defaultdict(lambda: defaultdict(float))
    for field, weight in enumerate(_FIELD_WEIGHTS):
        filled = {tool: fields[field] for tool, fields in enumerate(tools) if fields[field]}
        total_length = sum(map(len, filled.values()))
        for tool, terms in filled.items():
            length_to_mean = len(terms) * len(filled) / total_length
            share = weight / (1 - _LENGTH_PENALTY + _LENGTH_PENALTY * length_to_mean)
            for term, count in Counter(terms).items():
                frequencies[term][tool] += count * share
    return frequencies


def _fields(spec: Spec) -> Fields:
    prose: list[object] = []
    values: list[object] = []
    for key, value in _entries(spec["parameters"]):
        if key == "properties" and isinstance(value, dict):
            prose += value
        elif key == "description" and isinstance(value, str):
            prose.append(value)
        elif key == "enum" and isinstance(value, list):
            values += value
    return [
        words(spec["name"]),
        words(spec["description"]),
        words(" ".join(map(str, prose))),
        words(" ".join(map(str, values))),
    ]


def _entries(node: object) -> Iterator[tuple[str, object]]:
    """Every key and value of a schema, at any depth."""
    if isinstance(node, dict):
        yield from node.items()
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from _entries(child)
