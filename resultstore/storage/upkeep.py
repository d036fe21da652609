"""Looking after a whole root: what is in it, what can go, and whether it is intact. None of this counts as a use."""

import json
import time
from collections.abc import Callable, Iterator

import msgspec

from ..errors import CorruptData, InvalidInput, StorageError, UnknownHandle
from . import layout
from .backend import Backend, File
from .folder import Folder
from .layout import ARCHIVES, INDEXES, MARKER, RECORDS, RESULTS, STATE
from .roots import Root, connect, resolve
from .store import Store, remove_session, unpack_state

LIVE_SECONDS = 3600  # longer than a tool call or a user's pause in a conversation that is still going on


class SessionInfo(msgspec.Struct, frozen=True):
    id: str
    """The folder's name where the original id cannot be read."""
    folder: str
    format: int
    size: int
    results: int
    archives: int
    records: int
    last_used: float
    """Seconds since the epoch."""


class Collected(msgspec.Struct):
    """What `gc` removed, or in a dry run would remove."""

    removed: list[SessionInfo] = []
    spared: list[SessionInfo] = []
    """Due for removal, but live or of a newer format."""
    temp_files: int = 0
    freed: int = 0


class Problem(msgspec.Struct, frozen=True):
    session: str
    message: str


def list_sessions(root: Root) -> list[SessionInfo]:
    """Most recently used first."""
    found = [_describe(backend, folder) for folder, backend in _folders(resolve(root))]
    return sorted(filter(None, found), key=lambda session: -session.last_used)


def gc(root: Root, *, older_than: float | None = None, max_size: int | None = None, dry_run: bool = False) -> Collected:
    """Removes leftover temporary files, and whole sessions that are not live, least recently used first.

    A session goes if it has been idle for `older_than` seconds, or while the root holds more than `max_size` bytes.
    """
    if not all(limit is None or limit >= 0 for limit in (older_than, max_size)):
        raise InvalidInput("older_than and max_size must be zero or more")
    root = resolve(root)
    done = Collected()
    for _, backend in _folders(root):
        _sweep(backend, done, dry_run)
    sessions = list_sessions(root)
    total = sum(session.size for session in sessions)
    for session in reversed(sessions):
        idle = max(0, time.time() - session.last_used)
        is_old = older_than is not None and idle >= older_than
        is_surplus = max_size is not None and total > max_size
        if not is_old and not is_surplus:
            break
        backend = connect(root, session.folder)
        with backend.exclusive() as held:
            # Only where locks show who is running may the caller cut the waiting time short.
            wait = LIVE_SECONDS if held is None or older_than is None else min(older_than, LIVE_SECONDS)
            is_live = held or idle < wait or _describe(backend, session.folder) != session
            if is_live or session.format > layout.VERSION:
                done.spared.append(session)
                continue
            if not dry_run:
                remove_session(backend)
        done.removed.append(session)
        done.freed += session.size
        total -= session.size
    return done


def verify(root: Root, session_id: str | None = None) -> list[Problem]:
    """Reads every byte of one session, or of all, against its checksum."""
    root = resolve(root)
    wanted = None if session_id is None else layout.folder_name(session_id)
    sessions = [session for session in list_sessions(root) if wanted in (None, session.folder)]
    if session_id is not None and not sessions:
        raise InvalidInput(f"{root} holds no session {session_id!r}")
    return [Problem(session.id, message) for session in sessions for message in _problems(root, session)]


def _folders(root: str) -> Iterator[tuple[str, Backend]]:
    for name in connect(root, "").names(""):
        if layout.FOLDER.fullmatch(name):
            backend = connect(root, name)
            if not isinstance(backend, Folder) or backend.is_own():
                yield name, backend


def _describe(backend: Backend, folder: str) -> SessionInfo | None:
    names = backend.names(RECORDS)
    version = layout.version_in(names)
    if not version and layout.STATE_FILE not in names:
        return None
    files = [file for file in backend.files() if not layout.SCRATCH.fullmatch(file.key)]
    ours = [file.key for file in files if layout.OURS.fullmatch(file.key) and file.key not in (MARKER, STATE)]
    folders = [key.partition("/")[0] for key in ours]
    return SessionInfo(
        id=_stored_id(backend, folder, has_marker=bool(version)),
        folder=folder,
        format=version or layout.VERSION,
        size=sum(file.size for file in files),
        results=folders.count(RESULTS),
        archives=folders.count(ARCHIVES),
        records=folders.count(RECORDS),
        last_used=max((file.modified for file in files), default=0),
    )


def _stored_id(backend: Backend, folder: str, *, has_marker: bool) -> str:
    try:
        if has_marker:
            stored = layout.decode(layout.unseal(MARKER, backend.read(MARKER)))
        else:
            stored = json.loads(unpack_state(backend.read_state())[0])
    except CorruptData:
        return folder
    return stored if layout.folder_name(stored) == folder else folder


def _sweep(backend: Backend, done: Collected, dry_run: bool) -> None:
    if not any(map(layout.SCRATCH.fullmatch, backend.names(""))):
        return
    with backend.exclusive() as held:
        for file in backend.files():
            if layout.SCRATCH.fullmatch(file.key) and not _is_in_use(file, held):
                done.temp_files += 1
                done.freed += file.size
                if not dry_run:
                    backend.delete([file.key])


def _is_in_use(scratch: File, held: set[str] | None) -> bool:
    if held is None:  # there are no locks to tell
        return time.time() - scratch.modified < LIVE_SECONDS
    return scratch.key in held


def _problems(root: str, session: SessionInfo) -> Iterator[str]:
    store = Store(root, session.id)
    backend = connect(root, session.folder)
    if layout.folder_name(session.id) != session.folder:
        yield f"the session's id cannot be read from {MARKER}, so its files were not checked"
        return
    try:
        records = store.record_names()
        # An index without its file is a lost result.
        sources = {*store.sources(), *filter(layout.HANDLE.fullmatch, backend.names(INDEXES))}
    except StorageError as error:
        yield str(error)
        return

    def check_record(name: str) -> None:
        sources.update(_archives_in(store.read_record(name)))

    def check_source(source: str) -> None:
        for blob in store.blobs(source):
            blob.check()

    if records or sources or layout.version_in(backend.names(RECORDS)):  # the state alone needs no marker
        yield from _complaint(lambda: layout.unseal(MARKER, backend.read(MARKER)))
    yield from _complaint(store.read_state)
    for name in records:
        yield from _complaint(check_record, name)
    for source in sorted(sources):
        yield from _complaint(check_source, source)


def _complaint(check: Callable[..., object], *arguments: str) -> Iterator[str]:
    try:
        check(*arguments)
    except (CorruptData, UnknownHandle) as error:
        yield str(error)


def _archives_in(record: bytes) -> list[str]:
    """Those that a compaction relies on. A record of another kind names none."""
    try:
        return list(filter(layout.ARCHIVE.fullmatch, json.loads(layout.decode(record))["archives"]))
    except (ValueError, TypeError, KeyError):
        return []
