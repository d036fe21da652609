"""Delimited text as rows of cells."""

import codecs
import contextlib
import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Literal, NamedTuple

from ..storage import Blob
from ..storage.blob import CHUNK
from .table import Row

SAMPLE_ROWS = 60  # enough to outvote a few titles and remarks
RULE = re.compile(r"(?=.*(?:[-=]{3}|:-|-:|\|-+\|))[\s:+=|-]+")

_SAMPLE_BYTES = 64 * 1024  # one block of the store
_SAMPLE_LINES = 4 * SAMPLE_ROWS  # some are blank, rules or part of a cell

Quoting = Literal[0, 3]  # csv.QUOTE_MINIMAL and csv.QUOTE_NONE


class Span(NamedTuple):
    """Whole lines of a result, from one offset up to another."""

    blob: Blob
    start: int
    end: int

    @classmethod
    def whole(cls, blob: Blob) -> "Span":
        return cls(blob, 0, blob.size)

    def lines(self) -> Iterator[str]:
        starts = range(self.start, self.end, CHUNK)
        return _lines(self.blob.read(start, min(start + CHUNK, self.end)) for start in starts)

    def first_lines(self) -> list[str]:
        end = min(self.start + _SAMPLE_BYTES, self.end)
        lines = list(islice(_lines([self.blob.read(self.start, end)]), _SAMPLE_LINES))
        return lines if end == self.end else lines[:-1]  # the last may be cut


def _lines(chunks: Iterable[bytes]) -> Iterator[str]:
    def by_chunk() -> Iterator[list[str]]:
        rest = ""
        for text in codecs.iterdecode(chunks, "utf-8-sig", "replace"):
            *lines, rest = io.StringIO(rest + text, newline="").readlines()
            yield lines
        yield [rest]

    return chain.from_iterable(by_chunk())


def read_rows(lines: Iterable[str], delimiter: str, quoting: Quoting) -> Iterator[Row]:
    """Without empty rows and rules."""
    if delimiter == "|":
        lines = (line for line in lines if not RULE.fullmatch(line))
    # Strictly, or a quote that is left open would swallow the rows after it without a word.
    rows = csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True)
    return (row for row in rows if row and (row[0].strip() or "".join(row).strip()))


def quoting_of(lines: list[str], delimiter: str) -> Quoting:
    """Spreadsheets quote a TSV's cells. Databases and shell tools do not, and there a quote is just a character."""
    if delimiter in ",;":
        return csv.QUOTE_MINIMAL
    try:
        list(islice(read_rows(lines, delimiter, csv.QUOTE_MINIMAL), SAMPLE_ROWS))
    except csv.Error:
        return csv.QUOTE_NONE
    return csv.QUOTE_MINIMAL


def sample_rows(lines: list[str], delimiter: str) -> list[Row]:
    rows: list[Row] = []
    with contextlib.suppress(csv.Error):  # the sample may end inside a quoted cell
        rows += islice(read_rows(lines, delimiter, quoting_of(lines, delimiter)), SAMPLE_ROWS)
    return rows


def filled_cells(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def described(rows: list[Row]) -> str:
    """For a note: the start of the first, and how many more there are."""
    text = " ".join(" ".join(rows[0]).split())
    more = f" and {len(rows) - 1} more" if len(rows) > 1 else ""
    return f"{text[:60]!r}{more}"
