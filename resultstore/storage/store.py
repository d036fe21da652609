"""One session's results, archives and records, over any backend."""

import json
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import NamedTuple, Self

from ..errors import CorruptData, InvalidInput, UnknownHandle
from ..history import Note
from ..loops import meanwhile
from . import layout
from .archive import Archive, Catalog, pack
from .backend import Backend
from .blob import CHUNK, Blob, Index, build_index, chunks_of
from .disk import disk_errors
from .folder import Folder
from .layout import (
    ARCHIVES,
    MARKER,
    RECORDS,
    STATE,
    Form,
    encode,
    handles,
    seal,
    unseal,
)
from .results import Results
from .roots import Root, connect, resolve
from .scratch import Scratch

_TOUCH_SECONDS = 1  # `gc` needs no finer time, and a burst of requests need not pay for one
_NO_HANDLE_LEFT = "every handle for this content is taken"


class Spool:
    """A stream of unknown length. Append to `path`, close it, then call `finish`. The file lasts until the exit."""

    def __init__(self, scratch: Scratch, publish: Callable[[Index, Scratch], tuple[Blob, bool]]) -> None:
        self.path = scratch.path
        self._scratch = scratch
        self._publish = publish

    def read(self, start: int, end: int) -> bytes:
        with disk_errors(self.path):
            return self._scratch.read(start, end)

    def finish(self, form: Form, label: str) -> Blob:
        with disk_errors(self.path):
            index = build_index(chunks_of(self.read), form, encode(label))
            self._scratch.sync()
            return self._publish(index, self._scratch)[0]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._scratch.discard()


class _Listed(NamedTuple):
    """The folder of records, as it was last listed. Most requests find it unchanged."""

    files: list[str]
    version: int
    records: list[str]

    @classmethod
    def of(cls, files: list[str]) -> "_Listed":
        records = [name.removesuffix(".record") for name in files if layout.RECORD_FILE.fullmatch(name)]
        return cls(files, layout.version_in(files), sorted(records))


class Store:
    """Files, but for the state, are created once and never edited, so workers can share a session without talking."""

    def __init__(self, root: Root, session_id: str) -> None:
        if not isinstance(session_id, str):
            raise InvalidInput(f"a session id must be a string, not {type(session_id).__name__}")
        self.root = resolve(root)
        self.session_id = session_id
        self._backend = connect(self.root, layout.folder_name(session_id))
        self._version: int | None = None
        """As the last listing showed it: 0 if there was no marker, None before any listing."""
        self._id_line = json.dumps(session_id).encode() + b"\n"
        self._next_touch = 0.0
        self._listed = _Listed([], 0, [])

    @cached_property
    def _results(self) -> Results:
        return Results(self._backend)

    @cached_property
    def _catalog(self) -> Catalog:
        return Catalog(self._backend)

    # Results

    def put(self, data: bytes, form: Form, label: str) -> tuple[Blob, bool]:
        """Stores a result, or repairs it. The flag says that it was new; if not, it keeps its first form and label."""
        make_index = partial(build_index, [data], form, encode(label))
        if not self._is_large_and_new(data):
            return self._publish(make_index(), data)
        # Hashing takes about as long as writing, and a session's first write syncs its folders. So all go at once.
        with (
            self._backend.scratch() as scratch,
            disk_errors(self.root),
            meanwhile(make_index) as index,
            meanwhile(self._begin_write) as begun,
        ):
            scratch.sync(data)
            begun()
            return self._publish(index(), scratch)

    def _is_large_and_new(self, data: bytes) -> bool:
        """Surely new, that is, as only a folder can tell before the hash is known."""
        backend = self._backend
        return len(data) > CHUNK and isinstance(backend, Folder) and not backend.has_result_of(len(data))

    def spool(self) -> Spool:
        return Spool(self._backend.scratch(), self._publish)

    def open(self, handle: str) -> Blob:
        if not isinstance(handle, str) or not layout.HANDLE.fullmatch(handle):
            raise UnknownHandle("that is not a handle: a handle is r_ and 8 or more letters and digits")
        self._check_version()
        blob = self._results.indexed(handle) or self._catalog.blob(handle) or self._results.unindexed(handle)
        if blob:
            return blob
        damaged = self._catalog.damaged
        if damaged:
            raise CorruptData(f"{handle} was not found, but may be in the damaged archive {damaged[0]}")
        raise UnknownHandle(f"this session holds nothing under {handle}")

    def _publish(self, index: Index, source: bytes | Scratch) -> tuple[Blob, bool]:
        self._begin_write()
        with self._backend.giving_handles(alone=False):  # among results, the first file under a name wins
            self._catalog.refresh()
            for handle in handles(index.digest):
                if self._catalog.digest(handle) not in (None, index.digest):  # an archived note holds it
                    continue
                stored = self._results.claim(handle, index, source)
                if stored:
                    return stored
        raise CorruptData(_NO_HANDLE_LEFT)

    # Archives

    def archive(self, notes: Sequence[Note]) -> str:
        """Stores the notes as one file, or repairs it, and fills in their handles. Returns its name."""
        texts = [encode(note.text) for note in notes]
        indexes = [build_index([text], "text", _label(note)) for note, text in zip(notes, texts, strict=True)]
        self._begin_write()
        with self._backend.giving_handles(alone=True):  # an archive's name does not show which handles it takes
            chosen = self._free_handles([index.digest for index in indexes])
            name, data = pack(notes, chosen, indexes, texts)
            self._write_or_repair(layout.archive_key(name), data)
        for note, handle in zip(notes, chosen, strict=True):
            note.handle = handle
        return name

    def _free_handles(self, digests: Sequence[bytes]) -> list[str]:
        """For each content, the first of its handles that no other content holds."""
        self._catalog.refresh()
        results = set(self._results.handles())
        taken: dict[str, bytes] = {}

        def owner(handle: str) -> bytes | None:
            result = self._results.index(handle) if handle in results else None
            return result.digest if result else self._catalog.digest(handle)

        def take(digest: bytes) -> str:
            for handle in handles(digest):
                if handle not in taken:
                    taken[handle] = owner(handle) or digest
                if taken[handle] == digest:
                    return handle
            raise CorruptData(_NO_HANDLE_LEFT)

        return [take(digest) for digest in digests]

    def read_archive(self, name: str) -> list[Note]:
        return list(self._whole_archive(name).notes())

    def archive_starts(self, names: Sequence[str]) -> list[int]:
        """The position of each one's first note. It reads only their tables, which the next write needs too."""
        self._check_version()
        self._catalog.refresh()
        return [self._catalog.archive(name).entries[0].note.position for name in names]

    def _whole_archive(self, name: str) -> Archive:
        key = layout.archive_key(name)
        self._check_version()
        data = self._backend.read(key)
        return Archive(name, lambda start, end: data[start:end])

    # Both

    def sources(self) -> list[str]:
        self._check_version()
        archives = filter(layout.ARCHIVE.fullmatch, self._backend.names(ARCHIVES))
        return sorted({*self._results.handles(), *archives})

    def blobs(self, source: str) -> list[Blob]:
        if layout.HANDLE.fullmatch(source):
            return [self.open(source)]
        archive = self._whole_archive(source)
        return [archive.blob(entry) for entry in archive.entries]

    # Records

    def record_names(self) -> list[str]:
        """In sorted order. The same listing shows whether the session exists, and in which format."""
        files = self._backend.names(RECORDS)
        listed = self._listed
        if files != listed.files:
            listed = self._listed = _Listed.of(files)
        self._version = listed.version
        layout.require_known(listed.version)
        return list(listed.records)

    def read_record(self, name: str) -> bytes:
        self._check_version()
        key = layout.record_key(name)
        return unseal(key, self._backend.read(key))

    def create_record(self, name: str, data: bytes) -> bool:
        """False if the name is taken: read the record that won."""
        key = layout.record_key(name)
        self._begin_write()
        return self._backend.write(key, seal(key, data))

    # State

    def read_state(self) -> bytes:
        """Empty if there is none. On an object store it is as fresh as the last listing of the records."""
        self._require_known_version()
        sealed = self._backend.read_state()
        return unpack_state(sealed)[1] if sealed else b""

    def update_state(self, change: Callable[[bytes], bytes]) -> None:
        """Replaces the state by `change(state)`, which may be called more than once. A damaged one counts as empty."""

        def change_sealed(sealed: bytes) -> bytes:
            try:
                old = unpack_state(sealed)[1]
            except CorruptData:
                old = b""
            return seal(STATE, self._id_line + change(old))

        self._require_known_version()
        self._backend.update_state(change_sealed)

    # The session

    def touch(self) -> None:
        """Marks the session as in use, if it exists. Cheap, and never raises."""
        now = time.monotonic()
        if now >= self._next_touch:
            self._next_touch = now + _TOUCH_SECONDS
            self._backend.touch()

    def delete(self) -> None:
        self.record_names()
        with self._backend.exclusive():
            remove_session(self._backend)
        self._catalog = Catalog(self._backend)

    def _check_version(self) -> None:
        if self._version != layout.VERSION:
            self.record_names()

    def _require_known_version(self) -> None:
        """Unlike `_check_version`, it does not list a session again that has no marker."""
        if self._version is None:
            self.record_names()
        layout.require_known(self._version or 0)

    def _begin_write(self) -> None:
        """Looks every time, since the session may have been removed meanwhile."""
        self._backend.touch()
        self.record_names()
        if not self._version:
            self._backend.write(MARKER, seal(MARKER, encode(self.session_id)))
            self._version = layout.VERSION

    def _write_or_repair(self, key: str, data: bytes) -> None:
        with suppress(CorruptData):
            if self._backend.write(key, data) or self._backend.read(key) == data:
                return
        self._backend.write(key, data, replace=True)


def unpack_state(sealed: bytes) -> tuple[bytes, bytes]:
    """Its first line, and the state. That line is the session's id in JSON, since there may be no marker yet."""
    session_id, _, state = unseal(STATE, sealed).partition(b"\n")
    return session_id, state


def remove_session(backend: Backend) -> None:
    """Records go first, as they point at the rest, and the marker last, so an interrupted removal can be redone."""
    keys = {file.key for file in backend.files() if layout.OURS.fullmatch(file.key)}
    records = {key for key in keys if key.startswith(RECORDS)}
    if keys:
        for batch in (records - {MARKER}, keys - records, {MARKER}):
            backend.delete(sorted(batch))


def _label(note: Note) -> bytes:
    return encode(f"{note.kind} {note.tool}" if note.tool else note.kind)
