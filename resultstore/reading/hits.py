"""A page of search hits. Each says when and who, and comes with what it takes to understand it."""

import json
import re
import textwrap
from collections.abc import Iterator
from itertools import groupby

from ..text import without_colours
from .index import Index
from .pages import fit, valid
from .passages import Passage, Text
from .terms import unescaped

_QUESTION = re.compile(r"[?？؟](?!\S{2})")
_SHORT_REPLY_BYTES = 60  # "Yes, the second one" means nothing alone. After a question, twice as much may not either
_MOST_COPIES = 3
_NAME_BYTES = 40  # of a tool or a speaker, so that a hit's heading stays one line
_ARGUMENT_BYTES = 48  # enough to recognise a command or a path
_LARGEST_QUOTED_CALL = 20_000


def with_context(index: Index, passage: Passage) -> list[Passage]:
    """A question with its reply, a short reply with its question, and a short call with the start of its result."""
    text = passage.text
    rows = [passage.row]
    if text.is_speech:
        asked = index.passages[text.before.rows[-1]] if text.before else None
        if asked and passage.start == 0 and len(text.data) <= _SHORT_REPLY_BYTES * (2 if _asks(asked) else 1):
            rows.insert(0, asked.row)
        if text.after and passage.end == len(text.data) and _asks(passage):
            rows.append(text.after.rows[0])
    elif text.result and len(text.rows) == 1:
        rows += text.result.rows[:1]
    return [index.passages[row] for row in rows]


def surroundings(index: Index, passage: Passage) -> list[Passage]:
    """The passages that touch it in its own text."""
    beside = index.passages[max(passage.row - 1, 0) : passage.row + 2]
    same_text = [other for other in beside if other.text is passage.text]
    return [other for other in same_text if other.end == passage.start or other.start == passage.end]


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
        waiting = dict(self._sections)
        while waiting:
            text: Text | None = next(iter(waiting))
            if text and text.before in waiting:
                text = text.before
            while text in waiting:
                yield waiting.pop(text)
                text = text.after or text.result

    def _add(self, passages: list[Passage]) -> bool:
        grown = {passage.text: list(self._passages.get(passage.text, ())) for passage in passages}
        for passage in passages:
            if passage not in grown[passage.text]:
                grown[passage.text].append(passage)
        best = next(iter(self._sections), passages[0].text)
        sections = {text: _section(text, shown, is_best=text is best) for text, shown in grown.items()}
        cost = sum(_size(section) - _size(self._sections.get(text, "")) for text, section in sections.items())
        if cost > self._room:
            return False
        self._room -= cost
        self._passages |= grown
        self._sections |= sections
        return True

    def _cut(self, hit: Passage) -> str:
        heading, *lines = _section(hit.text, [hit], is_best=True).split("\n")
        first = next((n for n, line in enumerate(lines) if self._focus in line.casefold()), 0)
        kept = fit("\n".join([heading, *lines[first:]]).encode(), self._room - len("…\n".encode()))
        return kept.decode().rstrip() + "…"


def _size(section: str) -> int:
    return len(section.encode()) + 1 if section else 0


def _section(text: Text, passages: list[Passage], *, is_best: bool) -> str:
    """`passages` come best first. Those that touch are joined."""
    runs: list[Passage] = []
    for passage in sorted(passages, key=lambda passage: passage.start):
        if runs and runs[-1].end == passage.start:
            runs[-1] = Passage(text, runs[-1].start, runs[-1].data + passage.data)
        else:
            runs.append(passage)
    if not text.is_speech:
        runs.sort(key=lambda run: next(n for n, passage in enumerate(passages) if run.start <= passage.start < run.end))
    is_whole = len(runs[0].data) == len(text.data)
    # A message that is shown whole leaves nothing to read by its handle.
    handle = "" if is_whole and text.is_speech and not is_best else f"{text.handle} "
    heading = f"{handle}({_origin(text)})"
    if is_whole:
        return f"{heading}:\n{_quoted(runs[0])}"
    return f"{heading} " + "\n".join(f"{_place(run)}:\n{_quoted(run)}" for run in runs)


def _origin(text: Text) -> str:
    tool = _one_line(text.tool, _NAME_BYTES) or "a tool"
    if text.kind == "call":
        who = f"call of {tool}"
    elif text.kind == "result":
        who = f"result of {tool}{_arguments(text.call)}"
    elif text.speaker:
        who = _one_line(text.speaker, _NAME_BYTES)
    else:
        who = text.kind
    return f"turn {text.turn}, {who}" if text.turn else who


def _arguments(call: Text | None) -> str:
    """Enough of a call's values to tell it from the tool's other calls."""
    if call is None or len(call.data) > _LARGEST_QUOTED_CALL:
        return ""
    try:
        values = list(json.loads(call.data).values())
    except (ValueError, AttributeError, RecursionError):
        values = [call.data.decode(errors="replace")]
    named = " ".join(str(value) for value in values if type(value) in (str, int, float))
    if len(named) > _ARGUMENT_BYTES:  # the first text is the command, path or query, as a rule
        named = next((value for value in values if isinstance(value, str)), named)
    return f" {_one_line(named, _ARGUMENT_BYTES)}".rstrip()


def _one_line(text: str, room: int) -> str:
    """A long one keeps both ends, since paths differ at their end and commands at their start."""
    data = " ".join(text.split()).encode(errors="replace")
    if len(data) > room:
        data = data[: room // 2] + "…".encode() + data[-(room // 2) :]
    return data.decode(errors="ignore")


def _place(run: Passage) -> str:
    text = run.text
    line = text.large.line_at(run.start) if text.large else text.data.count(b"\n", 0, run.start) + 1
    return f"line {line}" if _is_line_edge(text, run.start) else f"line {line}, offset {run.start}"


def _is_line_edge(text: Text, at: int) -> bool:
    if text.large:
        return at in (0, text.large.size) or text.large.read(at - 1, at) == b"\n"
    return at in (0, len(text.data)) or text.data[at - 1] == ord("\n")


def _quoted(run: Passage) -> str:
    """Indented, so that stored text cannot pass for another hit."""
    shown = without_colours(unescaped(valid(run.data).decode()))
    if not _is_line_edge(run.text, run.start):
        shown = "…" + shown
    if not _is_line_edge(run.text, run.end):
        shown += "…"
    lines = []
    for line, copies in groupby(filter(str.strip, textwrap.dedent(shown).splitlines())):
        times = len(list(copies))
        lines += [line] * times if times <= _MOST_COPIES else [line, f"[the line above, {times - 1} more times]"]
    return "\n".join(f" {line.rstrip()}" for line in lines)
