"""The text that stands in for a stored result."""

import contextlib
import re
from typing import TYPE_CHECKING

from ..errors import StorageError
from ..host import split_host_text
from ..storage import Blob, encode
from ..tables import as_text
from ..text import count

if TYPE_CHECKING:
    from .previews.failures import Suspect

OPEN, CLOSE = "<persisted-output>", "</persisted-output>"
SHORTEST_STUB = 74
"""No stub is smaller, so a result of this size is not worth storing."""

_LONGEST_STUB = 20_000  # a longer text is never taken for one
_LONGEST_PREVIEW = 16_000  # a page of read_result
_SHORTEST_PREVIEW = 60  # less than a line shows nothing
_LONGEST_ENDING = 3500  # bytes: a typed message or a short report, and within the longest stub beside any preview
_FRAME = 220  # the usual size of all but the preview and the path
_SHRINK_MARGIN = 10  # bytes less than would just fit, so that a second try is nearly always the last

_TAG_START = re.compile(r"<(?=\s{0,9}/?\s{0,9}persisted-output)", re.IGNORECASE)
_SHAPE = re.compile(
    rf"{OPEN}(?P<short>r_[a-z0-9]+): [\d.]+ \w+, see read_result{CLOSE}"
    rf"|{OPEN}\n(?P<full>r_[a-z0-9]+): [\d.]+ \w+, .*\n{CLOSE}",
    re.DOTALL,
)


def write_stub(blob: Blob, preview_bytes: int, room: int, suspects: "list[Suspect] | None" = None) -> str:
    """The fullest stub within `room` bytes. The one-line form is the last resort, and may be larger."""
    from .previews import preview  # on first use: it compiles many patterns

    title = f"{blob.handle}: {_readable(blob.size)}"
    with contextlib.suppress(StorageError):
        blob = as_text(blob)
    saved = _where_saved(blob, room)
    lines = count(blob.lines, "line")
    ending = _ending(blob, min(room // 2, _LONGEST_ENDING))
    beside_preview = _FRAME + len(encode(saved + ending))
    space = min(preview_bytes, _LONGEST_PREVIEW, room - beside_preview)
    while space >= min(_SHORTEST_PREVIEW, preview_bytes):
        try:
            shown = preview(blob, space, suspects)
        except StorageError:  # it is stored, but cannot be read just now
            break
        heading = f"{title}, {lines}, {shown.kind}{saved}"
        hint = f'Preview only. For more: read_result(handle="{blob.handle}", {shown.arguments})'
        stub = _framed(f"{heading}\n{hint}\n{shown.text}{ending}")
        if len(stub) <= room:
            return stub.decode()
        space -= len(stub) - room + _SHRINK_MARGIN
    return f"{OPEN}{title}, see read_result{CLOSE}"


def stub_handle(text: str) -> str | None:
    """The handle, if the text has the shape and the size of a stub."""
    if len(text) > _LONGEST_STUB:
        return None
    match = _SHAPE.fullmatch(text)
    if not match or len(encode(text)) > _LONGEST_STUB:
        return None
    has_one_frame = len(_TAG_START.findall(text)) == 2
    if not has_one_frame:
        return None
    return match["short"] or match["full"]


def _where_saved(blob: Blob, room: int) -> str:
    saved = f", saved in full at {blob.path}" if blob.path else ", saved in full"
    if room < 2 * _FRAME + len(saved):  # a few lines of content tell more than the path
        return ""
    return saved


def _framed(text: str) -> bytes:
    """The text cannot close the frame, or open another."""
    harmless = _TAG_START.sub("[", text)
    return f"{OPEN}\n{harmless}\n{CLOSE}".encode(errors="replace")


def _ending(blob: Blob, most: int) -> str:
    """What a host has appended to the result, such as a message that the user typed while the tool ran."""
    try:
        end = blob.read(max(blob.size - most, 0)).decode(errors="replace").rstrip()
    except StorageError:
        return ""
    if not end.endswith(">"):
        return ""
    _, blocks = split_host_text(end)
    kept: list[str] = []
    for block in reversed(blocks):
        if not end.endswith(block):
            break
        kept.insert(0, block)
        end = end.removesuffix(block).rstrip()
    return "\n".join(["\nIt ends with:", *kept]) if kept else ""


def _readable(size: int) -> str:
    for unit, scale in (("GB", 10**9), ("MB", 10**6), ("KB", 10**3)):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return f"{size} bytes"
