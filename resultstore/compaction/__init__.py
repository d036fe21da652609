"""Rare, deep rewrites of a view: lossless clean-up, clearing old results, folding old turns into a digest."""

from .compactor import Compactor, Summarize
from .job import AgentNotes, DoesNotFit, Job, Outcome
from .record import Kept, Record, RecordName, Stubs, pack, unpack
from .slot import Slot, attachment_tokens
from .tool import COMPACT_ANSWER, COMPACT_TOOL, call_to_compact, requested_focus

__all__ = [
    "COMPACT_ANSWER",
    "COMPACT_TOOL",
    "AgentNotes",
    "Compactor",
    "DoesNotFit",
    "Job",
    "Kept",
    "Outcome",
    "Record",
    "RecordName",
    "Slot",
    "Stubs",
    "Summarize",
    "attachment_tokens",
    "call_to_compact",
    "pack",
    "requested_focus",
    "unpack",
]
