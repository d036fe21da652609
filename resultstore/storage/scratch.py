"""Temporary files. Each is locked while its owner runs, which tells a live session from the remains of a crash."""

import os
import sys
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Self

if sys.platform != "win32":
    import fcntl

CAN_LOCK = sys.platform != "win32"
BINARY = getattr(os, "O_BINARY", 0)
NO_LINK = getattr(os, "O_NOFOLLOW", 0)


@contextmanager
def locked(path: str, *, shared: bool = False, wait: bool = True) -> Iterator[None]:
    if sys.platform == "win32":
        yield
    else:
        fd = os.open(path, os.O_RDONLY | os.O_NOFOLLOW)
        try:
            fcntl.flock(fd, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
            yield
        finally:
            fcntl.flock(fd, fcntl.LOCK_UN)  # closing is not enough if another thread has forked meanwhile
            os.close(fd)


def is_held(path: str) -> bool:
    try:
        with locked(path, wait=False):
            return False
    except OSError as error:
        return not isinstance(error, FileNotFoundError)


class Scratch:
    """An empty private file, removed by `discard` or with this object. So is its folder, if nothing else is in it."""

    def __init__(self, folder: str) -> None:
        self.path = _fresh_path(folder)
        with locked(folder, shared=True):
            fd = os.open(self.path, os.O_RDWR | os.O_CREAT | os.O_EXCL | BINARY, 0o600)
            self.discard = weakref.finalize(self, _remove, self.path, os.getpid(), fd if CAN_LOCK else None)
            os.chmod(self.path, 0o600)
            if sys.platform == "win32":
                os.close(fd)  # an open file could not be renamed
            else:
                fcntl.flock(fd, fcntl.LOCK_SH)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.discard()

    def read(self, start: int, end: int) -> bytes:
        with open(self.path, "rb") as file:
            file.seek(start)
            return file.read(end - start)

    def link(self, path: str, *, replace: bool) -> None:
        """Gives the file a second name. It keeps its first, so its owner can read it if a later step fails."""
        if not replace:
            os.link(self.path, path)
            return
        spare = _fresh_path(os.path.dirname(self.path))
        os.link(self.path, spare)
        try:
            os.replace(spare, path)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(spare)

    def sync(self, append: bytes = b"") -> None:
        with open(os.open(self.path, os.O_WRONLY | os.O_APPEND | BINARY), "wb") as file:
            file.write(append)
            file.flush()
            os.fsync(file.fileno())


class Pin:
    """Keeps a session live while this object exists.

    A process's pins under one root are hard links to one locked file: thousands of sessions take one descriptor.
    """

    def __init__(self, folder: str) -> None:
        links = _pins.setdefault((os.getpid(), os.path.dirname(folder)), {})
        try:
            sibling, scratch = next(reversed(links.items()))
            self.path = _fresh_path(folder)
            with locked(folder, shared=True):
                os.link(sibling, self.path)
        except (StopIteration, RuntimeError, OSError):  # no sibling, it has just gone, or it has too many links
            scratch = Scratch(folder)
            self.path = scratch.path
        links[self.path] = scratch
        weakref.finalize(self, links.pop, self.path)
        weakref.finalize(self, _remove, self.path, os.getpid())


_pins: dict[tuple[int, str], dict[str, Scratch]] = {}


def _fresh_path(folder: str) -> str:
    return os.path.join(folder, f".resultstore-{os.urandom(16).hex()}.tmp")


def _remove(path: str, owner: int, fd: int | None = None) -> None:
    if os.getpid() == owner:  # a forked child leaves its parent's files alone
        with suppress(OSError):
            os.unlink(path)
            os.rmdir(os.path.dirname(path))
    if fd is not None:
        os.close(fd)
