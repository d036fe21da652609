"""The shape of a JSON document: its keys, its counts and a sample, itself written like JSON.

Values stay undecoded (`Raw`) until they are shown, so a large document costs little more than a scan.
"""

import json
import re
import time
from itertools import accumulate, islice

import msgspec
from msgspec import Raw

from ...errors import InvalidInput
from ...storage import Blob
from ...tables.records import is_json_lines, json_table, open_raw, opener
from ...tables.table import Table
from .columns import SQL_EXAMPLE, columns_line, with_columns
from .excerpt import SAMPLE_BYTES, Preview, cut, size

# A larger document is judged by its start, since one pass over it would keep other threads waiting for 10 ms.
_WHOLE_BYTES = 4 * 2**20
_WHOLE_COMMAS = 250_000
_NOT_JSON = (ValueError, RecursionError)
_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.?)*+"?|[][{},]', re.DOTALL)
_FAILURES = ("FAIL", "rror: ", "FATAL", "panic: ", "ERROR")
_TOKENS_BETWEEN_PAUSES = 2000  # about a millisecond
_DEEPEST = 8  # levels that are shown; no room is left for more
_DEEPEST_NESTING = 500  # Python's json would soon run out of stack
_SHORT_VALUE = 200  # bytes, up to which an array or object is shown as it is
_SMALLEST = 14  # bytes that a value needs in order to say anything

_quote = json.JSONEncoder(ensure_ascii=False).encode


def json_preview(blob: Blob, head: bytes, room: int) -> Preview | None:
    if not head.lstrip().startswith((b"{", b"[")) or is_json_lines(head):
        return None
    try:
        data = blob.read().removeprefix(b"\xef\xbb\xbf") if blob.size <= _WHOLE_BYTES else b""
        if sum(data.count(b",", at, at + 2**20) for at in range(0, len(data), 2**20)) <= _WHOLE_COMMAS:
            return _describe(Raw(data), room)
    except _NOT_JSON:
        pass
    try:  # too large, cut short, or holding NaN or a lone surrogate, which only the standard library reads
        start, whole = _closed(head)
        value = json.loads(start.decode(errors="replace"), parse_constant=str, strict=False)
        is_valid = whole or blob.size > _WHOLE_BYTES  # as far as one can tell
        shown = _describe(Raw(_quote(value).encode(errors="replace")), room * 3 // 4, offer_sql=is_valid)
    except _NOT_JSON:
        return None
    if whole and blob.size <= SAMPLE_BYTES:
        return shown
    end = " ".join(blob.read(max(0, blob.size - room // 8)).decode(errors="ignore").split())
    text = f"[Counts cover only the first {len(start):,} bytes]\n{shown.text}\n[… it ends:]\n{end}"
    arguments = 'offset=0 or pattern="regex"'
    if shown.arguments.startswith(SQL_EXAMPLE):
        arguments = f"{SQL_EXAMPLE} or {arguments}"
    return Preview("JSON, parsed in part", text, arguments)


def _closed(head: bytes) -> tuple[bytes, bool]:
    """Cuts the start of a document at its last comma, and closes what is open there. True if nothing was open."""
    closers = b""  # of what is open
    end = 0  # the last comma
    closing = b""  # the closers there
    for number, token in enumerate(_TOKEN.finditer(head)):
        if number % _TOKENS_BETWEEN_PAUSES == 0:
            time.sleep(0)  # an event loop may be waiting for the interpreter
        if token[0] in (b"[", b"{"):
            closers = (b"]" if token[0] == b"[" else b"}") + closers
        elif token[0] in (b"]", b"}"):
            closers = closers[1:]
        elif token[0] == b",":
            end, closing = token.start(), closers
        if not closers or len(closers) > _DEEPEST_NESTING:
            return head, True
    return (head[:end] + closing, False) if 2 * end > len(head) else (head, True)


def _describe(document: Raw, room: int, *, offer_sql: bool = True) -> Preview:
    top = open_raw(document)
    kind = f"JSON array of {len(top):,}" if isinstance(top, list) else f"JSON object with {len(top):,} keys"
    query = _quote(_example_query(top))
    columns = columns_line(_table(top, len(document)), room) if offer_sql else ""
    shown = Preview(kind, _show_container(top, room - size(columns)), f'json={query} or pattern="regex"')
    return with_columns(shown, columns)


def _table(top: list[Raw] | dict[str, Raw], document_bytes: int) -> Table | None:
    """A short list beside a long text does not make the document a table."""
    try:
        return json_table(top, sample=True, least_bytes=document_bytes // 4)
    except InvalidInput:
        return None


def _example_query(value: list[Raw] | dict[str, Raw]) -> str:
    """A JMESPath into the part that takes most of the bytes."""
    path = ""
    while isinstance(value, dict) and value:
        key, largest = max(islice(value.items(), 1000), key=lambda item: len(item[1]))
        step = f"{path}.{key if key.isascii() and key.isidentifier() else json.dumps(key)}"
        if len(step) > 60 or 2 * len(largest) < sum(map(len, value.values())):
            break
        path = step
        if opener(largest) not in b"[{":
            return path[1:]
        value = open_raw(largest)
    return f"{path[1:]}[:3]" if isinstance(value, list) else f"keys({path[1:] or '@'})"


def _show(value: Raw, room: int, depth: int, in_list: bool) -> str:
    if opener(value) == b'"':
        return _show_string(msgspec.json.decode(value), max(room, _SMALLEST))
    if opener(value) not in b"[{":
        return cut(str(value, "utf-8"), 32)
    if len(value) < 5 * _SHORT_VALUE:  # most of it may be indentation
        whole = msgspec.json.format(value, indent=-1)
        if len(whole) <= min(room, _SHORT_VALUE) and b"\\u" not in whole:
            return whole.decode()
    return _show_container(open_raw(value), room, depth + 1, in_list)


def _show_string(text: str, room: int) -> str:
    third = room // 3
    places = (text.find(word, third, -room // 3) for word in _FAILURES)
    found = [at for at in places if at >= 0] if room > 300 else []  # in less, a third shows nothing
    if found:  # a log inside a field
        line = max(found[0] - 80, text.rfind("\n", 0, found[0]))
        start, middle, end = (_quote(part) for part in (text[:room], text[line : line + room], text[-room:]))
        return cut(start, third) + cut(middle[1:], third) + cut(end, third, keep_end=1)[1:]
    return cut(_quote(text if len(text) < 2 * room else text[:room] + text[-room:]), room, keep_end=0.3)


def _show_container(items: list[Raw] | dict[str, Raw], room: int, depth: int = 0, in_list: bool = False) -> str:
    opening, closing, unit = ("[", "]", "items") if isinstance(items, list) else ("{", "}", "keys")
    if items and (room < 4 * _SMALLEST or depth > _DEEPEST):
        return f"{opening}…{len(items):,} {unit}{closing}"
    if isinstance(items, list):
        members = [("", item) for item in items[: room // 2]]
    else:
        members = [(cut(_quote(key), 60) + ":", item) for key, item in islice(items.items(), room // 2)]
    count = f"…{len(items):,} {unit} in all"
    room -= size(count) + 4
    if isinstance(items, list) or _are_records(members):
        shown = _show_first(members[: 2 if in_list else 12], room, depth)
    else:
        shown = _show_fields(members, room, depth, in_list)
    if len(shown) < len(items):
        shown.append(count)
    separator = "," if depth else ",\n"
    return opening + separator.join(shown) + closing


def _are_records(members: list[tuple[str, Raw]]) -> bool:
    """An object that maps ids to records is a list in all but name."""
    if len(members) < 5 or any(opener(value) != b"{" or len(value) > 2**20 for _, value in members[:3]):
        return False
    return len({frozenset(open_raw(value)) for _, value in members[:3]}) == 1


def _show_first(members: list[tuple[str, Raw]], room: int, depth: int) -> list[str]:
    """Items of one sort: the first as fully as possible, then more while they fit about as fully."""
    shown: list[str] = []
    for label, value in members:
        if shown and room < max(_SMALLEST, size(shown[0]) * 2 // 3):
            break
        most = min(room, max(200, room // 3)) if opener(value) == b'"' and len(members) > 1 else room
        text = label + _show(value, most - size(label), depth, in_list=len(members) > 1)
        if shown and size(text) > room:
            break
        shown.append(text)
        room -= size(text) + 2
    return shown


def _show_fields(members: list[tuple[str, Raw]], room: int, depth: int, in_list: bool) -> list[str]:
    """As many keys as fit. Values share the rest evenly, and what a small one leaves goes to the larger."""
    if sum(size(label) + 2 + min(len(value), _SMALLEST) for label, value in members) > room:
        needs = accumulate(size(label) + 2 + min(len(value), 2 * _SMALLEST) for label, value in members)
        members = members[: sum(need <= room for need in needs)]
    room -= sum(size(label) + 2 for label, _ in members)
    shown = [""] * len(members)
    smallest_first = sorted(range(len(members)), key=lambda index: len(members[index][1]))
    for done, index in enumerate(smallest_first):
        label, value = members[index]
        text = _show(value, room // (len(members) - done), depth, in_list)
        shown[index] = label + text
        room -= size(text)
    return shown
