"""The few calls in which a folder and an object store differ."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from .scratch import Scratch


class File(NamedTuple):
    key: str
    size: int
    modified: float


class Backend(Protocol):
    """The files of one session, under keys such as `records/x.record`. Every failure is a `StorageError`."""

    def write(self, key: str, source: bytes | Scratch, *, replace: bool = False) -> bool:
        """Atomic and durable. False if the key is taken."""

    def read(self, key: str, start: int = 0, end: int | None = None) -> bytes:
        """As much of the range as exists. Raises `Missing`."""

    def read_state(self) -> bytes:
        """The state file; empty if there is none."""

    def update_state(self, change: Callable[[bytes], bytes]) -> None:
        """Atomic among workers, but not durable. `change` is called again if another worker came between."""

    def names(self, folder: str) -> list[str]:
        """What lies directly in a folder."""

    def files(self) -> list[File]: ...

    def delete(self, keys: list[str]) -> None: ...

    def path(self, key: str) -> str | None: ...

    def scratch(self) -> Scratch:
        """A local file that `write` can publish."""

    def touch(self) -> None:
        """Notes a use, if the session exists. Never raises."""

    def giving_handles(self, *, alone: bool) -> AbstractContextManager[None]:
        """Held from choosing handles until they are stored. `alone` keeps all others out, where there are locks."""

    def exclusive(self) -> AbstractContextManager[set[str] | None]:
        """Keeps new users out, and gives the scratch files that running processes hold; None if it cannot tell."""
