"""One object that serves many conversations, each with a session of its own."""

import asyncio
import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import Context, ContextVar
from typing import Any, TypedDict, Unpack

from ..calling import Adapter, Exchange
from ..engine import Model
from ..errors import InvalidInput
from ..events import Event
from ..formats.mirror import Mirror
from ..formats.windows import window_of
from ..history import Wire
from ..policy import Policy
from ..session import Session
from ..summarizing.background import in_daemon

IN_MEMORY = 128  # conversations; one that falls out is only opened again

_RUNNING: "ContextVar[Conversation]" = ContextVar("resultstore_conversation")


class Options(TypedDict, total=False):
    """The keywords of `Session`."""

    root: str | os.PathLike[str] | None
    window: int | None
    model: str | None
    policy: Policy
    summarizer: Callable[[str], Any] | None
    redact: Callable[[str], str] | None
    on_event: Callable[[Event], object] | None


class Conversation(Session):
    """A session that may be dropped from memory at any time, and what an integration caches beside it."""

    def __init__(self, id: str, options: Options) -> None:
        super().__init__(id, **options)
        self.mirror = Mirror()
        self.notes_need_loop = False
        """Notes were asked for on the event loop of a run, which a sync run stops or closes as it ends."""

    def delete(self) -> None:
        super().delete()
        self.mirror = Mirror()

    def exchange(self, adapter: Adapter) -> Exchange:
        return Exchange(self._engine, adapter)

    async def finish_notes(self) -> None:
        """For the end of a sync run. Notes that are under way on its loop are paid for, and would be lost."""
        if self.notes_need_loop:
            self.notes_need_loop = False
            # In a daemon, as a thread of the loop would keep an interrupted program from exiting.
            await asyncio.wrap_future(in_daemon(self._engine.notes.wait, Context()))

    @contextmanager
    def running(self) -> Iterator[None]:
        token = _RUNNING.set(self)
        try:
            yield
        finally:
            _RUNNING.reset(token)


class Conversations:
    """The base of each integration."""

    def __init__(self, **options: Unpack[Options]) -> None:
        self._options = options
        self._specs = [tool["function"] for tool in Session(**options).tools("chat")]
        self._recent: OrderedDict[str, Conversation] = OrderedDict()
        self._lock = threading.Lock()

    def session(self, id: object = None) -> Conversation:
        """The session of the conversation with this id. Inside a tool, by default that of the running one."""
        if id is None:
            return running()
        id = str(id)
        with self._lock:
            found = self._recent.pop(id, None) or Conversation(id, self._options)
            self._recent[id] = found
            if len(self._recent) > IN_MEMORY:
                self._recent.popitem(last=False)
        return found


def running() -> Conversation:
    conversation = _RUNNING.get(None)
    if conversation:
        return conversation
    raise InvalidInput(
        "No conversation is running. Run the agent through its integration (a graph needs a thread_id), "
        "or pass its id: session(id)."
    )


def usage_of(input_tokens: int, cached_tokens: int | None, output_tokens: int | None = None) -> Wire:
    """The frameworks all count cached tokens as input, as OpenAI does."""
    return {
        "input_tokens": input_tokens,
        "input_tokens_details": {"cached_tokens": cached_tokens},
        "output_tokens": output_tokens,
    }


def model_with_total(name: str, total: int | None) -> Model:
    """A framework's figure for a model's window may include the output. Ours, where we know the model, does not."""
    return Model(name, total and min(total, window_of(name) or total))


def fresh_id() -> str:
    return os.urandom(16).hex()


def missing_extra(extra: str) -> ImportError:
    return ImportError(f'This integration needs an extra. In a clone of resultstore, run: pip install ".[{extra}]"')
