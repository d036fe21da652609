"""Clean-up that changes no meaning: it takes out terminal noise, and lines that are shown again elsewhere."""

import re
from itertools import pairwise

import msgspec

from ..text import without_colours

_RESET = re.compile(r"\x1b\[(?:0?0?|39|49|22)m")
_CODE_AS_A_VALUE = re.compile(r"""["']\x1b\[[\d;]*m["']""")
_PERCENTAGE = re.compile(r"\d ?%")
_FINISHED = re.compile(r"\b100(?:\.0+)? ?%")
_BAR = re.compile(r"[━█▉▊▋▌▍▎▏]{3}|[#=]{3}[> ]")
_CHANGING = re.compile(r"[\W\d_]+")
_TABLE_ROW = re.compile(r"\t|[,;]\S")  # some spreadsheets end their rows with a bare carriage return

_WORTH_A_POINTER = 120  # characters: three times a pointer's own length
_FOOTER = re.compile(r"\n\[Repeats (?:and colours )?removed\. Whole: (r_[a-z0-9]+)\]\Z")
_LONGEST_FOOTER = 100


def footer(handle: str) -> str:
    return f"\n[Repeats and colours removed. Whole: {handle}]"


def cleaned_handle(text: str) -> str | None:
    """The handle of the whole, if the text is a cleaned result."""
    match = _FOOTER.search(text[-_LONGEST_FOOTER:])
    return match[1] if match else None


class _Place(msgspec.Struct, gc=False):
    lines: list[str]
    at: int
    handle: str


class Cleaner:
    """Give it results from the newest to the oldest.

    The newest copy of anything is the one that stays. Results are cleared oldest first, so a pointer always goes
    before its target does. A repeated run keeps its first and last line, so that it is plain which run is meant.
    """

    def __init__(self) -> None:
        self._places: dict[tuple[str, str], _Place] = {}
        """Two lines in a row -> where they stay."""

    def keep(self, text: str, handle: str) -> None:
        """Note a result that stays as it is."""
        lines = text.split("\n")
        for at, pair in enumerate(pairwise(lines)):
            if pair not in self._places:
                self._places[pair] = _Place(lines, at, handle)

    def clean(self, text: str, handle: str) -> str:
        lines = without_terminal_noise(text).split("\n")
        kept = []
        at = 0
        while at < len(lines) - 1:
            kept.append(lines[at])
            here = _Place(lines, at, handle)
            source = self._places.setdefault((lines[at], lines[at + 1]), here)
            if source is here and lines[at] != lines[at + 1]:  # most lines repeat nothing
                at += 1
                continue
            length, pointer = _repeat(lines, at, source)
            last = at + max(length - 1, 1)
            between = lines[at + 1 : last]
            characters = sum(len(line) + 1 for line in between)
            if characters >= _WORTH_A_POINTER:
                kept.append(f"[{len(between)} {pointer}]")
            else:
                kept += between
            at = last
        return "\n".join([*kept, *lines[at:]])


def without_terminal_noise(text: str) -> str:
    is_coloured = "\x1b" in text and _RESET.search(text)
    if is_coloured and not _CODE_AS_A_VALUE.search(text):  # else the codes are content
        text = without_colours(text)
    if "\r" in text:
        text = "\n".join(_last_frames(line) for line in text.split("\n"))
    return text


def _repeat(lines: list[str], start: int, source: _Place) -> tuple[int, str]:
    """How many lines from `start` on repeat the source, and what to call them."""
    if lines[start] == lines[start + 1]:
        end = start + 2
        while end < len(lines) and lines[end] == lines[start]:
            end += 1
        return end - start, "more lines like this"
    is_own = source.lines is lines
    source_end = start if is_own else len(source.lines)
    most = min(len(lines) - start, source_end - source.at)
    length = 0
    while length < most and lines[start + length] == source.lines[source.at + length]:
        length += 1
    if is_own:
        return length, "lines as above"
    return length, f"lines as in the later result {source.handle}"


def _last_frames(line: str) -> str:
    """Drop each frame of a progress bar that the next one overwrites with the same words."""
    if "\r" not in line[:-1] or _TABLE_ROW.search(line):
        return line
    if not _BAR.search(line) and not _FINISHED.search(line):
        return line
    frames = [frame for frame in line.split("\r") if frame]
    kept = [frame for frame, following in pairwise(frames) if not _is_overwritten(frame, following)]
    return "\r".join([*kept, frames[-1]])


def _is_overwritten(frame: str, following: str) -> bool:
    if not _PERCENTAGE.search(frame) and not _BAR.search(frame):
        return False
    return _CHANGING.sub("", frame) == _CHANGING.sub("", following)
