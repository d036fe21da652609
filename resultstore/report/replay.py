"""A recorded conversation sent twice: as it was, and through a session."""

import tempfile
from collections.abc import Callable
from typing import Any

import msgspec

from ..calling import Adapter, Call, Driver, Exchange, Question
from ..engine import Engine
from ..engine import Request as EngineRequest
from ..engine.prefix import Prefix
from ..errors import ContextOverflow
from ..events import Event, Events
from ..formats.tools import write_tool
from ..history import Wire
from ..policy import Policy
from ..reading import TOOLS
from ..storage import Store
from ..tokens import Counter
from .billing import Provider, Rates, Score
from .figures import Request
from .overview import unlogged_tokens, window_for
from .steps import Step, steps
from .transcripts import Transcript


class Replay(msgspec.Struct):
    name: str
    window: int
    without_resultstore: Score
    with_resultstore: Score


def replay(
    transcript: Transcript,
    window: int | None = None,
    rates: Rates = Rates(),  # noqa: B008 (frozen)
    progress: Callable[[int], object] = lambda messages_done: None,
    policy: Policy = Policy(),  # noqa: B008 (frozen)
) -> Replay:
    window = window or window_for(transcript)
    tools = [*transcript.tools, *(write_tool(tool, "chat") for tool in TOOLS)]
    counter = Counter()
    unlogged = unlogged_tokens(transcript, counter)

    def provider_for(declared: list[Any]) -> Provider:
        prefix = Prefix.of([], declared, transcript.system, counter)
        return Provider(prefix.tokens + unlogged, window, rates, counter)

    recorded = provider_for(transcript.tools)
    managed = provider_for(tools)
    with tempfile.TemporaryDirectory(prefix="resultstore-replay-") as root:
        agent = _Agent(root, window, policy, managed)
        time = None
        for step in steps(transcript):
            recorded.send(step.recorded, step, step.compacted)
            time = step.moment.time or time
            lifetime = step.moment.cache_lifetime
            request = EngineRequest(step.history, tools, transcript.system, cache_lifetime=lifetime, sent_at=time)
            agent.take(step, request)
            progress(len(step.history))
    return Replay(transcript.name, window, recorded.score, managed.score)


class _Agent:
    """The same agent, with resultstore."""

    def __init__(self, root: str, window: int, policy: Policy, provider: Provider) -> None:
        self._provider = provider
        self._events: list[Event] = []
        self._engine = Engine(
            Store(root, "replay"),
            policy,
            Counter(),
            Events(self._events.append),
            window=window,
            model=None,
            redact=None,
            summarize=None,
        )

    def take(self, step: Step, request: EngineRequest) -> None:
        self._events.clear()
        exchange = Exchange(self._engine, _ReplayedCall(request, step, self._provider))
        try:
            messages = Driver().run(exchange.prepare())
        except ContextOverflow:  # billed as recorded, so that a refusal never looks like a saving
            self._provider.send(step.recorded, step, compacted=False, refused=True)
            return
        compacted = any(event.kind == "compacted" for event in self._events)
        billed = self._provider.send(messages, step, compacted)
        Driver().run(exchange.observe(billed, is_last=True))
        self._engine.notes.wait()


class _ReplayedCall(Adapter):
    def __init__(self, request: EngineRequest, step: Step, provider: Provider) -> None:
        self._request = request
        self._step = step
        self._provider = provider

    def request(self) -> EngineRequest:
        return self._request

    def payload(self, messages: list[Any] | None) -> list[Any] | None:
        return messages

    def usage(self, event: Request) -> Wire:
        return {"prompt_tokens": event.tokens, "prompt_tokens_details": {"cached_tokens": event.cached}}

    def ends_turn(self, event: Request) -> bool:
        return self._step.ends_turn

    def notes_call(self, messages: list[Any], question: Question) -> Call:
        return lambda: self._provider.write_notes(question)
