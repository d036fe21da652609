"""Single lines of a result, read and cleaned for a preview."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ...storage import Blob

WIDTH = 200  # bytes of a line; enough for a message after its time and source

# How many bytes of a long line are read on each side of the word that it was chosen for.
_BEFORE = 130
_AFTER = 2 * WIDTH
_ESCAPES = re.compile(r"\x1b\[[0-?]{0,40}[@-~]|\x1b\][^\x07\x1b]{0,300}(?:\x07|\x1b\\)")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\x85\u2028\u2029]")
_RULES = re.compile(r"([-=_*#~.─━ ])\1{24,}")


class Line(NamedTuple):
    """A line, or the piece of a long line that surrounds some offset."""

    offset: int
    text: str


def readable(line: bytes) -> str:
    """A line as a terminal would leave it, with long rules shortened."""
    text = _ESCAPES.sub("", line.decode(errors="replace"))
    text = text.rstrip().rpartition("\r")[2]  # what follows a carriage return overwrites what precedes it
    text = _CONTROLS.sub(" ", text)
    return _RULES.sub(r"\1\1\1…\1\1\1", text)


def shape_of(line: bytes) -> bytes:
    """The same for lines that differ only in their digits."""
    return line.translate(None, b"0123456789")


def line_around(blob: Blob, offset: int) -> Line:
    before = blob.read(max(0, offset - _BEFORE), offset).rpartition(b"\n")[2]
    after = blob.read(offset, offset + _AFTER).partition(b"\n")[0]
    text = readable(before + after)
    if len(before) == _BEFORE:
        text = "…" + text
    if len(after) == _AFTER:
        text += "…"
    return Line(offset, text)


def lines_at(blob: Blob, numbers: Iterable[int]) -> Iterator[Line]:
    """Numbers outside the text are passed over."""
    for number in numbers:
        if not 1 <= number <= blob.lines:
            continue
        line = line_around(blob, blob.line_offset(number))
        # A progress bar is one long line that overwrites itself, and its start shows only an early state.
        is_progress_bar = line.text.endswith("…") and len(line.text) <= WIDTH // 2
        if not is_progress_bar:
            yield line
