"""One call of a model: prepare, send, record, and retry an overflow.

It does no I/O. Each of its flows is a generator that yields the steps to take, and is given each one's result or
error. `drivers.py` takes them, sync or async, and an `Adapter` translates for one SDK or framework.
"""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Generator, Iterable
from functools import partial
from typing import Any, Final, NamedTuple, TypeVar

from ..engine import Addition, Asker, Engine, Prepared, Request
from ..formats import cache_use, input_tokens
from ..formats.asking import Call, Question
from ..formats.ollama import is_from_ollama
from ..formats.overflow import read_overflow
from ..history import Wire

T = TypeVar("T")

_PAUSES_AGAINST_CACHING = 3
"""In a row. A write costs a quarter more and a hit saves nine tenths, so it takes a hit in about one try of four."""


class Work(NamedTuple):
    """Call a function of ours that may block, on the store or on a compaction."""

    function: Callable[[], Any]


class Send(NamedTuple):
    """Send a request. The result is the reply, or the stream of it."""

    payload: Any


class Read:
    """Take the stream's next event, or `END`."""


class Close:
    """Close the stream."""


END: Final = object()
Step = Work | Send | Read | Close
Flow = Generator[Step, Any, T]


class Adapter(ABC):
    """One request in an edge's own terms. A reply that is not streamed counts as one event."""

    calls_users_function = False
    """`notes_call` goes through a function that the user gave us, which may need their context variables."""

    @abstractmethod
    def request(self) -> Request | None:
        """None if there is nothing to prepare. It is called off the event loop, as is `payload`."""

    @abstractmethod
    def payload(self, messages: list[Any] | None) -> Any:
        """What to send, given the prepared messages."""

    @abstractmethod
    def usage(self, event: Any) -> Wire | None:
        """The reply's usage so far, in any provider's spelling."""

    def error(self, event: Any) -> object:
        """A failure that the provider reports in place of an answer, with status 200."""
        return None

    def calls(self, event: Any) -> Iterable[tuple[str, str]]:
        """The id and tool of each call, if the next request may go on from a history that the server holds."""
        return ()

    def is_opening(self, event: Any) -> bool:
        """It only announces a reply, so a stream can still start again."""
        return False

    def is_hidden(self, event: Any) -> bool:
        """We asked for it, and the caller did not."""
        return False

    def refused_addition(self, error: object) -> Addition | None:
        """What the error is about, if it is something that we added to the request."""
        return None

    def take_back(self, addition: Addition) -> None:
        """Leave a refused addition out of the next payload. It is called off the event loop."""
        raise NotImplementedError

    def forgo_cache(self) -> bool:
        """Leave the provider's cache off, if it was we who would have turned it on. Says whether that is so."""
        return False

    def notes_call(self, messages: list[Any], question: Question) -> Call | None:
        """A call that sends `payload(messages)` with the question added, unseen by the caller. Nothing is sent yet.

        None if this edge cannot call the model. Raises `CannotAsk` if it may not for this request.
        """
        return None

    def ends_turn(self, event: Any) -> bool | None:
        """Whether the reply calls no tool, so that a pause may follow. None until the event that completes it."""
        return None


class Exchange:
    def __init__(self, engine: Engine, adapter: Adapter, *, holds_opening: bool = False) -> None:
        """`holds_opening` keeps a stream's opening events back until it is clear that it will not start again."""
        self._engine = engine
        self._adapter = adapter
        self._asker = Asker(adapter.notes_call, adapter.calls_users_function)
        self._holds_opening = holds_opening
        self._prepared: Prepared | None = None
        self._has_retried = False
        self._is_recorded = False
        self._tokens: int | None = None
        self._calls: dict[str, str] = {}
        self._has_output = False
        self._ends_turn: bool | None = None
        self._waiting: deque[Any] = deque()

    # Whole flows

    def reply(self) -> Flow[Any]:
        """For a request that is answered in one piece."""
        while True:
            reply = yield from self.open()
            if not (yield from self.should_retry(self._adapter.error(reply))):
                yield from self.observe(reply, is_last=True)
                return reply

    def open(self) -> Flow[Any]:
        """Returns what the provider answers with. If that is a stream, `next_event` reads it."""
        while True:
            payload = yield from self.prepare()
            try:
                return (yield Send(payload))
            except Exception as error:
                if not (yield from self.should_retry(error)):
                    raise

    def next_event(self) -> Flow[Any]:
        """The next event for the caller, or `END`. A stream that overflows before any output starts again."""
        while not self._can_pass_on():
            try:
                event = yield Read()
            except Exception as error:
                if not (yield from self._restart(error)):
                    raise
                continue
            if event is END:
                yield from self._record(None, is_last=True)
                yield from self._ask_for_notes()
                break
            if (yield from self._restart(self._adapter.error(event))):
                continue
            self._has_output = self._has_output or not self._adapter.is_opening(event)
            yield from self.observe(event)
            if not self._adapter.is_hidden(event):
                self._waiting.append(event)
        return self._waiting.popleft() if self._waiting else END

    # Their parts, which a framework that sends the request itself calls from its hooks

    def prepare(self) -> Flow[Any]:
        """Returns the payload."""
        return (yield Work(self._prepare))

    def observe(self, event: object, *, is_last: bool = False) -> Flow[None]:
        self._calls.update(self._adapter.calls(event))
        yield from self._record(self._adapter.usage(event), is_last)
        if self._prepared is None or self._prepared.plan is None:
            return
        if self._adapter.error(event):  # the request may not be in the cache, and the caller will send it again
            self._prepared.plan = None
            return
        ends_turn = self._adapter.ends_turn(event)
        if ends_turn is not None:
            self._ends_turn = ends_turn
        is_complete = self._is_recorded and self._ends_turn is not None
        if is_last or is_complete:  # a caller may drop a stream once it has all that it needs
            yield from self._ask_for_notes()

    def should_retry(self, error: object) -> Flow[bool]:
        """True for the first overflow. The session learns from a second one too."""
        if not error:
            return False
        addition = self._adapter.refused_addition(error)
        if addition:
            yield Work(partial(self._adapter.take_back, addition))
            return True
        overflow = read_overflow(error)
        if overflow is None or self._prepared is None or self._prepared.footprint is None:
            return False
        yield Work(partial(self._engine.recover, self._prepared, overflow))
        if self._has_retried:
            self._prepared = None  # it did not get through, so there is nothing to record
            return False
        self._has_retried = True
        return True

    def _prepare(self) -> Any:
        self._is_recorded = False
        self._tokens = None
        request = self._adapter.request()
        if request is None:
            self._prepared = None
            return self._adapter.payload(None)
        prepared = self._prepared = self._engine.prepare(request, self._asker)
        is_slow = prepared.footprint and prepared.footprint.long_pauses >= _PAUSES_AGAINST_CACHING
        if is_slow and self._adapter.forgo_cache():
            prepared.plan = None  # notes would be read at the full price
        return self._adapter.payload(prepared.messages)

    def _ask_for_notes(self) -> Flow[None]:
        """The reply is complete, so its request is in the cache. This only starts the asking."""
        prepared = self._prepared
        if prepared is None or prepared.plan is None:
            return
        if self._ends_turn or not prepared.plan.only_before_a_pause:
            yield Work(partial(self._engine.notes.after_reply, prepared, self._asker))
        prepared.plan = None

    def _can_pass_on(self) -> bool:
        is_holding = self._holds_opening and not self._has_output
        return bool(self._waiting) and not is_holding

    def _restart(self, error: object) -> Flow[bool]:
        """Sends the request again, if the error calls for that and the caller has seen no output. Says if it did."""
        if self._has_output or not (yield from self.should_retry(error)):
            return False
        self._waiting.clear()
        yield Close()
        yield from self.open()
        return True

    def _record(self, usage: Wire | None, is_last: bool) -> Flow[None]:
        """As soon as the usage is known, since a caller may drop a stream. After that, only if there is news."""
        if self._prepared is None:
            return
        reported = input_tokens(usage) if usage else None
        tokens = reported or self._tokens
        if not self._has_news(tokens, is_last):
            return
        calls, self._calls = self._calls, {}
        self._tokens = tokens
        self._is_recorded = True
        record = partial(self._engine.record, from_ollama=is_from_ollama(usage))
        yield Work(partial(record, self._prepared, tokens, cache_use(usage or {}), calls))

    def _has_news(self, tokens: int | None, is_last: bool) -> bool:
        if tokens != self._tokens:
            return True
        if not self._is_recorded:
            return is_last  # a reply without a usage is recorded too
        return any(map(self._engine.has_own_limit, self._calls.values()))
