"""The backend for object stores. Importing it needs obstore."""

import functools
import os
import random
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple

import obstore
from obstore.exceptions import AlreadyExistsError, BaseError, GenericError, PreconditionError
from obstore.store import ObjectStore, from_url

from ..errors import StorageError
from .backend import File
from .disk import disk_errors
from .layout import MARKER, RECORDS, STATE, Missing
from .scratch import Scratch

PART_BYTES = 5 * 2**20  # the smallest part that S3 takes
TOUCH_SECONDS = 300  # well within the hour for which `gc` spares a session
STATE_ATTEMPTS = 12  # each one lost is won by another worker, and the waits between them add up to a second or two
STATE_WAIT_SECONDS = 0.05


def _settings_prefix(url: str) -> str:
    """How the environment variables for this kind of store begin."""
    return {"s3": "AWS", "gs": "GOOGLE", "az": "AZURE"}[url[:2]]


@functools.cache
def _first_user() -> int:
    """The process that first used an object store. A forked child inherits the answer."""
    return os.getpid()


@functools.lru_cache(maxsize=16)
def _connect(url: str, _settings: object) -> ObjectStore:
    """Sessions share a client and its connections for as long as the settings stay the same."""
    options: Any = {"connect_timeout": "2s", "read_timeout": "10s", "timeout": "5m"}
    # Once it is given any client option, obstore no longer looks for these in the environment.
    for option in (*options, "allow_http", "proxy_url"):
        value = os.environ.get(f"{_settings_prefix(url)}_{option.upper()}")
        if value:
            options[option] = value
    return from_url(url, client_options=options, retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=3)})


def _put(client: ObjectStore, path: str, body: bytes | Path, mode: "obstore.PutMode", retries: int = 5) -> Any:
    """A server that refuses a write may reset the connection under the next. obstore repeats no conditional one.

    Here that is safe: a writer that meets its own first attempt goes on as after any lost race.
    """
    try:
        return obstore.put(client, path, body, mode=mode, chunk_size=PART_BYTES, max_concurrency=2)
    except GenericError as error:
        if not retries or mode == "overwrite" or "kind: Interrupted" not in str(error):
            raise
        return _put(client, path, body, mode, retries - 1)


def _exists(client: ObjectStore, path: str) -> bool:
    try:
        obstore.head(client, path)
    except FileNotFoundError:
        return False
    return True


def _version_of(meta: Any) -> Any:
    """The condition for a write that holds only if the object is unchanged."""
    return {key: meta[key] for key in ("e_tag", "version") if meta.get(key)}


class _State(NamedTuple):
    data: bytes = b""
    version: Any = None

    @property
    def tag(self) -> str | None:
        return self.version.get("e_tag") if self.version else None


class Bucket:
    def __init__(self, root: str, name: str) -> None:
        self._root = root
        self._top = f"{name}/" if name else ""
        prefix = _settings_prefix(root)
        self._settings = frozenset(item for item in os.environ.items() if item[0].startswith(prefix))
        self._in_use = False
        self._marked_at: float | None = None
        self._state = _State()
        self._state_is_current = False
        """The last listing showed the state that we hold."""
        self._updating = threading.Lock()  # so that a session's own threads do not lose races to each other

    def path(self, key: str) -> None:
        return None

    def write(self, key: str, source: bytes | Scratch, *, replace: bool = False) -> bool:
        body = source if isinstance(source, bytes) else Path(source.path)
        path = self._top + key
        with self._client() as client:
            size = len(body) if isinstance(body, bytes) else body.stat().st_size
            # An upload in parts cannot be conditional. That is safe for all but records: the rest is named by content.
            goes_in_parts = size > PART_BYTES and not key.startswith(RECORDS)
            if goes_in_parts and not replace and _exists(client, path):
                return False
            try:
                _put(client, path, body, "overwrite" if replace or goes_in_parts else "create")
            except AlreadyExistsError:
                return False
        return True

    def read(self, key: str, start: int = 0, end: int | None = None) -> bytes:
        with self._client() as client:
            try:
                if end is None:
                    return bytes(obstore.get(client, self._top + key).bytes())[start:]
                return bytes(obstore.get_range(client, self._top + key, start=start, end=end))
            except FileNotFoundError:
                raise Missing(f"the stored file {key} is missing") from None
            except GenericError as error:
                if "416 Range Not Satisfiable" in str(error):
                    return b""
                raise

    def read_state(self) -> bytes:
        if not self._state_is_current:
            self._fetch_state()
        return self._state.data

    def update_state(self, change: Callable[[bytes], bytes]) -> None:
        with self._updating:
            for attempt in range(STATE_ATTEMPTS):
                known = self._state
                data = change(known.data)
                with self._client() as client, suppress(AlreadyExistsError, PreconditionError, FileNotFoundError):
                    written = _put(client, self._top + STATE, data, known.version or "create")
                    self._state = _State(data, _version_of(written))
                    return
                time.sleep(random.uniform(0, attempt * STATE_WAIT_SECONDS))
                self._fetch_state()
        raise StorageError(f"cannot use {self._root}: other workers keep changing the session's state")

    def names(self, folder: str) -> list[str]:
        with self._client() as client:
            listing = obstore.list_with_delimiter(client, self._top + folder)
        objects = {item["path"]: item for item in listing["objects"]}
        if folder == RECORDS:
            self._note_listed(objects.get(self._top + MARKER), objects.get(self._top + STATE))
        return [path.rpartition("/")[2] for path in [*objects, *listing["common_prefixes"]]]

    def files(self) -> list[File]:
        with self._client() as client:
            items = obstore.list(client, self._top).collect()
        return [File(it["path"].removeprefix(self._top), it["size"], it["last_modified"].timestamp()) for it in items]

    def delete(self, keys: list[str]) -> None:
        paths = [self._top + key for key in keys]
        if not paths:
            return
        with self._client() as client:
            try:
                obstore.delete(client, paths)
            except FileNotFoundError:  # unlike S3, GCS and Azure refuse a missing key, and the rest may be left
                for path in paths:
                    with suppress(FileNotFoundError):
                        obstore.delete(client, path)

    def scratch(self) -> Scratch:
        with disk_errors("the temporary folder"):
            return Scratch(tempfile.mkdtemp(prefix="resultstore-"))

    def touch(self) -> None:
        """Goes by the marker's age in the last listing, so that all workers together renew it rarely."""
        self._in_use = True
        marked_at = self._marked_at
        if marked_at is not None and time.time() - marked_at > TOUCH_SECONDS:
            self._marked_at = None
            with suppress(RuntimeError):  # no thread can be started
                threading.Thread(target=self._renew_marker, name="resultstore-touch").start()

    def giving_handles(self, *, alone: bool) -> AbstractContextManager[None]:
        return nullcontext()

    def exclusive(self) -> AbstractContextManager[None]:
        return nullcontext()

    def _note_listed(self, marker: Any, state: Any) -> None:
        listed_tag = state["e_tag"] if state else None
        self._state_is_current = listed_tag == self._state.tag
        # A fresh state shows a use as well as a fresh marker does.
        times = [item["last_modified"].timestamp() for item in (marker, state) if item]
        self._marked_at = max(times) if marker else None
        if self._in_use:
            self.touch()

    def _fetch_state(self) -> None:
        with self._client() as client:
            try:
                found = obstore.get(client, self._top + STATE)
            except FileNotFoundError:
                self._state = _State()
            else:
                version = _version_of(found.meta)
                self._state = _State(bytes(found.bytes()), version)

    def _renew_marker(self) -> None:
        with suppress(StorageError), self._client() as client:
            marker = obstore.get(client, self._top + MARKER)
            # Conditional, so as not to bring a deleted session back.
            unchanged = _version_of(marker.meta)
            obstore.put(client, self._top + MARKER, marker.bytes(), mode=unchanged)

    @contextmanager
    def _client(self) -> Iterator[ObjectStore]:
        if _first_user() != os.getpid():  # obstore would wait for ever on threads that the fork left behind
            raise StorageError(
                f"cannot use {self._root} in a process forked after its parent used an object store: "
                'fork earlier, or start workers with "spawn"'
            )
        try:
            yield _connect(self._root, self._settings)
        except (BaseError, OSError, ValueError) as error:
            cause = " ".join(str(error).partition("Debug source:")[0].split())
            if "BadScheme" in str(error):
                cause = f"its endpoint is not HTTPS. To allow that, set {_settings_prefix(self._root)}_ALLOW_HTTP=true"
            raise StorageError(f"cannot use {self._root}: {cause}") from error
