"""Which cuts a compaction makes: the three stages, and then the last resorts for what is still too large."""

from collections.abc import Callable

from .. import budget
from ..budget import SMALLEST_DIGEST
from ..offloading import Offloader
from .draft import Draft
from .slot import attachment_tokens, media_tokens
from .survey import Survey


def run_stages(draft: Draft, survey: Survey, redact: Callable[[str], str], old_digest: int) -> dict[str, int]:
    """Run them until the target is met, and say what size each leaves."""
    shares = survey.shares

    draft.clean(redact)
    sizes = {"lossless": draft.tokens + old_digest}
    digest = shares.digest if old_digest else 0  # cleaning takes out nothing that a first digest would tell
    if _is_enough(draft, survey, digest, budget.RESULTS_AFTER_CLEANING):
        return sizes

    recent = draft.first_recent(shares.recent)
    draft.clear(before=recent)
    sizes["clear"] = draft.tokens + old_digest
    if _is_enough(draft, survey, shares.digest, budget.RESULTS_AFTER_CLEARING):
        return sizes

    draft.fold(before=recent)
    sizes["summarize"] = draft.tokens + old_digest
    return sizes


def _is_enough(draft: Draft, survey: Survey, digest: int, results_share: float) -> bool:
    job = survey.job
    if job.asked_for:
        return False
    usual = survey.shares.target
    highest = int(budget.TARGET_WITH_NEWEST_SHARE * job.limits.trigger)
    target = max(usual, min(usual + survey.newest, highest))
    return draft.tokens + digest <= target and job.limits.allows_results(draft.result_tokens, results_share)


class Squeeze:
    """Makes even an outsized newest turn or question fit, beside a digest."""

    def __init__(self, draft: Draft, survey: Survey, offloader: Offloader) -> None:
        self._draft = draft
        self._survey = survey
        self._job = job = survey.job
        self._offloader = offloader
        self._uncuttable = self._reserved_but_the_users()
        self._ceiling = job.limits_after.safe
        """For the draft and the digest together."""
        if self._uncuttable >= self._ceiling:
            self._ceiling = job.limits.safe  # aim for what can be had
        usual_digest = survey.digest_beside(self._uncuttable)
        self._least_digest = max(int(budget.LEAST_DIGEST_SHARE * usual_digest), SMALLEST_DIGEST)

    def run(self) -> int:
        """Returns the digest's budget."""
        draft = self._draft
        survey = self._survey
        digest = self._digest_beside(survey.reserved)
        if draft.tokens + digest > self._ceiling or not self._job.limits.allows_results(draft.result_tokens):
            draft.clear(before=survey.turns.newest)
            draft.fold(before=survey.turns.newest)
            self._fold_outsized_reply()
            self._offload_to_fit()
            still_reserved = min(survey.reserved, self._uncuttable + draft.user_tokens)
            digest = self._digest_beside(still_reserved)
            self._make_room_for(digest)
        if self._job.has_too_much_media and media_tokens(draft.slots) == survey.media:
            # Nothing old was to blame. The provider names no figure that we could aim for, so half of it goes.
            draft.offload(self._offloader, draft.tokens - survey.media // 2)
        room = self._ceiling - draft.tokens
        return max(min(digest, room), SMALLEST_DIGEST)

    def _reserved_but_the_users(self) -> int:
        """The user's text can be offloaded, though its turn stays."""
        return max(self._survey.reserved - self._draft.user_tokens, 0)

    def _digest_beside(self, reserved: int) -> int:
        return max(self._survey.digest_beside(reserved), self._least_digest)

    def _fold_outsized_reply(self) -> None:
        """Arguments are never shortened, so a call too large for the window goes whole once the user has gone on."""
        turns = self._survey.turns
        newest = self._survey.slots[turns.spans[turns.newest].start :]
        reply = sum(slot.tokens for slot in newest if slot.message.role == "assistant")
        needed = self._reserved_but_the_users() + reply + SMALLEST_DIGEST
        if not reply or needed <= self._job.limits_after.safe:
            return
        for turn in range(turns.newest + 1, len(turns.spans)):
            opening = turns.messages[turns.spans[turn].start]
            if opening.role == "user":
                self._draft.fold(before=turn)
                return

    def _offload_to_fit(self) -> None:
        results_cap = self._job.limits.results
        if results_cap is not None:
            self._draft.offload(self._offloader, results_cap, results_only=True)
        if not self._fit_with_attachments():
            self._draft.offload(self._offloader, self._ceiling - self._least_digest)

    def _fit_with_attachments(self) -> bool:
        """The user's attachments stay if they are likely to fit, even past the safe size. Says whether they do."""
        draft = self._draft
        attachments = attachment_tokens(slot for slot in draft.slots if slot.message.role == "user")
        largest = self._job.limits_after.largest(attachments)  # those of results may yet be offloaded
        staying = self._uncuttable + attachments
        if not attachments or staying + SMALLEST_DIGEST > largest:
            return False
        ceiling = largest if staying + self._least_digest > self._ceiling else self._ceiling
        halfway = (staying + ceiling) // 2  # where little is left, the text and the digest get half each
        draft.offload(self._offloader, max(ceiling - self._least_digest, halfway), spare_attachments=True)
        if draft.tokens + SMALLEST_DIGEST > largest:
            return False
        self._ceiling = ceiling
        return True

    def _make_room_for(self, digest: int) -> None:
        """A stub shows the model what it lacks, and a starved digest does not. So large new results give way."""
        draft = self._draft
        excess = draft.tokens + digest - self._ceiling
        if excess > 0:
            least_results = int(budget.LEAST_DIGEST_SHARE * digest)
            draft.offload(self._offloader, max(draft.result_tokens - excess, least_results), results_only=True)
