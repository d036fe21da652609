"""The three things that happen to a request: it is prepared, and then answered or refused."""

import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from msgspec.structs import replace

from .. import budget
from ..compaction import Compactor, Summarize, call_to_compact, requested_focus
from ..errors import ContextOverflow
from ..events import Events
from ..formats.caching import CacheUse
from ..formats.ollama import is_ollamas_model
from ..formats.output_schema import schema_text
from ..formats.overflow import Overflow
from ..offloading import Offloader, Redactor
from ..policy import Policy
from ..storage import Store, decode, encode
from ..tokens import Counter
from .admission import admit, offload_new_items
from .calibration import usual_scale
from .fitting import Fitter
from .footprint import recall
from .frame import Frame
from .notes import Notebook, NotesCaller, NoteTaker
from .overflow import prefix_overflow
from .prefix import Prefix
from .records import Listing, Records
from .refusals import Refusals
from .request import Asker, CompactNow, Prepared, Recent, Request, as_list
from .state import State, StateFile
from .transcript import split_instructions
from .truncation import was_truncated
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
        self.policy = policy
        self._store = store
        self._counter = counter
        self._events = events
        self._redact = Redactor(redact).text if redact else str
        self._summarize = summarize
        self._state = StateFile(store, events)
        self.windows = Windows(self._state, window, model)
        self.refusals = Refusals(self._state)
        self.offloader = Offloader(store, policy, events, self.windows, redact)
        self.forget()

    def forget(self) -> None:
        """Drop all that is cached of the conversation, by making anew each part that caches any of it."""
        self._state.forget()
        self._records = Records(self._store, self._events)
        self._views = ViewCache(self._counter)
        self.recent = Recent()
        self.compactor = Compactor(self._store, self.policy, self.offloader, self._redact, self._summarize)
        notebook = Notebook(self._records)
        self._fitter = Fitter(self._records, notebook, self.offloader, self.compactor, self._events)
        caller = NotesCaller(notebook, self._state, self._counter, self._events, self._redact)
        self.notes = NoteTaker(notebook, caller, self._fitter.is_near_compaction)

    # Before it is sent

    def prepare(self, request: Request, asker: Asker | None = None) -> Prepared:
        """`asker` is given by an edge that holds the call to the model."""
        messages = as_list(request.messages, "messages")
        self._store.touch()
        listing = self._records.listing()
        state = self._state.refresh()
        if request.continues_on_server:
            return self._prepare_new_items(request, messages, state)

        instructions, history = split_instructions(messages)
        shortcuts_for = partial(self._records.shortcuts, listing)
        with self._views.checkout(history, len(instructions), shortcuts_for) as view:
            frame = self._frame(request, asker, instructions, view, listing, state)
            self._records.apply_newest(listing, view, frame.last)
            admit(frame, self._records, self.offloader)

            frame.asked = _asked_to_compact(request, frame)
            if frame.may_need_compaction():
                self._compact(frame)

            prepared = frame.prepared(only_to_read=request.is_mirrored)
            if frame.asker:
                self.notes.plan(frame, prepared)
            if not frame.can_save_with_usage():
                self._save_before_reply(request, frame, prepared)
            self.recent.add(prepared, view.transcript)
        return prepared

    def compact_next(self, compact: CompactNow) -> None:
        focus = None if compact.focus is None else encode(self._redact(compact.focus))
        self._state.update(lambda state: state.ask_to_compact(focus))

    def _frame(
        self, request: Request, asker: Asker | None, instructions: list[Any], view: View, listing: Listing, state: State
    ) -> Frame:
        last = recall(state.footprints, view.transcript)
        model = self.windows.use(request.model, last.model)
        window = self.windows.of(model, state)
        view.count_as(model.name, request.wording())

        prefix = self._prefix_of(request, instructions, view)
        fixed = prefix.tokens + view.expiring_tokens()
        reminder = None
        if last.ending == "dropped":
            reminder = view.take_reminder(budget.reminder_tokens(window))
        if reminder:
            fixed += reminder.tokens
        if request.tools is None:  # they are likely those of the last request
            fixed = max(fixed, last.fixed)

        asks_for_notes = self.policy.model_notes and not self._summarize
        return Frame(
            view=view,
            instructions=instructions,
            prefix=prefix,
            reminder=reminder,
            fixed=fixed,
            policy=self.policy,
            model=model,
            window=window,
            listing=listing,
            last=last,
            pending=None if request.compact else state.pending_for(last, view.transcript),
            can_read_back=request.can_read_back,
            asker=asker if asks_for_notes else None,
            requested_lifetime=request.cache_lifetime,
            now=request.sent_at or time.time(),
        )

    def _prefix_of(self, request: Request, instructions: list[Any], view: View) -> Prefix:
        tools = as_list(request.tools or [], "tools")
        system = request.system or None
        output_schema = schema_text(request.output_schema)
        if view.prefix and view.prefix.source == [instructions, tools, system, output_schema]:
            return view.prefix
        prefix = Prefix.of(instructions, tools, system, self._counter, output_schema)
        cap = self.policy.max_prefix_tokens
        if cap is not None and prefix.tokens > cap:
            raise prefix_overflow(prefix, self.policy)
        view.prefix = prefix
        return prefix

    def _compact(self, frame: Frame) -> None:
        if frame.asked and not frame.last.refusal:  # a phase of the work has ended
            self.notes.before_compaction(frame, frame.asked.focus)
            frame.listing = self._records.listing()
        try:
            self._fitter.fit(frame)
        except ContextOverflow:
            # Only a request that is sent can mend a calibration, so a doubtful one must not hold every request back.
            if not frame.has_doubtful_calibration():
                raise
            frame.drop_calibration()
            self._fitter.fit(frame)

    def _save_before_reply(self, request: Request, frame: Frame, prepared: Prepared) -> None:
        assert prepared.footprint
        footprint = prepared.footprint
        if request.compact and frame.is_answered_already():
            # The caller may go on from the reply that it has, and that was to the view before.
            footprint = replace(footprint, compaction=frame.last.compaction, is_answered=True)

        def settle(state: State) -> None:
            if frame.pending:
                state.settle(frame.pending, frame.last, footprint)

        self._save(replace(prepared, footprint=footprint), settle)

    def _prepare_new_items(self, request: Request, items: list[Any], state: State) -> Prepared:
        model = self.windows.use(request.model, state.model)
        window = self.windows.of(model, state)
        shortened = offload_new_items(items, state.calls, self.offloader, window)
        return Prepared(shortened, model, window)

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

    def record(
        self, prepared: Prepared, tokens: int | None, cache: CacheUse, calls: Mapping[str, str], *, from_ollama: bool
    ) -> None:
        """Learn from a reply: its count of the input, what it says of the cache, and the tool of each call."""
        accepted = 0
        is_truncated = False
        if prepared.footprint:
            prepared.footprint = prepared.footprint.answered(cache)
        if prepared.footprint and tokens:
            size = tokens
            if from_ollama or is_ollamas_model(prepared.model.name):
                size = max(tokens, prepared.footprint.tokens)  # it counts only what it has kept
                is_truncated = was_truncated(prepared, tokens)
            if self._calibrate(prepared, size):
                accepted = tokens
            if is_truncated:
                self._take_as_refused(prepared, tokens)

        def learn(state: State) -> None:
            self.windows.accept(state, prepared.model, accepted)
            if is_truncated:
                self.windows.refuse(state, prepared.model, Overflow(), believed=accepted)
            if calls:
                state.add_calls(calls)

        self._save(prepared, learn)

    def recover(self, prepared: Prepared | None, overflow: Overflow) -> None:
        """Learn from a refusal, so that the conversation's next request is compacted and fits."""
        self._events.warn(
            "overflow", "The provider refused a request as too large", limit=overflow.limit, tokens=overflow.size
        )
        if prepared is None:  # another `Session` prepared it
            self._state.update(State.ask_to_compact_again)
            prepared = Prepared([], self.windows.last_model(), self.windows.window())
        footprint = prepared.footprint
        believed = footprint.tokens if footprint else 0
        if footprint:
            prepared.footprint = replace(footprint, refusal="bytes" if overflow.in_bytes else "tokens")
            size = refused_size(overflow, believed)
            if size and not footprint.is_corrected:  # once, or refusals in a row would multiply the correction
                prepared.footprint.is_corrected = True
                self._calibrate(prepared, size)
        self._save(prepared, lambda state: self.windows.refuse(state, prepared.model, overflow, believed))

    def _take_as_refused(self, prepared: Prepared, tokens: int) -> None:
        """Ollama has read only so many tokens of it."""
        assert prepared.footprint
        believed = prepared.footprint.tokens
        message = f"Ollama has read only {tokens:,} of about {believed:,} tokens: give its context length as window"
        self._events.warn("overflow", message, limit=None, tokens=believed)
        prepared.footprint = replace(prepared.footprint, refusal="tokens")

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


def _asked_to_compact(request: Request, frame: Frame) -> CompactNow | None:
    """By `compact`, by `compact_next`, by the provider's refusal, or by the model."""
    if request.compact:
        return request.compact
    if frame.pending:
        focus = frame.pending.focus
        return CompactNow(None if focus is None else decode(focus))
    if frame.last.refusal:
        return CompactNow()
    if frame.policy.compact_tool:
        call = call_to_compact(frame.view.slots)
        if call:
            return CompactNow(requested_focus(call.text))
    return None
