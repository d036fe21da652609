"""Noticing from its count that a server has left a part of the prompt out.

A count that is somewhat low proves nothing. Tokenizers differ, a chat template may leave out tools, reasoning and what
a reply says beside its calls, and some versions of Ollama count only what was not cached.
"""

from ..compaction import Slot
from .request import Prepared

_LEAST_SCALE = 0.5
"""Of our estimate of a text. It is well below what `Calibration` takes any tokenizer to count."""

_MOST_SCALE = 1.6
"""Of our estimate of what is new in a request. A count within that may be of the uncached part alone."""


def was_truncated(prepared: Prepared, reported: int) -> bool:
    """Ask before the count has calibrated the footprint."""
    footprint = prepared.footprint
    assert footprint
    new = footprint.estimate - footprint.calibration.confirmed
    if reported <= _MOST_SCALE * new:
        return False
    return reported < _LEAST_SCALE * sum(map(_surely_shown, prepared.slots))


def _surely_shown(slot: Slot) -> int:
    """The tokens that every template shows."""
    parts = slot.message.parts
    if any(part.kind == "call" for part in parts):
        return 0
    return sum(slot.sizes[at] for at, part in enumerate(parts) if part.kind in ("user", "assistant", "result"))
