"""Stored decisions: the outcome of a compaction, and the stubs that a turn's results were first sent as."""

import json
from typing import NamedTuple, TypeVar

import msgspec

from ..errors import CorruptData
from ..history import Edits
from ..storage import decode, encode

T = TypeVar("T")


class RecordName(NamedTuple):
    """A record applies to any history that starts with the messages that it covers. The greatest name wins."""

    covers: int
    chain: int
    """A hash of those messages."""
    generation: int
    """Counts compactions of the very same messages."""

    def __str__(self) -> str:
        return f"{self.covers}-{self.chain:016x}-{self.generation}"

    @classmethod
    def parse(cls, text: str) -> "RecordName | None":
        try:
            covers, chain, generation = text.split("-")
            return cls(int(covers), int(chain, 16), int(generation))
        except ValueError:
            return None


class Kept(msgspec.Struct, frozen=True):
    index: int | None
    """Its index in the history that was compacted. None for one of ours: the digest, or the text in `edits`."""
    position: int | None
    edits: Edits
    fingerprint: int
    """Of the message as edited, by which a view that was written back is recognised."""
    role: str = "user"
    """Of one of ours."""


class Record(msgspec.Struct, frozen=True):
    name: RecordName
    kept: list[Kept]
    digest: str
    archives: list[str]
    """Together they hold every message of the conversation so far."""
    positions: int
    """How many messages that is."""
    retracted: list[int]
    """Positions that the caller has since taken back or rewritten."""
    summaries: list[str]
    focus: str | None
    in_blocks: bool
    """The caller uses cache markers, so the digest is a block, whether or not it carries one just now."""
    noted: int = 0
    """How many of the conversation's messages the summaries tell of."""
    made_for: int | None = None
    """A hash of the request's history, model and limits, by which a retry is recognised."""
    shortcuts: list[tuple[int, int]] = []
    """For blocks of the covered messages, the hash of each as it was spelled, and the chain after it."""


Stubs = list[Edits]
"""The edits to each message of a run of results."""


def pack(record: msgspec.Struct | Stubs) -> bytes:
    # The standard library's JSON, unlike msgspec's, carries lone surrogates.
    return encode(json.dumps(msgspec.to_builtins(record), ensure_ascii=False))


def unpack(data: bytes, kind: type[T]) -> T:
    try:
        return msgspec.convert(json.loads(decode(data)), kind, str_keys=True)
    except (ValueError, msgspec.ValidationError) as error:
        raise CorruptData(f"it cannot be read: {type(error).__name__}") from None
