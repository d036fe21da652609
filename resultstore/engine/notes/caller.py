"""One call to the agent's model for notes, and what comes of it. Nothing here may fail the agent's own request."""

import re
import threading
import time
from collections.abc import Callable
from contextvars import Context, copy_context
from functools import partial
from typing import Any, NamedTuple

from ... import budget, traces
from ...compaction import RecordName
from ...errors import StorageError
from ...events import Events
from ...formats import cached_tokens, input_tokens, output_tokens, plain
from ...formats.asking import Answer, Call, CannotAsk, NoAnswer, Question
from ...loops import context_with_only_the_loop, has_callers_loop_stopped
from ...summarizing.background import awaited, reason_for, start_daemon, within
from ...tokens import Counter
from ..request import Asker
from ..state import State, StateFile
from .notebook import Notebook
from .occasion import Occasion

_MOST_FAILURES = 3
"""In a row, for one model. Each is paid for, and one or two may be the provider's bad minute."""

_CACHE_HIT_SHARE = 0.5
"""Of a request's tokens. With less read from the cache, it has missed."""

_REFUSAL = re.compile(
    r"\W*(?:(?:I.m |I am )?sorry|I (?:can.?t|cannot|won.t|apologi[sz]e)|I.{1,3}m unable)\b.{0,300}",
    re.IGNORECASE | re.DOTALL,
)
"""One in words, which the provider does not flag."""


class _Asking(NamedTuple):
    occasion: Occasion
    call: Call
    context: Context
    focus: str | None
    expects_cache_hit: bool


class NotesCaller:
    def __init__(
        self, notebook: Notebook, state: StateFile, counter: Counter, events: Events, redact: Callable[[str], str]
    ) -> None:
        self._notebook = notebook
        self._state = state
        self._counter = counter
        self._events = events
        self._redact = redact
        self._threads: dict[RecordName, threading.Thread] = {}
        self._last_skipped = ""
        self._writing = threading.Lock()
        self._is_closed = False

    def start(self, asker: Asker, occasion: Occasion, focus: str | None, *, expects_cache_hit: bool) -> bool:
        """Whether the notes are now asked for, here or by another worker."""
        question = occasion.question(focus)
        try:
            call = _call_for(asker, occasion, question)
            if call and self._notebook.claim(occasion.name, occasion.timeout):
                context = copy_context() if asker.is_users_own else context_with_only_the_loop()
                self._in_background(_Asking(occasion, call, context, focus, expects_cache_hit))
        except CannotAsk as refusal:
            self.skip(str(refusal))
            return False
        except StorageError:
            self.skip("they could not be stored")
            return False
        except Exception as error:
            self._fail(occasion.model, reason_for(error), {})
            return False
        return call is not None

    def wait_for(self, name: RecordName, timeout: float) -> None:
        thread = self._threads.get(name)
        if thread:
            thread.join(min(timeout, threading.TIMEOUT_MAX))
        else:  # another worker has asked
            self._notebook.wait(name)

    def wait(self) -> None:
        for thread in list(self._threads.values()):
            thread.join()

    def close(self) -> None:
        with self._writing:
            self._is_closed = True

    def has_given_up(self, model: str) -> bool:
        return self._state.current().notes_failures.get(model, 0) >= _MOST_FAILURES

    # In the background

    def _in_background(self, asking: _Asking) -> None:
        self._last_skipped = ""
        self._threads = {name: thread for name, thread in self._threads.items() if thread.is_alive()}
        self._threads[asking.occasion.name] = start_daemon(partial(self._take, asking), copy_context())

    def _take(self, asking: _Asking) -> None:
        from concurrent.futures import CancelledError

        occasion = asking.occasion
        started = time.time()
        cost: dict[str, Any] = {}
        try:
            answer = within(occasion.timeout, partial(_ask, asking), asking.context)
            cost = _cost(answer, started)
            text = self._checked(answer, asking)
        except CancelledError:  # the caller's event loop has ended, which is no fault of the model
            self._store(occasion.name, "")
            return
        except CannotAsk as refusal:  # some edges see the final request only now; nothing was sent
            self._store(occasion.name, "")
            self.skip(str(refusal))
            return
        except Exception as error:
            traces.notes(self._events.session_id, started, occasion.model, cost, type(error).__name__)
            if not self._store(occasion.name, ""):
                return
            if isinstance(error, TimeoutError) and has_callers_loop_stopped():  # as between two sync runs
                self.skip("the event loop has stopped meanwhile")
            else:
                self._fail(occasion.model, reason_for(error), cost)
            return
        traces.notes(self._events.session_id, started, occasion.model, cost, None)
        if self._store(occasion.name, text):
            self._succeed(asking, self._counter.text(text), cost)

    def _checked(self, answer: Answer, asking: _Asking) -> str:
        from ...summarizing.checking import checked, whole_sentences
        from ...summarizing.source import Source

        text = whole_sentences(answer.text) if answer.is_cut_short else answer.text
        source = Source([asking.focus or "", *asking.occasion.texts()])
        notes = checked(text, source, asking.occasion.room, self._counter)
        if self._counter.text(notes) < budget.SHORTEST_NOTES or _REFUSAL.fullmatch(notes):
            raise NoAnswer("the model refused or wrote next to nothing, or its notes did not pass the check")
        return self._redact(notes)

    def _store(self, name: RecordName, text: str) -> bool:
        """False if they are not kept. A session that was deleted meanwhile must stay so."""
        with self._writing:
            try:
                if self._is_closed or not self._notebook.is_claimed(name):
                    return False
                self._notebook.write(name, text)
                return True
            except StorageError as error:
                failure = error
        if threading.main_thread().is_alive():  # else the exiting program has just removed our scratch file
            self._events.warn("store_failed", f"The model's notes cannot be stored: {failure}")
        return False

    # What the developer is told

    def _succeed(self, asking: _Asking, tokens: int, cost: dict[str, Any]) -> None:
        read = cost["input_tokens"]
        cached = cost["cached_tokens"]
        price = f", reading {read:,}, {cached or 0:,} of them from the cache" if read else ""
        self._events.info("notes_written", f"The model wrote {tokens:,} tokens of notes{price}", tokens=tokens, **cost)
        model = asking.occasion.model
        if asking.expects_cache_hit and cached is not None and not is_cache_hit(cached, read):
            self._count_failure(model, "the requests for them miss the cache")
        elif model in self._state.current().notes_failures:
            self._update(lambda state: state.notes_failures.pop(model, None))

    def _fail(self, model: str, reason: str, cost: dict[str, Any]) -> None:
        self._events.warn("notes_failed", f"The model gave no notes: {reason}", reason=reason, **cost)
        self._count_failure(model, reason)

    def _count_failure(self, model: str, reason: str) -> None:
        self._update(lambda state: state.count_notes_failure(model))
        if self._state.current().notes_failures.get(model) == _MOST_FAILURES:
            message = f"This session asks {model or 'the model'} for no more notes: {reason}"
            self._events.warn("notes_stopped", message, reason=reason)

    def _update(self, change: Callable[[State], object]) -> None:
        with self._writing:
            if not self._is_closed:
                self._state.update(change)

    def skip(self, reason: str) -> None:
        """The next request is tried again, but the same reason is told only once."""
        if reason != self._last_skipped:
            self._last_skipped = reason
            self._events.info("notes_skipped", f"The model is not asked for notes: {reason}", reason=reason)


def _ask(asking: _Asking) -> Any:
    with traces.unseen():
        return awaited(asking.call(), asking.occasion.timeout)


def _call_for(asker: Asker, occasion: Occasion, question: Question) -> Call | None:
    if occasion.room < budget.LEAST_NOTES_ROOM:
        return None
    if question.max_tokens < budget.LEAST_NOTES_ROOM:
        raise CannotAsk("the window has no room left for them")
    return asker.notes_call(plain(occasion.messages), question)


def is_cache_hit(cached: int | None, tokens: int | None) -> bool:
    return (cached or 0) >= _CACHE_HIT_SHARE * (tokens or 0)


def _cost(answer: Answer, started: float) -> dict[str, Any]:
    usage = answer.usage or {}
    return {
        "input_tokens": input_tokens(usage),
        "cached_tokens": cached_tokens(usage),
        "output_tokens": output_tokens(usage),
        "seconds": round(time.time() - started, 3),
    }
