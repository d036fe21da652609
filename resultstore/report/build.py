"""From a conversation to its report."""

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate, takewhile
from statistics import median_low
from typing import Any

from ..engine.prefix import tool_tokens
from ..errors import InvalidInput
from ..formats import read_instructions, read_message
from ..history import Message
from ..policy import Policy
from ..tokens import Counter
from ..turns import split_turns
from . import breakdown, health
from .figures import Allowance, Idle, Item, Report, Request
from .prefix_changes import Body, compare

_LARGEST = 10  # results listed: what fits a screen beside the other tables


def build_report(
    messages: Iterable[Any],
    *,
    tools: Iterable[Any] = (),
    system: Any = None,
    policy: Policy,
    window: int,
    counter: Counter,
    usage: Sequence[Request] = (),
    bodies: Sequence[Body] = (),
    unlogged: int = 0,
) -> Report:
    """
    Args:
        usage: The provider's figures, oldest first. The last gives the total, if its `sent` is set.
        bodies: Successive requests, to find where the prefix changes.
        unlogged: Tokens of a fixed prefix that the provider counts and `tools` and `system` do not show.
    """
    if isinstance(messages, str | bytes | dict) or not isinstance(messages, Iterable):
        raise InvalidInput(f"messages must be a list of messages, not {type(messages).__name__}")
    tools = list(tools or ())
    instructions = [read_instructions(system)] if system else []
    context = instructions + [read_message(message, index) for index, message in enumerate(messages)]
    schemas = tool_tokens(tools, counter)
    # sizes[n] is the size of a request that holds the first n messages.
    sizes = list(accumulate(map(counter.message, context), initial=schemas))
    replies = [at for at in range(1, len(context)) if starts_reply(context[at - 1], context[at])]

    sent = usage[-1].sent if usage else None
    if sent is None:
        end = len(context)
        total = sizes[-1]
    else:
        end = len(instructions) + sent
        total = usage[-1].tokens

    compared, prefix_changes = compare(bodies, counter)
    requests = list(usage) or compared or _estimated_requests(context, replies, sizes)
    first_reply = replies[0] if replies else len(context)
    idle = _idle(context, first_reply, schemas, unlogged, requests)
    answers = breakdown.answers(context)
    largest = sorted(answers, key=lambda answer: -answer.tokens)[:_LARGEST]
    uses = breakdown.by_tool(context, tools, counter)
    sections = breakdown.system_sections(context, counter)
    findings = [
        *health.repeated_reads(answers),
        *health.long_results(answers, policy, window),
        *(prefix_changes or health.cache_drops(usage)),
        *health.short_prefix(idle.prefix_tokens),
        *health.large_context_files(sections),
        *health.unused_tools(uses if replies else ()),
    ]
    return Report(
        total_tokens=total,
        from_provider=sent is not None,
        tokens_since=sum(message.tokens for message in context[end:]),
        window=window,
        parts=breakdown.by_kind(context[:end], schemas, total),
        tools=uses,
        system_sections=[Item(section.name, section.tokens) for section in sections],
        largest_results=[Item(answer.label, answer.tokens) for answer in largest],
        idle=idle,
        budget=_budget(context, sizes, total, policy, window),
        findings=sorted(findings, key=lambda finding: -finding.tokens),
        cache_hit_rate=_cache_hit_rate(usage),
        requests=requests,
    )


def starts_reply(before: Message, message: Message) -> bool:
    """Whether a request was made between the two."""
    return message.role == "assistant" and before.role != "assistant"


def _estimated_requests(context: list[Message], replies: list[int], sizes: list[int]) -> list[Request]:
    """One before each reply, and one more if the conversation is waiting for a reply."""
    is_waiting = not context or context[-1].role != "assistant"
    ends = [*replies, len(context)] if is_waiting else replies
    return [Request(sizes[end]) for end in ends]


def _cache_hit_rate(usage: Sequence[Request]) -> float | None:
    known = [request for request in usage if request.cached is not None]
    if not known:
        return None
    cached = sum(request.cached or 0 for request in known)
    sent = sum(request.tokens for request in known)
    return cached / sent


def _idle(context: list[Message], first_reply: int, schemas: int, unlogged: int, requests: list[Request]) -> Idle:
    instructions = sum(_part_sizes(context[:first_reply], "system"))
    prefix = instructions + schemas + unlogged
    return Idle(
        prefix_tokens=prefix,
        unlogged_tokens=unlogged,
        question_tokens=median_low(_part_sizes(context, "user") or [0]),
        outgrown_after=_turns_to_outgrow(prefix, requests),
    )


def _part_sizes(messages: list[Message], kind: str) -> list[int]:
    sizes = []
    for message in messages:
        for part in message.parts:
            if breakdown.kind_of(part, message) == kind:
                sizes.append(part.tokens or 0)
    return sizes


def _turns_to_outgrow(prefix: int, requests: list[Request]) -> int | None:
    """Observed, or else projected from the mean growth so far."""
    conversation = [request.tokens - prefix for request in requests]
    for turn, tokens in enumerate(conversation, 1):
        if tokens > prefix:
            return turn
    if not conversation or conversation[-1] <= conversation[0]:
        return None
    first = conversation[0]
    growth = (conversation[-1] - first) / (len(conversation) - 1)
    return 1 + math.ceil((prefix + 1 - first) / growth)


def _budget(context: list[Message], sizes: list[int], total: int, policy: Policy, window: int) -> list[Allowance]:
    """Use against each cap and reserve that the policy sets, measured as `prepare` measures it."""
    instructions = list(takewhile(lambda message: message.role == "system", context))
    prefix = sizes[len(instructions)]
    results = sum(part.tokens or 0 for message in context for part in message.parts if part.kind == "result")
    recent = _recent_tokens(context, sizes, prefix, policy.reserve_recent_tokens or 0)
    input_room = window - policy.reserve_output_tokens if policy.reserve_output_tokens else None
    uses = [
        ("max_prefix_tokens", prefix, policy.max_prefix_tokens),
        ("max_results_tokens", results, policy.max_results_tokens),
        ("max_history_tokens", sizes[-1] - prefix, policy.max_history_tokens),
        ("compact_at", total, policy.compact_at),
        ("reserve_recent_tokens", recent, policy.reserve_recent_tokens),
        ("window less reserve_output_tokens", total, input_room),
    ]
    return [Allowance(name, used, limit) for name, used, limit in uses if limit is not None]


def _recent_tokens(context: list[Message], sizes: list[int], prefix: int, reserve: int) -> int:
    """Of as many of the newest turns as fit the reserve."""
    for turn in split_turns(context):
        before = max(sizes[turn.start], prefix)
        tokens = sizes[-1] - before
        if tokens <= reserve:
            return tokens
    return 0
