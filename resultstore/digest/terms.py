"""What the text of a fact or a line tells on its own. It is worked out once for each conversation."""

from itertools import chain
from math import exp, log

import msgspec

from ..text import rough_tokens
from .facts import FactFinder, is_figure, needs_context, with_pieces, words_of
from .ranker import Features, score

_MOST_REMEMBERED = 100_000  # of each kind: several times what is ever ranked


class Traits(msgspec.Struct, gc=False):
    tokens: float
    stands_alone: bool
    """It may be listed without the words around it."""
    needs_context: bool
    shows: tuple[str, ...]
    """The facts that a reader gets from it."""


def term_features(term: str, *, is_line: bool) -> Features:
    if is_line:
        return {"line": 1, "line_log_length": log(len(term) / 50), "comment_line": term.startswith(("//", "# ", "* "))}
    return {"several_words": " " in term, "path": "/" in term, "dotted": "." in term and "/" not in term}


class Factors(dict[str, float]):
    """A term -> what its text makes of its chance of reuse, for each token that it takes."""

    def __init__(self, *, of_lines: bool) -> None:
        self._of_lines = of_lines

    def __missing__(self, term: str) -> float:
        if len(self) > _MOST_REMEMBERED:
            self.clear()
        tokens = rough_tokens(term) + self._of_lines  # a line also takes its mark
        factor = self[term] = exp(score(term_features(term, is_line=self._of_lines))) / tokens
        return factor


class Shown(dict[bytes, tuple[str, ...]]):
    """A word -> the facts that a reader gets from it."""

    def __init__(self, finder: FactFinder) -> None:
        self._finder = finder

    def __missing__(self, word: bytes) -> tuple[str, ...]:
        if len(self) > _MOST_REMEMBERED:
            self.clear()
        facts = self._finder[word]
        shown = self[word] = tuple(with_pieces(facts)) if facts else ()
        return shown


class Terms:
    def __init__(self, finder: FactFinder) -> None:
        self.fact_factors = Factors(of_lines=False)
        self.line_factors = Factors(of_lines=True)
        self._facts: dict[str, Traits] = {}
        self._shown = Shown(finder)

    def traits(self, fact: str) -> Traits:
        traits = self._facts.get(fact)
        if traits is None:
            if len(self._facts) > _MOST_REMEMBERED:
                self._facts.clear()
            in_context = needs_context(fact)
            stands_alone = not (in_context and is_figure(fact))
            shows = tuple(with_pieces([fact]))
            traits = self._facts[fact] = Traits(rough_tokens(fact), stands_alone, in_context, shows)
        return traits

    def shown_by(self, text: str) -> tuple[str, ...]:
        """The lines of a text, and the facts that a reader gets from it."""
        return (*text.split("\n"), *chain.from_iterable(map(self._shown.__getitem__, words_of(text))))
