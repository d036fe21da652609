"""The requests that an agent made in a recorded conversation, and what the reply to each needed."""

from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from ..formats import read_message
from ..history import Message, Wire
from .build import starts_reply
from .recall import readable, reusable
from .transcripts import Transcript
from .transcripts.transcript import Moment


class Step(NamedTuple):
    history: list[Wire]
    recorded: list[Wire]
    """What the agent really sent, after its own compactions."""
    compacted: bool
    needs: set[str]
    """What the calls of its reply reuse from earlier."""
    moment: Moment
    ends_turn: bool


def steps(transcript: Transcript) -> Iterator[Step]:
    """They share one `history`, which grows between them."""
    history: list[Wire] = []
    seen: set[str] = set()
    compacted = False
    for context in transcript.contexts:
        messages = [read_message(wire, index) for index, wire in enumerate(context.messages)]
        for at in range(context.carried, len(messages)):
            if at and history and starts_reply(messages[at - 1], messages[at]):
                reply = _reply_at(at, messages)
                yield Step(
                    history=history,
                    recorded=context.messages[:at],
                    compacted=compacted,
                    needs=_reused_by(reply) & seen,
                    moment=context.moments.get(at, Moment()),
                    ends_turn=not any(map(_has_call, reply)),
                )
                compacted = False
            history.append(context.messages[at])
            seen |= reusable(readable(messages[at]))
        is_waiting = messages and messages[-1].role != "assistant"
        if is_waiting and context is transcript.contexts[-1]:
            yield Step(history, context.messages, compacted, set(), Moment(), ends_turn=False)
        compacted = True


def _reply_at(start: int, messages: list[Message]) -> list[Message]:
    """In Responses, one reply is several items."""
    return list(takewhile(lambda message: message.role == "assistant", messages[start:]))


def _reused_by(reply: list[Message]) -> set[str]:
    calls = [readable(message, only_calls=True) for message in reply]
    return reusable("\n".join(calls))


def _has_call(message: Message) -> bool:
    return any(part.kind == "call" for part in message.parts)
