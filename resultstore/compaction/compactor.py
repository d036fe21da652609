"""One compaction, from a view to the record of what replaces it."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from .. import budget
from ..history import Note, Summaries
from ..offloading import Offloader
from ..policy import Policy
from ..storage import Store
from .archiver import Archiver, in_view
from .draft import Draft
from .job import DoesNotFit, Job, Outcome
from .record import Record, RecordName
from .slot import attachment_tokens
from .stages import Squeeze, run_stages
from .survey import Survey

if TYPE_CHECKING:
    from ..digest.ledger import Ledger

Summarize = Callable[[list[Note], str | None, int, list[str]], str]
"""Folded notes, the focus, a budget in tokens and the texts to check against -> checked prose, or "" on any failure."""


class Compactor:
    def __init__(
        self,
        store: Store,
        policy: Policy,
        offloader: Offloader,
        redact: Callable[[str], str],
        summarize: Summarize | None,
    ) -> None:
        self._policy = policy
        self._offloader = offloader
        self._redact = redact
        self._summarize = summarize
        self._archiver = Archiver(store, redact)

    def is_near(self, job: Job) -> bool:
        """Whether a compaction will be due in a few more steps."""
        return Survey(job, self._policy).is_near()

    def free_memory(self) -> None:
        """The next compaction then reads the archives again."""
        self._archiver.forget()

    def run(self, job: Job) -> Outcome | None:
        """Archive what is new, cut, and write the digest. None if the view is better left as it is."""
        survey = Survey(job, self._policy)
        is_due = survey.is_due()
        if not is_due and not job.is_required:
            return None
        archived = self._archiver.archive(job.parent, survey.slots, survey.turns)

        handle = partial(self._archiver.handle, archived.ledger)
        draft = Draft(survey.slots, survey.turns, handle, self._policy.pinned, job.counter)
        uncut = draft.tokens
        old_digest = job.size - uncut
        draft.drop_signed_reasoning()
        sizes = run_stages(draft, survey, self._redact, old_digest) if is_due else {"lossless": job.size}
        room = Squeeze(draft, survey, self._offloader).run()
        attachments = attachment_tokens(draft.slots)
        if not job.limits.allows(draft.tokens, draft.result_tokens, attachments):
            raise DoesNotFit(draft.slots)
        freed = uncut - draft.tokens

        from ..digest.writer import Brief, write_within  # on first use: it compiles many patterns

        name = _name(job, draft)
        focus = self._redact(job.focus) if job.focus else None
        summaries = self._summaries(survey, draft, archived.ledger, focus, room)
        modest = max(int(budget.EARLY_DIGEST_SHARE * freed), old_digest) if job.asked_for else room
        brief = Brief(str(name), job.instructions, focus, summaries, budget=room, modest=modest)
        largest = job.limits.largest(attachments)
        digest = write_within(largest - draft.tokens, archived.ledger, in_view(draft.slots), brief, job.counter)
        self._archiver.remember(archived)

        size = draft.tokens + digest.tokens
        fits = size <= largest
        if _is_needed(survey, freed):
            if not fits:
                raise DoesNotFit(draft.slots)
        elif not (fits and _is_worth_a_rewrite(job, size, freed, focus if digest.text else None)):
            return None

        *_, last_stage = sizes
        sizes[last_stage] = size
        record = Record(
            name=name,
            kept=draft.finish(digest.text),
            digest=digest.text,
            archives=archived.names,
            positions=archived.ledger.positions,
            retracted=archived.retracted,
            summaries=summaries.texts,
            noted=summaries.noted,
            focus=focus,
            in_blocks=_uses_cache_markers(job),
            made_for=job.made_for,
        )
        if name != job.name:
            record = _without_last_message(record)
        return Outcome(record, sizes, digest, _user_parts_cut(job, draft))

    def _summaries(self, survey: Survey, draft: Draft, ledger: "Ledger", focus: str | None, room: int) -> Summaries:
        """Those at hand, and a summariser's of the folded turns. It is shown each of them once, in its original."""
        at_hand = survey.summaries
        if not self._summarize or not draft.folded or survey.has_new_notes:
            return at_hand
        positions = [slot.position or 0 for slot in draft.folded]
        folded = [note for position in positions for note in ledger.at(position)]
        originals = [survey.job.instructions]
        for note in ledger.notes():
            originals += (note.tool, note.text)
        summary = self._summarize(folded, focus, budget.notes_room(room), originals)
        if not summary:
            return at_hand
        texts = [*at_hand.texts, self._redact(summary)]
        return Summaries.of(texts, max(positions) + 1, survey.job.counter.text)


def _is_needed(survey: Survey, freed: int) -> bool:
    """Whether the provider would refuse the view as it stands."""
    job = survey.job
    return job.is_required or not survey.fits_uncut() or (job.has_too_much_media and freed > 0)


def _is_worth_a_rewrite(job: Job, size: int, freed: int, focus: str | None) -> bool:
    """`size` and `focus` are those of the new view."""
    if job.parent and focus and focus != job.parent.focus:
        return True
    gain = job.size - size
    if job.asked_for and freed > 0:
        return gain > budget.EARLY_GAIN_SHARE * job.size
    return gain > budget.SMALLEST_GAIN


def _user_parts_cut(job: Job, draft: Draft) -> int:
    edits_before = {slot.index: slot.edits for slot in job.slots}
    count = 0
    for slot in draft.slots:
        if slot.message.role == "user":
            count += len(slot.edits.keys() - edits_before[slot.index].keys())
    return count


def _uses_cache_markers(job: Job) -> bool:
    if job.parent and job.parent.in_blocks:
        return True
    return any(slot.message.cache_marker for slot in job.slots)


def _name(job: Job, draft: Draft) -> RecordName:
    """The record can leave the last message out only if that is sent as it is."""
    last = draft.slots[-1]
    shorter = job.name_without_last
    if shorter and last.index == shorter.covers and not last.edits:
        return shorter
    return job.name


def _without_last_message(record: Record) -> Record:
    """The next compaction archives that message as the caller has kept it."""
    *kept, last = record.kept
    assert last.position is not None
    return replace(record, kept=kept, retracted=[*record.retracted, last.position])
