"""The words of the user and the host: verbatim for as long as they fit, and what gives way when they do not."""

import re
from collections import Counter
from collections.abc import Callable, Collection
from math import fsum

from ..text import rough_tokens
from .entries import Entry
from .facts import UNSPACED
from .passage import is_log, without_digits
from .speech import questions_in
from .words import RULE

# Shares of the digest.
_PASTES = 0.2  # past this, long messages start with their best sentences, and the rest compete with other text
_WITH_TASK = 0.5  # a long first message, such as a plan, is whole while all instructions leave half for the rest
_REMINDERS = 0.1  # past this, a reminder goes once a newer one of its kind has come
_HOST = 0.45  # context files are standing instructions, so they stay whole up to here
_ALL = 0.8  # the rest is kept for saying what was done

_PASTE = 2000  # characters; few people type more
_LONG_MESSAGE = 600
_EXCERPTS = (350, 100)  # tokens that a paste keeps at first, and at least
_TAG_TOKENS = 10
_NAME_TOKENS = 3
_WORTH_A_REFERENCE = 200
_WORTH_CLEANING = 1.25  # times the size of its units; messages take `_ALL` at most, so they still fit the digest

_WORD = re.compile(rf"[{UNSPACED}]|[^\W\d{UNSPACED}]+")


class Instructions:
    def __init__(self, entries: list[Entry], budget: int, count: Callable[[str], int]) -> None:
        """`entries` are the messages of the user and the host that have left the view."""
        self.excerpts: dict[Entry, Collection[int]] = {}
        """The units that stay of each message that is cut."""
        self.repeats: dict[Entry, Entry] = {}
        """A long message that came before, word for word -> its first copy."""
        self._count = count
        self._sizes: dict[Entry, int] = {}

        users = [entry for entry in entries if entry.kind == "user"]
        hosts = list({entry.said: entry for entry in entries if entry.kind == "host"}.values())
        self._note_repeats(users)
        self._sizes = {entry: self._size(entry) for entry in (*users, *hosts)}

        # The first message usually sets the task, so it is the last to give way.
        task, later = users[:1], users[1:]
        everyone = [*hosts, *later, *task]
        self._fit_hosts(hosts, budget)
        self._shrink(later, _PASTES * budget, _PASTE)
        is_pasted_log = any(is_log(entry.passage.shapes()) for entry in task)
        if is_pasted_log or self._total(everyone) > _WITH_TASK * budget:
            self._shrink([*later, *task], _PASTES * budget, _PASTE)
        self._fit_all(everyone, _ALL * budget)
        self.archived = sum(entry not in self._sizes for entry in users)
        """How many of the user's messages did not fit."""

    @property
    def kept(self) -> Collection[Entry]:
        return self._sizes.keys()

    def is_shown_whole(self, entry: Entry, units: Collection[int]) -> bool:
        """Whether a message stays as it was said, if so many of its units are chosen."""
        if entry not in self.excerpts:
            return True
        if len(units) < len(entry.passage.units):
            return False
        # Units leave out colour codes and padding, which may be most of a message.
        return _TAG_TOKENS + self._count(entry.said) <= _WORTH_CLEANING * self._size_of_excerpt(entry, units)

    def _fit_hosts(self, hosts: list[Entry], budget: int) -> None:
        self._drop(_outdated(hosts), hosts, _REMINDERS * budget)
        room = _HOST * budget
        self._shrink(hosts, room, _LONG_MESSAGE, evenly=True)
        if self._total(hosts) > room:
            self._drop(_most_routine_first(hosts), hosts, room)

    def _fit_all(self, entries: list[Entry], room: float) -> None:
        """The last of them is the last to go."""
        self._shrink(entries, room, _LONG_MESSAGE)
        if self._total(entries) > room:
            *others, last = entries
            self._drop([*_most_routine_first(others), last], entries, room)

    def _note_repeats(self, users: list[Entry]) -> None:
        firsts: dict[str, Entry] = {}
        for entry in users:
            first = firsts.setdefault(entry.said, entry)
            if first is not entry and len(entry.said) > _WORTH_A_REFERENCE:
                self.repeats[entry] = first

    def _size(self, entry: Entry) -> int:
        return self._size_of_text(entry) + (self._count(entry.speaker) + _NAME_TOKENS if entry.speaker else 0)

    def _size_of_text(self, entry: Entry) -> int:
        if entry in self.repeats:
            return 2 * _TAG_TOKENS
        if entry in self.excerpts:
            return self._size_of_excerpt(entry, self.excerpts[entry])
        size = _TAG_TOKENS + self._count(entry.said)
        if entry.question:
            size += _TAG_TOKENS + sum(self._count(entry.question.passage.units[at]) for at in asked(entry))
        return size

    def _size_of_excerpt(self, entry: Entry, units: Collection[int]) -> int:
        return 2 * _TAG_TOKENS + sum(self._count(entry.passage.units[at]) + 2 for at in units)

    def _total(self, entries: list[Entry]) -> int:
        return sum(self._sizes.get(entry, 0) for entry in entries)

    def _shrink(self, entries: list[Entry], room: float, longer_than: int, *, evenly: bool = False) -> None:
        total = self._total(entries)
        long = [e for e in entries if len(e.said) > longer_than and e in self._sizes and e not in self.repeats]
        fair_share = [int(room / len(long))] if evenly and long else []
        for allowance in (*fair_share, *_EXCERPTS):
            for entry in long:
                if total > room and self._sizes[entry] > allowance + 2 * _TAG_TOKENS:
                    total -= self._sizes[entry]
                    self.excerpts[entry] = _best_units(entry, allowance)
                    self._sizes[entry] = self._size(entry)
                    total += self._sizes[entry]

    def _drop(self, in_order: list[Entry], among: list[Entry], room: float) -> None:
        total = self._total(among)
        for entry in in_order:
            if total > room:
                total -= self._sizes.pop(entry, 0)
        for entry, first in self.repeats.items():
            if first not in self._sizes:
                self._sizes.pop(entry, None)


def asked(reply: Entry) -> Collection[int]:
    """The units of the question that a short reply answers."""
    if reply.question is None:
        return ()
    return reply.question.passage.with_context(questions_in(reply.question)[-1])


def _best_units(entry: Entry, allowance: float) -> set[int]:
    chosen: set[int] = set()
    for _, at in entry.quotes:
        new = entry.passage.with_context(at) - chosen
        size = sum(rough_tokens(entry.passage.units[index]) for index in new)
        if size > allowance and chosen:
            break
        chosen |= new
        allowance -= size
    return chosen


def _outdated(hosts: list[Entry]) -> list[Entry]:
    """Reminders that a newer one repeats with other figures, and older versions of a context file."""
    newest = {_kind_of(entry): entry for entry in hosts}
    current = set(newest.values())
    return [entry for entry in hosts if entry not in current]


def _kind_of(host: Entry) -> str:
    title = host.passage.units[0]
    return title if title.startswith("# ") else without_digits(host.said)


def _most_routine_first(entries: list[Entry]) -> list[Entry]:
    """Routine talk reuses its words, in any language. A standing instruction is said once, in words of its own."""
    texts = {entry: _with_question(entry).lower() for entry in entries}
    vocabulary = {entry: set(_WORD.findall(text)) for entry, text in texts.items()}
    messages_with = Counter(word for own in vocabulary.values() for word in own)

    def weight(entry: Entry) -> float:
        own = vocabulary[entry]
        rarity = fsum(1 / messages_with[word] for word in own) / max(len(own), 1)
        if RULE.search(texts[entry]):
            return 8 * rarity  # a rule's word outweighs the rarity of most other talk, but not if it is routine
        only_asks = len(questions_in(entry)) == len(entry.passage.units)
        return rarity / 4 if only_asks else rarity

    return sorted(entries, key=weight)


def _with_question(entry: Entry) -> str:
    question = [entry.question.passage.units[at] for at in asked(entry)] if entry.question else []
    return " ".join([*question, entry.said])
