"""Redacts and stores a result, writes its stub and reports it. If the store fails, the result stays inline."""

import contextlib
import sys
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from .. import traces
from ..errors import StorageError, UnknownHandle
from ..events import Events
from ..loops import meanwhile
from ..policy import Policy
from ..storage import Blob, Form, Store, encode
from ..storage.blob import Fetch
from .redaction import Redactor
from .streams import Stream, require_storable
from .stubs import SHORTEST_STUB, stub_handle, write_stub
from .values import is_json

if TYPE_CHECKING:
    from .previews.failures import Suspect

UNLIMITED = sys.maxsize

_WORTH_A_THREAD = 2**20  # bytes, whose search takes about a millisecond
_SLICE = 2**20  # characters that are encoded at once
_ASCII_SLICE = 2**24


class Keeper:
    def __init__(self, store: Store, policy: Policy, events: Events, redactor: Redactor | None) -> None:
        self._store = store
        self._policy = policy
        self._events = events
        self._redactor = redactor

    def original(self, text: str) -> Blob | None:
        """What the text stands for, if it is a stub of this session's."""
        handle = stub_handle(text)
        if handle:
            with contextlib.suppress(UnknownHandle, StorageError):
                return self._store.open(handle)
        return None

    def keep_text(self, text: str, tool: str, room: int) -> str | None:
        """None if it cannot be shortened or stored. A stub is not stored again, but written shorter."""
        original = self.original(text)
        if original:
            size = byte_size(text)
            return self._replacement(original, size, room) if size > room else None
        require_storable(len(text), self._policy.max_stored_bytes)
        return self.keep(b"".join(_encoded(text)), "text", tool, room)

    def keep(self, data: bytes | bytearray, form: Form, tool: str, room: int) -> str | None:
        """The stub, of at most `room` bytes if that can be. None if it would be no shorter, or the store fails."""
        require_storable(len(data), self._policy.max_stored_bytes)
        if len(data) <= SHORTEST_STUB:
            return None
        started = time.time()
        data = bytes(data)
        clean = self._redactor.whole(data) if self._redactor else data
        if form == "json" and clean != data and not is_json(clean):  # redaction took a quote or a bracket
            form = "text"
        try:
            blob, suspects = self._put(clean, form, tool)
        except StorageError as error:
            self._report_failure(tool, error)
            return None
        blob = blob.with_source(_fetch_from(clean))
        replacement = self._replacement(blob, len(data), room, suspects)
        if replacement:
            self._report(tool, blob)
            traces.offload(self._events.session_id, started, tool, blob, replacement)
        return replacement

    def open_stream(self, limit: int) -> Stream:
        return Stream(self._store, self._redactor, limit=limit, most=self._policy.max_stored_bytes)

    def keep_stream(self, stream: Stream, tool: str, room: int) -> str | bytes:
        """Its stub, or all of it."""
        started = time.time()
        blob = self._store_stream(stream, tool)
        if not blob:
            return stream.whole()
        stub = write_stub(blob, self._policy.preview_bytes, room)
        traces.offload(self._events.session_id, started, tool, blob, stub)
        return stub

    def salvage(self, stream: Stream, tool: str, error: Exception) -> None:
        """Keeps what a generator gave before it raised."""
        if not 0 < stream.size <= self._policy.max_stored_bytes:
            return
        with contextlib.suppress(Exception):  # a failure here, as of `redact`, must not hide the tool's own
            blob = self._store_stream(stream, tool)
            if blob:
                error.add_note(f'The output so far is stored: read_result(handle="{blob.handle}")')
            else:
                vars(error)["partial_output"] = stream.whole()
                error.add_note("The output so far could not be stored. It is this error's partial_output.")

    def _store_stream(self, stream: Stream, tool: str) -> Blob | None:
        try:
            blob = stream.finish(tool)
        except (StorageError, OSError) as error:
            self._report_failure(tool, error)
            return None
        self._report(tool, blob)
        return blob

    def _put(self, data: bytes, form: Form, tool: str) -> tuple[Blob, "list[Suspect] | None"]:
        """A large text is searched for its preview while the disk syncs."""
        is_a_document = data.startswith((b"{", b"[{", b"<"))  # whose preview needs no search
        if form != "text" or len(data) < _WORTH_A_THREAD or is_a_document:
            blob, _ = self._store.put(data, form, tool)
            return blob, None
        from .previews.failures import find_suspects

        with meanwhile(lambda: find_suspects(_fetch_from(data), len(data))) as suspects:
            blob, _ = self._store.put(data, form, tool)
            return blob, suspects()

    def _replacement(self, blob: Blob, size: int, room: int, suspects: "list[Suspect] | None" = None) -> str | None:
        text = write_stub(blob, self._policy.preview_bytes, min(room, size - 1), suspects)
        return text if byte_size(text) < size else None

    def _report(self, tool: str, blob: Blob) -> None:
        message = f"offloaded {blob.size:,} bytes from {tool or 'a tool'} as {blob.handle}"
        self._events.info("offloaded", message, tool=tool, handle=blob.handle, bytes=blob.size)

    def _report_failure(self, tool: str, error: Exception) -> None:
        self._events.warn("store_failed", f"a result of {tool or 'a tool'} stays inline: {error}", tool=tool)


def _fetch_from(data: bytes) -> Fetch:
    return lambda start, end: data[start:end]


def byte_size(text: str) -> int:
    return len(text) if text.isascii() else sum(map(len, _encoded(text)))


def _encoded(text: str) -> Iterator[bytes]:
    """In slices, between which other threads can run. ASCII is only copied, which is far quicker."""
    step = _ASCII_SLICE if text.isascii() else _SLICE
    return (encode(text[start : start + step]) for start in range(0, len(text), step))
