"""Bringing a view up to date, and within its limits."""

import time
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from .. import traces
from ..budget import Limits
from ..compaction import COMPACT_TOOL, Compactor, DoesNotFit, Job, Outcome, requested_focus
from ..errors import ContextOverflow, CorruptData, StorageError
from ..events import Events
from ..offloading import Offloader
from .admission import admit
from .frame import Frame
from .notes import NoteTaker
from .overflow import prefix_overflow, view_overflow
from .records import Records
from .request import CompactNow
from .view import View
from .writeback import recognise


class Fitter:
    def __init__(
        self,
        records: Records,
        events: Events,
        offloader: Callable[[], Offloader],
        compactor: Callable[[], Compactor],
        note_taker: Callable[[], NoteTaker],
    ) -> None:
        """An ordinary request needs none of the last three, so they are made on first use."""
        self._note_taker = note_taker
        self._records = records
        self._offloader = offloader
        self._compactor = compactor
        self._events = events

    def fit(self, view: View, frame: Frame, asked: CompactNow | None) -> None:
        """Raises `ContextOverflow` if that cannot be done."""
        cap = frame.policy.max_prefix_tokens
        if cap is not None and frame.prefix.tokens > cap:
            raise prefix_overflow(frame)
        self._catch_up(view, frame)
        if frame.policy.compact_tool:
            asked = asked or _asked_by_model(view)
        if asked and not frame.last.refusal:  # a phase boundary
            self._note_taker().before_compaction(view, frame, asked.focus)
            frame = replace(frame, listing=self._records.listing())
        try:
            self._compact_if_due(view, frame, asked)
        except DoesNotFit as left:
            raise view_overflow(view, frame, left.slots) from None
        except StorageError as error:
            self._go_on_uncompacted(view, frame, error)

    def is_near_compaction(self, view: View, frame: Frame) -> bool:
        return self._compactor().is_near(self._job(view, frame, None))

    def _catch_up(self, view: View, frame: Frame) -> None:
        self._records.apply_newest(frame.listing, view)
        admit(view, frame, self._records, self._offloader)

    def _compact_if_due(self, view: View, frame: Frame, asked: CompactNow | None) -> None:
        """Each further round has set a damaged record aside, or taken up another worker's."""
        while _is_due(view, frame, asked) and not self._can_wait_for_notes(view, frame, asked):
            started = time.time()
            job = self._job(view, frame, asked)
            try:
                outcome = self._compactor().run(job)
            except CorruptData as error:
                if not job.parent or not self._records.discard(str(job.parent.name), error):
                    raise
                self._catch_up(view, frame)
                continue
            if outcome is None:
                return
            record = replace(outcome.record, shortcuts=list(view.transcript.shortcuts(outcome.record.name.covers)))
            winner = self._records.publish(record)
            if winner is None:
                continue
            is_ours = winner is record
            if is_ours:
                self._announce(outcome, view, frame, started)
            view.apply(winner)
            view.has_stale_reasoning = False
            admit(view, frame, self._records, self._offloader)
            if is_ours:
                return
            asked = None  # it is done, but another worker's view may not suit this request's tools

    def _can_wait_for_notes(self, view: View, frame: Frame, asked: CompactNow | None) -> bool:
        """No request waits for notes that are under way. But their compaction does, if it is only to save money."""
        limits = frame.limits(view)
        is_needed = view.tokens > limits.latest or limits.is_urgent(view.tokens, view.result_tokens)
        if asked or is_needed or view.has_stale_reasoning:
            return False
        return self._note_taker().notebook.under_way(frame.listing, view) is not None

    def _job(self, view: View, frame: Frame, asked: CompactNow | None) -> Job:
        parent, slots = recognise(view, partial(self._records.named, frame.listing))
        length = len(view.transcript)
        # A record that covers a message which the caller is about to rewrite would serve for one request only.
        last_will_change = frame.last.ending == "rewritten" and length > max(view.covered, 1)
        limits_after = frame.limits_after_rewrite(view)
        return Job(
            name=self._records.next_name(view, length),
            name_without_last=self._records.next_name(view, length - 1) if last_will_change else None,
            made_for=_request_hash(view, frame, limits_after),
            slots=slots,
            parent=parent,
            size=view.tokens,
            counter=view.counter,
            limits=frame.limits(view),
            limits_after=limits_after,
            instructions=frame.prefix.instructions,
            asked_for=asked is not None,
            focus=asked.focus if asked else None,
            has_too_much_media=frame.last.refusal == "bytes",
            is_required=view.has_stale_reasoning,
            is_cold=_is_cold(view, frame),
            notes=self._note_taker().notebook.newest(frame.listing, view),
        )

    def _go_on_uncompacted(self, view: View, frame: Frame, error: StorageError) -> None:
        if view.has_stale_reasoning:
            view.drop_signed_reasoning()
        if view.tokens > frame.limits(view).hard:
            raise ContextOverflow(
                f"The request does not fit, and nothing can be cut because the store has failed: {error}"
            ) from error
        self._events.warn("store_failed", f"The history is sent uncompacted, because it cannot be stored: {error}")

    def _announce(self, outcome: Outcome, view: View, frame: Frame, started: float) -> None:
        calibration = frame.calibration(view)
        stages = {stage: calibration.tokens(frame.fixed + size) for stage, size in outcome.stages.items()}
        before = calibration.tokens(frame.fixed + view.tokens)
        after = list(stages.values())[-1]
        traces.compaction(self._events.session_id, started, frame.model.name, before, after)
        digest = outcome.digest
        self._events.info(
            "compacted",
            f"Compacted {before:,} tokens to {after:,}; {digest.facts_kept:,} facts kept, "
            f"{digest.facts_archived:,} archived",
            tokens_before=before,
            tokens_after=after,
            stages=stages,
            facts_kept=digest.facts_kept,
            facts_archived=digest.facts_archived,
            cold_cache=frame.has_cache_expired(view),
        )
        archived = digest.user_messages_archived
        if archived:
            message = f"{archived} old user messages did not fit the digest"
            self._events.warn("user_text_archived", message, count=archived)
        if outcome.user_parts_cut:
            message = "Part of the current question is too large for the context, and was stored in its place"
            self._events.warn("question_offloaded", message, count=outcome.user_parts_cut)


def _is_due(view: View, frame: Frame, asked: CompactNow | None) -> bool:
    """Whether to put it to the compactor, which may still find the view better left as it is."""
    limits = frame.limits(view)
    if limits.hard < 0:
        raise DoesNotFit(())
    if not view.slots:
        return False
    if asked or view.has_stale_reasoning or _is_cold(view, frame):
        return True
    is_large = view.tokens > limits.trigger or limits.is_urgent(view.tokens, view.result_tokens)
    return is_large and not _is_compacted_for(view, frame, limits)


def _is_compacted_for(view: View, frame: Frame, limits: Limits) -> bool:
    """A compaction may have to leave a view large. A retry must then get that view, and not a second compaction."""
    return view.record is not None and view.record.made_for == _request_hash(view, frame, limits)


def _request_hash(view: View, frame: Frame, limits: Limits) -> int:
    chain = view.transcript.chain(len(view.transcript))
    return xxh3_64_intdigest(ascii((frame.model.name, *limits)).encode(), seed=chain)


def _is_cold(view: View, frame: Frame) -> bool:
    """Whether it is large enough to compact now that the cache has expired."""
    return frame.has_cache_expired(view) and frame.limits(view).is_due_if_cold(frame.policy, view.tokens)


def _asked_by_model(view: View) -> CompactNow | None:
    """Only its latest reply counts, and only until a compaction has covered that."""
    in_reply = False
    for slot in reversed(view.slots):
        is_assistant = slot.message.role == "assistant"
        if slot.position is not None or (in_reply and not is_assistant):
            break
        in_reply = is_assistant
        for part in slot.message.parts:
            if part.kind == "call" and part.tool == COMPACT_TOOL["name"]:
                return CompactNow(requested_focus(part.text))
    return None
