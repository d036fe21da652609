"""Asking the agent's own model for notes: when to, and what comes of it."""

import re
import threading
import time
from collections.abc import Callable
from contextvars import Context, copy_context
from functools import partial
from typing import Any, NamedTuple

from .. import budget, traces
from ..compaction import RecordName
from ..errors import StorageError
from ..events import Events
from ..formats import cached_tokens, input_tokens, output_tokens, plain
from ..formats.asking import Answer, Call, CannotAsk, NoAnswer, Question
from ..loops import context_with_only_the_loop, has_callers_loop_stopped
from ..policy import Policy
from ..summarizing.background import awaited, reason_for, start_daemon, within
from ..tokens import Counter
from .frame import Frame
from .notebook import Notebook
from .occasion import Occasion
from .request import Asker, Plan, Prepared
from .state import State, StateFile
from .view import View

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


class NoteTaker:
    def __init__(
        self,
        notebook: Notebook,
        state: StateFile,
        policy: Policy,
        counter: Counter,
        events: Events,
        redact: Callable[[str], str],
    ) -> None:
        self.notebook = notebook
        self._state = state
        self._policy = policy
        self._counter = counter
        self._events = events
        self._redact = redact
        self._threads: dict[RecordName, threading.Thread] = {}
        self._last_skipped = ""
        self._last_request: tuple[Asker, Prepared] | None = None
        self._writing = threading.Lock()
        self._is_closed = False

    def close(self) -> None:
        """Notes that arrive from now on are dropped."""
        with self._writing:
            self._is_closed = True

    def wait(self) -> None:
        """For all that were asked for here."""
        for thread in list(self._threads.values()):
            thread.join()

    # In the background, after a reply

    def plan(self, view: View, frame: Frame, is_near_compaction: Callable[[], bool]) -> Plan | None:
        """None unless this request's reply may be the moment to ask."""
        if self._has_stopped(frame):
            return None
        limits = frame.limits(view)
        is_near = view.tokens + limits.lead > limits.trigger or limits.is_nearly_urgent(view.result_tokens)
        is_due_if_cold = limits.is_due_if_cold(self._policy, view.tokens)
        if not (is_near or is_due_if_cold) or not self._has_news(view, frame):
            return None
        if is_near and is_near_compaction():
            return Plan(Occasion.of(view, frame), only_before_a_pause=False)
        if is_due_if_cold and frame.cache_lifetime(view):
            return Plan(Occasion.of(view, frame), only_before_a_pause=True)
        return None

    def after_reply(self, prepared: Prepared, asker: Asker) -> None:
        assert prepared.plan and prepared.footprint
        footprint = prepared.footprint
        occasion = prepared.plan.occasion
        if occasion.lacks_markers and not footprint.has_cache:
            self._skip("the request does not turn the prompt cache on")
        elif not occasion.is_warm_at(occasion.sent_at + time.time() - prepared.made_at):
            self._skip("the cache has expired during the reply")
        else:
            self._start(asker, occasion, None, _is_cache_hit(footprint.cached_tokens, footprint.tokens))

    def _has_news(self, view: View, frame: Frame) -> bool:
        """Whether the coming compaction has no notes yet, and more for them to tell than their own length."""
        listing = frame.listing
        asked = self.notebook.last_asked(listing, view)
        if (asked and asked.covers > view.covered) or self.notebook.under_way(listing, view):
            return False
        # A caller that edits its history before every request would otherwise pay for notes with every one.
        if listing.notes and not frame.last.length:
            return False
        since_compaction = sum(slot.tokens for slot in view.slots if slot.position is None and not slot.is_digest)
        room = budget.notes_to_ask_for(self._policy, frame.limits(view), view.tokens)
        return view.transcript.has_reply() and since_compaction > room

    # At a phase boundary, while the compaction waits

    def remember(self, asker: Asker, prepared: Prepared) -> None:
        """`compact` holds no call to the model, so it borrows that of the request before it."""
        if asker.is_users_own:
            self._last_request = asker, prepared

    def before_compaction(self, view: View, frame: Frame, focus: str | None) -> None:
        asked = self.notebook.last_asked(frame.listing, view)
        name = asked if asked and asked.covers > view.covered else None
        if focus or name is None:
            name = self._ask_at_boundary(view, frame, focus) or name
        if name is None:
            return
        thread = self._threads.get(name)
        if thread:
            thread.join(min(self._policy.summary_timeout, threading.TIMEOUT_MAX))
        else:
            self.notebook.wait(name)

    def _ask_at_boundary(self, view: View, frame: Frame, focus: str | None) -> RecordName | None:
        if frame.asker:
            asker, occasion = frame.asker, Occasion.of(view, frame)
        elif self._last_request:
            asker, last = self._last_request
            occasion = Occasion.of(view, frame).moved_to(last)
        else:
            return None
        name = occasion.name
        has_news = name.covers > view.covered and view.transcript.starts_with(name.covers, name.chain)
        if not has_news or not view.transcript.has_reply() or view.has_stale_reasoning or self._has_stopped(frame):
            return None
        if frame.has_cache_expired(view) or (occasion.lacks_markers and not frame.last.has_cache):
            self._skip("the conversation is not in the prompt cache")
            return None
        occasion = occasion._replace(name=name._replace(generation=1))  # it outranks one without a focus
        return occasion.name if self._start(asker, occasion, focus, expects_cache_hit=False) else None

    # Asking

    def _start(self, asker: Asker, occasion: Occasion, focus: str | None, expects_cache_hit: bool) -> bool:
        """Whether the notes are asked for, here or elsewhere. Nothing in this may fail the agent's own request."""
        question = occasion.question(focus, self._policy.summary_timeout)
        try:
            call = _call_for(asker, occasion, question)
            if call and self.notebook.claim(occasion.name, question.timeout):
                context = copy_context() if asker.is_users_own else context_with_only_the_loop()
                self._in_background(_Asking(occasion, call, context, focus, expects_cache_hit))
        except CannotAsk as refusal:
            self._skip(str(refusal))
            return False
        except StorageError:
            self._skip("they could not be stored")
            return False
        except Exception as error:
            self._fail(occasion.model, reason_for(error), {})
            return False
        return call is not None

    def _in_background(self, asking: _Asking) -> None:
        self._last_skipped = ""
        self._threads = {name: thread for name, thread in self._threads.items() if thread.is_alive()}
        self._threads[asking.occasion.name] = start_daemon(partial(self._take, asking), copy_context())

    def _take(self, asking: _Asking) -> None:
        from concurrent.futures import CancelledError

        occasion = asking.occasion
        timeout = self._policy.summary_timeout
        started = time.time()
        cost: dict[str, Any] = {}
        try:
            answer = within(timeout, partial(_ask, asking.call, timeout), asking.context)
            cost = _cost(answer, started)
            text = self._checked(answer, asking)
        except CancelledError:  # the caller's event loop has ended, which is no fault of the model
            self._store(occasion.name, "")
            return
        except CannotAsk as refusal:  # some edges see the final request only now; nothing was sent
            self._store(occasion.name, "")
            self._skip(str(refusal))
            return
        except Exception as error:
            traces.notes(self._events.session_id, started, occasion.model, cost, type(error).__name__)
            if not self._store(occasion.name, ""):
                return
            if isinstance(error, TimeoutError) and has_callers_loop_stopped():  # as between two sync runs
                self._skip("the event loop has stopped meanwhile")
            else:
                self._fail(occasion.model, reason_for(error), cost)
            return
        traces.notes(self._events.session_id, started, occasion.model, cost, None)
        if self._store(occasion.name, text):
            self._succeed(asking, self._counter.text(text), cost)

    def _checked(self, answer: Answer, asking: _Asking) -> str:
        from ..summarizing.checking import checked, whole_sentences
        from ..summarizing.source import Source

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
                if self._is_closed or not self.notebook.is_claimed(name):
                    return False
                self.notebook.write(name, text)
                return True
            except StorageError as error:
                failure = error
        if threading.main_thread().is_alive():  # else the exiting program has just removed our scratch file
            self._events.warn("store_failed", f"The model's notes cannot be stored: {failure}")
        return False

    # What the developer is told

    def _succeed(self, asking: _Asking, tokens: int, cost: dict[str, Any]) -> None:
        read, cached = cost["input_tokens"], cost["cached_tokens"]
        price = f", reading {read:,}, {cached or 0:,} of them from the cache" if read else ""
        self._events.info("notes_written", f"The model wrote {tokens:,} tokens of notes{price}", tokens=tokens, **cost)
        model = asking.occasion.model
        if asking.expects_cache_hit and cached is not None and not _is_cache_hit(cached, read):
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

    def _has_stopped(self, frame: Frame) -> bool:
        return self._state.current().notes_failures.get(frame.model.name, 0) >= _MOST_FAILURES

    def _skip(self, reason: str) -> None:
        """The next request is tried again, but the same reason is told only once."""
        if reason != self._last_skipped:
            self._last_skipped = reason
            self._events.info("notes_skipped", f"The model is not asked for notes: {reason}", reason=reason)


def _ask(call: Call, timeout: float) -> Any:
    with traces.unseen():
        return awaited(call(), timeout)


def _call_for(asker: Asker, occasion: Occasion, question: Question) -> Call | None:
    if occasion.room < budget.LEAST_NOTES_ROOM:
        return None
    if question.max_tokens < budget.LEAST_NOTES_ROOM:
        raise CannotAsk("the window has no room left for them")
    return asker.notes_call(plain(occasion.messages), question)


def _is_cache_hit(cached: int | None, tokens: int | None) -> bool:
    return (cached or 0) >= _CACHE_HIT_SHARE * (tokens or 0)


def _cost(answer: Answer, started: float) -> dict[str, Any]:
    usage = answer.usage or {}
    return {
        "input_tokens": input_tokens(usage),
        "cached_tokens": cached_tokens(usage),
        "output_tokens": output_tokens(usage),
        "seconds": round(time.time() - started, 3),
    }
