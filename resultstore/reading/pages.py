"""An answer is one header line, a body and one footer line, which holds the next call's arguments."""

import json
import re

from ..errors import LimitExceeded
from ..storage import Blob

FRAME_BYTES = 260  # a header, and a footer but for the arguments that it repeats
LEAST_BODY_BYTES = 300  # a few lines; with less, paging would hardly advance
END = "End."
JSON_STARTS = (b"{", b"[", b'"')

_MOST_CONTINUATION_BYTES = 3  # in UTF-8, after the first byte of a character
_CUT_MARK_BYTES = len("…".encode())
_LINE_END = re.compile(rb"\r?\n|$")


def next_call(**arguments: object) -> str:
    given = {name: value for name, value in arguments.items() if value is not None}
    text = json.dumps(given, ensure_ascii=False)
    return "Next: " + text.encode(errors="backslashreplace").decode()


def body_room(answer_bytes: int, repeated: str) -> int:
    """The bytes left for the body when the footer must repeat this argument."""
    room = answer_bytes - FRAME_BYTES - len(next_call(_=repeated).encode())
    if room < LEAST_BODY_BYTES:
        raise LimitExceeded(f"This argument leaves no room in an answer of {answer_bytes} bytes. Shorten it.")
    return room


def line_size(text: str) -> int:
    """The bytes that it takes on a page, with its line break. An empty text stands for one that is not shown."""
    return len(text.encode()) + 1 if text else 0


def valid(data: bytes) -> bytes:
    """Each byte that is not UTF-8 becomes "?", which keeps sizes and offsets."""
    if data.isascii():
        return data
    return data.decode(errors="surrogateescape").encode(errors="replace")


def char_start(data: bytes, at: int) -> int:
    """`at`, moved back to the start of the character that it falls in."""
    earliest = max(at - _MOST_CONTINUATION_BYTES, 0)
    for start in range(at, earliest - 1, -1):
        if start >= len(data) or not _is_continuation(data[start]):
            return start
    return at  # it is not UTF-8


def _is_continuation(byte: int) -> bool:
    return byte & 0b1100_0000 == 0b1000_0000


def fit(data: bytes, room: int) -> bytes:
    """The start of `data` that fits, in whole lines unless that wastes half of the room."""
    if len(data) <= room:
        return data
    last_newline = data.rfind(b"\n", room // 2, room)
    if last_newline >= 0:
        return data[: last_newline + 1]
    return data[: char_start(data, room)]


def shortened(text: str, room: int) -> str:
    """Valid UTF-8 within `room` bytes, with "…" at a cut."""
    data = text.encode(errors="replace")
    if len(data) <= room:
        return data.decode()
    end = char_start(data, room - _CUT_MARK_BYTES)
    return data[:end].decode() + "…"


def excerpt(data: bytes, start: int, end: int) -> str:
    """A part of a text, with "…" where it cuts a line."""
    start = char_start(data, start)
    end = char_start(data, end)
    text = valid(data[start:end]).decode()
    if start and data[start - 1] != ord("\n"):
        text = "…" + text
    if not _LINE_END.match(data[end : end + 2]):
        text += "…"
    return text


def read_page(blob: Blob, start: int, end: int, last_line: int | None, room: int) -> str:
    """The first page of a range of bytes. `last_line` is given if the range was asked for in lines."""
    base = max(start - _MOST_CONTINUATION_BYTES, 0)
    data = blob.read(base, min(start + room + 1, end))  # one byte more shows `fit` that it has to cut
    if blob.form != "bytes":
        start = base + char_start(data, start - base)
    page = fit(data[start - base :], room)
    stop = start + len(page)
    body = valid(page)

    first = blob.line_at(start) if page else blob.lines
    last = first + page.count(b"\n", 0, -1)  # a closing line break starts no line
    header = f"{blob.handle}: lines {first}-{last} of {blob.lines}, bytes {start}-{stop} of {blob.size}"
    if body != page:
        header += "; ? stands for a byte that is not UTF-8"

    if stop >= end:
        footer = END if end == blob.size else "End of the range."
    elif last_line is None:
        footer = next_call(handle=blob.handle, offset=stop)
    elif page.endswith(b"\n"):
        footer = next_call(handle=blob.handle, lines=f"{last + 1}-{last_line}")
    else:
        footer = next_call(handle=blob.handle, lines=f"{last}-{last_line}", offset=stop)
    return f"{header}\n{body.decode()}\n{footer}"
