"""When to ask the agent's own model for notes."""

import time
from collections.abc import Callable

from ... import budget
from ...compaction import RecordName
from ..frame import Frame
from ..request import Asker, Plan, Prepared
from .caller import NotesCaller, is_cache_hit
from .notebook import Notebook
from .occasion import Occasion


class NoteTaker:
    def __init__(self, notebook: Notebook, caller: NotesCaller, is_near_compaction: Callable[[Frame], bool]) -> None:
        self._notebook = notebook
        self._caller = caller
        self._is_near_compaction = is_near_compaction
        self._last_request: tuple[Asker, Prepared] | None = None
        """`compact` holds no call to the model, so it borrows that of the request before it."""

    def close(self) -> None:
        """Notes that arrive from now on are dropped."""
        self._caller.close()

    def wait(self) -> None:
        """For all that were asked for here."""
        self._caller.wait()

    # In the background, after a reply

    def plan(self, frame: Frame, prepared: Prepared) -> None:
        """Give the request a plan, if its reply may be the moment to ask."""
        prepared.plan = self._plan(frame)
        if frame.asker and frame.asker.is_users_own:
            self._last_request = frame.asker, prepared

    def after_reply(self, prepared: Prepared, asker: Asker) -> None:
        assert prepared.plan and prepared.footprint
        footprint = prepared.footprint
        occasion = prepared.plan.occasion
        reply_seconds = time.time() - prepared.made_at
        if occasion.lacks_markers and not footprint.has_cache:
            self._caller.skip("the request does not turn the prompt cache on")
        elif not occasion.is_cached_after(reply_seconds):
            self._caller.skip("the cache has expired during the reply")
        else:
            was_cache_hit = is_cache_hit(footprint.cached_tokens, footprint.tokens)
            self._caller.start(asker, occasion, focus=None, expects_cache_hit=was_cache_hit)

    def _plan(self, frame: Frame) -> Plan | None:
        view = frame.view
        limits = frame.limits()
        is_near_trigger = view.tokens + limits.lead > limits.trigger or limits.is_nearly_urgent(view.result_tokens)
        is_due_if_cold = limits.is_due_if_cold(frame.policy, view.tokens)
        if not is_near_trigger and not is_due_if_cold:
            return None
        if self._caller.has_given_up(frame.model.name) or not self._has_news(frame):
            return None
        if is_near_trigger and self._is_near_compaction(frame):
            return Plan(Occasion.of(frame), only_before_a_pause=False)
        if is_due_if_cold and frame.cache_lifetime():
            return Plan(Occasion.of(frame), only_before_a_pause=True)
        return None

    def _has_news(self, frame: Frame) -> bool:
        """Whether the coming compaction has no notes yet, and more for them to tell than their own length."""
        view = frame.view
        if self._notebook.asked_since_compaction(frame) or self._notebook.are_under_way(frame):
            return False
        # A caller that edits its history before every request would otherwise pay for notes with every one.
        if frame.listing.notes and not frame.last.length:
            return False
        news = [slot for slot in view.slots if slot.position is None and not slot.is_digest]
        room = budget.notes_to_ask_for(frame.policy, frame.limits(), view.tokens)
        return view.transcript.has_reply() and sum(slot.tokens for slot in news) > room

    # At a phase boundary, while the compaction waits

    def before_compaction(self, frame: Frame, focus: str | None) -> None:
        name = self._notebook.asked_since_compaction(frame)
        if focus or name is None:
            name = self._ask_at_boundary(frame, focus) or name
        if name:
            self._caller.wait_for(name, frame.policy.summary_timeout)

    def _ask_at_boundary(self, frame: Frame, focus: str | None) -> RecordName | None:
        if frame.asker:
            asker = frame.asker
            occasion = Occasion.of(frame)
        elif self._last_request:
            asker, earlier = self._last_request
            occasion = Occasion.of(frame).moved_to(earlier)
        else:
            return None
        view = frame.view
        name = occasion.name._replace(generation=1)  # it outranks one without a focus
        if name.covers <= view.covered or not view.transcript.starts_with(name.covers, name.chain):
            return None
        if not view.transcript.has_reply() or view.has_stale_reasoning or self._caller.has_given_up(frame.model.name):
            return None
        if frame.has_cache_expired() or (occasion.lacks_markers and not frame.last.has_cache):
            self._caller.skip("the conversation is not in the prompt cache")
            return None
        is_asked = self._caller.start(asker, occasion._replace(name=name), focus, expects_cache_hit=False)
        return name if is_asked else None
