"""Placing new messages in the view. This is the one time that a result is shortened outside a compaction."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .. import budget
from ..compaction import Slot, Stubs
from ..formats import edited, read_message
from ..history import Message
from ..offloading import Offloader
from ..turns import pair_results
from .frame import Frame
from .records import Records
from .state import storable
from .view import View

_MOST_BYTES_PER_CHARACTER = 4  # in UTF-8


def admit(view: View, frame: Frame, records: Records, offloader: Callable[[], Offloader]) -> None:
    messages = view.transcript
    length = len(messages)
    if view.placed == length:
        return
    if messages[view.placed].role == "tool":
        view.unplace(view.placed)  # results that share a limit are judged together, even if they arrive apart
    _name_results(messages, view.placed)
    inline = budget.always_inline_bytes(frame.policy, frame.window_for_results(length))
    results: list[Slot] = []
    for index in range(view.placed, length):
        slot = Slot.of(index, messages[index], view.counter)
        if slot.message.role != "tool":
            view.place(slot)
            continue
        results.append(slot)
        end = index + 1
        if end < length and messages[end].role == "tool":
            continue
        # The decision is stored, so that it outlives a change of window, policy or release.
        stubs = records.stubs(frame.listing, view.transcript.chain(end))
        if not stubs and frame.can_read_back and _most_bytes(results) > inline:
            stubs = _new_stubs(view, end - len(results), end, frame, records, offloader())
        _place(view, results, stubs)
        results = []
    view.placed = length


def offload_new_items(items: list[Any], calls: Mapping[str, str], offloader: Offloader, window: int) -> list[Any]:
    """All the admission there is where the server holds the history.

    A limit goes by the tool's name, which the answer to a call does not repeat. `calls` has it.
    """
    messages = [read_message(item, index) for index, item in enumerate(items)]
    pair_results(messages)
    for message in messages:
        for part in message.parts:
            if part.kind == "result" and not part.tool:
                part.tool = calls.get(storable(part.call_id), "")
    sent = list(items)
    for index, edits in enumerate(_shorten_results(messages, offloader, window)):
        if edits:
            sent[index] = edited(messages[index], edits)
    return sent


def _shorten_results(messages: Sequence[Message], offloader: Offloader, window: int) -> Stubs:
    """The edits to each message that bring one turn's results within their limits; empty if they are."""
    places = [
        (index, at, part)
        for index, message in enumerate(messages)
        for at, part in enumerate(message.parts)
        if part.is_output
    ]
    replacements = offloader.fit_batch([(part.tool, part.text) for _, _, part in places], window)
    if not replacements:
        return []
    stubs: Stubs = [{} for _ in messages]
    for which, replacement in replacements.items():
        index, at, _ = places[which]
        stubs[index][at] = replacement
    return stubs


def _name_results(messages: Sequence[Message], start: int) -> None:
    """Give each new result its tool's name. Nearly always the call is in the reply just before it."""
    reply = start
    while reply and messages[reply].role == "tool":
        reply -= 1
    while reply and messages[reply - 1].role == "assistant":
        reply -= 1
    pair_results(messages[reply:])
    if reply and any(part.kind == "result" and not part.tool for message in messages[start:] for part in message.parts):
        pair_results(messages[:])  # a late result of a call that is still running


def _most_bytes(results: list[Slot]) -> int:
    characters = 0
    for slot in results:
        for part in slot.message.parts:
            characters += len(part.text)
    return _MOST_BYTES_PER_CHARACTER * characters


def _new_stubs(view: View, start: int, end: int, frame: Frame, records: Records, offloader: Offloader) -> Stubs:
    transcript = view.transcript
    stubs = _shorten_results(transcript[start:end], offloader, frame.window_for_results(end))
    if not stubs:
        return []
    # Reasoning that follows was signed over the whole results. The compaction that drops it records the stubs too.
    view.doubt_reasoning(end, len(transcript))
    return stubs if view.has_stale_reasoning else records.publish_stubs(transcript.chain(end), stubs)


def _place(view: View, results: list[Slot], stubs: Stubs) -> None:
    # Both end at the same message. They start at different ones if a compaction has covered a part of the run.
    for slot, edits in zip(reversed(results), reversed(stubs), strict=False):
        for at, text in edits.items():
            slot.edit(at, text, view.counter)
    for slot in results:
        view.place(slot)
