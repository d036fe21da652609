"""A stored text with its place in the conversation, and the passages that it is cut into."""

from collections.abc import Iterator

import msgspec

from ..storage import Blob
from ..text import sentences
from .pages import char_start
from .terms import fold

PASSAGE_BYTES = 300  # a few sentences or lines of code. From 200 to 400, answers hold the evidence equally often
SPEECH_BYTES = 400  # so that most of what people say in one go stays in one piece

# Where a line is cut if no sentence ends in it, the best place first: JSON's line breaks, records, fields, words.
_BREAKS = (b"\\n", b"},", b", ", b'",', b" ", b",", b"\t", b";", b"|", b".")


class Text(msgspec.Struct, eq=False):
    """A message, a call's arguments or a result."""

    handle: str
    kind: str
    tool: str = ""
    speaker: str = ""
    turn: int = 0
    """From 1, as the digest counts. 0 for a result whose message is still in the context."""
    data: bytes = b""
    large: Blob | None = None
    """Set in place of `data` for a text that is too large to index."""
    call: "Text | None" = None
    """The call that a result answers."""
    result: "Text | None" = None
    """The result of a call."""
    before: "Text | None" = None
    after: "Text | None" = None
    """For speech: what was said last before it and next after it, whatever calls lie between."""
    rows: range = range(0)
    """The numbers of its passages in the index."""

    @property
    def is_speech(self) -> bool:
        return self.kind in ("user", "assistant")


class Passage(msgspec.Struct, eq=False):
    text: Text
    start: int
    """Its offset in the text."""
    data: bytes
    row: int = 0
    """Its number in the index."""

    @property
    def end(self) -> int:
        return self.start + len(self.data)

    def decoded(self) -> str:
        return self.data.decode(errors="replace")

    def folded(self) -> str:
        return fold(self.decoded())


def split(text: Text, data: bytes, base: int = 0, size: int = PASSAGE_BYTES) -> Iterator[Passage]:
    """Passages that join to `data`, which starts at offset `base` of the text."""
    start = 0
    while start < len(data):
        is_last = len(data) - start <= size + size // 3  # a last scrap would make no sense alone
        end = len(data) if is_last else _best_cut(data, start + size // 2, start + size)
        yield Passage(text, base + start, data[start:end])
        start = end


def _best_cut(data: bytes, earliest: int, latest: int) -> int:
    for line_break in (b"\n\n", b"\n"):
        at = data.rfind(line_break, earliest, latest)
        if at >= 0:
            return at + len(line_break)
    latest = char_start(data, latest)
    if data.find(b"\\n", earliest, latest) < 0:
        *whole, unfinished = sentences(data[earliest:latest].decode(errors="surrogateescape"))
        if whole:
            return latest - len(unfinished.encode(errors="surrogateescape"))
    for mark in _BREAKS:
        at = data.rfind(mark, earliest, latest)
        if at >= 0:
            return at + len(mark)
    escape = data.rfind(b"\\u", earliest, latest)
    return escape if escape >= 0 else latest
