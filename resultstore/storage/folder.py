"""The backend for a local folder."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from ..errors import StorageError
from .backend import File
from .disk import LockedFile, disk_errors, make_folder, sync_folder, sync_parents, unusable
from .layout import FOLDERS, INDEXES, MARKER, RECORDS, RESULTS, SCRATCH, STATE, Missing, damaged
from .scratch import CAN_LOCK, Pin, Scratch, is_held, locked

_ATTEMPTS = 5  # each one more needs another worker to remove the folder within microseconds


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
                    stop = size if end is None else min(end, size)
                    return file.read(max(stop - start, 0))
            except (FileNotFoundError, NotADirectoryError):
                raise Missing(f"the stored file {key} is missing") from None

    def read_state(self) -> bytes:
        """It follows a listing of its folder, which has refused a link."""
        try:
            with LockedFile(self._state_path) as file:
                return file.read()
        except (FileNotFoundError, NotADirectoryError):
            return b""
        except OSError as error:
            raise unusable(self._top, error) from error

    def update_state(self, change: Callable[[bytes], bytes]) -> None:
        """In place and unsynced, since it happens with every request. Its checksum shows a write that was cut short."""
        folder = self._inside(RECORDS)
        try:
            with self._open_state(folder) as file:
                file.overwrite(change(file.read()))
        except OSError as error:
            raise unusable(self._top, error) from error

    def names(self, folder: str) -> list[str]:
        try:
            return os.listdir(self._inside(folder))
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            raise unusable(self._top, error) from error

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
                    make_folder(self._top, durable=False)  # it is synced with the marker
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
            # All pass a gate, which one who waits to be alone keeps shut. Else a stream of others would starve it.
            with ExitStack() as gate:
                self._lock(gate, INDEXES, shared=False)
                self._lock(held, RECORDS, shared=not alone)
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

    def _lock(self, holder: ExitStack, folder: str, *, shared: bool) -> None:
        with disk_errors(self._top), suppress(FileNotFoundError):  # the session has just been removed
            holder.enter_context(locked(self._inside(folder), shared=shared))

    def _open_state(self, folder: str) -> LockedFile:
        try:
            return LockedFile(self._state_path, writes=True)
        except FileNotFoundError:
            make_folder(folder, durable=False)
            return LockedFile(self._state_path, writes=True)

    def _hold(self) -> None:
        """Shows `gc` that the session is live, for as long as this object is."""
        pin = self._pin
        if CAN_LOCK and not (pin and os.path.exists(pin.path)):
            self._pin = Pin(self._top)

    def _inside(self, folder: str) -> str:
        """The path of one of the session's folders. Raises if a link would lead out of the session."""
        path = self._top + os.sep + folder
        if os.path.islink(self._top) or os.path.islink(path):
            raise StorageError(f"{path} leads through a symbolic link, which a session never follows")
        return path

    def _publish(self, scratch: Scratch, key: str, replace: bool) -> bool:
        self._hold()
        folder = self._inside(key.partition("/")[0])
        if key == MARKER:  # the first durable file: its syncs serve every folder made so far, and those of a result
            for name in (RECORDS, RESULTS, INDEXES):
                make_folder(self.path(name), durable=False)
            sync_parents(folder)
        else:
            make_folder(folder)
        try:
            scratch.link(self.path(key), replace=replace)
        except FileExistsError:
            return False
        finally:
            sync_folder(folder)  # the loser of a race relies on the name too
        return True
