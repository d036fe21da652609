"""The preview of a JSON document: its shape, read from all of it or from its start, and how to query it."""

import codecs
import json
import re
import time
from itertools import islice

from msgspec import Raw

from ...errors import InvalidInput
from ...storage import Blob
from ...tables.documents import json_table
from ...tables.jsonlines import is_json_lines
from ...tables.records import NOT_JSON, Container, is_container, open_raw
from ...tables.table import Table
from .columns import SQL_EXAMPLE, columns_line, with_columns
from .common import SAMPLE_BYTES, Preview, size
from .sketch import quote, sketch

# A larger document is judged by its start, since one pass over it would keep other threads waiting for 10 ms.
_WHOLE_BYTES = 4 * 2**20
_WHOLE_COMMAS = 250_000
_COUNTED_AT_ONCE = 2**20  # bytes; other threads can run between two counts
_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.?)*+"?|[][{},]', re.DOTALL)
_CLOSERS = {b"[": b"]", b"{": b"}"}
_TOKENS_BETWEEN_PAUSES = 2000  # about a millisecond
_DEEPEST_NESTING = 500  # Python's json would soon run out of stack
_MOST_KEYS_COMPARED = 1000  # to find an object's largest member
_LONGEST_PATH = 60  # characters of the example query


def json_preview(blob: Blob, head: bytes, room: int) -> Preview | None:
    if not head.lstrip().startswith((b"{", b"[")) or is_json_lines(head):
        return None
    return _preview_of_whole(blob, room) or _preview_of_start(blob, head, room)


def _preview_of_whole(blob: Blob, room: int) -> Preview | None:
    """None if it is too large, or not strictly JSON."""
    if blob.size > _WHOLE_BYTES:
        return None
    try:
        data = blob.read().removeprefix(codecs.BOM_UTF8)
        if _count_commas(data) > _WHOLE_COMMAS:
            return None
        return _describe(Raw(data), room)
    except NOT_JSON:
        return None


def _count_commas(data: bytes) -> int:
    starts = range(0, len(data), _COUNTED_AT_ONCE)
    return sum(data.count(b",", start, start + _COUNTED_AT_ONCE) for start in starts)


def _preview_of_start(blob: Blob, head: bytes, room: int) -> Preview | None:
    """For what is too large, cut short, or holds NaN or a lone surrogate, which only the standard library reads."""
    closed = _cut_and_closed(head)
    start = closed or head
    seems_valid = closed is None or blob.size > _WHOLE_BYTES
    room_for_shape = room * 3 // 4  # the rest is for the document's end and the markers
    try:
        value = json.loads(start.decode(errors="replace"), parse_constant=str, strict=False)
        strict_json = quote(value).encode(errors="replace")
        shown = _describe(Raw(strict_json), room_for_shape, offer_sql=seems_valid)
    except NOT_JSON:
        return None
    if closed is None and blob.size <= SAMPLE_BYTES:  # the start was all of it
        return shown

    last_bytes = blob.read(max(0, blob.size - room // 8))
    end = " ".join(last_bytes.decode(errors="ignore").split())
    text = f"[Counts cover only the first {len(start):,} bytes]\n{shown.text}\n[… it ends:]\n{end}"
    arguments = 'offset=0 or pattern="regex"'
    if shown.arguments.startswith(SQL_EXAMPLE):
        arguments = f"{SQL_EXAMPLE} or {arguments}"
    return Preview("JSON, parsed in part", text, arguments)


def _cut_and_closed(head: bytes) -> bytes | None:
    """Cuts the start of a document at its last comma, and closes what is open there.

    None if the document ends within `head`, nests too deeply, or would lose half of `head` by the cut.
    """
    closers = b""  # of what is open, innermost first
    last_comma = 0
    closers_at_comma = b""
    for number, match in enumerate(_TOKEN.finditer(head)):
        if number % _TOKENS_BETWEEN_PAUSES == 0:
            time.sleep(0)  # an event loop may be waiting for the interpreter
        token = match[0]
        if token in (b"[", b"{"):
            closers = _CLOSERS[token] + closers
        elif token in (b"]", b"}"):
            closers = closers[1:]
        elif token == b",":
            last_comma = match.start()
            closers_at_comma = closers
        if not closers or len(closers) > _DEEPEST_NESTING:
            return None
    if 2 * last_comma <= len(head):
        return None
    return head[:last_comma] + closers_at_comma


def _describe(document: Raw, room: int, *, offer_sql: bool = True) -> Preview:
    top = open_raw(document)
    kind = f"JSON array of {len(top):,}" if isinstance(top, list) else f"JSON object with {len(top):,} keys"
    arguments = f'json={quote(_example_query(top))} or pattern="regex"'
    table = _table(top, len(document)) if offer_sql else None
    columns = columns_line(table, room)
    text = sketch(top, room - size(columns))
    return with_columns(Preview(kind, text, arguments), columns)


def _table(top: Container, document_bytes: int) -> Table | None:
    """A short list beside a long text does not make the document a table."""
    try:
        return json_table(top, sample=True, least_bytes=document_bytes // 4)
    except InvalidInput:
        return None


def _example_query(value: Container) -> str:
    """A JMESPath into the part that takes most of the bytes."""
    path = ""
    while isinstance(value, dict) and value:
        sizes = {key: len(member) for key, member in islice(value.items(), _MOST_KEYS_COMPARED)}
        key = max(sizes, key=sizes.__getitem__)
        largest = value[key]
        longer_path = _path_to(key, path)
        takes_half = 2 * len(largest) >= sum(map(len, value.values()))
        if len(longer_path) >= _LONGEST_PATH or not takes_half:
            break
        path = longer_path
        if not is_container(largest):
            return path
        value = open_raw(largest)
    if isinstance(value, list):
        return f"{path}[:3]"
    return f"keys({path or '@'})"


def _path_to(key: str, parent: str) -> str:
    is_plain = key.isascii() and key.isidentifier()
    step = key if is_plain else json.dumps(key)
    return f"{parent}.{step}" if parent else step
