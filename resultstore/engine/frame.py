"""What one request's view is fitted to: its window, its fixed part, and what the store knew when it came."""

from typing import Any

import msgspec
from msgspec.structs import replace

from .. import budget
from ..budget import Limits
from ..formats import plain
from ..formats.caching import SHORTEST_LIFETIME, lifetime, marked_lifetime, markers_in, needs_markers
from ..history import Message
from ..policy import Policy
from .calibration import Calibration, usual_scale
from .footprint import Footprint, Model
from .prefix import Prefix
from .records import Listing
from .request import Asker
from .view import View

_TRUSTED_SECONDS = 300  # a loop of retries gets one answer, and finding out later costs one refused request


class Frame(msgspec.Struct, frozen=True):
    policy: Policy
    listing: Listing
    instructions: list[Any]
    """The messages that lead the history."""
    prefix: Prefix
    model: Model
    window: int
    last: Footprint
    """Of the same conversation's last request."""
    reminder: Message | None
    """A closing message that the caller will not keep. It is sent after the view."""
    expiring: int
    """The tokens of instructions that the provider shows in this request only."""
    knows_tools: bool
    can_read_back: bool
    asker: Asker | None
    """None where the model is not to be asked for notes."""
    requested_lifetime: int | None
    """The seconds that the request asks the provider's cache to last, outside its messages."""
    now: float

    @property
    def fixed(self) -> int:
        """The estimate of what is sent beside the view."""
        fixed = self.prefix.tokens + self.expiring + (self.reminder.tokens if self.reminder else 0)
        return fixed if self.knows_tools else max(fixed, self.last.fixed)

    # Sizes

    def calibration(self, view: View) -> Calibration:
        last = self.last
        if self.model.name != last.model.name:
            return Calibration(usual_scale(self.model.name), last.calibration.hidden, last.calibration.hidden)
        if view.compaction != last.compaction or self.fixed < last.fixed:
            return last.calibration.unconfirmed()
        return last.calibration

    def has_doubtful_calibration(self) -> bool:
        """What raised it may have been in one request only, such as a server's web search or a video."""
        last = self.last
        is_raised = last.calibration.overhead > 0 or last.calibration.scale > usual_scale(self.model.name)
        passed_the_window = last.tokens > self.window and not last.refusal  # and yet it was accepted
        return is_raised and (passed_the_window or self.now - last.sent_at > _TRUSTED_SECONDS)

    def uncalibrated(self) -> "Frame":
        last = replace(self.last, calibration=Calibration(usual_scale(self.model.name)), is_corrected=False)
        return replace(self, last=last)

    def limits(self, view: View) -> Limits:
        return self._limits(self.calibration(view))

    def limits_after_rewrite(self, view: View) -> Limits:
        return self._limits(self.calibration(view).unconfirmed())

    def window_for_results(self, end: int) -> int:
        """What limits scale with, for results that end at this index of the transcript."""
        window = budget.window_for_results(self.window, self.fixed)
        were_sent = end <= self.last.length
        return max(window, self.last.widest_window) if were_sent else window

    # The provider's cache

    def cache_lifetime(self, view: View) -> int | None:
        """In seconds. None if it is not known."""
        return lifetime(self.model.name, self._stated_lifetime(view))

    def has_cache_expired(self, view: View) -> bool:
        """False unless we know that there was a cache, and that it is gone."""
        if not self.last.has_cache or not self._follows_long_pause():
            return False
        seconds = self.cache_lifetime(view)
        return seconds is not None and self.now - self.last.sent_at > seconds

    def lacks_markers(self, view: View) -> bool:
        """Whether the model caches only on request, and no request for it is to be seen."""
        return needs_markers(self.model.name) and self._stated_lifetime(view) is None

    # What comes of the request

    def messages(self, view: View, *, only_to_read: bool) -> list[Any]:
        """What is sent."""
        wires = view.wires() if only_to_read else view.copied_wires()
        reminder = [self.reminder.wire] if self.reminder else []
        return [*plain(self.instructions), *wires, *reminder]

    def lasting_length(self, view: View) -> int:
        """How many of the transcript's messages the next request is expected to repeat."""
        length = len(view.transcript)
        return length - 1 if self.last.ending == "rewritten" and length > 1 else length

    def footprint(self, view: View) -> Footprint:
        transcript = view.transcript
        length = self.lasting_length(view)
        ends_edited = view.slots and view.slots[-1].edits  # a caller who writes our edit back rewrites nothing
        now = self.now
        return replace(
            self.last,
            length=length,
            chain=transcript.chain(length),
            stem=0 if ends_edited else transcript.chain(length - 1),
            openings=view.openings(),
            began_at=self.last.began_at or now,
            model=self.model,
            compaction=view.compaction,
            fixed=self.fixed,
            estimate=self.fixed + view.tokens,
            calibration=self.calibration(view),
            widest_window=self.window_for_results(0),
            sent_at=now,
            long_pauses=self.last.long_pauses + 1 if self._follows_long_pause() else 0,
            refusal=None,
        )

    def _follows_long_pause(self) -> bool:
        return bool(self.last.sent_at) and self.now - self.last.sent_at > SHORTEST_LIFETIME

    def _stated_lifetime(self, view: View) -> int | None:
        """A marker on the instructions says least, since it may outlast those on the history."""
        on_messages = marked_lifetime(view.transcript.cache_markers(len(view.transcript)).values())
        stated = filter(None, (on_messages, self.requested_lifetime, self.last.cache_lifetime))
        return max(stated, default=None) or marked_lifetime(markers_in(self.prefix.source))

    def _limits(self, calibration: Calibration) -> Limits:
        policy = self.policy
        window = self.window - policy.reserve_output_tokens
        margin = budget.EXACT_MARGIN if policy.exact_tokens else budget.ESTIMATE_MARGIN
        return Limits.of(
            policy,
            self.fixed,
            start=calibration.estimate_at(budget.compaction_start(policy, window)),
            safe=calibration.safe_estimate_at(window, margin),
            expected=calibration.estimate_at(window),
        )
