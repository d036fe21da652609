"""What a stub shows of its result: the bytes that most often make reading it back needless."""

import codecs
import re

from ...storage import Blob
from .common import SAMPLE_BYTES, Preview, cut
from .failures import Suspect
from .html import html_preview
from .shape import json_preview
from .text import text_preview

__all__ = ["preview"]

_BINARY_SHARE = 0.2  # of bytes that are no text; Latin text in a legacy encoding has fewer
_SIGNATURE_BYTES = 32  # the start of a file tells its format
_PHRASE = re.compile(rb"[A-Za-z][\w ./:-]{6,}")


def preview(blob: Blob, room: int, suspects: list[Suspect] | None = None) -> Preview:
    """Its text is valid UTF-8 of at most `room` bytes. `suspects` saves the search for them."""
    head = blob.read(0, SAMPLE_BYTES).removeprefix(codecs.BOM_UTF8)
    shown = (
        _binary_preview(blob, head, room)
        or json_preview(blob, head, room)
        or html_preview(blob, head, room)
        or text_preview(blob, head, room, suspects)
    )
    return shown._replace(text=cut(shown.text, room))


def _binary_preview(blob: Blob, head: bytes, room: int) -> Preview | None:
    if blob.form != "bytes":
        return None
    unreadable = head.count(0) + head.decode(errors="replace").count("\ufffd")
    if unreadable < _BINARY_SHARE * len(head):
        return None
    phrases = b" ".join(_PHRASE.findall(head)).decode()
    shown_phrases = cut(phrases, room // 4) or "none"
    text = f"Starts with {head[:_SIGNATURE_BYTES]!r}\n[…] Text in it: {shown_phrases}"
    return Preview("binary", text, "offset=0")
