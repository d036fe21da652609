"""What a folder needs of the file system: private folders that last, a locked file, and errors of our own."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Self

from ..errors import StorageError
from .scratch import BINARY, NO_LINK

if sys.platform != "win32":
    import fcntl

_READ_BYTES = 32_768  # more than nearly any state, so that one call reads it


@contextmanager
def disk_errors(where: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise unusable(where, error) from error


def unusable(where: str, error: OSError) -> StorageError:
    return StorageError(f"cannot use {where}: {error.strerror or error}")


class LockedFile:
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


def make_folder(path: str, *, durable: bool = True) -> None:
    parent = os.path.dirname(path)
    if os.path.isdir(path) or parent == path:
        return
    make_folder(parent, durable=durable)
    with suppress(FileExistsError):
        os.mkdir(path, 0o700)
        os.chmod(path, 0o700)
        if durable:
            sync_folder(parent)


def sync_parents(path: str) -> None:
    """Up to the first one that we cannot have made."""
    parent = os.path.dirname(path)
    if parent != path and os.access(parent, os.R_OK | os.W_OK) and not os.path.ismount(path):
        sync_folder(parent)
        sync_parents(parent)


def sync_folder(path: str) -> None:
    if sys.platform != "win32":
        fd = os.open(path, os.O_RDONLY)
        try:
            os.fsync(fd)
        finally:
            os.close(fd)
