"""A view measured before any cut: what must stay, and whether a compaction is worth its rewrite."""

from itertools import groupby

from .. import budget
from ..budget import Shares
from ..history import Summaries
from ..policy import Policy
from .job import Job
from .reserved import Turns
from .slot import attachment_tokens, media_tokens


class Survey:
    def __init__(self, job: Job, policy: Policy) -> None:
        self.job = job
        self._policy = policy
        self.slots = [slot.copy() for slot in job.slots if not slot.is_digest]
        """Copies, for the compaction to cut. The old digest is not among them, since each is written anew."""
        self.turns = Turns([slot.message for slot in self.slots], policy.pinned)

        self.results = sum(slot.result_tokens for slot in self.slots)
        self.media = media_tokens(self.slots)
        self.reserved = self._reserved_tokens()
        self.newest = self._newest_tokens()
        agents_notes = self._agents_notes()
        self.has_new_notes = agents_notes is not None
        self.summaries = agents_notes or self._inherited_summaries()
        self.shares = self._shares_beside(self.reserved)

    def is_due(self) -> bool:
        job = self.job
        if job.asked_for or job.limits.is_urgent(job.size, self.results):
            return True
        if job.is_cold and job.size - self.newest > self.shares.target:
            return True
        return self._pays_after(growth=0)

    def is_near(self) -> bool:
        """Whether it will be due in a few more steps."""
        limits = self.job.limits
        if self.job.size + limits.lead > limits.safe or limits.is_nearly_urgent(self.results):
            return True
        return self._pays_after(growth=limits.lead)

    def fits_uncut(self) -> bool:
        return self.job.limits.allows(self.job.size, self.results, attachment_tokens(self.job.slots))

    def digest_beside(self, reserved: int) -> int:
        """The digest's budget, if so many tokens stay for good."""
        return max(self._shares_beside(reserved).digest, budget.SMALLEST_DIGEST)

    def _shares_beside(self, reserved: int) -> Shares:
        job = self.job
        return Shares.of(self._policy, job.limits, reserved, asked_for=job.asked_for, notes=self.summaries.tokens)

    def _pays_after(self, growth: int) -> bool:
        limits = self.job.limits
        size = self.job.size + growth
        if size <= limits.trigger or size - self.newest < self.shares.worthwhile:
            return False
        size_after = self.reserved + self.shares.digest
        return limits.pays(size, size_after, self._requests_after(growth))

    def _requests_after(self, growth: int) -> int:
        """How many will have been sent since the last compaction, at their pace so far."""
        since = [slot for slot in self.job.slots if slot.position is None]
        speakers = [role for role, _ in groupby(slot.message.role for slot in since)]
        requests = speakers.count("assistant")
        tokens = sum(slot.tokens for slot in since)
        return requests + requests * growth // max(tokens, 1)

    def _reserved_tokens(self) -> int:
        """What stays for good. A reserved turn still loses its signed reasoning, and its results unless pinned."""
        total = 0
        for turn in self.turns.lasting:
            for index in self.turns.spans[turn]:
                slot = self.slots[index]
                for part, size in zip(slot.message.parts, slot.sizes, strict=True):
                    can_be_cleared = part.kind == "result" and part.tool not in self._policy.pinned
                    if not part.bound and not can_be_cleared:
                        total += size
        return total

    def _newest_tokens(self) -> int:
        """What stays only for now."""
        turns = self.turns
        total = 0
        for turn in range(turns.newest, len(turns.spans)):
            if turn not in turns.lasting:
                total += sum(self.slots[index].tokens for index in turns.spans[turn])
        return total

    def _agents_notes(self) -> Summaries | None:
        """They replace those before them. None if there are none as new as those."""
        job = self.job
        if job.notes is None:
            return None
        archived = job.parent.positions if job.parent else 0
        messages = archived + sum(slot.position is None for slot in self.slots)
        noted = messages - job.notes.messages_since
        earlier = self._inherited_summaries()
        if noted < earlier.noted:
            return None
        texts = [job.notes.text]
        if earlier.texts and len(job.notes.text) < budget.AFTERTHOUGHT_SHARE * len(earlier.texts[0]):
            texts.insert(0, earlier.texts[0])
        return Summaries.of(texts, noted, job.counter.text)

    def _inherited_summaries(self) -> Summaries:
        parent = self.job.parent
        if parent is None:
            return Summaries([], noted=0, tokens=0)
        return Summaries.of(parent.summaries, parent.noted, self.job.counter.text)
