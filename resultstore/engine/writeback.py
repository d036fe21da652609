"""Recognising the outcome of a compaction in a history that the caller has written the view back to."""

from collections import defaultdict, deque
from collections.abc import Callable

from ..compaction import Record, Slot
from ..digest.frame import digest_id
from .view import View


def recognise(view: View, named: Callable[[str], Record | None]) -> tuple[Record | None, list[Slot]]:
    """The compaction that the view goes on from, and the slots with the positions that it gave them.

    Messages are matched one by one, since the caller may have added, changed or dropped any of them.
    """
    if view.record:
        return view.record, view.slots
    for index, slot in enumerate(view.slots[:-1]):
        for at, part, text in slot.shown():
            record = _record_of(text, named) if part.kind == "user" else None
            if record is None:
                continue
            slots = _positioned(view, record)
            if not slots[index].is_digest and record.digest in text:  # merged with the user's next message
                users_own = text.replace(record.digest, "").strip()
                slots[index].edit(at, users_own or None, view.counter)
                slots[index].is_digest = not any(slots[index].shown())
            return record, slots
    return None, view.slots


def _record_of(text: str, named: Callable[[str], Record | None]) -> Record | None:
    """The compaction whose digest is in this text."""
    name = digest_id(text)
    return named(name) if name else None


def _positioned(view: View, record: Record) -> list[Slot]:
    """Copies of the slots, each with the position of the kept message that says the same."""
    unmatched: defaultdict[int, deque[int | None]] = defaultdict(deque)
    for kept in record.kept:
        unmatched[kept.fingerprint].append(kept.position)
    slots = [slot.copy() for slot in view.slots]
    for index, slot in enumerate(slots):
        positions = unmatched[view.transcript.fingerprint(index)]
        if positions:
            slot.position = positions.popleft()
            is_ours = slot.position is None
            slot.is_digest = is_ours and slot is not slots[-1]
    return slots
