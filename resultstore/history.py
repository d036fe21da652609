"""The neutral model of a conversation. No stage above `formats` knows a wire format."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import msgspec

Wire = dict[str, Any]
Location = tuple[str | int, ...]
Edits = dict[int, str | None]
"""A part's index in its message -> its new text, or None to leave it out."""
Role = Literal["system", "user", "assistant", "tool"]
Kind = Literal["instruction", "user", "assistant", "reasoning", "call", "result", "media", "opaque"]
ATTACHMENTS: tuple[Kind, ...] = ("media", "opaque")


class Picture(NamedTuple):
    """What the price of an image depends on."""

    width: int
    height: int
    provider: str
    """Whose spelling the image came in. That provider's prices apply unless the model is known."""
    detail: str | None = None


class Part(msgspec.Struct, gc=False):
    """One piece of a message. The text of a call is its JSON arguments; that of media or an opaque block, its JSON."""

    kind: Kind
    text: str
    at: tuple[Location, ...] = ()
    """Where it stands in the wire message. Empty if it cannot be edited in place."""
    tool: str = ""
    call_id: str | None = None
    failed: bool = False
    running: bool = False
    """More results for this call may come turns later."""
    reserved: bool = False
    """The provider needs it back: its turn is never folded away."""
    bound: bool = False
    """Signed over all that precedes it, so that any earlier edit makes it stale."""
    tokens: int | None = None
    """Set by the format where the text does not tell (media, encrypted items), else by `Counter.message`."""
    picture: Picture | None = None
    link: str | None = None
    """What pairs a result with its call where their `call_id`s do not."""
    tie: str | None = None
    """Parts with the same tie stay or go together, such as an approval and the call that used it up."""
    citable: bool = False
    """A document or search result. Citations name it by its number among those in the request."""
    cites: bool = False
    """It carries such citations. An edit takes them off."""
    in_result: bool = False
    """A block of text that a tool returned beside the result's own text, such as a search result."""
    in_fingerprint: bool = True
    """False for a part that stored records of format 1 do not know of. It follows all those that they do."""

    @property
    def is_output(self) -> bool:
        """Whether it is text from a tool, for which a stub can stand."""
        return bool(self.at) and (self.kind == "result" or self.in_result)


class Message(msgspec.Struct, gc=False):
    role: Role
    parts: list[Part]
    wire: Wire
    cache_marker: Wire | None = None
    provider_summary: bool = False
    """It holds a provider's own compaction item, which stands for all before it."""
    tokens: int = 0
    speaker: str = ""
    """The name that the message gives its author, where several people or agents talk."""
    format: str = "chat"
    """The dialect that read it. A message that several formats spell alike counts as Chat."""
    expires: bool = False
    """An instruction that the provider stops showing once a user's message or a result follows it."""
    is_task: bool = False
    """What another agent has asked this one to do."""


class Note(msgspec.Struct, gc=False, omit_defaults=True):
    """A part as a compaction archives it."""

    kind: Kind
    text: str
    position: int = 0
    """Which message of the whole conversation it came from."""
    tool: str = ""
    call: tuple[int, int] | None = None
    """For a call and its results: the position of the call's message, and which of its calls it is."""
    failed: bool = False
    handle: str = ""
    speaker: str = ""


class Summaries(NamedTuple):
    """A model's prose for the digest: the agent's own notes, or a summariser's. The oldest comes first."""

    texts: list[str]
    noted: int
    """How many of the conversation's messages they tell of."""
    tokens: int

    @classmethod
    def of(cls, texts: list[str], noted: int, count_tokens: Callable[[str], int]) -> "Summaries":
        return cls(texts, noted, sum(count_tokens(text) for text in texts))
