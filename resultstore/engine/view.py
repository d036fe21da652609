"""A transcript as the model sees it. It is a cache: a new `View` of the same history and records is the same."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ..compaction import Kept, Record, Slot
from ..formats import edited, own_message, plain, read_message
from ..formats.wire import can_copy_quickly, quick_copy
from ..history import Message, Wire
from ..tokens import Counter
from ..turns import first_unexpired
from .prefix import Prefix
from .request import Reword
from .transcript import Shortcuts, Transcript

_IN_MEMORY = 16  # an agent and its parallel sub-agents; a view that falls out is only built again


class View:
    def __init__(self, counter: Counter) -> None:
        self.counter = counter
        self.transcript = Transcript()
        self.prefix: Prefix | None = None
        """What it was last sent with. An agent and its sub-agents each have their own."""
        self.has_stale_reasoning = False
        """It holds signed reasoning whose prefix is no longer what the model saw."""
        self._reword: Reword | None = None
        self.apply(None)

    def apply(self, record: Record | None) -> None:
        """Start anew, showing the messages that the record covers as it says."""
        self.record = record
        self.compaction = str(record.name) if record else ""
        self.covered = record.name.covers if record else 0
        self.placed = self.covered
        """How many of the transcript's messages the slots stand for."""
        self.slots: list[Slot] = []
        self.stub_records: set[str] = set()
        """The names of those that the slots show."""
        self.tokens = 0
        self.result_tokens = 0
        self._rendered: list[Wire] = []
        self._copies_quickly = True
        if record:
            for kept in record.kept:
                self.place(self._slot_of(kept, record))

    def _slot_of(self, kept: Kept, record: Record) -> Slot:
        if kept.index is None:
            text = kept.edits.get(0) or record.digest  # a bridge has its text as an edit
            wire = own_message(text, kept.role, like=self.transcript.examples(self.covered))
            slot = Slot.of(None, read_message(wire, 0), self.counter)
            slot.is_digest = True
            if not kept.edits:
                slot.tokens += self.counter.rewording(record.digest)
        else:
            slot = Slot.of(kept.index, self.transcript[kept.index], self.counter)
        slot.position = kept.position
        for at, edit in kept.edits.items():
            slot.edit(at, edit, self.counter)
        return slot

    def count_as(self, model: str, reword: Reword | None) -> None:
        """What an image costs depends on the model, and what our own texts cost on their wording."""
        if model == self.counter.model and reword == self._reword:
            return
        self._reword = reword
        as_counted = (lambda text: reword(text, "")) if reword else None
        self.counter = Counter(self.counter.exact, model, as_counted)
        self.apply(self.record)

    def place(self, slot: Slot) -> None:
        self.slots.append(slot)
        self.tokens += slot.tokens
        self.result_tokens += slot.result_tokens

    def unplace(self, length: int) -> None:
        """Take the messages from `length` on out of the view, and the results that lead up to there."""
        if length < self.covered:
            self.apply(None)
            return
        while length > self.covered and self.transcript[length - 1].role == "tool":
            length -= 1
        while self.placed > length:
            slot = self.slots.pop()
            self.tokens -= slot.tokens
            self.result_tokens -= slot.result_tokens
            self.placed -= 1
        del self._rendered[len(self.slots) :]

    def truncate(self, length: int) -> None:
        if length < self.placed:
            self.unplace(length)
        self.transcript.truncate(length)

    def respell(self, history: Sequence[Any], respelled: dict[int, Message]) -> None:
        """Take up messages that say the same in another spelling, as when a cache marker has moved."""
        self.transcript.respell(history, respelled)
        for at, slot in enumerate(self.slots):
            if slot.index in respelled:
                slot.message = respelled[slot.index]
            elif slot.index is not None:  # a message of ours may take over a marker, so it is rendered again
                continue
            if at < len(self._rendered):
                self._rendered[at] = self._render(slot)
                self._copies_quickly &= can_copy_quickly([self._rendered[at]])

    def take_reminder(self, most: int) -> Message | None:
        """Take the last message off if it can be a reminder, so that no record depends on it."""
        messages = self.transcript
        if len(messages) < 2:
            return None
        last = messages[-1]
        if last.role not in ("user", "system") or self.counter.message(last) > most:
            return None
        self.truncate(len(messages) - 1)
        return last

    def expiring_tokens(self) -> int:
        """Of the instructions that are shown in this request and will expire. Their slots count as empty."""
        total = 0
        for message in self.transcript[first_unexpired(self.transcript) :]:
            if message.expires:
                total += sum(self.counter.text(part.text) for part in message.parts)
        return total

    def doubt_reasoning(self, start: int) -> None:
        """The model wrote the messages from this index on over another view than this one."""
        for message in self.transcript[start:]:
            if any(part.bound for part in message.parts):
                self.has_stale_reasoning = True

    def drop_signed_reasoning(self) -> None:
        """Without a record of it. It still counts as stale, so that the next request tries to write one."""
        for slot in self.slots:
            slot.drop_signed_reasoning(self.counter)
        self.tokens = sum(slot.tokens for slot in self.slots)
        self.result_tokens = sum(slot.result_tokens for slot in self.slots)
        self._rendered = []

    def wires(self) -> list[Wire]:
        """They serve every request, so they are only to be read."""
        new = [self._render(slot) for slot in self.slots[len(self._rendered) :]]
        self._rendered += new
        self._copies_quickly &= can_copy_quickly(new)
        return self._rendered

    def copied_wires(self) -> list[Wire]:
        """They belong to one request, so the caller may change or keep them."""
        wires = self.wires()
        return quick_copy(wires) if self._copies_quickly else plain(wires)

    def openings(self) -> tuple[int, ...]:
        """The fingerprints that the conversation's next history may start with: raw, or written back."""
        if not self.transcript:
            return ()
        raw = self.transcript.fingerprint(0)
        if self.record and self.record.kept:
            return raw, self.record.kept[0].fingerprint
        return (raw,)

    def _render(self, slot: Slot) -> Wire:
        if slot.edits:
            return edited(slot.message, {at: text and self._worded(text) for at, text in slot.edits.items()})
        if slot.index is not None:
            return slot.message.wire
        assert self.record
        marker = self._orphaned_marker()
        digest = self._worded(self.record.digest)
        return own_message(digest, "user", [slot.message], marker, in_blocks=self.record.in_blocks)

    def _worded(self, text: str) -> str:
        return self._reword(text, self.compaction) if self._reword else text

    def _orphaned_marker(self) -> Wire | None:
        """The cache marker for the digest, if a message that it stands for has one."""
        markers = self.transcript.cache_markers(self.covered)
        shown = {slot.index for slot in self.slots}
        if shown.issuperset(markers):
            return None
        # Longer-lived markers must come first, so the digest takes after the first of all, or has none.
        for slot in self.slots:
            if slot.index in markers:
                return None
            if slot.index is None and not slot.edits:  # the digest
                break
        return markers[min(markers)]


class ViewCache:
    """The views of the conversations that share a session, such as an agent's and its sub-agents'."""

    def __init__(self, counter: Counter) -> None:
        self._counter = counter
        self._idle: list[View] = []
        self._lock = threading.Lock()

    @contextmanager
    def checkout(self, history: list[Any], offset: int, shortcuts_for: Callable[[int], Shortcuts]) -> Iterator[View]:
        """A view whose transcript is `history`. No other request gets it meanwhile, so a compaction holds no lock."""
        with self._lock:
            view = self._closest(history, offset)
        view.transcript.extend(history, offset, shortcuts_for)
        try:
            yield view
        except BaseException:
            view.apply(None)  # it may be half built
            raise
        finally:
            if view.transcript:
                with self._lock:
                    self._idle = [view, *self._idle][:_IN_MEMORY]

    def _closest(self, history: list[Any], offset: int) -> View:
        self._idle = [view for view in self._idle if view.transcript.stop_borrowing()]
        for at, view in enumerate(self._idle):
            if view.transcript.is_extended_by(history):
                return self._idle.pop(at)
        if not self._idle:
            return View(self._counter)
        agreements = {view: view.transcript.agreement(history, offset) for view in self._idle}
        view = max(agreements, key=lambda view: agreements[view].length)
        length, respelled = agreements[view]
        if 2 * length < len(view.transcript):  # it is likely another conversation's, which will want it back
            return View(self._counter)
        self._idle.remove(view)
        view.truncate(length)
        if respelled:
            view.respell(history, respelled)
        return view
