"""What a conversation's last request leaves for its next one. It holds hashes and figures, never text."""

from collections.abc import Sequence
from itertools import groupby
from typing import Literal

import msgspec
from msgspec.structs import replace

from ..formats.caching import CacheUse
from .calibration import Calibration
from .transcript import Transcript

Key = tuple[int, int]
"""The length and the hash of a history."""
Ending = Literal["kept", "dropped", "rewritten"]


class Model(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str = ""
    window: int | None = None
    """Where a framework knows it."""
    max_output: int = 0
    """The request's `max_tokens`, where we are shown it."""


class Footprint(msgspec.Struct, omit_defaults=True):
    # Which conversation it is

    length: int = 0
    """How many messages of the history the next request is expected to repeat."""
    chain: int = 0
    """Their hash."""
    stem: int = 0
    """The hash of all of them but the last."""
    openings: tuple[int, ...] = ()
    """The fingerprints of the first message, in the history and in the view."""
    began_at: float = 0.0
    """When its first request was sent."""
    ending: Ending = "kept"
    """What the caller does with a request's last message. A reminder is dropped, or cut out of its message."""

    # How large it was

    model: Model = Model()
    compaction: str = ""
    """The name of the record that shaped the view."""
    fixed: int = 0
    """The estimate of what is sent beside the view: instructions, tools and a reminder."""
    estimate: int = 0
    calibration: Calibration = Calibration()
    widest_window: int = 0
    """The most room that results have had. One that was sent whole then stays whole."""

    # How it went

    sent_at: float = 0.0
    is_answered: bool = False
    """The caller reports replies. The footprint is then stored with the reply's usage, in one write."""
    cached_tokens: int | None = None
    has_cache: bool = False
    """Some reply has shown that the provider caches this conversation."""
    cache_lifetime: int | None = None
    """In seconds, if a reply has said it."""
    long_pauses: int = 0
    """How many requests in a row, up to this one, came later than the shortest-lived cache lasts."""
    refusal: Literal["tokens", "bytes"] | None = None
    """What the provider found too many. The next request then compacts."""
    is_corrected: bool = False
    """The calibration comes from a refusal, and no request has got through since."""

    @property
    def key(self) -> Key:
        return self.length, self.chain

    @property
    def tokens(self) -> int:
        return self.calibration.tokens(self.estimate)

    def opens_as(self, openings: tuple[int, ...]) -> bool:
        """Whether it is of the conversation that had these openings, which a compaction may since have changed."""
        return any(opening in openings for opening in self.openings)

    def may_have_branched(self, transcript: Transcript) -> bool:
        """Whether the transcript adds to this request without its reply, as a sub-agent's that inherits it does."""
        added = transcript[self.length :] if self.length and self.ending == "kept" else []
        return bool(added) and not any(message.role == "assistant" for message in added)

    def answered(self, cache: CacheUse) -> "Footprint":
        return replace(
            self,
            is_answered=True,
            is_corrected=False,
            cached_tokens=cache.read,
            has_cache=self.has_cache or cache.is_on,
            cache_lifetime=cache.lifetime or self.cache_lifetime,
        )


def recall(footprints: Sequence[Footprint], transcript: Transcript) -> Footprint:
    """What is known of the conversation that this transcript belongs to. `footprints` has the newest first."""
    continued = list(filter(None, (_as_continued(footprint, transcript) for footprint in footprints)))
    if continued:
        return max(continued, key=lambda footprint: footprint.length)
    # It was edited, forked or written back.
    for footprint in footprints:
        if transcript and transcript.fingerprint(0) in footprint.openings:
            return replace(footprint, length=0, chain=0, calibration=footprint.calibration.unconfirmed())
    if not footprints:
        return Footprint()
    # Failing better knowledge, a new conversation goes to the same provider as the last one did.
    newest = footprints[0]
    return Footprint(model=newest.model, fixed=newest.fixed, calibration=newest.calibration.unconfirmed())


def _as_continued(footprint: Footprint, transcript: Transcript) -> Footprint | None:
    """The footprint, cut back to what the transcript repeats of it. None unless that is all, or all but the end."""
    length = footprint.length
    if transcript.starts_with(length, footprint.chain):
        return footprint
    if not transcript.starts_with(length - 1, footprint.stem):
        return None
    roles_since = [message.role for message in transcript[length - 1 :]]
    if sum(role == "assistant" for role, _ in groupby(roles_since)) != 1:  # the next request holds one more reply
        return None
    reply_took_its_place = transcript[length - 1].role == "assistant"
    return replace(
        footprint,
        length=length - 1,
        chain=footprint.stem,
        ending="dropped" if reply_took_its_place else "rewritten",
        calibration=footprint.calibration.unconfirmed(),
    )
