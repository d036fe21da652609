"""A framework's messages as wire dicts, and the way back from a prepared view."""

from collections.abc import Callable, Sequence
from itertools import chain, groupby
from typing import Any, NamedTuple

from ..history import Wire
from .wire import as_json, plain

_AT, _NTH = "_at", "_nth"
"""Which message or piece a dict stands for, and which wire of its message it is. They pass through `prepare`."""


class Translation(NamedTuple):
    """How one framework's messages are read and written."""

    essence: Callable[[Any], Any]
    """All of a message that `to_wires` reads. It is taken for every request, so it must be quick."""
    to_wires: Callable[[Any], list[Wire]]
    edited: Callable[[Any, list[tuple[int, Wire, Wire]]], Any]
    """A copy of a message, given the number, the old form and the new form of each of its wires that is left."""
    own_message: Callable[[Wire], Any]
    """A message of ours, such as the digest."""


Origin = int | list[Wire]
"""Of a message to send: its place among the framework's messages if it was left alone, else its wires in the view."""


class _Remembered(NamedTuple):
    """The last request. It holds none of the messages that were handed out, since their receiver may change them."""

    essences: list[Any]
    wires: list[list[Wire]]
    view: list[Wire]
    origins: list[Origin]


class Reflection(NamedTuple):
    """One request's messages, and their wires."""

    messages: list[Any]
    essences: list[Any]
    wires: list[list[Wire]]
    unchanged: int
    """How many leading messages say what they said in `last`."""
    last: _Remembered

    def history(self) -> list[Wire]:
        return list(chain.from_iterable(self.wires))


class Mirror:
    """Converts each message once, and again only if it has changed."""

    def __init__(self) -> None:
        self._last = _Remembered([], [], [], [])  # replaced whole, as parallel sub-agents share it

    def reflect(self, messages: Sequence[Any], translation: Translation) -> Reflection:
        last = self._last
        essences = list(map(translation.essence, messages))
        unchanged = _agreement(last.essences, essences)
        essences = last.essences[:unchanged] + _copy(essences[unchanged:])
        wires = last.wires[:unchanged]
        for at in range(unchanged, len(messages)):
            own_wires = translation.to_wires(messages[at])
            wires.append([{**wire, _AT: at, _NTH: nth} for nth, wire in enumerate(own_wires)])
        return Reflection(list(messages), essences, wires, unchanged, last)

    def restore(self, reflection: Reflection, view: list[Wire], translation: Translation) -> list[Any]:
        """The framework's messages for a prepared view. One left alone is the caller's object; any other is new."""
        origins = _origins(reflection, view)
        self._last = _Remembered(reflection.essences, reflection.wires, view, origins)
        messages = reflection.messages
        return [
            messages[origin] if isinstance(origin, int) else _rewritten(origin, reflection, translation)
            for origin in origins
        ]


def _origins(reflection: Reflection, view: list[Wire]) -> list[Origin]:
    last = reflection.last
    only_grew = reflection.unchanged == len(last.wires) and view[: len(last.view)] == last.view
    if only_grew:
        origins = last.origins.copy()
        news = view[len(last.view) :]
    else:
        origins = []
        news = view
    for at, group in groupby(news, lambda wire: wire.get(_AT)):
        wires = list(group)
        if at is None:  # messages of ours
            origins += [[wire] for wire in wires]
        elif wires == reflection.wires[at]:
            origins.append(at)
        else:
            origins.append(wires)
    return origins


def _rewritten(wires: list[Wire], reflection: Reflection, translation: Translation) -> Any:
    wires = plain(wires)  # the framework's message may take their lists and dicts over
    at = wires[0].get(_AT)
    if at is None:
        return translation.own_message(wires[0])
    before = reflection.wires[at]
    changes = [(wire[_NTH], before[wire[_NTH]], wire) for wire in wires]
    return translation.edited(reflection.messages[at], changes)


def _agreement(old: list[Any], new: list[Any]) -> int:
    """How many leading items are equal."""
    try:
        if old == new[: len(old)]:
            return len(old)
        for at, (before, after) in enumerate(zip(old, new, strict=False)):
            if before != after:
                return at
        return len(new)
    except (ValueError, TypeError):  # metadata such as an array, whose == is no bool
        return 0


def to_blocks(content: Any, to_block: Callable[[Any], Wire]) -> str | list[Wire]:
    """Text as it is; a list of pieces as one block for each."""
    if isinstance(content, str):
        return content
    return [{**to_block(piece), _AT: at} for at, piece in enumerate(content)]


def from_blocks(pieces: Any, before: Any, after: Any, from_block: Callable[[Wire], Any]) -> Any:
    """The inverse of `to_blocks` after an edit: the original piece for each block that is unchanged."""
    if isinstance(after, str):
        return after
    restored = []
    for block in after:
        if _AT in block and block == before[block[_AT]]:
            restored.append(pieces[block[_AT]])
        else:
            unmarked = {key: value for key, value in block.items() if key != _AT}
            restored.append(from_block(unmarked))
    return restored


def text_block(text: str) -> Wire:
    return {"type": "text", "text": text}


def media_block(media_type: str, base64: str | None, source: str | None) -> Wire:
    """`source` tells apart attachments that are given by URL or id."""
    if media_type.startswith("image"):
        return {"type": "image", "source": {"data": base64, "url": source}}
    if media_type.startswith("audio"):
        return {"type": "input_audio", "data": base64, "url": source}
    return {"type": "file", "file_data": base64, "url": source}


def call_of(id: str | None, name: str | None, arguments: Any) -> Wire:
    text = arguments if type(arguments) is str else as_json(arguments)
    return {"id": id, "function": {"name": name, "arguments": text}}


def result_message(call_id: str, content: str | list[Wire], failed: bool) -> Wire:
    """Only Anthropic's form can mark a failure; Chat's is flatter, and so quicker to compare in every request."""
    if not failed:
        return {"role": "tool", "tool_call_id": call_id, "content": content}
    result = {"type": "tool_result", "tool_use_id": call_id, "content": content, "is_error": True}
    return {"role": "user", "content": [result]}


def result_content(wire: Wire) -> Any:
    """Of either form that `result_message` gives."""
    if wire["role"] == "tool":
        return wire["content"]
    result = wire["content"][0]
    return result["content"]


def _copy(value: Any) -> Any:
    """Unlike `snapshot`, it shares all but plain containers: a tool may return what cannot be copied or compared."""
    kind = type(value)
    if kind is dict:
        return {key: _copy(item) for key, item in value.items()}
    return kind(map(_copy, value)) if kind in (list, tuple) else value
