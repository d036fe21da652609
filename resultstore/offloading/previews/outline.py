"""The outline of a source file, a Markdown document or a diff: its definitions, headings or files."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator

from ...storage import Blob
from .common import spread
from .lines import Line, line_around

# A tool that shows a file often numbers its lines, as in "  12→", "  12<tab>", "12. ", "12: " and "00012| ".
_NUMBER = r" {0,6}\d{1,6}(?:→|\t|[.:] |(?<=\d{5})\| )"
_NUMBERED = re.compile(rf"(?= *(\d+)){_NUMBER}")
_LINE_START = rf"\n(?:{_NUMBER})?".encode()
_MODIFIERS = rb"(?:(?:export|default|pub|pub\(\w+\)|public|private|protected|static|abstract|final|async) ){0,4}"
_DEFINITIONS = (
    rb"(?:def|fn|func|function|public|private|protected|async|export const|CREATE) [\w(][^\n]{0,200}[:({,=]",
    rb"(?:class|struct|enum|trait|interface) \w+(?: *[:({<]| (?:extends|implements) )",  # not a variable of that type
    rb"type [A-Z][^\n]{0,200}[={]",
    rb"impl[ <][^\n]{0,200}\{",
    rb"(?<![ ])(?:[\w:]+[ *&]+){1,4}[\w:]+\([^\n;]{0,200}\)\s{1,2}\{",  # a function in C, which has no keyword
)

# `level` is longer for a deeper one. Each pattern starts at the newline before its line, which is quick to find.
_HEADINGS = {
    "diff": re.compile(rb"%s(?P<level>)(?:diff --git |--- [^\n]{1,300}\n\+\+\+ (?!b/))" % _LINE_START),
    "code": re.compile(rb"%s(?P<level>[ \t]{0,4})%s(?:%s)" % (_LINE_START, _MODIFIERS, b"|".join(_DEFINITIONS))),
    "Markdown": re.compile(rb"%s\r?%s(?P<level>#{1,4}) \S" % (_LINE_START, _LINE_START)),
}
_FENCE = re.compile(rb"%s {0,3}```" % _LINE_START)
_UP_TO_THE_NAME = re.compile(r".*?[^\W\d]\w*(?:\(|(?=<|: | [={]| extends | implements ))")
_OPENS_A_DIFF = re.compile(  # a tool may put a few lines of its own first
    rb"%s(?:commit |From |--- )|(?:\n[^\n]{0,80}){0,6}%sdiff " % (_LINE_START, _LINE_START)
)
_QUOTED_IN_A_TRACEBACK = b"    "

_WINDOWS = 8
_WINDOW_BYTES = 2**17  # so that a text of up to 1 MiB is looked at whole
_FEWEST_HEADINGS = 3  # fewer may be chance
_MOST_SIGNATURES = 16  # that fit in a preview; three times as many do without their parameters


def outline_kind(head: bytes) -> str:
    """Empty if the text has no outline."""
    levels = {kind: pattern.findall(b"\n\n" + head) for kind, pattern in _HEADINGS.items()}
    if levels["diff"] and _OPENS_A_DIFF.match(b"\n" + head):
        return "diff"
    if set(levels["code"]) == {_QUOTED_IN_A_TRACEBACK}:
        levels["code"] = []
    kind = max(levels, key=lambda kind: len(levels[kind]))
    return kind if len(levels[kind]) >= _FEWEST_HEADINGS else ""


def outline(blob: Blob, kind: str) -> Iterator[Line]:
    """Level by level, and evenly spaced within each."""
    levels = _offsets_by_level(blob, kind)
    headings = sum(map(len, levels.values()))
    names_only = kind == "code" and headings > _MOST_SIGNATURES
    for level in sorted(levels):
        for offset in spread(levels[level]):
            yield _heading_at(blob, offset, name_only=names_only)


def _offsets_by_level(blob: Blob, kind: str) -> dict[int, list[int]]:
    """Of a very large text, only evenly spaced windows are looked at."""
    levels = defaultdict(list)
    step = max(_WINDOW_BYTES, blob.size // _WINDOWS)
    for base in range(0, blob.size, step):
        window = blob.read(base, base + _WINDOW_BYTES)
        # A "#" between fences is a comment. A later window may open inside a block, so there it cannot be told.
        fences = []
        if kind == "Markdown" and base == 0:
            fences = [fence.start() for fence in _FENCE.finditer(window)]
        for match in _HEADINGS[kind].finditer(window):
            fences_before = bisect(fences, match.start())
            if fences_before % 2 == 0:
                level = len(match["level"])
                levels[level].append(base + match.start("level"))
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
