"""A view in the middle of a compaction, and the cuts that can be made to it."""

from collections.abc import Callable, Container, Iterable, Iterator
from typing import NamedTuple

from ..history import ATTACHMENTS, Part
from ..offloading import Offloader, is_own_tool, stub_handle
from ..tokens import MESSAGE_OVERHEAD, Counter
from .arrangement import Stretch, arrange, bridges
from .lossless import Cleaner, cleaned_handle, footer
from .record import Kept
from .reserved import Turns
from .slot import Slot

CLEARED = "[Old tool result content cleared]"
_SHORT = 200  # characters: more than any marker of ours, and too few for cleaning to pay for its footer


class _Piece(NamedTuple):
    """A part of a message, and its present text."""

    slot: Slot
    at: int
    part: Part
    text: str

    @property
    def tokens(self) -> int:
        return self.slot.sizes[self.at]


class Draft:
    def __init__(
        self,
        slots: list[Slot],
        turns: Turns,
        handle: Callable[[Slot, int], str],
        pinned: Container[str],
        counter: Counter,
    ) -> None:
        """`handle` gives the handle under which a part of a slot is archived."""
        self._slots = slots
        self._turns = turns
        self._handle = handle
        self._pinned = pinned
        self._counter = counter
        self._all = range(len(turns.spans))
        self._kept = set(self._all)
        self._vanished: set[int | None] = set()
        """Messages that held nothing but reasoning that was dropped."""
        self._bridge_tokens: int | None = None
        """They change only when messages go."""

    # What is left

    @property
    def slots(self) -> list[Slot]:
        return [slot for slot in self._in(sorted(self._kept)) if slot.index not in self._vanished]

    @property
    def folded(self) -> list[Slot]:
        return list(self._in(turn for turn in self._all if turn not in self._kept))

    @property
    def tokens(self) -> int:
        """Without the digest, but with the messages that bridge the gaps."""
        if self._bridge_tokens is None:
            self._bridge_tokens = self._count_bridges()
        return sum(slot.tokens for slot in self.slots) + self._bridge_tokens

    @property
    def result_tokens(self) -> int:
        return sum(slot.result_tokens for slot in self.slots)

    @property
    def user_tokens(self) -> int:
        return sum(slot.tokens for slot in self.slots if slot.message.role == "user")

    def first_recent(self, budget: int) -> int:
        """The oldest turn from which on all fit in `budget`. The newest always count as recent."""
        first = self._turns.newest
        size = self._tokens_of(self._all[first:])
        while first:
            size += self._tokens_of([first - 1])
            if size > budget:
                break
            first -= 1
        return first

    def finish(self, digest: str) -> list[Kept]:
        self._drop_dangling_citations()
        return arrange(self._stretches(), digest)

    # Cuts

    def drop_signed_reasoning(self) -> None:
        for span in self._turns.spans:
            for index in span:
                slot = self._slots[index]
                reply_goes_on = index + 1 in span and self._slots[index + 1].message.role == "assistant"
                slot.drop_signed_reasoning(self._counter, may_vanish=reply_goes_on)
                if reply_goes_on and slot.edits and not any(slot.shown()):
                    self._vanished.add(slot.index)
                    self._bridge_tokens = None

    def clean(self, redact: Callable[[str], str]) -> None:
        """Newest first, so that a repeat points at the newest copy."""
        cleaner = Cleaner()
        for turn in reversed(self._all):
            pieces = list(self._cuttable([turn]))
            for slot, at, part, text in reversed(pieces):
                if part.kind != "result" or len(text) < _SHORT or stub_handle(text):
                    continue
                handle = self._handle(slot, at)
                if turn >= self._turns.newest or cleaned_handle(text):
                    cleaner.keep(text, handle)
                    continue
                cleaned = cleaner.clean(text, handle) + footer(handle)
                if len(cleaned) < len(text):
                    slot.edit(at, redact(cleaned), self._counter)

    def clear(self, before: int) -> None:
        """Replace the results of the turns up to `before` with their handles."""
        for slot, at, part, text in self._cuttable(range(before)):
            if _is_cleared(text):
                continue
            marker = f"{CLEARED} {self._handle(slot, at)}"
            saves_tokens = part.kind != "result" or self._counter.text(marker) < slot.sizes[at]
            if len(marker) < len(text) and saves_tokens:
                slot.edit(at, marker, self._counter)

    def fold(self, before: int) -> None:
        """Take out the turns up to `before`, but for those that must stay."""
        staying = self._turns.lasting.union(self._all[before:])
        self._kept &= self._turns.with_ties(staying)
        self._bridge_tokens = None

    def offload(
        self, offloader: Offloader, target: int, *, results_only: bool = False, spare_attachments: bool = False
    ) -> None:
        """The last resort: replace what is left of results, media and user text, the largest first."""
        cuttable = self._cuttable(sorted(self._kept), outputs_only=results_only)
        pieces = [piece for piece in cuttable if not _is_cleared(piece.text)]
        if spare_attachments:
            pieces = [piece for piece in pieces if not piece.slot.is_attachment(piece.at)]
        # What the model has just asked to read back goes last.
        pieces.sort(key=lambda piece: (is_own_tool(piece.part.tool), -piece.tokens))
        size = self.result_tokens if results_only else self.tokens
        for preview_room in (None, 0):  # with previews, and then without
            for piece in pieces:
                if size <= target:
                    return
                stub = self._stub(piece, offloader, preview_room)
                if stub and self._counter.own_text(stub) < piece.tokens:
                    size -= piece.tokens
                    piece.slot.edit(piece.at, stub, self._counter)
                    size += piece.tokens

    def _stub(self, piece: _Piece, offloader: Offloader, preview_room: int | None) -> str | None:
        if piece.part.kind in ATTACHMENTS:
            return f"[Attachment too large for the context, stored as {self._handle(piece.slot, piece.at)}]"
        return offloader.stub(piece.text, piece.part.tool or "user", preview_room)

    def _drop_dangling_citations(self) -> None:
        """A citation names a document by its number, which means another or none once an earlier one has gone."""
        numbers_moved = False
        for turn in self._all:
            is_kept = turn in self._kept
            for slot in self._in([turn]):
                for at, part in enumerate(slot.message.parts):
                    if part.citable and (not is_kept or at in slot.edits):
                        numbers_moved = True
                    elif part.cites and numbers_moved and is_kept and at not in slot.edits:
                        slot.edit(at, part.text, self._counter)

    # Finding things

    def _in(self, turns: Iterable[int]) -> Iterator[Slot]:
        return (self._slots[index] for turn in turns for index in self._turns.spans[turn])

    def _tokens_of(self, turns: Iterable[int]) -> int:
        return sum(slot.tokens for slot in self._in(turns))

    def _count_bridges(self) -> int:
        stretches = self._stretches()
        if not stretches:
            return 0
        has_gap = len(stretches) > 1 or bool(stretches[0][0].position)
        if not has_gap:
            return 0
        return sum(MESSAGE_OVERHEAD + self._counter.text(bridge.text) for bridge in bridges(stretches))

    def _stretches(self) -> list[Stretch]:
        """Positions show the gaps of earlier compactions too."""
        stretches: list[Stretch] = []
        expected = None
        for slot in self._in(sorted(self._kept)):
            if not stretches or slot.position != expected:
                stretches.append([])
            if slot.index not in self._vanished:
                stretches[-1].append(slot)
            expected = (slot.position or 0) + 1
        return [stretch for stretch in stretches if stretch]

    def _cuttable(self, turns: Iterable[int], *, outputs_only: bool = True) -> Iterator[_Piece]:
        """Results with the attachments that follow them, pinned tools aside; or also user text and other media."""
        for slot in self._in(turn for turn in turns if turn in self._kept):
            result = None  # the one that this part is, or is attached to
            for at, part, text in slot.shown():
                if part.kind == "result":
                    result = part
                elif part.kind == "user":
                    result = None
                if result:
                    is_allowed = result.tool not in self._pinned
                else:
                    is_users = part.kind == "user" or part.kind in ATTACHMENTS
                    is_allowed = is_users and not outputs_only and slot.message.role != "system"
                if is_allowed and part.at:
                    yield _Piece(slot, at, part, text)


def _is_cleared(text: str) -> bool:
    """In a view that was written back, the markers of a result and of its attachments read as one text."""
    return text.startswith(CLEARED) and len(text) < _SHORT
