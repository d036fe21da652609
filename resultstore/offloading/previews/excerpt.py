"""Lays out the start of a text, chosen lines from its middle and its end, within a number of bytes."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple, TypeVar

from ...storage import Blob

T = TypeVar("T")

SAMPLE_BYTES = 64 * 1024  # one block of the store

_WIDTH = 200  # bytes of a line; enough for a message after its time and source
_LEAD = 130  # how much of a long line is shown before the word that it was chosen for
_LEAST_WIDTH = 80  # a shorter piece of a line is not worth showing beside others
_FEW_LINES = 10
_MOST_ALIKE = 5  # lines that differ only in their digits; more show nothing new
_MOST_PICKS = 400  # that are tried, to bound the time
_BOTH_MARKERS = 80  # bytes, for the gap before the chosen lines and the one after them
_ONE_MARKER = 36
_ROOM_FOR_PICKS = 210  # in less, the markers would leave nothing
_ESCAPES = re.compile(r"\x1b\[[0-?]{0,40}[@-~]|\x1b\][^\x07\x1b]{0,300}(?:\x07|\x1b\\)")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\x85\u2028\u2029]")
_RULES = re.compile(r"([-=_*#~.─━ ])\1{24,}")


class Preview(NamedTuple):
    kind: str
    text: str
    arguments: str
    """Examples for read_result."""


class Line(NamedTuple):
    """A line, or the piece of a long line that surrounds some offset."""

    offset: int
    text: str


def size(text: str) -> int:
    return len(text.encode(errors="replace"))


def cut(text: str, room: int, *, keep_end: float = 0) -> str:
    """Within `room` bytes, with an ellipsis at the cut. `keep_end` is the share that goes to the end."""
    data = text.encode(errors="replace")
    if len(data) <= room:
        return data.decode()
    kept = room - len("…".encode())
    if kept < 0:
        return ""
    end = int(kept * keep_end)
    return (data[: kept - end] + "…".encode() + data[len(data) - end :]).decode(errors="ignore")


def page_from(blob: Blob, first: int, last: int) -> str:
    """An argument for read_result. A text of a few lines has long ones, and is read by bytes."""
    return f'lines="{first}-{min(blob.lines, last)}"' if blob.lines > _FEW_LINES else "offset=0"


def readable(line: bytes) -> str:
    """A line as a terminal would leave it, with long rules shortened."""
    text = _ESCAPES.sub("", line.decode(errors="replace")).rstrip().rpartition("\r")[2]
    return _RULES.sub(r"\1\1\1…\1\1\1", _CONTROLS.sub(" ", text))


def shape_of(line: bytes) -> bytes:
    return line.translate(None, b"0123456789")


def line_around(blob: Blob, offset: int) -> Line:
    left = blob.read(max(0, offset - _LEAD), offset).rpartition(b"\n")[2]
    right = blob.read(offset, offset + 2 * _WIDTH).partition(b"\n")[0]
    return Line(offset, "…" * (len(left) == _LEAD) + readable(left + right) + "…" * (len(right) == 2 * _WIDTH))


def numbered(blob: Blob, numbers: Iterable[int]) -> Iterator[Line]:
    lines = (line_around(blob, blob.line_offset(number)) for number in numbers if 1 <= number <= blob.lines)
    return (line for line in lines if len(line.text) > _WIDTH // 2 or line.text[-1:] != "…")  # not a bar's early state


def spread(items: Sequence[T]) -> Iterator[T]:
    """In such an order that the first few, however many, are evenly spaced."""
    bits = len(items).bit_length()
    with_bits_reversed = (int(f"{number:0{bits}b}"[::-1], 2) for number in range(2**bits))
    return (items[index] for index in with_bits_reversed if index < len(items))


def excerpt(blob: Blob, head: bytes, room: int, picks: Iterable[Line], *, ends: tuple[float, float]) -> str:
    """`picks` come best first. `ends` are the shares of the room that the start and the end keep at least."""
    if room > _ROOM_FOR_PICKS:
        room -= _BOTH_MARKERS
    else:
        room = max(1, room - _ONE_MARKER)
        picks = ()
    edge = "…".encode() * (blob.size > SAMPLE_BYTES)
    first_lines = (head + edge).split(b"\n", room)[: blob.lines]
    last_lines = (edge + blob.read(max(0, blob.size - SAMPLE_BYTES))).removesuffix(b"\n").rsplit(b"\n", room)[::-1]

    def take_ends(spare: int) -> tuple[list[str], list[str]]:
        start = _take(first_lines, int(spare * ends[0] / sum(ends)), keep_end=0)
        spare -= sum(size(line) + 1 for line in start)
        if 0 < len(start) == blob.lines and start[-1].endswith("…"):  # one long line holds the start and the end
            return start, _take(last_lines[:1], spare, keep_end=1)
        return start, _take(last_lines[: blob.lines - len(start)], spare, keep_end=0.6)[::-1]

    start, end = take_ends(int(room * sum(ends)))
    width = min(_WIDTH, max(_LEAST_WIDTH, room // 4))
    chosen = _choose(blob, picks, "\n".join(start + end), int(room * (1 - sum(ends))), width)
    start, end = take_ends(room - sum(size(entry) + 1 for entry in chosen))
    return _joined(start, chosen, end, blob.lines)


def _choose(blob: Blob, picks: Iterable[Line], shown: str, room: int, width: int) -> list[str]:
    """Those that fit and are not shown yet, in their order in the text, each after its number."""
    chosen: dict[int, str] = {}
    for pick in islice(picks, _MOST_PICKS):
        if pick.text[:_WIDTH].strip("… ") in shown:
            continue
        number = blob.line_at(pick.offset)
        if number in chosen:
            continue
        keep_end = 0 if pick.text.endswith("…") else 0.4  # an error's cause is often last
        entry = f"{number}: {cut(pick.text, width, keep_end=keep_end)}"
        room -= size(entry) + 1
        if room < 0:
            break
        chosen[number] = entry
    return [chosen[number] for number in sorted(chosen)]


def _joined(start: list[str], chosen: list[str], end: list[str], lines: int) -> str:
    first_omitted = len(start) + 1
    last_omitted = lines - len(end)
    has_gap = first_omitted <= last_omitted
    gap = f"lines {first_omitted}-{last_omitted} omitted" if has_gap else "long lines cut"
    shown = "\n".join(start + end)
    middle = [entry for entry in chosen if entry.partition(" ")[2].strip("…") not in shown]
    if middle:
        middle = [f"[… {gap}, except:]", *middle, f"[… from line {min(last_omitted + 1, lines)}:]"]
    elif has_gap or "…" in shown:
        middle = [f"[… {gap} …]"]
    return "\n".join(start + middle + end)


def _take(lines: list[bytes], room: int, *, keep_end: float) -> list[str]:
    """As many as fit, until they start to repeat. A long line is cut to its share of the room."""
    taken: list[str] = []
    width = max(_WIDTH, room // min(3, len(lines) or 1))
    seen: Counter[bytes] = Counter()
    for line in lines:
        if len(line) > 8 * width:  # the middle would be cut anyway
            line = line[: 4 * width] + "…".encode() + line[-4 * width :]
        shape = shape_of(line)
        if len(line.strip()) > 6:  # brackets and blank lines may repeat
            seen[shape] += 1
        if seen[shape] > _MOST_ALIKE:
            break
        text = cut(readable(line), width, keep_end=keep_end)
        if size(text) >= room:
            if room > (_LEAST_WIDTH if taken else 10):
                taken.append(cut(text, room - 1, keep_end=keep_end))
            break
        taken.append(text)
        room -= size(text) + 1
    return taken
