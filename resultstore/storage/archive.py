"""An archive is one file: the length of a table, the table, then the texts of its notes end to end."""

import hashlib
import threading
from collections.abc import Iterator, Sequence
from functools import partial

import msgspec
from msgspec.structs import replace

from ..errors import CorruptData
from ..history import Note
from .backend import Backend
from .blob import BLOCK, Blob, Fetch, Index, checksums_of
from .layout import ARCHIVE, ARCHIVES, archive_key, damaged, decode, encode

_LENGTH_BYTES = 4  # of the table's length, big-endian


class Entry(msgspec.Struct, array_like=True, gc=False):
    note: Note
    """Without its text and tool, which may hold surrogates."""
    tool: bytes
    offset: int
    """From the end of the table."""
    index: Index


def pack(
    notes: Sequence[Note], handles: Sequence[str], indexes: Sequence[Index], texts: Sequence[bytes]
) -> tuple[str, bytes]:
    """The archive's name and its bytes."""
    entries = []
    offset = 0
    for note, handle, index in zip(notes, handles, indexes, strict=True):
        bare_note = replace(note, text="", tool="", handle=handle)
        entries.append(Entry(bare_note, encode(note.tool), offset, index))
        offset += index.size
    table = msgspec.msgpack.encode(entries)
    return _name(table), b"".join([len(table).to_bytes(_LENGTH_BYTES), table, *texts])


def _name(table: bytes) -> str:
    """The table holds each text's hash, so this names the whole content, and is the table's checksum."""
    return "a-" + hashlib.sha256(table).hexdigest()[:32]


class Archive:
    def __init__(self, name: str, fetch: Fetch) -> None:
        self._key = archive_key(name)
        self._fetch = fetch
        head = fetch(0, BLOCK)
        self._texts_at = _LENGTH_BYTES + int.from_bytes(head[:_LENGTH_BYTES])
        if self._texts_at > BLOCK:
            head += fetch(BLOCK, self._texts_at)
        table = head[_LENGTH_BYTES : self._texts_at]
        if _name(table) != name:
            raise damaged(self._key)
        self.entries = msgspec.msgpack.decode(table, type=list[Entry])

    def notes(self) -> Iterator[Note]:
        for entry in self.entries:
            start = self._texts_at + entry.offset
            text = self._fetch(start, start + entry.index.size)
            if checksums_of(text) != entry.index.checksums:
                raise damaged(self._key)
            yield replace(entry.note, text=decode(text), tool=decode(entry.tool))

    def blob(self, entry: Entry) -> Blob:
        at = self._texts_at + entry.offset
        size = entry.index.size

        def fetch(start: int, end: int) -> bytes:
            return self._fetch(at + start, at + min(end, size)) if size else b""

        return Blob(entry.note.handle, entry.index, self._key, fetch)


class Catalog:
    """Which archive holds which handle. Each table is read once."""

    def __init__(self, backend: Backend) -> None:
        self.damaged: list[str] = []
        self._backend = backend
        self._lock = threading.Lock()
        self._archives: dict[str, Archive] = {}
        self._entries: dict[str, Entry] = {}
        self._holders: dict[str, Archive] = {}
        """Both by handle."""

    def refresh(self) -> None:
        with self._lock:
            names = set(self._backend.names(ARCHIVES))
            if not self._archives.keys() <= names:  # the session was removed meanwhile
                self._archives, self._entries, self._holders = {}, {}, {}
            unreadable = []
            for name in sorted(filter(ARCHIVE.fullmatch, names - self._archives.keys())):
                try:
                    archive = self._open(name)
                except CorruptData:
                    unreadable.append(name)
                else:
                    entries = {entry.note.handle: entry for entry in archive.entries}
                    self._entries |= entries
                    self._holders |= dict.fromkeys(entries, archive)
                    self._archives[name] = archive
            self.damaged = unreadable

    def archive(self, name: str) -> Archive:
        """After `refresh`. It says what is wrong with one that could not be read."""
        return self._archives.get(name) or self._open(name)

    def blob(self, handle: str) -> Blob | None:
        if handle not in self._entries:
            self.refresh()
        with self._lock:
            entry = self._entries.get(handle)
            return self._holders[handle].blob(entry) if entry else None

    def digest(self, handle: str) -> bytes | None:
        entry = self._entries.get(handle)
        return entry.index.digest if entry else None

    def _open(self, name: str) -> Archive:
        return Archive(name, partial(self._backend.read, archive_key(name)))
