"""Which cuts one compaction makes, and how much room they leave for the digest."""

from collections.abc import Callable, Sequence
from itertools import groupby

from .. import budget
from ..budget import Shares
from ..offloading import Offloader
from ..policy import Policy
from .draft import Draft
from .job import Job
from .reserved import Turns
from .slot import Slot


class Stages:
    """`slots` are the job's, without the old digest."""

    def __init__(self, job: Job, slots: Sequence[Slot], turns: Turns, policy: Policy) -> None:
        self._job = job
        self._limits = job.limits
        self._slots = slots
        self._turns = turns
        self._policy = policy
        self._results = sum(slot.result_tokens for slot in slots)
        self._media = _media_tokens(slots)
        self._reserved = _reserved_tokens(slots, turns, policy)
        self._newest = _newest_tokens(slots, turns)
        self._notes = _notes_tokens(job)
        self._shares = self._shares_beside(self._reserved)

    def are_due(self) -> bool:
        job = self._job
        if job.asked_for or self._limits.is_urgent(job.size, self._results):
            return True
        if job.is_cold and job.size - self._newest > self._shares.target:
            return True
        return self._pays_after(0)

    def are_near(self) -> bool:
        """Whether they will be due in a few more steps."""
        lead = self._limits.lead
        is_nearly_urgent = self._job.size + lead > self._limits.safe or self._limits.is_nearly_urgent(self._results)
        return is_nearly_urgent or self._pays_after(lead)

    def _pays_after(self, growth: int) -> bool:
        job = self._job
        size = job.size + growth
        if size <= self._limits.trigger or size - self._newest < self._shares.worthwhile:
            return False
        since = [slot for slot in job.slots if slot.position is None]
        requests = sum(role == "assistant" for role, _ in groupby(slot.message.role for slot in since))
        requests += requests * growth // max(sum(slot.tokens for slot in since), 1)
        return self._limits.pays(size, self._reserved + self._shares.digest, requests)

    def fits_uncut(self) -> bool:
        return self._limits.allows(self._job.size, self._results)

    def run(self, draft: Draft, redact: Callable[[str], str], old_digest: int) -> dict[str, int]:
        """Run the stages until the target is met, and say what each leaves."""
        shares = self._shares
        with_newest = min(shares.target + self._newest, int(budget.TARGET_WITH_NEWEST_SHARE * self._limits.trigger))
        target = max(shares.target, with_newest)

        def is_enough(digest: int, results_share: float) -> bool:
            if self._job.asked_for or draft.tokens + digest > target:
                return False
            return self._limits.allows_results(draft.result_tokens, results_share)

        draft.clean(redact)
        sizes = {"lossless": draft.tokens + old_digest}
        if is_enough(shares.digest if old_digest else 0, budget.RESULTS_AFTER_CLEANING):
            return sizes

        recent = draft.first_recent(shares.recent)
        draft.clear(recent)
        sizes["clear"] = draft.tokens + old_digest
        if is_enough(shares.digest, budget.RESULTS_AFTER_CLEARING):
            return sizes

        draft.fold(recent)
        sizes["summarize"] = draft.tokens + old_digest
        return sizes

    def squeeze(self, draft: Draft, offloader: Offloader) -> int:
        """Make even an outsized newest turn or question fit. Returns the digest's budget."""
        limits = self._limits
        reserved = self._reserved
        uncuttable = max(reserved - draft.user_tokens, 0)
        safe_after = self._job.limits_after.safe
        ceiling = safe_after if uncuttable < safe_after else limits.safe  # aim for what can be had
        least = max(int(budget.LEAST_DIGEST_SHARE * self._digest_beside(uncuttable)), budget.SMALLEST_DIGEST)

        wanted = max(self._digest_beside(reserved), least)
        if draft.tokens + wanted > ceiling or not limits.allows_results(draft.result_tokens):
            draft.clear(self._turns.newest)
            draft.fold(self._turns.newest)
            self._fold_outsized_reply(draft)
            if limits.results is not None:
                draft.offload(offloader, limits.results, results_only=True)
            ceiling = self._offload_to(draft, offloader, ceiling, least, uncuttable)
            reserved = min(reserved, uncuttable + draft.user_tokens)
            wanted = max(self._digest_beside(reserved), least)
            _make_room_for_digest(draft, offloader, ceiling, wanted)
        if self._job.has_too_much_media and _media_tokens(draft.slots) == self._media:
            # Nothing old was to blame. The provider names no figure that we could aim for, so half of it goes.
            draft.offload(offloader, draft.tokens - self._media // 2)
        return max(min(wanted, ceiling - draft.tokens), budget.SMALLEST_DIGEST)

    def _fold_outsized_reply(self, draft: Draft) -> None:
        """Arguments are never shortened, so a call too large for the window goes whole once the user has gone on."""
        turns = self._turns
        newest = [slot for slot in self._slots[turns.spans[turns.newest].start :] if slot.message.role == "assistant"]
        written = sum(slot.tokens for slot in newest)
        lasting = max(self._reserved - draft.user_tokens, 0)
        if not newest or lasting + written + budget.SMALLEST_DIGEST <= self._job.limits_after.safe:
            return
        for turn in range(turns.newest + 1, len(turns.spans)):
            if turns.messages[turns.spans[turn].start].role == "user":
                draft.fold(turn)
                return

    def _offload_to(self, draft: Draft, offloader: Offloader, ceiling: int, digest: int, uncuttable: int) -> int:
        """The user's attachments stay if they are likely to fit. Returns the ceiling, which that may raise."""
        hard = self._job.limits_after.hard
        attachments = sum(slot.tokens_of("media", "opaque") for slot in draft.slots if slot.message.role == "user")
        with_attachments = uncuttable + attachments
        if attachments and with_attachments + budget.SMALLEST_DIGEST <= hard:
            raised = hard if with_attachments + digest > ceiling else ceiling
            target = max(raised - digest, (with_attachments + raised) // 2)  # text and digest halve what is left
            draft.offload(offloader, target, spare_attachments=True)
            if draft.tokens + budget.SMALLEST_DIGEST <= hard:
                return raised
        draft.offload(offloader, ceiling - digest)
        return ceiling

    def _shares_beside(self, reserved: int) -> Shares:
        return Shares.of(self._policy, self._limits, reserved, asked_for=self._job.asked_for, notes=self._notes)

    def _digest_beside(self, reserved: int) -> int:
        return max(self._shares_beside(reserved).digest, budget.SMALLEST_DIGEST)


def _make_room_for_digest(draft: Draft, offloader: Offloader, ceiling: int, digest: int) -> None:
    """A stub shows the model what it lacks, and a starved digest does not. So large new results give way."""
    excess = draft.tokens + digest - ceiling
    if excess > 0:
        kept = max(draft.result_tokens - excess, int(budget.LEAST_DIGEST_SHARE * digest))
        draft.offload(offloader, kept, results_only=True)


def _notes_tokens(job: Job) -> int:
    earlier = job.parent.summaries if job.parent else []
    texts = [job.notes.text] if job.notes else earlier
    return sum(map(job.counter.text, texts))


def _media_tokens(slots: Sequence[Slot]) -> int:
    return sum(slot.tokens_of("media") for slot in slots)


def _reserved_tokens(slots: Sequence[Slot], turns: Turns, policy: Policy) -> int:
    """What stays for good. A reserved turn still loses its signed reasoning, and its results unless they are pinned."""
    total = 0
    for turn in turns.lasting:
        for index in turns.spans[turn]:
            for size, part in zip(slots[index].sizes, slots[index].message.parts, strict=True):
                can_go = part.bound or (part.kind == "result" and part.tool not in policy.pinned)
                total += 0 if can_go else size
    return total


def _newest_tokens(slots: Sequence[Slot], turns: Turns) -> int:
    """What stays only for now."""
    newest = set(range(turns.newest, len(turns.spans))) - turns.lasting
    return sum(slots[index].tokens for turn in newest for index in turns.spans[turn])
