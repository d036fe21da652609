"""Storing the messages that a compaction covers, before any of them is cut."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from ..errors import CorruptData, UnknownHandle
from ..history import Note, Part
from ..offloading import stub_handle
from ..storage import Store, decode, encode
from .lossless import cleaned_handle
from .record import Record
from .reserved import Turns
from .slot import Slot

if TYPE_CHECKING:
    from ..digest.ledger import Ledger

_LEDGERS_IN_MEMORY = 4  # an agent and a few sub-agents; each holds its whole conversation
# The far past is what at least so many archives and so many messages have followed.
_NEAR_ARCHIVES = 16
_NEAR_MESSAGES = 1000  # where compactions are frequent, 16 archives can be less than one task
_FAR_PAST_STEP = 8  # archives; each time it grows, the ledger is built anew
_LARGEST_MINED = 100_000  # bytes; a larger result would slow every compaction, and swamp the digest's choice
_HANDLE_WITHIN = 100  # characters from the start of a marker or a stub
_STUB_HEADER_LINES = 3  # its tag, its title and its hint


class Archived(NamedTuple):
    names: list[str]
    retracted: list[int]
    ledger: "Ledger"
    starts: list[int]
    """The first position in each archive."""
    far_past: int
    """How many of the archives the ledger holds as its far past."""


def in_view(slots: list[Slot]) -> Callable[[Note], bool]:
    """A test of whether these slots still show an archived note."""
    shown = {slot.position: [text for _, _, text in slot.shown()] for slot in slots}

    def is_shown(note: Note) -> bool:
        texts = shown.get(note.position)
        if texts is None:
            return False
        return note.text in texts or not any(_replaces(text, note.handle) for text in texts)

    return is_shown


def _replaces(text: str, handle: str) -> bool:
    """A marker or a stub starts with the handle of what it replaces."""
    return handle in text[:_HANDLE_WITHIN] and not cleaned_handle(text)


def _far_past(starts: list[int], positions: int) -> int:
    """How many archives it has. It goes by the archives alone, so that a kept ledger and a new one agree."""
    by_messages = bisect_right(starts, positions - _NEAR_MESSAGES) - 1
    by_archives = len(starts) - _NEAR_ARCHIVES
    count = max(min(by_messages, by_archives), 0)
    return count - count % _FAR_PAST_STEP


def _retracted(parent: Record, slots: list[Slot]) -> list[int]:
    """Positions that the caller has taken out of a view that it wrote back, now or earlier."""
    present = {slot.position for slot in slots}
    gone = [kept.position for kept in parent.kept if kept.position is not None and kept.position not in present]
    return [*parent.retracted, *gone]


def _nth_of_its_kind(parts: list[Part], at: int) -> int:
    kinds_before = [part.kind for part in parts[:at]]
    return kinds_before.count(parts[at].kind)


class Archiver:
    def __init__(self, store: Store, redact: Callable[[str], str]) -> None:
        self._store = store
        self._redact = redact
        self._ledgers: dict[tuple[tuple[str, ...], tuple[int, ...]], Archived] = {}

    def archive(self, parent: Record | None, slots: list[Slot], turns: Turns) -> Archived:
        """Store every message that no earlier compaction has, kept ones too, and give each its position."""
        archived = self._so_far(parent, slots)
        position = parent.positions if parent else 0
        new = []
        for index, slot in enumerate(slots):
            if slot.position is None:
                slot.position = position
                position += 1
                new.append(index)
        notes = [note for index in new for note in self._notes(slots, index, turns)]
        if notes:
            name = self._store.archive(notes)
            archived = archived._replace(names=[*archived.names, name], starts=[*archived.starts, notes[0].position])
            self._point_at_originals(notes)
            archived.ledger.add(notes)
        archived.ledger.positions = position
        return archived

    def forget(self) -> None:
        self._ledgers.clear()

    def remember(self, archived: Archived) -> None:
        """Hand a ledger back, so that the next compaction need not read the archives again."""
        self._ledgers[tuple(archived.names), tuple(archived.retracted)] = archived
        for key in list(self._ledgers)[:-_LEDGERS_IN_MEMORY]:
            self._ledgers.pop(key, None)

    def handle(self, ledger: "Ledger", slot: Slot, at: int) -> str:
        """Under which the original of an archived result or attachment is found."""
        assert slot.position is not None
        notes = ledger.at(slot.position)
        parts = slot.message.parts
        if parts[at].kind == "result":
            results = [note for note in notes if note.kind == "result"]
            return results[_nth_of_its_kind(parts, at)].handle
        # Counting would not do: a view that was written back may have lost some of the message's attachments.
        text = self._redact(parts[at].text)
        for note in notes:
            if note.text == text:
                return note.handle
        blob, _ = self._store.put(encode(text), "text", parts[at].kind)  # `redact` has changed since
        return blob.handle

    def _so_far(self, parent: Record | None, slots: list[Slot]) -> Archived:
        """What the earlier compactions have archived. It is this compaction's own until it is handed back."""
        if parent is None:
            return self._load([], [], positions=0)
        retracted = _retracted(parent, slots)
        archived = self._ledgers.pop((tuple(parent.archives), tuple(retracted)), None)
        if archived is None or archived.far_past != _far_past(archived.starts, parent.positions):
            return self._load(parent.archives, retracted, parent.positions)
        return archived

    def _load(self, names: list[str], retracted: list[int], positions: int) -> Archived:
        from ..digest.ledger import Ledger

        starts = self._store.archive_starts(names)
        far_past = _far_past(starts, positions)
        gone = set(retracted)
        ledger = Ledger(self._whole_text)
        for number, name in enumerate(names):
            notes = [note for note in self._store.read_archive(name) if note.position not in gone]
            if number < far_past:
                self._point_at_originals([note for note in notes if note.kind == "user"])
                ledger.add_far_past(notes)
            else:
                self._point_at_originals(notes)
                ledger.add(notes)
        return Archived(names, retracted, ledger, starts, far_past)

    def _notes(self, slots: list[Slot], index: int, turns: Turns) -> Iterator[Note]:
        slot = slots[index]
        speaker = slot.message.speaker and self._redact(slot.message.speaker)
        for at, part, text in slot.shown():
            note = Note(part.kind, self._redact(text), slot.position or 0, part.tool)
            note.failed = part.failed
            note.speaker = speaker
            call = (index, at) if part.kind == "call" else turns.pairs.get((index, at))
            if call:
                call_index, call_at = call
                caller = slots[call_index]
                note.call = (caller.position or 0, _nth_of_its_kind(caller.message.parts, call_at))
            yield note

    def _point_at_originals(self, notes: list[Note]) -> None:
        """The note of a shortened result points at the whole output."""
        for note in notes:
            handle = stub_handle(note.text) or cleaned_handle(note.text)
            if handle:
                with suppress(UnknownHandle, CorruptData):
                    note.handle = self._store.open(handle).handle

    def _whole_text(self, note: Note) -> str:
        """A digest draws on all of an offloaded result or, if that is huge, on its preview."""
        if not stub_handle(note.text):
            return note.text
        with suppress(UnknownHandle, CorruptData):
            blob = self._store.open(note.handle)
            if blob.size <= _LARGEST_MINED and blob.form != "bytes":
                return decode(blob.read())
        stub_lines = note.text.split("\n")
        return "\n".join(stub_lines[_STUB_HEADER_LINES:-1])
