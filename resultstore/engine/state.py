"""What a session learns as it goes. It is stored, so that a new `Session` on any worker knows it too."""

import threading
import time
from collections.abc import Callable, Mapping

import msgspec

from ..errors import StorageError
from ..events import Events
from ..storage import Store
from .footprint import Footprint, Key, Model
from .pending import PendingCompaction
from .transcript import Transcript

# The state is written whole with every request, so it stays within a few kilobytes for most sessions.
_CONVERSATIONS = 32
_CALLS = 64
_MOST_PADDING = 64  # spaces make up for figures that have lost digits: shortening a file takes five times a write


class LearnedWindow(msgspec.Struct, omit_defaults=True):
    """What one model's provider has accepted and refused."""

    nominal: int
    """The window that we were told of. With another one, such as after a server was enlarged, none of this holds."""
    accepted: int = 0
    stated: int | None = None
    counts_output: bool = False
    """The stated limit is for the input and the request's `max_tokens` together."""
    unseen_output: int = 0
    unseen_output_at: float = 0.0
    """A `max_tokens` that only a refusal has told us of, and when."""
    guessed: int | None = None
    guessed_at: float = 0.0


class State(msgspec.Struct, omit_defaults=True):
    footprints: list[Footprint] = []
    """One for each conversation, the newest first."""
    model: Model = Model()
    """That of the last request."""
    windows: dict[str, LearnedWindow] = {}
    pending: PendingCompaction | None = None
    grants: dict[str, int] = {}
    """By tool, the `max_bytes` under which a large result was let through."""
    calls: dict[str, str] = {}
    """The tool of each recent call, where the server holds the history and a request does not repeat it."""
    notes_failures: dict[str, int] = {}
    """By model, how many requests for notes have failed in a row."""
    refusals: dict[str, dict[str, float]] = {}
    """By model, when its server last refused each thing that we add to a request."""

    def add_footprint(self, footprint: Footprint, replaces: Key) -> None:
        outdated = (footprint.key, replaces)
        others = [other for other in self.footprints if other.key not in outdated]
        self.footprints = [footprint, *others]
        if len(self.footprints) > _CONVERSATIONS:
            is_main_oldest = self.footprints[-1] is self._main()  # it may be waiting for all those sub-agents
            del self.footprints[-2 if is_main_oldest else -1]

    def add_calls(self, calls: Mapping[str, str]) -> None:
        for call, tool in calls.items():
            self.calls[storable(call)] = storable(tool)
        for old_call in list(self.calls)[:-_CALLS]:
            del self.calls[old_call]

    def count_notes_failure(self, model: str) -> None:
        self.notes_failures[model] = self.notes_failures.get(model, 0) + 1

    # `compact_next`

    def ask_to_compact(self, focus: bytes | None) -> None:
        if not self.footprints:
            self.pending = PendingCompaction(focus, time.time())
            return
        main = self._main()
        latest = self.footprints[0]
        forks = tuple(other.key for other in self.footprints if other.opens_as(main.openings))
        self.pending = PendingCompaction(focus, time.time(), (main.openings, latest.openings), forks)

    def ask_to_compact_again(self) -> None:
        """A focus that still waits is kept."""
        focus = None
        if self.pending and not self.pending.is_done:
            focus = self.pending.focus
        self.ask_to_compact(focus)

    def pending_for(self, last: Footprint, transcript: Transcript) -> PendingCompaction | None:
        if self.pending is None or not transcript.has_reply():  # a first request has nothing to compact
            return None
        return self.pending if self.pending.is_for(last, transcript) else None

    def settle(self, served: PendingCompaction, last: Footprint, now: Footprint) -> None:
        if self.pending and self.pending.asked_at == served.asked_at:  # else another was asked for meanwhile
            self.pending = self.pending.after(last, now)

    def _main(self) -> Footprint:
        """The conversation that began first. One of a single message, as for a title, comes last."""
        return min(reversed(self.footprints), key=lambda footprint: (footprint.length < 2, footprint.began_at))


def storable(name: object) -> str:
    """A name from outside may hold a lone surrogate, which JSON cannot."""
    return str(name).encode(errors="backslashreplace").decode()


_DECODER = msgspec.json.Decoder(State)


class StateFile:
    """The stored state and a copy of it. While the store fails, the copy serves and takes the changes."""

    def __init__(self, store: Store, events: Events) -> None:
        self._store = store
        self._events = events
        self._lock = threading.Lock()
        self.forget()

    def forget(self) -> None:
        self.is_loaded = False
        self._state = State()
        self._data = b""
        self._is_unsaved = False

    def current(self) -> State:
        """As of the last request. Callers leave it as it is."""
        return self._state if self.is_loaded else self.refresh()

    def refresh(self) -> State:
        with self._lock:
            if not self._is_unsaved:
                self._load()
            self.is_loaded = True
            return self._state

    def update(self, change: Callable[[State], object]) -> None:
        """Applies `change` to what is stored now, which another worker may have changed."""
        failure = None
        with self._lock:
            was_unsaved = self._is_unsaved
            before = self._data

            def apply(stored: bytes) -> bytes:
                return self._take_change(before if was_unsaved else stored, change, len(stored))

            try:
                self._store.update_state(apply)
            except StorageError as error:
                failure = error
                apply(before)
            self._is_unsaved = failure is not None
            self.is_loaded = True
        if failure and not was_unsaved:
            self._events.warn("store_failed", f"What this session learns is kept in memory only: {failure}")

    def _take_change(self, data: bytes, change: Callable[[State], object], stored_size: int) -> bytes:
        """The change is made to a new copy, since other threads are reading the present one."""
        state = _decode(data)
        change(state)
        data = msgspec.json.encode(state)
        if stored_size - len(data) <= _MOST_PADDING:
            data = data.ljust(stored_size)
        self._state = state
        self._data = data
        return data

    def _load(self) -> None:
        try:
            data = self._store.read_state()
        except StorageError:  # the copy serves, and the next update repairs the file or warns
            return
        if data != self._data:
            self._state, self._data = _decode(data), data


def _decode(data: bytes) -> State:
    try:
        return _DECODER.decode(data)
    except msgspec.DecodeError:  # there is none yet; all of it can be learned again
        return State()
