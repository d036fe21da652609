"""The text of a web page."""

import contextlib
import re
from html.parser import HTMLParser
from typing import NamedTuple

from ...storage import Blob
from .excerpt import Preview, cut, page_from, size, spread

_START = re.compile(rb"\s*(?:<[?!][^<]{0,500}){0,5}<(?:!doctype html|html|head|body|div|table)\b", re.IGNORECASE)
# The parser's time goes by tags and attributes, so it gets no more than so many of each.
_MOST_BYTES = 2**20
_MOST_TAGS = 15_000
_FIRST_WORDS = re.compile(r"(?:[^\s/=&]*+[\s/=&]*+){0,120000}")
_HIDDEN = ("script", "style", "svg", "nav", "noscript", "template", "select")
_INLINE = ("a", "b", "i", "u", "em", "strong", "span", "code", "sub", "sup", "small", "abbr")
_HEADINGS = ("h1", "h2", "h3")
_MARKER_BYTES = 50  # for the line that stands before the headings


class _Block(NamedTuple):
    line: int
    tag: str
    text: str


class _Page(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.blocks: list[tuple[int, str, list[str]]] = [(1, "", [])]  # line, tag, pieces of text
        self._hidden_by = ""

    def handle_starttag(self, tag: str, attrs: object) -> None:
        if tag in _HIDDEN:
            self._hidden_by = self._hidden_by or tag
        elif tag in ("td", "th"):
            self.handle_data(" | ")
        elif tag not in _INLINE:
            self.blocks.append((self.getpos()[0], tag, []))

    def handle_endtag(self, tag: str) -> None:
        if tag == self._hidden_by:
            self._hidden_by = ""
        elif tag in _HEADINGS:
            self.blocks.append((self.getpos()[0], "", []))

    def handle_data(self, data: str) -> None:
        if not self._hidden_by:
            self.blocks[-1][2].append(data)


def html_preview(blob: Blob, head: bytes, room: int) -> Preview | None:
    if not _START.match(head):
        return None
    blocks = _read_blocks(blob)
    if not blocks:
        return None
    opening = cut("\n".join(block.text for block in blocks[:room]), room - _MARKER_BYTES)
    surely_shown = cut(opening, room // 2).count("\n") + 1
    outline = _outline(blocks[surely_shown:], room // 2 - _MARKER_BYTES)
    ending = "\n".join(["[… later headings, by line:]", *outline]) if outline else "[…]"
    text = f"{cut(opening, room - size(ending) - 1)}\n{ending}"
    first = next((block.line for block in blocks if block.tag != "title"), 1)
    return Preview("HTML, shown as text", text, f'{page_from(blob, first, first + 60)} or pattern="regex"')


def _read_blocks(blob: Blob) -> list[_Block]:
    source = blob.read(0, _MOST_BYTES).decode("utf-8-sig", "replace")
    source = "<".join(source.split("<", _MOST_TAGS)[:_MOST_TAGS])
    start = _FIRST_WORDS.match(source)
    assert start  # it matches any text
    page = _Page()
    with contextlib.suppress(AssertionError, ValueError):  # how the parser meets "<![x" and an endless "&#1"
        page.feed(start[0])
    blocks = (_Block(line, tag, " ".join("".join(pieces).split())) for line, tag, pieces in page.blocks)
    return [block for block in blocks if block.text]


def _outline(blocks: list[_Block], room: int) -> list[str]:
    """As many headings as fit, level by level, and within a level spread over the page."""
    headings = [block for tag in _HEADINGS for block in spread([each for each in blocks if each.tag == tag])]
    entries = []
    for heading in headings:
        entry = f"{heading.line}: {cut(heading.text, 80)}"
        room -= size(entry) + 1
        if room < 0:
            break
        entries.append((heading.line, entry))
    return [entry for _, entry in sorted(entries)]
