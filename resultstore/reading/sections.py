"""How the hits in one text are shown: a heading that says when and who, and the passages, quoted."""

import json
import textwrap
from collections.abc import Iterable, Iterator
from itertools import groupby

from ..text import without_colours
from .pages import valid
from .passages import Passage, Text
from .terms import unescaped

_MOST_COPIES = 3  # of one line in a row; more are counted, not shown
_NAME_BYTES = 40  # of a tool or a speaker, so that a hit's heading stays one line
_ARGUMENT_BYTES = 48  # enough to recognise a command or a path
_LARGEST_QUOTED_CALL = 20_000  # bytes; a call is parsed anew for each heading that quotes it


def write_section(text: Text, passages: list[Passage], *, is_best: bool) -> str:
    """`passages` come best first. Speech is shown in its own order, and any other text with its best part first."""
    runs = _joined(passages)
    if not text.is_speech:
        runs.sort(key=lambda run: _best_rank(run, passages))
    is_whole = len(runs[0].data) == len(text.data)

    heading = f"({_origin(text)})"
    # A message that is shown whole leaves nothing to read by its handle.
    is_whole_message = is_whole and text.is_speech
    if is_best or not is_whole_message:
        heading = f"{text.handle} {heading}"

    if is_whole:
        return f"{heading}:\n{_quoted(runs[0])}"
    body = "\n".join(f"{_place(run)}:\n{_quoted(run)}" for run in runs)
    return f"{heading} {body}"


def _joined(passages: list[Passage]) -> list[Passage]:
    """In the order of their text, with those that touch as one run."""
    runs: list[Passage] = []
    for passage in sorted(passages, key=lambda passage: passage.start):
        if runs and runs[-1].end == passage.start:
            run = runs.pop()
            passage = Passage(run.text, run.start, run.data + passage.data)
        runs.append(passage)
    return runs


def _best_rank(run: Passage, ranked: list[Passage]) -> int:
    inside = range(run.start, run.end)
    return next(rank for rank, passage in enumerate(ranked) if passage.start in inside)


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
        half = room // 2
        data = data[:half] + "…".encode() + data[-half:]
    return data.decode(errors="ignore")


def _place(run: Passage) -> str:
    text = run.text
    line = _line_at(text, run.start)
    if _is_line_edge(text, run.start):
        return f"line {line}"
    return f"line {line}, offset {run.start}"


def _line_at(text: Text, at: int) -> int:
    if text.large:
        return text.large.line_at(at)
    return text.data.count(b"\n", 0, at) + 1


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
    lines = textwrap.dedent(shown).splitlines()
    filled = filter(str.strip, lines)
    return "\n".join(f" {line.rstrip()}" for line in _with_repeats_counted(filled))


def _with_repeats_counted(lines: Iterable[str]) -> Iterator[str]:
    for line, group in groupby(lines):
        copies = list(group)
        if len(copies) <= _MOST_COPIES:
            yield from copies
        else:
            yield line
            yield f"[the line above, {len(copies) - 1} more times]"
