"""One request as an occasion for notes: what the model is asked, and what its answer is checked against."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ... import budget
from ...compaction import RecordName
from ...formats.asking import Question
from ...formats.wire import as_json, plain
from ...history import Message
from ...summarizing.prompt import notes_request
from ..frame import Frame
from ..request import Prepared


class Occasion(NamedTuple):
    """It is taken when the request is prepared, since the view moves on while the model answers."""

    name: RecordName
    messages: list[Any]
    """As they are sent."""
    originals: Sequence[Message]
    written_by_us: list[str]
    """The digest and the stubs."""
    prefix: Any
    model: str
    room: int
    """For the notes."""
    free: int
    """What the window has left, in the provider's tokens."""
    cache_lifetime: int | None
    lacks_markers: bool
    timeout: float

    @classmethod
    def of(cls, frame: Frame) -> "Occasion":
        view = frame.view
        length = frame.lasting_length()
        stubs = [text for slot in view.slots for text in slot.edits.values() if text]
        return cls(
            name=RecordName(length, view.transcript.chain(length), 0),
            messages=frame.messages(only_to_read=True),
            originals=view.transcript.copy(),
            written_by_us=[view.record.digest if view.record else "", *stubs],
            prefix=frame.prefix.source,
            model=frame.model.name,
            room=budget.notes_to_ask_for(frame.policy, frame.limits(), view.tokens),
            free=frame.window - frame.tokens_with(view.tokens),
            cache_lifetime=frame.cache_lifetime(),
            lacks_markers=frame.lacks_markers(),
            timeout=frame.policy.summary_timeout,
        )

    def moved_to(self, earlier: Prepared) -> "Occasion":
        assert earlier.footprint
        name = RecordName(*earlier.footprint.key, 0)
        return self._replace(name=name, messages=earlier.messages[: earlier.length])

    def question(self, focus: str | None) -> Question:
        wanted = int(budget.OUTPUT_PER_NOTES_TOKEN * self.room)
        max_tokens = min(wanted, self.free - budget.NOTES_REQUEST_TOKENS)
        text = notes_request(focus, min(self.room, max_tokens))
        return Question(text, max_tokens, self.timeout)

    def is_cached_after(self, seconds: float) -> bool:
        return self.cache_lifetime is None or seconds < self.cache_lifetime

    def texts(self) -> Iterator[str]:
        """All that the model can know a name or a figure from."""
        yield as_json(plain(self.prefix))
        yield from self.written_by_us
        for message in self.originals:
            for part in message.parts:
                if part.kind != "media":
                    yield part.tool
                    yield part.text
