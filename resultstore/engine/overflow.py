"""Saying which part of a request cannot be made to fit."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from ..budget import ESTIMATE_MARGIN
from ..compaction import Slot, attachment_tokens
from ..errors import ContextOverflow
from ..history import Part
from ..policy import Policy
from .frame import Frame
from .prefix import Prefix

# The message names only what the user could gain much by cutting.
_MOST_NAMED = 3
_WORTH_NAMING = 0.1

_NAMES = {
    "instruction": "the system and developer messages",
    "call": "the arguments of tool calls",
    "result": "the stubs of tool results",
    "user": "the user's messages",
    "assistant": "the assistant's messages",
    "reasoning": "the model's reasoning",
    "media": "media and encrypted items",
    "opaque": "blocks that the provider needs back",
}


def prefix_overflow(prefix: Prefix, policy: Policy) -> ContextOverflow:
    return _overflow(f"max_prefix_tokens={policy.max_prefix_tokens:,}", prefix.sizes, (), policy)


def view_overflow(frame: Frame, left: Sequence[Slot]) -> ContextOverflow:
    """The error that names the limit which `left` passes."""
    policy = frame.policy
    limits = frame.limits()
    results = [slot for slot in left if slot.result_tokens]
    if not limits.allows_results(sum(slot.result_tokens for slot in results)):
        return _overflow(f"max_results_tokens={limits.results:,}", {}, results, policy)
    largest = limits.largest(attachment_tokens(left))
    if largest == policy.max_history_tokens:
        return _overflow(f"max_history_tokens={largest:,}", {}, left, policy)
    unseen = frame.calibration().tokens(0) + frame.fixed - frame.prefix.tokens
    others = {"reserve_output_tokens": policy.reserve_output_tokens, "input that prepare was not shown": unseen}
    error = _overflow(f"a window of {frame.window:,} tokens", frame.prefix.sizes | others, left, policy)
    if policy.exact_tokens or not _is_near_miss(frame, left):
        return error
    return ContextOverflow(f"{error} These are estimates, with a margin. It may fit with Policy(exact_tokens=True).")


def _is_near_miss(frame: Frame, left: Sequence[Slot]) -> bool:
    """Whether it fits if the estimate is high by the margin."""
    size = frame.tokens_with(sum(slot.tokens for slot in left)) + frame.policy.reserve_output_tokens
    return size <= (1 + ESTIMATE_MARGIN) * frame.window


def _overflow(limit: str, prefix: Mapping[str, int], slots: Iterable[Slot], policy: Policy) -> ContextOverflow:
    """The error for a `limit` that is passed when only `prefix` and `slots` are left."""
    sizes = Counter(prefix)
    for slot in slots:
        for part, size in zip(slot.message.parts, slot.sizes, strict=True):
            sizes[_name(part, policy)] += size
    least = max(_WORTH_NAMING * sizes.total(), 1)
    largest = [(name, size) for name, size in sizes.most_common(_MOST_NAMED) if size >= least]
    if not largest:
        return ContextOverflow(f"The request cannot fit {limit}.")
    parts = " and ".join(f"{name} (about {size:,} tokens)" for name, size in largest)
    return ContextOverflow(f"The request cannot fit {limit}, because {parts} cannot be cut.")


def _name(part: Part, policy: Policy) -> str:
    if part.kind == "result" and part.tool in policy.pinned:
        return f"the results of the pinned tool {part.tool}"
    return _NAMES[part.kind]
