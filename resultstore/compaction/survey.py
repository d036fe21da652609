"""A view measured before any cut: what must stay, and whether a compaction is worth its rewrite."""

from itertools import groupby

from .. import budget
from ..budget import Shares
from ..policy import Policy
from .job import Job
from .reserved import Turns
from .slot import media_tokens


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
        self._notes = _notes_tokens(job)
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
        return self.job.limits.allows(self.job.size, self.results)

    def digest_beside(self, reserved: int) -> int:
        """The digest's budget, if so many tokens stay for good."""
        return max(self._shares_beside(reserved).digest, budget.SMALLEST_DIGEST)

    def _shares_beside(self, reserved: int) -> Shares:
        return Shares.of(self._policy, self.job.limits, reserved, asked_for=self.job.asked_for, notes=self._notes)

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


def _notes_tokens(job: Job) -> int:
    earlier = job.parent.summaries if job.parent else []
    texts = [job.notes.text] if job.notes else earlier
    return sum(map(job.counter.text, texts))
