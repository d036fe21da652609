"""Delimited text as rows of cells."""

import codecs
import contextlib
import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from operator import itemgetter
from typing import Literal, NamedTuple

from ..storage import Blob
from ..storage.blob import CHUNK
from ..text import without_colours
from .table import Row, batched

SAMPLE_ROWS = 60  # enough to outvote a few titles and remarks
BARS = "|│"
RULE = re.compile(r"(?=.*(?:[-=─━═]{3}|:-|-:|\|-+\|))[\s:+=|\u2500-\u257f-]+")

_SAMPLE_BYTES = 64 * 1024  # one block of the store
_SAMPLE_LINES = 4 * SAMPLE_ROWS  # some are blank, rules or part of a cell
_QUOTED_CHARACTERS = 60  # of a row, in a note
_first_cell = itemgetter(0)

Quoting = Literal[0, 3]  # csv.QUOTE_MINIMAL and csv.QUOTE_NONE


class Span(NamedTuple):
    """Whole lines of a result, from one offset up to another."""

    blob: Blob
    start: int
    end: int

    @classmethod
    def whole(cls, blob: Blob) -> "Span":
        return cls(blob, 0, blob.size)

    def chunks(self) -> Iterator[bytes]:
        for start in range(self.start, self.end, CHUNK):
            yield self.blob.read(start, min(start + CHUNK, self.end))

    def lines(self) -> Iterator[str]:
        return _lines(self.chunks())

    def first_lines(self) -> list[str]:
        end = min(self.start + _SAMPLE_BYTES, self.end)
        sample = self.blob.read(self.start, end)
        lines = list(islice(_lines([sample]), _SAMPLE_LINES))
        return lines if end == self.end else lines[:-1]  # the last may be cut


def _lines(chunks: Iterable[bytes]) -> Iterator[str]:
    def by_chunk() -> Iterator[list[str]]:
        rest = ""
        for text in codecs.iterdecode(chunks, "utf-8-sig", "replace"):
            plain = without_colours(rest + text).replace("\ufeff", "")  # joined files repeat the byte order mark
            *lines, rest = io.StringIO(plain, newline="").readlines() or [""]
            yield lines
        yield [rest]

    return chain.from_iterable(by_chunk())


def _read_rows(lines: Iterable[str], delimiter: str, quoting: Quoting) -> Iterator[Row]:
    """Without empty rows and rules."""
    return filter(_is_filled, _parse(lines, delimiter, quoting))


def read_batches(lines: Iterable[str], delimiter: str, quoting: Quoting, skip: int) -> Iterator[list[Row]]:
    """The same after the first `skip`, with no step in Python for each row."""
    rows = _parse(lines, delimiter, quoting)
    for _ in range(skip):
        next(filter(_is_filled, rows), None)
    for batch in batched(rows):
        all_start_filled = all(map(str.strip, map(_first_cell, batch)))
        yield batch if all_start_filled else list(filter(_is_filled, batch))


def _parse(lines: Iterable[str], delimiter: str, quoting: Quoting) -> Iterator[Row]:
    if delimiter in BARS:
        lines = (line for line in lines if not RULE.fullmatch(line))
    # Strictly, or a quote that is left open would swallow the rows after it without a word.
    rows = csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True)
    return filter(None, rows)


def _is_filled(row: Row) -> bool:
    return bool("".join(row).strip())


def quoting_of(lines: list[str], delimiter: str) -> Quoting:
    """Spreadsheets quote a TSV's cells. Databases and shell tools do not, and there a quote is just a character."""
    if delimiter in ",;":
        return csv.QUOTE_MINIMAL
    try:
        list(islice(_read_rows(lines, delimiter, csv.QUOTE_MINIMAL), SAMPLE_ROWS))
    except csv.Error:
        return csv.QUOTE_NONE
    return csv.QUOTE_MINIMAL


def sample_rows(lines: list[str], delimiter: str) -> list[Row]:
    rows: list[Row] = []
    with contextlib.suppress(csv.Error):  # the sample may end inside a quoted cell
        rows += islice(_read_rows(lines, delimiter, quoting_of(lines, delimiter)), SAMPLE_ROWS)
    return rows


def filled_cells(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def described(rows: list[Row]) -> str:
    """For a note: the start of the first, and how many more there are."""
    text = " ".join(" ".join(rows[0]).split())
    more = f" and {len(rows) - 1} more" if len(rows) > 1 else ""
    return f"{text[:_QUOTED_CHARACTERS]!r}{more}"
