"""One request while it is prepared: its view, and all that the view is fitted to."""

from typing import Any

import msgspec
from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from .. import budget
from ..budget import Limits
from ..formats import plain
from ..formats.caching import SHORTEST_LIFETIME, lifetime, marked_lifetime, markers_in, needs_markers
from ..history import Message
from ..policy import Policy
from .calibration import Calibration, usual_scale
from .footprint import Footprint, Model
from .pending import PendingCompaction
from .prefix import Prefix
from .records import Listing
from .request import Asker, CompactNow, Prepared
from .view import View

_TRUSTED_SECONDS = 300  # a loop of retries gets one answer, and finding out later costs one refused request


class Frame(msgspec.Struct, kw_only=True):
    # What is sent

    view: View
    instructions: list[Any]
    """The messages that lead the history."""
    prefix: Prefix
    reminder: Message | None
    """A closing message that the caller will not keep. It is sent after the view."""
    fixed: int
    """The estimate of all that is sent beside the view."""

    # What it must fit

    policy: Policy
    model: Model
    window: int

    # What the store knows

    listing: Listing
    last: Footprint
    """Of the same conversation's last request."""
    pending: PendingCompaction | None
    """A `compact_next` that this request takes up."""

    # What the caller says

    asked: CompactNow | None = None
    """Set if it is to be compacted whatever its size."""
    can_read_back: bool
    asker: Asker | None
    """None where the model is not to be asked for notes."""
    requested_lifetime: int | None
    """The seconds that the request asks the provider's cache to last, outside its messages."""
    now: float

    # Sizes

    def calibration(self) -> Calibration:
        known = self.last.calibration
        if self.model.name != self.last.model.name:
            return Calibration(usual_scale(self.model.name), overhead=known.hidden, hidden=known.hidden)
        if self.view.compaction != self.last.compaction or self.fixed < self.last.fixed:
            return known.unconfirmed()
        return known

    def has_doubtful_calibration(self) -> bool:
        """What raised it may have been in one request only, such as a server's web search or a video."""
        last = self.last
        is_raised = last.calibration.overhead > 0 or last.calibration.scale > usual_scale(self.model.name)
        passed_the_window = last.tokens > self.window and not last.refusal  # and yet it was accepted
        is_old = self.now - last.sent_at > _TRUSTED_SECONDS
        return is_raised and (passed_the_window or is_old)

    def drop_calibration(self) -> None:
        usual = Calibration(usual_scale(self.model.name))
        self.last = replace(self.last, calibration=usual, is_corrected=False)

    def tokens_with(self, view_tokens: int) -> int:
        """What the provider is expected to count for the request, with a view of this size."""
        return self.calibration().tokens(self.fixed + view_tokens)

    def limits(self) -> Limits:
        return self._limits(self.calibration())

    def limits_after_rewrite(self) -> Limits:
        return self._limits(self.calibration().unconfirmed())

    def window_for_results(self, end: int) -> int:
        """What limits scale with, for results that end at this index. One that was sent whole stays whole."""
        # A reply shows that they were sent, even in a history that has since been edited or written back.
        if end <= self.last.length or self.view.transcript.has_reply(start=end):
            return self._widest_window()
        return budget.window_for_results(self.window, self.fixed)

    def _widest_window(self) -> int:
        return max(budget.window_for_results(self.window, self.fixed), self.last.widest_window)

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

    # Whether to compact

    def may_need_compaction(self) -> bool:
        """False for an ordinary request. The compactor may still find the view better left as it is."""
        view = self.view
        limits = self.limits()
        if limits.hard < 0:  # not even an empty view fits
            return True
        if not view.slots:
            return False
        if self.asked or view.has_stale_reasoning or self.is_due_on_cold_cache():
            return True
        if view.tokens <= limits.trigger and not limits.is_urgent(view.tokens, view.result_tokens):
            return False
        # A compaction may have to leave a view large. A retry must then get that view, and not a second compaction.
        is_retry = view.record is not None and view.record.made_for == self.request_hash(limits)
        return not is_retry

    def is_due_on_cold_cache(self) -> bool:
        return self.has_cache_expired() and self.limits().is_due_if_cold(self.policy, self.view.tokens)

    def request_hash(self, limits: Limits) -> int:
        """Of the history, the model and the limits."""
        transcript = self.view.transcript
        setting = ascii((self.model.name, *limits)).encode()
        return xxh3_64_intdigest(setting, seed=transcript.chain(len(transcript)))

    # The provider's cache

    def cache_lifetime(self) -> int | None:
        """In seconds. None if it is not known."""
        return lifetime(self.model.name, self._stated_lifetime())

    def has_cache_expired(self) -> bool:
        """False unless we know that there was a cache, and that it is gone."""
        if not self.last.has_cache or self._pause() <= SHORTEST_LIFETIME:
            return False
        seconds = self.cache_lifetime()
        return seconds is not None and self._pause() > seconds

    def lacks_markers(self) -> bool:
        """Whether the model caches only on request, and no request for it is to be seen."""
        return needs_markers(self.model.name) and self._stated_lifetime() is None

    def _pause(self) -> float:
        """The seconds since the conversation's last request; 0 if we know of none."""
        return self.now - self.last.sent_at if self.last.sent_at else 0

    def _stated_lifetime(self) -> int | None:
        transcript = self.view.transcript
        markers = transcript.cache_markers(len(transcript))
        on_messages = marked_lifetime(markers.values())
        longest = max(on_messages or 0, self.requested_lifetime or 0, self.last.cache_lifetime or 0)
        # A marker on the instructions says least, since it may outlast those on the history.
        return longest or marked_lifetime(markers_in(self.prefix.source))

    # What comes of the request

    def prepared(self, *, only_to_read: bool) -> Prepared:
        messages = self.messages(only_to_read=only_to_read)
        prepared = Prepared(messages, self.model, self.window, self._footprint(), slots=self.view.slots.copy())
        if not self.last.may_have_branched(self.view.transcript):
            prepared.replaces = self.last.key
        return prepared

    def messages(self, *, only_to_read: bool) -> list[Any]:
        """What is sent."""
        messages: list[Any] = plain(self.instructions)
        messages += self.view.wires() if only_to_read else self.view.copied_wires()
        if self.reminder:
            messages.append(self.reminder.wire)
        return messages

    def lasting_length(self) -> int:
        """How many of the transcript's messages the next request is expected to repeat."""
        length = len(self.view.transcript)
        if self.last.ending == "rewritten" and length > 1:
            return length - 1
        return length

    def is_answered_already(self) -> bool:
        """Whether it repeats the last request, whose reply has been reported."""
        return self.last.is_answered and self.last.length == len(self.view.transcript)

    def can_save_with_usage(self) -> bool:
        """An ordinary request writes the state once. Where the caller reports replies, that waits for the usage."""
        last = self.last
        if self.pending or last.refusal or self.view.compaction != last.compaction:
            return False
        # Before the first reply we cannot know whether the caller reports them, and there is little to keep.
        return last.is_answered or not self.view.transcript.has_reply()

    def _footprint(self) -> Footprint:
        view = self.view
        last = self.last
        length = self.lasting_length()
        ends_edited = view.slots and view.slots[-1].edits  # a caller who writes our edit back rewrites nothing
        is_after_long_pause = self._pause() > SHORTEST_LIFETIME
        return replace(
            last,
            length=length,
            chain=view.transcript.chain(length),
            stem=0 if ends_edited else view.transcript.chain(length - 1),
            openings=view.openings(),
            began_at=last.began_at or self.now,
            model=self.model,
            compaction=view.compaction,
            fixed=self.fixed,
            estimate=self.fixed + view.tokens,
            calibration=self.calibration(),
            widest_window=self._widest_window(),
            sent_at=self.now,
            long_pauses=last.long_pauses + 1 if is_after_long_pause else 0,
            is_answered=False,  # until it is: a caller may stop reporting replies
            refusal=None,
        )
