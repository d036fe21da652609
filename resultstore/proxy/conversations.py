"""The conversations that are in memory. One that falls out is only opened again from the store."""

import gc
import threading
from collections import OrderedDict, deque
from collections.abc import Callable
from typing import Any

from ..calling import Adapter, Exchange
from ..events import Event
from ..formats import read_message
from ..session import Session
from .scopes import Scope
from .settings import Settings

_MOST_CONVERSATIONS = 256
_MOST_BYTES = 200_000_000  # of their latest requests together; in memory each takes two to three times that
_MOST_LEDGERS = 4  # one makes the next compaction quicker, but takes several times the memory of the history


class Conversation(Session):
    def __init__(self, id: str, settings: Settings, on_event: Callable[[Event], object]) -> None:
        super().__init__(id, root=settings.root, window=settings.window, policy=settings.policy, on_event=on_event)
        self.request_bytes = 0
        self._cut = (0, 0), 0
        self._saved_scopes: set[Scope] = set()

    def exchange(self, adapter: Adapter) -> Exchange:
        return Exchange(self._engine, adapter)

    def unsaved(self, scopes: list[Scope]) -> list[Scope]:
        return [scope for scope in scopes if scope not in self._saved_scopes]

    def save(self, scopes: list[Scope]) -> None:
        for scope in scopes:
            scope.save(self._store)
            self._saved_scopes.add(scope)

    def drop_ledger(self) -> None:
        self._engine.compactor.free_memory()
        gc.collect()  # its entries refer to each other, and the collector seldom comes to objects so old

    def tokens_cut(self, history: list[Any], view: list[Any]) -> int:
        """An estimate, scaled to how the provider has counted this conversation."""
        prepared = self._engine.recent.find(view)
        scale = prepared.footprint.calibration.scale if prepared and prepared.footprint else 1
        return round(scale * self._estimate_of_cut(history, view))

    def _estimate_of_cut(self, history: list[Any], view: list[Any]) -> int:
        """It stays the same until the next cut, so it is worked out again only after one."""
        shared = 0
        while shared < min(len(history), len(view)) and history[-1 - shared] == view[-1 - shared]:
            shared += 1
        history, view = history[: len(history) - shared], view[: len(view) - shared]
        lengths, tokens = self._cut
        if lengths != (len(history), len(view)):
            tokens = max(self._tokens(history) - self._tokens(view), 0)
            self._cut = (len(history), len(view)), tokens
        return tokens

    def _tokens(self, messages: list[Any]) -> int:
        return sum(self._counter.message(read_message(wire, index)) for index, wire in enumerate(messages))


class Conversations:
    def __init__(self, settings: Settings, on_event: Callable[[Event], object]) -> None:
        self._settings = settings
        self._tell = on_event
        self._with_ledger: deque[str] = deque()
        self._recent: OrderedDict[str, Conversation] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()

    def open(self, id: str, request_bytes: int) -> tuple[Conversation, int]:
        """Also gives about how many of the request's bytes are not in memory yet."""
        with self._lock:
            conversation = self._recent.pop(id, None) or Conversation(id, self._settings, self._on_event)
            new_bytes = max(request_bytes - conversation.request_bytes, 0)
            conversation.request_bytes += new_bytes
            self._bytes += new_bytes
            while self._recent and (len(self._recent) >= _MOST_CONVERSATIONS or self._bytes > _MOST_BYTES):
                _, oldest = self._recent.popitem(last=False)
                self._bytes -= oldest.request_bytes
            self._recent[id] = conversation
        return conversation, new_bytes

    def _on_event(self, event: Event) -> None:
        self._tell(event)
        if event.kind != "compacted" or event.session_id is None:
            return
        with self._lock:
            if event.session_id not in self._with_ledger:
                self._with_ledger.append(event.session_id)
            oldest = self._with_ledger.popleft() if len(self._with_ledger) > _MOST_LEDGERS else ""
            conversation = self._recent.get(oldest)
        if conversation:
            conversation.drop_ledger()
