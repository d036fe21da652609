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
            name = digest_id(text) if part.kind == "user" else None
            record = named(name) if name else None
            if record is None:
                continue
            slots = _positioned(view, record)
            holder = slots[index]
            if not holder.is_digest and record.digest in text:  # merged with the user's next message
                holder.edit(at, text.replace(record.digest, "").strip() or None, view.counter)
                holder.is_digest = not any(holder.shown())
            return record, slots
    return None, view.slots


def _positioned(view: View, record: Record) -> list[Slot]:
    waiting: defaultdict[int, deque[int | None]] = defaultdict(deque)
    for kept in record.kept:
        waiting[kept.fingerprint].append(kept.position)
    slots = [slot.copy() for slot in view.slots]
    for index, slot in enumerate(slots):
        positions = waiting.get(view.transcript.fingerprint(index))
        if positions:
            slot.position = positions.popleft()
            slot.is_digest = slot.position is None and slot is not slots[-1]
    return slots
