"""A generator's output on its way to the store, in bounded memory."""

import contextlib
import threading
from collections.abc import AsyncGenerator, Iterable, Iterator
from typing import BinaryIO

from ..errors import InvalidInput, LimitExceeded, StorageError
from ..storage import Blob, Spool, Store, decode, encode
from .redaction import Redactor
from .values import NOT_JSON, to_json

BATCH_BYTES = 2**20  # few enough writes and calls of `redact`, in little memory
_CHUNKS_BETWEEN_PAUSES = 1000  # about a millisecond


def require_storable(size: int, most: int) -> None:
    if size > most:
        raise LimitExceeded(f"a result is larger than Policy.max_stored_bytes ({most:,} bytes)")


class Stream:
    """Holds a short stream in memory and spools a long one. If the disk fails, the rest stays in memory."""

    def __init__(self, store: Store, redactor: Redactor | None, *, limit: int, most: int) -> None:
        self.size = 0
        self.spilled = False
        self._failure: Exception | None = None
        self._store = store
        self._redactor = redactor
        self._most = most
        self._spill_at = max(limit, BATCH_BYTES)
        self._pending = bytearray()
        self._unwritten: list[bytes] = []
        self._written = 0
        self._has_text = self._has_bytes = self._closed = False
        self._spool: Spool | None = None
        self._file: BinaryIO | None = None
        self._cleanup = contextlib.ExitStack()
        self._lock = threading.Lock()  # after a cancel, close() can meet a step that still runs in its thread

    def drain(self, chunks: Iterable[object]) -> None:
        for chunk in chunks:
            if self._add(chunk):
                self._write(self._next_batch())

    async def adrain(self, chunks: AsyncGenerator[object, None]) -> None:
        import asyncio

        count = 0
        async for chunk in chunks:
            count += 1
            if self._add(chunk):
                await self._awrite(await asyncio.to_thread(self._next_batch))
            elif count % _CHUNKS_BETWEEN_PAUSES == 0:  # a generator that never awaits would hold the loop
                await asyncio.sleep(0)

    def finish(self, tool: str) -> Blob:
        """Stores the stream, to be read before `close`. After StorageError or OSError, `whole` still has it all."""
        self._write(self._next_batch(last=True))
        with self._lock:
            if self._failure or self._closed or not (self._spool and self._file):
                raise self._failure or StorageError("the stream was cancelled")
            self._file.close()
            blob = self._spool.finish("bytes" if self._has_bytes else "text", tool)
            return blob.with_source(self._spool.read)

    def whole(self) -> str | bytes:
        written = self._spool.read(0, self._written) if self._spool else b""
        data = b"".join([written, *self._unwritten, self._pending])
        if self._has_text or not self._has_bytes:
            with contextlib.suppress(UnicodeDecodeError):  # text mixed with binary chunks stays bytes
                return decode(data)
        return data

    def close(self) -> None:
        with self._lock, contextlib.suppress(OSError):  # a failed write fails again when its file is closed
            self._closed = True
            self._cleanup.close()

    async def __aenter__(self) -> None:
        pass

    async def __aexit__(self, failed: object, *_: object) -> None:
        import asyncio

        if self.spilled or failed:  # shielded, since a second cancel must not leave the file behind
            await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, self.close))

    def _add(self, chunk: object) -> bool:
        """True when a batch is due."""
        if isinstance(chunk, bytes | bytearray | memoryview):
            self._has_bytes = True
            data = bytes(chunk)
        else:
            self._has_text = True
            data = encode(chunk if isinstance(chunk, str) else _json_line(chunk))
        self.size += len(data)
        require_storable(self.size, self._most)
        self._pending += data
        if len(self._pending) <= self._spill_at:
            return False
        self.spilled = True
        return True

    def _next_batch(self, *, last: bool = False) -> bytes:
        with self._lock:
            batch, end = self._redacted(bytes(self._pending), last)
            del self._pending[:end]
            self._spill_at = 2 * len(self._pending) + BATCH_BYTES  # doubling keeps a vain search for a cut linear
            if not (self._file or self._failure or self._closed):
                try:
                    self._spool = self._cleanup.enter_context(self._store.spool())
                    self._file = self._cleanup.enter_context(open(self._spool.path, "ab"))  # noqa: SIM115
                except (StorageError, OSError) as error:
                    self._failure = error
            return batch

    def _redacted(self, data: bytes, last: bool) -> tuple[bytes, int]:
        """What can be written now, and how many bytes of `data` it stands for."""
        if not self._redactor:
            return data, len(data)
        if last:
            return self._redactor.whole(data), len(data)
        return self._redactor.start(data)

    def _write(self, batch: bytes) -> None:
        with self._writing(batch) as file:
            if file:
                file.write(batch)
                file.flush()

    async def _awrite(self, batch: bytes) -> None:
        import asyncio

        from aiofiles.threadpool import wrap

        with self._writing(batch) as file:
            if file:
                writer = wrap(file, loop=asyncio.get_running_loop())
                await writer.write(batch)
                await writer.flush()

    @contextlib.contextmanager
    def _writing(self, batch: bytes) -> Iterator[BinaryIO | None]:
        """Gives the file to write to, if it still works, and keeps a batch that did not reach it."""
        try:
            yield None if self._failure else self._file
        except OSError as error:
            self._failure = error
        if self._failure:
            self._unwritten.append(batch)
        else:
            self._written += len(batch)


def _json_line(chunk: object) -> str:
    try:
        return to_json(chunk) + "\n"
    except RecursionError:
        raise LimitExceeded("a tool yielded a value that is nested too deeply") from None
    except NOT_JSON:
        raise InvalidInput(f"a tool must yield text, bytes or JSON values, not a {type(chunk).__name__}") from None
