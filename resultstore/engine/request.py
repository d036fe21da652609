"""One request, before and after it is prepared. What belongs to a request is here, never on the session."""

import threading
import time
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from ..compaction import Slot
from ..errors import InvalidInput
from ..formats.asking import Call, Question
from .footprint import Footprint, Key, Model
from .hints import without_hints
from .transcript import Transcript

if TYPE_CHECKING:
    from .notes.occasion import Occasion

_IN_FLIGHT = 64  # requests whose usage can still be told apart by the list that was sent
_LONG_ANSWERED = 8  # messages that a conversation has gone on by: several replies, so their usage has come

Reword = Callable[[str, str], str]
"""A text of ours, and the name of the view's compaction or "" -> the text to send."""


class CompactNow(msgspec.Struct, frozen=True):
    focus: str | None = None
    """What the next phase needs."""

    def __post_init__(self) -> None:
        if not isinstance(self.focus, str | None):
            raise InvalidInput(f"focus must be a string, not {type(self.focus).__name__}")


class Asker(NamedTuple):
    """An edge's way to put a question to the agent's model."""

    notes_call: Callable[[list[Any], Question], Call | None]
    is_users_own: bool
    """It is a function that the user gave us. So it runs with their context variables, and serves `compact` too."""


class Plan(NamedTuple):
    """To ask for notes once the request is answered."""

    occasion: "Occasion"
    only_before_a_pause: bool
    """No compaction is near, but one would follow if the cache expired."""


class Request(msgspec.Struct, frozen=True):
    messages: Iterable[Any]
    tools: Iterable[Any] | None = ()
    """None where the caller does not know them. Those of the conversation's last request then count."""
    system: Any = None
    model: Model | None = None
    output_schema: Any = None
    """That of a structured answer, which is only counted."""
    compact: CompactNow | None = None
    can_read_back: bool = True
    """False if the model has no `read_result`. A result is then shortened only where the request would not fit."""
    continues_on_server: bool = False
    """The server holds the history, and `messages` are only what is new."""
    is_mirrored: bool = False
    """The view goes to a `Mirror`, which only reads it, so it needs no copies."""
    reword: Reword | None = None
    """Has the last word on each stub and digest, where the model knows our tools by other names."""
    cache_lifetime: int | None = None
    """The seconds that it asks the provider's cache to last, outside its messages."""
    sent_at: float | None = None
    """For a request of the past, which is replayed."""

    def wording(self) -> Reword | None:
        if self.reword or self.can_read_back:
            return self.reword
        return without_hints


class Prepared(msgspec.Struct):
    messages: list[Any]
    """What to send."""
    model: Model
    window: int
    footprint: Footprint | None = None
    """None if the server holds the history, whose size we then do not know."""
    replaces: Key = (0, 0)
    """The key of the footprint that the conversation's last request left."""
    length: int = 0
    """Of `messages` as they were handed out. A caller that writes the view back goes on to append to them."""
    slots: list[Slot] = []
    """Those of the view, as it was then."""
    plan: Plan | None = None
    made_at: float = 0.0

    def __post_init__(self) -> None:
        self.length = len(self.messages)
        self.made_at = time.time()


class Recent:
    """The requests whose usage or refusal may still be reported. Each holds a whole view, so few are kept."""

    def __init__(self) -> None:
        self._newest_first: list[Prepared] = []
        self._lock = threading.Lock()

    def add(self, prepared: Prepared, transcript: Transcript) -> None:
        with self._lock:
            others = [other for other in self._newest_first if not _is_long_answered(other, transcript)]
            self._newest_first = [prepared, *others[: _IN_FLIGHT - 1]]

    def find(self, sent: list[Any] | None) -> Prepared | None:
        """The request that this list was prepared for, or an equal list; by default the last request."""
        newest_first = self._newest_first
        for prepared in newest_first:
            if sent is None or prepared.messages is sent:
                return prepared
        for prepared in newest_first:
            if prepared.messages[: prepared.length] == sent:
                return prepared
        return None


def _is_long_answered(prepared: Prepared, transcript: Transcript) -> bool:
    footprint = prepared.footprint
    if footprint is None or footprint.length + _LONG_ANSWERED > len(transcript):
        return False
    if transcript.starts_with(footprint.length, footprint.chain):
        return True
    return transcript.starts_with(footprint.length - 1, footprint.stem)  # its last message was a reminder


def as_list(items: Any, name: str) -> list[Any]:
    """A list is not copied."""
    if type(items) is list:
        return items
    if not isinstance(items, Iterable) or isinstance(items, str | bytes | Mapping):
        raise InvalidInput(f"{name} must be a list, not {type(items).__name__}")
    return list(items)
