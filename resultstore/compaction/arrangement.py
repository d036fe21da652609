"""Where the digest stands among the messages that stay, and what bridges the gaps between them.

Gemini, Converse and Mistral's chat templates want roles to alternate, and Anthropic wants an instruction between a
user's turn and the model's. Leaving turns out can break both, so a short message of ours goes where it would.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ..formats import edited, fingerprint, own_message, read_message
from ..history import Edits, Message
from ..turns import has, split_turns
from .record import Kept
from .slot import Slot

_OPENER = "[The conversation so far is condensed below.]"
_RECEIPT = "[Notes received.]"
_GAP = "[Turns omitted]"


class Own(NamedTuple):
    """A message of ours."""

    role: str
    text: str


_DIGEST = Own("user", "")
Stretch = list[Slot]
"""Messages that were neighbours in the conversation."""


def arrange(stretches: Sequence[Stretch], digest: str) -> list[Kept]:
    if not digest:
        return [_kept(slot) for stretch in stretches for slot in stretch]
    kept = []
    for entry in _lay_out(stretches):
        if isinstance(entry, Slot):
            kept.append(_kept(entry))
        else:
            kept.append(_kept_own(entry, digest))
    return kept


def bridges(stretches: Sequence[Stretch]) -> list[Own]:
    """Our messages other than the digest."""
    return [entry for entry in _lay_out(stretches) if isinstance(entry, Own) and entry is not _DIGEST]


class _Layout:
    def __init__(self) -> None:
        self.entries: list[Slot | Own] = []
        self._speaker = ""
        """Who spoke last, instructions aside: "user" (a result too) or "assistant". Empty if either may follow."""
        self._ends_in_instruction = False
        self._after_gap = False

    def add_own(self, own: Own) -> None:
        if own.role == self._speaker:
            self._bridge()
        self._append(own, own.role)

    def add_stretch(self, stretch: Stretch) -> None:
        self._after_gap = True
        if _is_between_turns(stretch):
            self._end_with_user()
        for slot in stretch:
            self._add(slot)

    def _add(self, slot: Slot) -> None:
        message = slot.message
        if message.role == "system":
            self.entries.append(slot)
            self._ends_in_instruction = True
            return
        if self._after_gap and message.role == self._speaker and not _is_bare_summary(message):
            self._bridge()
        self._append(slot, _speaker_of(message))
        self._after_gap = False

    def _end_with_user(self) -> None:
        if self._ends_in_instruction and self._speaker == "user":
            self._bridge()
        if self._speaker == "assistant":
            self._bridge()

    def _bridge(self) -> None:
        """Let the other side speak."""
        role = "assistant" if self._speaker == "user" else "user"
        text = _RECEIPT if self.entries[-1] is _DIGEST else _GAP
        self._append(Own(role, text), role)

    def _append(self, entry: Slot | Own, speaker: str) -> None:
        self.entries.append(entry)
        self._speaker = speaker
        self._ends_in_instruction = False


def _lay_out(stretches: Sequence[Stretch]) -> list[Slot | Own]:
    before, after = _around_digest(stretches)
    layout = _Layout()
    if before and not _can_open(before[0][0]):
        layout.add_own(Own("user", _OPENER))
    for stretch in before:
        layout.add_stretch(stretch)
    layout.add_own(_DIGEST)
    for stretch in after:
        layout.add_stretch(stretch)
    return layout.entries


def _around_digest(stretches: Sequence[Stretch]) -> tuple[list[Stretch], list[Stretch]]:
    """The digest comes first, or after the provider's own summary, since a provider ignores all that precedes that."""
    count = _messages_before_digest([slot.message for stretch in stretches for slot in stretch])
    before = []
    after = []
    for stretch in stretches:
        if count:
            before.append(stretch[:count])
        if count < len(stretch):
            after.append(stretch[count:])
        count = max(count - len(stretch), 0)
    return before, after


def _messages_before_digest(messages: list[Message]) -> int:
    """Up to the end of the last turn with a provider's summary. The newest turn stays last, even if it has one."""
    if not any(message.provider_summary for message in messages):
        return 0
    for turn in reversed(split_turns(messages)[:-1]):
        if any(messages[index].provider_summary for index in turn):
            return turn.stop
    return 0


def _can_open(slot: Slot) -> bool:
    return slot.message.role == "user" or (slot.message.provider_summary and slot.position == 0)


def _is_between_turns(stretch: Stretch) -> bool:
    """Whether it opens with an instruction that stands as Anthropic wants them: no user's message follows."""
    if stretch[0].message.wire.get("role") != "system":
        return False
    following = (slot.message.role for slot in stretch if slot.message.role != "system")
    return next(following, None) != "user"


def _is_bare_summary(message: Message) -> bool:
    """The compaction item of Responses, which nobody says."""
    return message.provider_summary and "role" not in message.wire


def _speaker_of(message: Message) -> str:
    if _is_bare_summary(message):
        return ""
    if message.role != "assistant":
        return "user"
    # Nothing may come between a call and its result, or between reasoning and what it led to.
    awaits_result = any(part.kind == "call" and not part.running for part in message.parts)
    return "assistant" if has(message, "assistant") and not awaits_result else ""


def _kept(slot: Slot) -> Kept:
    shown = slot.message
    if slot.edits:
        shown = read_message(edited(slot.message, slot.edits), 0)
    return Kept(slot.index, slot.position, slot.edits, fingerprint(shown))


def _kept_own(own: Own, digest: str) -> Kept:
    wire = own_message(own.text or digest, own.role, like=())
    shown = read_message(wire, 0)
    edits: Edits = {0: own.text} if own.text else {}
    return Kept(index=None, position=None, edits=edits, fingerprint=fingerprint(shown), role=own.role)
