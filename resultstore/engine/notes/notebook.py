"""The agent's own notes as they are stored. Like a compaction, they apply only to the history that they describe.

Two records make one entry. The first is written before the model is asked, so that nobody asks a second time. The
second holds the text, which is empty if the model has failed.
"""

import time
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from ...compaction import AgentNotes, RecordName
from ...errors import StorageError
from ..frame import Frame
from ..records import ASKED_FOR_NOTES, Listing, Records

_POLL_SECONDS = 0.25  # each look is one listing of a bucket


class _Asked(msgspec.Struct, frozen=True):
    deadline: float


class _Written(msgspec.Struct, frozen=True):
    text: str


class Notebook:
    def __init__(self, records: Records) -> None:
        self._records = records

    def asked_since_compaction(self, frame: Frame) -> RecordName | None:
        name = next(_entries(frame), None)
        return name if name and name.covers > frame.view.covered else None

    def newest(self, frame: Frame) -> AgentNotes | None:
        for name in _entries(frame):
            if _written(name) not in frame.listing.present:
                continue
            with suppress(StorageError):  # the digest does without them
                written = self._records.read(_written(name), _Written)
                if written and written.text:
                    return AgentNotes(written.text, messages_since=len(frame.view.transcript) - name.covers)
        return None

    def are_under_way(self, frame: Frame) -> bool:
        """Whether some worker is waiting for this conversation's notes."""
        name = next(_entries(frame), None)
        return name is not None and self._is_under_way(frame.listing, name)

    def wait(self, name: RecordName) -> None:
        while self._is_under_way(self._records.listing(), name):
            time.sleep(_POLL_SECONDS)

    def claim(self, name: RecordName, seconds: float) -> bool:
        """False if another has asked already."""
        return self._records.create(_asked(name), _Asked(time.time() + seconds))

    def is_claimed(self, name: RecordName) -> bool:
        return _asked(name) in self._records.listing().present

    def write(self, name: RecordName, text: str) -> None:
        self._records.create(_written(name), _Written(text))

    def _is_under_way(self, listing: Listing, name: RecordName) -> bool:
        if _written(name) in listing.present or _asked(name) not in listing.present:
            return False
        try:
            asked = self._records.read(_asked(name), _Asked)
        except StorageError:
            return False
        return asked is not None and time.time() < asked.deadline


def _entries(frame: Frame) -> Iterator[RecordName]:
    """Those that describe this conversation, the newest first."""
    for name in frame.listing.notes:
        if frame.view.transcript.starts_with(name.covers, name.chain):
            yield name


def _asked(name: RecordName) -> str:
    return f"{ASKED_FOR_NOTES}{name}"


def _written(name: RecordName) -> str:
    return f"notes-{name}"
