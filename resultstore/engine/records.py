"""The session's stored decisions, whichever worker made them."""

from typing import NamedTuple, TypeVar

import msgspec

from ..compaction import Record, RecordName, Stubs, pack, unpack
from ..errors import CorruptData, StorageError
from ..events import Events
from ..storage import Store
from .footprint import Footprint
from .transcript import Shortcuts
from .view import View

T = TypeVar("T")

ASKED_FOR_NOTES = "asked-"


class Listing(NamedTuple):
    names: list[str]
    present: frozenset[str]
    compactions: list[RecordName]
    notes: list[RecordName]
    """Both have the greatest first."""

    @classmethod
    def of(cls, names: list[str]) -> "Listing":
        notes = [name.removeprefix(ASKED_FOR_NOTES) for name in names if name.startswith(ASKED_FOR_NOTES)]
        return cls(names, frozenset(names), _greatest_first(names), _greatest_first(notes))


class Records:
    def __init__(self, store: Store, events: Events) -> None:
        self._store = store
        self._events = events
        self._listing = Listing.of([])
        self._damaged: set[str] = set()
        self._last_named: Record | None = None

    def listing(self) -> Listing:
        """What any worker has decided so far. On an ordinary request this is the one read of a bucket."""
        try:
            names = self._store.record_names()
        except StorageError as error:
            self._warn_unreadable(error)
            return self._listing
        listing = self._listing
        if names != listing.names:
            listing = self._listing = Listing.of(names)
        return listing

    # Compactions

    def apply_newest(self, listing: Listing, view: View, last: Footprint) -> None:
        """`last` is of the conversation's last request."""
        try:
            record, passed_over = self._newest(listing, view)
        except StorageError as error:
            self._warn_unreadable(error)
            return
        # The stubs' records are gone if the session was deleted. Their results are then stored anew.
        if record is not view.record or not view.stub_records <= listing.present:
            view.apply(record)

        # The model may have answered another view than the one that it will see now.
        if passed_over:
            view.doubt_reasoning(passed_over.covers)
        went_on_without_it = view.compaction != last.compaction and last.length >= max(view.covered, 1)
        if went_on_without_it:
            view.doubt_reasoning(view.covered)
        elif view.record and last.length == view.covered and not last.is_answered:
            # Any request since would have left a footprint. So a second reply answers one that we never prepared.
            view.doubt_reasoning(view.transcript.end_of_reply(view.covered))

    def named(self, listing: Listing, name: str) -> Record | None:
        """A compaction by its name. The last one is kept, since a request may ask for it twice."""
        if name not in listing.present or name in self._damaged:
            return None
        record = self._last_named
        if record is None or str(record.name) != name:
            record = self._last_named = self.read(name, Record)
        return record

    def shortcuts(self, listing: Listing, length: int) -> Shortcuts:
        """Those of the compaction that a history of this length most likely goes on from. Another's match nothing."""
        short_enough = [name for name in listing.compactions if name.covers <= length]
        if not short_enough:
            return {}
        try:
            record = self.named(listing, str(short_enough[0]))
        except StorageError:
            return {}
        return dict(record.shortcuts) if record else {}

    def next_name(self, view: View, covers: int) -> RecordName:
        # Going by the view's own record makes two workers that compact at once choose the same name.
        name = RecordName(covers, view.transcript.chain(covers), 0)
        while str(name) in self._damaged or (view.record and name <= view.record.name):
            name = name._replace(generation=name.generation + 1)
        return name

    def publish(self, record: Record) -> Record | None:
        """Returns the record that won the name: this one, or another worker's. None if that is damaged."""
        name = str(record.name)
        return record if self.create(name, record) else self.read(name, Record)

    def discard(self, name: str, error: CorruptData) -> bool:
        """False if it was set aside already."""
        if name in self._damaged:
            return False
        self._damaged.add(name)
        self._events.warn("record_damaged", f"The record {name} is set aside: {error}")
        return True

    # Stubs

    def stubs(self, listing: Listing, view: View, end: int) -> Stubs:
        """How the results that end at this index were first sent; empty if none was shortened."""
        name = _stubs_name(view, end)
        if name not in listing.present:
            return []
        view.stub_records.add(name)
        try:
            return self.read(name, Stubs) or []
        except StorageError:
            return []

    def publish_stubs(self, view: View, end: int, stubs: Stubs) -> Stubs:
        """Returns those that won: these, or another worker's."""
        name = _stubs_name(view, end)
        try:
            if not self.create(name, stubs):
                stubs = self.read(name, Stubs) or stubs
            view.stub_records.add(name)
        except StorageError as error:  # the results themselves are stored, so the stubs are good to send
            self._events.warn("store_failed", f"The record of an offload cannot be written: {error}")
        return stubs

    # Any record

    def create(self, name: str, content: msgspec.Struct | Stubs) -> bool:
        """The listing takes the name at once, in case the next one fails."""
        is_created = self._store.create_record(name, pack(content))
        self._listing = Listing.of(sorted({*self._listing.names, name}))
        return is_created

    def read(self, name: str, kind: type[T]) -> T | None:
        if name in self._damaged:
            return None
        try:
            return unpack(self._store.read_record(name), kind)
        except CorruptData as error:
            self.discard(name, error)
            return None

    def _newest(self, listing: Listing, view: View) -> tuple[Record | None, RecordName | None]:
        """The newest sound compaction that applies, and the oldest of the damaged ones after it."""
        passed_over = None
        for name in listing.compactions:
            if not view.transcript.starts_with(name.covers, name.chain):
                continue
            if view.record and view.record.name == name and view.compaction not in self._damaged:
                return view.record, passed_over
            record = self.named(listing, str(name))
            if record:
                return record, passed_over
            passed_over = name
        return None, passed_over

    def _warn_unreadable(self, error: StorageError) -> None:
        self._events.warn("store_failed", f"Compaction records cannot be read: {error}")


def _greatest_first(names: list[str]) -> list[RecordName]:
    parsed = [RecordName.parse(name) for name in names]
    return sorted((name for name in parsed if name), reverse=True)


def _stubs_name(view: View, end: int) -> str:
    return f"stubs-{view.transcript.chain(end):016x}"
