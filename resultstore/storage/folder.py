"""The backend for a local folder."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Self

from ..errors import StorageError
from .backend import File
from .layout import FOLDERS, INDEXES, MARKER, RECORDS, RESULTS, SCRATCH, STATE, Missing, damaged
from .scratch import BINARY, CAN_LOCK, NO_LINK, Pin, Scratch, is_held, locked

if sys.platform != "win32":
    import fcntl

_READ_BYTES = 32_768  # more than nearly any state, so that one call reads it
_ATTEMPTS = 5  # each one more needs another worker to remove the folder within microseconds


@contextmanager
def disk_errors(where: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _unusable(where, error) from error


def _unusable(where: str, error: OSError) -> StorageError:
    return StorageError(f"cannot use {where}: {error.strerror or error}")


class Folder:
    def __init__(self, root: str, name: str) -> None:
        self._top = os.path.join(root, name)
        self._state_path = self.path(STATE)
        self._pin: Pin | None = None

    def path(self, key: str) -> str:
        return self._top + os.sep + key.replace("/", os.sep)

    def write(self, key: str, source: bytes | Scratch, *, replace: bool = False) -> bool:
        with disk_errors(self._top):
            if isinstance(source, Scratch):
                return self._publish(source, key, replace)
            with self.scratch() as scratch:
                scratch.sync(source)
                return self._publish(scratch, key, replace)

    def read(self, key: str, start: int = 0, end: int | None = None) -> bytes:
        self._inside(key.partition("/")[0])
        path = self.path(key)
        if os.path.islink(path):
            raise damaged(key)
        with disk_errors(self._top):
            try:
                with open(path, "rb") as file:
                    size = file.seek(0, os.SEEK_END)
                    file.seek(start)
                    return file.read(max(0, (size if end is None else min(end, size)) - start))
            except (FileNotFoundError, NotADirectoryError):
                raise Missing(f"the stored file {key} is missing") from None

    def read_state(self) -> bytes:
        """It follows a listing of its folder, which has refused a link."""
        try:
            with _LockedFile(self._state_path) as file:
                return file.read()
        except (FileNotFoundError, NotADirectoryError):
            return b""
        except OSError as error:
            raise _unusable(self._top, error) from error

    def update_state(self, change: Callable[[bytes], bytes]) -> None:
        """In place and unsynced, since it happens with every request. Its checksum shows a write that was cut short."""
        folder = self._inside(RECORDS)
        try:
            try:
                file = _LockedFile(self._state_path, writes=True)
            except FileNotFoundError:
                _make_folder(folder, durable=False)
                file = _LockedFile(self._state_path, writes=True)
            with file:
                file.overwrite(change(file.read()))
        except OSError as error:
            raise _unusable(self._top, error) from error

    def names(self, folder: str) -> list[str]:
        try:
            return os.listdir(self._inside(folder))
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            raise _unusable(self._top, error) from error

    def files(self, folders: Sequence[str] = FOLDERS) -> list[File]:
        keys = [name for name in self.names("") if SCRATCH.fullmatch(name)]
        for folder in folders:
            if not os.path.islink(self.path(folder)):
                keys += [f"{folder}/{name}" for name in self.names(folder)]
        found = []
        with disk_errors(self._top):
            for key in keys:
                with suppress(FileNotFoundError):
                    status = os.lstat(self.path(key))
                    found.append(File(key, status.st_size, status.st_mtime))
        return found

    def delete(self, keys: list[str]) -> None:
        with disk_errors(self._top):
            for key in keys:
                with suppress(FileNotFoundError):
                    os.unlink(self.path(key))
        if MARKER in keys:
            self._pin = None
            for folder in FOLDERS:
                with suppress(OSError):  # it holds something that is not ours
                    os.rmdir(self.path(folder))
        if keys:
            with suppress(OSError):
                os.rmdir(self._top)

    def scratch(self) -> Scratch:
        self._inside("")
        with disk_errors(self._top):
            for _ in range(_ATTEMPTS):
                with suppress(FileNotFoundError):  # another worker has just removed the empty folder
                    _make_folder(self._top, durable=False)  # it is synced with the marker
                    return Scratch(self._top)
        raise StorageError(f"cannot create the folder {self._top}")

    def touch(self) -> None:
        with suppress(OSError, StorageError):
            self._inside(RECORDS)
            marker = self.path(MARKER)
            if os.path.isfile(marker) and not os.path.islink(marker):
                os.utime(marker)
                self._hold()

    @contextmanager
    def giving_handles(self, *, alone: bool) -> Iterator[None]:
        with ExitStack() as held:
            with disk_errors(self._top), suppress(FileNotFoundError):  # the session has just been removed
                held.enter_context(locked(self._inside(RECORDS), shared=not alone))
            yield

    @contextmanager
    def exclusive(self) -> Iterator[set[str] | None]:
        if not CAN_LOCK or not self.names(""):
            yield None
            return
        with disk_errors(self._top), locked(self._top):
            yield {name for name in self.names("") if SCRATCH.fullmatch(name) and is_held(self.path(name))}

    def has_result_of(self, size: int) -> bool:
        return any(file.size == size for file in self.files([RESULTS]))

    def is_own(self) -> bool:
        """False for what else may lie in a root: files, links, other users' folders."""
        linked = os.path.islink(self._top) or os.path.islink(self.path(RECORDS))
        return not linked and os.path.isdir(self._top) and os.access(self._top, os.R_OK | os.X_OK)

    def _hold(self) -> None:
        pin = self._pin
        if CAN_LOCK and not (pin and os.path.exists(pin.path)):
            self._pin = Pin(self._top)

    def _inside(self, folder: str) -> str:
        path = self._top + os.sep + folder
        if os.path.islink(self._top) or os.path.islink(path):
            raise StorageError(f"{path} leads through a symbolic link, which a session never follows")
        return path

    def _publish(self, scratch: Scratch, key: str, replace: bool) -> bool:
        self._hold()
        folder = self._inside(key.partition("/")[0])
        if key == MARKER:  # the first durable file: its syncs serve every folder made so far, and those of a result
            for name in (RECORDS, RESULTS, INDEXES):
                _make_folder(self.path(name), durable=False)
            _sync_parents(folder)
        else:
            _make_folder(folder)
        try:
            scratch.link(self.path(key), replace=replace)
        except FileExistsError:
            return False
        finally:
            _sync_folder(folder)  # the loser of a race relies on the name too
        return True


class _LockedFile:
    """A small private file, which no other worker changes while it is open."""

    def __init__(self, path: str, *, writes: bool = False) -> None:
        self._writes = writes
        flags = os.O_RDWR | os.O_CREAT if writes else os.O_RDONLY
        self._fd = os.open(path, flags | NO_LINK | BINARY, 0o600)
        self._size = 0

    def __enter__(self) -> Self:
        if sys.platform != "win32":
            fcntl.flock(self._fd, fcntl.LOCK_EX if self._writes else fcntl.LOCK_SH)
        return self

    def __exit__(self, *_: object) -> None:
        if sys.platform != "win32":
            fcntl.flock(self._fd, fcntl.LOCK_UN)
        os.close(self._fd)

    def read(self) -> bytes:
        data = piece = os.read(self._fd, _READ_BYTES)
        while len(piece) == _READ_BYTES:
            piece = os.read(self._fd, _READ_BYTES)
            data += piece
        self._size = len(data)
        return data

    def overwrite(self, data: bytes) -> None:
        """After `read`. Emptying the file first, or renaming another over it, would make ext4 flush it."""
        if not self._size and sys.platform != "win32":
            os.fchmod(self._fd, 0o600)  # whatever the umask
        os.lseek(self._fd, 0, os.SEEK_SET)
        written = 0
        while written < len(data):
            written += os.write(self._fd, data[written:])
        if written < self._size:
            os.ftruncate(self._fd, written)


def _make_folder(path: str, *, durable: bool = True) -> None:
    parent = os.path.dirname(path)
    if os.path.isdir(path) or parent == path:
        return
    _make_folder(parent, durable=durable)
    with suppress(FileExistsError):
        os.mkdir(path, 0o700)
        os.chmod(path, 0o700)
        if durable:
            _sync_folder(parent)


def _sync_parents(path: str) -> None:
    """Up to the first one that we cannot have made."""
    parent = os.path.dirname(path)
    if parent != path and os.access(parent, os.R_OK | os.W_OK) and not os.path.ismount(path):
        _sync_folder(parent)
        _sync_parents(parent)


def _sync_folder(path: str) -> None:
    if sys.platform != "win32":
        fd = os.open(path, os.O_RDONLY)
        try:
            os.fsync(fd)
        finally:
            os.close(fd)
