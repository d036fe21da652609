"""One stored original, read in checksummed blocks."""

import copy
import hashlib
import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator

import msgspec
from xxhash import xxh3_64_intdigest

from .layout import Form, damaged, decode

BLOCK = 64 * 1024  # what one checksum covers, and so the least that a read fetches. Part of the format.
CHUNK = 16 * BLOCK  # what a scan holds in memory at a time

Fetch = Callable[[int, int], bytes]


class Index(msgspec.Struct, array_like=True, gc=False):
    digest: bytes
    form: Form
    label: bytes
    size: int
    lines: int
    checksums: tuple[int, ...]
    """One for each block. Empty content has one empty block. The garbage collector would walk a list, but no tuple."""
    newlines: tuple[int, ...]
    """How many there are up to the end of each block."""


def build_index(chunks: Iterable[bytes], form: Form, label: bytes) -> Index:
    """Every chunk but the last must be a whole number of blocks."""
    # No text starts with this byte, so bytes never share a handle with the text that they spell.
    digest = hashlib.sha256(b"\xff" if form == "bytes" else b"")
    checksums = []
    newlines = []
    size = count = 0
    block = b""
    for chunk in chunks:
        digest.update(chunk)
        size += len(chunk)
        for start in range(0, len(chunk), BLOCK):
            block = chunk[start : start + BLOCK]
            count += len(block) - len(block.replace(b"\n", b""))  # twice as fast as count()
            checksums.append(xxh3_64_intdigest(block))
            newlines.append(count)
    has_open_line = bool(block) and not block.endswith(b"\n")
    lines = count + has_open_line
    sums = tuple(checksums) or checksums_of(b"")
    return Index(digest.digest(), form, label, size, lines, sums, tuple(newlines) or (0,))


def checksums_of(data: bytes) -> tuple[int, ...]:
    if len(data) <= BLOCK:
        return (xxh3_64_intdigest(data),)
    view = memoryview(data)
    return tuple(xxh3_64_intdigest(view[at : at + BLOCK]) for at in range(0, len(data), BLOCK))


def chunks_of(fetch: Fetch) -> Iterator[bytes]:
    start = 0
    while chunk := fetch(start, start + CHUNK):
        yield chunk
        start += CHUNK


class Blob:
    """A tool result in its own file, or a note inside an archive. What it returns has passed its checksum."""

    def __init__(self, handle: str, index: Index, key: str, fetch: Fetch, path: str | None = None) -> None:
        self.handle = handle
        self.size = index.size
        self.lines = index.lines
        self.form: Form = index.form
        self.label = decode(index.label)
        self.path = path
        self._index = index
        self._key = key
        self._fetch = fetch
        self._last_block = (-1, b"")
        self._source: Fetch | None = None

    def with_source(self, source: Fetch) -> "Blob":
        """For its writer, who still has the bytes: on an object store, each small read would be a round trip."""
        local = copy.copy(self)
        local._source = source
        return local

    def read(self, start: int = 0, end: int | None = None) -> bytes:
        """The bytes that `[start:end]` would give."""
        start, end, _ = slice(start, end).indices(self.size)
        if start >= end and self.size:
            return b""
        if self._source:
            return self._source(start, end)
        first = start // BLOCK
        stop = max(math.ceil(end / BLOCK), 1)
        # One byte past the end shows a file that has grown.
        fetch_end = stop * BLOCK if stop * BLOCK < self.size else self.size + 1
        data = self._fetch(first * BLOCK, fetch_end)
        if checksums_of(data) != self._index.checksums[first:stop]:
            raise damaged(self._key)
        return data[start - first * BLOCK : end - first * BLOCK]

    def chunks(self, start: int = 0) -> Iterator[bytes]:
        while start < self.size:
            end = start - start % BLOCK + CHUNK
            yield self.read(start, end)
            start = end

    def check(self) -> None:
        """Raises `CorruptData` unless all of it is intact."""
        for start in range(0, self.size or 1, CHUNK):
            self.read(start, start + CHUNK)

    def line_offset(self, line: int) -> int:
        """Where a line starts, counting from 1; the size if there is no such line."""
        if line <= 1:
            return 0
        if line > self.lines:
            return self.size
        number = bisect_left(self._index.newlines, line - 1)
        block, before = self._block(number)
        from_the_line_on = block.split(b"\n", line - 1 - before)[-1]
        return number * BLOCK + len(block) - len(from_the_line_on)

    def line_at(self, offset: int) -> int:
        """One more than the number of newlines before an offset."""
        if offset <= 0:
            return 1
        if offset >= self.size:
            return self._index.newlines[-1] + 1
        block, before = self._block(offset // BLOCK)
        return before + block.count(b"\n", 0, offset % BLOCK) + 1

    def _block(self, number: int) -> tuple[bytes, int]:
        """A block and the newlines before it. Look-ups come in clusters, so the last block is kept."""
        kept_number, block = self._last_block
        if kept_number != number:
            block = self.read(number * BLOCK, (number + 1) * BLOCK)
            self._last_block = number, block
        newlines_before = self._index.newlines[number - 1] if number else 0
        return block, newlines_before
