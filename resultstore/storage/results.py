"""Tool results, each in a file of its own beside an index."""

from contextlib import suppress
from functools import partial

import msgspec

from ..errors import CorruptData
from . import layout
from .backend import Backend
from .blob import Blob, Index, build_index, chunks_of
from .layout import INDEXES, RESULTS, Form, Missing, handles, seal, unseal
from .scratch import Scratch


class Results:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def handles(self) -> list[str]:
        return [name.partition(".")[0] for name in self._backend.names(RESULTS) if layout.RESULT_FILE.fullmatch(name)]

    def index(self, handle: str) -> Index | None:
        """None if it is missing or damaged."""
        key = f"{INDEXES}/{handle}"
        try:
            return msgspec.msgpack.decode(unseal(key, self._backend.read(key)), type=Index)
        except CorruptData:
            return None

    def indexed(self, handle: str) -> Blob | None:
        index = self.index(handle)
        return self._blob(handle, index) if index else None

    def unindexed(self, handle: str) -> Blob | None:
        """A result can do without its index, since the handle vouches for it."""
        for form in layout.EXTENSIONS:
            try:
                index = self._index_of_file(handle, form)
            except Missing:
                continue
            if handle not in handles(index.digest):
                raise layout.damaged(layout.result_key(handle, form))
            return self._blob(handle, index)
        return None

    def claim(self, handle: str, index: Index, source: bytes | Scratch) -> tuple[Blob, bool] | None:
        """Stores or repairs a result, and says whether it was new. None if other content holds the handle."""
        stored = self.index(handle)
        if stored is None:
            if not self._write_file(handle, index, source):
                return None
            stored = self._write_index(handle, index)  # last, so that a crash leaves none without its file
            if stored is None:
                return self._blob(handle, index), True
        if stored.digest != index.digest:
            return None
        return self._repaired(handle, stored, source), False

    def _write_index(self, handle: str, index: Index) -> Index | None:
        """Returns another worker's, if that was quicker. A damaged one is replaced."""
        key = f"{INDEXES}/{handle}"
        sealed = seal(key, msgspec.msgpack.encode(index))
        if self._backend.write(key, sealed):
            return None
        theirs = self.index(handle)
        if theirs is None:
            self._backend.write(key, sealed, replace=True)
        return theirs

    def _repaired(self, handle: str, index: Index, source: bytes | Scratch) -> Blob:
        blob = self._blob(handle, index)
        try:
            blob.check()
        except CorruptData:
            self._backend.write(layout.result_key(handle, index.form), source, replace=True)
        return blob

    def _write_file(self, handle: str, index: Index, source: bytes | Scratch) -> bool:
        """False if other content is there by right. A damaged file is replaced."""
        key = layout.result_key(handle, index.form)
        if self._backend.write(key, source):
            return True
        present = b""
        with suppress(CorruptData):
            present = self._index_of_file(handle, index.form).digest
        if present != index.digest:
            if handle in handles(present):
                return False
            self._backend.write(key, source, replace=True)
        return True

    def _index_of_file(self, handle: str, form: Form) -> Index:
        fetch = partial(self._backend.read, layout.result_key(handle, form))
        return build_index(chunks_of(fetch), form, b"")

    def _blob(self, handle: str, index: Index) -> Blob:
        key = layout.result_key(handle, index.form)
        return Blob(handle, index, key, partial(self._backend.read, key), self._backend.path(key))
