"""Having a view compacted, and taking up the outcome. An ordinary request does not come here."""

import time
from functools import partial

from msgspec.structs import replace

from .. import traces
from ..compaction import Compactor, DoesNotFit, Job, Outcome, attachment_tokens
from ..errors import ContextOverflow, CorruptData, StorageError
from ..events import Events
from ..offloading import Offloader
from .admission import admit
from .frame import Frame
from .notes import Notebook
from .overflow import view_overflow
from .records import Records
from .writeback import recognise


class Fitter:
    def __init__(
        self, records: Records, notebook: Notebook, offloader: Offloader, compactor: Compactor, events: Events
    ) -> None:
        self._records = records
        self._notebook = notebook
        self._offloader = offloader
        self._compactor = compactor
        self._events = events

    def fit(self, frame: Frame) -> None:
        """Bring the view within its limits, or raise `ContextOverflow`."""
        if frame.limits().hard < 0:
            raise view_overflow(frame, left=())
        try:
            while frame.may_need_compaction() and not self._can_wait_for_notes(frame):
                is_settled = self._compact(frame)
                if is_settled:
                    return
        except DoesNotFit as error:
            raise view_overflow(frame, error.slots) from None
        except StorageError as error:
            self._go_on_uncompacted(frame, error)

    def is_near_compaction(self, frame: Frame) -> bool:
        return self._compactor.is_near(self._job(frame)._replace(asked_for=False))

    def _compact(self, frame: Frame) -> bool:
        """False if the view must be judged again: a record was damaged, or another worker's has won."""
        view = frame.view
        started = time.time()
        job = self._job(frame)
        try:
            outcome = self._compactor.run(job)
        except CorruptData as error:  # in the archives of the compaction before
            if not job.parent or not self._records.discard(str(job.parent.name), error):
                raise
            self._records.apply_newest(frame.listing, view, frame.last)
            admit(frame, self._records, self._offloader)
            return False
        if outcome is None:
            return True

        shortcuts = view.transcript.shortcuts(outcome.record.name.covers)
        record = replace(outcome.record, shortcuts=list(shortcuts))
        winner = self._records.publish(record)
        if winner is None:
            return False
        if winner is record:
            self._announce(outcome, frame, started)
        else:
            frame.asked = None  # it is done, but another worker's view may not suit this request's tools
        view.apply(winner)
        view.has_stale_reasoning = False
        admit(frame, self._records, self._offloader)
        return winner is record

    def _can_wait_for_notes(self, frame: Frame) -> bool:
        """No request waits for notes that are under way. But their compaction does, if it is only to save money."""
        view = frame.view
        limits = frame.limits()
        if frame.asked or view.has_stale_reasoning:
            return False
        if view.tokens > limits.latest or limits.is_urgent(view.tokens, view.result_tokens):
            return False
        return self._notebook.are_under_way(frame)

    def _job(self, frame: Frame) -> Job:
        view = frame.view
        parent, slots = recognise(view, partial(self._records.named, frame.listing))
        length = len(view.transcript)
        name_without_last = None
        if frame.last.ending == "rewritten" and length > max(view.covered, 1):
            name_without_last = self._records.next_name(view, length - 1)
        limits_after = frame.limits_after_rewrite()
        return Job(
            name=self._records.next_name(view, length),
            name_without_last=name_without_last,
            made_for=frame.request_hash(limits_after),
            slots=slots,
            parent=parent,
            size=view.tokens,
            counter=view.counter,
            limits=frame.limits(),
            limits_after=limits_after,
            instructions=frame.prefix.instructions,
            asked_for=frame.asked is not None,
            focus=frame.asked.focus if frame.asked else None,
            has_too_much_media=frame.last.refusal == "bytes",
            is_required=view.has_stale_reasoning,
            is_cold=frame.is_due_on_cold_cache(),
            notes=self._notebook.newest(frame),
        )

    def _go_on_uncompacted(self, frame: Frame, error: StorageError) -> None:
        view = frame.view
        if view.has_stale_reasoning:
            view.drop_signed_reasoning()
        if view.tokens > frame.limits().largest(attachment_tokens(view.slots)):
            raise ContextOverflow(
                f"The request does not fit, and nothing can be cut because the store has failed: {error}"
            ) from error
        self._events.warn("store_failed", f"The history is sent uncompacted, because it cannot be stored: {error}")

    def _announce(self, outcome: Outcome, frame: Frame, started: float) -> None:
        stages = {stage: frame.tokens_with(size) for stage, size in outcome.stages.items()}
        before = frame.tokens_with(frame.view.tokens)
        *_, after = stages.values()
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
            cold_cache=frame.has_cache_expired(),
        )
        archived = digest.user_messages_archived
        if archived:
            message = f"{archived} old user messages did not fit the digest"
            self._events.warn("user_text_archived", message, count=archived)
        if outcome.user_parts_cut:
            message = "Part of the current question is too large for the context, and was stored in its place"
            self._events.warn("question_offloaded", message, count=outcome.user_parts_cut)
