"""JSON and JSON Lines as a table. Rows stay undecoded (`Raw`) until their batch is read."""

import codecs
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import msgspec
from msgspec import Raw

from ..errors import InvalidInput
from ..storage import Blob
from .headers import header_evidence
from .table import BATCH_ROWS, Cells, Table, batched, unique_names

MOST_COLUMNS = 1000  # half of what SQLite allows; more keys are ids, not fields

_SAMPLE_ROWS = 20  # for the columns that a stub lists
_OPENING_LINES = 6  # of JSON Lines: two records, even with blank lines between
_DEEPEST_ENVELOPE = 5  # as in data.repository.issues.edges
_DEEPEST_COLUMN = 3  # user_address_city; what lies deeper stays JSON text
_MOST_FIELDS = 150  # an inner object with more keys is a map by id, and stays JSON text
# An inner object is such a map too if no key recurs among so many objects and keys. Among fewer, that may be chance.
_FEW_OBJECTS = 4
_FEW_KEYS = 8
_HEADER_KEYS = ("columns", "headers", "header", "fields")
_NOT_JSON = (ValueError, RecursionError)
_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*[\[{]")
_NOT_SPACE = re.compile(r"\S")
_RECORDS = re.compile(rb"\[\s*\{")
_PLAIN_VALUES = re.compile(rb"\[\s*[^\s\[\]{]")
_PAGING_KEY = re.compile(r"(?i)total|more|next|cursor|truncated|incomplete")
_LONGEST_PAGING = 1000  # in bytes, of an object such as "meta": {"total": 39}

open_raw = msgspec.json.Decoder(list[Raw] | dict[str, Raw]).decode
_open_list = msgspec.json.Decoder(list[Raw]).decode
_decode_lines = msgspec.json.Decoder().decode_lines

Path = tuple[str, ...]
Batches = Callable[[], Iterable[list[Any]]]


class Records(Table):
    """An inner object's fields are columns of their own: {"user": {"id": 1}} gives user_id."""

    decimal_mark = "."

    def __init__(self, batches: Batches, notes: list[str], titles: Sequence[str] = ()) -> None:
        self.notes = notes
        self._batches = batches
        self._titles = titles
        self._is_paged = False
        fields = _Field()
        for batch in self._objects():
            fields.add(batch, depth=0)
        # The row's own keys come first. They matter most, and keep their name if an inner field would get the same.
        self._paths = sorted(fields.paths(()), key=len)
        self.names = unique_names(map("_".join, self._paths))

    def batches(self, columns: Sequence[int]) -> Iterator[list[Cells]]:
        for batch in self._objects():
            yield [_cells(batch, self._paths[column]) for column in columns]

    def _objects(self) -> Iterator[list[dict[str, Any]]]:
        for number, batch in enumerate(self._batches()):
            if number == 0 and not self._is_paged and not self._titles and batch and _is_page(batch[0]):
                self._is_paged = True
                self.notes.append("It has several lists of records, and the rows are the records of them all.")
            if self._is_paged:
                batch = [row for page in batch for row in (page if isinstance(page, list) else [page])]
            yield [row if type(row) is dict else self._as_object(row) for row in batch]

    def _as_object(self, row: Any) -> dict[str, Any]:
        if not isinstance(row, list):
            return {"value": row}
        titles = [*self._titles, *(f"column{n + 1}" for n in range(len(self._titles), len(row)))]
        return dict(zip(titles, row, strict=False))


class _Field:
    """What the rows hold under one path of keys."""

    def __init__(self) -> None:
        self.children: dict[str, _Field] = {}
        self.is_column = False

    def add(self, values: list[Any], depth: int) -> None:
        if self.is_column:
            return
        objects = [value for value in values if value is not None]
        if depth >= _DEEPEST_COLUMN or set(map(type, objects)) - {dict}:
            self.is_column = True
            return
        counts = Counter(chain.from_iterable(objects))
        width = len(counts.keys() | self.children.keys())
        if depth == 0 and width > MOST_COLUMNS:
            raise InvalidInput(f"The rows have over {MOST_COLUMNS} different keys. Use json or pattern instead.")
        is_by_id = len(objects) > _FEW_OBJECTS and len(counts) > _FEW_KEYS and max(counts.values()) == 1
        if depth and (width > _MOST_FIELDS or is_by_id):
            self.is_column = True
            return
        for key in counts:
            child = self.children.setdefault(key, _Field())
            if not child.is_column:
                child.add([item.get(key) for item in objects], depth + 1)

    def paths(self, path: Path) -> Iterator[Path]:
        if path and (self.is_column or not self.children):
            yield path
            return
        for key, child in self.children.items():
            yield from child.paths((*path, key))


def _is_page(row: Any) -> bool:
    """A client that follows an API's pages prints one list for each."""
    return isinstance(row, list) and bool(row) and all(isinstance(record, dict) for record in row)


def _cells(rows: list[Any], path: Path) -> Cells:
    for key in path:
        rows = [None if row is None else row.get(key) for row in rows]
    return rows


def looks_like_json(head: bytes) -> bool:
    return bool(_START.match(head))


def is_json_lines(head: bytes) -> bool:
    first_lines = head.removeprefix(codecs.BOM_UTF8).split(b"\n", _OPENING_LINES)[:_OPENING_LINES]
    lines = [line for line in first_lines if line.strip()]
    try:
        return len(lines) > 1 and isinstance(_decode(lines[0]), dict | list) and looks_like_json(lines[1])
    except _NOT_JSON:
        return False


def json_lines_table(chunks: Callable[[], Iterable[bytes]]) -> Records:
    def batches() -> Iterator[list[Any]]:
        for number, lines in enumerate(batched(_lines(chunks()))):
            try:
                yield _decode_lines(b"\n".join(lines))
            except _NOT_JSON:
                yield _line_by_line(lines, first=number * BATCH_ROWS + 1)

    return Records(batches, [])


def _line_by_line(lines: list[bytes], first: int) -> list[Any]:
    rows = []
    for number, line in enumerate(lines, first):
        try:
            if line.strip():
                rows.append(_decode(line))
        except _NOT_JSON:
            raise InvalidInput(f"Line {number} is not JSON. Use pattern or lines instead.") from None
    return rows


def json_table(value: list[Raw] | dict[str, Raw], *, sample: bool = False, least_bytes: int = 0) -> Records | None:
    """The largest list in a document. With `sample`, only its first rows."""
    most_rows = _SAMPLE_ROWS if sample else None
    path: list[str] = []
    titles: list[str] = []
    beside: list[str] = []
    paging: dict[str, int | str] = {}
    while isinstance(value, dict) and not _is_map_of_records(value):
        inner = {key: item for key, item in value.items() if opener(item) in b"[{" and len(item) > least_bytes}
        if not inner or len(path) == _DEEPEST_ENVELOPE:
            return None
        paging |= _paging(value)
        parallel = _parallel_lists(value)
        if parallel:
            notes = [f"The columns are the lists in {'.'.join(path)[:80] or 'the object'}.", *beside]
            return _by_columns(parallel, notes, most_rows)
        titles = _titles(value)
        candidates = [key for key in inner if key not in _HEADER_KEYS] or list(inner)
        path.append(max(candidates, key=lambda key: len(inner[key])))
        others = [key for key in candidates if key != path[-1] and _RECORDS.match(inner[key])]
        if others:
            beside.append(f"Not in the table, but read by json: {', '.join(others)[:80]}.")
        value = open_raw(inner[path[-1]])
    notes = [f"The rows are those of {'.'.join(path)[:80]}.", *beside] if path else []
    signs = [f"{key} {json.dumps(sign)[:20]}" for key, sign in paging.items() if sign is True or sign != len(value)]
    if signs:
        notes.append(f"Beside them, perhaps as there are more pages: {', '.join(signs)[:100]}.")
    if isinstance(value, dict):
        return _by_keys(value, notes, most_rows)
    return _by_rows(value, notes, titles, most_rows)


def _by_rows(rows: list[Raw], notes: list[str], titles: list[str], most_rows: int | None) -> Records:
    evidence = -1 if titles else _evidence_of_header(rows)
    if evidence > 0:
        titles = unique_names(_decode(rows.pop(0)))
        notes.append("The first row is taken as the header.")
    elif evidence == 0:
        notes.append("The first row is taken as data. If it is a header, add: where rowid > 1.")

    def batches() -> Iterator[list[Any]]:
        for batch in batched(islice(rows, most_rows)):
            yield _decode(b"[%b]" % b",".join(batch))

    return Records(batches, notes, titles)


def _by_keys(rows: dict[str, Raw], notes: list[str], most_rows: int | None) -> Records:
    def batches() -> Iterator[list[Any]]:
        for batch in batched(islice(rows.items(), most_rows)):
            yield [{"_key": key, **_decode(row)} for key, row in batch]

    return Records(batches, notes)


def document_table(blob: Blob) -> Records | None:
    mark = codecs.BOM_UTF8
    data = blob.read(len(mark) if blob.read(0, len(mark)) == mark else 0)
    try:
        try:
            return json_table(open_raw(data))
        except msgspec.DecodeError:
            return json_table(open_raw(_mended(data, several=True)))
    except json.JSONDecodeError as error:
        raise InvalidInput(f"It is not valid JSON at line {error.lineno}: {error.msg}. Use pattern or lines.") from None
    except _NOT_JSON:
        return None


def decode_all(decoder: json.JSONDecoder, text: str) -> Any:
    """The document, or the array of them if there are several, as in JSON Lines or the output of jq."""
    documents: list[Any] = []
    start = _NOT_SPACE.search(text)
    while start or not documents:  # an empty text raises the decoder's error
        document, end = decoder.raw_decode(text, start.start() if start else 0)
        documents.append(document)
        start = _NOT_SPACE.search(text, end)
    return documents[0] if len(documents) == 1 else documents


def _decode(text: bytes | Raw) -> Any:
    try:
        return msgspec.json.decode(text)
    except ValueError:
        return json.loads(_mended(text))


def _mended(text: bytes | Raw, *, several: bool = False) -> bytes:
    """Python's json writes NaN and lone surrogates, which are neither JSON nor values for SQLite."""
    decoder = json.JSONDecoder(parse_constant=lambda _: None, strict=False)
    source = bytes(text).decode(errors="replace")
    value = decode_all(decoder, source) if several else decoder.decode(source)
    return json.dumps(value, ensure_ascii=False).encode(errors="replace")


def _lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    rest = None
    for chunk in chunks:
        data = chunk.removeprefix(codecs.BOM_UTF8) if rest is None else rest + chunk
        *lines, rest = data.split(b"\n")
        yield from lines
    yield rest or b""


def opener(value: Raw) -> bytes:
    return bytes(memoryview(value)[:1])


def _is_map_of_records(members: dict[str, Raw]) -> bool:
    """{"u1": {...}, "u2": {...}} is a list in all but name."""
    if len(members) < 3 or any(opener(value) != b"{" for value in members.values()):
        return False
    first, *others = (set(open_raw(value)) for value in islice(members.values(), 3))
    return all(2 * len(first & keys) > len(first | keys) for keys in others)


def _paging(envelope: dict[str, Raw]) -> dict[str, int | str]:
    """An API sends one page, and a count over it would pass for the count of all."""
    small = {key: _decode(value) for key, value in envelope.items() if len(value) < _LONGEST_PAGING}
    inner = [pair for value in small.values() if isinstance(value, dict) for pair in value.items()]
    pairs = [*small.items(), *inner]
    return {key: value for key, value in pairs if _PAGING_KEY.search(key) and value and isinstance(value, int | str)}


def _parallel_lists(members: dict[str, Raw]) -> dict[str, list[Raw]]:
    """As in {"time": ["a", "b"], "rain": [1, 2]}. Empty if the object is anything else."""
    if len(members) < 2 or not all(map(_PLAIN_VALUES.match, members.values())):
        return {}
    lists = {key: _open_list(value) for key, value in members.items()}
    return lists if len(set(map(len, lists.values()))) == 1 else {}


def _by_columns(lists: dict[str, list[Raw]], notes: list[str], most_rows: int | None) -> Records:
    def batches() -> Iterator[list[Any]]:
        for batch in batched(islice(zip(*lists.values(), strict=True), most_rows)):
            yield [list(map(_decode, row)) for row in batch]

    return Records(batches, notes, list(lists))


def _titles(envelope: dict[str, Raw]) -> list[str]:
    """As in {"columns": ["a", "b"], "rows": [[1, 2]]}."""
    for key in _HEADER_KEYS:
        if key in envelope and opener(envelope[key]) == b"[":
            titles = [title.get("name") if isinstance(title, dict) else title for title in _decode(envelope[key])]
            if all(isinstance(title, str) for title in titles):
                return unique_names(map(str, titles))
    return []


def _evidence_of_header(rows: list[Raw]) -> int:
    """Below 0 unless the rows are arrays, and the first holds only text."""
    if len(rows) < 2 or any(opener(row) != b"[" for row in rows[:_SAMPLE_ROWS]):
        return -1
    first, *below = map(_decode, rows[:_SAMPLE_ROWS])
    if not first or not all(isinstance(cell, str) for cell in first):
        return -1
    return header_evidence(first, [list(map(str, row)) for row in below])
