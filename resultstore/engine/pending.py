"""A `compact_next` that waits in the state for the requests that it is meant for.

Its caller does not say which conversation it means. We take it for the main one, and for the one that spoke last.
"""

import msgspec
from msgspec.structs import replace

from .footprint import Footprint, Key
from .transcript import Transcript

_MOST_SERVED = 32  # each takes room in the state; so many branches from one point are a swarm, and it ends there


class PendingCompaction(msgspec.Struct, frozen=True):
    focus: bytes | None
    asked_at: float
    conversations: tuple[tuple[int, ...], ...] = ()
    """The openings of those that still wait for it, the main one first. With none under way, it is for any."""
    forks: tuple[Key, ...] = ()
    """Where the main conversation stood. A sub-agent that inherits that history cannot be told from its parent, so
    each branch from there compacts once."""
    served: tuple[Key, ...] = ()
    """The requests that have compacted for it."""

    @property
    def is_done(self) -> bool:
        """But for branches that may never come."""
        return bool(self.served) and not self.conversations

    def is_for(self, last: Footprint, transcript: Transcript) -> bool:
        if _goes_on_from(self.served, transcript):
            return False
        if self.is_done:
            return _goes_on_from(self.forks, transcript)
        if not self.conversations:
            return True
        return any(last.opens_as(openings) for openings in self.conversations)

    def after(self, last: Footprint, now: Footprint) -> "PendingCompaction | None":
        """What is left of it once this conversation has compacted. A sub-agent does not use it up."""
        if len(self.served) >= _MOST_SERVED:
            return None
        waiting = []
        for openings in self.conversations:
            if last.opens_as(openings):
                break
            waiting.append(openings)
        return replace(self, conversations=tuple(waiting), served=(*self.served, now.key))


def _goes_on_from(requests: tuple[Key, ...], transcript: Transcript) -> bool:
    return any(transcript.starts_with(length, chain) for length, chain in requests)
