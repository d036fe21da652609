"""A caller's history in the neutral model, kept between requests so that only new messages are read.

A new `Session` has read none. It would spend most of a request on messages that are long folded away, only to learn
their hash. So a compaction's record has a shortcut for each block of them: from the hash of the block's bytes, which
is quick to take, to the chain after it. Such a block is read only if something asks for one of its messages.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, overload

import msgspec
from xxhash import xxh3_64_intdigest

from ..formats import fingerprint, is_instruction, read_message, snapshot, spelling
from ..history import Message, Wire

Shortcuts = Mapping[int, int]
"""The hash of a block -> the chain after it."""

BLOCK = 64  # messages: few enough to read in half a millisecond, and a record's shortcuts stay small


class Agreement(NamedTuple):
    length: int
    """How many leading messages of two histories say the same."""
    respelled: dict[int, Message]
    """By index, those among them that are spelled differently."""


def split_instructions(messages: list[Any]) -> tuple[list[Any], list[Any]]:
    """The leading system and developer messages, and the rest. Records do not depend on the former."""
    count = 0
    while count < len(messages) and is_instruction(messages[count]):
        count += 1
    return messages[:count], messages[count:]


class Transcript(Sequence[Message]):
    """The history after its leading instructions. An `offset` is their number, for naming a message in an error."""

    def __init__(self) -> None:
        # Four columns, with an entry for each message. The snapshots are a list so that one `==` compares them all.
        self._messages: list[Message | None] = []
        """None in a block that is skipped."""
        self._fingerprints: list[int] = []
        self._chains: list[int | None] = []
        """For each message, the hash of it and all before it. A block that is skipped has only its last."""
        self._snapshots: list[Any] = []
        """Copies of the caller's messages, by which an edit in place is seen."""
        self._borrowed: dict[int, int] = {}
        """By its start, the hash of each skipped block whose snapshots are still the caller's own messages."""

    def __len__(self) -> int:
        return len(self._messages)

    @overload
    def __getitem__(self, index: int) -> Message: ...
    @overload
    def __getitem__(self, index: slice) -> list[Message]: ...
    def __getitem__(self, index: int | slice) -> Message | list[Message]:
        if isinstance(index, slice):
            indexes = range(len(self._messages))[index]
            return [self._messages[at] or self[at] for at in indexes]
        message = self._messages[index]
        if message is None:
            self._read_block_of(index % len(self))
            return self[index]
        return message

    def copy(self) -> "Transcript":
        twin = Transcript()
        vars(twin).update({name: column.copy() for name, column in vars(self).items()})
        return twin

    def fingerprint(self, index: int) -> int:
        if self._messages[index] is None:
            self._read_block_of(index)
        return self._fingerprints[index]

    def chain(self, length: int) -> int:
        if length <= 0:
            return 0
        if self._chains[length - 1] is None:
            self._read_block_of(length - 1)
        return self._chains[length - 1] or 0

    def starts_with(self, length: int, chain: int) -> bool:
        return 0 < length <= len(self._chains) and self.chain(length) == chain

    def end_of_reply(self, start: int) -> int:
        """The index after the first reply from `start` on. The transcript's length if there is none."""
        for index in range(start + 1, len(self)):
            if self[index - 1].role == "assistant" and self[index].role != "assistant":
                return index
        return len(self)

    # No block is skipped that has a cache marker or the first message of its spelling, so these need read none.

    def examples(self, end: int) -> list[Message]:
        """Messages before `end`, with the first of each spelling among them."""
        return [message for message in self._messages[:end] if message]

    def has_reply(self, start: int = 0) -> bool:
        for index in range(start, len(self._messages)):
            message = self._messages[index]
            if message and message.role == "assistant":
                return True
        return False

    def cache_markers(self, end: int) -> dict[int, Wire]:
        """By the index of their message."""
        markers = {}
        for index, message in enumerate(self._messages[:end]):
            if message and message.cache_marker:
                markers[index] = message.cache_marker
        return markers

    # Following the caller's history

    def is_extended_by(self, history: list[Any]) -> bool:
        return history[: len(self._snapshots)] == self._snapshots

    def agreement(self, history: Sequence[Any], offset: int) -> Agreement:
        respelled: dict[int, Message] = {}
        for index, (ours, theirs) in enumerate(zip(self._snapshots, history, strict=False)):
            if ours != theirs:
                message = read_message(theirs, offset + index)
                if fingerprint(message) != self.fingerprint(index):
                    return Agreement(index, respelled)
                respelled[index] = message
        return Agreement(min(len(self), len(history)), respelled)

    def respell(self, history: Sequence[Any], respelled: dict[int, Message]) -> None:
        for index, message in respelled.items():
            self._messages[index] = message
            self._snapshots[index] = _snapshot(history[index], message)

    def extend(self, history: list[Any], offset: int, shortcuts_for: Callable[[int], Shortcuts]) -> None:
        """`shortcuts_for` takes a history's length, and reads a record. The first block is never skipped."""
        is_worth_a_read = not self._messages and len(history) >= 2 * BLOCK
        shortcuts = shortcuts_for(len(history)) if is_worth_a_read else {}
        index = len(self)
        while index < len(history):
            if shortcuts and index % BLOCK == 0 and self._skip(history[index : index + BLOCK], shortcuts):
                index += BLOCK
            else:
                self._append(history[index], offset)
                index += 1

    def _append(self, original: Any, offset: int) -> None:
        index = len(self._messages)
        message = read_message(original, offset + index)
        its_fingerprint = fingerprint(message)
        self._chains.append(_extended(self.chain(index), its_fingerprint))
        self._fingerprints.append(its_fingerprint)
        self._snapshots.append(_snapshot(original, message))
        self._messages.append(message)

    def truncate(self, length: int) -> None:
        if length < len(self._messages) and self._messages[length] is None:
            self._read_block_of(length)  # a part of a block has no shortcut
        for column in (self._snapshots, self._messages, self._fingerprints, self._chains):
            del column[length:]
        if self._borrowed:
            self._borrowed = {start: key for start, key in self._borrowed.items() if start < length}

    # Shortcuts

    def shortcuts(self, length: int) -> Iterator[tuple[int, int]]:
        """For the blocks within `length` that may be skipped: the hash of each, and the chain after it."""
        spellings: set[object] = set()
        for start in range(0, length - BLOCK + 1, BLOCK):
            end = start + BLOCK
            messages = [message for message in self._messages[start:end] if message]
            new_spellings = set(map(spelling, messages)) - spellings
            spellings |= new_spellings
            if new_spellings or any(message.cache_marker for message in messages):
                continue
            key = _block_hash(self._snapshots[start:end], self.chain(start))
            if key is not None:
                yield key, self.chain(end)

    def stop_borrowing(self) -> bool:
        """Copy the skipped messages, now that there is a second request. False if the caller has changed one."""
        for start, key in self._borrowed.items():
            block = self._snapshots[start : start + BLOCK]
            if _block_hash(block, self.chain(start)) != key:
                return False
            self._snapshots[start : start + BLOCK] = snapshot(block)
        self._borrowed.clear()
        return True

    def _skip(self, block: list[Any], shortcuts: Shortcuts) -> bool:
        start = len(self._messages)
        key = _block_hash(block, self.chain(start))
        if key is None or key not in shortcuts:
            return False
        self._borrowed[start] = key
        self._snapshots += block
        self._messages += [None] * BLOCK
        self._fingerprints += [0] * BLOCK
        self._chains += [None] * BLOCK
        self._chains[-1] = shortcuts[key]
        return True

    def _read_block_of(self, index: int) -> None:
        start = index - index % BLOCK
        for at, original in enumerate(self._snapshots[start : start + BLOCK], start):
            message = self._messages[at] = read_message(original, at)
            self._snapshots[at] = _snapshot(original, message)
            self._fingerprints[at] = fingerprint(message)
            self._chains[at] = _extended(self.chain(at), self._fingerprints[at])
        self._borrowed.pop(start, None)


def _extended(chain: int, fingerprint: int) -> int:
    return xxh3_64_intdigest(fingerprint.to_bytes(8), seed=chain)


def _block_hash(block: list[Any], chain: int) -> int | None:
    """Of the messages as they are spelled, after this chain. None for SDK objects and lone surrogates."""
    try:
        return xxh3_64_intdigest(msgspec.msgpack.encode(block), seed=chain)
    except (TypeError, ValueError, OverflowError, RecursionError):
        return None


def _snapshot(original: Any, message: Message) -> Any:
    """The wire copy serves, unless the original holds SDK objects."""
    if type(original) is dict and original == message.wire:
        return message.wire
    return snapshot(original)
