"""One message of a view: the caller's message, and our edits to it."""

from collections.abc import Iterable, Iterator

import msgspec

from ..history import ATTACHMENTS, Edits, Kind, Message, Part
from ..tokens import Counter

_NO_REASONING = "[Reasoning omitted]"


class Slot(msgspec.Struct, gc=False):
    index: int | None
    """Where it stands in the caller's history, after the leading instructions. None for a message of ours."""
    message: Message
    edits: Edits
    sizes: list[int]
    """The tokens of each part as shown."""
    tokens: int
    position: int | None = None
    """Where the archives hold its original. None until a compaction has covered it."""
    is_digest: bool = False

    @classmethod
    def of(cls, index: int | None, message: Message, counter: Counter) -> "Slot":
        tokens = counter.message(message)
        sizes = [part.tokens or 0 for part in message.parts]
        return cls(index, message, edits={}, sizes=sizes, tokens=tokens)

    def copy(self) -> "Slot":
        return msgspec.structs.replace(self, edits=dict(self.edits), sizes=list(self.sizes))

    def edit(self, at: int, text: str | None, counter: Counter) -> None:
        size = counter.own_text(text or "")
        self.tokens += size - self.sizes[at]
        self.edits[at] = text
        self.sizes[at] = size

    def drop_signed_reasoning(self, counter: Counter, *, may_vanish: bool = False) -> None:
        bound = [at for at, part in enumerate(self.message.parts) if part.bound]
        for at in bound:
            self.edit(at, None, counter)
        if not bound or may_vanish or any(self.shown()):
            return
        location = self.message.parts[0].at[0]
        if location[0] == "content":  # which may not be empty
            self.edit(0, _NO_REASONING, counter)

    def shown(self) -> Iterator[tuple[int, Part, str]]:
        """The index, part and present text of each part that the model sees."""
        for at, part in enumerate(self.message.parts):
            text = self.edits.get(at, part.text)
            if text is not None:
                yield at, part, text

    def is_attachment(self, at: int) -> bool:
        """Whether this part is a file or picture from the user, which the model could not read back."""
        return self.message.role == "user" and self.message.parts[at].kind in ATTACHMENTS

    def tokens_of(self, *kinds: Kind) -> int:
        """Of the parts of these kinds that are shown as they came."""
        parts = enumerate(self.message.parts)
        return sum(self.sizes[at] for at, part in parts if part.kind in kinds and at not in self.edits)

    @property
    def result_tokens(self) -> int:
        if self.message.role != "tool":
            return 0
        total = 0
        for at, part in enumerate(self.message.parts):
            if part.kind != "user":
                total += self.sizes[at]
        return total


def attachment_tokens(slots: Iterable[Slot]) -> int:
    return sum(slot.tokens_of(*ATTACHMENTS) for slot in slots)


def media_tokens(slots: Iterable[Slot]) -> int:
    return sum(slot.tokens_of("media") for slot in slots)
