"""Placing new messages in the view. This is the one time that a result is shortened outside a compaction."""

from collections.abc import Mapping, Sequence
from typing import Any

from .. import budget
from ..compaction import Slot, Stubs
from ..formats import edited, read_message
from ..history import Message, Part
from ..offloading import Offloader
from ..turns import pair_results
from .frame import Frame
from .records import Records
from .state import storable
from .transcript import Transcript

_MOST_BYTES_PER_CHARACTER = 4  # in UTF-8


def admit(frame: Frame, records: Records, offloader: Offloader) -> None:
    view = frame.view
    transcript = view.transcript
    length = len(transcript)
    if view.placed == length:
        return
    if transcript[view.placed].role == "tool":
        view.unplace(view.placed)  # results that share a limit are judged together, even if they arrive apart

    results: list[Slot] = []
    for index, message in enumerate(transcript[view.placed :], view.placed):
        slot = Slot.of(index, message, view.counter)
        if message.role == "tool":
            results.append(slot)
            continue
        if results:
            _place_results(results, index, frame, records, offloader)
            results = []
        view.place(slot)
    if results:
        _place_results(results, length, frame, records, offloader)
    view.placed = length


def _place_results(results: list[Slot], end: int, frame: Frame, records: Records, offloader: Offloader) -> None:
    """A run of results, which ends before this index of the transcript."""
    view = frame.view
    # The decision is stored, so that it outlives a change of window, policy or release.
    stubs = records.stubs(frame.listing, view, end)
    if not stubs and frame.can_read_back:
        stubs = _new_stubs(results, end, frame, records, offloader)
    # Both end at the same message. They start at different ones if a compaction has covered a part of the run.
    for slot, edits in zip(reversed(results), reversed(stubs), strict=False):
        for at, text in edits.items():
            slot.edit(at, text, view.counter)
    for slot in results:
        view.place(slot)


def _new_stubs(results: list[Slot], end: int, frame: Frame, records: Records, offloader: Offloader) -> Stubs:
    view = frame.view
    messages = [slot.message for slot in results]
    window = frame.window_for_results(end)
    if _most_bytes(messages) <= budget.always_inline_bytes(frame.policy, window):
        return []
    _name_results(view.transcript, end - len(results), end)
    stubs = _shorten_results(messages, offloader, window)
    if not stubs:
        return []
    view.doubt_reasoning(end)  # what follows was signed over the whole results
    if view.has_stale_reasoning:
        return stubs  # the compaction that drops that reasoning records the stubs too
    return records.publish_stubs(view, end, stubs)


def offload_new_items(items: list[Any], calls: Mapping[str, str], offloader: Offloader, window: int) -> list[Any]:
    """All the admission there is where the server holds the history.

    A limit goes by the tool's name, which the answer to a call does not repeat. `calls` has it.
    """
    messages = [read_message(item, index) for index, item in enumerate(items)]
    pair_results(messages)
    for result in _unnamed_results(messages):
        result.tool = calls.get(storable(result.call_id), "")
    sent = list(items)
    for index, edits in enumerate(_shorten_results(messages, offloader, window)):
        if edits:
            sent[index] = edited(messages[index], edits)
    return sent


def _shorten_results(messages: Sequence[Message], offloader: Offloader, window: int) -> Stubs:
    """The edits to each message that bring one turn's results within their limits; empty if they are."""
    places = []
    outputs = []
    for index, message in enumerate(messages):
        for at, part in enumerate(message.parts):
            if part.is_output:
                places.append((index, at))
                outputs.append((part.tool, part.text))
    replacements = offloader.fit_batch(outputs, window)
    if not replacements:
        return []
    stubs: Stubs = [{} for _ in messages]
    for which, replacement in replacements.items():
        index, at = places[which]
        stubs[index][at] = replacement
    return stubs


def _name_results(transcript: Transcript, start: int, end: int) -> None:
    """A limit goes by the tool's name, which only the call has. Nearly always that is in the reply just before."""
    reply = start
    while reply and transcript[reply].role == "tool":
        reply -= 1
    while reply and transcript[reply - 1].role == "assistant":
        reply -= 1
    pair_results(transcript[reply:end])
    if reply and _unnamed_results(transcript[start:end]):
        pair_results(transcript[:end])  # a late result of a call that is still running


def _unnamed_results(messages: list[Message]) -> list[Part]:
    return [part for message in messages for part in message.parts if part.kind == "result" and not part.tool]


def _most_bytes(messages: list[Message]) -> int:
    characters = 0
    for message in messages:
        for part in message.parts:
            characters += len(part.text)
    return _MOST_BYTES_PER_CHARACTER * characters
