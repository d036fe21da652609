"""The three things that happen to a request: it is prepared, and then answered or refused."""

import time
import weakref
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any

from msgspec.structs import replace

from .. import budget
from ..compaction import Compactor, Summarize
from ..errors import ContextOverflow
from ..events import Events
from ..formats.caching import CacheUse
from ..formats.overflow import Overflow
from ..offloading import Offloader, Redactor
from ..policy import Policy
from ..storage import Store, decode, encode
from ..tokens import Counter
from .admission import offload_new_items
from .calibration import usual_scale
from .fitting import Fitter
from .footprint import Footprint, recall
from .frame import Frame
from .notebook import Notebook
from .notes import NoteTaker
from .prefix import Prefix, split_instructions
from .records import Listing, Records
from .request import Asker, CompactNow, Prepared, Recent, Request, as_list
from .state import PendingCompaction, State, StateFile
from .view import View, ViewCache
from .windows import Windows, refused_size


class Engine:
    def __init__(
        self,
        store: Store,
        policy: Policy,
        counter: Counter,
        events: Events,
        *,
        window: int | None,
        model: str | None,
        redact: Callable[[str], str] | None,
        summarize: Summarize | None,
    ) -> None:
        self._store = store
        self.policy = policy
        self._counter = counter
        self._events = events
        self._users_redact = redact
        self._redact = Redactor(redact).text if redact else str
        self._summarize = summarize
        self._state = StateFile(store, events)
        self.windows = Windows(self._state, window, model)
        self.forget()

    def forget(self) -> None:
        """Drop all that is cached of the conversation."""
        self._records = Records(self._store, self._events)
        engine = weakref.proxy(self)  # a cycle would keep a dropped session's memory and open files until a collection
        self._fitter = Fitter(
            self._records, self._events, lambda: engine.offloader, lambda: engine.compactor, lambda: engine.notes
        )
        self._views = ViewCache(self._counter)
        self._prefix = Prefix.of([], [], None, self._counter)
        self.recent = Recent()
        self._state.forget()
        for made_on_first_use in ("compactor", "notes"):
            vars(self).pop(made_on_first_use, None)

    @cached_property
    def offloader(self) -> Offloader:
        return Offloader(self._store, self.policy, self._events, self.windows, self._users_redact)

    @cached_property
    def compactor(self) -> Compactor:
        return Compactor(self._store, self.policy, self._counter, self.offloader, self._redact, self._summarize)

    @cached_property
    def notes(self) -> NoteTaker:
        return NoteTaker(Notebook(self._records), self._state, self.policy, self._counter, self._events, self._redact)

    # Before it is sent

    def prepare(self, request: Request, asker: Asker | None = None) -> Prepared:
        """`asker` is given by an edge that holds the call to the model."""
        messages = as_list(request.messages, "messages")
        self._store.touch()
        listing = self._records.listing()
        state = self._state.refresh()
        if request.continues_on_server:
            return self._continue(request, messages, state)

        instructions, history = split_instructions(messages)
        with self._views.checkout(history, len(instructions), partial(self._records.shortcuts, listing)) as view:
            frame = self._frame(request, asker, instructions, view, listing, state)
            pending = None if request.compact else _pending_for(view, frame.last, state)
            asked = request.compact or _asked_earlier(pending, frame.last)
            frame = self._fit(view, frame, asked)

            prepared = _prepared(request, view, frame)
            if frame.asker:
                prepared.plan = self.notes.plan(view, frame, partial(self._fitter.is_near_compaction, view, frame))
                self.notes.remember(frame.asker, prepared)
            is_ordinary = not pending and not frame.last.refusal and view.compaction == frame.last.compaction
            # An ordinary request makes one write. Where replies are reported, that waits for the usage.
            if not is_ordinary or (not frame.last.is_answered and view.transcript.has_reply()):
                self._save(prepared, lambda state: _settle(state, pending, frame.last, prepared))
            self.recent.add(prepared, view.transcript)
        return prepared

    def compact_next(self, compact: CompactNow) -> None:
        focus = None if compact.focus is None else encode(self._redact(compact.focus))
        self._state.update(lambda state: state.ask_to_compact(focus, time.time()))

    def _frame(
        self, request: Request, asker: Asker | None, instructions: list[Any], view: View, listing: Listing, state: State
    ) -> Frame:
        last = recall(state.footprints, view.transcript)
        model = self.windows.in_use = self.windows.model_for(request.model, last.model)
        window = self.windows.of(model, state)
        view.count_for(model.name)
        view.word_by(request.reword)
        expiring = view.expiring_tokens()
        reminder = view.take_reminder(budget.reminder_tokens(window)) if last.ending == "dropped" else None
        return Frame(
            policy=self.policy,
            listing=listing,
            instructions=instructions,
            prefix=self._prefix_of(instructions, request),
            model=model,
            window=window,
            last=last,
            reminder=reminder,
            expiring=expiring,
            knows_tools=request.tools is not None,
            can_read_back=request.can_read_back,
            asker=asker if self.policy.model_notes and not self._summarize else None,
            requested_lifetime=request.cache_lifetime,
            now=request.sent_at or time.time(),
        )

    def _fit(self, view: View, frame: Frame, asked: CompactNow | None) -> Frame:
        """Only a request that is sent can mend a calibration, so a doubtful one must not hold every request back."""
        try:
            self._fitter.fit(view, frame, asked)
        except ContextOverflow:
            if not frame.has_doubtful_calibration():
                raise
            frame = frame.uncalibrated()
            self._fitter.fit(view, frame, asked)
        return frame

    def _prefix_of(self, instructions: list[Any], request: Request) -> Prefix:
        tools = as_list(request.tools or [], "tools")
        system = request.system or None
        prefix = self._prefix
        if prefix.source != [instructions, tools, system]:
            prefix = self._prefix = Prefix.of(instructions, tools, system, self._counter)
        return prefix

    def _continue(self, request: Request, items: list[Any], state: State) -> Prepared:
        model = self.windows.in_use = self.windows.model_for(request.model, state.model)
        window = self.windows.of(model, state)
        return Prepared(offload_new_items(items, state.calls, self.offloader, window), model, window)

    # After it was sent

    def last_size(self) -> int:
        prepared = self.recent.find(None)
        if prepared and prepared.footprint:
            return prepared.footprint.tokens
        footprints = self._state.current().footprints
        return footprints[0].tokens if footprints else 0

    def has_own_limit(self, tool: str) -> bool:
        """Whether it matters to know that a result is this tool's."""
        return tool in self.policy.pinned or tool in self.policy.tool_limits or bool(self.windows.granted(tool))

    def record(self, prepared: Prepared, tokens: int | None, cache: CacheUse, calls: Mapping[str, str]) -> None:
        """Learn from a reply: its count of the input, what it says of the cache, and the tool of each call."""
        accepted = 0
        if prepared.footprint:
            prepared.footprint = prepared.footprint.answered(cache)
            if tokens and self._calibrate(prepared, tokens):
                accepted = tokens

        def learn(state: State) -> None:
            self.windows.accept(state, prepared.model, accepted)
            if calls:
                state.add_calls(calls)

        self._save(prepared, learn)

    def recover(self, prepared: Prepared | None, overflow: Overflow) -> None:
        """Learn from a refusal, so that the conversation's next request is compacted and fits."""
        self._events.warn(
            "overflow", "The provider refused a request as too large", limit=overflow.limit, tokens=overflow.size
        )
        if prepared is None:  # another `Session` prepared it
            self._state.update(_ask_after_refusal)
            prepared = Prepared([], self.windows.last_model(), self.windows.window())
        footprint = prepared.footprint
        believed = footprint.tokens if footprint else 0
        if footprint:
            size = None if footprint.is_corrected else refused_size(overflow, believed)
            prepared.footprint = replace(
                footprint,
                refusal="bytes" if overflow.in_bytes else "tokens",
                is_corrected=footprint.is_corrected or bool(size),
            )
            if size:
                self._calibrate(prepared, size)
        self._save(prepared, lambda state: self.windows.refuse(state, prepared.model, overflow, believed))

    def _calibrate(self, prepared: Prepared, tokens: int) -> bool:
        footprint = prepared.footprint
        assert footprint
        usual = usual_scale(prepared.model.name)
        calibration = footprint.calibration.after_report(footprint.estimate, tokens, prepared.window, usual)
        if calibration is None:
            self._events.info("usage_ignored", f"A usage of {tokens:,} tokens cannot be true", tokens=tokens)
            return False
        prepared.footprint = replace(footprint, calibration=calibration)
        return True

    def _save(self, prepared: Prepared, also: Callable[[State], None]) -> None:
        def change(state: State) -> None:
            state.model = prepared.model
            if prepared.footprint and prepared.footprint.length:
                state.add_footprint(prepared.footprint, prepared.replaces)
            also(state)

        self._state.update(change)


def _prepared(request: Request, view: View, frame: Frame) -> Prepared:
    messages = frame.messages(view, only_to_read=request.is_mirrored)
    prepared = Prepared(messages, frame.model, frame.window, frame.footprint(view))
    if not frame.last.may_have_branched(view.transcript):
        prepared.replaces = frame.last.key
    return prepared


def _pending_for(view: View, last: Footprint, state: State) -> PendingCompaction | None:
    """A first request has nothing to compact."""
    pending = state.pending
    return pending if pending and pending.is_for(last, view.transcript) and view.transcript.has_reply() else None


def _asked_earlier(pending: PendingCompaction | None, last: Footprint) -> CompactNow | None:
    if pending:
        return CompactNow(None if pending.focus is None else decode(pending.focus))
    return CompactNow() if last.refusal else None


def _settle(state: State, done: PendingCompaction | None, last: Footprint, prepared: Prepared) -> None:
    assert prepared.footprint
    if done and state.pending and state.pending.asked_at == done.asked_at:  # else another was asked for meanwhile
        state.pending = state.pending.after(last, prepared.footprint)


def _ask_after_refusal(state: State) -> None:
    pending = state.pending
    state.ask_to_compact(pending.focus if pending and not pending.is_done else None, time.time())
