"""The text of a web page."""

import contextlib
import re
from html.parser import HTMLParser
from typing import NamedTuple

from ...storage import Blob
from .common import Preview, cut, page_from, size, spread

_START = re.compile(rb"\s*(?:<[?!][^<]{0,500}){0,5}<(?:!doctype html|html|head|body|div|table)\b", re.IGNORECASE)
# The parser's time goes by tags and attributes, so it gets no more than so many of each.
_MOST_BYTES = 2**20
_MOST_TAGS = 15_000
_FIRST_WORDS = re.compile(r"(?:[^\s/=&]*+[\s/=&]*+){0,120000}")
_HIDDEN = ("script", "style", "svg", "nav", "noscript", "template", "select")
_INLINE = ("a", "b", "i", "u", "em", "strong", "span", "code", "sub", "sup", "small", "abbr")
_HEADINGS = ("h1", "h2", "h3")
_MARKER_BYTES = 50  # for the line that stands before the headings
_LONGEST_HEADING = 80  # bytes
_PAGE_LINES = 60  # that the stub suggests reading


class _Block(NamedTuple):
    line: int
    tag: str
    text: str


class _OpenBlock(NamedTuple):
    line: int
    tag: str
    pieces: list[str]

    def closed(self) -> _Block:
        words = "".join(self.pieces).split()
        return _Block(self.line, self.tag, " ".join(words))


class _Page(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.blocks = [_OpenBlock(line=1, tag="", pieces=[])]
        self._hidden_by = ""

    def handle_starttag(self, tag: str, attrs: object) -> None:
        if tag in _HIDDEN:
            self._hidden_by = self._hidden_by or tag
        elif tag in ("td", "th"):
            self.handle_data(" | ")
        elif tag not in _INLINE:
            self._start_block(tag)

    def handle_endtag(self, tag: str) -> None:
        if tag == self._hidden_by:
            self._hidden_by = ""
        elif tag in _HEADINGS:
            self._start_block("")

    def handle_data(self, data: str) -> None:
        if not self._hidden_by:
            self.blocks[-1].pieces.append(data)

    def _start_block(self, tag: str) -> None:
        line, _ = self.getpos()
        self.blocks.append(_OpenBlock(line, tag, []))


def html_preview(blob: Blob, head: bytes, room: int) -> Preview | None:
    if not _START.match(head):
        return None
    blocks = _read_blocks(blob)
    if not blocks:
        return None
    first_line = next((block.line for block in blocks if block.tag != "title"), 1)
    page = page_from(blob, first_line, first_line + _PAGE_LINES)
    return Preview("HTML, shown as text", _opening_and_outline(blocks, room), f'{page} or pattern="regex"')


def _opening_and_outline(blocks: list[_Block], room: int) -> str:
    """The outline takes up to half of the room, and the opening the rest."""
    texts = [block.text for block in blocks[:room]]  # a block takes a byte at least
    opening = cut("\n".join(texts), room - _MARKER_BYTES)
    surely_shown = cut(opening, room // 2).count("\n") + 1
    outline = _outline(blocks[surely_shown:], room // 2 - _MARKER_BYTES)
    ending = "\n".join(["[… later headings, by line:]", *outline]) if outline else "[…]"
    opening = cut(opening, room - size(ending) - 1)
    return f"{opening}\n{ending}"


def _read_blocks(blob: Blob) -> list[_Block]:
    source = _bounded_source(blob)
    page = _Page()
    with contextlib.suppress(AssertionError, ValueError):  # how the parser meets "<![x" and an endless "&#1"
        page.feed(source)
    blocks = [block.closed() for block in page.blocks]
    return [block for block in blocks if block.text]


def _bounded_source(blob: Blob) -> str:
    source = blob.read(0, _MOST_BYTES).decode("utf-8-sig", "replace")
    first_tags = source.split("<", _MOST_TAGS)[:_MOST_TAGS]
    first_words = _FIRST_WORDS.match("<".join(first_tags))
    assert first_words  # it matches any text
    return first_words[0]


def _outline(blocks: list[_Block], room: int) -> list[str]:
    """As many headings as fit, level by level, and within a level spread over the page."""
    headings: list[_Block] = []
    for tag in _HEADINGS:
        level = [block for block in blocks if block.tag == tag]
        headings += spread(level)
    entries = []
    for heading in headings:
        entry = f"{heading.line}: {cut(heading.text, _LONGEST_HEADING)}"
        room -= size(entry) + 1
        if room < 0:
            break
        entries.append((heading.line, entry))
    return [entry for _, entry in sorted(entries)]
