"""A pick: one thing that goes into a digest, with all that it brings along."""

from collections.abc import Collection, Iterable

import msgspec

from .entries import Entry, Step


class Term(msgspec.Struct, gc=False):
    """A name or a line of the working set."""

    text: str
    entry: Entry
    is_line: bool


class Pick(msgspec.Struct, gc=False):
    tokens: float
    shows: Collection[str]
    """The facts and lines that a reader gets from it."""
    steps: Collection[Step] = ()
    units: Collection[tuple[Entry, Collection[int]]] = ()
    term: Term | None = None
    spells_out: Step | None = None
    covers: Collection[str] = ()
    """Terms that were picked before, and need no place of their own now that this shows them."""


def joined(picks: Iterable[Pick]) -> Pick:
    tokens = 0.0
    shows: set[str] = set()
    steps: list[Step] = []
    units: list[tuple[Entry, Collection[int]]] = []
    for pick in picks:
        tokens += pick.tokens
        shows.update(pick.shows)
        steps += pick.steps
        units += pick.units
    return Pick(tokens, shows, steps, units)
