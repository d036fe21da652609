"""Lays out the start of a text, chosen lines from its middle and its end, within a number of bytes."""

from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from ...storage import Blob
from .common import ELLIPSIS, SAMPLE_BYTES, cut, size
from .lines import WIDTH, Line, readable, shape_of

_LEAST_WIDTH = 80  # a shorter piece of a line is not worth showing beside others
_LEAST_WIDTH_ALONE = 10  # where there is no other
_FEWEST_LINES = 3  # long ones share the room of a start or an end among so many
_MOST_ALIKE = 5  # lines that differ only in their digits; more show nothing new
_LONGEST_REPEATABLE = 6  # bytes; brackets and blank lines may repeat
_MOST_PICKS = 400  # that are tried, to bound the time
_BOTH_MARKERS = 80  # bytes, for the gap before the chosen lines and the one after them
_ONE_MARKER = 36
_ROOM_FOR_PICKS = 210  # in less, the markers would leave nothing


class Shares(NamedTuple):
    """The shares of the room that the start and the end keep at least."""

    start: float
    end: float

    @property
    def both(self) -> float:
        return self.start + self.end


class _Entry(NamedTuple):
    """A chosen line."""

    number: int
    text: str

    def __str__(self) -> str:
        return f"{self.number}: {self.text}"


def excerpt(blob: Blob, head: bytes, room: int, picks: Iterable[Line], shares: Shares) -> str:
    """`picks` come best first."""
    if room > _ROOM_FOR_PICKS:
        room -= _BOTH_MARKERS
    else:
        room = max(1, room - _ONE_MARKER)
        picks = ()
    ends = _Ends(blob, head, shares, most_lines=room)  # a line takes a byte at least

    # The ends are laid out twice: to see which picks they show anyway, and then to fill what the picks leave.
    start, end = ends.within(int(room * shares.both))
    surely_shown = "\n".join(start + end)
    room_for_picks = int(room * (1 - shares.both))
    width = min(WIDTH, max(_LEAST_WIDTH, room // 4))
    chosen = _choose(blob, picks, surely_shown, room_for_picks, width)
    start, end = ends.within(room - _size_of_lines(map(str, chosen)))
    return _joined(start, chosen, end, blob.lines)


class _Ends:
    """The first and the last lines of a text."""

    def __init__(self, blob: Blob, head: bytes, shares: Shares, most_lines: int) -> None:
        self._shares = shares
        self._line_count = blob.lines
        tail = blob.read(max(0, blob.size - SAMPLE_BYTES))
        if blob.size > SAMPLE_BYTES:
            head += ELLIPSIS
            tail = ELLIPSIS + tail
        self._from_first = head.split(b"\n", most_lines)[: blob.lines]
        self._from_last = tail.removesuffix(b"\n").rsplit(b"\n", most_lines)[::-1]

    def within(self, room: int) -> tuple[list[str], list[str]]:
        """The lines of the start and those of the end, which gets what the start leaves."""
        room_for_start = int(room * self._shares.start / self._shares.both)
        start = _take(self._from_first, room_for_start, keep_end=0)
        room -= _size_of_lines(start)
        lines_left = self._line_count - len(start)
        if start and not lines_left and start[-1].endswith("…"):  # one long line holds the start and the end
            return start, _take(self._from_last[:1], room, keep_end=1)
        end = _take(self._from_last[:lines_left], room, keep_end=0.6)
        return start, end[::-1]


def _take(lines: list[bytes], room: int, *, keep_end: float) -> list[str]:
    """As many as fit, until they start to repeat. A long line is cut to its share of the room."""
    if not lines:
        return []
    sharers = min(_FEWEST_LINES, len(lines))
    width = max(WIDTH, room // sharers)
    reach = 4 * width  # into a line from each side; the middle would be cut anyway
    taken: list[str] = []
    seen: Counter[bytes] = Counter()
    for line in lines:
        if len(line) > 2 * reach:
            line = line[:reach] + ELLIPSIS + line[-reach:]
        shape = shape_of(line)
        if len(line.strip()) > _LONGEST_REPEATABLE:
            seen[shape] += 1
        if seen[shape] > _MOST_ALIKE:
            break
        text = cut(readable(line), width, keep_end=keep_end)
        if size(text) >= room:
            least = _LEAST_WIDTH if taken else _LEAST_WIDTH_ALONE
            if room > least:
                taken.append(cut(text, room - 1, keep_end=keep_end))
            break
        taken.append(text)
        room -= size(text) + 1
    return taken


def _choose(blob: Blob, picks: Iterable[Line], shown: str, room: int, width: int) -> list[_Entry]:
    """Those that fit and are not shown yet, in their order in the text."""
    chosen: dict[int, _Entry] = {}
    for pick in islice(picks, _MOST_PICKS):
        if pick.text[:WIDTH].strip("… ") in shown:
            continue
        number = blob.line_at(pick.offset)
        if number in chosen:
            continue
        keep_end = 0 if pick.text.endswith("…") else 0.4  # an error's cause is often last
        entry = _Entry(number, cut(pick.text, width, keep_end=keep_end))
        room -= size(str(entry)) + 1
        if room < 0:
            break
        chosen[number] = entry
    return sorted(chosen.values())


def _joined(start: list[str], chosen: list[_Entry], end: list[str], line_count: int) -> str:
    first_omitted = len(start) + 1
    last_omitted = line_count - len(end)
    has_gap = first_omitted <= last_omitted
    gap = f"lines {first_omitted}-{last_omitted} omitted" if has_gap else "long lines cut"
    shown = "\n".join(start + end)
    # The ends may have grown over some of the chosen lines.
    middle = [str(entry) for entry in chosen if entry.text.strip("…") not in shown]
    if middle:
        first_of_end = min(last_omitted + 1, line_count)
        middle = [f"[… {gap}, except:]", *middle, f"[… from line {first_of_end}:]"]
    elif has_gap or "…" in shown:
        middle = [f"[… {gap} …]"]
    return "\n".join(start + middle + end)


def _size_of_lines(lines: Iterable[str]) -> int:
    """With their line breaks."""
    return sum(size(line) + 1 for line in lines)
