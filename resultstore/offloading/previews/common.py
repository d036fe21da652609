"""What all kinds of preview have in common. A room is a number of bytes in UTF-8."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeVar

from ...storage import Blob

T = TypeVar("T")

SAMPLE_BYTES = 64 * 1024  # one block of the store
ELLIPSIS = "…".encode()

_FEW_LINES = 10


class Preview(NamedTuple):
    kind: str
    text: str
    arguments: str
    """Examples for read_result."""


def size(text: str) -> int:
    return len(text.encode(errors="replace"))


def cut(text: str, room: int, *, keep_end: float = 0) -> str:
    """Within `room` bytes, with an ellipsis at the cut. `keep_end` is the share that goes to the end."""
    data = text.encode(errors="replace")
    if len(data) <= room:
        return data.decode()
    kept = room - len(ELLIPSIS)
    if kept < 0:
        return ""
    end_bytes = int(kept * keep_end)
    start = data[: kept - end_bytes]
    end = data[len(data) - end_bytes :]
    return (start + ELLIPSIS + end).decode(errors="ignore")  # a cut may split a character


def page_from(blob: Blob, first: int, last: int) -> str:
    """An argument for read_result. A text of a few lines has long ones, and is read by bytes."""
    if blob.lines <= _FEW_LINES:
        return "offset=0"
    return f'lines="{first}-{min(blob.lines, last)}"'


def spread(items: Sequence[T]) -> Iterator[T]:
    """In such an order that the first few, however many, are evenly spaced."""
    bits = len(items).bit_length()
    for number in range(2**bits):
        # Counting with the bits reversed halves the gaps in each round: 0, 4, 2, 6, 1, 5, 3, 7.
        binary = f"{number:0{bits}b}"
        index = int(binary[::-1], 2)
        if index < len(items):
            yield items[index]
