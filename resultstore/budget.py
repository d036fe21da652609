"""Every size and share of the context, with its reason. The digest divides its own share in `digest/`.

Sizes are in estimated tokens unless their name says bytes.
"""

from typing import NamedTuple

from .policy import Policy, is_default

# When a compaction starts

WORKING_SIZE = 63_000
"""From here on, the cache reads that a compaction saves repay its rewrite within a few turns."""

LATEST_START = 200_000
"""However large the window. Past this size models recall worse, and some providers charge more for each token."""

WINDOW_SHARE = 0.93
"""The rest of the window absorbs the estimate's error on what came since the last reported usage."""

CACHE_READ_PRICE = 0.1
REWRITE_PRICE = 1.15
"""In plain input tokens. A rewritten token costs a cache write (1.25) in place of a cache read."""

COLD_SHARE = 2 / 3
"""Of the trigger. An expired cache is written again whole, so from here on a compaction then costs no rewrite."""

# How far an estimate is trusted

ESTIMATE_MARGIN = 0.15
"""What no reported usage has confirmed may be this much larger than its estimate."""

EXACT_MARGIN = 0.03
"""The same with tiktoken, which misses only the provider's framing of messages."""

HARD_MARGIN_SHARE = 0.25
"""Attachments need only this share of the margin, since most are priced by the provider's own rules."""

# What a compaction leaves, as shares of the room beside the reserved turns.
# They trade the bill against what the agent must look up again, which benchmarks/ measures.

DIGEST_SHARE = 0.39
"""Most of what stays, since a token of digest holds far more of what is needed later than a token of old turns."""

STORY_TOKENS = 5800
STORY_SHARE = 0.5
"""A long task cannot be told in much less, whatever the window. In a small one the digest grows towards this size,
up to this share. So it does by the size of its notes, which would otherwise push out the exact strings."""

ROOMY_DIGEST = 25_000
"""Ten times the longest notes. It gives them their room from its least needed strings, and does not grow for them."""

DIGEST_PER_FIXED_TOKEN = 1 / 8
MOST_DIGEST_SHARE = 0.6
"""Instructions that fill most of the window would starve the digest. A rewrite is then cheap beside reading them,
so the digest grows with them, up to this share, and compactions come more often."""

LEAST_DIGEST_SHARE = 0.5
"""Of the digest's usual size. A long paste must not crowd out all that came before it."""

RECENT_SHARE = 0.02
"""Whole turns before the newest: enough for a few short steps, so that the model sees the form of its calls."""

TARGET_SHARE = 0.5
"""The stages run until half of the room is free, which keeps compactions rare."""

LEAST_GAIN_SHARE = 0.15
"""A compaction that would free less is put off for as long as the request fits."""

TARGET_WITH_NEWEST_SHARE = 2 / 3
"""Of the trigger. A large newest turn raises the target this far, since the next compaction can cut that turn."""

SMALLEST_DIGEST = 150
"""Its frame, and the line that says how to get the rest back."""

SMALLEST_GAIN = 150
"""No smaller saving is worth a rewrite of the cache."""

# The model's notes, or a summariser's

NOTES_TOKENS = 2500
"""A strong model's summary of a long task comes to about this. Output costs fifty times what a cached token does."""

NOTES_SHARE = 0.5
"""Of the digest at most. The user's words and the exact strings need the rest."""

LEAST_NOTES_ROOM = 100
"""A call is not worth less than a paragraph."""

SHORTEST_NOTES = 15
"""Less is "OK", a refusal or the announcement of a call."""

AFTERTHOUGHT_SHARE = 0.2
"""Of the notes before. Shorter ones cannot have carried those over, so they follow them and do not replace them."""

OUTPUT_PER_NOTES_TOKEN = 1.6
"""The limit on the answer. Claude counts about 1.5 tokens for each of ours."""

NOTES_REQUEST_TOKENS = 700
"""The message that asks for them, with a focus, in the finest of the tokenizers."""

NOTES_LEAD = 8000
NOTES_LEAD_SHARE = 0.25
"""Notes are asked for this far before a compaction, or this share of a smaller trigger. That is some eight steps of an
agent, which gives the model time to write them, and few steps are large enough to jump over it."""

# A compaction that was asked for may come early, when there is little to replace.

EARLY_DIGEST_SHARE = 1 / 3
"""Of what it replaces, or the digest would be as long as the turns."""

EARLY_GAIN_SHARE = 0.05
"""Of the view. With less to gain the history is left as it is."""

# Under `Policy.max_results_tokens`, a stage is enough if it leaves results within this share of the cap.
# The cheaper the stage, the more room it must make, or the next compaction would follow at once.

RESULTS_AFTER_CLEANING = 0.5
RESULTS_AFTER_CLEARING = 0.75

# Tool results

RESULT_BYTES_PER_TOKEN = 0.5
"""At about four bytes a token, one result may take an eighth of the window."""

BARELY_WORTH_A_STUB_BYTES = 8000
"""Four times a stub. A small window lowers the limit past this only to one byte a token."""

TURN_BYTES_PER_TOKEN = 1.6
"""All results of one turn may take 40% of the window."""

ANSWER_BYTES = 16_000
"""A page of `read_result` or `search_history`: some 400 lines, and well within the limit of a result."""

SMALLEST_ANSWER_BYTES = 1000
"""A smaller page would be little more than its header and footer."""

OWN_ANSWER_BYTES = 20_000
"""An answer of those tools, with a client's wrapping, is never offloaded again below this size."""


def result_bytes(policy: Policy, tool: str, window: int) -> int | None:
    """What one result of this tool may take inline; None if it is exempt."""
    if tool in policy.pinned:
        return None
    if tool in policy.tool_limits:
        return policy.tool_limits[tool]
    return _usual_result_bytes(policy, window)


def _usual_result_bytes(policy: Policy, window: int) -> int:
    if not is_default(policy.max_result_bytes):
        return policy.max_result_bytes
    scaled = max(int(RESULT_BYTES_PER_TOKEN * window), min(window, BARELY_WORTH_A_STUB_BYTES))
    return min(policy.max_result_bytes, scaled)


def turn_bytes(policy: Policy, window: int, largest_limit: int = 0) -> int:
    """What all results of one turn may take. The default gives way to a larger limit for one of them."""
    if not is_default(policy.max_message_bytes):
        return policy.max_message_bytes
    scaled = min(policy.max_message_bytes, int(TURN_BYTES_PER_TOKEN * window))
    return max(scaled, largest_limit)


def always_inline_bytes(policy: Policy, window: int) -> int:
    """A turn's results that take no more together pass all limits, whatever their tools."""
    own = [limit for limit in policy.tool_limits.values() if limit is not None]
    shared = turn_bytes(policy, window)
    return min(_usual_result_bytes(policy, window), turn_bytes_beside_answers(shared, shared), *own)


def window_for_results(window: int, fixed: int) -> int:
    """The window that limits on results scale with. However long the instructions, results get a quarter."""
    return max(window - fixed, window // 4)


def turn_bytes_beside_answers(turn: int, answers: int) -> int:
    """What the model has asked to read back comes first, but leaves the other results a quarter."""
    return max(turn - answers, turn // 4)


def answer_bytes(policy: Policy, window: int) -> int:
    """A page takes at most a twelfth of the window, so that a few can be read between compactions."""
    return max(min(ANSWER_BYTES, window // 3, policy.max_result_bytes), SMALLEST_ANSWER_BYTES)


def reminder_tokens(window: int) -> int:
    """The largest closing message that passes for a reminder. It is never cut, so it must be small."""
    return window // 16


class Limits(NamedTuple):
    """Sizes of the view: the request less its instructions and tools. They rise from `trigger` to `hard`."""

    trigger: int
    """A compaction starts here if it pays."""
    latest: int
    """Here it starts even if it does not pay yet."""
    safe: int
    """What fits even if the estimate is low by the whole margin."""
    hard: int
    """What is likely to fit. Only a view that is all attachments may be so large: see `largest`."""
    results: int | None
    """The user's cap on tool results."""
    fixed: int
    """What is sent beside the view."""

    @classmethod
    def of(cls, policy: Policy, fixed: int, *, start: int, safe: int, expected: int) -> "Limits":
        """From estimates of the whole request: where a compaction starts, what surely fits, and what should."""
        likely = expected - HARD_MARGIN_SHARE * (expected - safe)
        leeway = likely / safe if safe > 0 else 1
        safe -= fixed
        hard = int(leeway * safe)
        # Instructions that reach past the start must not leave so little room that every turn compacts.
        least = min(safe // 2, (policy.compact_at or WORKING_SIZE) // 4)
        latest = max(min(start - fixed, safe), least)
        cap = policy.max_history_tokens
        if cap is not None:
            latest, safe, hard = min(latest, cap), min(safe, cap), min(hard, cap)
        trigger = latest if policy.compact_at else min(latest, WORKING_SIZE)
        return cls(trigger, latest, safe, hard, policy.max_results_tokens, fixed)

    @property
    def lead(self) -> int:
        return min(NOTES_LEAD, int(NOTES_LEAD_SHARE * self.trigger))

    def is_due_if_cold(self, policy: Policy, size: int) -> bool:
        return policy.compact_at is None and size >= COLD_SHARE * self.trigger

    def is_nearly_urgent(self, results: int) -> bool:
        return not self.allows_results(results, 1 - NOTES_LEAD_SHARE)

    def pays(self, size: int, after: int, requests: int) -> bool:
        """Whether reading what has piled up over so many requests has by now cost more than a rewrite would."""
        mean_pile = (size - after) / 2
        return size > self.latest or CACHE_READ_PRICE * mean_pile * requests >= REWRITE_PRICE * after

    def is_urgent(self, size: int, results: int) -> bool:
        return size > self.safe or not self.allows_results(results)

    def largest(self, attachments: int) -> int:
        """The largest view that is sent, if so many of its tokens are attachments. Its text needs the whole margin."""
        # Attachments earn the room between `safe` and `hard` by the share of a full view that they take.
        share = min(attachments / self.hard, 1) if self.hard > 0 else 0
        return self.safe + int(share * (self.hard - self.safe))

    def allows(self, size: int, results: int, attachments: int) -> bool:
        return size <= self.largest(attachments) and self.allows_results(results)

    def allows_results(self, results: int, share: float = 1) -> bool:
        return self.results is None or results <= share * self.results


def compaction_start(policy: Policy, window: int) -> float:
    """The provider's count of a request at which a compaction no longer waits."""
    return policy.compact_at or min(WINDOW_SHARE * window, LATEST_START)


class Shares(NamedTuple):
    """How one compaction divides the view."""

    digest: int
    recent: int
    target: int
    worthwhile: int
    """Below this size, the newest turn aside, a compaction would free too little."""

    @classmethod
    def of(cls, policy: Policy, limits: Limits, reserved: int, *, asked_for: bool, notes: int = 0) -> "Shares":
        """`notes` is the size of those that are at hand for the digest."""
        # Reserved turns may fill the trigger. There is then half of it beyond them, as far as that is safe.
        beyond = min(limits.safe - reserved, limits.trigger) // 2
        room = max(limits.trigger - reserved, beyond, 0)
        beside_fixed = min(DIGEST_PER_FIXED_TOKEN * limits.fixed, MOST_DIGEST_SHARE * room)
        usual = DIGEST_SHARE * room
        with_notes = min(usual + min(notes, NOTES_TOKENS), ROOMY_DIGEST)
        for_a_story = min(max(STORY_TOKENS, with_notes), STORY_SHARE * room)
        digest = int(max(usual, for_a_story, beside_fixed))
        recent = policy.reserve_recent_tokens
        if recent is None:
            recent = 0 if asked_for else int(RECENT_SHARE * room)
        if limits.results is not None:
            recent = min(recent, int(RESULTS_AFTER_CLEANING * limits.results))
        # A digest that has grown must still leave room for cleared turns, or clearing would never be enough.
        left = max(usual, for_a_story) + (TARGET_SHARE - DIGEST_SHARE) * room
        target = reserved + max(int(left), digest + recent)
        return cls(digest, recent, target, target + int(LEAST_GAIN_SHARE * room))


def notes_room(digest: int) -> int:
    return min(NOTES_TOKENS, int(NOTES_SHARE * digest))


def notes_to_ask_for(policy: Policy, limits: Limits, size: int) -> int:
    """Before the compaction, which alone knows the digest's budget. An early one has a smaller digest."""
    usual = Shares.of(policy, limits, 0, asked_for=False).digest
    return min(notes_room(usual), int(EARLY_DIGEST_SHARE * size))
