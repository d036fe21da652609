"""A page of search hits. Each says when and who, and comes with what it takes to understand it."""

import re
from collections.abc import Iterator

from .index import Index
from .pages import fit, line_size
from .passages import Passage, Text
from .sections import write_section

_QUESTION = re.compile(r"[?？؟](?!\S{2})")
_SHORT_REPLY_BYTES = 60  # "Yes, the second one" means nothing alone. After a question, twice as much may not either


def with_context(index: Index, passage: Passage) -> list[Passage]:
    """A question with its reply, a short reply with its question, and a short call with the start of its result."""
    text = passage.text
    rows = [passage.row]
    if text.is_speech:
        if text.before and passage.start == 0:
            previous = index.passages[text.before.rows[-1]]
            if _is_short_reply(text, to=previous):
                rows.insert(0, previous.row)
        is_last = passage.end == len(text.data)
        if text.after and is_last and _asks(passage):
            rows.append(text.after.rows[0])
    elif text.result and len(text.rows) == 1:
        rows += text.result.rows[:1]
    return [index.passages[row] for row in rows]


def surroundings(index: Index, passage: Passage) -> list[Passage]:
    """The passages that touch it in its own text."""
    first = max(passage.row - 1, 0)
    beside = index.passages[first : passage.row + 2]
    return [other for other in beside if _touch(other, passage)]


def _touch(one: Passage, other: Passage) -> bool:
    return one.text is other.text and (one.end == other.start or one.start == other.end)


def _is_short_reply(reply: Text, to: Passage) -> bool:
    longest = 2 * _SHORT_REPLY_BYTES if _asks(to) else _SHORT_REPLY_BYTES
    return len(reply.data) <= longest


def _asks(passage: Passage) -> bool:
    return bool(_QUESTION.search(passage.decoded()))


class Page:
    """Passages of one text stand together, and so do turns that follow each other. The best hit comes first."""

    def __init__(self, room: int, focus: str) -> None:
        self._room = room
        self._focus = focus
        self._passages: dict[Text, list[Passage]] = {}
        self._sections: dict[Text, str] = {}

    def add(self, hit: Passage, context: list[Passage]) -> bool:
        """False if it does not fit. The first hit always does, if need be alone and cut."""
        if self._add([hit, *context]):
            return True
        if self._sections:
            return False
        if not self._add([hit]):
            self._sections[hit.text] = self._cut(hit)
            self._room = 0
        return True

    def sections(self) -> Iterator[str]:
        """Each time the best that is left, with the turn before it and those after it that the page has too."""
        waiting = dict(self._sections)
        while waiting:
            text: Text | None = next(iter(waiting))
            if text and text.before in waiting:
                text = text.before
            while text in waiting:
                yield waiting.pop(text)
                text = text.after or text.result

    def _add(self, passages: list[Passage]) -> bool:
        """All of them, or none."""
        grown = self._with_shown(passages)
        best = next(iter(self._sections), passages[0].text)
        sections = {}
        cost = 0
        for text, shown in grown.items():
            sections[text] = write_section(text, shown, is_best=text is best)
            replaced = self._sections.get(text, "")
            cost += line_size(sections[text]) - line_size(replaced)
        if cost > self._room:
            return False
        self._room -= cost
        self._passages |= grown
        self._sections |= sections
        return True

    def _with_shown(self, passages: list[Passage]) -> dict[Text, list[Passage]]:
        """For each of their texts, the passages that the page has of it, and then the new ones."""
        grown: dict[Text, list[Passage]] = {}
        for passage in passages:
            text = passage.text
            if text not in grown:
                grown[text] = list(self._passages.get(text, ()))
            if passage not in grown[text]:
                grown[text].append(passage)
        return grown

    def _cut(self, hit: Passage) -> str:
        heading, *lines = write_section(hit.text, [hit], is_best=True).split("\n")
        section = "\n".join([heading, *self._from_focus(lines)])
        room = self._room - line_size("…")
        kept = fit(section.encode(), room)
        return kept.decode().rstrip() + "…"

    def _from_focus(self, lines: list[str]) -> list[str]:
        """From the first that holds the focus, if any does."""
        for number, line in enumerate(lines):
            if self._focus in line.casefold():
                return lines[number:]
        return lines
