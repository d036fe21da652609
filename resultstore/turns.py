"""Which messages belong together: turns, and calls with their results."""

from collections import deque
from collections.abc import Sequence
from itertools import pairwise

from .history import Kind, Message, Part

Place = tuple[int, int]
"""A message's index, and a part's index in it."""


def has(message: Message, kind: Kind) -> bool:
    return any(part.kind == kind for part in message.parts)


def first_unexpired(messages: Sequence[Message]) -> int:
    """The index from which on an instruction that `expires` is still shown to the model."""
    index = len(messages)
    while index and messages[index - 1].role not in ("user", "tool"):
        index -= 1
    return index


def split_turns(messages: Sequence[Message]) -> list[range]:
    """A turn is one user or system message, one agent's task, or one reply of the model with all its results."""
    starts = []
    only_speech = False  # whether the turn so far is text without a call, so that more text is a new reply
    for index, message in enumerate(messages):
        speaks = has(message, "assistant")
        speaks_again = message.role == "assistant" and only_speech and speaks
        if index == 0 or speaks_again or _starts_turn(messages[index - 1], message):
            starts.append(index)
            only_speech = True
        only_speech = only_speech and speaks and not has(message, "call")
    return [range(start, end) for start, end in pairwise([*starts, len(messages)])]


def _starts_turn(previous: Message, message: Message) -> bool:
    if message.role == "tool":
        return False
    continues_reply = message.role == previous.role == "assistant"
    return not continues_reply or message.is_task or previous.is_task


def pair_results(messages: Sequence[Message]) -> dict[Place, Place]:
    """Each answer's call. It also gives each answer its tool's name.

    Ids may be empty or repeated, so the nth answer with an id belongs to the nth call with it in the latest reply.
    """
    calls: dict[str | None, deque[Place]] = {}
    earlier: dict[str | None, deque[Place]] = {}
    pairs = {}
    for index, message in enumerate(messages):
        opens_reply = message.role == "assistant" and index and messages[index - 1].role != "assistant"
        if opens_reply:
            earlier.update(calls)
            calls = {}
        for at, part in enumerate(message.parts):
            if part.kind == "call":
                for key in {part.call_id, part.link or part.call_id}:
                    calls.setdefault(key, deque()).append((index, at))
            elif part.in_result:
                part.tool = _last_tool(message.parts[:at])
            elif part.call_id is not None or part.link:
                waiting = _waiting(part, calls) or _waiting(part, earlier)
                if not waiting:
                    continue
                call_index, call_at = pairs[index, at] = waiting[0]
                part.tool = messages[call_index].parts[call_at].tool
                if len(waiting) > 1:  # the last one takes any further answer
                    waiting.popleft()
    return pairs


def _waiting(answer: Part, calls: dict[str | None, deque[Place]]) -> deque[Place] | None:
    if answer.call_id is not None and answer.call_id in calls:
        return calls[answer.call_id]
    return calls.get(answer.link) if answer.link else None


def _last_tool(parts: list[Part]) -> str:
    return next(part.tool for part in reversed(parts) if part.kind == "result")
