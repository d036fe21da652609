"""JSON Lines as a table."""

import codecs
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import msgspec

from ..errors import InvalidInput
from .flattening import RecordTable
from .records import NOT_JSON, decode, looks_like_json
from .table import BATCH_ROWS, batched

_OPENING_LINES = 6  # two records, even with blank lines between

_decode_lines = msgspec.json.Decoder().decode_lines


def is_json_lines(head: bytes) -> bool:
    text = head.removeprefix(codecs.BOM_UTF8)
    opening = text.split(b"\n", _OPENING_LINES)[:_OPENING_LINES]
    lines = [line for line in opening if line.strip()]
    if len(lines) < 2:
        return False
    try:
        first = decode(lines[0])
    except NOT_JSON:
        return False
    return isinstance(first, dict | list) and looks_like_json(lines[1])


def json_lines_table(chunks: Callable[[], Iterable[bytes]]) -> RecordTable:
    def batches() -> Iterator[list[Any]]:
        for number, lines in enumerate(batched(_lines(chunks()))):
            try:
                yield _decode_lines(b"\n".join(lines))
            except NOT_JSON:
                yield _line_by_line(lines, first=number * BATCH_ROWS + 1)

    return RecordTable(batches, notes=[])


def _line_by_line(lines: list[bytes], first: int) -> list[Any]:
    """The slow way, which mends a line or names the one that is at fault."""
    rows = []
    for number, line in enumerate(lines, first):
        try:
            if line.strip():
                rows.append(decode(line))
        except NOT_JSON:
            raise InvalidInput(f"Line {number} is not JSON. Use pattern or lines instead.") from None
    return rows


def _lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    unfinished = None
    for chunk in chunks:
        data = chunk.removeprefix(codecs.BOM_UTF8) if unfinished is None else unfinished + chunk
        *lines, unfinished = data.split(b"\n")
        yield from lines
    yield unfinished or b""
