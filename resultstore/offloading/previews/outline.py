"""The outline of a source file, a Markdown document or a diff: its definitions, headings or files."""

import re
from collections import defaultdict
from collections.abc import Iterator

from ...storage import Blob
from .excerpt import Line, line_around, spread

# A tool that shows a file often numbers its lines, as in "  12→", "  12<tab>", "12. ", "12: " and "00012| ".
_NUMBER = r" {0,6}\d{1,6}(?:→|\t|[.:] |(?<=\d{5})\| )"
_NUMBERED = re.compile(rf"(?= *(\d+)){_NUMBER}")
_LINE_START = rf"\n(?:{_NUMBER})?".encode()
_MODIFIERS = rb"(?:(?:export|default|pub|public|private|protected|static|abstract|final|readonly|async) ){0,4}"
_KEYWORD = rb"(?:def|class|fn|func|function|impl|struct|enum|trait|interface|type(?= [A-Z])|export const|CREATE)"
_MEMBER = rb"(?:public|private|protected|async)"

# `level` is longer for a deeper one. Each pattern starts at the newline before its line, which is quick to find.
_HEADINGS = {
    "diff": re.compile(rb"\n(?P<level>)(?:diff --git |--- [^\n]{1,300}\n\+\+\+ (?!b/))"),
    "code": re.compile(
        rb"%s(?P<level>[ \t]{0,4})%s(?:%s|%s) [\w(][^\n]{0,200}[:({,=]" % (_LINE_START, _MODIFIERS, _KEYWORD, _MEMBER)
    ),
    "Markdown": re.compile(rb"%s\r?%s(?P<level>#{1,4}) \S" % (_LINE_START, _LINE_START)),
}
_UP_TO_THE_NAME = re.compile(r".*?[^\W\d]\w*(?:\(|(?=<|: | [={]| extends | implements ))")
_OPENS_A_DIFF = re.compile(rb"commit |From |--- |(?:[^\n]{0,80}\n){0,6}diff ")  # a tool may put its own lines first
_QUOTED_IN_A_TRACEBACK = b"    "

_WINDOWS = 8
_WINDOW_BYTES = 2**17  # so that a text of up to 1 MiB is looked at whole
_FEWEST_HEADINGS = 3  # fewer may be chance
_MOST_SIGNATURES = 16  # that fit in a preview; three times as many do without their parameters


def outline_kind(head: bytes) -> str:
    """Empty if the text has no outline."""
    levels = {kind: pattern.findall(b"\n\n" + head) for kind, pattern in _HEADINGS.items()}
    if levels["diff"] and _OPENS_A_DIFF.match(head):
        return "diff"
    if set(levels["code"]) == {_QUOTED_IN_A_TRACEBACK}:
        levels["code"] = []
    kind = max(levels, key=lambda kind: len(levels[kind]))
    return kind if len(levels[kind]) >= _FEWEST_HEADINGS else ""


def outline(blob: Blob, kind: str) -> Iterator[Line]:
    """Level by level, and evenly spaced within each."""
    levels = _offsets_by_level(blob, _HEADINGS[kind])
    names_only = kind == "code" and sum(map(len, levels.values())) > _MOST_SIGNATURES
    for level in sorted(levels):
        for offset in spread(levels[level]):
            yield _heading_at(blob, offset, name_only=names_only)


def _offsets_by_level(blob: Blob, heading: re.Pattern[bytes]) -> dict[int, list[int]]:
    """Of a very large text, only evenly spaced windows are looked at."""
    levels = defaultdict(list)
    for base in range(0, blob.size, max(_WINDOW_BYTES, blob.size // _WINDOWS)):
        for match in heading.finditer(blob.read(base, base + _WINDOW_BYTES)):
            levels[len(match["level"])].append(base + match.start("level"))
    return levels


def _heading_at(blob: Blob, offset: int, *, name_only: bool) -> Line:
    text = line_around(blob, offset).text
    numbered = _NUMBERED.match(text)
    if numbered:
        # The preview numbers its lines too. The tool's number is worth its room only where the two differ.
        is_repeated = int(numbered[1]) == blob.line_at(offset)
        text = text[numbered.end() :] if is_repeated else text.lstrip()
    named = _UP_TO_THE_NAME.match(text) if name_only else None
    return Line(offset, f"{named[0]}…" if named else text)
