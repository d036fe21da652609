"""Where each fact and line of a conversation has come up."""

from collections import Counter
from collections.abc import Collection, Iterable
from itertools import repeat
from typing import Literal, get_args

Channel = Literal["used", "drafted", "seen", "odd", "said", "typed", "written", "read"]
"""A fact is used in a short argument, drafted in a long one, seen in a result, on an odd line of a log, or said in a
message. A line is typed as a short argument, written in a long one, or read in a listing."""

CHANNELS: tuple[Channel, ...] = get_args(Channel)
LINE_CHANNELS: tuple[Channel, ...] = ("typed", "written", "read")
FACT_CHANNELS = tuple(channel for channel in CHANNELS if channel not in LINE_CHANNELS)

STEP_CHANNELS: tuple[Channel, ...] = ("used", "drafted", "seen")

MOST_TERMS = 20_000
"""In each channel. That is several times what a digest holds, and keeps a long conversation's compactions quick."""

# A shorter line is easy to write again, and a longer one is seldom repeated whole.
_SHORTEST_LINE = 30
_LONGEST_LINE = 260


class Mentions:
    """How often each term came up in one channel, and in which entry last. Both have their keys in the same order."""

    def __init__(self) -> None:
        self.count: Counter[str] = Counter()
        self.last: dict[str, int] = {}
        self.forgotten = 0

    def add(self, terms: Collection[str], entry_index: int) -> int:
        """Returns how many of the terms are new."""
        if not terms:
            return 0
        before = len(self.last)
        self.count.update(iter(terms))  # a dict would be taken for counts
        self.last.update(zip(terms, repeat(entry_index)))
        new = len(self.last) - before
        if len(self.last) > MOST_TERMS:
            self._forget_older_half()
        return new

    def _forget_older_half(self) -> None:
        oldest_first = sorted(self.last, key=self.last.__getitem__)
        newest = oldest_first[-MOST_TERMS // 2 :]
        self.forgotten += len(self.last) - len(newest)
        counts = {term: self.count[term] for term in newest}
        self.count.clear()
        self.count.update(counts)
        self.last = {term: self.last[term] for term in newest}


def reusable_lines(lines: Iterable[str]) -> Collection[str]:
    reusable = [line for line in map(str.strip, lines) if _SHORTEST_LINE <= len(line) <= _LONGEST_LINE]
    return dict.fromkeys(reusable)
