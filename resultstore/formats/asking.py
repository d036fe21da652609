"""A question of ours to the agent's model, beside its conversation, and what the model answers.

Tools, the choice of tool, the output's format and thinking are all part of what providers cache. So a question leaves
them as they are, and where they would make it unsafe it is not asked. docs/notes.md has the sources.
"""

import re
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from ..history import Wire
from .wire import count, field

if TYPE_CHECKING:
    from .dialect import Dialect

_ROOM_TO_THINK = 8000
"""Output tokens for thinking that has no budget of its own. Only those that are used are paid for."""

_AMPLE_OUTPUT = 16_000
"""A limit from here on is never raised, since it may be the most that the model allows."""

_THINKS_UNASKED = re.compile(r"\b(?:o\d|gpt-(?![34])|gemini-(?!1|2\.0)|claude-[a-z]+-[5-9])")

_MOST_UNCACHED_SHARE = 0.25
"""Of a request. With more at the full price, the question costs three times what it should."""

_REASONING_KINDS = ("thinking", "redacted_thinking", "reasoning", "reasoningContent")
_RESULT_KINDS = ("tool_result", "toolResult")

_INLINE_THINKING = re.compile(r"\A\s*<think>.*?(?:</think>|\Z)", re.DOTALL)

Stop = Literal["finished", "cut_short", "refused"]


class Question(NamedTuple):
    text: str
    """The one message that is added to the request."""
    max_tokens: int
    """What the answer needs, thinking aside. A lower limit on the output must be raised."""
    timeout: float
    """Seconds after which nobody waits for the answer."""


class Answer(NamedTuple):
    text: str
    """Without thinking or calls. Empty for a refusal."""
    usage: Wire | None = None
    """In any provider's spelling."""
    is_cut_short: bool = False


class CannotAsk(Exception):
    """The question would have a side effect, or miss the cache. The message says why, and quotes no conversation."""


class NoAnswer(Exception):
    """A question has failed. The message says why, and quotes no conversation."""


Call = Callable[[], Answer | Awaitable[Answer]]
"""Sends one question. It runs in a thread of its own, and what it returns is awaited on the caller's event loop."""


class Said(NamedTuple):
    """What one event adds to a reply."""

    text: str = ""
    has_call: bool = False
    stop: Stop | None = None
    is_whole: bool = False
    """Its text, if it has any, repeats that of the events before it."""


class Reply:
    """A model's reply, gathered from the events of its stream or from the one response."""

    def __init__(self, dialect: "Dialect") -> None:
        self._dialect = dialect
        self._texts: list[str] = []
        self._has_call = False
        self.stop: Stop | None = None

    def add(self, event: object) -> None:
        said = self._dialect.said_in(event)
        if said.is_whole and said.text:
            self._texts.clear()
        self._texts.append(said.text)
        self._has_call = self._has_call or said.has_call
        if self.stop != "refused":
            self.stop = said.stop or self.stop

    @property
    def text(self) -> str:
        return "".join(self._texts)

    @property
    def ends_turn(self) -> bool | None:
        """Whether it calls no tool. None until it is complete."""
        return not self._has_call if self.stop else None


def read_answer(dialect: "Dialect", events: Iterable[object]) -> Answer:
    reply = Reply(dialect)
    usage: Wire = {}
    for event in events:
        if dialect.error_in(event):
            raise NoAnswer("the provider reported an error")
        reply.add(event)
        usage = dialect.usage(event, usage)
    text = "" if reply.stop == "refused" else without_thinking(reply.text)
    return Answer(text, usage, is_cut_short=reply.stop == "cut_short")


def without_thinking(text: str) -> str:
    """Some servers leave an open model's thinking at the start of its text."""
    return _INLINE_THINKING.sub("", text)


def stop_of(reason: object, *, cut_short: Sequence[str], refused: Sequence[str]) -> Stop | None:
    if not reason:
        return None
    if reason in refused:
        return "refused"
    return "cut_short" if reason in cut_short else "finished"


def text_in(holders: Iterable[object], name: str = "text") -> str:
    texts = (field(holder, name) for holder in holders)
    return "".join(text for text in texts if isinstance(text, str))


def listed(value: object) -> list[Any]:
    """A field of a reply that should be a list."""
    return value if isinstance(value, list) else []


# What the dialects share in writing a question


def require_plain_answer(*, forces_tool: object, requires_format: object, has_hosted_tool: object) -> None:
    if forces_tool:
        raise CannotAsk("the request forces a tool call")
    if requires_format:
        raise CannotAsk("the request requires an output format")
    if has_hosted_tool:
        raise CannotAsk("the request has a tool that the provider runs itself")


def require_cached_turn(history: Sequence[Wire]) -> None:
    """For a model that drops a turn's reasoning once a user's message follows. What comes after that is read anew."""
    first_reasoning = len(history)
    for index in reversed(range(len(history))):
        message = history[index]
        kinds = _kinds_in(message)
        if message.get("role") == "user" and kinds.isdisjoint(_RESULT_KINDS):
            break
        if message.get("thinking_blocks") or not kinds.isdisjoint(_REASONING_KINDS):
            first_reasoning = index
    sizes = [len(str(message)) for message in history]
    if sum(sizes[first_reasoning:]) > _MOST_UNCACHED_SHARE * sum(sizes):
        raise CannotAsk("this model would drop the reasoning of the current turn, and so miss the cache")


def _kinds_in(message: Wire) -> set[str | None]:
    """Its own type and those of its blocks, in any format. A block of Converse has a key in place of a type."""
    kinds = {message.get("type")}
    for block in listed(message.get("content")):
        kinds.update([block["type"]] if "type" in block else block)
    return kinds


def output_limit(theirs: object, question: Question, model: object, thinking: object) -> int | None:
    """The limit for the answer. None where the request has none, since not every server takes one."""
    if not isinstance(theirs, int):
        return None
    wanted = question.max_tokens
    thinks = thinking and field(thinking, "type") != "disabled"
    if thinks or _THINKS_UNASKED.search(str(model)):
        wanted += count(thinking, "budget_tokens") or _ROOM_TO_THINK
    return min(theirs, wanted) if theirs >= _AMPLE_OUTPUT else wanted


def changed(settings: Mapping[str, Any], changes: Mapping[str, Any]) -> Wire:
    """A change to None takes the setting out."""
    kept = {name: value for name, value in settings.items() if name not in changes}
    return kept | {name: value for name, value in changes.items() if value is not None}


def without_idempotency_key(headers: Mapping[str, Any]) -> Wire:
    """With the same key, a server may answer one request with the other's reply."""
    return {name: value for name, value in headers.items() if "idempotency" not in name.lower()}
